"""A built-in task as one to derive from."""

from typing import Any

import gymnasium
import numpy as np

from . import _native
from ._config import task_options
from ._recording import elements, from_native, from_natives, to_native
from ._robot import Robot
from ._task import Motion, Task, metric

UNNAMED_TERMS = {"HumanoidStandup-v5": {"reward_survive": np.float64(1)}}
"""The parts of rewards that Gymnasium gives no name."""


class BuiltInTask(Task):
    """A built-in task under its name and keyword arguments. Derive from it to change its reward or observation.

    Its state is a dict, to which a subclass may add keys. A robot's has `qpos`, `qvel` and the task's other values as
    `rest`. The two classic tasks have only `rest`.
    """

    def __init__(self, name: str, **options: Any) -> None:
        self._name = name
        self._formulas = _native.BuiltIn(name, task_options(options))
        self.action_space = gymnasium.spaces.Box(*np.array(self._formulas.action_bounds, np.float32).T)
        self.max_episode_steps = self._formulas.max_episode_steps
        self._sizes: dict[str, int] = {}
        if engine := self._formulas.robot:
            self.robot = Robot.__new__(Robot)
            self.robot._adopt(engine)
            self._sizes = {"qpos": self.robot.nq, "qvel": self.robot.nv}

    def _row(self, state: dict[str, Any]) -> list[Any]:
        return to_native(element for key in (*self._sizes, "rest") for element in elements(state[key]))

    def _state(self, row: list[Any]) -> dict[str, Any]:
        parts = np.split(from_natives(row, [len(row)]), np.cumsum(list(self._sizes.values()), dtype=int))
        return dict(zip((*self._sizes, "rest"), parts, strict=True))

    def reset(self, random: Any) -> Any:
        return self._state(self._formulas.reset(to_native(random.random(2))))

    def observe(self, state: Any) -> Any:
        """It is `{"policy": ..., "critic": ...}` where the task's critic sees more than its policy."""

        def seen_by(formula: _native.Formula) -> Any:
            observation = formula(self._row(state))
            return from_natives(observation, [len(observation)])

        policy, critic = self._formulas.observe, self._formulas.observe_for_critic
        return seen_by(policy) if critic is None else {"policy": seen_by(policy), "critic": seen_by(critic)}

    def step(self, state: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        """The reward is a dict of Gymnasium's terms, or has the one term `reward` where Gymnasium names none."""
        row = self._row(state)
        if len(elements(action)) != len(self._formulas.action_bounds):
            raise ValueError(f"an action of {self._name} has {len(self._formulas.action_bounds)} values")
        outputs = self._formulas.step([*row, *to_native(elements(action)), *to_native(random.random(2))])
        reward, terminated, *values = outputs[len(row) :]
        terms = dict(UNNAMED_TERMS.get(self._name, {}))
        for (name, is_reward), value in zip(self._formulas.terms, map(from_native, values), strict=True):
            if is_reward:
                terms[name] = value
            else:
                metric(name, value)
        following = {**state, **self._state(outputs[: len(row)])}
        return following, terms or {"reward": from_native(reward)}, from_native(terminated, truth=True)

    def _presets(self) -> str | None:
        return self._name

    def _motion(self, leaves: dict[str, Any]) -> Motion | None:
        return Motion(self.robot, 'state["qpos"]', 'state["qvel"]') if self._sizes else None

    def _with_motion(self, leaves: dict[str, Any], qpos: Any, qvel: Any) -> dict[str, Any]:
        row = self._row({key: leaves[f'state["{key}"]'] for key in (*self._sizes, "rest")})
        placed = self._state(self._formulas.set_state([*row, *to_native([*qpos, *qvel])]))
        return {f'state["{key}"]': values for key, values in placed.items()}
