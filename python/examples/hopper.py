"""Gymnasium's Hopper-v5 written out, for a robot of the file that Gymnasium installs.

train python/examples/hopper.py
"""

from importlib.resources import files
from typing import Any

import numpy as np

import fdual


class Hopper(fdual.Task):
    def __init__(self) -> None:
        self.robot = fdual.Robot(str(files("gymnasium") / "envs/mujoco/assets/hopper.xml"), frame_skip=4)
        self.action_space = self.robot.action_space

    def reset(self, random: Any) -> Any:
        return self.robot.reset(self.robot.qpos0 + random.uniform(-5e-3, 5e-3, 6), random.uniform(-5e-3, 5e-3, 6))

    def observe(self, data: Any) -> Any:
        return np.concatenate([data.qpos[1:], np.clip(data.qvel, -10, 10)])

    def step(self, before: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        data = self.robot.step(before, action)
        is_upright = (data.qpos[1] > 0.7) & (abs(data.qpos[2]) < 0.2)
        is_healthy = is_upright & np.all(abs(np.concatenate([data.qpos[2:], data.qvel])) < 100)
        reward = {
            "reward_forward": (data.qpos[0] - before.qpos[0]) / self.robot.dt,
            "reward_ctrl": -1e-3 * action @ action,
            "reward_survive": is_healthy,
        }
        return data, reward, ~is_healthy
