//! Comparisons.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use fdual_train::{Comparison, GridEvent};
use pyo3::prelude::*;

use crate::errors::{invalid, raised};
use crate::host::PythonHost;
use crate::threads::detach;

/// The fields of a [`Comparison`], as attributes of a Python object.
#[derive(FromPyObject)]
pub struct Study {
    tasks: Vec<String>,
    algos: Vec<String>,
    seeds: u64,
    assignments: Vec<String>,
    out: PathBuf,
    host: Py<PyAny>,
}

/// Runs a comparison, and returns its table and its results as JSON. There are none if it was stopped.
///
/// `observe` gets the title, the steps and the total steps of the runs in training, and stops them by returning true.
/// An exception that it raises stops them too, and is then raised here.
#[pyfunction]
pub fn compare(py: Python, study: Study, observe: Py<PyAny>) -> PyResult<Option<(String, String)>> {
    let Study { tasks, algos, seeds, assignments, out, host } = study;
    let comparison = Comparison { tasks, algos, seeds, assignments, out, host: Some(Arc::new(PythonHost(host))) };
    let mut title = String::new();
    let mut failure = None;
    let tell = |event: GridEvent| {
        let progress = match event {
            GridEvent::Starting { configs, progress, .. } => {
                title = format!("{} with {}", configs[0].env.name, configs[0].algo.name());
                progress
            }
            GridEvent::Advanced(runs) => &runs[0],
        };
        let stops =
            Python::attach(|py| observe.bind(py).call1((&title, progress.steps, progress.total_steps))?.is_truthy());
        match stops.map_err(|error| failure = Some(error)) {
            Ok(false) => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    };
    let results = detach(py, || comparison.run(tell)).map_err(raised)?;
    failure.map_or(Ok(()), Err)?;
    results.map(|results| Ok((results.to_string(), serde_json::to_string(&results).map_err(invalid)?))).transpose()
}
