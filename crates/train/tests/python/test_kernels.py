"""What the driver is given, on each kind of card that changes the kernels."""

import subprocess

import pytest

ONE_ITERATION = "--device gpu --steps 1 --set eval.episodes=4"
SHAPES = [
    "Pendulum-v1",
    "Pendulum-v1 --algo ppo --seeds 2 --set rollout.envs=1100 --set rollout.steps=32 --set update.minibatches=2",
    "Pendulum-v1 --set model.activation=silu --set model.normalise=true --set model.critic_hidden=96"
    " --set update.schedule=adaptive",
    "Pendulum-v1 --set objective.critic=residual --set rollout.envs=1100 --set rollout.steps=32",
]
CARDS = {
    "NVIDIA": {"CARD_SUBGROUPS": "32 32", "CARD_MATRIX_SIDE": 16, "CARD_SHARED_BYTES": 49152},
    "AMD from RDNA 3": {"CARD_SUBGROUPS": "32 64", "CARD_MATRIX_SIDE": 16, "CARD_SHARED_BYTES": 65536},
    "AMD to RDNA 2": {"CARD_SUBGROUPS": "32 64", "CARD_MATRIX_SIDE": 0, "CARD_SHARED_BYTES": 65536},
    "Apple": {"CARD_SUBGROUPS": "32 32", "CARD_MATRIX_SIDE": 8, "CARD_SHARED_BYTES": 32768},
    "Intel": {"CARD_SUBGROUPS": "8 32", "CARD_MATRIX_SIDE": 0, "CARD_SHARED_BYTES": 65536},
}
NOT_RUN = {"CARD_IGNORES": "all", "FDUAL_SKIP_GPU_CHECK": 1}


@pytest.mark.parametrize("name", CARDS)
def test_every_kernel_is_valid_spirv(name, on_card, vulkan, tmp_path):
    card = CARDS[name]
    for shape in SHAPES:
        on_card(f"{shape} {ONE_ITERATION}", **card, **NOT_RUN, CARD_DUMP=tmp_path)
    kernels = list(tmp_path.glob("*.spv"))
    for kernel in kernels:
        subprocess.run([vulkan / "bin/spirv-val", "--target-env", "vulkan1.3", kernel], check=True)

    expected = {"chain", "descent", "differentiate", "fold", "sweep"}
    if card["CARD_MATRIX_SIDE"]:
        expected |= {"gradient", "propagate"}
    assert {kernel.stem.split("-")[-1].split("_")[0] for kernel in kernels if "_kernel" in kernel.stem} == expected


def test_a_driver_without_the_memory_model_agrees_with_the_cpu_through_wgsl(on_card):
    report = on_card("devices --check", CARD_IS_OLD=1).stdout
    assert "Kernels: wgsl" in report and "Check, float32: agrees with the CPU" in report
    assert report.count("times the CPU") == 4


def driver_calls(on_card, log, arguments):
    on_card(arguments, **CARDS["NVIDIA"], **NOT_RUN, CARD_LOG=log)
    return log.read_text()


def test_a_default_hopper_iteration_takes_two_launches_for_each_minibatch_and_six_more(on_card, tmp_path):
    def launches(iterations):
        arguments = f"Hopper-v5 --device gpu --steps {2048 * iterations} --set eval.times=1"
        return driver_calls(on_card, tmp_path / f"{iterations}.log", arguments).count("d")

    assert launches(5) - launches(2) == 3 * (2 * 64 + 6)


def test_a_long_evaluation_goes_to_the_driver_in_pieces(on_card, tmp_path):
    def submissions(time_limit):
        arguments = f"Hopper-v5 {ONE_ITERATION} --set eval.episodes=100k --set env.max_episode_steps={time_limit}"
        calls = driver_calls(on_card, tmp_path / f"{time_limit}.log", arguments)
        return [len(launches) for launches in calls.split("s") if launches]

    # Kernels that are not run leave every episode looking finished, so a longer evaluation would stop here too.
    short, long = submissions(10), submissions(1000)
    assert len(long) >= len(short) + 10
    assert long.count(1) >= short.count(1) + 9


def test_a_lost_gpu_is_one_message_and_the_run_resumes_exactly(on_card, tmp_path):
    run = "Pendulum-v1 --device gpu --steps 1k --set checkpoint.seconds=0 --set rollout.envs=4 --set eval.episodes=4"
    run += " --set model.hidden=16"
    lost = on_card(f"{run} --out lost", status=1, CARD_LOST_WHEN="lost/checkpoint.safetensors")
    _, message = lost.stderr.splitlines()
    assert message.startswith("error: the GPU failed") and "lost" in message

    on_card("resume lost")
    on_card(f"{run} --out whole")
    assert (tmp_path / "lost/policy.safetensors").read_bytes() == (tmp_path / "whole/policy.safetensors").read_bytes()
