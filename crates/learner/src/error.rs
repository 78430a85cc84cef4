use fdual_envs::EnvError;
use fdual_model::Architecture;
use fdual_runtime::{PlanError, RuntimeError};

/// Why training cannot start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LearnerError {
    #[error("{name} must be in {low}..={high}, but is {value}")]
    Range { name: &'static str, value: usize, low: usize, high: usize },
    #[error("the saved {what} has {found}, but this run needs {expected}")]
    Shape { what: &'static str, found: Architecture, expected: Architecture },
    #[error("agents that share launches may differ only in their seeds and scalar settings")]
    Unlike,
    #[error("action values are discounted, have fixed targets, and take a buffer in place of kept batches")]
    NotForActionValues,
    #[error("`shaping.{name}` must be 0, since the task has no such term on the device; it has {known:?}")]
    UnknownTerm { name: String, known: Vec<String> },
    #[error("the update is no longer finite: NaN or infinity in {0}")]
    NotFinite(String),
    #[error(transparent)]
    Task(#[from] EnvError),
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
}

impl From<PlanError> for LearnerError {
    fn from(error: PlanError) -> Self {
        Self::Runtime(error.into())
    }
}

pub(crate) fn within(name: &'static str, value: usize, low: usize, high: usize) -> Result<(), LearnerError> {
    if (low..=high).contains(&value) { Ok(()) } else { Err(LearnerError::Range { name, value, low, high }) }
}
