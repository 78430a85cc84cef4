//! A saved policy.

use std::path::PathBuf;

use fdual_learner::Controller;
use fdual_train::cli::{OutputKind, write_output};
use fdual_train::load_policy;
use pyo3::prelude::*;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::arrays::{Array, array, values};
use crate::errors::{invalid, raised};
use crate::runs::which;

#[pyclass]
pub struct Policy {
    controller: Controller,
    rng: Xoshiro256PlusPlus,
    onnx: Vec<u8>,
}

#[pymethods]
impl Policy {
    #[new]
    fn new(run: PathBuf, best: bool, seed: u64) -> PyResult<Self> {
        let actor = load_policy(&run, which(best)).map_err(raised)?;
        Ok(Self {
            controller: Controller::new(&actor),
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            onnx: actor.to_onnx(),
        })
    }

    /// Of an observation, and of an action.
    fn sizes(&self) -> [usize; 2] {
        self.controller.sizes()
    }

    fn act<'py>(&mut self, observations: &Array<'py>, deterministic: bool) -> PyResult<Array<'py>> {
        let (Self { controller, rng, .. }, rows) = (self, values(observations)?);
        if let Some(index) = rows.iter().position(|value: &f32| value.is_nan()) {
            return Err(invalid(format!("observation[{}] is not a number", index % controller.sizes()[0])));
        }
        let actions = if deterministic { controller.means(&rows) } else { controller.sample(&rows, rng) };
        array(observations.py(), &controller.bounded(&actions))
    }

    fn export(&self, path: PathBuf) -> PyResult<()> {
        write_output(&path, OutputKind::Onnx, &self.onnx).map_err(invalid)
    }
}
