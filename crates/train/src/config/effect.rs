//! Which keys have an effect on a run. One that is given on the command line and has none is refused.

use fdual_learner::CriticForm;

use super::{Algo, Config, ConfigError, Schedule, invalid};

impl Config {
    /// Why a key has no effect on this run, if it has none.
    pub(crate) fn ignores(&self, key: &str) -> Option<String> {
        use Algo::{A2c, EpisodicReps, Fdual, FdualQ, Msa, Ppo};
        let users: &[Algo] = match key {
            "objective.divergence" | "objective.epsilon" | "objective.temperature" | "objective.max_weight" => {
                &[Fdual, FdualQ, EpisodicReps]
            }
            "objective.control_variate" => &[Fdual, FdualQ],
            "objective.clip" => &[Ppo],
            "rollout.keep"
            | "update.epochs"
            | "update.minibatches"
            | "objective.gae_lambda"
            | "objective.entropy_bonus" => &[Fdual, Ppo, Msa, A2c],
            _ if key.starts_with("q.") => &[FdualQ],
            "plan.knots" => &[EpisodicReps],
            "model.log_std" if self.init.is_some() => return Some("the run takes its deviation from `init`".into()),
            "model.precision" if self.algo != EpisodicReps && self.objective.critic == CriticForm::Residual => {
                let is_rounded = self.model.precision != fdual_learner::Precision::Float32;
                return is_rounded.then(|| "the residual critic is always float32".into());
            }
            "model.activation" | "model.normalise" if self.model.all_widths().next().is_none() => {
                return Some("there is no hidden layer".into());
            }
            "update.target_kl" if self.update.schedule != Schedule::Adaptive => {
                return Some("`update.schedule` is not `adaptive`".into());
            }
            "model.log_std" => return None,
            "rollout.steps" | "eval.episodes" => &[Fdual, FdualQ, Ppo, Msa, A2c],
            _ if matches!(key.split_once('.'), Some(("model" | "update" | "objective" | "shaping", _))) => {
                &[Fdual, FdualQ, Ppo, Msa, A2c]
            }
            _ => return None,
        };
        (!users.contains(&self.algo)).then(|| format!("{} does not use it", self.algo.name()))
    }

    /// The config, unless one of the assignments that it was made with has no effect on it.
    pub(crate) fn heeding(self, assignments: &[impl AsRef<str>]) -> Result<Self, ConfigError> {
        check_heeded(&[&self], assignments).map(|()| self)
    }
}

/// The key of a `key=value` assignment.
pub(crate) fn key_of(assignment: &str) -> &str {
    assignment.split('=').next().unwrap_or_default().trim()
}

/// Refuses an assignment that has no effect on any of the configs.
pub(crate) fn check_heeded(configs: &[&Config], assignments: &[impl AsRef<str>]) -> Result<(), ConfigError> {
    for key in assignments.iter().map(|assignment| key_of(assignment.as_ref())) {
        let reasons: Option<Vec<String>> = configs.iter().map(|config| config.ignores(key)).collect();
        if let Some([reason, ..]) = reasons.as_deref() {
            return Err(invalid(key, format!("it would have no effect, since {reason}")));
        }
    }
    Ok(())
}
