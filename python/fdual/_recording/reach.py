"""All that a formula's code can reach: the state that it could change, and the modules that it is written in."""

import contextlib
import functools
import random
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .blame import INSTALLED, is_callers_file
from .values import Recorded

MAX_ITEMS = 1000
"""Of a longer collection, only the length and so many items are watched."""


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def package_of(value: Any) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(module).partition(".")[0]


class Reach:
    """A look at everything that some objects lead to, through attributes, collections, closures and globals."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.state: dict[str, object] = {
            "the state of `random`": hash(random.getstate()),
            "the state of `np.random`": generator_state(np.random.mtrand._rand),
        }
        """A summary of each value that could change, under the way to it."""
        self.namespaces: dict[int, dict[str, Any]] = {}
        """The globals of each of the user's functions."""
        kinds = [root if isinstance(root, FunctionType) else type(root) for root in roots.values()]
        self._packages = {package_of(kind) for kind in kinds} - {"fdual", "numpy", "builtins", "functools"}
        self._seen: dict[int, object] = {}
        self._pending = deque(roots.items())
        self._roots = list(roots.values())
        while self._pending:
            self._visit(*self._pending.popleft())

    def _is_users(self, value: Any) -> bool:
        """Whether a module, a class or a function is the user's. Of what is installed, only the roots' packages are."""
        module = value if isinstance(value, ModuleType) else sys.modules.get(str(value.__module__))
        file = value.__code__.co_filename if isinstance(value, FunctionType) else getattr(module, "__file__", None)
        is_local = file is not None and is_callers_file(file) and not file.startswith(INSTALLED)
        return is_local or package_of(value) in self._packages

    def _visit(self, path: str, value: Any) -> None:
        if isinstance(value, int | float | complex | str | bytes | np.generic | None):
            self.state[path] = repr(value)
            return
        self.state[path] = type(value)
        if id(value) in self._seen or isinstance(value, Recorded):
            return
        self._seen[id(value)] = value
        if isinstance(value, np.ndarray):
            self.state[path] = value.shape, hash(repr(value.tolist()) if value.dtype == object else value.tobytes())
        elif isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            self.state[path] = generator_state(value)
        elif isinstance(value, Mapping | list | tuple | deque | set):
            self.state[path] = len(value)
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            limited = zip(items, range(MAX_ITEMS), strict=False)
            self._pending.extend((f"{path}[{key!r}]", item) for (key, item), _ in limited)
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        else:
            self._pending.extend((f"{path}.{name}", part) for name, part in self._parts(value))

    def _parts(self, value: Any) -> list[tuple[str, Any]]:
        if isinstance(
            value, MethodType | BuiltinMethodType | staticmethod | classmethod | property | functools.partial
        ):
            names = ["__self__", "__func__", "fget", "func", "args", "keywords"]
            return [(name, getattr(value, name)) for name in names if hasattr(value, name)]
        if isinstance(value, type):
            bases = [base for base in reversed(value.__mro__) if self._is_users(base)]
            members = [(f"{base.__name__}.{name}", part) for base in bases for name, part in vars(base).items()]
            return [(name, part) for name, part in members if not name.endswith(("__annotations__", "__slotnames__"))]
        is_open = any(value is root for root in self._roots) or type(value).__name__ == "SimpleNamespace"
        if not isinstance(value, ModuleType) and (is_open or self._is_users(type(value))):
            slots = [name for name in getattr(value, "__slots__", ()) if hasattr(value, name)]
            attributes = {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots}}
            return [*attributes.items(), ("__class__", type(value))]
        return [("__wrapped__", value.__wrapped__)] if isinstance(value, functools._lru_cache_wrapper) else []

    def _visit_function(self, function: FunctionType) -> None:
        if wrapped := getattr(function, "__wrapped__", None):
            self._pending.append((function.__qualname__, wrapped))
        if not self._is_users(function):
            return
        self.namespaces[id(function.__globals__)] = function.__globals__
        names = list(names_in(function.__code__))
        found = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for prefix, module in list(found.items()):
            if isinstance(module, ModuleType) and self._is_users(module):
                found |= {f"{prefix}.{name}": vars(module)[name] for name in names if name in vars(module)}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                found[name] = cell.cell_contents
        found["the defaults"] = (function.__defaults__, function.__kwdefaults__)
        self._pending.extend((f"{name} (in {function.__qualname__})", value) for name, value in found.items())


def generator_state(generator: Any) -> int:
    if isinstance(generator, random.Random):
        return hash(generator.getstate())
    bits = generator.bit_generator if isinstance(generator, np.random.Generator) else generator._bit_generator
    state = bits.state["state"]
    return hash(tuple(np.asarray(part).tobytes() if isinstance(part, np.ndarray) else part for part in state.values()))
