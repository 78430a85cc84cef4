//! The objects of `fdual/_host.py`, as the trainer's host.

use fdual_envs::BoxSpace;
use fdual_train::{Env, Host, HostEnvs, HostError, HostShape, HostStep};
use pyo3::prelude::*;

use crate::arrays::{Array, array, flags, values};

pub struct PythonHost(pub Py<PyAny>);

struct PythonEnvs {
    object: Py<PyAny>,
    shape: HostShape,
}

impl Host for PythonHost {
    fn has(&self, name: &str) -> bool {
        Python::attach(|py| self.0.bind(py).call_method1("has", (name,))?.is_truthy()).unwrap_or(false)
    }

    fn open(&self, env: &Env, count: usize) -> Result<Box<dyn HostEnvs>, HostError> {
        let open = |py: Python| -> PyResult<PythonEnvs> {
            let object = self.0.bind(py).call_method1("open", (&env.name, env.options.to_string(), count))?;
            let shape = HostShape {
                count: object.getattr("count")?.extract()?,
                observations: object.getattr("observations")?.extract()?,
                action_space: BoxSpace { bounds: object.getattr("action_bounds")?.extract()? },
                max_episode_steps: object.getattr("max_episode_steps")?.extract()?,
                restarts_some: object.getattr("resets_some")?.extract()?,
                entries: object.getattr("entries")?.extract()?,
                resets_late: object.getattr("resets_late")?.extract()?,
                shared: object.getattr("shared")?.extract()?,
                spaces: object.getattr("spaces")?.extract()?,
            };
            Ok(PythonEnvs { object: object.unbind(), shape })
        };
        Ok(Box::new(Python::attach(open)?))
    }
}

impl PythonEnvs {
    fn with<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T, HostError> {
        Ok(Python::attach(|py| call(self.object.bind(py)))?)
    }
}

impl HostEnvs for PythonEnvs {
    fn shape(&self) -> &HostShape {
        &self.shape
    }

    fn reset(&mut self, seed: u64) -> Result<Vec<f32>, HostError> {
        self.with(|envs| values(&envs.call_method1("reset", (seed,))?))
    }

    fn step(&mut self, actions: &[f32]) -> Result<HostStep, HostError> {
        self.with(|envs| {
            let [observations, finals, rewards, terminated, truncated]: [Array; 5] =
                envs.call_method1("step", (array(envs.py(), actions)?,))?.extract()?;
            Ok(HostStep {
                observations: values(&observations)?,
                final_observations: values(&finals)?,
                rewards: values(&rewards)?,
                terminated: flags(&terminated)?,
                truncated: flags(&truncated)?,
            })
        })
    }

    fn restart(&mut self, which: &mut [bool]) -> Result<Vec<f32>, HostError> {
        self.with(|envs| {
            let [observations, restarted]: [Array; 2] =
                envs.call_method1("restart", (array(envs.py(), which)?,))?.extract()?;
            which.copy_from_slice(&flags(&restarted)?);
            values(&observations)
        })
    }
}

impl Drop for PythonEnvs {
    fn drop(&mut self) {
        Python::attach(|py| {
            if let Err(error) = self.object.call_method0(py, "close") {
                error.write_unraisable(py, Some(self.object.bind(py)));
            }
        });
    }
}
