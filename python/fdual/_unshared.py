"""Makes an environment share nothing with its caller or with other environments."""

import copy
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from ._info import numbers


def own_copy(observation: Any) -> Any:
    return observation.copy() if isinstance(observation, np.ndarray) else copy.deepcopy(observation)


def number(reward: Any) -> float:
    """None becomes NaN, which the trainer then reports."""
    array = np.asarray(np.nan if reward is None else reward)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"the environment's reward must be one number, but is {reward!r}")
    return float(array.item())


class Unshared(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An environment may rewrite the array that it returned last, even in the reset that follows at once."""

    def __init__(self, env: gymnasium.Env[Any, Any], keeps_info: bool) -> None:
        """Unless it `keeps_info` for a wrapper further out, it passes on only the numbers of a step's `info`."""
        super().__init__(env)
        self.keeps_info = keeps_info

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return own_copy(observation), info if self.keeps_info else {}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            own_copy(observation),
            reward if isinstance(reward, float) else number(reward),
            terminated,
            truncated,
            info if self.keeps_info else numbers(info),
        )
