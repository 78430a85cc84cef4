"""Gymnasium's environments, as the trainer in Rust steps them."""

import json
import tomllib
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from ._spaces import action_box, flatten, observation_layout, size

Vector: TypeAlias = VectorEnv[Any, Any, Any]
Factory: TypeAlias = Callable[..., gymnasium.Env[Any, Any]]
Rows: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.uint8]

OWN = "python:"
"""Starts the name of a run whose environment was given as an object."""
UNKNOWN_TIME_LIMIT = 10_000


class Host:
    """Has every id of Gymnasium's, or else the one environment that it is given."""

    def __init__(self, own: Vector | Factory | None = None) -> None:
        self.own = own

    def has(self, name: str) -> bool:
        # `module:id` imports the module that registers the id.
        return self.own is not None or name in gymnasium.registry or (":" in name and not name.endswith(".toml"))

    def open(self, name: str, options: str, count: int) -> "HostEnvs":
        own, arguments = self.own, tomllib.loads(options)
        if isinstance(own, VectorEnv):
            if arguments:
                raise ValueError(f"a VectorEnv is already made, so it cannot take `env.{next(iter(arguments))}`")
            return HostEnvs(own, shared=True)
        if own is None and name.startswith(OWN):
            raise ValueError(f"this run's environment was the object `{name.removeprefix(OWN)}`; pass it as `env=`")
        makers = [lambda: own(**arguments) if own else gymnasium.make(name, **arguments)] * count
        return HostEnvs(SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP), shared=False)


class HostEnvs:
    """A VectorEnv in any autoreset mode. The attributes and methods are those of `HostShape` and `HostEnvs` in Rust."""

    def __init__(self, envs: Vector, shared: bool) -> None:
        self.envs, self.shared, self.count = envs, shared, envs.num_envs
        self.layout = observation_layout(envs.single_observation_space)
        self.box = action_box(envs.single_action_space)
        self.observations = size(self.layout)
        self.action_bounds = np.stack([self.box.low.ravel(), self.box.high.ravel()], axis=1).tolist()
        self.spaces = json.dumps({"observation": self.layout, "action": self.box.shape})

        # Gymnasium's own two share one dict of metadata among all instances, so their attribute is the one to trust.
        base = envs.unwrapped
        mode = getattr(base, "autoreset_mode", None) or envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(mode)
        # Wrappers and other libraries need not honour `reset_mask`.
        self.resets_some = isinstance(envs, SyncVectorEnv | AsyncVectorEnv) or self.mode == AutoresetMode.DISABLED
        self.resets_late = self.mode == AutoresetMode.NEXT_STEP and not self.resets_some
        spec = base.get_attr("spec")[0] if isinstance(base, SyncVectorEnv | AsyncVectorEnv) else envs.spec
        self.max_episode_steps = getattr(spec, "max_episode_steps", None) or UNKNOWN_TIME_LIMIT

    def rows(self, observations: Any) -> Rows:
        return flatten(self.layout, observations, self.count)

    def reset(self, seed: int) -> Rows:
        return self.rows(self.envs.reset(seed=seed)[0])

    def restart(self, which: NDArray[np.bool_]) -> tuple[Rows, Flags]:
        if self.resets_some:
            return self.rows(self.envs.reset(options={"reset_mask": which})[0]), which.view(np.uint8)
        return self.rows(self.envs.reset()[0]), np.ones(self.count, np.uint8)

    def step(self, actions: Rows) -> tuple[Rows, Rows, Rows, Flags, Flags]:
        shaped = actions.reshape(self.count, *self.box.shape)
        if self.box.dtype != np.float32:
            shaped = np.clip(shaped.astype(self.box.dtype), self.box.low, self.box.high)
        observations, rewards, terminated, truncated, infos = self.envs.step(shaped)
        following = final = self.rows(observations)
        rewards = np.array(rewards, np.float32).reshape(self.count)
        terminated, truncated = (np.array(flags, np.uint8).reshape(self.count) for flags in (terminated, truncated))
        ended = (terminated | truncated).astype(np.bool_)
        if not self.resets_late and ended.any():
            final = following.copy()
            if self.mode == AutoresetMode.SAME_STEP:
                for env in np.flatnonzero(ended):
                    final[env] = flatten(self.layout, infos["final_obs"][env], 1)
            else:
                following = self.restart(ended)[0]
        return following, final, rewards, terminated, truncated

    def close(self) -> None:
        if not self.shared:
            self.envs.close()
