//! The objects of `fdual/_host.py`, as the trainer's host.

use fdual_envs::{BoxSpace, RecordedTask};
use fdual_learner::Observations;
use fdual_train::{Env, Host, HostEnvs, HostError, HostShape, HostStep, InfoEntry, ObservationKeys, Picture};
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

    fn records(&self, name: &str) -> bool {
        Python::attach(|py| self.0.bind(py).call_method1("records", (name,))?.is_truthy()).unwrap_or(false)
    }

    fn record(&self, env: &Env) -> Result<RecordedTask, HostError> {
        let record = |py: Python| -> PyResult<RecordedTask> {
            let recorded = self.0.bind(py).call_method1("record", (&env.name, env.options.to_string()))?;
            Ok(recorded.extract::<crate::tasks::RecordedTask>()?.0)
        };
        Ok(Python::attach(record)?)
    }

    fn open(&self, env: &Env, count: usize, keys: &ObservationKeys) -> Result<Box<dyn HostEnvs>, HostError> {
        let open = |py: Python| -> PyResult<PythonEnvs> {
            let arguments = (&env.name, env.options.to_string(), count, &keys.policy, &keys.critic);
            let object = self.0.bind(py).call_method1("open", arguments)?;
            let shape = HostShape {
                count: object.getattr("count")?.extract()?,
                observations: Observations {
                    policy: object.getattr("policy_size")?.extract()?,
                    critic: object.getattr("critic_size")?.extract()?,
                },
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
            let step = envs.call_method1("step", (array(envs.py(), actions)?,))?;
            let entry = |(name, array): (String, Array)| Ok(InfoEntry { name, values: values(&array)? });
            let info: Vec<(String, Array)> = step.getattr("info")?.extract()?;
            Ok(HostStep {
                observations: values(&step.getattr("observations")?)?,
                final_observations: values(&step.getattr("final_observations")?)?,
                rewards: values(&step.getattr("rewards")?)?,
                terminated: flags(&step.getattr("terminated")?)?,
                truncated: flags(&step.getattr("truncated")?)?,
                info: info.into_iter().map(entry).collect::<PyResult<_>>()?,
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

    fn picture(&mut self) -> Result<Picture, HostError> {
        let (rgb, height, width, step_seconds) = self.with(|envs| envs.call_method0("picture")?.extract())?;
        Ok(Picture { rgb, size: fdual_render::Size { width, height }, step_seconds })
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
