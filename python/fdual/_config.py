"""Python's values as the `key=value` assignments that Rust reads."""

import json
import os
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._divergence import Divergence

# TOML has no None, and a config's `env.name` is the environment's own. These stand in for both in its options.
NONE = {"python": "None"}
NAME = "python:name"


def literal(key: str, value: Any) -> str:
    """The value as TOML."""
    match value:
        case np.ndarray() | np.generic():
            return literal(key, value.tolist())
        case os.PathLike():
            return literal(key, os.fspath(value))
        case Divergence():
            return literal(key, str(value))
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case int() | float():
            return repr(value)
        case list() | tuple():
            return f"[{', '.join(literal(key, item) for item in value)}]"
        case Mapping() if all(isinstance(name, str) for name in value):
            entries = (f"{literal(key, name)} = {literal(key, item)}" for name, item in value.items())
            return f"{{{', '.join(entries)}}}"
        case None:
            return literal(key, NONE)
    raise TypeError(f"`{key}` must be a number, a truth value, text, a list or a dict of names, but is {value!r}")


def assignments(config: Mapping[str, Any], prefix: str = "", hosted: bool = False) -> list[str]:
    """Keys may be dotted or nested, and one whose value is None keeps its default.

    Where the environment is `hosted` in Python, the keys under `env` are its arguments, and reach it as they are.
    """
    found = []
    for name, value in config.items():
        key = prefix + name
        if hosted and key.startswith("env."):
            found.append(f"{'env.' + NAME if key == 'env.name' else key}={literal(key, value)}")
        elif isinstance(value, Mapping):
            found += assignments(value, f"{key}.", hosted)
        elif value is not None:
            found.append(f"{key}={literal(key, value)}")
    return found


def restored(value: Any) -> Any:
    if isinstance(value, dict):
        return None if value == NONE else {name: restored(item) for name, item in value.items()}
    return [restored(item) for item in value] if isinstance(value, list) else value


def arguments(options: str) -> dict[str, Any]:
    """An environment's keyword arguments, from the TOML of the options that `assignments` gave."""
    return {"name" if name == NAME else name: restored(value) for name, value in tomllib.loads(options).items()}


def task_options(options: Mapping[str, Any]) -> str:
    """A built-in task's or a robot's keyword arguments as TOML, which holds wherever the process then goes."""
    if options.get("xml_file"):
        options = {**options, "xml_file": os.path.abspath(os.path.expanduser(options["xml_file"]))}
    return "\n".join(assignments(options))
