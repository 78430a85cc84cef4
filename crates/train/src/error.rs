use std::path::{Path, PathBuf};

use fdual_envs::{EnvError, TaskShape};
use fdual_learner::{BlowUps, Evaluation, LearnerError, RuntimeError};
use fdual_model::FileError;

use crate::config::ConfigError;
use crate::host::HostError;

/// Why a run could not start or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}{advice}", advice = advice(.0))]
    Learner(LearnerError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Exact(#[from] fdual_exact::ExactError),
    #[error("the environment failed: {0}")]
    Host(HostError),
    #[error("after a reset, the environment's {0} was not a number or passed 1e10")]
    UnsoundReset(String),
    #[error("{0}{remedy}", remedy = remedy_for(.0))]
    BlownUp(BlowUps),
    #[error("an episode of the evaluation had not ended after {0} steps; give the environment a `TimeLimit`")]
    Endless(u64),
    #[error("every run of the search's final check failed; train its config alone to see why")]
    NothingFound,
    #[error("`{0}` is not built in, so its run needs the program that has it; the Python package has Gymnasium's ids")]
    Foreign(String),
    #[error("no GPU was found; install a Vulkan driver, or use `--device cpu`")]
    NoGpu,
    #[error("there is no gpu:{index}; the last is gpu:{last} (see `train devices`)")]
    NoSuchGpu { index: usize, last: usize },
    #[error(
        "{device} failed its check: {fault}; update its driver or use `--device cpu` (`train devices --check` checks again)"
    )]
    FaultyGpu { device: String, fault: String },
    #[error("the matrix units of {device} failed their check: {fault}; use `--set model.precision=float32`")]
    FaultyMatrixUnits { device: String, fault: String },
    #[error("{} already has files in it, and a run never overwrites; choose another folder", .0.display())]
    Occupied(PathBuf),
    #[error("{} holds a run with another `{key}`, and a run never overwrites; choose another folder", path.display())]
    OtherRun { path: PathBuf, key: String },
    #[error("`{key}` is not what the run in {} was trained with; put it back, or start from this run with `--init`", path.display())]
    ChangedKey { path: PathBuf, key: String },
    #[error("the environment's spaces are {found}, but the run in {} was trained on {expected}", path.display())]
    OtherSpaces { path: PathBuf, found: String, expected: String },
    #[error("another process is training in {}", .0.display())]
    Busy(PathBuf),
    #[error("{} is not a run folder: it has no config.toml", .0.display())]
    NotARun(PathBuf),
    #[error("{} does not exist; the run has not saved it yet", .0.display())]
    NoPolicy(PathBuf),
    #[error("the run has taken {taken} steps already, so `--steps` must be more than that, not {wanted}")]
    Shortened { taken: u64, wanted: u64 },
    #[error("episodic-reps has an open-loop plan and no networks, so there are none to export or start from")]
    OpenLoop,
    #[error("{0} cannot be drawn")]
    NoScene(String),
}

impl TrainError {
    /// Whether a run's own settings have led it here, so that other runs have no reason to stop.
    pub(crate) fn is_of_the_run_alone(&self) -> bool {
        matches!(self, Self::BlownUp(_) | Self::Learner(LearnerError::NotFinite(_)))
    }

    /// Whether fewer runs at once might fit.
    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Learner(LearnerError::Runtime(error)) if error.is_out_of_memory())
    }
}

impl From<EnvError> for TrainError {
    fn from(error: EnvError) -> Self {
        Self::Config(error.into())
    }
}

impl From<LearnerError> for TrainError {
    fn from(error: LearnerError) -> Self {
        Self::Learner(error)
    }
}

impl From<RuntimeError> for TrainError {
    fn from(error: RuntimeError) -> Self {
        Self::Learner(error.into())
    }
}

/// What the user can do about an error, as a clause to follow it.
fn advice(error: &LearnerError) -> &'static str {
    match error {
        LearnerError::Runtime(error) if error.is_out_of_memory() => {
            "; lower `rollout.envs`, `rollout.steps` or `model.hidden`"
        }
        LearnerError::Runtime(RuntimeError::Width { .. }) => {
            "; lower `model.hidden` or `model.critic_hidden`, or use `--device cpu`"
        }
        LearnerError::Runtime(RuntimeError::Gpu(_)) => "; `train resume` carries on from the last checkpoint",
        LearnerError::NotFinite(_) => "; try a lower `update.learning_rate`",
        _ => "",
    }
}

/// Turns a failure to write this path into an error that names it.
pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> TrainError {
    move |cause| FileError::Write { path: path.into(), cause }.into()
}

/// What to do about episodes that blew up. The words for too few contact slots have their own remedy.
fn remedy_for(blow_ups: &BlowUps) -> &'static str {
    match blow_ups.value.as_deref() {
        Some(TaskShape::OUT_OF_SLOTS) => "",
        _ => "; mend the environment, or give a robot a shorter timestep, more armature or weaker actuators",
    }
}

/// An evaluation in which many episodes blew up has no score.
pub(crate) fn scored(evaluation: Evaluation) -> Result<Evaluation, TrainError> {
    if evaluation.blow_ups.are_many() { Err(TrainError::BlownUp(evaluation.blow_ups)) } else { Ok(evaluation) }
}
