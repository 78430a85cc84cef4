"""Solves seeded random ergodic MDPs with general solvers, for `theory.rs` to check against.

python crates/exact/tests/make_fixtures.py

Each line has an MDP, its optimal gain by SciPy's linear programming, and by CVXPY the reward that one step from the
uniform policy reaches under each divergence.
"""

import json
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

MAX_WEIGHT = 1000
# Alpha or none for total variation, beta or none for the f-divergence, and epsilon.
STEPS = [(2, None, 0.4), (1, None, 0.1), (0.5, None, 0.1), (0, None, 0.1), (-1, None, 0.1), (None, None, 0.2)]
BREGMAN_STEPS = [(2, 2, 0.005), (1.5, 1.5, 0.02), (0.5, 0.5, 0.3)]


def generator(weights: Any, alpha: float | None) -> Any:
    if alpha is None:
        return cp.abs(weights - 1) / 2
    if alpha in (0, 1):
        return cp.kl_div(weights, 1) if alpha else cp.kl_div(1, weights)
    return (cp.power(weights, alpha) - 1 - alpha * (weights - 1)) / (alpha * (alpha - 1))


def case(states: int, actions: int, rng: np.random.Generator) -> dict[str, Any]:
    pairs = states * actions
    counts = rng.integers(1, 10, (pairs, states)) * (rng.random((pairs, states)) < 0.25)
    counts[np.arange(pairs), (np.arange(pairs) // actions + 1) % states] += 1
    rewards = rng.normal(size=pairs).round(2)
    flows = (counts / counts.sum(1, keepdims=True) - np.eye(states).repeat(actions, 0)).T
    constraints, totals = np.vstack([flows[1:], np.ones(pairs)]), np.eye(states)[-1]
    uniform = np.eye(states).repeat(actions, 0) / actions
    old = uniform @ np.linalg.solve(constraints @ uniform, totals)
    steps = []
    for alpha, beta, epsilon in [*STEPS, *BREGMAN_STEPS]:
        weights = cp.Variable(pairs)
        new, distance = cp.multiply(old, weights), old ** (beta or 1) @ generator(weights, alpha)
        limits = [weights >= 0, weights <= MAX_WEIGHT, constraints @ new == totals, distance <= epsilon]
        gain = cp.Problem(cp.Maximize(rewards @ new), limits).solve(solver=cp.CLARABEL)
        steps.append({"alpha": alpha, "beta": beta, "epsilon": epsilon, "gain": gain})
    optimum = -linprog(-rewards, A_eq=constraints, b_eq=totals).fun
    return {"counts": counts.tolist(), "rewards": rewards.tolist(), "optimum": optimum, "steps": steps}


def main() -> None:
    rng = np.random.default_rng(0)
    shapes = [(2, 2), (3, 4), (5, 2), (6, 3), (8, 5), (10, 2), (12, 4), (20, 3)]
    lines = [json.dumps(case(*shape, rng), separators=(",", ":")) for shape in shapes]
    (Path(__file__).parent / "mdps.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
