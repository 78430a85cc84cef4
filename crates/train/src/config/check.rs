//! The range of each key.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::RangeInclusive;

use fdual_learner::{ActionValues, Criterion, CriticForm, Settings};
use fdual_objectives::{Divergence, Family};

use super::{Algo, Config, ConfigError, Model, Q, Schedule, invalid};

/// The largest integer of TOML.
const MAX_INTEGER: u64 = i64::MAX as u64;
const MAX_COUNT: u64 = Settings::MAX_COUNT as u64;
const MAX_REUSE: u64 = Settings::MAX_REUSE as u64;
const MAX_MINIBATCHES: u64 = 65_536;

fn within<T: PartialOrd + Debug>(key: &str, value: T, range: RangeInclusive<T>) -> Result<(), ConfigError> {
    if range.contains(&value) {
        return Ok(());
    }
    let reason = format!("must be from {:?} to {:?}, but is {value:?}", range.start(), range.end());
    Err(ConfigError::Value { key: key.into(), reason })
}

impl Model {
    fn check(&self) -> Result<(), ConfigError> {
        let critic = self.critic_hidden.iter().map(|layers| ("model.critic_hidden", layers));
        for (key, layers) in [("model.hidden", &self.hidden)].into_iter().chain(critic) {
            within(&format!("{key}'s length"), layers.len(), 0..=Settings::MAX_LAYERS)?;
            layers.iter().try_for_each(|width| within(key, width.0, 1..=Settings::MAX_WIDTH as u64))?;
        }
        if self.normalise && self.all_widths().any(|width| width.0 == 1) {
            return Err(invalid("model.normalise", "a layer of one unit would always be 0; make it wider"));
        }
        for (key, chosen) in self.chosen_keys() {
            if chosen.is_empty() || chosen.iter().collect::<BTreeSet<_>>().len() < chosen.len() {
                return Err(invalid(key, format!("must name at least one key, and none twice, but is {chosen:?}")));
            }
        }
        within("model.log_std", self.log_std, -10.0..=5.0)
    }
}

impl Q {
    fn check(&self) -> Result<(), ConfigError> {
        within("q.buffer", self.buffer.0, 1..=MAX_COUNT)?;
        within("q.reuse", self.reuse.0, 1..=MAX_REUSE)?;
        within("q.minibatch", self.minibatch.0, 1..=MAX_COUNT)?;
        within("q.recency", self.recency, 1.0..=10.0)?;
        within("q.lookahead", self.lookahead.0, 1..=ActionValues::MAX_LOOKAHEAD as u64)?;
        within("q.actions", self.actions.0, 2..=ActionValues::MAX_ACTIONS as u64)?;
        if !self.actions.0.is_multiple_of(2) {
            return Err(invalid("q.actions", "must be even, since the actions come in mirrored pairs"));
        }
        within("q.pessimism", self.pessimism, 0.0..=2.0)?;
        within("q.follow", self.follow, 1e-5..=1.0)?;
        within("q.actor_rate", self.actor_rate, 0.0..=100.0)?;
        within("q.final_log_std", self.final_log_std, -10.0..=5.0)
    }
}

impl Config {
    /// Refuses what `fdual-q` cannot do.
    fn check_action_values(&self) -> Result<(), ConfigError> {
        if self.objective.setting != Criterion::Discounted {
            Err(invalid("objective.setting", "must be `discounted` for fdual-q"))
        } else if self.objective.critic != CriticForm::FixedTargets {
            Err(invalid("objective.critic", "must be `fixed-targets` for fdual-q"))
        } else if self.q.buffer.0 < self.batch() {
            Err(invalid("q.buffer", format!("must hold at least one batch, which is {} steps", self.batch())))
        } else if self.passes().minibatches > MAX_MINIBATCHES {
            Err(invalid("q.minibatch", format!("must leave an iteration at most {MAX_MINIBATCHES} minibatches")))
        } else {
            Ok(())
        }
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let Self { rollout, update, model, objective, eval, .. } = self;
        within("steps", self.steps.0, 1..=MAX_INTEGER)?;
        within("seed", self.seed, 0..=MAX_INTEGER)?;
        within("rollout.envs", rollout.envs.0, 1..=MAX_COUNT)?;
        within("rollout.steps", rollout.steps.0, 1..=MAX_COUNT)?;
        within("update.epochs", update.epochs.0, 1..=1000)?;
        within("rollout.keep", rollout.keep.0, 1..=MAX_REUSE)?;
        self.q.check()?;
        if self.algo == Algo::FdualQ {
            self.check_action_values()?;
        } else {
            within(
                "update.minibatches",
                update.minibatches.0,
                1..=(self.batch() * rollout.keep.0).min(MAX_MINIBATCHES),
            )?;
        }
        within("update.learning_rate", update.learning_rate, 0.0..=1.0)?;
        within("update.max_gradient_norm", update.max_gradient_norm, 1e-6..=1e9)?;
        within("update.target_kl", update.target_kl, 1e-6..=10.0)?;
        if update.schedule == Schedule::Adaptive && self.passes().epochs * self.passes().minibatches == 1 {
            let reason = "adaptive needs two epochs or minibatches, since the policy has not moved before the first";
            return Err(invalid("update.schedule", reason));
        }
        model.check()?;
        if let Some(Family::Alpha(alpha)) = objective.divergence.0 {
            within("objective.divergence", alpha, Divergence::ALPHAS)?;
        }
        self.constraint()?;
        objective.epsilon.map_or(Ok(()), |epsilon| within("objective.epsilon", epsilon, 1e-5..=100.0))?;
        objective.temperature.map_or(Ok(()), |temperature| within("objective.temperature", temperature, 1e-6..=1e4))?;
        within("objective.max_weight", objective.max_weight, Divergence::MAX_WEIGHTS)?;
        within("objective.clip", objective.clip, 1e-4..=10.0)?;
        within("objective.gamma", objective.gamma, 0.0..=1.0)?;
        within("objective.gae_lambda", objective.gae_lambda, 0.0..=1.0)?;
        within("objective.entropy_bonus", objective.entropy_bonus, 0.0..=10.0)?;
        self.shaping.iter().try_for_each(|(term, &weight)| within(&format!("shaping.{term}"), weight, -1e6..=1e6))?;
        within("plan.knots", self.plan.knots.0, 2..=MAX_COUNT)?;
        within("checkpoint.seconds", self.checkpoint.seconds, 0.0..=1e9)?;
        within("eval.episodes", eval.episodes.0, 1..=MAX_COUNT)?;
        within("eval.times", eval.times.0, 1..=1_000_000)
    }
}
