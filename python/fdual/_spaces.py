"""Gymnasium's spaces as flat rows of float32."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Layout: TypeAlias = "list[int] | dict[str, Layout]"
"""A Box's shape, or a Dict's layouts in the order of the row."""


def observation_layout(space: spaces.Space[Any], name: str = "the observation space") -> Layout:
    if isinstance(space, spaces.Box):
        return [int(length) for length in space.shape]
    if isinstance(space, spaces.Dict):
        return {key: observation_layout(part, f"the observation's `{key}`") for key, part in space.items()}
    raise ValueError(f"{name} is a {type(space).__name__}, but must be a Box or a Dict of them: {space}")


def chosen_layout(space: spaces.Space[Any], keys: list[str] | None, config_key: str) -> Layout:
    """The layout of these keys of a Dict in this order, or with no keys that of the whole space."""
    if keys is None:
        return observation_layout(space)
    if not isinstance(space, spaces.Dict):
        raise ValueError(f"`{config_key}` chooses from a Dict, but the observation space is a {type(space).__name__}")
    if missing := [key for key in keys if key not in space.spaces]:
        raise ValueError(f"`{config_key}` has {missing[0]!r}, but the observation's keys are {list(space.spaces)}")
    return {key: observation_layout(space[key], f"the observation's `{key}`") for key in keys}


def sorted_layout(layout: Layout) -> Layout:
    """A layout that does not depend on the order of any Dict's keys."""
    return {key: sorted_layout(layout[key]) for key in sorted(layout)} if isinstance(layout, dict) else layout


def action_box(space: spaces.Space[Any]) -> spaces.Box:
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return space
    raise ValueError(f"the action space is a {type(space).__name__}, but must be a Box of floats: {space}")


def size(layout: Layout) -> int:
    return sum(map(size, layout.values())) if isinstance(layout, dict) else math.prod(layout)


def entry_names(layout: Layout, name: str = "observation") -> list[str]:
    """Each entry of a row, as it is indexed in the observation."""
    if isinstance(layout, dict):
        return [entry for key, part in layout.items() for entry in entry_names(part, f"{name}[{key!r}]")]
    return [name + (str(list(index)) if index else "") for index in np.ndindex(*layout)]


def batch_shape(layout: Layout, observation: Any) -> tuple[int, ...]:
    """The axes that an observation has before those of its space."""
    if isinstance(layout, dict):
        if not isinstance(observation, Mapping) or layout.keys() - observation.keys():
            raise ValueError(f"an observation must be a dict with the keys {list(layout)}")
        key, part = next(iter(layout.items()))
        return batch_shape(part, observation[key])
    shape: tuple[int, ...] = np.shape(observation)
    batch = shape[: len(shape) - len(layout)]
    if shape != (*batch, *layout):
        raise ValueError(f"an observation has the shape {tuple(layout)}, but this has {shape}")
    return batch


def flatten(layout: Layout, observation: Any, count: int) -> NDArray[np.float32]:
    """`count` observations as `[count, size]`, in an array of their own."""
    if isinstance(layout, dict):
        return np.concatenate([flatten(part, observation[key], count) for key, part in layout.items()], axis=1)
    return np.array(observation, np.float32).reshape(count, math.prod(layout))
