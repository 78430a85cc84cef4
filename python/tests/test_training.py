import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from safetensors.numpy import load_file

import fdual
from toys import SMALL, Constant, Copy, Counter

TRAIN = Path(sys.executable).with_name("train")


def command(arguments):
    return subprocess.run([TRAIN, *arguments.split()], check=True, capture_output=True, text=True).stdout


def weights(run):
    return Path(run, "policy.safetensors").read_bytes()


def value_of_zero(run):
    file = load_file(Path(run, "value.safetensors"))
    hidden = np.tanh(file["layers.0.bias"])
    return ((hidden @ file["layers.1.weight"] + file["layers.1.bias"]) * np.sqrt(file["return.variance"])).item()


def test_a_native_task_trains_as_the_command_does():
    run = fdual.train("Pendulum-v1", seed=3, device="cpu", config={"env": {"g": 9.0}})
    command("Pendulum-v1 --seed 3 --device cpu --set env.g=9 --out same")
    assert run.summary["eval_return"] > -250
    assert run.summary == json.loads((run.path / "summary.json").read_text())
    assert weights(run) == weights("same")
    assert fdual.evaluate(run).mean() == pytest.approx(run.summary["eval_return"])


def test_the_three_autoreset_modes_store_the_same_transitions():
    envs = [SyncVectorEnv([Counter] * 4, autoreset_mode=mode) for mode in AutoresetMode]
    envs.append(AsyncVectorEnv([Counter] * 4, context="fork"))
    runs = [fdual.train(each, steps=640, config=SMALL) for each in envs]
    envs[-1].close()
    # Every stored number reaches the weights, Adam's moments or the normalisers.
    first, *others = (load_file(run.path / "checkpoint.safetensors") for run in runs)
    for other in others:
        np.testing.assert_equal(other, first)


@pytest.mark.parametrize("wrap", [lambda envs: envs, VectorWrapper], ids=["partial resets", "late resets"])
def test_a_time_limit_is_not_the_end_of_the_world(wrap):
    config = {**SMALL, "update.learning_rate": 0.1, "objective.gae_lambda": 1.0}
    run = fdual.train(wrap(SyncVectorEnv([Constant] * 4)), steps=16_000, config=config)
    # A stored reset step would pay 0, and pull this down to about 91.
    assert value_of_zero(run) == pytest.approx(100, abs=2)
    assert (run.summary["eval_return"], run.summary["eval_length"]) == (10, 10)


def test_environments_that_reset_late_and_at_different_times_learn():
    seen = []
    run = fdual.train(fdual.make_vec("InvertedPendulum-v5", 64), steps="150k", callback=seen.append)
    assert run.summary["eval_return"] == 1000
    assert seen[-1]["rollout/ep_rew_mean"] == pytest.approx(seen[-1]["rollout/ep_len_mean"], abs=1)


def test_nested_observations_and_shaped_actions_train_and_predict():
    run = fdual.train(Copy, steps=12_000, config={**SMALL, "rollout.steps": 64, "update.learning_rate": 0.01})
    assert run.summary["eval_return"] > -0.05
    observation, _ = Copy().reset(seed=5)
    action, _ = fdual.load(run).predict(observation, deterministic=True)
    np.testing.assert_allclose(action, observation["inner"]["goal"], atol=0.15)
    batch, _ = SyncVectorEnv([Copy]).reset(seed=5)
    np.testing.assert_array_equal(run.policy.predict(batch, deterministic=True)[0], action[None])
    with pytest.raises(ValueError, match="keys"):
        run.policy.predict(np.zeros(7))


@pytest.mark.parametrize(
    ("env", "error", "message"),
    [
        ("CartPole-v1", ValueError, "action space is a Discrete"),
        ("Blackjack-v1", ValueError, "observation space is a Tuple"),
        ("Hoper-v5", ValueError, "nearest is `Hopper-v5`"),
        (Counter(), TypeError, "function that makes"),
    ],
)
def test_what_cannot_train_is_refused_by_name_and_leaves_nothing(env, error, message):
    with pytest.raises(error, match=message):
        fdual.train(env, config=SMALL)
    assert os.listdir() == []


def test_an_environments_exception_arrives_with_its_traceback_and_the_run_resumes():
    with pytest.raises(KeyError, match="on fire") as raised:
        fdual.train(lambda: Counter(fails_at=70), steps=640, config=SMALL, out="run")
    assert "in step" in traceback.format_tb(raised.tb)[-1]
    with pytest.raises(ValueError, match="pass it as `env=`"):
        fdual.resume("run")
    seen = []
    assert fdual.resume("run", Counter, callback=seen.append).summary["steps"] == 640
    assert [metrics["steps"] for metrics in seen] == list(range(320, 641, 64))


@pytest.mark.parametrize("wrap", [lambda envs: envs, VectorWrapper], ids=["partial resets", "late resets"])
def test_one_poisoned_environment_is_reset_and_counted(wrap):
    envs = wrap(SyncVectorEnv([lambda: Counter(poisoned_at=5), Counter, Counter, Counter]))
    run = fdual.train(envs, steps=640, config=SMALL)
    assert run.summary["diverged_episodes"] == 1
    assert all(np.isfinite(values).all() for values in load_file(run.path / "policy.safetensors").values())


def test_a_callback_stops_the_run_and_a_resume_ends_as_if_it_had_not():
    options = {"steps": 640, "device": "cpu", "config": SMALL}
    stopped = fdual.train("Pendulum-v1", callback=lambda metrics: metrics["steps"] < 192, **options)
    assert stopped.summary["steps"] == 192
    assert weights(fdual.resume(stopped)) == weights(fdual.train("Pendulum-v1", **options))


def test_other_threads_run_meanwhile_and_ctrl_c_leaves_a_checkpoint():
    # A shell's background job starts with Ctrl-C ignored, and Ray Tune leaves its own handler behind.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        while not any(Path("run").glob("events*")):
            threading.Event().wait(0.01)
        threading.Event().wait(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        fdual.train("Pendulum-v1", steps="1G", device="cpu", out="run")
    assert fdual.resume("run", callback=lambda _: False).summary["steps"] > 4096


def test_a_gymnasium_id_learns_then_resumes_evaluates_and_exports_by_the_command():
    run = fdual.train("gymnasium:Pendulum-v1", steps="150k", out="run")
    assert run.summary["eval_return"] > -400
    assert json.loads(command("eval run --json"))["mean_return"] == pytest.approx(run.summary["eval_return"])
    assert "after 153,600 steps" in command("resume run --steps 153600")
    command("export run --onnx policy.onnx")
    observations = gymnasium.make_vec("Pendulum-v1", 100).reset(seed=0)[0]
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observations": observations})
    np.testing.assert_allclose(fdual.load("run").predict(observations, deterministic=True)[0], actions, atol=1e-5)


@pytest.mark.skipif("CI" not in os.environ, reason="needs a GPU or a software adapter")
def test_a_gpu_learns_from_pythons_environments_as_the_cpu_does():
    cpu, gpu = (fdual.train(Counter, steps=64, config=SMALL, device=device) for device in ("cpu", "gpu"))
    assert gpu.summary["device"] == "gpu:0"
    for name, values in load_file(cpu.path / "policy.safetensors").items():
        np.testing.assert_allclose(load_file(gpu.path / "policy.safetensors")[name], values, atol=1e-3)
