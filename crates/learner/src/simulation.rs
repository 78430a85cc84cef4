//! A task on a device with no learner, to time the simulator alone.

use fdual_envs::{Episode, Task, TaskShape};
use fdual_runtime::{Device, Executor, Keyed, Lifetime, Memory, Place, Shape, Span, Sweep};
use fdual_scalar::{Expr, Program};

use crate::episodes::{Episodes, Seed, Stream, act};
use crate::error::{LearnerError, within};
use crate::settings::Settings;

/// Environments under uniformly random actions, with observations, rewards and resets as in training.
pub struct Simulation {
    executor: Executor,
    sweep: Keyed<Sweep>,
    rewards: Place,
    runs: u64,
}

impl Simulation {
    /// The steps that each environment takes in a [`Simulation::run`].
    pub const STEPS: usize = 32;

    pub fn new(task: &dyn Task, envs: usize, device: &Device) -> Result<Self, LearnerError> {
        within("the number of environments", envs, 1, Settings::MAX_COUNT)?;
        let shape = TaskShape::of(task)?;
        let mut memory = Memory::default();
        let seed = Seed::new(&mut memory);
        let rewards = memory.declare("rewards", Shape::ONE.for_lanes(envs), Lifetime::Reported);
        let episodes = Episodes::new(&mut memory, "envs.state", &shape, envs, Lifetime::Scratch);
        let observations =
            memory.declare("observations", Shape::columns(shape.observation).for_lanes(envs), Lifetime::Scratch);
        let start = Sweep::of(&memory, Span::lanes(envs), |io, position| {
            let episode = Episode::start(task, &mut seed.random(io, position));
            episodes.store(io, &episode);
        })?;
        let sweep = Sweep::of(&memory, Span { lanes: envs, steps: Self::STEPS }, |io, position| {
            let mut episode = episodes.load(io);
            let mut random = seed.random(io, position);
            let action: Vec<Expr> = (0..shape.action).map(|_| random.uniform(-1.0, 1.0)).collect();
            let transition = act(task, &mut episode, &action, &mut random);
            episodes.store(io, &episode);
            io.store_all(observations, &task.observe(&episode.state));
            io.store(rewards, transition.reward);
        })?;
        let mut executor = Executor::new(device, memory, 1, None)?;
        executor.sweep(&start, Stream::FIRST_EPISODES.arguments());
        Ok(Self { executor, sweep, rewards, runs: 0 })
    }

    pub(crate) fn envs(&self) -> usize {
        self.sweep.span().lanes
    }

    /// The program of one environment's step.
    pub fn program(&self) -> &Program {
        self.sweep.programs().next().expect("the one stage is the step")
    }

    /// Takes those steps so many times, waits for them, and returns the first environment's last reward.
    pub fn run(&mut self, times: usize) -> Result<f32, LearnerError> {
        for _ in 0..times {
            self.executor.sweep(&self.sweep, Stream(self.runs).arguments());
            self.runs += 1;
        }
        Ok(self.executor.read(&[self.rewards]).wait()?[0].value(self.rewards) as f32)
    }
}
