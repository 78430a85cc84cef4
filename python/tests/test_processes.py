"""No work is lost to a signal, a path or a fork, and no argument is ignored."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

import fdual
from toys import DEVICES, SMALL

QUICK = {"steps": 640, "device": "cpu", "config": SMALL}


def test_sigterm_leaves_a_checkpoint_and_then_ends_the_process():
    script = (
        "import fdual, signal\n"
        "stop = lambda metrics: signal.raise_signal(signal.SIGTERM) if metrics['steps'] == 6144 else None\n"
        "fdual.train('Pendulum-v1', steps='1G', device='cpu', out='run', callback=stop)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGTERM
    assert fdual.resume("run", callback=lambda _: False).summary["steps"] == 8192


def test_paths_are_resolved_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    os.mkdir("elsewhere")
    assert fdual.train("Pendulum-v1", out="~/run", **QUICK).path == tmp_path / "home/run"
    run = fdual.train("Pendulum-v1", callback=lambda _: os.chdir(tmp_path / "elsewhere"), **QUICK)
    assert run.path.parent == tmp_path / "runs" and (run.path / "summary.json").exists()
    assert os.listdir(tmp_path / "elsewhere") == []


def trained_weights(out):
    return Path(fdual.train("Pendulum-v1", out=out, **QUICK), "policy.safetensors").read_bytes()


def test_a_forked_child_trains_after_its_parent_has():
    expected = trained_weights("parent")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(trained_weights, ["child"]).get(timeout=120) == expected


@pytest.mark.skipif("gpu" not in DEVICES, reason="there is no GPU")
def test_a_forked_child_is_told_that_its_parent_has_the_gpu():
    fdual.make_vec("Pendulum-v1", 2, device="gpu").reset()
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(fdual.make_vec, ["Pendulum-v1", 2, "gpu"]).get(timeout=120)


def test_another_environment_is_played_in_an_evaluation_and_refused_in_a_resume():
    run = fdual.train("Pendulum-v1", **QUICK)

    def generous():
        return TransformReward(gymnasium.make("Pendulum-v1"), lambda _: 1.0)

    assert list(fdual.evaluate(run, generous)) == [200] * 4
    assert list(fdual.evaluate(run, "gymnasium:Pendulum-v1")) != list(fdual.evaluate(run))
    assert list(fdual.evaluate(run, "Pendulum-v1")) == list(fdual.evaluate(run))
    with pytest.raises(ValueError, match="init=run"):
        fdual.resume(run, generous, steps=1280)


def test_predict_refuses_what_is_not_a_number():
    policy = fdual.train("Pendulum-v1", **QUICK).policy
    with pytest.raises(ValueError, match=r"observation\[2\] is not a number"):
        policy.predict([[0, 0, 0], [0, 0, np.nan]])


@pytest.mark.parametrize(
    ("task", "options"),
    [("Pendulum-v1", {"x_init": 0.0, "y_init": 0.0}), ("MountainCarContinuous-v0", {"low": 0.1, "high": 0.1})],
)
def test_a_reset_takes_gymnasiums_options(task, options):
    expected, _ = gymnasium.make(task).reset(options=options)
    np.testing.assert_allclose(fdual.make(task).reset(options=options)[0], expected, atol=1e-6)
    np.testing.assert_allclose(fdual.make_vec(task, 3).reset(options=options)[0], [expected] * 3, atol=1e-6)
