"""A task in NumPy is a task like any other, and its run needs no Python."""

import gzip
import json
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import gymnasium.utils.env_checker
import numpy as np
import pytest
import safetensors.numpy

import fdual
import numpy_tasks
from numpy_tasks import Dock, example

# The joystick tasks draw noise and commands as they step, so `test_playground.py` derives from those.
BUILT_IN = [name.removeprefix("fdual/") for name in gymnasium.registry if name.startswith("fdual/") and "-v" in name]
SHORT = {"steps": "20k", "device": "cpu"}


def command(program, arguments, status=0):
    ended = subprocess.run([program, *arguments.split()], capture_output=True, text=True)
    assert ended.returncode == status, ended.stderr
    return ended.stdout + ended.stderr


@pytest.fixture
def binary():
    """The plain `train`, which has no Python."""
    return lambda arguments, status=0: command(os.environ["TRAIN"], arguments, status)


@pytest.fixture
def in_file():
    """The package's `train`, beside a file of tasks."""
    shutil.copy(numpy_tasks.__file__, "tasks.py")
    return lambda arguments, status=0: command("train", arguments, status)


def weights(run):
    return (Path(run) / "policy.safetensors").read_bytes()


def test_it_learns_and_logs_its_terms():
    curves = {}
    run = fdual.train(Dock(), steps="300k", callback=curves.update)
    assert run.summary["eval_return"] > 75
    assert curves["reward/near"] + curves["reward/effort"] == pytest.approx(curves["rollout/ep_rew_mean"], rel=1e-4)
    assert fdual.evaluate(run).mean() == pytest.approx(run.summary["eval_return"])
    assert fdual.evaluate(run, Dock(noise=30)).mean() < 60


def test_the_same_class_runs_on_plain_values():
    task = Dock()
    random = np.random.default_rng(0)
    state, terms, terminated = task.step(task.reset(random), np.array([1.0]), random)
    assert task.observe(state).dtype == float and terms["effort"] == -0.01 and not terminated


def test_random_has_numpys_arguments_and_distributions():
    class Drawn(Dock):
        def reset(self, random):
            draws = [random.uniform([0, 10], 12), random.normal(3, [1, 2]), random.integers(3), random.random((1, 1))]
            return [*draws, random.integers(-2, 2, size=2, endpoint=True)]

        def observe(self, state):
            return state

        def step(self, state, action, random):
            return self.reset(random), 0.0, False

    ours, _ = fdual.make_vec(Drawn, 20_000).reset(seed=0)
    generator = np.random.default_rng(0)
    theirs = np.array([np.hstack([*map(np.ravel, Drawn().reset(generator))]) for _ in range(20_000)])
    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    np.testing.assert_allclose(np.quantile(ours, shares, 0), np.quantile(theirs, shares, 0), atol=0.2)
    assert [set(column) for column in ours.T[[4, 6]]] == [{0, 1, 2}, {-2, -1, 0, 1, 2}]
    assert abs(np.corrcoef(ours.T) - np.eye(8)).max() < 0.03
    fdual.check(Drawn())


def test_it_is_an_environment_of_gymnasiums():
    gymnasium.utils.env_checker.check_env(fdual.make(Dock()), skip_render_check=True)
    envs = fdual.make_vec(Dock, 3, noise=0.0, max_episode_steps=2)
    first, _ = envs.reset(seed=1)
    twin = pickle.loads(pickle.dumps(envs))
    observations, _, _, _, infos = envs.step(np.ones((3, 1)))
    np.testing.assert_allclose(observations, first + np.array([0.0025, 0.05]), atol=1e-6)
    np.testing.assert_array_equal(observations, twin.step(np.ones((3, 1)))[0])
    assert infos["effort"] == pytest.approx(-0.01) and envs.step(np.ones((3, 1)))[3].all()


def test_the_critic_may_see_more_and_the_policy_does_not_need_it():
    class Hidden(Dock):
        def observe(self, state):
            return {"policy": state["x"], "critic": state}

    run = fdual.train(Hidden(), **SHORT)
    assert run.policy.predict(np.zeros(1))[0].shape == (1,)
    shapes = {array.shape for array in safetensors.numpy.load_file(run.path / "value.safetensors").values()}
    assert (2, 64) in shapes


