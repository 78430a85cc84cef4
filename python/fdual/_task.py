"""Tasks that are written in NumPy."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium

from ._robot import Data, Robot
from ._solids import Solid


class Task:
    """A task as formulas in NumPy. Each is run once on values that record it, and is then compiled for the device.

    A state is an array, a number, a robot's `Data`, or dicts, lists and tuples of those. It holds all that changes, so
    no method may change the task itself. `random` has `uniform`, `normal` and `integers`, as NumPy's generators do.
    """

    action_space: gymnasium.spaces.Box
    max_episode_steps: int = 1000
    dt: float | None = None
    """The seconds of a step, for drawing. By default they are the robot's, or else 0.05."""

    def reset(self, random: Any) -> Any:
        """Draws a first state."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `reset(self, random)`")

    def observe(self, state: Any) -> Any:
        """What the policy sees, or `{"policy": ..., "critic": ...}` where the critic sees something else."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `observe(self, state)`")

    def step(self, state: Any, action: Any, random: Any) -> tuple[Any, Any, Any]:
        """The next state, the reward or a dict of its terms, and whether the episode has terminated."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `step(self, state, action, random)`")

    def draw(self, state: Any) -> Sequence[Solid]:
        """The solids to draw besides the robot."""
        return []

    def _presets(self) -> str | None:
        """The built-in task whose presets this one takes."""
        return None

    def _motion(self, leaves: dict[str, Any]) -> "Motion | None":
        """Where the state has the robot that is drawn and that `set_state` sets, given the state's parts by name."""
        name = next((name for name, leaf in leaves.items() if isinstance(leaf, Data)), None)
        return None if name is None else Motion(leaves[name].robot, f"{name}.qpos", f"{name}.qvel")

    def _with_motion(self, leaves: dict[str, Any], qpos: Any, qvel: Any) -> dict[str, Any]:
        """The parts of the state that change when that robot is put in another state."""
        name, data = next((name, leaf) for name, leaf in leaves.items() if isinstance(leaf, Data))
        return {name: data.robot.forward(data, qpos=qpos, qvel=qvel)}


class Motion(NamedTuple):
    """A robot, and the names that its `qpos` and `qvel` have in a state."""

    robot: Robot
    qpos: str
    qvel: str


_metrics = threading.local()


def metric(name: str, value: Any) -> None:
    """Names a value of a `step`. Its sum over each episode is logged as `metrics/NAME`, and it changes nothing else."""
    named = getattr(_metrics, "named", None)
    if named is not None:
        named.append((name, value))


@contextmanager
def collecting_metrics() -> Iterator[list[tuple[str, Any]]]:
    enclosing = getattr(_metrics, "named", None)
    _metrics.named = []
    try:
        yield _metrics.named
    finally:
        _metrics.named = enclosing
