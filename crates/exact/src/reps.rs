//! Stationary REPS for any divergence: from the dual variables, the new distribution (4).

use fdual_objectives::DualProblem;

use crate::dual::Solver;
use crate::error::ExactError;
use crate::mdp::{Mdp, Policy};
use crate::poisson::Evaluated;

/// How a generator f measures the step from ρ₀ to ρ = w·ρ₀.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Geometry {
    /// The f-divergence, Σ ρ₀·f(w).
    Csiszar,
    /// Σ ρ₀^β·f(w). With α = β this is the Bregman divergence of the β family: KL at 1, half the squared distance at 2.
    Bregman(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepsStep {
    pub policy: Policy,
    /// ρ(s, a)
    pub distribution: Vec<f64>,
    /// ρ / ρ₀
    pub weights: Vec<f64>,
    /// V, with a mean of 0 under ρ₀.
    pub values: Vec<f64>,
    /// λ
    pub baseline: f64,
    /// η
    pub temperature: f64,
    /// κ(s, a), the multiplier of ρ ≥ 0.
    pub slack: Vec<f64>,
    /// It is ε unless η is fixed, at its floor, or the coldest at which the solver converged.
    pub divergence: f64,
    /// The dual (5) less the objective (3), both at this η.
    pub duality_gap: f64,
}

/// One step of policy iteration.
pub fn reps(mdp: &Mdp, old: &Evaluated, problem: &DualProblem, geometry: Geometry) -> Result<RepsStep, ExactError> {
    let mut solver = Solver::new(mdp, old, problem, geometry).solved()?;
    let range = mdp.reward_range();
    let weights = solver.weights();
    let divergence = solver.distance();
    solver.pulls.fill(0.0);
    let arguments = solver.arguments(&solver.multipliers);
    let floor = solver.floor();
    let temperature = solver.temperature;
    let distribution = weights.component_mul(&solver.old);
    let (baseline, values) = solver.multipliers.as_slice().split_last().expect("λ is last");
    let dual = temperature * solver.total(|y| problem.divergence.conjugate(y)) + baseline;
    let level: f64 = solver.old.iter().enumerate().map(|(pair, mass)| mass * values[mdp.state_of(pair)]).sum();
    Ok(RepsStep {
        policy: mdp.reweighted(&old.policy, weights.as_slice()),
        values: values.iter().map(|value| (value - level) * range).collect(),
        baseline: baseline * range + old.gain,
        temperature: temperature * range,
        slack: arguments
            .zip_map(&solver.stiffness, |y, stiffness| (floor - y).max(0.0) * stiffness * temperature * range)
            .data
            .into(),
        divergence,
        duality_gap: (dual - distribution.dot(&solver.rewards) + temperature * divergence) * range,
        weights: weights.data.into(),
        distribution: distribution.data.into(),
    })
}