def test_the_plain_binary_evaluates_resumes_repeats_and_draws_its_run(binary, tmp_path):
    Quadrotor = type(example("quadrotor.py"))
    whole = fdual.train(Quadrotor, out="whole", config={"env.mass": 2}, **SHORT)
    fdual.train(Quadrotor, out="part", config={"env.mass": 2}, callback=lambda curves: curves["steps"] < 8000, **SHORT)
    shutil.move("part", "moved")
    binary("resume moved")
    binary("whole/config.toml --out again")
    assert weights("moved") == weights(whole) == weights("again")
    assert json.loads(binary("eval moved --json"))["mean_return"] == pytest.approx(whole.summary["eval_return"])
    binary("render moved --gif flight.gif --seconds 0.1")
    assert (tmp_path / "flight.gif").read_bytes().startswith(b"GIF8")

    assert "recorded with other arguments" in binary("whole/config.toml --set env.mass=3", 1)
    assert "would have no effect" in binary("whole/config.toml --set env.name=Hopper-v5", 1)
    assert "comes with the Python package" in binary("quadrotor.py:Quadrotor", 1)
    with pytest.raises(ValueError, match="keeps its recorded task"):
        fdual.resume(whole, Quadrotor())


def test_the_command_takes_a_file_with_arguments_also_in_studies(in_file, binary, tmp_path):
    in_file("tasks.py:Dock --steps 20k --set env.noise=0.25 --seeds 2 --out seeds")
    assert weights("seeds/seed-2") == weights(fdual.train(Dock(0.25), seed=2, **SHORT))
    binary("resume seeds --steps 30k")

    comparison = "compare tasks.py:Dock --steps 8k --seeds 2 --out compared"
    assert "Training" in in_file(comparison) and "Training" not in in_file(comparison)
    in_file("tune tasks.py:Dock --steps 8k --trials 8 --seeds 2 --out tuned")
    binary("tuned/config.toml")

    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/short.toml").write_text('env = "../tasks.py:Dock"\nsteps = "4k"')
    in_file("elsewhere/short.toml")

    source = Path("tasks.py").read_text()
    Path("tasks.py").write_text(source.replace("abs(x) > 5", "abs(x) > 4"))
    assert "`recording`" in in_file(comparison, 1)
    Path("tasks.py").write_text(source.replace("abs(x) > 5", "1 / 0"))
    line = source[: source.index("abs(x) > 5")].count("\n") + 1
    assert f"tasks.py:{line}: ZeroDivisionError" in in_file("tasks.py:Dock", 1)
    assert "takes no `nose`; it takes noise" in in_file("tasks.py:Dock --set env.nose=1", 1)
    assert "it may be tasks.py:Dock, tasks.py:Applied" in in_file("tasks.py", 1)


def test_a_damaged_or_hostile_file_is_an_error(binary):
    fdual.train(Dock(), out="run", **SHORT)
    file = Path("run/task.json.gz")
    packed = file.read_bytes()

    def edited(change):
        stored = json.loads(gzip.decompress(packed))
        change(stored["task"])
        return gzip.compress(json.dumps(stored).encode())

    carry = {"initial": 900, "current": 901, "next": 902, "result": 904}
    body = [{"define": [902, "add", [901, 900]]}, {"define": [903, "less", [900, 902]]}]
    endless = [
        {"define": [900, {"constant": 1}, []]},
        {"loop": {"carries": [carry], "body": body, "again": 903, "usual_rounds": 1}},
    ]
    for contents, message in [
        (packed[:-20], "is not a recorded task"),
        (packed[:-8] + bytes(4) + packed[-4:], "checksum"),
        (gzip.compress(b" " * (65 << 20)), "more than 64 MB"),
        (gzip.compress(b'{"format": "task 9", "task": 0}'), 'this release reads "task 1"'),
        (edited(lambda task: task["step"].update(values=1 << 60)), "the limit is 2000000"),
        (edited(lambda task: task["step"]["outputs"].pop()), "must give"),
        (edited(lambda task: task["observe"].update(inputs=99)), "takes 99 values"),
        (
            edited(lambda task: task["observe"].update(values=999, body=endless, outputs=[904])),
            "does not count its rounds",
        ),
    ]:
        file.write_bytes(contents)
        assert message in binary("eval run", 1)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_task_is_the_same_when_it_is_derived_from(name):
    envs = [fdual.make(task) for task in (name, fdual.BuiltInTask(name))]
    observation, _ = envs[1].reset(seed=1)
    envs[0].reset()
    np.testing.assert_allclose(envs[0]._envs.set_states(envs[1].state_vector()), observation, atol=1e-5)
    envs[0].action_space.seed(1)
    for _ in range(3):
        action = envs[0].action_space.sample()
        own, derived = (env.step(action) for env in envs)
        np.testing.assert_allclose(np.hstack(derived[:4]), np.hstack(own[:4]), rtol=1e-3, atol=1e-3)
        assert own[4].keys() <= derived[4].keys()


