"""Kept batches and `fdual-q` on environments that Python steps."""

import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from safetensors.numpy import load_file

import fdual
from toys import DEVICES, Copy

BUFFERED = {"model.hidden": [16], "model.critic_hidden": [32], "q.reuse": 8, "eval.episodes": 8, "eval.times": 1}


class Countdown(gymnasium.Env):
    """Observes how many steps are left, from 1 to 6, and pays 1 for each. So the episodes end at different times."""

    observation_space = gymnasium.spaces.Box(0, 6, (1,), np.float32)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(1, 7)
        return np.float32([self.left]), {}

    def step(self, action):
        self.left -= 1
        return np.float32([self.left]), 1.0, self.left == 0, False, {}


def values(run, inputs):
    """Of a value network with one hidden layer of tanh."""
    file = load_file(Path(run, "value.safetensors"))
    normalised = (inputs - file["observation.mean"]) / np.sqrt(file["observation.variance"])
    hidden = np.tanh(normalised @ file["layers.0.weight"] + file["layers.0.bias"])
    return ((hidden @ file["layers.1.weight"] + file["layers.1.bias"]) * np.sqrt(file["return.variance"])).ravel()


@pytest.mark.parametrize("algo", ["fdual", "fdual-q"])
def test_steps_that_were_taken_off_the_record_join_no_returns(algo):
    """These environments reset late, so most batches do not continue the one before."""
    keys = {"rollout.keep": 8, "update.epochs": 1, "update.minibatches": 4} if algo == "fdual" else {"q.minibatch": 32}
    config = {"rollout.steps": 2, "objective.gamma": 1.0, "update.learning_rate": 0.01, "preset": "none"}
    model = {"model": {"hidden": [8], "critic_hidden": [16], "activation": "tanh", "normalise": False}}
    envs = VectorWrapper(SyncVectorEnv([Countdown] * 8))
    run = fdual.train(envs, algo, steps=10_000, config=config | model | keys)
    left = np.arange(1.0, 7.0)
    inputs = left[:, None] if algo == "fdual" else np.stack([left, 0 * left], axis=1)
    np.testing.assert_allclose(values(run, inputs), left, atol=0.1)


@pytest.mark.parametrize(("device", "envs"), [("cpu", 1), (DEVICES[-1], 16)])
def test_action_values_are_learnt_from_any_number_of_environments(device, envs):
    config = BUFFERED | {"rollout": {"envs": envs, "steps": 64 // envs}, "update.learning_rate": 0.01}
    run = fdual.train(Copy, "fdual-q", steps=20_000, device=device, config=config)
    # The middle of the range earns -0.15.
    assert run.summary["eval_return"] > -0.06


def test_the_command_has_the_name_of_the_package_too():
    usage = subprocess.check_output([Path(sys.executable).with_name("fdual"), "--help"], text=True)
    assert "Usage: fdual" in usage and "fdual-q" in usage
