"""Records the user's formulas, and refuses any whose result would depend on more than its arguments."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from .. import _native
from .blame import Line, follow, line_of
from .reach import Reach
from .stand_in import standing_in
from .values import NO_INDEX, TaskError, from_native, to_native

Formula: TypeAlias = Callable[[list[Any]], Sequence[Any]]
"""A function from its inputs to its outputs, all of which are elements."""

KEEP_IT = "it runs only once, to be recorded, so keep what changes in the state, and draw from the argument `random`"

ONE_AT_A_TIME = threading.RLock()


class Recorder:
    """Records formulas that call the user's code, which is whatever can be reached from the `roots`."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self._roots = roots

    @contextmanager
    def recording(self) -> Iterator["Recorder"]:
        with ONE_AT_A_TIME, standing_in(Reach(self._roots).namespaces.values()):
            yield self

    def record(self, name: str, formula: Formula, inputs: int) -> _native.Formula:
        """Records a formula twice. The first time may fill caches, and the second must change nothing at all."""
        first = self._once(formula, inputs)
        before = Reach(self._roots).state
        second = self._once(formula, inputs)
        if changed := first_difference(before, Reach(self._roots).state):
            line = self._changing_line(formula, inputs, changed)
            raise at(line, f"`{name}` changes {changed}; {KEEP_IT}")
        if not first.is_same(second):
            line = self._varying_line(formula, inputs)
            raise at(line, f"`{name}` gives something else each time it is called; {KEEP_IT}")
        return second

    def _once(self, formula: Formula, inputs: int) -> _native.Formula:
        try:
            return trace(formula, inputs)
        except IndexError as error:
            if not str(error).startswith(("only integers", "arrays used as indices")):
                raise
            raise at(line_of(error), NO_INDEX).with_traceback(error.__traceback__) from None
        except TaskError as error:
            # With no line of the user's running, the mistake is in what the last one returned.
            line = line_of(error) or self._last_line(formula, inputs)
            raise at(line, error).with_traceback(error.__traceback__) from None

    def _lines(self, formula: Formula, inputs: int, look: Callable[[], Any]) -> list[tuple[Line, Any]]:
        """Each line of the user's that a recording runs, with what `look` gives after it."""
        seen: list[tuple[Line, Any]] = []

        def call() -> None:
            try:
                trace(formula, inputs)
            except TaskError:
                return

        follow(call, lambda line: seen.append((line, look())))
        return seen

    def _last_line(self, formula: Formula, inputs: int) -> Line | None:
        return next((line for line, _ in reversed(self._lines(formula, inputs, lambda: None))), None)

    def _changing_line(self, formula: Formula, inputs: int, path: str) -> Line | None:
        def look() -> object:
            return Reach(self._roots).state.get(path)

        before = look()
        return next((line for line, value in self._lines(formula, inputs, look) if value != before), None)

    def _varying_line(self, formula: Formula, inputs: int) -> Line | None:
        first = self._lines(formula, inputs, _native.digest)
        second = self._lines(formula, inputs, _native.digest)
        differing = (line for (line, digest), other in zip(first, second, strict=False) if (line, digest) != other)
        return next(differing, None) or self._last_line(formula, inputs)


def trace(formula: Formula, inputs: int) -> _native.Formula:
    """Records a formula once, as it is."""
    return _native.Formula(lambda given: to_native(formula([from_native(value) for value in given])), inputs)


def at(line: Line | None, reason: object) -> TaskError:
    return line.error(reason) if line else TaskError(str(reason))


def first_difference(before: Mapping[str, object], after: Mapping[str, object]) -> str | None:
    return next((path for path in [*before, *after] if before.get(path) != after.get(path)), None)
