//! A task on a device with no learner, to time the simulator alone.

use fdual_envs::{Episode, Task};
use fdual_model::bounded_action;
use fdual_scalar::{Expr, State};

use crate::device::Device;
use crate::error::LearnerError;
use crate::memory::{Allocator, Place};
use crate::plan::{Stream, random};
use crate::routine::Keyed;
use crate::settings::{Settings, within};
use crate::work::{Backend, Stage, Sweep};

/// Environments under uniformly random actions, with observations, rewards and resets as in training.
pub struct Simulation {
    backend: Box<dyn Backend>,
    sweep: Keyed<Sweep>,
    rewards: Place,
    runs: u64,
}

impl Simulation {
    /// The steps that each environment takes in a [`Simulation::run`].
    pub const STEPS: usize = 32;

    pub fn new(task: &dyn Task, envs: usize, device: &Device) -> Result<Self, LearnerError> {
        within("the number of environments", envs, 1, Settings::MAX_COUNT)?;
        let mut memory = Allocator::default();
        let (seed, rewards) = (memory.list(2), memory.column(envs));
        let [places, observation] =
            [task.state_size() + 1, task.observation_space().size()].map(|count| memory.columns(count, envs));
        let start = Stage::routine(|io, position| {
            let episode = Episode::start(task, &mut random(io, seed, &position));
            io.store_all(places.clone(), episode.scalars());
        });
        let step = Stage::routine(|io, position| {
            let (mut episode, mut random) =
                (Episode::from_scalars(io.load_all(places.clone())), random(io, seed, &position));
            let action = |bounds| bounded_action(random.uniform(-1.0, 1.0), bounds);
            let action: Vec<Expr> = task.action_space().bounds.into_iter().map(action).collect();
            let transition = episode.advance(task, &action, &mut random);
            io.store_all(places.clone(), episode.scalars());
            io.store_all(observation, task.observe(&episode.state));
            io.store(rewards, transition.reward);
        });
        let mut backend = device.backend(memory, 1, None)?;
        backend.sweep(&Sweep::new(envs, 1, vec![start]), Stream::FIRST_EPISODES.arguments());
        Ok(Self { backend, sweep: Sweep::new(envs, Self::STEPS, vec![step]), rewards, runs: 0 })
    }

    pub(crate) fn envs(&self) -> usize {
        self.sweep.lanes
    }

    /// Of one environment's step. See [`Program::certain_operations`](fdual_scalar::Program::certain_operations).
    pub fn certain_operations(&self) -> [usize; 2] {
        let Stage::Routine(step) = &self.sweep.stages[0] else { unreachable!("the one stage is the step") };
        step.program.certain_operations()
    }

    /// Takes those steps so many times, waits for them, and returns the first environment's last reward.
    pub fn run(&mut self, times: usize) -> Result<f32, LearnerError> {
        for _ in 0..times {
            self.backend.sweep(&self.sweep, Stream(self.runs).arguments());
            self.runs += 1;
        }
        Ok(self.backend.read(self.rewards.offset..self.rewards.offset + 1)()?[0][0])
    }
}
