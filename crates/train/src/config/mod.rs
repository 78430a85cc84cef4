//! Everything that decides a run. `configs/default.toml` gives each key's default and meaning.

mod check;
mod effect;
mod layer;
mod presets;
pub(crate) mod recording;
mod resolve;
mod sections;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fdual_learner::{ActionValues, Algorithm, Settings};
use fdual_model::{Activation, Nonlinearity};
use fdual_objectives::{Constraint, Divergence, DualProblem, Gae};
use serde::{Deserialize, Serialize};

pub(crate) use self::effect::{check_heeded, key_of};
use self::layer::Layer;
use self::resolve::resolve;
pub use self::sections::{Algo, Checkpoint, Env, Eval, Model, Objective, Plan, Preset, Q, Rollout, Schedule, Update};
pub use self::values::{Count, DeviceChoice, DivergenceChoice};
use crate::folder;
use crate::host::{Host, HostError};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{origin}: {cause}")]
    Syntax { origin: String, cause: Box<toml::de::Error> },
    #[error("`{0}` is not of the form key=value")]
    Assignment(String),
    #[error("there is no key `{key}`; the nearest is `{nearest}`")]
    UnknownKey { key: String, nearest: String },
    #[error("`{key}`: {reason}")]
    Value { key: String, reason: String },
    #[error("the config names no task; add `env = \"Hopper-v5\"` or another of `train envs`")]
    NoTask,
    #[error("{} is not a recorded task: {reason}", path.display())]
    Recording { path: PathBuf, reason: String },
    /// Whatever the host's task raised while it was being recorded.
    #[error("{0}")]
    Host(HostError),
    #[error(transparent)]
    Task(#[from] fdual_envs::EnvError),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub algo: Algo,
    pub steps: Count,
    pub seed: u64,
    pub device: DeviceChoice,
    pub preset: Preset,
    /// A run whose last networks and normalisers to start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init: Option<PathBuf>,
    /// The file of a recorded task, which `env` then only describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<PathBuf>,
    pub env: Env,
    pub rollout: Rollout,
    pub update: Update,
    pub model: Model,
    pub objective: Objective,
    /// The weight of each named term in the reward that is learnt from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shaping: BTreeMap<String, f64>,
    pub q: Q,
    pub plan: Plan,
    pub eval: Eval,
    pub checkpoint: Checkpoint,
}

/// How an iteration goes through its samples.
struct Passes {
    epochs: u64,
    minibatches: u64,
}

pub(crate) fn is_built_in(name: &str) -> bool {
    fdual_envs::names().chain(fdual_envs::names_needing_a_file()).any(|known| known == name)
}

/// Whether an entry of the command line looks like a file and not a name.
pub(crate) fn is_path(entry: &Path) -> bool {
    entry.extension().is_some() || entry.components().count() > 1
}

/// What tells one start from another. Each seed's folder has its own copy, so the path does not.
fn init_identity(run: &Path) -> [Option<Vec<u8>>; 2] {
    [folder::POLICY, folder::VALUE].map(|name| std::fs::read(run.join(name)).ok())
}

