"""Training, resuming and evaluating."""

import json
import math
import os
import signal
import threading
import tomllib
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
from ._host import OWN, Factory, Host, Vector, resets_some
from ._loading import AnyTask, is_task
from ._policy import Policy
from ._progress import ProgressBar

AnyPath: TypeAlias = str | os.PathLike[str]
Environment: TypeAlias = AnyPath | AnyTask | Factory | Vector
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


def host_of(env: Environment | None, name: str | None = None) -> Host:
    """A host that has `env`, under this name or else under its own."""
    if env is None or isinstance(env, str | os.PathLike):
        return Host()
    if isinstance(env, gymnasium.Env) or not (isinstance(env, VectorEnv) or is_task(env) or callable(env)):
        kinds = "an id, a `fdual.Task`, a VectorEnv, or a function that makes an environment"
        raise TypeError(f"`env` must be {kinds}, but is {env!r}")
    return Host({name or target_of(env): env})


def label(env: AnyTask | Factory | Vector) -> str:
    if not isinstance(env, VectorEnv):
        return str(getattr(env, "__name__", type(env).__name__))
    base = env.unwrapped
    spec = base.get_attr("spec")[0] if isinstance(base, SyncVectorEnv | AsyncVectorEnv) else env.spec
    return str(getattr(spec, "id", type(base).__name__))


def resolved(path: AnyPath) -> Path:
    return Path(path).expanduser()


def target_of(env: Environment) -> str:
    """The name or the config file that the trainer knows an environment by."""
    if isinstance(env, str | os.PathLike):
        return os.path.expanduser(os.fspath(env).removeprefix(NAMESPACE))
    return OWN + label(env)


def is_hosted(name: str, host: Host) -> bool:
    return name not in _native.task_names() and host.has(name)


def stored_config(run: Path) -> dict[str, Any]:
    """A run's config, or nothing if the folder is no run."""
    file = run / "config.toml"
    return tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}


def other_environment(run: Path, env: Environment | None) -> str | None:
    """The name of `env`, unless it is the run's own or an object that stands for a Python environment of the run's."""
    if env is None or not (config := stored_config(run)):
        return None
    own = config["env"]["name"]
    if isinstance(env, str | os.PathLike):
        return None if target_of(env) == own else target_of(env)
    is_native = own in _native.task_names() or "recording" in config
    return target_of(env) if is_native or is_task(env) else None


def host_for(run: Path, env: Environment | None) -> Host:
    """The host with which a stored run meets `env`."""
    own = None if env is None else stored_config(run).get("env", {}).get("name")
    return host_of(env, other_environment(run, env) or own)


def start(env: Environment, config: Mapping[str, Any], out: AnyPath | None, init: AnyPath | None) -> _native.Trainer:
    host, target = host_of(env), target_of(env)
    changes = assignments(
        config if init is None else {**config, "init": resolved(init)}, hosted=is_hosted(target, host)
    )
    if isinstance(env, VectorEnv):
        if env.num_envs > 1 and not resets_some(env):
            warnings.warn(
                "this VectorEnv cannot reset only some of its environments, so their episodes are not staggered. If "
                "all episodes have one length, it will learn slowly; pass a function that makes one environment.",
                stacklevel=3,
            )
        # The batch keeps its size, unless the config sets the rollout's steps.
        planned = tomllib.loads(_native.config(target, changes, host))["rollout"]
        steps = math.ceil(planned["envs"] * planned["steps"] / env.num_envs)
        changes = [f"rollout.steps={steps}", *changes, f"rollout.envs={env.num_envs}"]
    return _native.Trainer(target, changes, out and resolved(out), init and resolved(init), host)


def metrics(trainer: _native.Trainer) -> dict[str, float]:
    steps, total_steps, curves = trainer.metrics()
    return {"steps": steps, "total_steps": total_steps, **curves}


