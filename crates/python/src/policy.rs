//! A saved policy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fdual_learner::{Controller, Device};
use fdual_model::Actor;
use fdual_train::cli::{OutputKind, write_output};
use fdual_train::load_policy;
use pyo3::prelude::*;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::arrays::{Array, array, values};
use crate::errors::{invalid, raised};
use crate::runs::which;

/// The contents of the file of a run's last or best policy.
#[pyfunction]
pub fn read_policy(run: PathBuf, best: bool) -> PyResult<Vec<u8>> {
    Ok(load_policy(&run, which(best)).map_err(raised)?.to_bytes())
}

/// The metadata of a run's ONNX file.
#[pyfunction]
pub fn deployment(run: PathBuf) -> PyResult<BTreeMap<String, String>> {
    fdual_train::deployment(&run).map_err(raised)
}

#[pyclass(module = "fdual._native")]
pub struct Policy {
    actor: Actor,
    controller: Controller,
    rng: Xoshiro256PlusPlus,
}

#[pymethods]
impl Policy {
    /// `file` is as [`read_policy`] gives it.
    #[new]
    fn new(file: &[u8], seed: u64) -> PyResult<Self> {
        let actor = Actor::from_bytes(file, Path::new("the policy"), &Device::Cpu.for_tensors()).map_err(raised)?;
        Ok(Self { controller: Controller::new(&actor), actor, rng: Xoshiro256PlusPlus::seed_from_u64(seed) })
    }

    fn __getnewargs__(&self) -> (Vec<u8>, u64) {
        (self.actor.to_bytes(), 0)
    }

    fn __getstate__(&self) -> PyResult<String> {
        serde_json::to_string(&self.rng).map_err(invalid)
    }

    fn __setstate__(&mut self, rng: &str) -> PyResult<()> {
        self.rng = serde_json::from_str(rng).map_err(invalid)?;
        Ok(())
    }

    /// The size of an observation, and that of an action.
    fn sizes(&self) -> [usize; 2] {
        let network = self.controller.architecture();
        [network.inputs(), network.outputs()]
    }

    fn act<'py>(&mut self, observations: &Array<'py>, deterministic: bool) -> PyResult<Array<'py>> {
        let Self { controller, rng, .. } = self;
        let rows = values(observations)?;
        if let Some(index) = rows.iter().position(|value: &f32| value.is_nan()) {
            return Err(invalid(format!(
                "observation[{}] is not a number",
                index % controller.architecture().inputs()
            )));
        }
        let actions = if deterministic { controller.means(&rows) } else { controller.sample(&rows, rng) };
        array(observations.py(), &controller.bounded(&actions))
    }

    fn export(&self, path: PathBuf, metadata: BTreeMap<String, String>) -> PyResult<()> {
        write_output(&path, OutputKind::Onnx, &self.actor.to_onnx_with(&metadata)).map_err(invalid)
    }
}
