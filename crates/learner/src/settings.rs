use fdual_objectives::{Constraint, Divergence, DualProblem, Gae};

use crate::error::LearnerError;

/// The pair of losses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    /// The f-dual critic and the weighted log-likelihood actor.
    FDual(DualProblem),
    /// Least squares and the clipped surrogate, on advantages standardised over the batch.
    Ppo { clip: f64 },
}

/// What is compiled into a [`Learner`](crate::Learner).
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub algorithm: Algorithm,
    pub envs: usize,
    /// Of each environment, in one iteration.
    pub steps: usize,
    pub epochs: usize,
    /// In one epoch. Their sizes differ by at most one.
    pub minibatches: usize,
    /// The widths of the hidden layers of both networks.
    pub hidden: Vec<usize>,
    pub initial_log_std: f64,
    pub gae: Gae,
    pub entropy_bonus: f64,
    /// For each network apart.
    pub max_gradient_norm: f64,
    pub evaluation_episodes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let divergence = Divergence::new(2.0, 20.0).expect("these are in range");
        Self {
            algorithm: Algorithm::FDual(DualProblem { divergence, constraint: Constraint::Bound(0.1) }),
            envs: 64,
            steps: 64,
            epochs: 5,
            minibatches: 16,
            hidden: vec![64, 64],
            initial_log_std: -0.5,
            gae: Gae { discount: 0.99, trace_decay: 0.95 },
            entropy_bonus: 0.0,
            max_gradient_norm: 1.0,
            evaluation_episodes: 100,
        }
    }
}

impl Settings {
    /// Bounds environments, episodes and time limits, which float32 must count exactly.
    pub const MAX_COUNT: usize = 1 << 24;
    pub const MAX_LAYERS: usize = 8;
    pub const MAX_WIDTH: usize = 4096;

    /// The samples of one iteration.
    pub fn batch(&self) -> usize {
        self.envs * self.steps
    }

    pub(crate) fn check(&self) -> Result<(), LearnerError> {
        within("the number of environments", self.envs, 1, Self::MAX_COUNT)?;
        within("the number of steps in a rollout", self.steps, 1, Self::MAX_COUNT)?;
        within("the number of epochs", self.epochs, 1, Self::MAX_COUNT)?;
        within("the number of minibatches", self.minibatches, 1, self.batch())?;
        within("the number of evaluation episodes", self.evaluation_episodes, 1, Self::MAX_COUNT)?;
        within("the number of hidden layers", self.hidden.len(), 0, Self::MAX_LAYERS)?;
        self.hidden.iter().try_for_each(|&width| within("a layer's width", width, 1, Self::MAX_WIDTH))
    }
}

pub(crate) fn within(name: &'static str, value: usize, low: usize, high: usize) -> Result<(), LearnerError> {
    if (low..=high).contains(&value) { Ok(()) } else { Err(LearnerError::Range { name, value, low, high }) }
}
