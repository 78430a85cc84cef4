"""The numbers in an environment's `info`, which become curves."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Columns: TypeAlias = dict[str, NDArray[np.float32]]
"""Each entry's value in each environment, which is NaN where that gave none."""

NUMBERS = (float, int, np.floating, np.integer, np.bool_)
ENDINGS = ("final_obs", "final_info")
"""What a VectorEnv in the SAME_STEP mode adds where an episode has ended."""


def numbers(info: Mapping[Any, Any]) -> dict[Any, Any]:
    """One environment's numeric entries, as floats. A VectorEnv gives an entry the type that its first environment's
    has, so there a 0 would turn another's 0.5 into 0."""
    found: dict[Any, Any] = {}
    for name, value in info.items():
        if isinstance(value, NUMBERS):
            found[name] = float(value)
        elif isinstance(value, dict):
            found[name] = numbers(value)
        elif isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "biuf":
            found[name] = float(value.item())
    return found


def entries(infos: Mapping[Any, Any], count: int, prefix: str = "") -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The numeric entries of a VectorEnv's `infos`. Those of an inner dict are named `outer/inner`."""
    masks = {f"_{name}" for name in infos}
    for name, values in infos.items():
        if name in masks or name in ENDINGS:
            continue
        if isinstance(values, dict):
            yield from entries(values, count, f"{prefix}{name}/")
        elif isinstance(values, np.ndarray) and values.size == count:
            flat = values.reshape(count)
            if flat.dtype == object:
                flat = np.array([value if isinstance(value, NUMBERS) else np.nan for value in flat], float)
            if flat.dtype.kind in "biuf":
                column = np.where(infos.get(f"_{name}", True), flat, np.nan).astype(np.float32)
                if not np.isnan(column).all():
                    yield f"{prefix}{name}", column


def of_step(infos: Any, ended: NDArray[np.bool_]) -> Columns:
    """What each environment's step gave. Where it has been reset since, that is its `final_info`."""
    if not isinstance(infos, Mapping):
        return {}
    columns = dict(entries(infos, len(ended)))
    if isinstance(infos.get("final_info"), Mapping):
        for column in columns.values():
            column[ended] = np.nan
        columns = {name: column for name, column in columns.items() if not np.isnan(column).all()}
        for name, final in entries(infos["final_info"], len(ended)):
            columns[name] = np.where(ended, final, columns.get(name, np.float32(np.nan)))
    return columns
