"""The native tasks as Gymnasium's environments."""

import dataclasses
import operator
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._compile import DEFAULT_SECONDS, record
from ._config import task_options
from ._loading import AnyTask, made, resolve, split_name

Floats: TypeAlias = NDArray[np.float32]
Info: TypeAlias = dict[str, Any]

NAMESPACE = "fdual/"
JOYSTICK_TIME_LIMIT = 1000
NO_TIME_LIMIT = 1 << 24


def simulator(task: str | AnyTask, count: int, device: str, resets_late: bool, options: Info) -> _native.Envs:
    if operator.index(count) < 1:
        raise ValueError(f"num_envs must be at least 1, but is {count}")
    if own := resolve(task):
        return _native.Envs(record(made(own, options)), "", count, device, resets_late)
    if not isinstance(task, str):
        raise TypeError(f"a task is a name, a `fdual.Task` or its class, but this is {task!r}")
    return _native.Envs(task, task_options(options), count, device, resets_late)


def reset(envs: _native.Envs, task: object, count: int, options: Info | None, random: np.random.Generator) -> Floats:
    """Starts new episodes, from the bounds that Gymnasium's two classic tasks take as options."""
    observations = envs.reset(int(random.integers(1 << 63)))
    given = options or {}
    if task == "Pendulum-v1" and given.keys() & {"x_init", "y_init"}:
        high = np.array([given.get("x_init", np.pi), given.get("y_init", 1.0)], float)
        low = -high
    elif task == "MountainCarContinuous-v0" and given.keys() & {"low", "high"}:
        low, high = np.array([[given.get("low", -0.6), 0], [given.get("high", -0.4), 0]], float)
    else:
        return observations
    if not np.all(low <= high):
        raise ValueError(f"the options of a reset give no range to start in: {options}")
    return envs.set_states(random.uniform(low, high, (count, 2)).astype(np.float32))


def boxes(envs: _native.Envs) -> list[gymnasium.Space[Any]]:
    return [gymnasium.spaces.Box(*np.array(bounds, np.float32).T.copy()) for bounds in envs.bounds()]


def checked(actions: ArrayLike, space: gymnasium.Space[Any]) -> Floats:
    array = np.asarray(actions, np.float32)
    if array.shape != space.shape:
        raise ValueError(f"actions must have the shape {space.shape}, but have {array.shape}")
    return array


