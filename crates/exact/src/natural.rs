//! The natural gradient of the gain, for a softmax policy with one parameter for each pair.

use fdual_objectives::Constraint;

use crate::mdp::{Mdp, Policy, Vector};
use crate::poisson::Evaluated;
use crate::problem::COLDEST;

/// Whose Fisher matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fisher {
    /// The Fisher matrix of ρ(s, a). Small steps of every smooth f-divergence tend to its direction.
    Joint,
    /// The Fisher matrix of π(a|s), averaged over states (Kakade 2001).
    Kakade,
}

/// Each is an advantage less λ: Kakade's under the policy's own values, and the joint one under the values that
/// minimise the mean squared advantage. A constant may be added in any state.
pub fn natural_gradient(mdp: &Mdp, old: &Evaluated, fisher: Fisher) -> Vec<f64> {
    let mut advantages = mdp.shifts(&Vector::from_column_slice(&old.values).push(old.gain)) + &mdp.rewards;
    if fisher == Fisher::Joint {
        let distribution = Vector::from_column_slice(&old.distribution);
        let right = -mdp.flows(&advantages.component_mul(&distribution));
        advantages += mdp.shifts(&mdp.solve_normal_equations(&distribution, &right, 1e-12));
    }
    advantages.data.into()
}

/// Adds the natural gradient over η to the parameters, and returns the policy and η. A bound is on the KL divergence to
/// second order.
pub fn natural_step(mdp: &Mdp, old: &Evaluated, fisher: Fisher, constraint: Constraint) -> (Policy, f64) {
    let gradient = natural_gradient(mdp, old, fisher);
    let temperature = match constraint {
        Constraint::Temperature(temperature) => temperature,
        Constraint::Bound(epsilon) => {
            let square: f64 = gradient.iter().zip(&old.distribution).map(|(part, mass)| mass * part * part).sum();
            (square / (2.0 * epsilon)).sqrt().max(COLDEST * mdp.reward_range())
        }
    };
    let weights = gradient.chunks(mdp.actions().len()).flat_map(|row| {
        let largest = row.iter().copied().fold(f64::MIN, f64::max);
        row.iter().map(move |part| ((part - largest) / temperature).max(-60.0).exp())
    });
    (mdp.reweighted(&old.policy, &weights.collect::<Vec<_>>()), temperature)
}
