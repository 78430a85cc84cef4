"""Training, resuming and evaluating."""

import json
import math
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from . import _native
from ._config import assignments
from ._envs import NAMESPACE
from ._host import OWN, Factory, Host, Vector
from ._policy import Policy

AnyPath: TypeAlias = str | os.PathLike[str]
Environment: TypeAlias = AnyPath | Factory | Vector
Callback: TypeAlias = Callable[[dict[str, float]], object]

SIGNAL_CHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Run:
    """A run's folder. It can be given wherever a path can."""

    path: Path
    summary: dict[str, Any]
    """The fields of `summary.json`."""

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.path)

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def host_of(env: Environment | None) -> Host:
    if env is None or isinstance(env, str | os.PathLike):
        return Host()
    if isinstance(env, gymnasium.Env) or not (isinstance(env, VectorEnv) or callable(env)):
        raise TypeError(f"`env` must be an id, a VectorEnv, or a function that makes an environment, but is {env!r}")
    return Host(env)


def label(env: Factory | Vector) -> str:
    if not isinstance(env, VectorEnv):
        return str(getattr(env, "__name__", type(env).__name__))
    base = env.unwrapped
    spec = base.get_attr("spec")[0] if isinstance(base, SyncVectorEnv | AsyncVectorEnv) else env.spec
    return str(getattr(spec, "id", type(base).__name__))


def start(env: Environment, config: Mapping[str, Any], out: AnyPath | None, init: AnyPath | None) -> _native.Trainer:
    host, changes = host_of(env), assignments(config)
    target = os.fspath(env).removeprefix(NAMESPACE) if isinstance(env, str | os.PathLike) else OWN + label(env)
    if isinstance(env, VectorEnv):
        # The batch keeps its size, unless the config sets the rollout's steps.
        planned = tomllib.loads(_native.config(target, changes, host))["rollout"]
        steps = math.ceil(planned["envs"] * planned["steps"] / env.num_envs)
        changes = [f"rollout.steps={steps}", *changes, f"rollout.envs={env.num_envs}"]
    return _native.Trainer(target, changes, out, init, host)


def metrics(trainer: _native.Trainer) -> dict[str, float]:
    steps, total_steps, curves = trainer.metrics()
    return {"steps": steps, "total_steps": total_steps, **curves}


def drive(trainer: _native.Trainer, callback: Callback | None) -> Run:
    try:
        while not trainer.finished():
            trainer.advance(0.0 if callback else SIGNAL_CHECK_SECONDS)
            answer = callback(metrics(trainer)) if callback else None
            if answer is not None and not answer:
                break
    except BaseException as error:
        try:
            trainer.checkpoint()
            error.add_note(f"The run is saved. To carry on: fdual.resume({os.fspath(trainer.folder)!r})")
        except (RuntimeError, OSError) as failure:
            error.add_note(f"The run keeps its last checkpoint, since a new one failed: {failure}")
        finally:
            trainer.close()
        raise
    return Run(Path(trainer.folder).absolute(), json.loads(trainer.summarise()))


def train(
    env: Environment,
    algo: str | None = None,
    steps: int | float | str | None = None,
    seed: int | None = None,
    device: str | None = None,
    out: AnyPath | None = None,
    config: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    init: AnyPath | None = None,
) -> Run:
    """Trains a policy, as the `train` command does. Whatever is not given comes from the task's preset.

    Args:
        env: A native task, an id of Gymnasium's, a config file, a function that makes one environment, or a VectorEnv.
            A native task wins over Gymnasium's of the same name, which is `gymnasium:Hopper-v5`.
        out: The run's folder, which must be new or empty. By default it is a new one under `runs`.
        config: Keys of the config, dotted or nested. Those under `env` go to the environment.
        callback: Called after each iteration with `steps`, `total_steps` and the latest value of each curve.
            If it returns False, the run stops at a checkpoint.
        init: A run whose networks and normalisers to start from.

    Ctrl-C, and any exception of the environment or the callback, saves a checkpoint and is then raised.
    """
    flags = {"algo": algo, "steps": steps, "seed": seed, "device": device}
    given = {key: value for key, value in flags.items() if value is not None}
    return drive(start(env, {**(config or {}), **given}, out, init), callback)


def resume(
    run: AnyPath,
    env: Environment | None = None,
    steps: int | float | str | None = None,
    device: str | None = None,
    callback: Callback | None = None,
) -> Run:
    """Carries a run on from its last checkpoint. `env` is needed where the run's was a function or a VectorEnv."""
    return drive(_native.Trainer.resume(run, assignments({"steps": steps, "device": device}), host_of(env)), callback)


def evaluate(
    run: AnyPath,
    env: Environment | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    best: bool = False,
    device: str = "cpu",
) -> NDArray[np.float64]:
    """Each episode's return under the mean action. By default, these are the episodes of the run's own evaluations."""
    changes = assignments({"eval.episodes": episodes, "seed": seed, "device": device})
    return np.array(_native.evaluate(run, changes, best, host_of(env))[0])
