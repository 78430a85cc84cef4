"""Which device a run gets, beside a card that is sound, partly faulty or wholly faulty."""

import json
import os
import signal
import subprocess

import pytest

SMALL = "Pendulum-v1 --steps 4096 --set model.hidden=16 --set eval.episodes=4"
# A card is estimated to finish this long before 2 threads of any CPU. It is always interrupted.
LARGE = (
    "Pendulum-v1 --steps 10G --set model.hidden=16 --set rollout.envs=8192 --set rollout.steps=8 "
    "--set update.epochs=1 --set update.minibatches=1"
)


@pytest.fixture
def interrupted(tmp_path, card_environment):
    """Starts a run, stops it at a checkpoint as soon as it has printed its first line, and returns that line."""

    def run(arguments, **variables):
        command = [os.environ["TRAIN"], *arguments.split()]
        options = {"cwd": tmp_path, "env": card_environment(**variables), "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **options) as process:
            line = process.stderr.readline()
            process.send_signal(signal.SIGINT)
            rest = process.stderr.read()
        assert process.returncode == 130, line + rest
        return line

    return run


def first_line(ended):
    return ended.stderr.splitlines()[0]


def verdicts(tmp_path):
    return [json.loads(file.read_text())["verdict"] for file in tmp_path.glob("cache/cubecl/fdual-check-*.json")]


def test_auto_leaves_a_small_run_on_the_cpu_and_points_to_the_gpu_preset(on_card, tmp_path):
    line = first_line(on_card(SMALL))
    assert "on cpu (" in line and "on gpu:0 (Test Card)" in line and "`--preset gpu`" in line
    assert verdicts(tmp_path) == []


def test_auto_gives_a_large_run_to_the_card_and_a_resume_keeps_it_while_it_is_there(interrupted, tmp_path):
    line = interrupted(f"{LARGE} --out run")
    assert "on gpu:0 (Test Card): estimated at" in line and "--preset" not in line
    assert verdicts(tmp_path) == [{"float32_fault": None, "mixed_fault": None}]

    # So few steps would go to the CPU if the choice were made anew.
    assert "on gpu:0 (Test Card): it was trained there so far" in interrupted("resume run --steps 2M")
    assert "on cpu (" in interrupted("resume run --steps 10M --device auto")
    assert "on cpu (" in interrupted("resume run --steps 10G")
    assert "on gpu:0 (Test Card)" in interrupted("resume run --device gpu")
    assert "there is no GPU" in interrupted("resume run", VK_DRIVER_FILES="none.json")


def test_a_gpu_that_is_named_at_a_resume_must_be_there(on_card):
    on_card(f"{SMALL} --device gpu --out run", FDUAL_SKIP_GPU_CHECK=1)
    refused = on_card("resume run --steps 8192 --device gpu", status=1, VK_DRIVER_FILES="none.json")
    assert "no GPU was found" in refused.stderr


def test_a_faulty_card_is_refused_by_name_and_passed_over_by_auto(on_card, interrupted, tmp_path):
    refused = on_card(f"{SMALL} --device gpu --out run", status=1, CARD_IGNORES="all")
    assert refused.stderr.startswith("error: gpu:0 (Test Card) failed its check")
    assert not (tmp_path / "run").exists()

    # The card is sound from here on, so it is the remembered verdict that counts.
    line = interrupted(LARGE)
    assert "on cpu (" in line and "gpu:0 (Test Card) is not used, since it failed its check" in line
    on_card(f"{SMALL} --device gpu", CARD_DRIVER="a newer one")
    assert len(verdicts(tmp_path)) == 2


def test_faulty_matrix_units_leave_float32(on_card, interrupted, tmp_path):
    faulty = {"CARD_IGNORES": "matrices"}
    refused = on_card(f"{SMALL} --device gpu", status=1, **faulty)
    assert "the matrix units of gpu:0 (Test Card) failed their check" in refused.stderr
    on_card(f"{SMALL} --device gpu --set model.precision=float32", **faulty)

    line = interrupted(LARGE, **faulty, CARD_DUMP=tmp_path)
    assert "on gpu:0 (Test Card)" in line and "multiplies in float32" in line
    names = [kernel.name for kernel in tmp_path.glob("*.spv")]
    assert any("differentiate" in name for name in names) and not any("propagate" in name for name in names)


def test_the_report_fails_on_a_faulty_card_and_replaces_a_remembered_verdict(on_card, tmp_path):
    on_card(f"{SMALL} --device gpu")
    report = on_card("devices --check", status=1, CARD_IGNORES="all")
    assert "Check, float32: FAILED" in report.stdout and "times the CPU" not in report.stdout
    assert "the check failed on gpu:0 (Test Card)" in report.stderr
    on_card(f"{SMALL} --device gpu", status=1)


def test_skipping_the_check_remembers_nothing(on_card, tmp_path):
    on_card(f"{SMALL} --device gpu", CARD_IGNORES="all", FDUAL_SKIP_GPU_CHECK=1)
    assert verdicts(tmp_path) == []


def test_auto_takes_the_cpu_for_what_the_card_cannot_hold(interrupted):
    line = interrupted(f"{LARGE} --set model.hidden=1024,8 --set model.precision=float32", CARD_SHARED_BYTES=16384)
    assert "on cpu (" in line and "the limit on gpu:0 (Test Card)" in line
