"""A task's methods as functions of named arrays, which check what the user's code returns.

They run alike on recorded values and on plain ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from ._layout import Layout, arrays, flat, leaves
from ._random import Random
from ._recording import TaskError, array_of, cast, elements
from ._solids import Solid
from ._task import Motion, Task, collecting_metrics

Named = dict[str, Any]


@dataclass(frozen=True)
class Stepped:
    state: Named
    reward: Any
    terminated: Any
    reward_terms: Named
    metrics: Named

    def named(self) -> Named:
        """All of it, in the order of the outputs of a recorded step."""
        terms = {f'reward["{name}"]': value for name, value in self.reward_terms.items()}
        metrics = {f'metric("{name}")': value for name, value in self.metrics.items()}
        return {**self.state, "the reward": self.reward, "terminated": self.terminated, **terms, **metrics}


def single(value: Any, what: str, remedy: str, dtype: type = float) -> Any:
    items = elements(cast(value, dtype))
    if len(items) != 1:
        raise TaskError(f"{what} must be one value, but has {len(items)}; take {remedy} of them")
    return items[0]


class Methods:
    """`reset` must be called before the others, since it tells the state's layout."""

    layout: Layout
    motion: Motion | None
    whole_numbers: set[str]
    """The parts of the latest state that the task gave as integers."""

    def __init__(self, task: Task) -> None:
        space = getattr(task, "action_space", None)
        if not isinstance(space, gymnasium.spaces.Box) or space.dtype is None or space.dtype.kind != "f":
            raise TaskError(f"{type(task).__name__}.action_space must be a gymnasium.spaces.Box of floats, not {space}")
        self.task = task
        self.action_space = space

    def reset(self, random: Random) -> Named:
        with collecting_metrics() as misplaced:
            state = self.task.reset(random)
        refuse_metrics(misplaced)
        parts = leaves(state, "state")
        self.motion = self.task._motion(parts)
        self.layout = Layout(state, [self.motion.qpos, self.motion.qvel] if self.motion else [])
        return self._taken(state, "reset")

    def _taken(self, state: Any, method: str) -> Named:
        """The arrays of a state that a method has returned."""
        parts = leaves(state, "state")
        plain = {name: leaf for name, leaf in parts.items() if isinstance(leaf, int | np.generic | np.ndarray)}
        self.whole_numbers = {name for name, leaf in plain.items() if np.asarray(leaf).dtype.kind in "iu"}
        return self.layout.ordered(arrays(parts), method)

    def _looking(self, method: str, named: Named) -> Any:
        """What a method gives that only looks at the state."""
        state = self.layout.state(named)
        before = flat(arrays(leaves(state, "state")))
        with collecting_metrics() as misplaced:
            result = getattr(self.task, method)(state)
        refuse_metrics(misplaced)
        after = flat(arrays(leaves(state, "state")))
        if list(map(identity, before)) != list(map(identity, after)):
            raise TaskError(f"`{method}` changes the state, which only `step` may do; work on a copy")
        return result

    def observe(self, named: Named) -> Named:
        """The policy's observation, and the critic's if it has its own."""
        seen = self._looking("observe", named)
        is_split = isinstance(seen, Mapping) and ("policy" in seen or "critic" in seen)
        if is_split and set(seen) not in ({"policy"}, {"policy", "critic"}):
            raise TaskError(
                'an observation that has "policy" or "critic" has "policy", maybe "critic", and no other key'
            )
        groups = {"observation": seen["policy"] if is_split else seen}
        if is_split and "critic" in seen:
            groups["the critic's observation"] = seen["critic"]
        return {name: cast(flat(arrays(leaves(group, name))), float) for name, group in groups.items()}

    def step(self, named: Named, action: Any, random: Random) -> Stepped:
        with collecting_metrics() as noted:
            result = self.task.step(self.layout.state(named), action, random)
        if not isinstance(result, tuple) or len(result) != 3:
            raise TaskError("`step` must return the state, the reward and `terminated`; the time limit is not its job")
        state, reward, terminated = result
        terms = reward if isinstance(reward, Mapping) else {}
        reward_terms = {str(name): single(value, f"the term `{name}`", "np.sum") for name, value in terms.items()}
        metrics: Named = {}
        for name, value in noted:
            metrics[name] = metrics.get(name, 0.0) + single(value, f"the metric `{name}`", "np.sum")
        return Stepped(
            state=self._taken(state, "step"),
            reward=single(sum(reward_terms.values()) if terms is reward else reward, "the reward", "np.sum"),
            terminated=single(terminated, "`terminated`", "np.any", bool),
            reward_terms=reward_terms,
            metrics=metrics,
        )

    def with_motion(self, named: Named, qpos: Any, qvel: Any) -> Named:
        changed = self.task._with_motion(leaves(self.layout.state(named), "state"), qpos, qvel)
        return self.layout.ordered({**named, **arrays(changed)}, "set_state")

    def solids(self, named: Named) -> list[Solid]:
        """The robot's geoms, and then what the task draws."""
        drawn = self._looking("draw", named)
        if not isinstance(drawn, list | tuple) or not all(isinstance(solid, Solid) for solid in drawn):
            raise TaskError("`draw` must return a list of `fdual.Solid`")
        if self.motion is None:
            return list(drawn)
        data = self.motion.robot.reset(qpos=array_of(named[self.motion.qpos]))
        geoms = zip(self.motion.robot._engine.solids(), data.geom_xpos, data.geom_xmat, strict=True)
        return [Solid(shape, sizes, xpos, xmat, part) for (shape, sizes, part), xpos, xmat in geoms] + list(drawn)


def identity(element: Any) -> object:
    """What tells an element from another. A recorded one cannot be compared."""
    return repr(element) if isinstance(element, np.generic) else id(element.native)


def refuse_metrics(noted: list[tuple[str, Any]]) -> None:
    if noted:
        raise TaskError(f"the metric `{noted[0][0]}` is named outside `step`, where nothing logs it")
