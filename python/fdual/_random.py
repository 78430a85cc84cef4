"""The random numbers of a task."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._recording import TaskError, array_of, constants, from_native, from_natives, to_native


class Random:
    """Those methods of NumPy's `Generator` that a task may use, with the same arguments."""

    def __init__(self, uniform: Callable[[], Any], normal: Callable[[], Any]) -> None:
        """Each function gives a standard draw, as a `_native.Value` or a float."""
        self._uniform = uniform
        self._normal = normal
        self.drawn: list[Any] = []
        """The standard draws so far."""

    def _draw(self, one: Callable[[], Any], size: Any, *parameters: Any) -> Any:
        shape = np.broadcast_shapes(*(np.shape(array_of(parameter)) for parameter in parameters))
        if size is not None and np.broadcast_shapes(shape, size) != np.broadcast_shapes(size):
            raise TaskError(f"parameters of the shape {shape} do not fit into a size of {size}")
        shape = shape if size is None else np.broadcast_shapes(size)
        values = [one() for _ in np.ndindex(shape)]
        self.drawn += map(from_native, values)
        return from_natives(values, shape)[()]

    def random(self, size: Any = None) -> Any:
        return self._draw(self._uniform, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._draw(self._uniform, size, low, high) * (operand(high) - operand(low)) + operand(low)

    def standard_normal(self, size: Any = None) -> Any:
        return self._draw(self._normal, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._draw(self._normal, size, loc, scale) * operand(scale) + operand(loc)

    def integers(self, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False) -> Any:
        first, end = map(operand, (0, low) if high is None else (low, high))
        count = end - first + endpoint
        if any(isinstance(own, float) and not 1 <= own <= 1 << 24 for own in to_native(np.ravel(count))):
            raise TaskError("`integers` needs from 1 to 2²⁴ values to choose from, and leaves `high` itself out")
        drawn = np.minimum(np.floor(self._draw(self._uniform, size, count) * count), count - 1) + first
        return drawn if _native.is_recording() else drawn.astype(int)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"`random` has no `{name}`; build it from `uniform`, `normal` and `integers`")


def operand(value: Any) -> Any:
    """A parameter as something to do arithmetic on."""
    return array_of(value) if _native.is_recording() else constants(array_of(value))
