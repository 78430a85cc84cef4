//! The native tasks, stepped from Python.

use std::sync::{Mutex, MutexGuard};

use fdual_envs::{EnvError, SavedEpisodes, Task, VectorEnv, VectorStep};
use fdual_learner::{Device, DeviceEnvs, Gpu, Precision, Settings, Workload, check_host_memory};
use fdual_train::DeviceChoice;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::arrays::{Array, array, values};
use crate::errors::{invalid, raised};
use crate::tasks::RecordedTask;
use crate::threads::detach;

/// `auto` chooses the device as if the environments were going to be stepped so many times.
const ASSUMED_STEPS: u64 = 100_000;

#[pyfunction]
pub fn task_names() -> Vec<&'static str> {
    fdual_envs::names().chain(fdual_envs::names_needing_a_file()).collect()
}

enum Simulator {
    Cpu(Box<VectorEnv>),
    Gpu(Box<DeviceEnvs>),
}

/// What changes from call to call.
struct Stepping {
    simulator: Simulator,
    /// Which environments spend their next step on a reset. It is empty before the first reset.
    waiting: Vec<bool>,
}

/// A built-in task's name, or a recorded task.
#[derive(Clone, FromPyObject, IntoPyObject)]
enum Which {
    Named(String),
    Recorded(RecordedTask),
}

/// The task, the options, the count, the device and whether resets come late.
type Arguments = (Which, String, usize, String, bool);
/// The seed, the calls, the episodes and which environments wait.
type Pickled<'py> = (u64, u64, Array<'py>, Vec<bool>);

#[pyclass(frozen, module = "fdual._native")]
pub struct Envs {
    arguments: Arguments,
    task: Box<dyn Task>,
    count: usize,
    /// The names of the task's reward terms and metrics.
    #[pyo3(get)]
    term_names: Vec<Py<PyString>>,
    /// Whether it is in Gymnasium's `NEXT_STEP` mode.
    resets_late: bool,
    state: Mutex<Stepping>,
}

impl Envs {
    fn state(&self) -> PyResult<MutexGuard<'_, Stepping>> {
        let state = self.state.lock().map_err(invalid)?;
        if let Simulator::Gpu(_) = state.simulator {
            Gpu::check_reachable().map_err(raised)?;
        }
        Ok(state)
    }

    fn take_step(&self, actions: &Array) -> PyResult<VectorStep> {
        let rows = values(actions)?;
        detach(actions.py(), || {
            let Stepping { simulator, waiting } = &mut *self.state()?;
            let step = match simulator {
                _ if waiting.is_empty() => return Err(invalid(EnvError::NeedsReset)),
                Simulator::Cpu(envs) => envs.step_unless(&rows, waiting).map_err(invalid)?,
                Simulator::Gpu(envs) => envs.step_unless(&rows, waiting).map_err(raised)?,
            };
            let ended = step.terminated.iter().zip(&step.truncated).map(|(one, other)| one | other);
            waiting.iter_mut().zip(ended).for_each(|(waits, ended)| *waits = ended && self.resets_late);
            Ok(step)
        })
    }

    fn on_cpu<T>(&self, act: impl FnOnce(&mut VectorEnv) -> Result<T, EnvError>) -> PyResult<T> {
        match &mut self.state()?.simulator {
            Simulator::Cpu(envs) => act(envs).map_err(invalid),
            Simulator::Gpu(_) => Err(invalid("states can be read and set only on the CPU")),
        }
    }
}

#[pymethods]
impl Envs {
    /// `options` is TOML.
    #[new]
    fn new(py: Python, which: Which, options: &str, count: usize, device: &str, resets_late: bool) -> PyResult<Self> {
        if !(1..=Settings::MAX_COUNT).contains(&count) {
            return Err(invalid(format!("num_envs must be from 1 to {}, but is {count}", Settings::MAX_COUNT)));
        }
        let (task, simulator) = detach(py, || -> PyResult<_> {
            let task = match &which {
                Which::Named(name) => {
                    fdual_envs::make_with(name, &mut options.parse().map_err(invalid)?).map_err(invalid)?
                }
                Which::Recorded(RecordedTask(task)) => Box::new(task.clone()),
            };
            let choice = device.parse::<DeviceChoice>().map_err(|reason| invalid(format!("device {reason}")))?;
            let workload = || Workload::simulation(task.as_ref(), count, ASSUMED_STEPS, ASSUMED_STEPS);
            let simulator = match choice.place(Precision::Float32, workload).map_err(raised)?.device {
                Device::Cpu => {
                    check_host_memory(VectorEnv::floats(task.as_ref(), count), 0).map_err(raised)?;
                    Simulator::Cpu(Box::new(VectorEnv::try_new(task.as_ref(), count).map_err(invalid)?))
                }
                gpu => Simulator::Gpu(Box::new(DeviceEnvs::new(task.as_ref(), count, &gpu).map_err(raised)?)),
            };
            Ok((task, simulator))
        })?;
        let shape = match &simulator {
            Simulator::Cpu(envs) => envs.shape(),
            Simulator::Gpu(envs) => envs.shape(),
        };
        let term_names = shape.terms.iter().map(|term| PyString::intern(py, &term.name).unbind()).collect();
        let arguments = (which, options.into(), count, device.into(), resets_late);
        let state = Mutex::new(Stepping { simulator, waiting: Vec::new() });
        Ok(Self { arguments, task, count, term_names, resets_late, state })
    }