def test_a_built_in_tasks_terms_and_observation_can_be_changed():
    class Smooth(fdual.BuiltInTask):
        def __init__(self):
            super().__init__("Hopper-v5", healthy_reward=2)

        def reset(self, random):
            return {**super().reset(random), "action": np.zeros(3)}

        def observe(self, state):
            return np.concatenate([super().observe(state), state["action"]])

        def step(self, state, action, random):
            following, terms, terminated = super().step(state, action, random)
            terms["reward_ctrl"] *= 10
            terms["smooth"] = -np.sum((action - state["action"]) ** 2)
            del terms["reward_forward"]
            return {**following, "action": action}, terms, terminated

    fdual.check(Smooth(), steps=10)
    env = fdual.make(Smooth, render_mode="rgb_array")
    env.reset(seed=0)
    observation, reward, _, _, info = env.step(np.array([0.5, 0, 0]))
    assert list(observation[11:]) == [0.5, 0, 0] and reward == pytest.approx(2 - 0.0025 - 0.25)
    assert info.keys() == {"reward_ctrl", "reward_survive", "smooth", "x_velocity"} and env.render().std() > 0

    def settings(task):
        text = (fdual.train(task, steps=1).path / "config.toml").read_text()
        return text[text.index("[rollout]") :]

    assert settings(Smooth) == settings("Hopper-v5") != settings(Dock)


def test_compare_trains_each_algorithm_and_keeps_finished_runs(capsys):
    compared = fdual.compare([Dock(), "Pendulum-v1"], "study", seeds=2, steps="8k", progress=True)
    assert "python:Dock with ppo" in capsys.readouterr().err
    assert "python-Dock" in str(compared) and (compared.path / "report.html").exists()
    assert weights("study/python-Dock/ppo/seed-2") == weights(fdual.train(Dock(), "ppo", "8k", seed=2))
    assert fdual.compare([Dock(), "Pendulum-v1"], "study", seeds=2, steps="8k").results == compared.results


def test_a_progress_bar_shows_only_where_it_is_wanted(capsys):
    fdual.train(Dock(), **SHORT)
    assert capsys.readouterr().err == ""
    fdual.train(Dock(), progress=True, **SHORT)
    assert "20.5k" in capsys.readouterr().err


def test_a_divergence_in_python_solves_trains_and_resumes(binary):
    kl = fdual.Divergence(lambda x: x * np.log(x) - x + 1, np.exp)
    advantages = np.random.default_rng(0).normal(size=50)
    np.testing.assert_allclose(
        fdual.solve_dual(advantages, kl).weights, fdual.solve_dual(advantages, "kl").weights, 1e-6
    )

    config = {"objective.divergence": kl}
    whole = fdual.train("Pendulum-v1", steps="60k", config=config)
    fdual.train("Pendulum-v1", steps="60k", config=config, out="part", callback=lambda curves: curves["steps"] < 9000)
    binary("resume part")
    assert weights("part") == weights(whole) != weights(fdual.train("Pendulum-v1", steps="60k"))
    with pytest.raises(fdual.TaskError, match="must invert"):
        fdual.Divergence(lambda x: (x - 1) ** 2, lambda y: 1 + y)