@contextmanager
def deferring_signals() -> Iterator[list[int]]:
    """Collects the signals that would end the process at once. They end it when the block is left."""
    names = ["SIGTERM", "SIGHUP"] if threading.current_thread() is threading.main_thread() else []
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    deadly = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    received: list[int] = []

    def defer(number: int, _: object) -> None:
        received.append(number)
        # A second one is not deferred.
        signal.signal(number, signal.SIG_DFL)

    for number in deadly:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        for number in deadly:
            signal.signal(number, signal.SIG_DFL)
        for number in received:
            signal.raise_signal(number)


def drive(trainer: _native.Trainer, callback: Callback | None, progress: bool | None) -> Run:
    with deferring_signals() as received, ProgressBar(progress) as bar:
        advance(trainer, callback, received, bar)
        if received:
            trainer.checkpoint()
    return Run(Path(trainer.folder), json.loads(trainer.summarise()))


def advance(trainer: _native.Trainer, callback: Callback | None, signals: list[int], bar: ProgressBar) -> None:
    """Trains until the run has finished, the callback stops it, or a signal has come."""
    try:
        while not trainer.finished() and not signals:
            trainer.advance(0.0 if callback else SIGNAL_CHECK_SECONDS)
            if bar.is_shown:
                latest = metrics(trainer)
                bar.show("Training", latest["steps"], latest["total_steps"], latest.get("rollout/ep_rew_mean"))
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
    progress: bool | None = None,
) -> Run:
    """Trains a policy, as the `train` command does. Whatever is not given comes from the task's preset.

    Args:
        env: A built-in task's name, a `fdual.Task` or its class, an id of Gymnasium's, a config file, a function that
            makes one environment, or a VectorEnv. A built-in task wins over Gymnasium's of the same name, which is
            `gymnasium:Hopper-v5`.
        out: The run's folder, which must be new or empty. By default it is a new one under `runs`.
        config: Keys of the config, dotted or nested. Those under `env` go to the environment.
        callback: Called after each iteration with `steps`, `total_steps` and the latest value of each curve.
            If it returns False, the run stops at a checkpoint.
        init: A run whose networks and normalisers to start from.
        progress: Whether to show a progress bar. By default there is one in a terminal or a notebook.

    Ctrl-C, and any exception of the environment or the callback, saves a checkpoint and is then raised. SIGTERM and
    SIGHUP save one before they end the process.
    """
    flags = {"algo": algo, "steps": steps, "seed": seed, "device": device}
    given = {key: value for key, value in flags.items() if value is not None}
    return drive(start(env, {**(config or {}), **given}, out, init), callback, progress)


def resume(
    run: AnyPath,
    env: Environment | None = None,
    steps: int | float | str | None = None,
    device: str | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Run:
    """Carries a run on from its last checkpoint. `env` is needed where the run's was a function or a VectorEnv."""
    if is_task(env):
        raise ValueError(
            "a run keeps its recorded task, so leave out `env`; for another, use fdual.train(env, init=run)"
        )
    if other := other_environment(resolved(run), env):
        raise ValueError(f"this run was not trained on `{other}`; to go on there, use fdual.train(env, init=run)")
    changes = assignments({"steps": steps, "device": device})
    return drive(_native.Trainer.resume(resolved(run), changes, host_for(resolved(run), env)), callback, progress)


def evaluate(
    run: AnyPath,
    env: Environment | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    best: bool = False,
    device: str = "cpu",
    **options: Any,
) -> NDArray[np.float64]:
    """Each episode's return under the mean action. By default, these are the episodes of the run's own evaluations.

    With an `env` that is not the run's, the policy is played there. Further keywords change options of the run's
    own task, as in `friction_range=(0.5, 0.5)`.
    """
    changes = assignments({"env": options, "eval.episodes": episodes, "seed": seed, "device": device})
    folder = resolved(run)
    if options and other_environment(folder, env):
        raise ValueError(f"`{next(iter(options))}` is an option of the run's own task, so it cannot go with `env`")
    return np.array(_native.evaluate(folder, other_environment(folder, env), changes, best, host_for(folder, env)))
