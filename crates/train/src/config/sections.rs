//! The sections of a config, and the choices in them. `configs/default.toml` gives each key's default and meaning.

use fdual_envs::{Briefing, EnvError, RecordedTask, Task};
use fdual_learner::{Criterion, CriticForm, Precision};
use fdual_model::Activation;
use serde::{Deserialize, Serialize};

use super::is_built_in;
use super::values::{Count, DivergenceChoice};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Algo {
    Fdual,
    /// The dual over fresh actions, which critics of actions value.
    FdualQ,
    Ppo,
    /// Equations (8) and (9).
    Msa,
    /// Equations (1) and (2).
    A2c,
    EpisodicReps,
}

/// Which of a task's tuned settings the keys that are not given come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Cpu,
    Gpu,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Env {
    pub name: String,
    /// The task's keyword arguments.
    #[serde(flatten)]
    pub options: toml::Table,
    /// The task itself, where it is a recorded one. A run keeps it in its folder.
    #[serde(skip)]
    pub recorded: Option<RecordedTask>,
    /// What the task tells of itself, once it has been made.
    #[serde(skip)]
    pub briefing: Briefing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rollout {
    pub envs: Count,
    pub steps: Count,
    pub keep: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub epochs: Count,
    pub minibatches: Count,
    pub learning_rate: f64,
    pub schedule: Schedule,
    pub target_kl: f64,
    pub max_gradient_norm: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    Linear,
    Constant,
    /// The rate rises or falls with each minibatch, to keep the policy's KL divergence near `target_kl`.
    Adaptive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub hidden: Vec<Count>,
    /// The value network's hidden layers, where they are not `hidden`.
    pub critic_hidden: Option<Vec<Count>>,
    pub activation: Activation,
    pub normalise: bool,
    /// The keys of a Python environment's `Dict` that the policy sees, where they are not all.
    pub policy_keys: Option<Vec<String>>,
    /// The keys of a Python environment's `Dict` that the critic sees, where they are not all.
    pub critic_keys: Option<Vec<String>>,
    pub log_std: f64,
    pub precision: Precision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Objective {
    pub setting: Criterion,
    pub critic: CriticForm,
    pub control_variate: bool,
    pub divergence: DivergenceChoice,
    /// Exactly one of this and `temperature` is set.
    pub epsilon: Option<f64>,
    pub temperature: Option<f64>,
    pub max_weight: f64,
    pub clip: f64,
    pub gamma: f64,
    pub gae_lambda: f64,
    pub entropy_bonus: f64,
}

/// The keys of [`Algo::FdualQ`] alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Q {
    pub buffer: Count,
    pub reuse: Count,
    pub minibatch: Count,
    pub recency: f64,
    pub lookahead: Count,
    pub actions: Count,
    pub pessimism: f64,
    pub follow: f64,
    pub actor_rate: f64,
    pub final_log_std: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub knots: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Eval {
    pub episodes: Count,
    pub times: Count,
    /// Whether `times` was asked for, and does not come from the defaults, a preset or a run's own config.
    #[serde(skip)]
    pub times_given: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    pub seconds: f64,
}

impl Env {
    /// Whether the task is built in or recorded, and so needs no other program.
    pub(crate) fn is_native(&self) -> bool {
        self.recorded.is_some() || is_built_in(&self.name)
    }

    /// Gives a robot in a keyframe the `action_scale` of an earlier run, unless it has its own. A run that has none had
    /// actions that span the control ranges.
    pub(crate) fn keep_actions_of(&mut self, earlier: Option<Self>) {
        const KEY: &str = "action_scale";
        let has_keyframe = self.options.get("keyframe").is_some_and(|name| name.as_str() != Some(""));
        if has_keyframe && self.recorded.is_none() && is_built_in(&self.name) && self.name.ends_with("-v5") {
            let scale = earlier.and_then(|mut earlier| earlier.options.remove(KEY));
            self.options.entry(KEY).or_insert(scale.unwrap_or(0.0.into()));
        }
    }

    /// Makes a native task. A built-in one adds its default options, and for `is_stored` see
    /// [`fdual_envs::make_stored`].
    pub(crate) fn task(&mut self, is_stored: bool) -> Result<Box<dyn Task>, EnvError> {
        match &self.recorded {
            Some(task) => Ok(Box::new(task.clone())),
            None if is_stored => fdual_envs::make_stored(&self.name, &mut self.options),
            None => fdual_envs::make_with(&self.name, &mut self.options),
        }
    }
}

impl Model {
    /// The widths of all hidden layers, of both networks.
    pub(crate) fn all_widths(&self) -> impl Iterator<Item = Count> {
        self.hidden.iter().chain(self.critic_hidden.iter().flatten()).copied()
    }

    /// Each of `policy_keys` and `critic_keys` that is set, with its whole key.
    pub(crate) fn chosen_keys(&self) -> impl Iterator<Item = (&'static str, &Vec<String>)> {
        let both = [("model.policy_keys", &self.policy_keys), ("model.critic_keys", &self.critic_keys)];
        both.into_iter().filter_map(|(key, chosen)| Some((key, chosen.as_ref()?)))
    }
}

impl Algo {
    pub const ALL: [Self; 6] = [Self::Fdual, Self::Ppo, Self::FdualQ, Self::Msa, Self::A2c, Self::EpisodicReps];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fdual => "fdual",
            Self::FdualQ => "fdual-q",
            Self::Ppo => "ppo",
            Self::Msa => "msa",
            Self::A2c => "a2c",
            Self::EpisodicReps => "episodic-reps",
        }
    }
}
