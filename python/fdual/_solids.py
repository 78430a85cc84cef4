"""What a task can draw. Lengths are in metres, z is up, and solids of one `part` have one colour."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._recording import TaskError, array_of, elements

MARKER = 255
"""The part of a solid for which none is given."""


@dataclass(frozen=True)
class Solid:
    """A shape with the sizes that a MuJoCo geom of that type has. `rotation` is a 3 by 3 matrix."""

    shape: str
    sizes: Any
    position: Any
    rotation: Any = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    part: int = MARKER

    @classmethod
    def floor(cls, height: float = 0.0) -> "Solid":
        return cls("plane", [0, 0, 0], [0, 0, height], part=0)

    @classmethod
    def sphere(cls, centre: Any, radius: Any, part: int = MARKER) -> "Solid":
        return cls("sphere", [radius, 0, 0], centre, part=part)

    @classmethod
    def box(cls, centre: Any, half_sizes: Any, rotation: Any = rotation, part: int = MARKER) -> "Solid":
        return cls("box", half_sizes, centre, rotation, part)

    @classmethod
    def capsule(cls, start: Any, end: Any, radius: Any, part: int = MARKER) -> "Solid":
        half = (array_of(end) - array_of(start)) / 2
        length = np.linalg.norm(half)
        along = np.where(length > 1e-9, half / np.maximum(length, 1e-9), [0, 0, 1])
        across = np.cross(along, np.where(abs(along[0]) < 0.5, [1, 0, 0], [0, 1, 0]))
        across = across / np.linalg.norm(across)
        rotation = np.stack([across, np.cross(along, across), along], axis=1)
        return cls("capsule", [radius, length, 0], array_of(start) + half, rotation, part)

    def _values(self) -> list[Any]:
        """Its sizes, its position and its rotation, flat."""
        parts = [elements(part) for part in (self.sizes, self.position, self.rotation)]
        if [len(part) for part in parts] != [3, 3, 9]:
            raise TaskError("a solid has 3 sizes, a position of 3 values, and a rotation matrix of 3 by 3")
        return [element for part in parts for element in part]
