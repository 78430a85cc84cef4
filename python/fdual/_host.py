"""Gymnasium's environments, as the trainer in Rust steps them."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from . import _config, _info, _native
from ._compile import record
from ._loading import AnyTask, is_task, made, resolve, split_name
from ._spaces import action_box, chosen_layout, entry_names, flatten, size, sorted_layout
from ._unshared import Unshared

Vector: TypeAlias = VectorEnv[Any, Any, Any]
Factory: TypeAlias = Callable[..., gymnasium.Env[Any, Any]]
Rows: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.uint8]
Keys: TypeAlias = list[str] | None

OWN = "python:"
"""Starts the name of a run whose environment was given as an object."""
USUAL_FPS = 30
"""The steps in a second of an environment that declares no `render_fps`."""


def autoreset_mode(envs: Vector) -> AutoresetMode:
    # Gymnasium's own two share one dict of metadata among all instances, so their attribute is the one to trust.
    own = getattr(envs.unwrapped, "autoreset_mode", None)
    return AutoresetMode(own or envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def resets_some(envs: Vector) -> bool:
    """Whether it can reset just some of its environments. Wrappers and other libraries may ignore `reset_mask`."""
    return isinstance(envs, SyncVectorEnv | AsyncVectorEnv) or autoreset_mode(envs) == AutoresetMode.DISABLED


def time_limit(envs: Vector) -> int | None:
    """The steps after which the environments say that an episode is cut, if they say."""
    base = envs.unwrapped
    if isinstance(base, SyncVectorEnv):
        first = base.envs[0]
        return first.get_wrapper_attr("_max_episode_steps") if first.has_wrapper_attr("_max_episode_steps") else None
    spec = base.get_attr("spec")[0] if isinstance(base, AsyncVectorEnv) else envs.spec
    return getattr(base, "max_episode_steps", None) or getattr(spec, "max_episode_steps", None)


def check_distinct(envs: list[gymnasium.Env[Any, Any]]) -> None:
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        raise ValueError("the same environment was given more than once; make a new one each time")


class Host:
    """Has every id of Gymnasium's, every task in a Python file, and the objects that it is given by name."""

    def __init__(self, own: Mapping[str, Vector | Factory | AnyTask] | None = None) -> None:
        self.own = dict(own or {})
        self.opened: list[HostEnvs] = []
        self._recorded: dict[tuple[str, str], _native.RecordedTask] = {}

    def has(self, name: str) -> bool:
        # `module:id` imports the module that registers the id.
        is_gymnasiums = name in gymnasium.registry or (":" in name and not name.endswith(".toml"))
        return name in self.own or is_gymnasiums or self.records(name)

    def records(self, name: str) -> bool:
        return is_task(self.own[name]) if name in self.own else split_name(name) is not None

    def record(self, name: str, options: str) -> _native.RecordedTask:
        if (name, options) not in self._recorded:
            task = resolve(self.own.get(name, name))
            assert task is not None, "only a name that it records is asked for"
            self._recorded[name, options] = record(made(task, _config.arguments(options)), options)
        return self._recorded[name, options]

    def open(self, name: str, options: str, count: int, policy_keys: Keys, critic_keys: Keys) -> "HostEnvs":
        own: Any = self.own.get(name)
        arguments = _config.arguments(options)
        if isinstance(own, VectorEnv):
            if arguments:
                raise ValueError(f"a VectorEnv is already made, so it cannot take `env.{next(iter(arguments))}`")
            return HostEnvs(own, policy_keys, critic_keys, shared=True)
        if own is None and name.startswith(OWN):
            raise ValueError(f"this run's environment was the object `{name.removeprefix(OWN)}`; pass it as `env=`")
        members = [own(**arguments) if own else gymnasium.make(name, **arguments) for _ in range(count)]
        self.opened = [envs for envs in self.opened if envs.members]
        check_distinct([*members, *(member for envs in self.opened for member in envs.members)])
        makers: list[Factory] = [partial(lambda env: env, env) for env in members]
        vector = SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
        self.opened.append(HostEnvs(vector, policy_keys, critic_keys, shared=False))
        return self.opened[-1]


class HostStep(NamedTuple):
    """The fields of `HostStep` in Rust."""

    observations: Rows
    final_observations: Rows
    rewards: Rows
    terminated: Flags
    truncated: Flags
    info: list[tuple[str, Rows]]


