"""Comparing algorithms over tasks and seeds."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from gymnasium.vector import VectorEnv

from . import _native
from ._config import assignments
from ._host import Host
from ._progress import ProgressBar
from ._runs import AnyPath, Environment, deferring_signals, host_of, is_hosted, resolved, target_of

MAX_SEEDS = 10_000


@dataclass(frozen=True)
class Comparison:
    """A comparison's folder, which has `report.html`. Printing it gives the table of results."""

    path: Path
    results: dict[str, Any]
    """The fields of `results.json`."""
    table: str

    def __str__(self) -> str:
        return self.table


def compare(
    envs: Environment | Sequence[Environment],
    out: AnyPath,
    algos: Sequence[AnyPath] = ("fdual", "ppo"),
    seeds: int = 10,
    steps: int | float | str | None = None,
    device: str | None = None,
    config: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Trains each algorithm on each environment over the same seeds, as `train compare` does.

    Args:
        envs: One environment or several, each as `fdual.train` takes it, but not a VectorEnv.
        out: A new or empty folder, or that of an earlier comparison, whose finished runs are then kept.
        algos: Names of algorithms, or config files.
        config: Keys for every run. `seed` is the first seed.

    Ctrl-C saves a checkpoint and is then raised. The same call carries on from there.
    """
    entries: list[Any] = list(envs) if isinstance(envs, list | tuple) else [envs]
    if any(isinstance(entry, VectorEnv) for entry in entries):
        raise TypeError("a comparison makes environments anew for each run, so pass a function that makes one")
    if not 1 <= seeds <= MAX_SEEDS:
        raise ValueError(f"seeds must be from 1 to {MAX_SEEDS}, but is {seeds}")
    host = Host({name: own for entry in entries for name, own in host_of(entry).own.items()})
    tasks = [target_of(entry) for entry in entries]
    keys = {**(config or {}), **{key: value for key, value in [("steps", steps), ("device", device)] if value}}
    study = SimpleNamespace(
        tasks=tasks,
        algos=[os.fspath(algo) for algo in ([algos] if isinstance(algos, str) else algos)],
        seeds=seeds,
        assignments=assignments(keys, hosted=all(is_hosted(task, host) for task in tasks)),
        out=resolved(out).absolute(),
        host=host,
    )
    with deferring_signals() as received, ProgressBar(progress) as bar:

        def observe(title: str, taken: int, total: int) -> bool:
            bar.show(title, taken, total)
            return bool(received)

        finished = _native.compare(study, observe)
    assert finished is not None, "only a signal stops it, and that ends the process"
    table, results = finished
    return Comparison(study.out, json.loads(results), table)
