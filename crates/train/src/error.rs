use std::path::{Path, PathBuf};

use fdual_learner::LearnerError;

use crate::config::ConfigError;

/// Why a run could not start or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}{advice}", advice = advice(.0))]
    Learner(LearnerError),
    #[error(transparent)]
    Model(#[from] fdual_model::FileError),
    #[error("no GPU was found; install a Vulkan driver, or use `--device cpu`")]
    NoGpu,
    #[error("there is no gpu:{index}; the last is gpu:{last} (see `train devices`)")]
    NoSuchGpu { index: usize, last: usize },
    #[error("{} already has files in it, and a run never overwrites; choose another folder", .0.display())]
    Occupied(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
}

impl From<LearnerError> for TrainError {
    fn from(error: LearnerError) -> Self {
        Self::Learner(error)
    }
}

fn advice(error: &LearnerError) -> &'static str {
    match error {
        LearnerError::Memory { .. } => "; lower `rollout.envs`, `rollout.steps` or `model.hidden`",
        LearnerError::Width { .. } => "; lower `model.hidden`, or use `--device cpu`",
        LearnerError::NotFinite(_) => "; try a lower `update.learning_rate`",
        LearnerError::Range { .. } | LearnerError::Gpu(_) => "",
    }
}

/// For `map_err`.
pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> TrainError {
    move |cause| TrainError::Write { path: path.into(), cause }
}
