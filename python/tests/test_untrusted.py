"""A Python environment gives the result of its clean twin, or an error that names its mistake."""

import os
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import TimeLimit, TransformReward

import fdual
from toys import SMALL, Constant, Counter


def weights(run):
    return Path(run, "policy.safetensors").read_bytes()


class Rewriting(Counter):
    """All instances return one array."""

    shared = np.zeros(2)

    def reset(self, **arguments):
        self.shared[:], info = super().reset(**arguments)
        return self.shared, info

    def step(self, action):
        self.shared[:], *rest = super().step(action)
        return self.shared, *rest


class Sensors(gymnasium.Env):
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, order=("gyro", "range"), infinite_share=0.0):
        self.observation_space = spaces.Dict([(key, spaces.Box(-np.inf, np.inf, (2,))) for key in order])
        self.infinite_share = infinite_share

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return {"gyro": np.zeros(2, np.float32), "range": np.ones(2, np.float32)}, {}

    def step(self, action):
        self.count += 1
        reading = np.inf if self.np_random.random() < self.infinite_share else 1
        return {"gyro": np.zeros(2, "f"), "range": np.array([1, reading], "f")}, -1.0, False, self.count == 50, {}


def test_an_environment_that_rewrites_its_observation_trains_as_its_twin():
    assert weights(fdual.train(Rewriting, steps=640, config=SMALL)) == weights(
        fdual.train(Counter, steps=640, config=SMALL)
    )
    given = [SyncVectorEnv([kind] * 4, autoreset_mode=AutoresetMode.SAME_STEP) for kind in (Rewriting, Counter)]
    assert len({weights(fdual.train(envs, steps=640, config=SMALL)) for envs in given}) == 1
    assert type(given[0].envs[0]) is Rewriting


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: TransformReward(Counter(), lambda _: float("nan")), "the reward was not a number"),
        (lambda: TransformReward(Counter(), lambda _: None), "the reward was not a number"),
        (lambda: TransformReward(Counter(), lambda _: [1, 2]), "reward must be one number"),
        (lambda: Sensors(infinite_share=0.05), r"observation\['range'\]\[1\] was not a number or passed"),
    ],
)
def test_values_that_keep_blowing_up_are_an_error_that_names_them(env, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        fdual.train(env, steps=6400, config=SMALL, out="run")
    assert not os.path.exists("run/summary.json")


def test_a_few_episodes_that_blow_up_are_shown_and_raise_no_score():
    run = fdual.train(Sensors, steps=64, config=SMALL)
    with pytest.warns(RuntimeWarning, match="of 100 episodes blew up"):
        returns = fdual.evaluate(run, lambda: Sensors(infinite_share=0.002), episodes=100)
    assert list(returns) == [-50] * 100


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: TimeLimit(env, 10)], ids=["undeclared", "declared"])
def test_episodes_of_one_length_are_staggered(wrap):
    made = []

    def make():
        made.append(Constant())
        return wrap(made[-1])

    run = fdual.train(make, steps=64 * 32, config={**SMALL, "rollout": {"envs": 64, "steps": 32}})
    assert np.bincount([env.count for env in made[:64]], minlength=10).max() < 24
    assert run.summary["eval_length"] == 10


def test_a_vector_env_that_cannot_be_staggered_says_so():
    with pytest.warns(UserWarning, match="not staggered"):
        fdual.train(VectorWrapper(SyncVectorEnv([Constant] * 4)), steps=64, config=SMALL)


def test_a_vector_env_is_evaluated_at_the_end_alone():
    def train(**keys):
        return fdual.train(SyncVectorEnv([Counter] * 4), steps=640, config={**SMALL, **keys})

    assert weights(train()) == weights(train(**{"eval.times": 1}))
    with pytest.raises(ValueError, match=r"`eval.times`: must be 1"):
        train(**{"eval.times": 5})


