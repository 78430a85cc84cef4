use fdual_objectives::{Constraint, Divergence, DualProblem, Gae};
use serde::{Deserialize, Serialize};

use crate::error::LearnerError;

/// The pair of losses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    /// The f-dual critic and the weighted log-likelihood actor.
    FDual(DualProblem),
    /// Least squares and the clipped surrogate, on advantages standardised over the batch.
    Ppo { clip: f64 },
    /// Least squares and the log-likelihood weighted by the advantage itself: equations (1) and (2), or with a residual
    /// critic and no trace (8) and (9).
    AdvantageWeighted,
}

/// What is maximised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setting {
    Discounted,
    /// The reward per step, where a termination leads to the next start. The discount then only sets the rewards' scale.
    AverageReward,
}

/// What the critic fits its values to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CriticForm {
    /// TD(λ) returns, which stay as they are during the fit.
    FixedTargets,
    /// R + γV(s′), differentiated through V(s′).
    Residual,
}

/// How the networks multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// Float16 factors on a GPU's matrix units, with float32 sums and weights. Other devices, and the residual
    /// critic, take float32.
    Mixed,
    Float32,
}

/// How an agent learns.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub algorithm: Algorithm,
    pub setting: Setting,
    pub critic: CriticForm,
    /// In the f-dual actor's loss.
    pub control_variate: bool,
    pub envs: usize,
    /// Of each environment, in one iteration.
    pub steps: usize,
    pub epochs: usize,
    /// In one epoch. Their sizes differ by at most one.
    pub minibatches: usize,
    /// The widths of the hidden layers of both networks.
    pub hidden: Vec<usize>,
    pub precision: Precision,
    pub initial_log_std: f64,
    pub gae: Gae,
    pub entropy_bonus: f64,
    /// For each network apart.
    pub max_gradient_norm: f64,
    /// Multiplies the learning rate that each iteration is given.
    pub rate_factor: f64,
    pub evaluation_episodes: usize,
}

/// The settings that kernels load from an agent's memory. All others are compiled in, or used only at the start.
pub(crate) struct Scalars<T> {
    pub discount: T,
    pub trace_decay: T,
    /// ε or η, or PPO's clip range.
    pub step_limit: T,
    pub entropy_bonus: T,
    pub max_gradient_norm: T,
    pub rate_factor: T,
}

impl<T> Scalars<T> {
    pub const COUNT: usize = 6;

    pub fn from_list(
        [discount, trace_decay, step_limit, entropy_bonus, max_gradient_norm, rate_factor]: [T; 6],
    ) -> Self {
        Self { discount, trace_decay, step_limit, entropy_bonus, max_gradient_norm, rate_factor }
    }
}

impl Default for Settings {
    fn default() -> Self {
        let divergence = Divergence::new(2.0, 2.0).expect("these are in range");
        Self {
            algorithm: Algorithm::FDual(DualProblem { divergence, constraint: Constraint::Bound(0.04) }),
            setting: Setting::Discounted,
            critic: CriticForm::FixedTargets,
            control_variate: true,
            envs: 64,
            steps: 64,
            epochs: 5,
            minibatches: 16,
            hidden: vec![64, 64],
            precision: Precision::Mixed,
            initial_log_std: -0.5,
            gae: Gae { discount: 0.99, trace_decay: 0.95 },
            entropy_bonus: 0.0,
            max_gradient_norm: 1.0,
            rate_factor: 1.0,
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

    pub(crate) fn dual_problem(&self) -> Option<DualProblem> {
        match self.algorithm {
            Algorithm::FDual(problem) => Some(problem),
            _ => None,
        }
    }

    /// Whether two agents can train in the same launches. They may differ in their learning rate, first deviation,
    /// discount, trace decay, entropy bonus, gradient limit, and in ε, η or the clip range.
    pub fn shares_launches_with(&self, other: &Self) -> bool {
        let structure = |settings: &Self| Self {
            algorithm: match settings.algorithm {
                Algorithm::FDual(problem) => Algorithm::FDual(problem.with_value(0.0)),
                Algorithm::Ppo { .. } => Algorithm::Ppo { clip: 0.0 },
                Algorithm::AdvantageWeighted => Algorithm::AdvantageWeighted,
            },
            initial_log_std: 0.0,
            gae: Gae { discount: 0.0, trace_decay: 0.0 },
            entropy_bonus: 0.0,
            max_gradient_norm: 0.0,
            rate_factor: 0.0,
            ..settings.clone()
        };
        structure(self) == structure(other)
    }

    /// In the order of [`Scalars::from_list`].
    pub(crate) fn scalars(&self) -> [f32; Scalars::<()>::COUNT] {
        let step_limit = match self.algorithm {
            Algorithm::FDual(problem) => problem.constraint.value(),
            Algorithm::Ppo { clip } => clip,
            Algorithm::AdvantageWeighted => 0.0,
        };
        let Self { gae, entropy_bonus, max_gradient_norm, rate_factor, .. } = *self;
        [gae.discount, gae.trace_decay, step_limit, entropy_bonus, max_gradient_norm, rate_factor]
            .map(|value| value as f32)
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
