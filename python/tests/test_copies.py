"""A copy, by `pickle` or `deepcopy`, goes on as the original does."""

import copy
import pickle
import shutil

import gymnasium
import numpy as np
import pytest

import fdual
from toys import DEVICES, SMALL

pytestmark = pytest.mark.parametrize("copied", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])


def play(env, steps):
    return [env.step(np.full(env.action_space.shape, 0.3, np.float32))[:4] for _ in range(steps)]


@pytest.mark.parametrize("device", DEVICES)
def test_many_environments(copied, device):
    envs = copied(fdual.make_vec("Pendulum-v1", 37, device=device, max_episode_steps=5))
    envs.reset(seed=1)
    play(envs, 5)
    np.testing.assert_equal(play(copied(envs), 12), play(envs, 12))


def test_one_environment(copied):
    env = gymnasium.make("fdual/Hopper-v5", ctrl_cost_weight=3.0)
    env.reset(seed=1)
    play(env, 3)
    twin = copied(env)
    np.testing.assert_equal([play(twin, 3), twin.reset()], [play(env, 3), env.reset()])


def test_a_run_and_its_policy_need_no_folder(copied):
    run = fdual.train("Pendulum-v1", steps=64, device="cpu", config=SMALL)
    first, _ = run.policy.predict([1, 0, 0])
    shutil.rmtree(run)
    second, _ = copied(run).policy.predict([1, 0, 0])
    assert first != second == run.policy.predict([1, 0, 0])[0]


def test_the_solvers(copied):
    search = fdual.EpisodicReps([0.0, 1.0], epsilon=0.2)
    samples = search.ask(20)
    search.tell(samples, samples[:, 0])
    np.testing.assert_equal(copied(search).ask(3), search.ask(3))
    mdp = fdual.FiniteMDP(np.full((2, 2, 2), 0.5), [[0, 1], [2, 3]])
    assert copied(mdp).evaluate().gain == pytest.approx(1.5)
