"""The dual problem, the episodic optimiser and finite MDPs, on NumPy arrays in float64.

`alpha` is a number, a name such as "kl", or a `Divergence`. A `temperature` takes the place of `epsilon`.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._divergence import Divergence

Array: TypeAlias = NDArray[np.float64]
Alpha: TypeAlias = float | str | Divergence


def doubles(values: ArrayLike) -> Array:
    return np.ascontiguousarray(values, np.float64)


@dataclass(frozen=True)
class DualSolution:
    weights: Array
    """One for each advantage, with a mean of 1."""
    temperature: float
    """It is 0 where the bound cannot bind."""
    baseline: float


def solve_dual(
    advantages: ArrayLike,
    alpha: Alpha = 2.0,
    epsilon: float = 0.1,
    max_weight: float = 20.0,
    temperature: float | None = None,
) -> DualSolution:
    """The weights that maximise the mean weighted advantage, within a divergence of `epsilon` from equal weights."""
    values = doubles(advantages)
    weights, *dual = _native.Problem(str(alpha), epsilon, temperature, max_weight).solve(values)
    return DualSolution(weights.reshape(values.shape), *dual)


MAX_SAMPLED_VALUES = 1 << 26
"""The most that one `ask` gives, over all its samples."""


class EpisodicReps:
    """Maximises a black box with a Gaussian search distribution: `ask` for samples, and `tell` their returns."""

    def __init__(
        self,
        mean: ArrayLike,
        std: float = 1.0,
        alpha: Alpha = 1.0,
        epsilon: float = 0.5,
        max_weight: float = 20.0,
        temperature: float | None = None,
        seed: int = 0,
    ) -> None:
        self._problem = str(alpha), epsilon, temperature, max_weight
        self._search = _native.Search(_native.Problem(*self._problem), doubles(mean).ravel().tolist(), std, seed)
        self._size = np.size(mean)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_search": self._search.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._search = _native.Search.restore(_native.Problem(*self._problem), state["_search"])

    @property
    def mean(self) -> Array:
        return self._search.distribution()[0]

    @property
    def covariance(self) -> Array:
        columns = self._search.distribution()[1].reshape(self._size, self._size)
        return columns.T @ columns

    def ask(self, count: int) -> Array:
        """`[count, parameters]`"""
        if not 0 <= count <= MAX_SAMPLED_VALUES // self._size:
            raise ValueError(f"count must be from 0 to {MAX_SAMPLED_VALUES // self._size}, but is {count}")
        return self._search.ask(count).reshape(count, self._size)

    def tell(self, samples: ArrayLike, returns: ArrayLike) -> DualSolution:
        return DualSolution(*self._search.tell(doubles(samples), doubles(returns)))


@dataclass(frozen=True)
class PolicyValue:
    policy: Array
    gain: float
    """The reward per step."""
    values: Array
    distribution: Array
    """The stationary distribution over states and actions."""


@dataclass(frozen=True)
class RepsStep:
    policy: Array
    weights: Array
    values: Array
    temperature: float
    baseline: float
    divergence: float


class FiniteMDP:
    """An average-reward MDP whose states all communicate. A policy is `[states, actions]`, and uniform by default.

    Args:
        transitions: Probabilities, as `[states, actions, next states]`.
        rewards: `[states, actions]`, or `[states, actions, next states]`.
    """

    def __init__(self, transitions: ArrayLike, rewards: ArrayLike) -> None:
        chances, paid = doubles(transitions), doubles(rewards)
        if (
            chances.ndim != 3
            or len(chances) != chances.shape[2]
            or paid.shape not in (chances.shape, chances.shape[:2])
        ):
            raise ValueError(
                "transitions must be [states, actions, states] and rewards that or [states, actions], "
                f"but they are {chances.shape} and {paid.shape}"
            )
        outcomes = np.nonzero(chances)
        self.shape = (chances.shape[0], chances.shape[1])
        indices = np.stack(outcomes, axis=1).astype(np.uint64)
        self._outcomes = indices, chances[outcomes], paid[outcomes[: paid.ndim]]
        self._mdp = self._build()

    def _build(self) -> _native.Mdp:
        states, actions = self.shape
        return _native.Mdp(states, actions, *self._outcomes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_mdp"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._mdp = self._build()

    def _policy(self, policy: ArrayLike | None) -> Array:
        table = np.full(self.shape, 1 / self.shape[1]) if policy is None else doubles(policy)
        if table.shape != self.shape:
            raise ValueError(f"a policy must have the shape {self.shape}, but has {table.shape}")
        return table

    def evaluate(self, policy: ArrayLike | None = None) -> PolicyValue:
        table = self._policy(policy)
        gain, values, distribution = self._mdp.evaluate(table)
        return PolicyValue(table, gain, values, distribution.reshape(self.shape))

    def reps_step(
        self,
        policy: ArrayLike | None = None,
        alpha: Alpha = 1.0,
        epsilon: float = 0.1,
        max_weight: float = 1000.0,
        temperature: float | None = None,
        bregman: bool = False,
    ) -> RepsStep:
        """One exact step of policy iteration. With `bregman`, `alpha` is the β of a Bregman divergence, from 0 to 3."""
        if bregman and (isinstance(alpha, str | Divergence) or not 0 <= alpha <= 3):
            raise ValueError(f"a Bregman divergence takes a number from 0 to 3, but alpha is {alpha!r}")
        problem = _native.Problem(str(alpha), epsilon, temperature, max_weight)
        beta = float(str(alpha)) if bregman else None
        (new, weights, values), numbers = self._mdp.reps(self._policy(policy), problem, beta)
        return RepsStep(new.reshape(self.shape), weights.reshape(self.shape), values, *numbers)

    def solve(self, iterations: int = 30, alpha: Alpha = 1.0, epsilon: float = 0.1) -> PolicyValue:
        """So many steps of `reps_step` from the uniform policy."""
        policy = None
        for _ in range(iterations):
            policy = self.reps_step(policy, alpha, epsilon).policy
        return self.evaluate(policy)

    def natural_gradient(self, policy: ArrayLike | None = None, joint: bool = True) -> Array:
        """Of the gain, for a softmax policy: under the Fisher matrix of the joint distribution, or else Kakade's."""
        return self._mdp.natural_gradient(self._policy(policy), joint).reshape(self.shape)