    fn __getnewargs__(&self) -> Arguments {
        self.arguments.clone()
    }

    fn __getstate__<'py>(&self, py: Python<'py>) -> PyResult<Option<Pickled<'py>>> {
        let Stepping { simulator, waiting } = &mut *self.state()?;
        let saved = match simulator {
            _ if waiting.is_empty() => return Ok(None),
            Simulator::Cpu(envs) => envs.save(),
            Simulator::Gpu(envs) => envs.save().map_err(raised)?,
        };
        Ok(Some((saved.seed, saved.calls, array(py, &saved.episodes)?, waiting.clone())))
    }

    fn __setstate__(&self, pickled: Pickled) -> PyResult<()> {
        let (seed, calls, episodes, waiting) = pickled;
        let saved = SavedEpisodes { seed, calls, episodes: values(&episodes)? };
        let mut state = self.state()?;
        state.waiting = waiting;
        match &mut state.simulator {
            Simulator::Cpu(envs) => envs.restore(&saved).map_err(invalid),
            Simulator::Gpu(envs) => envs.restore(&saved).map_err(raised),
        }
    }

    /// The bounds of an observation, and those of an action.
    fn bounds(&self) -> [Vec<[f64; 2]>; 2] {
        [self.task.observation_space().bounds, self.task.action_space().bounds]
    }

    fn max_episode_steps(&self) -> u32 {
        self.task.max_episode_steps()
    }

    /// The size of a state, and for a MuJoCo task that of its `qpos`.
    fn state_sizes(&self) -> (usize, Option<usize>) {
        (self.task.settable_size(), self.task.positions())
    }

    fn reset<'py>(&self, py: Python<'py>, seed: u64) -> PyResult<Array<'py>> {
        let observations = detach(py, || {
            let Stepping { simulator, waiting } = &mut *self.state()?;
            *waiting = vec![false; self.count];
            match simulator {
                Simulator::Cpu(envs) => Ok(envs.reset(Some(seed))),
                Simulator::Gpu(envs) => envs.reset(seed).map_err(raised),
            }
        })?;
        array(py, &observations)
    }

    /// Steps all environments. It returns the next observations, or None where resets come late, and then the final
    /// observations, the rewards, the two flags and the terms.
    fn step<'py>(&self, py: Python<'py>, actions: &Array) -> PyResult<(Option<Array<'py>>, [Array<'py>; 5])> {
        let step = self.take_step(actions)?;
        Ok((
            (!self.resets_late).then(|| array(py, &step.observations)).transpose()?,
            [
                array(py, &step.final_observations)?,
                array(py, &step.rewards)?,
                array(py, &step.terminated)?,
                array(py, &step.truncated)?,
                array(py, &step.terms)?,
            ],
        ))
    }

    /// Steps a single environment, and returns what Gymnasium's `Env.step` does.
    fn step_one<'py>(
        &self,
        py: Python<'py>,
        action: &Array,
    ) -> PyResult<(Array<'py>, f32, bool, bool, Bound<'py, PyDict>)> {
        let step = self.take_step(action)?;
        let info = PyDict::new(py);
        self.term_names.iter().zip(&step.terms).try_for_each(|(name, value)| info.set_item(name, value))?;
        Ok((array(py, &step.final_observations)?, step.rewards[0], step.terminated[0], step.truncated[0], info))
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array(py, &self.on_cpu(|envs| Ok(envs.states()))?)
    }

    /// Each state with what a caller cannot set of it.
    fn whole_states<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array(py, &self.on_cpu(|envs| Ok(envs.whole_states()))?)
    }

    /// What the latest step led to, before any reset.
    fn final_states<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array(py, &self.on_cpu(|envs| envs.final_states().ok_or(EnvError::NeedsReset))?)
    }

    fn set_states<'py>(&self, states: &Array<'py>) -> PyResult<Array<'py>> {
        let rows = values(states)?;
        array(states.py(), &self.on_cpu(|envs| envs.set_states(&rows))?)
    }

    /// How long a step lasts, if the task can be drawn.
    fn seconds(&self) -> Option<f64> {
        match &self.arguments.0 {
            Which::Named(_) => self.task.scene(&vec![1.0; self.task.state_size()]).map(|scene| scene.seconds),
            Which::Recorded(RecordedTask(task)) => task.record().drawing.as_ref().map(|drawing| drawing.seconds),
        }
    }

    /// The height, the width and the RGB bytes of `state`, framed as `start` would be.
    fn draw(&self, py: Python, start: Vec<f64>, state: Vec<f64>) -> PyResult<(usize, usize, Vec<u8>)> {
        let [start, now] =
            [start, state].map(|state| self.task.scene(&state).ok_or_else(|| invalid("this task cannot be drawn")));
        let start = start?;
        let now = now?;
        let size = fdual_render::Size::default();
        Ok((size.height, size.width, detach(py, || fdual_render::frame(&start, &now, size))))
    }
}
