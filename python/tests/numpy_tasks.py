"""Small tasks in NumPy, and a way to record any function."""

from pathlib import Path

import gymnasium
import numpy as np

import fdual
from fdual._loading import resolve

EXAMPLES = Path(__file__).parent.parent / "examples"


def example(name):
    """The task of an example's file, as `train` finds it."""
    return resolve(f"{EXAMPLES}/{name}")()


class Dock(fdual.Task):
    action_space = gymnasium.spaces.Box(-3, 5, (1,))
    max_episode_steps = 100

    def __init__(self, noise=0.5):
        self.noise = noise

    def reset(self, random):
        return {"x": random.uniform(-2, 2), "v": 0.0}

    def observe(self, state):
        return np.array([state["x"], state["v"]])

    def step(self, state, action, random):
        v = state["v"] + 0.05 * (action[0] + self.noise * random.normal())
        x = state["x"] + 0.05 * v
        return {"x": x, "v": v}, {"near": np.exp(-(x**2)), "effort": -0.01 * action @ action}, abs(x) > 5


class Applied(fdual.Task):
    """Observes a function of the latest action."""

    def __init__(self, function, inputs):
        self.function = function
        self.action_space = gymnasium.spaces.Box(-np.inf, np.inf, (inputs,))

    def reset(self, random):
        return np.full(self.action_space.shape, 0.5)

    def observe(self, state):
        return self.function(state)

    def step(self, state, action, random):
        return action, 0.0, False


def recorded_results(function, rows, device="cpu"):
    """What a function gives for each row, once it has been recorded and compiled for a device."""
    envs = fdual.make_vec(Applied(function, rows.shape[1]), len(rows), device)
    envs.reset(seed=0)
    observations, _, _, blew_up, _ = envs.step(rows)
    assert not blew_up.any(), rows[blew_up]
    return observations
