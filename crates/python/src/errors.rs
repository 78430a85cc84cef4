//! The libraries' errors as Python's exceptions.

use fdual_learner::{LearnerError, RuntimeError};
use fdual_model::FileError;
use fdual_train::{ConfigError, TrainError};
use pyo3::PyErr;
use pyo3::exceptions::{PyFileExistsError, PyFileNotFoundError, PyOSError, PyRuntimeError, PyValueError};

pyo3::create_exception!(fdual, TaskError, PyValueError, "A mistake in a task or a divergence that is being recorded.");

pub fn mistake(error: impl ToString) -> PyErr {
    TaskError::new_err(error.to_string())
}

pub fn invalid(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// An environment's own exception goes on as it was, with its traceback.
pub fn raised(error: impl Into<TrainError>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        TrainError::Host(cause) | TrainError::Config(ConfigError::Host(cause)) => {
            cause.downcast().map_or_else(|_| PyRuntimeError::new_err(message), |cause| *cause)
        }
        TrainError::Occupied(_) => PyFileExistsError::new_err(message),
        TrainError::NotARun(_) | TrainError::NoPolicy(_) => PyFileNotFoundError::new_err(message),
        TrainError::File(FileError::Read { .. } | FileError::Write { .. })
        | TrainError::Config(ConfigError::Read { .. }) => PyOSError::new_err(message),
        TrainError::Learner(
            LearnerError::Runtime(RuntimeError::Gpu(_) | RuntimeError::Forked) | LearnerError::NotFinite(_),
        )
        | TrainError::UnsoundReset(_)
        | TrainError::BlownUp(_)
        | TrainError::NoGpu
        | TrainError::FaultyGpu { .. }
        | TrainError::FaultyMatrixUnits { .. }
        | TrainError::Busy(_) => PyRuntimeError::new_err(message),
        _ => invalid(message),
    }
}
