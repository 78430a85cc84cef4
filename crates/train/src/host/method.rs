//! The actor-critic on a host's environments. The CPU acts, and the device learns from the recording.

use fdual_learner::{Controller, Device, Evaluation, Learner};
use fdual_model::TensorFile;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::collector::Collector;
use super::{Host, HostEnvs, evaluation};
use crate::config::Config;
use crate::error::TrainError;
use crate::logger::Point;
use crate::method::{ActorCritic, Learnt, Method, PendingPoints};

/// It has one agent.
pub(crate) struct Hosted {
    inner: ActorCritic,
    collector: Collector,
    evaluation_envs: Box<dyn HostEnvs>,
    episodes: usize,
    seed: u64,
}

impl Hosted {
    /// `envs` are the host's for training, and `learner` takes recordings of their shape.
    pub fn new(
        host: &dyn Host,
        envs: Box<dyn HostEnvs>,
        learner: Learner,
        config: &Config,
    ) -> Result<Self, TrainError> {
        Ok(Self {
            inner: ActorCritic(learner),
            collector: Collector::new(envs, config.rollout.steps.into()),
            evaluation_envs: evaluation::open(host, config)?,
            episodes: config.eval.episodes.into(),
            seed: config.seed,
        })
    }

    fn controller(&mut self) -> Result<Controller, TrainError> {
        Ok(Controller::new(&self.inner.0.agents(&Device::Cpu.for_tensors())?[0].0))
    }
}

impl Method for Hosted {
    fn iterate(&mut self, schedule: f64) -> Result<(), TrainError> {
        let stream = self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ self.iterations();
        let mut controller = self.controller()?;
        self.collector.collect(&mut controller, &mut Xoshiro256PlusPlus::seed_from_u64(stream))?;
        self.inner.0.set_recording(0, &self.collector.recording);
        self.inner.iterate(schedule)
    }

    fn iterations(&self) -> u64 {
        self.inner.iterations()
    }

    fn points(&mut self, learning_rates: Vec<f64>) -> PendingPoints {
        let (points, episode) = (self.inner.points(learning_rates), self.collector.episode());
        Box::new(move || Ok(points()?.into_iter().map(|point| Point { episode, ..point }).collect()))
    }

    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError> {
        if self.collector.shape().shared {
            self.collector.forget_episodes();
        }
        let mut controller = self.controller()?;
        Ok(vec![evaluation::play(self.evaluation_envs.as_mut(), &mut controller, self.episodes, self.seed)?])
    }

    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError> {
        self.inner.learnt()
    }

    fn snapshots(&mut self) -> Result<Vec<TensorFile>, TrainError> {
        self.inner.snapshots()
    }

    fn restore(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        self.inner.restore(agent, snapshot, iterations)
    }

    fn spaces(&self) -> Option<&str> {
        Some(&self.collector.shape().spaces)
    }
}
