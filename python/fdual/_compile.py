"""Records a task's methods as the programs that a device runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._layout import flat
from ._methods import Methods, Named, Stepped
from ._random import Random
from ._recording import Recorder, TaskError, elements, from_natives, to_native, trace
from ._solids import Solid
from ._task import Task

DEFAULT_SECONDS = 0.05


@dataclass(frozen=True)
class Drawing:
    solids: list[tuple[str, int]]
    formula: _native.Formula
    travels: bool
    seconds: float


class Recording:
    """A task's formulas and all else that `_native.RecordedTask` is made of.

    Args:
        arguments: The TOML of the keyword arguments that the task was made with.
        shows_draws: Whether `reset` and `step` give their random draws after their other outputs.
    """

    def __init__(self, task: Task, arguments: str = "", shows_draws: bool = False) -> None:
        self._methods = Methods(task)
        self._shows_draws = shows_draws
        space = self._methods.action_space
        self.arguments = arguments
        self.presets = task._presets()
        self.action_bounds = np.stack([space.low.ravel(), space.high.ravel()], axis=1).tolist()
        self.max_episode_steps = time_limit(task)
        with Recorder({"self": task}).recording() as self._recorder:
            self.reset = self._recorder.record("reset", self._reset, 0)
            self.state_names = self._methods.layout.names
            self.kept = self._methods.layout.kept
            self._record_observations()
            self._record_step()
            self._record_motion()
            self.drawing = self._record_drawing()

    def _of_state(self, name: str, formula: Callable[[Named, list[Any]], list[Any]], further: int = 0) -> Any:
        """Records a formula of the state's arrays and of so many further inputs."""
        size = len(self.state_names)
        return self._recorder.record(
            name, lambda row: formula(self._methods.layout.split(row), row[size:]), size + further
        )

    def _with_draws(self, first_key_input: int, formula: Callable[[Random], Named]) -> list[Any]:
        draws = _native.Draws(first_key_input)
        random = Random(draws.uniform, draws.normal)
        return flat(formula(random)) + (random.drawn if self._shows_draws else [])

    def _reset(self, _: list[Any]) -> list[Any]:
        return self._with_draws(0, self._methods.reset)

    def _record_observations(self) -> None:
        groups: list[str] = []

        def observation(number: int) -> _native.Formula:
            def formula(state: Named, _: list[Any]) -> list[Any]:
                seen = self._methods.observe(state)
                groups[:] = seen
                return elements(seen[groups[number]])

            recorded: _native.Formula = self._of_state("observe", formula)
            return recorded

        self.observe = observation(0)
        self.observe_for_critic = observation(1) if len(groups) > 1 else None

    def _record_step(self) -> None:
        shape = self._methods.action_space.shape
        steps: list[Stepped] = []

        def formula(state: Named, action: list[Any]) -> list[Any]:
            def take(random: Random) -> Named:
                steps.append(self._methods.step(state, from_natives(to_native(action), shape)[()], random))
                return steps[-1].named()

            return self._with_draws(len(self.state_names) + len(action), take)

        self.step = self._of_state("step", formula, len(self.action_bounds))
        self.reward_terms = list(steps[-1].reward_terms)
        self.metrics = list(steps[-1].metrics)

    def _record_motion(self) -> None:
        motion = self._methods.motion
        self.positions = motion.robot.nq if motion else None
        self.settable = motion.robot.nq + motion.robot.nv if motion else self.kept

        size = len(self.state_names)

        def formula(row: list[Any]) -> list[Any]:
            qpos, qvel = row[size:][: self.positions], row[size:][self.positions :]
            return flat(self._methods.with_motion(self._methods.layout.split(row), qpos, qvel))

        # It calls none of the user's code, so there is no mistake to look for.
        self.set_state = trace(formula, size + self.settable) if motion else None

    def _record_drawing(self) -> Drawing | None:
        solids: list[Solid] = []

        def formula(state: Named, _: list[Any]) -> list[Any]:
            solids[:] = self._methods.solids(state)
            return [value for solid in solids for value in solid._values()]

        recorded = self._of_state("draw", formula)
        robot = self._methods.motion and self._methods.motion.robot
        seconds = self._methods.task.dt or (robot.dt if robot else DEFAULT_SECONDS)
        kinds = [(solid.shape, solid.part) for solid in solids]
        return Drawing(kinds, recorded, bool(robot and robot._engine.travels()), seconds) if solids else None


def time_limit(task: Task) -> int:
    limit = task.max_episode_steps
    if not isinstance(limit, int | float | np.number) or limit % 1 != 0 or not 1 <= limit <= 1 << 24:
        raise TaskError(f"`max_episode_steps` must be a whole number from 1 to 2²⁴, but is {limit!r}")
    return int(limit)


def record(task: Task, arguments: str = "") -> _native.RecordedTask:
    return _native.RecordedTask.of(Recording(task, arguments))
