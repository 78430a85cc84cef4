"""Compares a task's recording with the task itself on plain NumPy values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _robot
from ._compile import Recording
from ._layout import entry_names, flat
from ._methods import Methods, Named
from ._random import Random
from ._recording import TaskError
from ._task import Task

Row = NDArray[np.float64]

TOLERANCE = 1e-3
"""The difference, relative to 1 plus the value's size, that always passes."""
NUDGE = 1e-6
NUDGES = 16
"""A larger one passes if it is near what so many nudges of the inputs, each by that share, do to the plain value."""
SOLVED = ("qacc", "qfrc_constraint", "cfrc_ext", "geom_force")
SOLVER_ROUNDING = 1e-5
DIVERGED = 1e10


def check(task: Task, episodes: int = 3, steps: int = 100, seed: int = 0) -> None:
    """Plays episodes under random actions, and makes each call both as training would and on plain NumPy values.

    Args:
        steps: The most steps of each episode.

    Raises:
        TaskError: It names the first value that differs or is not finite, or the mistake that stops the recording.
    """
    _native.RecordedTask.of(Recording(task))
    player = Player(task, np.random.default_rng(seed))
    for episode in range(1, episodes + 1):
        state = player.reset(f"at the start of episode {episode}")
        for step in range(1, min(steps, task.max_episode_steps) + 1):
            state, terminated = player.step(state, f"in step {step} of episode {episode}")
            if terminated:
                break


class Player:
    """Both sides start each call from the state that the recording gave, and get its random draws."""

    def __init__(self, task: Task, generator: np.random.Generator) -> None:
        self.recording = Recording(task, shows_draws=True)
        self.plain = Methods(task)
        self.generator = generator
        self.size = len(self.recording.state_names)
        self.whole_numbers: set[str] = set()
        """The arrays of the state that the plain task holds as integers."""

    def run(self, formula: _native.Formula, inputs: Any) -> Row:
        return np.array(formula([*inputs, *self.generator.random(2)]))

    def named(self, state: Row) -> Named:
        named = self.plain.layout.split(list(state))
        return {name: array.astype(int) if name in self.whole_numbers else array for name, array in named.items()}

    def reset(self, moment: str) -> Row:
        outputs = self.run(self.recording.reset, [])
        self.compare(
            outputs[: self.size], lambda draws: self.plain.reset(replaying(draws)), outputs[self.size :], moment
        )
        self.whole_numbers = self.plain.whole_numbers
        self.observe(outputs[: self.size], moment)
        return outputs[: self.size]

    def observe(self, state: Row, moment: str) -> None:
        formulas = filter(None, [self.recording.observe, self.recording.observe_for_critic])
        recorded = np.concatenate([self.run(formula, state) for formula in formulas])
        self.compare(recorded, lambda row: self.plain.observe(self.named(row)), state, moment)

    def step(self, state: Row, moment: str) -> tuple[Row, bool]:
        space = self.plain.action_space
        bounded = np.isfinite(space.low) & np.isfinite(space.high)
        uniform = self.generator.uniform(np.where(bounded, space.low, 0), np.where(bounded, space.high, 0))
        action = np.where(bounded, uniform, self.generator.normal(size=space.shape).clip(space.low, space.high))
        given = np.concatenate([state, action.ravel().astype(np.float32)])
        outputs = self.run(self.recording.step, given)
        count = self.size + 2 + len(self.recording.reward_terms) + len(self.recording.metrics)

        def take(row: Row) -> Named:
            before, chosen, draws = np.split(row, [self.size, len(given)])
            return self.plain.step(self.named(before), chosen.reshape(space.shape), replaying(draws)).named()

        self.compare(outputs[:count], take, np.concatenate([given, outputs[count:]]), moment)
        self.whole_numbers = self.plain.whole_numbers
        self.observe(outputs[: self.size], moment)
        return outputs[: self.size], bool(outputs[self.size + 1])

    def compare(self, recorded: Row, call: Callable[[Row], Named], inputs: Row, moment: str) -> None:
        def plain_values(row: Row) -> tuple[Named, Row]:
            with np.errstate(all="ignore"):
                named = call(row.copy())
            return named, np.array(flat(named), float)

        named, plain = plain_values(inputs)
        if len(plain) != len(recorded):
            raise TaskError(f"{moment}, there are {len(plain)} values in NumPy, but {len(recorded)} as recorded")
        is_sound = (abs(plain) < DIVERGED) & (abs(recorded) < DIVERGED)
        allowed = TOLERANCE * (1 + abs(plain))
        if is_sound.all() and (abs(recorded - plain) > allowed).any():
            nudged = np.array([self.nudged(plain_values, inputs)[1] for _ in range(NUDGES)])
            allowed += 10 * np.nan_to_num(abs(nudged - plain)).max(axis=0)
        for index in np.flatnonzero(~is_sound if not is_sound.all() else abs(recorded - plain) > allowed)[:1]:
            fault = "differs" if is_sound.all() else f"is not finite, or is past {DIVERGED:g}"
            values = f"it is {plain[index]:.7g} in NumPy and {recorded[index]:.7g} as recorded"
            raise TaskError(f"{entry_names(named)[index]} {fault} {moment}: {values}")

    def nudge_robot(self, fields: Named) -> Named:
        """Whatever comes of solving a robot's constraints is rounded as the largest of those values is."""
        largest = max(abs(fields[name]).max(initial=0) for name in SOLVED)
        solved = [name for name in fields if name in SOLVED or name.startswith("sensor")]
        noise = {name: self.generator.normal(0, SOLVER_ROUNDING * largest, fields[name].shape) for name in solved}
        return fields | {name: fields[name] + noise[name] for name in solved}

    def nudged(self, call: Callable[[Row], tuple[Named, Row]], inputs: Row) -> tuple[Named, Row]:
        """What a call gives on inputs that are a little off. Whole numbers, such as counters, are exact in float32."""
        earlier = _robot.NUDGE.set(self.nudge_robot)
        try:
            return call(inputs + self.generator.normal(0, NUDGE * (abs(inputs) + 1e-2) * (inputs % 1 != 0)))
        finally:
            _robot.NUDGE.reset(earlier)


def replaying(draws: Row) -> Random:
    """Random numbers whose standard draws are these."""
    remaining = iter(draws.tolist())

    def one() -> float:
        if (draw := next(remaining, None)) is None:
            raise TaskError("the task draws more random numbers on plain values than it did while it was recorded")
        return float(draw)

    return Random(one, one)
