"""An arm from an MJCF file, which moves its tip to a target in three dimensions.

train python/examples/arm.py
"""

from pathlib import Path
from typing import Any

import numpy as np

import fdual


class Reach(fdual.Task):
    max_episode_steps = 100

    def __init__(self) -> None:
        self.robot = fdual.Robot(Path(__file__).with_name("arm.xml"), frame_skip=4)
        self.action_space = self.robot.action_space

    def reset(self, random: Any) -> Any:
        data = self.robot.reset(qpos=random.uniform(-0.3, 0.3, 3), mass_scale={"forearm": random.uniform(1, 1.5)})
        return {"data": data, "target": random.uniform([0.2, -0.3, 0.1], [0.45, 0.3, 0.5])}

    def observe(self, state: Any) -> Any:
        data = state["data"]
        return np.concatenate([data.qpos, data.qvel, state["target"], state["target"] - data.site("tip").xpos])

    def step(self, state: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        data = self.robot.step(state["data"], action)
        distance = np.linalg.norm(state["target"] - data.site("tip").xpos)
        fdual.metric("within_2_cm", distance < 0.02)
        reward = {"near": -distance, "precise": np.exp(-distance / 0.05), "calm": -1e-3 * data.qvel @ data.qvel}
        return {**state, "data": data}, reward, False

    def draw(self, state: Any) -> list[fdual.Solid]:
        return [fdual.Solid.sphere(state["target"], 0.02)]
