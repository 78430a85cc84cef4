"""A trained policy."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._spaces import batch_shape, flatten


class Policy:
    """A run's policy, with its normaliser and action bounds. It acts on the CPU."""

    def __init__(self, run: str | os.PathLike[str], best: bool = False, seed: int = 0) -> None:
        run = os.path.expanduser(run)
        self._policy = _native.Policy(_native.read_policy(run, best), seed)
        self._deployment = _native.deployment(run)
        file, (observations, actions) = Path(run, "spaces.json"), self._policy.sizes()
        spaces = json.loads(file.read_text()) if file.exists() else {"observation": [observations], "action": [actions]}
        self._layout, self._action_shape = spaces["observation"], spaces["action"]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[NDArray[np.float32], None]:
        """As in Stable-Baselines3: the actions for one observation or a batch, and no recurrent state."""
        batch = batch_shape(self._layout, observation)
        actions = self._policy.act(flatten(self._layout, observation, math.prod(batch)), bool(deterministic))
        return actions.reshape((*batch, *self._action_shape)), None

    def export(self, onnx: str | os.PathLike[str]) -> None:
        """Writes the graph that `train export` does, from flat observations to flat actions."""
        self._policy.export(os.path.expanduser(onnx), self._deployment)


def load(run: str | os.PathLike[str], *, best: bool = False, seed: int = 0) -> Policy:
    """A run's last policy, or that of its best evaluation. The seed is for actions that are not deterministic."""
    return Policy(run, best, seed)
