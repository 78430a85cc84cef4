"""Python's values as the `key=value` assignments that Rust reads."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np


def literal(key: str, value: Any) -> str:
    """The value as TOML."""
    match value:
        case np.ndarray() | np.generic():
            return literal(key, value.tolist())
        case os.PathLike():
            return literal(key, os.fspath(value))
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case int() | float():
            return repr(value)
        case list() | tuple():
            return f"[{', '.join(literal(key, item) for item in value)}]"
    raise TypeError(f"`{key}` must be a number, a truth value, text or a list, but is {value!r}")


def assignments(config: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Keys may be dotted or nested. One whose value is None keeps its default."""
    found = []
    for key, value in config.items():
        if isinstance(value, Mapping):
            found += assignments(value, f"{prefix}{key}.")
        elif value is not None:
            found.append(f"{prefix}{key}={literal(prefix + key, value)}")
    return found