def test_a_simulator_that_allows_one_instance_trains_and_evaluates():
    class Licensed(Constant):
        running = False

        def __init__(self):
            if Licensed.running:
                raise RuntimeError("the simulator is already running")
            Licensed.running = True

        def close(self):
            Licensed.running = False

    run = fdual.train(Licensed, steps=64, config={**SMALL, "rollout": {"envs": 1, "steps": 16}})
    assert run.summary["eval_return"] == 10 and list(fdual.evaluate(run, Licensed)) == [10] * 4


def test_a_function_that_always_gives_the_same_environment_is_refused():
    env = Constant()
    with pytest.raises(ValueError, match="the same environment was given more than once"):
        fdual.train(lambda: env, steps=64, config=SMALL)


def test_keys_in_another_order_are_refused():
    run = fdual.train(Sensors, steps=64, config=SMALL)

    def swapped():
        return Sensors(order=("range", "gyro"))

    for call in (
        lambda: fdual.evaluate(run, swapped),
        lambda: fdual.resume(run, swapped, steps=128),
        lambda: fdual.train(swapped, steps=64, config=SMALL, init=run),
    ):
        with pytest.raises(ValueError, match="was trained on"):
            call()


def test_an_evaluation_plays_whole_episodes_whatever_was_declared():
    class Endless(Constant):
        def step(self, action):
            return *super().step(action)[:3], False, {}

    config = {**SMALL, "eval": {"episodes": 1, "times": 1}}
    config.pop("eval.episodes")
    assert fdual.train(lambda: TimeLimit(Endless(), 15_000), steps=64, config=config).summary["eval_return"] == 15_000
    with pytest.raises(ValueError, match="had not ended after 100000 steps"):
        fdual.train(Endless, steps=64, config=config)


def test_options_arrive_as_given():
    options = {"serial_device": "/dev/ttyUSB0", "preset": "Hard", "weights": {"a": 1, "b.c": [None]}, "name": "x"}
    options["render_mode"] = None
    seen = []

    def make(**arguments):
        seen.append(arguments)
        return Constant()

    run = fdual.train(make, steps=64, config={**SMALL, "env": options})
    fdual.evaluate(run, make)
    assert seen[0] == seen[-1] == options


def test_workers_that_reset_into_their_last_observation_are_an_error_and_clean_ones_are_not():
    def train(kind, mode):
        with closing(AsyncVectorEnv([kind] * 2, autoreset_mode=mode)) as envs:
            return weights(fdual.train(envs, steps=640, config=SMALL))

    with pytest.raises(ValueError, match="reset overwrote the observation"):
        train(Rewriting, AutoresetMode.SAME_STEP)
    train(Constant, AutoresetMode.SAME_STEP)
    assert train(Rewriting, AutoresetMode.NEXT_STEP) == train(Counter, AutoresetMode.SAME_STEP)


@pytest.mark.parametrize(("observed", "paid"), [(1e-7, 1), (1, 1e-10)])
def test_tiny_observations_and_rewards_are_learnt_and_exported(observed, paid):
    class Tiny(gymnasium.Env):
        observation_space = action_space = spaces.Box(-1, 1, (1,), np.float32)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.goal = self.np_random.uniform(-0.8, 0.8, 1).astype(np.float32)
            return self.goal * observed, {}

        def step(self, action):
            return self.goal * observed, -abs(action - self.goal).item() * paid, True, False, {}

    run = fdual.train(Tiny, steps=30_000, config={"rollout": {"envs": 8, "steps": 64}, "update.minibatches": 4})
    goals = np.linspace(-0.7, 0.7, 9, dtype=np.float32)[:, None]
    np.testing.assert_allclose(run.policy.predict(goals * observed, deterministic=True)[0], goals, atol=0.1)
    run.policy.export("policy.onnx")
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observations": goals * observed})
    np.testing.assert_allclose(exported, goals, atol=0.1)
