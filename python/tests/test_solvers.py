import cvxpy
import numpy as np
import pytest
from scipy.optimize import linprog

import fdual


@pytest.mark.parametrize("alpha", [2, "kl"])
def test_the_weights_solve_the_primal_problem(alpha):
    advantages = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32).T
    weights = cvxpy.Variable(40)
    generator = cvxpy.square(weights - 1) / 2 if alpha == 2 else -cvxpy.entr(weights) - weights + 1
    constraints = [cvxpy.mean(generator) <= 0.4, cvxpy.mean(weights) == 1, weights >= 0, weights <= 3]
    cvxpy.Problem(cvxpy.Maximize(advantages.ravel() @ weights / 40), constraints).solve()
    found = fdual.solve_dual(advantages, alpha=alpha, epsilon=0.4, max_weight=3)
    np.testing.assert_allclose(found.weights, weights.value.reshape(8, 5), atol=1e-3)
    multipliers = [constraint.dual_value for constraint in constraints[:2]]
    np.testing.assert_allclose([found.temperature, found.baseline], np.hstack(multipliers), atol=1e-3)


@pytest.mark.parametrize("arguments", [{"advantages": []}, {"advantages": [np.nan]}, {"epsilon": 0}, {"alpha": "kll"}])
def test_a_bad_dual_problem_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))[:5]):
        fdual.solve_dual(**{"advantages": [1, 2], **arguments})


def test_episodic_reps_finds_a_bowls_bottom():
    search = fdual.EpisodicReps([0, 0], std=2)
    np.testing.assert_allclose(search.covariance, 4 * np.eye(2))
    for _ in range(30):
        samples = search.ask(100)
        search.tell(samples, -((samples - [1, -2]) ** 2).sum(axis=1))
    np.testing.assert_allclose(search.mean, [1, -2], atol=1e-2)


def test_policy_iteration_reaches_the_linear_programs_gain():
    rng = np.random.default_rng(1)
    transitions, rewards = rng.dirichlet(np.ones(6), (6, 3)), rng.random((6, 3))
    flows = np.kron(np.eye(6), np.ones(3)) - transitions.reshape(18, 6).T
    best = -linprog(-rewards.ravel(), A_eq=np.vstack([flows, np.ones(18)]), b_eq=np.eye(7)[6]).fun
    mdp = fdual.FiniteMDP(transitions, rewards)
    assert mdp.solve(40).gain == pytest.approx(best, abs=1e-4)
    assert mdp.reps_step(epsilon=0.05).divergence == pytest.approx(0.05)
    uniform = mdp.evaluate()
    advantages = rewards + transitions @ uniform.values - uniform.values[:, None] - uniform.gain
    np.testing.assert_allclose(mdp.natural_gradient(joint=False), advantages, atol=1e-9)
    with pytest.raises(ValueError, match="sum to"):
        fdual.FiniteMDP(transitions * 2 / 3, rewards)


def test_a_population_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(ValueError, match="count must be from 0 to 33554432"):
        fdual.EpisodicReps([0.0, 0.0]).ask(10**10)


@pytest.mark.parametrize("scale", [1e308, 1e-300])
def test_the_dual_of_extreme_advantages_is_that_of_ordinary_ones_scaled(scale):
    ordinary, extreme = (fdual.solve_dual(np.array([1, -1, 0.25]) * factor, epsilon=0.3) for factor in (1, scale))
    np.testing.assert_allclose(extreme.weights, ordinary.weights)
    np.testing.assert_allclose(extreme.baseline / scale, ordinary.baseline)
