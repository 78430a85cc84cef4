"""Small environments whose right answers are known."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces

DEVICES = ["cpu", "gpu"] if "CI" in os.environ else ["cpu"]
# For a test that judges a single seed, whose luck must not depend on the kind of CPU.
ON_ANY_CPU = {"model.precision": "float32"}
SMALL = {"rollout": {"envs": 4, "steps": 16}, "update.minibatches": 2, "model.hidden": [8], "eval.episodes": 4}


class Counter(gymnasium.Env):
    """Counts its steps, and ends by a seeded chance or at its limit."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, limit=7, fails_at=None, poisoned_at=None):
        self.limit, self.fails_at, self.poisoned_at, self.total = limit, fails_at, poisoned_at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return np.array([0.0, self.np_random.normal()]), {}

    def step(self, action):
        self.count, self.total = self.count + 1, self.total + 1
        if self.total == self.fails_at:
            raise KeyError("the robot is on fire")
        observation = np.array([self.count, np.nan if self.total == self.poisoned_at else action[0]])
        return observation, float(action[0]), self.np_random.random() < 0.1, self.count >= self.limit, {}


class Constant(gymnasium.Env):
    """Pays 1 a step, and is truncated after 10."""

    observation_space = action_space = spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        return np.zeros(1, np.float32), 1.0, False, self.count == 10, {}


class Copy(gymnasium.Env):
    """Pays for repeating part of a nested observation, within bounds that are not symmetric."""

    observation_space = spaces.Dict(
        {"noise": spaces.Box(0, 255, (1, 3), np.uint8), "inner": spaces.Dict({"goal": spaces.Box(0, 1, (2, 2))})}
    )
    action_space = spaces.Box(0.1, 0.9, (2, 2), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(0.2, 0.8, (2, 2)).astype(np.float32)
        return {"noise": self.np_random.integers(255, size=(1, 3), dtype=np.uint8), "inner": {"goal": self.goal}}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = -float(np.abs(action - self.goal).mean())
        return self.reset()[0], reward, True, False, {}
