"""What the user's modules see as `np` while a formula is recorded.

NumPy hands a call over to recorded arrays only if it is given one. It does not for `np.array([x, y])`, nor for a list
of recorded values, and `np.zeros(3)` could not take one. NumPy itself is left alone, so that no library is affected.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from .values import TaskError, apply_function, apply_ufunc

OWN_RANDOM = "`np.random` would draw once, while recording, and never again; draw from the argument `random`"


class Function:
    """One of NumPy's functions, which takes recorded values wherever they are among its arguments."""

    def __init__(self, function: Any, thread: int) -> None:
        self._function = function
        self._thread = thread

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != self._thread or not _active:
            return self._function(*args, **kwargs)
        if is_random(self._function):
            raise TaskError(OWN_RANDOM)
        if isinstance(self._function, np.ufunc):
            count = self._function.nin
            return apply_ufunc(self._function, "__call__", *args[:count], **({"out": args[count:] or None} | kwargs))
        return apply_function(self._function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)


class Module(ModuleType):
    """NumPy or one of its modules."""

    def __init__(self, module: ModuleType, thread: int) -> None:
        super().__init__(module.__name__)
        self._module = module
        self._thread = thread

    def __getattr__(self, name: str) -> Any:
        return stand_in(getattr(self._module, name), self._thread)


_active: list[bool] = []
"""Has an entry while the stand-ins are in place. One that has been kept beyond that is NumPy's own function again."""


def is_random(function: Any) -> bool:
    return function is np.random.default_rng or isinstance(getattr(function, "__self__", None), np.random.RandomState)


def stand_in(value: Any, thread: int) -> Any:
    """What stands in for a value, which is the value itself unless it is one of NumPy's modules or functions."""
    if isinstance(value, ModuleType):
        return Module(value, thread) if value in (np, np.linalg, np.random) else value
    if isinstance(value, type) or not callable(value):
        return value
    is_numpys = isinstance(value, np.ufunc) or str(getattr(value, "__module__", "")) in ("numpy", "numpy.linalg")
    return Function(value, thread) if is_numpys or is_random(value) else value


@contextmanager
def standing_in(namespaces: Iterable[dict[str, Any]]) -> Iterator[None]:
    """Puts the stand-ins into the globals of the user's modules for a while."""
    replaced = []
    for namespace in namespaces:
        for name, value in list(namespace.items()):
            if (substitute := stand_in(value, threading.get_ident())) is not value:
                replaced.append((namespace, name, value))
                namespace[name] = substitute
    _active.append(True)
    try:
        yield
    finally:
        _active.pop()
        for namespace, name, value in replaced:
            namespace[name] = value
