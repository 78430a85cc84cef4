//! Training, resuming and evaluating. All of it runs with the GIL released.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use fdual_learner::Gpu;
use fdual_train::{Config, Host, SavedRun, Setup, TrainError, Which};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

use crate::errors::{invalid, raised};
use crate::host::PythonHost;
use crate::threads::detach;

fn shared(host: Py<PyAny>) -> Option<Arc<dyn Host>> {
    Some(Arc::new(PythonHost(host)))
}

pub fn which(best: bool) -> Which {
    if best { Which::Best } else { Which::Last }
}

#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>, host: Py<PyAny>) -> u8 {
    detach(py, || fdual_train::cli::main(arguments, shared(host)))
}

/// Every key, as TOML.
#[pyfunction]
pub fn config(target: PathBuf, assignments: Vec<String>, host: Py<PyAny>) -> PyResult<String> {
    Ok(Config::for_target(&target, &assignments, Some(&PythonHost(host))).map_err(raised)?.to_toml())
}

/// Each episode's return. `env` names an environment to play in place of the run's own.
#[pyfunction]
pub fn evaluate(
    py: Python,
    run: PathBuf,
    env: Option<String>,
    assignments: Vec<String>,
    best: bool,
    host: Py<PyAny>,
) -> PyResult<Vec<f32>> {
    let host = Arc::new(PythonHost(host));
    let open = || match env {
        Some(name) => SavedRun::open_elsewhere(&run, &assignments, &name, host),
        None => SavedRun::open_hosted(&run, &assignments, Some(host)),
    };
    let evaluation = detach(py, || open()?.evaluate(which(best))).map_err(raised)?;
    if evaluation.blow_ups.blown > 0 {
        warn(py, &evaluation.blow_ups.to_string())?;
    }
    Ok(evaluation.returns)
}

fn warn(py: Python, message: &str) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(message)?, 1)
}

/// The index and the PCI address of each hardware GPU.
#[pyfunction]
pub fn gpus(py: Python) -> Vec<(usize, Option<String>)> {
    detach(py, || {
        Gpu::all().iter().filter(|gpu| !gpu.is_software()).map(|gpu| (gpu.index, gpu.pci_address())).collect()
    })
}

/// A run in training. It holds the run's folder until it is summarised or closed.
#[pyclass(frozen)]
pub struct Trainer {
    inner: Mutex<Option<fdual_train::Trainer>>,
    #[pyo3(get)]
    folder: PathBuf,
}

impl Trainer {
    fn make(py: Python, make: impl FnOnce() -> Result<fdual_train::Trainer, TrainError> + Send) -> PyResult<Self> {
        let trainer = detach(py, make).map_err(raised)?;
        for fault in &trainer.placement().faults {
            warn(py, fault)?;
        }
        Ok(Self { folder: trainer.folder().into(), inner: Mutex::new(Some(trainer)) })
    }

    fn with<T: Send>(
        &self,
        py: Python,
        act: impl FnOnce(&mut fdual_train::Trainer) -> Result<T, TrainError> + Send,
    ) -> PyResult<T> {
        detach(py, || act(self.inner.lock().map_err(invalid)?.as_mut().ok_or_else(closed)?).map_err(raised))
    }

    fn take(&self) -> Option<fdual_train::Trainer> {
        self.inner.lock().ok()?.take()
    }
}

fn closed() -> PyErr {
    invalid("this trainer is closed")
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(
        py: Python,
        target: PathBuf,
        assignments: Vec<String>,
        out: Option<PathBuf>,
        init: Option<PathBuf>,
        host: Py<PyAny>,
    ) -> PyResult<Self> {
        Self::make(py, || {
            let host = PythonHost(host);
            let init: Option<&Path> = init.as_deref();
            let config = Config::for_target(&target, &[Config::inherited(init)?, assignments].concat(), Some(&host))?;
            fdual_train::Trainer::new(config, Setup { out: out.as_deref(), init, task: None, host: Some(&host) })
        })
    }

    #[staticmethod]
    fn resume(py: Python, run: PathBuf, assignments: Vec<String>, host: Py<PyAny>) -> PyResult<Self> {
        Self::make(py, || fdual_train::Trainer::resume(SavedRun::open_hosted(&run, &assignments, shared(host))?))
    }

    fn finished(&self, py: Python) -> PyResult<bool> {
        self.with(py, |trainer| Ok(trainer.finished()))
    }

    /// Iterates at least once, until the time is up or an evaluation has been made. Returns whether one has.
    fn advance(&self, py: Python, seconds: f64) -> PyResult<bool> {
        let start = Instant::now();
        self.with(py, |trainer| {
            loop {
                trainer.advance()?;
                let evaluated = trainer.progress().eval_return.is_some();
                if evaluated || trainer.finished() || start.elapsed().as_secs_f64() >= seconds {
                    return Ok(evaluated);
                }
            }
        })
    }

    /// The steps taken, the steps planned, and the curves' latest values.
    fn metrics(&self, py: Python) -> PyResult<(u64, u64, BTreeMap<String, f64>)> {
        self.with(py, |trainer| {
            Ok((trainer.progress().steps, trainer.progress().total_steps, trainer.metrics()?.clone()))
        })
    }

    fn checkpoint(&self, py: Python) -> PyResult<()> {
        self.with(py, fdual_train::Trainer::checkpoint)
    }

    /// Ends the run, and returns its summary as JSON.
    fn summarise(&self, py: Python) -> PyResult<String> {
        let summary = detach(py, || self.take().ok_or_else(closed)?.summarise().map_err(raised))?;
        summary.blow_up_note().map_or(Ok(()), |note| warn(py, &note))?;
        serde_json::to_string(&summary).map_err(invalid)
    }

    fn close(&self, py: Python) {
        detach(py, || drop(self.take()));
    }
}
