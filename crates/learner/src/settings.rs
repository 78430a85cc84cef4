//! How an agent learns.

use std::collections::BTreeMap;

use fdual_model::{Architecture, Nonlinearity};
use fdual_objectives::{Constraint, Divergence, DualProblem, Gae};
use fdual_runtime::Precision;
use serde::{Deserialize, Serialize};

use crate::error::{LearnerError, within};

/// The pair of losses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    /// The f-dual critic and the weighted log-likelihood actor.
    FDual(DualProblem),
    /// Two action-value critics on a buffer of past steps, and the same actor on the dual's weights over fresh actions.
    FDualQ(DualProblem, ActionValues),
    /// Least squares and the clipped surrogate, on advantages standardised over the batch.
    Ppo { clip: f64 },
    /// Least squares and the log-likelihood weighted by the advantage itself: equations (1) and (2), or with a residual
    /// critic and no trace (8) and (9).
    AdvantageWeighted,
}

impl Algorithm {
    /// The number that limits its steps: ε or η, or PPO's clip range.
    pub(crate) fn step_limit(self) -> f64 {
        match self {
            Self::FDual(problem) | Self::FDualQ(problem, _) => problem.constraint.value(),
            Self::Ppo { clip } => clip,
            Self::AdvantageWeighted => 0.0,
        }
    }

    fn without_step_limit(self) -> Self {
        match self {
            Self::FDual(problem) => Self::FDual(problem.with_value(0.0)),
            Self::FDualQ(problem, values) => Self::FDualQ(problem.with_value(0.0), values),
            Self::Ppo { .. } => Self::Ppo { clip: 0.0 },
            other => other,
        }
    }
}

/// How [`Algorithm::FDualQ`] learns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ActionValues {
    /// How many of the latest steps the buffer holds, of all environments together.
    pub buffer: usize,
    /// How many samples an iteration draws from the buffer for each step that it takes.
    pub reuse: usize,
    /// How much the draws favour newer steps. A sample's age, as a share of the oldest step's, is a uniform number to
    /// this power. At 1 all steps are equally likely, and at 3 half of the samples are from the newest eighth.
    pub recency: f64,
    /// How many steps' rewards a critic's target sums, before it takes the value of the state that they led to.
    pub lookahead: usize,
    /// How many fresh actions are tried in that state. They come in pairs, mirrored about the policy's mean.
    pub actions: usize,
    /// At 0 an action's value is the mean of the two critics', and at 1 it is the lower.
    pub pessimism: f64,
    /// The share of the way by which the critics' slow copies, which value the fresh actions, follow each minibatch.
    pub follow: f64,
    /// The actor's learning rate, as a share of the critics'.
    pub actor_rate: f64,
    /// The policy's `log_std` is not learnt. It falls by so much in each iteration, down to `final_log_std`.
    pub narrowing: f64,
    pub final_log_std: f64,
}

impl Default for ActionValues {
    fn default() -> Self {
        Self {
            buffer: 100_000,
            reuse: 32,
            recency: 1.0,
            lookahead: 2,
            actions: 4,
            pessimism: 0.8,
            follow: 0.15,
            actor_rate: 0.2,
            narrowing: 0.0,
            final_log_std: -2.0,
        }
    }
}

impl ActionValues {
    pub const MAX_LOOKAHEAD: usize = 16;
    pub const MAX_ACTIONS: usize = 64;

    fn check(&self) -> Result<(), LearnerError> {
        within("the size of the buffer", self.buffer, 1, Settings::MAX_COUNT)?;
        within("the reuse of a step", self.reuse, 1, Settings::MAX_REUSE)?;
        within("the lookahead", self.lookahead, 1, Self::MAX_LOOKAHEAD)?;
        within("the number of fresh actions", self.actions, 2, Self::MAX_ACTIONS)?;
        within("the number of fresh actions without a mirrored one", self.actions % 2, 0, 0)
    }
}

/// What is maximised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Criterion {
    Discounted,
    /// The reward per step, where a termination leads to the next start. The discount then only sets the rewards'
    /// scale.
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

