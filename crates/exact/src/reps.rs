//! Stationary REPS for any divergence: from the dual variables, the new distribution (4).

use fdual_objectives::{Divergence, DualProblem, Family};

use crate::error::ExactError;
use crate::mdp::{Mdp, Policy};
use crate::poisson::Evaluated;
use crate::problem::{Geometry, Problem, Solution};
use crate::{dual, total_variation};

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
    let problem = Problem::new(mdp, old, problem, geometry);
    let Solution { dual, weights } = match problem.divergence.family() {
        Family::TotalVariation => total_variation::solve(&problem)?,
        _ => dual::solve(&problem)?,
    };
    let range = mdp.reward_range();
    let temperature = dual.temperature;
    let divergence = problem.distance(&weights);
    let arguments = problem.arguments(&dual);
    let floor = floor(&problem.divergence);
    let distribution = weights.component_mul(&problem.old);
    let (baseline, values) = dual.multipliers.as_slice().split_last().expect("λ is last");
    let dual_value = temperature * problem.total(&arguments.map(|y| problem.divergence.conjugate(y))) + baseline;
    let level: f64 = problem.old.iter().enumerate().map(|(pair, mass)| mass * values[mdp.state_of(pair)]).sum();
    Ok(RepsStep {
        policy: mdp.reweighted(&old.policy, weights.as_slice()),
        values: values.iter().map(|value| (value - level) * range).collect(),
        baseline: baseline * range + old.gain,
        temperature: temperature * range,
        slack: arguments
            .zip_map(&problem.stiffness, |y, stiffness| (floor - y).max(0.0) * stiffness * temperature * range)
            .data
            .into(),
        divergence,
        duality_gap: (dual_value - distribution.dot(&problem.rewards) + temperature * divergence) * range,
        weights: weights.data.into(),
        distribution: distribution.data.into(),
    })
}

/// f′(0), below which the weight is 0.
fn floor(divergence: &Divergence) -> f64 {
    let mut bracket = [-1e6, 0.0];
    if divergence.weight(bracket[0]) > 0.0 {
        return f64::NEG_INFINITY;
    }
    for _ in 0..80 {
        let middle = f64::midpoint(bracket[0], bracket[1]);
        bracket[usize::from(divergence.weight(middle) > 0.0)] = middle;
    }
    bracket[0]
}
