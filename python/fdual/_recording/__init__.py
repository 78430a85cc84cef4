"""Runs ordinary NumPy code on values that record what is done to them."""

# These fill the tables of what each of NumPy's functions records.
from . import functions, linear, ufuncs  # noqa: F401
from .blame import blamed
from .recorder import Recorder, trace
from .values import TaskError, array_of, cast, constants, elements, from_native, from_natives, is_truth, to_native

__all__ = [
    "Recorder",
    "TaskError",
    "array_of",
    "blamed",
    "cast",
    "constants",
    "elements",
    "from_native",
    "from_natives",
    "is_truth",
    "to_native",
    "trace",
]
