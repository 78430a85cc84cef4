"""A state's nested parts, and the flat row of numbers that a device keeps for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._recording import TaskError, array_of, elements, from_natives, is_truth, to_native
from ._robot import Data


def children(value: Any, path: str) -> dict[str, Any] | None:
    """The parts of a dict, a list or a tuple, each under the way to it."""
    if isinstance(value, Mapping):
        return {f'{path}["{key}"]' if isinstance(key, str) else f"{path}[{key!r}]": item for key, item in value.items()}
    if isinstance(value, list | tuple):
        return {f"{path}[{index}]": item for index, item in enumerate(value)}
    return None


def leaves(value: Any, path: str) -> dict[str, Any]:
    """The arrays, numbers and robots' data inside a value, each under the way to it."""
    parts = children(value, path)
    if parts is None:
        return {path: value}
    return {name: leaf for inner, part in parts.items() for name, leaf in leaves(part, inner).items()}


def arrays(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves as arrays of elements, with each field of a robot's data by itself."""
    found: dict[str, Any] = {}
    for name, leaf in parts.items():
        if isinstance(leaf, Data):
            found |= {f"{name}.{field}": array for field, array in leaf._fields.items()}
            continue
        try:
            found[name] = array_of(leaf)
        except TaskError as error:
            raise TaskError(f"{name} must be a number, an array, or a dict, list or tuple of those: {error}") from None
    return found


def flat(named: Mapping[str, Any]) -> list[Any]:
    return [element for array in named.values() for element in elements(array)]


def entry_names(named: Mapping[str, Any]) -> list[str]:
    """What each element of some arrays is called."""
    shapes = {name: np.shape(array) for name, array in named.items()}
    return [name + (str(list(index)) if index else "") for name, shape in shapes.items() for index in np.ndindex(shape)]


@dataclass(frozen=True)
class Slot:
    """What stays the same of one array of a state."""

    shape: tuple[int, ...]
    is_truth: bool


class Layout:
    """The shape of a task's state, as `reset` gave it."""

    def __init__(self, state: Any, first: Sequence[str]) -> None:
        """The arrays that are named `first` start the row, and the other fields of robots' data end it."""
        self._example = state
        parts = leaves(state, "state")
        named = arrays(parts)
        own = [*first, *(name for name, leaf in parts.items() if not isinstance(leaf, Data))]
        self.slots = {name: Slot(np.shape(named[name]), is_truth(named[name])) for name in [*own, *named]}
        self.names = entry_names(self.ordered(named, "reset"))
        self.kept = len(flat({name: named[name] for name in own}))
        """How many values come before those other fields."""

    def ordered(self, named: Mapping[str, Any], method: str) -> dict[str, Any]:
        """A state's arrays in the order of the row. It is an error if the state has changed its shape."""
        keep = "a state keeps the parts and shapes that `reset` gave it"
        for name in sorted(named.keys() ^ self.slots.keys())[:1]:
            verb = "adds" if name in named else "lacks"
            raise TaskError(f"the state from `{method}` {verb} {name}; {keep}")
        for name, slot in self.slots.items():
            if np.shape(named[name]) != slot.shape:
                raise TaskError(
                    f"{name} has the shape {np.shape(named[name])} after `{method}`, not {slot.shape}; {keep}"
                )
            if slot.is_truth and not is_truth(named[name]):
                raise TaskError(f"{name} is a truth value after `reset` but a number after `{method}`; start it as 0.0")
        return {name: named[name] for name in self.slots}

    def split(self, row: Sequence[Any]) -> dict[str, Any]:
        """The arrays of a row of elements."""
        named = {}
        values = iter(to_native(row))
        for name, slot in self.slots.items():
            own = [next(values) for _ in np.ndindex(slot.shape)]
            named[name] = from_natives(own, slot.shape, slot.is_truth)[()]
        return named

    def state(self, named: Mapping[str, Any]) -> Any:
        """The state that has these arrays."""

        def rebuilt(example: Any, path: str) -> Any:
            if isinstance(example, Data):
                return Data(example.robot, {field: named[f"{path}.{field}"] for field in example._fields})
            parts = children(example, path)
            if parts is None:
                return named[path]
            items = [rebuilt(part, inner) for inner, part in parts.items()]
            if isinstance(example, Mapping):
                return dict(zip(example, items, strict=True))
            return getattr(example, "_make", type(example))(items)

        return rebuilt(self._example, "state")
