"""A divergence of the user's own."""

from collections.abc import Callable
from typing import Any

from . import _native
from ._recording import Recorder, elements


class Divergence:
    """An f-divergence, for `objective.divergence` or a solver's `alpha`. Both functions are recorded as a task's are.

    Args:
        generator: f(x) for x > 0, which is strictly convex, with a value and a slope of 0 at 1.
        weight: The x at which the slope of f is y. Where y is below every slope, it may be any value of at most 0.
    """

    def __init__(self, generator: Callable[[Any], Any], weight: Callable[[Any], Any]) -> None:
        with Recorder({"generator": generator, "weight": weight}).recording() as recorder:
            self._text = _native.divergence(
                recorder.record("generator", lambda inputs: elements(generator(*inputs)), 1),
                recorder.record("weight", lambda inputs: elements(weight(*inputs)), 1),
            )

    def __str__(self) -> str:
        """The value that stands for it in a config file."""
        return self._text