/// How an agent learns.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub algorithm: Algorithm,
    pub criterion: Criterion,
    pub critic: CriticForm,
    /// Whether the f-dual actor's loss has the control variate π/π₀.
    pub control_variate: bool,
    pub envs: usize,
    /// The steps of each environment in one iteration.
    pub steps: usize,
    /// How many of the latest batches an iteration fits, which are its *window*. [`Algorithm::FDualQ`] takes only 1.
    pub keep: usize,
    /// How often an iteration passes over its [samples](Settings::samples).
    pub epochs: usize,
    /// The minibatches of one epoch. Their sizes differ by at most one.
    pub minibatches: usize,
    /// The widths of the policy's hidden layers.
    pub hidden: Vec<usize>,
    /// The widths of the value network's hidden layers, where they are not the policy's.
    pub critic_hidden: Option<Vec<usize>>,
    /// What the hidden layers of both networks do.
    pub nonlinearity: Nonlinearity,
    pub precision: Precision,
    pub initial_log_std: f64,
    pub gae: Gae,
    pub entropy_bonus: f64,
    /// The weight with which each of the task's named terms is added to the reward that is learnt from. Returns do not
    /// count that.
    pub shaping: BTreeMap<String, f64>,
    /// The limit on the norm of each network's gradient.
    pub max_gradient_norm: f64,
    /// Multiplies the learning rate that each iteration is given.
    pub rate_factor: f64,
    /// The KL divergence from the sampling policy that the learning rate is adapted to, if it is adapted. The rate then
    /// starts at `rate_factor`, and each iteration should be given a learning rate of 1.
    pub target_kl: Option<f64>,
    pub evaluation_episodes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let divergence = Divergence::new(2.0, 2.0).expect("these are in range");
        Self {
            algorithm: Algorithm::FDual(DualProblem { divergence, constraint: Constraint::Bound(0.04) }),
            criterion: Criterion::Discounted,
            critic: CriticForm::FixedTargets,
            control_variate: true,
            envs: 64,
            steps: 64,
            keep: 1,
            epochs: 5,
            minibatches: 16,
            hidden: vec![64, 64],
            critic_hidden: None,
            nonlinearity: Nonlinearity::default(),
            precision: Precision::Auto,
            initial_log_std: -0.5,
            gae: Gae { discount: 0.99, trace_decay: 0.95 },
            entropy_bonus: 0.0,
            shaping: BTreeMap::new(),
            max_gradient_norm: 1.0,
            rate_factor: 1.0,
            target_kl: None,
            evaluation_episodes: 100,
        }
    }
}

impl Settings {
    /// Bounds environments, episodes and time limits, which float32 must count exactly.
    pub const MAX_COUNT: usize = 1 << 24;
    /// Bounds the batches that are kept, and the samples that are drawn for each step.
    pub const MAX_REUSE: usize = 4096;
    pub const MAX_LAYERS: usize = 8;
    pub const MAX_WIDTH: usize = 4096;

    /// The steps that one iteration takes.
    pub fn batch(&self) -> usize {
        self.envs * self.steps
    }

    /// The samples that one iteration fits: those of its window, or those that it draws from its buffer.
    pub fn samples(&self) -> usize {
        self.batch() * self.action_values().map_or(self.keep, |values| values.reuse)
    }

    /// The steps of each environment in the window.
    pub(crate) fn window_steps(&self) -> usize {
        self.keep * self.steps
    }

    pub(crate) fn action_values(&self) -> Option<ActionValues> {
        if let Algorithm::FDualQ(_, values) = self.algorithm { Some(values) } else { None }
    }

    /// The network of the policy's mean.
    pub fn actor_architecture(&self, observations: usize, actions: usize) -> Architecture {
        Architecture::new(observations, &self.hidden, actions, self.nonlinearity)
    }

    pub fn critic_architecture(&self, observations: usize) -> Architecture {
        Architecture::new(observations, self.critic_hidden.as_ref().unwrap_or(&self.hidden), 1, self.nonlinearity)
    }

    /// Whether two agents can train in the same launches. They may differ in their learning rate, first deviation,
    /// discount, trace decay, entropy bonus, gradient limit and target KL, and in ε, η or the clip range.
    pub fn shares_launches_with(&self, other: &Self) -> bool {
        let structure = |settings: &Self| Self {
            algorithm: settings.algorithm.without_step_limit(),
            target_kl: settings.target_kl.map(|_| 0.0),
            initial_log_std: 0.0,
            gae: Gae { discount: 0.0, trace_decay: 0.0 },
            entropy_bonus: 0.0,
            max_gradient_norm: 0.0,
            rate_factor: 0.0,
            ..settings.clone()
        };
        structure(self) == structure(other)
    }

    pub(crate) fn check(&self) -> Result<(), LearnerError> {
        within("the number of environments", self.envs, 1, Self::MAX_COUNT)?;
        within("the number of steps in a rollout", self.steps, 1, Self::MAX_COUNT)?;
        within("the number of epochs", self.epochs, 1, Self::MAX_COUNT)?;
        within("the number of kept batches", self.keep, 1, Self::MAX_REUSE)?;
        if let Some(values) = self.action_values() {
            values.check()?;
            if self.keep > 1 || self.criterion != Criterion::Discounted || self.critic != CriticForm::FixedTargets {
                return Err(LearnerError::NotForActionValues);
            }
        }
        within("the number of minibatches", self.minibatches, 1, self.samples())?;
        within("the number of evaluation episodes", self.evaluation_episodes, 1, Self::MAX_COUNT)?;
        for hidden in [&self.hidden].into_iter().chain(&self.critic_hidden) {
            within("the number of hidden layers", hidden.len(), 0, Self::MAX_LAYERS)?;
            hidden.iter().try_for_each(|&width| within("a layer's width", width, 1, Self::MAX_WIDTH))?;
        }
        Ok(())
    }
}
