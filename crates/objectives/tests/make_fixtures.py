"""Solves the primal problem with a general convex solver, for `dual.rs` to check the dual solver against.

python crates/objectives/tests/make_fixtures.py
"""

import itertools
import json
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray


def generator(weights: Any, alpha: float | None) -> Any:
    """No alpha stands for total variation."""
    if alpha is None:
        return cp.abs(weights - 1) / 2
    if alpha == 1:
        return -cp.entr(weights) - weights + 1
    if alpha == 0:
        return weights - 1 - cp.log(weights)
    return (cp.power(weights, alpha) - 1 - alpha * (weights - 1)) / (alpha * (alpha - 1))


def solve(
    advantages: NDArray[np.float64], alpha: float | None, max_weight: float, kind: str, size: float
) -> list[float]:
    """Maximises the mean weighted advantage, under a bound on the divergence or with a penalty for it."""
    count = len(advantages)
    weights = cp.Variable(count)
    gain, divergence = advantages @ weights, cp.sum(generator(weights, alpha))
    constraints = [weights >= 0, weights <= max_weight, cp.sum(weights) == count]
    if kind == "epsilon":
        problem = cp.Problem(cp.Maximize(gain), [*constraints, divergence <= size * count])
    else:
        problem = cp.Problem(cp.Maximize(gain - size * divergence), constraints)
    problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    assert weights.value is not None
    return [round(float(weight), 6) for weight in weights.value]


def main() -> None:
    rng = np.random.default_rng(0)
    limits = [("epsilon", 0.02), ("epsilon", 0.1), ("epsilon", 0.5), ("epsilon", 3.0), ("temperature", 0.7)]
    lines = []
    for alpha, max_weight, (kind, size) in itertools.product([2, 1, 0.5, 0, -1, 3, 1.5, None], [20, 3], limits):
        skewed = rng.standard_t(3, 25) if len(lines) % 2 else rng.exponential(size=25) * rng.choice([-1, 1])
        advantages = (skewed + rng.normal()).round(3)
        case = {"alpha": alpha, "max_weight": max_weight, kind: size, "advantages": advantages.tolist()}
        lines.append(json.dumps(case | {"weights": solve(advantages, alpha, max_weight, kind, size)}))
    (Path(__file__).parent / "primal.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
