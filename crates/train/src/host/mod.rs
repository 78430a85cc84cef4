//! Environments that another language steps, such as Gymnasium's.

mod collector;
mod evaluation;
mod filming;
mod info;
mod method;
mod stagger;

use std::borrow::Cow;
use std::path::Path;

use fdual_envs::{BoxSpace, RecordedTask};
use fdual_learner::Observations;
use fdual_render::Size;

pub(crate) use self::evaluation::evaluate;
pub(crate) use self::filming::film;
pub use self::info::InfoEntry;
pub(crate) use self::method::Hosted;
use crate::config::{Config, Env};
use crate::error::TrainError;
use crate::folder;

/// Whatever an environment raised. It comes back unchanged, in [`TrainError::Host`](crate::TrainError::Host).
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// Makes the environments that are not built in.
pub trait Host: Send + Sync {
    fn has(&self, name: &str) -> bool;

    /// Makes so many environments. A host that has only one set gives that, whatever the count.
    fn open(&self, env: &Env, count: usize, keys: &ObservationKeys) -> Result<Box<dyn HostEnvs>, HostError>;

    /// Whether a name that it has is that of a task to be recorded. Such a task is never opened.
    fn records(&self, _name: &str) -> bool {
        false
    }

    /// Records a task, with the options as its [`arguments`](fdual_envs::TaskRecord::arguments).
    fn record(&self, env: &Env) -> Result<RecordedTask, HostError> {
        Err(format!("`{}` cannot be recorded", env.name).into())
    }
}

/// The parts of an observation that each network is to see, where they are not all.
#[derive(Clone, Debug, Default)]
pub struct ObservationKeys {
    pub policy: Option<Vec<String>>,
    pub critic: Option<Vec<String>>,
}

impl ObservationKeys {
    pub(crate) fn of(config: &Config) -> Self {
        Self { policy: config.model.policy_keys.clone(), critic: config.model.critic_keys.clone() }
    }
}

/// What is known of a host's environments once they are open.
#[derive(Clone, Debug)]
pub struct HostShape {
    pub count: usize,
    pub observations: Observations,
    pub action_space: BoxSpace,
    /// The time limit, where the environment declares one.
    pub max_episode_steps: Option<u64>,
    /// Whether [`HostEnvs::restart`] leaves alone the environments that it is not asked for.
    pub restarts_some: bool,
    /// Whether an environment spends the step after an episode's end on its reset, as in Gymnasium's `NEXT_STEP` mode.
    pub resets_late: bool,
    /// Whether every [`Host::open`] gives these same environments.
    pub shared: bool,
    /// What the host needs to turn the policy's flat rows back into its own shapes. A run keeps it as `spaces.json`.
    pub spaces: String,
    /// The name of each entry of a flat observation, as in `observation["range"][2]`.
    pub entries: Vec<String>,
}

impl HostShape {
    /// The policy's part of each row of observations.
    fn for_policy<'a>(&self, rows: &'a [f32]) -> Cow<'a, [f32]> {
        if self.observations.critic.is_none() {
            return rows.into();
        }
        rows.chunks_exact(self.observations.total()).flat_map(|row| &row[..self.observations.policy]).copied().collect()
    }

    /// The first value of a step that is not a number or is too large, in words. The bound is that of the built-in
    /// tasks, within which the normaliser's squares stay finite.
    fn blown_value(&self, observation: &[f32], reward: f32) -> Option<String> {
        let is_sound = |value: &f32| f64::from(value.abs()) < fdual_envs::DIVERGED;
        let entry = observation.iter().position(|value| !is_sound(value)).map(|index| self.entries[index].clone());
        entry.or_else(|| (!is_sound(&reward)).then(|| "the reward".into()))
    }
}

/// Refuses a host's spaces, if there are any, where they are not those that a run was trained on.
pub(crate) fn check_spaces(run: &Path, spaces: Option<&str>) -> Result<(), TrainError> {
    match (std::fs::read_to_string(run.join(folder::SPACES)), spaces) {
        (Ok(expected), Some(found)) if expected != found => {
            Err(TrainError::OtherSpaces { path: run.into(), found: found.into(), expected })
        }
        _ => Ok(()),
    }
}

/// One step of all environments. Arrays hold a row for each.
pub struct HostStep {
    /// What to act on next.
    pub observations: Vec<f32>,
    /// What the step led to, before any reset.
    pub final_observations: Vec<f32>,
    pub rewards: Vec<f32>,
    pub terminated: Vec<bool>,
    pub truncated: Vec<bool>,
    /// The numbers in the step's `info`.
    pub info: Vec<InfoEntry>,
}

/// How an environment looks at one moment.
pub struct Picture {
    /// Three bytes for each pixel, by rows.
    pub rgb: Vec<u8>,
    pub size: Size,
    /// The seconds that a step stands for.
    pub step_seconds: f64,
}

/// Environments that reset themselves when an episode ends.
pub trait HostEnvs: Send {
    fn shape(&self) -> &HostShape;

    /// Starts new episodes and returns their observations.
    fn reset(&mut self, seed: u64) -> Result<Vec<f32>, HostError>;

    fn step(&mut self, actions: &[f32]) -> Result<HostStep, HostError>;

    /// Starts new episodes at least where `which` is true, marks any others that had to start too, and returns every
    /// environment's observation.
    fn restart(&mut self, which: &mut [bool]) -> Result<Vec<f32>, HostError>;

    /// Draws the first environment, which was opened with the option `render_mode = "rgb_array"`.
    fn picture(&mut self) -> Result<Picture, HostError> {
        Err("this environment cannot be drawn".into())
    }
}