/// A path as a shell would complete it, where it starts with `~`.
pub(crate) fn in_home(path: &Path) -> PathBuf {
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

fn invalid(key: &str, reason: impl ToString) -> ConfigError {
    ConfigError::Value { key: key.into(), reason: reason.to_string() }
}

impl Config {
    /// A built-in task's preset, changed by `key=value` assignments.
    pub fn for_task(name: &str, assignments: &[impl AsRef<str>]) -> Result<Self, ConfigError> {
        resolve([Layer::naming(name)], assignments, None)?.heeding(assignments)
    }

    /// A TOML file on top of the preset of the task that it names, changed by `key=value` assignments.
    pub fn from_file(path: &Path, assignments: &[impl AsRef<str>]) -> Result<Self, ConfigError> {
        resolve([Layer::read(path)?], assignments, None)?.heeding(assignments)
    }

    /// [`Config::for_task`] or [`Config::from_file`], as the target looks like a name or a file. A host's environments
    /// get the `python` section.
    pub fn for_target(
        target: &Path,
        assignments: &[impl AsRef<str>],
        host: Option<&dyn Host>,
    ) -> Result<Self, ConfigError> {
        Self::for_entry(target, None, assignments, host)?.heeding(assignments)
    }

    /// [`Config::for_target`], with a further file that overrides all but the task. It does not ask whether the
    /// assignments have any effect, since in a comparison they may have one elsewhere.
    pub(crate) fn for_entry(
        target: &Path,
        file: Option<&Path>,
        assignments: &[impl AsRef<str>],
        host: Option<&dyn Host>,
    ) -> Result<Self, ConfigError> {
        let is_name = |name: &&str| {
            !is_path(target) || recording::is_in_python_file(name) || host.is_some_and(|host| host.has(name))
        };
        let first =
            target.to_str().filter(is_name).map_or_else(|| Layer::read(target), |name| Ok(Layer::naming(name)))?;
        let second = file.map(Layer::read).transpose()?.map(|layer| layer.under_task_of(&first));
        resolve([first].into_iter().chain(second), assignments, host)
    }

    pub(crate) fn is_hosted_by(&self, host: &dyn Host) -> bool {
        !self.env.is_native() && host.has(&self.env.name)
    }

    /// Whether two runs of native tasks can train as one group.
    pub(crate) fn shares_launches_with(&self, other: &Self) -> bool {
        let frame = |config: &Self| {
            let start = (config.env.clone(), config.init.as_deref().map(init_identity));
            (start, config.iterations(), config.device, config.update.schedule, config.eval.times)
        };
        let alike =
            matches!((self.settings(), other.settings()), (Ok(own), Ok(other)) if own.shares_launches_with(&other));
        alike && frame(self) == frame(other)
    }

    /// Every key with its value, so that the text alone repeats the run.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a checked config has only what TOML can hold")
    }

    /// The values of the keys that a checkpoint's counts, episodes, moments and weights depend on. Those of the model
    /// are left out where they have their defaults.
    pub(crate) fn fixed_keys(&self) -> BTreeMap<String, String> {
        let mut fixed = BTreeMap::new();
        let mut fix = |key: &str, value: String| fixed.insert(key.to_owned(), value);
        fix("algo", self.algo.name().into());
        fix("rollout.envs", self.rollout.envs.0.to_string());
        fix("rollout.steps", self.rollout.steps.0.to_string());
        if self.algo == Algo::FdualQ {
            fix("q.buffer", self.q.buffer.0.to_string());
        } else if self.rollout.keep.0 > 1 {
            fix("rollout.keep", self.rollout.keep.0.to_string());
        }
        if self.model.activation != Activation::default() {
            fix("model.activation", self.model.activation.name());
        }
        if self.model.normalise {
            fix("model.normalise", true.to_string());
        }
        for (key, chosen) in self.model.chosen_keys() {
            fix(key, format!("{chosen:?}"));
        }
        // The robot's file moves with the run.
        for (option, value) in self.env.options.iter().filter(|(option, _)| *option != "xml_file") {
            fix(&format!("env.{option}"), value.to_string());
        }
        fixed
    }

    /// The first key whose values differ.
    pub(crate) fn difference(&self, other: &Self) -> Option<String> {
        let [own, other] =
            [self, other].map(|config| Layer::parse(&config.to_toml(), "").expect("it was just written"));
        own.difference(&other)
    }

    /// The steps of one iteration.
    pub fn batch(&self) -> u64 {
        self.rollout.envs.0 * self.rollout.steps.0
    }

    /// Whole iterations, so a run may go past `steps` by less than one batch.
    pub fn iterations(&self) -> u64 {
        self.steps.0.div_ceil(self.batch())
    }

    /// The share of its learning rate that an iteration uses.
    pub fn schedule(&self, iteration: u64) -> f64 {
        match self.update.schedule {
            Schedule::Linear => 1.0 - iteration as f64 / self.iterations() as f64,
            Schedule::Constant | Schedule::Adaptive => 1.0,
        }
    }

    /// An iteration's learning rate. Under the adaptive schedule, this is only the rate that the run starts from.
    pub fn learning_rate(&self, iteration: u64) -> f64 {
        self.update.learning_rate * self.schedule(iteration)
    }

    /// The settings and the seed, for a learner that is given [`Config::schedule`] as its learning rate.
    pub fn agent(&self) -> Result<(Settings, u64), ConfigError> {
        Ok((Settings { rate_factor: self.update.learning_rate, ..self.settings()? }, self.seed))
    }

    /// The default settings with this config's networks, which is all that it takes to act.
    pub(crate) fn model_settings(&self) -> Settings {
        let model = &self.model;
        let widths = |layers: &Vec<Count>| layers.iter().map(|&width| width.into()).collect();
        Settings {
            hidden: widths(&model.hidden),
            critic_hidden: model.critic_hidden.as_ref().map(widths),
            nonlinearity: Nonlinearity { activation: model.activation, normalise: model.normalise },
            precision: model.precision,
            initial_log_std: model.log_std,
            ..Settings::default()
        }
    }

    fn constraint(&self) -> Result<Constraint, ConfigError> {
        match (self.objective.epsilon, self.objective.temperature) {
            (Some(epsilon), None) => Ok(Constraint::Bound(epsilon)),
            (None, Some(temperature)) => Ok(Constraint::Temperature(temperature)),
            _ => Err(invalid("objective.epsilon", "set either this or `objective.temperature`")),
        }
    }

    pub fn dual_problem(&self) -> Result<DualProblem, ConfigError> {
        let missing =
            || invalid("objective.divergence", "only the Rust program that defines it can train with a custom one");
        let divergence = Divergence::of(self.objective.divergence.0.ok_or_else(missing)?, self.objective.max_weight)
            .map_err(|error| invalid("objective.divergence", error))?;
        Ok(DualProblem { divergence, constraint: self.constraint()? })
    }

    /// The batches that an iteration fits, where the algorithm keeps batches at all.
    fn kept_batches(&self) -> u64 {
        if self.algo == Algo::FdualQ { 1 } else { self.rollout.keep.0 }
    }

    /// The epochs of an iteration, and the minibatches of each.
    fn passes(&self) -> Passes {
        match self.algo {
            Algo::FdualQ => {
                Passes { epochs: 1, minibatches: (self.batch() * self.q.reuse.0).div_ceil(self.q.minibatch.0) }
            }
            _ => Passes { epochs: self.update.epochs.0, minibatches: self.update.minibatches.0 },
        }
    }

    fn action_values(&self) -> ActionValues {
        let q = &self.q;
        ActionValues {
            buffer: q.buffer.into(),
            reuse: q.reuse.into(),
            recency: q.recency,
            lookahead: q.lookahead.into(),
            actions: q.actions.into(),
            pessimism: q.pessimism,
            follow: q.follow,
            actor_rate: q.actor_rate,
            narrowing: (self.model.log_std - q.final_log_std).max(0.0) / self.iterations() as f64,
            final_log_std: q.final_log_std,
        }
    }

    /// Checks every value, and gives the learner's part.
    pub fn settings(&self) -> Result<Settings, ConfigError> {
        self.check()?;
        let objective = &self.objective;
        Ok(Settings {
            algorithm: match self.algo {
                Algo::Fdual => Algorithm::FDual(self.dual_problem()?),
                Algo::FdualQ => Algorithm::FDualQ(self.dual_problem()?, self.action_values()),
                Algo::Ppo => Algorithm::Ppo { clip: objective.clip },
                Algo::Msa | Algo::A2c => Algorithm::AdvantageWeighted,
                Algo::EpisodicReps => return Err(invalid("algo", "episodic-reps trains no networks")),
            },
            criterion: objective.setting,
            critic: objective.critic,
            control_variate: objective.control_variate,
            envs: self.rollout.envs.into(),
            steps: self.rollout.steps.into(),
            keep: self.kept_batches() as usize,
            epochs: self.passes().epochs as usize,
            minibatches: self.passes().minibatches as usize,
            gae: Gae { discount: objective.gamma, trace_decay: objective.gae_lambda },
            entropy_bonus: objective.entropy_bonus,
            shaping: self.shaping.clone(),
            max_gradient_norm: self.update.max_gradient_norm,
            target_kl: (self.update.schedule == Schedule::Adaptive).then_some(self.update.target_kl),
            evaluation_episodes: self.eval.episodes.into(),
            ..self.model_settings()
        })
    }
}