class NativeEnv(gymnasium.Env[Floats, Floats]):
    """One native task, on the CPU, in float32."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, task: str | AnyTask, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be None or 'rgb_array', but is {render_mode!r}")
        self._envs, self.render_mode = simulator(task, 1, "cpu", False, options), render_mode
        self.observation_space, self.action_space = boxes(self._envs)
        if render_mode is not None and self._envs.seconds() is None:
            raise ValueError("this task has no robot and no `draw`, so it takes no `render_mode`")
        self.dt = self._envs.seconds() or DEFAULT_SECONDS
        self.metadata = {**self.metadata, "render_fps": round(1 / self.dt)}
        self.max_episode_steps = self._envs.max_episode_steps()
        self._task, self._running = task, False
        self._start: list[float] = []
        self._drawn: list[float] = []
        # The simulator starts the next episode at once, so the state that one ended in is kept here.
        self._final: Floats | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        observation = reset(self._envs, self._task, 1, options, self.np_random)
        self._running, self._final = True, None
        self._start = self._drawn = self._envs.whole_states().tolist()
        return observation, {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, Info]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is running; call `reset` first")
        observation, reward, terminated, truncated, info = self._envs.step_one(checked(action, self.action_space))
        if terminated or truncated:
            self._running, self._final = False, self._envs.final_states()
        return observation, reward, terminated, truncated, info

    def state_vector(self) -> Floats:
        """For a MuJoCo task, `qpos` and then `qvel`."""
        return self._envs.states() if self._final is None else self._final.copy()

    def set_state(self, qpos: ArrayLike, qvel: ArrayLike) -> None:
        size, positions = self._envs.state_sizes()
        if positions is None:
            raise ValueError("only a MuJoCo task has `qpos` and `qvel`")
        if (np.shape(qpos), np.shape(qvel)) != ((positions,), (size - positions,)):
            raise ValueError(f"qpos must have {positions} values and qvel {size - positions}")
        if not self._start:
            self.reset()
        self._envs.set_states(np.concatenate([qpos, qvel], dtype=np.float32))
        self._running, self._final = True, None

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if not self._start:
            raise gymnasium.error.ResetNeeded("there is nothing to draw; call `reset` first")
        # Once an episode has ended, the part of the state that cannot be set is already the next one's.
        ended = [] if self._final is None else self._final.tolist()
        self._drawn = ended + self._drawn[len(ended) :] if ended else self._envs.whole_states().tolist()
        height, width, pixels = self._envs.draw(self._start, self._drawn)
        return np.frombuffer(pixels, np.uint8).reshape(height, width, 3).copy()


class NativeVectorEnv(VectorEnv[Floats, Floats, Any]):
    """Copies of a native task, over all cores or on a GPU, in the `NEXT_STEP` or the `SAME_STEP` autoreset mode."""

    def __init__(
        self,
        task: str | AnyTask,
        num_envs: int = 1,
        device: str = "cpu",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        mode = AutoresetMode(autoreset_mode)
        if mode == AutoresetMode.DISABLED or render_mode is not None:
            raise ValueError("a native VectorEnv resets itself and is not drawn; wrap `fdual.make` in a SyncVectorEnv")
        self._envs = simulator(task, num_envs, device, mode == AutoresetMode.NEXT_STEP, options)
        self._task, self.num_envs, self.metadata = task, num_envs, {"autoreset_mode": mode}
        self.max_episode_steps = self._envs.max_episode_steps()
        self.single_observation_space, self.single_action_space = boxes(self._envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._term_names = self._envs.term_names
        self._mask_names = ["_" + name for name in self._term_names]
        # In the NEXT_STEP mode, the environments whose next step is only a reset.
        self._resetting = np.zeros(num_envs, np.bool_)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        if options and not np.all(options.get("reset_mask", True)):
            raise ValueError("a native VectorEnv resets all its environments at once, so it takes no `reset_mask`")
        super().reset(seed=seed)
        observations = reset(self._envs, self._task, self.num_envs, options, self.np_random)
        self._resetting = np.zeros(self.num_envs, np.bool_)
        return observations.reshape(self.num_envs, -1), {}

    def step(self, actions: Floats) -> tuple[Floats, Any, Any, Any, Info]:
        following, results = self._envs.step(checked(actions, self.action_space))
        final, rewards, terminated, truncated, terms = results
        final = final.reshape(self.num_envs, -1)
        terms = terms.reshape(-1, self.num_envs)
        ended = terminated | truncated
        if following is None:
            infos = self._infos(terms, ~self._resetting)
            self._resetting = ended
            return final, rewards, terminated, truncated, infos
        if ended.any():
            rows = np.full(self.num_envs, None)
            for env in np.flatnonzero(ended):
                rows[env] = final[env]
            infos = self._infos(terms * ~ended, ~ended)
            infos |= {"final_obs": rows, "_final_obs": ended}
            infos |= {"final_info": self._infos(terms * ended, ended), "_final_info": ended}
        else:
            infos = self._infos(terms, ~ended)
        return following.reshape(final.shape), rewards, terminated, truncated, infos

    def _infos(self, terms: Floats, has_terms: NDArray[np.bool_]) -> Info:
        """Each term's values, and under its name with an underscore the environments that have one."""
        infos: Info = dict.fromkeys(self._mask_names, has_terms)
        for index, name in enumerate(self._term_names):
            infos[name] = terms[index]
        return infos


def spec_of(task: str | AnyTask, limit: int, arguments: Info) -> EnvSpec | None:
    """Only a built-in task has a spec."""
    if not isinstance(task, str) or split_name(task):
        return None
    registered = gymnasium.spec(NAMESPACE + task)
    kept = {key: value for key, value in arguments.items() if key != "max_episode_steps"}
    return dataclasses.replace(registered, max_episode_steps=limit, kwargs={**registered.kwargs, **kept})


def make(id: str | AnyTask, **kwargs: Any) -> NativeEnv:
    """A built-in task or a `fdual.Task`, with its time limit and no wrappers. It takes the task's keyword arguments."""
    task = id.removeprefix(NAMESPACE) if isinstance(id, str) else id
    env = NativeEnv(task, **kwargs)
    env.spec = spec_of(task, env.max_episode_steps, kwargs)
    return env


def make_vec(id: str | AnyTask, num_envs: int = 1, device: str = "cpu", **kwargs: Any) -> NativeVectorEnv:
    """The same as a VectorEnv, which also takes an `autoreset_mode`."""
    task = id.removeprefix(NAMESPACE) if isinstance(id, str) else id
    envs = NativeVectorEnv(task, num_envs, device, **kwargs)
    envs.spec = spec_of(task, envs.max_episode_steps, kwargs)
    return envs


def unlimited(task: str, **kwargs: Any) -> NativeEnv:
    """`gymnasium.make` adds the time limit itself."""
    return NativeEnv(task, **kwargs, max_episode_steps=NO_TIME_LIMIT)


unlimited.metadata = NativeEnv.metadata  # type: ignore[attr-defined]


def register() -> None:
    for task in _native.task_names():
        original = gymnasium.registry.get(task)
        gymnasium.register(
            NAMESPACE + task,
            entry_point=f"{__name__}:unlimited",
            vector_entry_point=f"{__name__}:NativeVectorEnv",
            max_episode_steps=original.max_episode_steps if original else JOYSTICK_TIME_LIMIT,
            reward_threshold=original.reward_threshold if original else None,
            kwargs={"task": task},
        )
