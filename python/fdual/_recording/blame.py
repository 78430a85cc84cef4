"""Finds the user's line that a mistake belongs to."""

import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from .._native import TaskError

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
OWN_FOLDERS = (PACKAGE, os.path.dirname(np.__file__) + os.sep)
INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")})
STANDARD = sysconfig.get_path("stdlib") + os.sep


def is_callers_file(name: str) -> bool:
    """Whether a file is none of this package's, NumPy's or Python's."""
    is_standard = name.startswith("<frozen") or (name.startswith(STANDARD) and not name.startswith(INSTALLED))
    return not is_standard and not name.startswith(OWN_FOLDERS)


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def error(self, reason: object) -> TaskError:
        source = linecache.getline(self.file, self.number).strip()
        return TaskError(f"{self.file}:{self.number}: {reason}" + (f"\n    {source}" if source else ""))


def line_of(error: BaseException) -> Line | None:
    """The innermost line of the user's that an error has come up through so far."""
    lines = [Line(frame.f_code.co_filename, number) for frame, number in traceback.walk_tb(error.__traceback__)]
    return next((line for line in reversed(lines) if is_callers_file(line.file)), None)


def blamed(error: Exception) -> Exception:
    """Any error, with its kind and its line in its message, for where no traceback is shown."""
    line = None if isinstance(error, TaskError) else line_of(error)
    return line.error(f"{type(error).__name__}: {error}") if line else error


def follow(call: Callable[[], object], after_line: Callable[[Line], object]) -> None:
    """Makes a call, and tells of each line of the user's once it has run."""

    def on_call(frame: FrameType, *_: Any) -> Any:
        running: list[Line] = []

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            if event in ("line", "return") and running:
                after_line(running.pop())
            if event == "line":
                running.append(Line(frame.f_code.co_filename, frame.f_lineno))
            return on_event

        return on_event if is_callers_file(frame.f_code.co_filename) else None

    earlier = sys.gettrace()
    sys.settrace(on_call)
    try:
        call()
    finally:
        sys.settrace(earlier)