class HostEnvs:
    """A VectorEnv in any autoreset mode. The attributes and methods are those of `HostShape` and `HostEnvs` in Rust."""

    def __init__(self, envs: Vector, policy_keys: Keys, critic_keys: Keys, shared: bool) -> None:
        self.envs, self.shared, self.count = envs, shared, envs.num_envs
        policy = chosen_layout(envs.single_observation_space, policy_keys, "model.policy_keys")
        critic = chosen_layout(envs.single_observation_space, critic_keys, "model.critic_keys")
        # A row is the policy's observation, and then the critic's if that is another.
        self.layouts = [policy] if critic == policy else [policy, sorted_layout(critic)]
        self.policy_size = size(policy)
        self.critic_size = None if critic == policy else size(critic)
        self.entries = [name for layout in self.layouts for name in entry_names(layout)]
        self.box = action_box(envs.single_action_space)
        self.action_bounds = np.stack([self.box.low.ravel(), self.box.high.ravel()], axis=1).tolist()
        self.spaces = json.dumps({"observation": policy, "action": self.box.shape})

        self.mode = autoreset_mode(envs)
        self.resets_some = resets_some(envs)
        self.resets_late = self.mode == AutoresetMode.NEXT_STEP and not self.resets_some
        self.max_episode_steps = time_limit(envs)
        self.latest: Rows = np.zeros((self.count, len(self.entries)), np.float32)
        self.has_shown_final = False

        # Those in this process are wrapped until `close`.
        base = envs.unwrapped
        self.members: list[gymnasium.Env[Any, Any]] = base.envs if isinstance(base, SyncVectorEnv) else []
        check_distinct(self.members)
        if isinstance(base, SyncVectorEnv):
            base.envs = [Unshared(member, keeps_info=envs is not base) for member in self.members]

    def rows(self, observations: Any, count: int | None = None) -> Rows:
        parts = [flatten(layout, observations, count or self.count) for layout in self.layouts]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def reset(self, seed: int) -> Rows:
        self.latest = self.rows(self.envs.reset(seed=seed)[0])
        return self.latest

    def restart(self, which: NDArray[np.bool_]) -> tuple[Rows, Flags]:
        if self.resets_some:
            return self.rows(self.envs.reset(options={"reset_mask": which})[0]), which.view(np.uint8)
        return self.rows(self.envs.reset()[0]), np.ones(self.count, np.uint8)

    def step(self, actions: Rows) -> HostStep:
        shaped = actions.reshape(self.count, *self.box.shape)
        if self.box.dtype != np.float32:
            shaped = np.clip(shaped.astype(self.box.dtype), self.box.low, self.box.high)
        observations, rewards, terminated, truncated, infos = self.envs.step(shaped)
        following = final = self.rows(observations)
        rewards = np.array(rewards, np.float32).reshape(self.count)
        terminated, truncated = (np.array(flags, np.uint8).reshape(self.count) for flags in (terminated, truncated))
        ended = (terminated | truncated).astype(np.bool_)
        info = list(_info.of_step(infos, ended).items())
        if not self.resets_late and ended.any():
            final = following.copy()
            if self.mode == AutoresetMode.SAME_STEP:
                for env in np.flatnonzero(ended):
                    final[env] = self.rows(infos["final_obs"][env], 1)
                self.check_finals(ended, final, following)
            else:
                following = self.restart(ended)[0]
        self.latest = following
        return HostStep(following, final, rewards, terminated, truncated, info)

    def check_finals(self, ended: NDArray[np.bool_], final: Rows, following: Rows) -> None:
        """Environments that could not be wrapped may have reset into the array that holds their last observation."""
        if self.members or self.has_shown_final:
            return
        is_first_again = (final == following).all(axis=1)[ended]
        has_moved = (final != self.latest).any(axis=1)[ended]
        self.has_shown_final = not is_first_again.all()
        if not self.has_shown_final and has_moved.any():
            raise ValueError(
                "the environment's reset overwrote the observation that its last step had returned, so `final_obs` is "
                "lost; return a copy from `step`, or give the VectorEnv the NEXT_STEP autoreset mode"
            )

    def picture(self) -> tuple[bytes, int, int, float]:
        """The first environment's `rgb_array`, its height and width, and the seconds of a step."""
        env = self.members[0]
        frame = np.asarray(env.render())
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not 0 < min(frame.shape) <= max(frame.shape) <= 4096:
            raise ValueError("the environment's `render` must return uint8 of shape (height, width, 3), up to 4096")
        return frame.tobytes(), frame.shape[0], frame.shape[1], 1 / (env.metadata.get("render_fps") or USUAL_FPS)

    def close(self) -> None:
        base = self.envs.unwrapped
        if isinstance(base, SyncVectorEnv):
            base.envs, self.members = self.members, []
        if not self.shared:
            self.envs.close()
