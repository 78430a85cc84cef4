//! Problem (3) for one step from a policy, in units in which the rewards' range is 1.

use fdual_objectives::{Constraint, Divergence, DualProblem};

use crate::error::ExactError;
use crate::mdp::{Mdp, Vector};
use crate::poisson::Evaluated;

/// The lowest temperature. Near the optimum the bound stops binding, and η would fall to 0.
pub(crate) const COLDEST: f64 = 1e-4;
/// The largest sum of the flow constraints' violations that a solution may have.
pub(crate) const ACCEPTABLE: f64 = 1e-7;

/// How a generator f measures the step from ρ₀ to ρ = w·ρ₀.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Geometry {
    /// The f-divergence, Σ ρ₀·f(w).
    Csiszar,
    /// Σ ρ₀^β·f(w). With α = β this is the Bregman divergence of the β family: KL at 1, half the squared distance at 2.
    Bregman(f64),
}

/// Its vectors have an entry for each pair of a state and an action.
pub(crate) struct Problem<'a> {
    pub mdp: &'a Mdp,
    pub divergence: Divergence,
    pub constraint: Constraint,
    /// These are less the old policy's gain.
    pub rewards: Vector,
    /// ρ₀
    pub old: Vector,
    /// A pair's term of the divergence is `old · stiffness · f(w)`.
    pub stiffness: Vector,
    /// The old policy's V for each state, and then a λ of 0.
    pub old_multipliers: Vector,
}

/// The variables of the dual (5).
#[derive(Clone)]
pub(crate) struct DualPoint {
    /// V for each state, and then λ.
    pub multipliers: Vector,
    /// η
    pub temperature: f64,
}

pub(crate) struct Solution {
    pub dual: DualPoint,
    /// ρ / ρ₀
    pub weights: Vector,
}

impl<'a> Problem<'a> {
    pub fn new(mdp: &'a Mdp, old: &Evaluated, problem: &DualProblem, geometry: Geometry) -> Self {
        let range = mdp.reward_range();
        let distribution = Vector::from_column_slice(&old.distribution);
        Self {
            mdp,
            divergence: problem.divergence,
            constraint: match problem.constraint {
                Constraint::Temperature(temperature) => Constraint::Temperature(temperature / range),
                bound => bound,
            },
            rewards: mdp.rewards.add_scalar(-old.gain) / range,
            stiffness: distribution.map(|mass| match geometry {
                Geometry::Csiszar => 1.0,
                Geometry::Bregman(beta) => mass.max(1e-15).powf(beta - 1.0),
            }),
            old: distribution,
            old_multipliers: Vector::from_column_slice(&old.values).push(0.0) / range,
        }
    }

    /// R + E V(s′) − V(s) − λ
    pub fn advantages(&self, multipliers: &Vector) -> Vector {
        self.mdp.shifts(multipliers) + &self.rewards
    }

    /// The y at which equation (4) takes each weight f*′(y).
    pub fn arguments(&self, dual: &DualPoint) -> Vector {
        self.advantages(&dual.multipliers).component_div(&self.stiffness) / dual.temperature
    }

    pub fn weights(&self, dual: &DualPoint) -> Vector {
        self.arguments(dual).map(|y| self.divergence.weight(y))
    }

    /// Σ ρ₀·stiffness·term
    pub fn total(&self, terms: &Vector) -> f64 {
        terms.dot(&self.old.component_mul(&self.stiffness))
    }

    /// The divergence of the step that has these weights.
    pub fn distance(&self, weights: &Vector) -> f64 {
        self.total(&weights.map(|weight| self.divergence.generator(weight)))
    }

    /// See [`Mdp::violations`].
    pub fn violations(&self, weights: &Vector) -> Vector {
        self.mdp.violations(&weights.component_mul(&self.old))
    }

    /// Fails unless these weights give a stationary distribution.
    pub fn check(&self, weights: &Vector) -> Result<(), ExactError> {
        let violation = self.violations(weights).lp_norm(1);
        if violation <= ACCEPTABLE { Ok(()) } else { Err(ExactError::Unsolved(violation)) }
    }
}
