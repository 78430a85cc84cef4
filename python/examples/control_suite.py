"""dm_control's cheetah-run and walker-walk (Tassa et al. 2018), from the model files that `dm_control` installs.

    train python/examples/control_suite.py:CheetahRun --steps 8M
    train python/examples/control_suite.py:WalkerWalk --steps 10M --set objective.entropy_bonus=0.01

Their observations and rewards are dm_control's, so a policy plays there unchanged. dm_control brings positions and
sensors up to date after a step, which is what `forward` does here.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import fdual


class PlanarRobot(fdual.Task):
    """A robot whose first three joints move it in the plane, and whose state is just its data."""

    def __init__(self, file: str, frame_skip: int) -> None:
        package = find_spec("dm_control")
        if package is None or package.origin is None:
            raise ModuleNotFoundError("the model files come with dm_control; run `pip install dm_control`")
        self.robot = fdual.Robot(Path(package.origin).parent / "suite" / file, frame_skip=frame_skip)
        self.action_space = self.robot.action_space

    def random_limbs(self, random: Any) -> Any:
        return random.uniform(*self.robot.jnt_range[3:].T)


class CheetahRun(PlanarRobot):
    def __init__(self) -> None:
        super().__init__("cheetah.xml", frame_skip=1)

    def reset(self, random: Any) -> Any:
        # dm_control lets a random pose settle for 2 seconds, which leaves it near this one.
        return self.robot.reset(qpos=np.concatenate([[0, -0.09, 0.05], 0.1 * self.random_limbs(random)]))

    def observe(self, data: Any) -> Any:
        return np.concatenate([data.qpos[1:], data.qvel])

    def step(self, data: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        data = self.robot.forward(self.robot.step(data, action))
        return data, np.clip(data.sensor("torso_subtreelinvel").data[0] / 10, 0, 1), False


class WalkerWalk(PlanarRobot):
    def __init__(self) -> None:
        super().__init__("walker.xml", frame_skip=10)

    def reset(self, random: Any) -> Any:
        return self.robot.reset(qpos=np.concatenate([[0, 0, random.uniform(-np.pi, np.pi)], self.random_limbs(random)]))

    def observe(self, data: Any) -> Any:
        return np.concatenate([data.xmat[1:, [0, 2]].ravel(), data.body("torso").xpos[2:], data.qvel])

    def step(self, data: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        data = self.robot.forward(self.robot.step(data, action))
        torso = data.body("torso")
        tall = 0.1 ** (np.maximum(1.2 - torso.xpos[2], 0) / 0.6) ** 2
        upright = (1 + torso.xmat[8]) / 2
        moving = np.clip(data.sensor("torso_subtreelinvel").data[0], 0, 1)
        return data, (3 * tall + upright) / 4 * (5 * moving + 1) / 6, False
