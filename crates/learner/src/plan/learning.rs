//! The part of an iteration that follows its rollout.

use fdual_runtime::{Keyed, Objective, Sweep, Work};

use super::algorithm::Objectives;
use super::report::ReportBuilder;

/// The work that one kind of critic needs, in the order of use.
#[derive(Default)]
pub(crate) struct Learning {
    pub before_rollout: Vec<Work>,
    pub after_rollout: Vec<Work>,
    pub after_first_rollout: Vec<Work>,
    /// Sweeps that draw random numbers, to choose what is learnt from.
    pub draws: Vec<Keyed<Sweep>>,
    pub estimate_advantages: Vec<Work>,
    /// Gives each action its coefficient. For the f-dual, this solves the dual.
    pub weigh: Vec<Work>,
    pub after_fit: Vec<Work>,
}

/// What one kind of critic gives to a plan.
pub(super) struct Critics {
    pub learning: Learning,
    pub algorithm: Box<dyn Objectives>,
    /// How many actions are weighed.
    pub weighed: usize,
    /// The actor's objective, and then that of each critic.
    pub objectives: Vec<Objective>,
    /// Adds the critics' own metrics, after those of the fit.
    pub report: Box<dyn FnOnce(&mut ReportBuilder)>,
}
