//! The actor-critic on a host's environments. The CPU acts, and the device learns from the recording.

use fdual_learner::{Evaluation, Learner};
use fdual_model::TensorFile;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::collector::Collector;
use super::{Host, HostEnvs, evaluation};
use crate::config::{Config, ConfigError, Count};
use crate::error::TrainError;
use crate::logger::Point;
use crate::method::{ActorCritic, ForEach, Learnt, Method, PendingPoints};

/// One agent that learns from a host's environments.
pub(crate) struct Hosted {
    inner: ActorCritic,
    collector: Collector,
    /// There are none where the host has no second set. The training environments then stand in, at the end alone.
    evaluation_envs: Option<Box<dyn HostEnvs>>,
    episodes: usize,
    seed: u64,
}

impl Hosted {
    /// `envs` are the host's for training, and `learner` takes recordings of their shape. Where they are the only ones,
    /// the config takes a single evaluation, since one along the way would disturb the training.
    pub fn new(
        host: &dyn Host,
        envs: Box<dyn HostEnvs>,
        learner: Learner,
        config: &mut Config,
    ) -> Result<Self, TrainError> {
        let evaluation_envs = match envs.shape().shared {
            true => None,
            // A simulator that allows one instance refuses a second.
            false if envs.shape().count == 1 => evaluation::open(host, config).ok(),
            false => Some(evaluation::open(host, config)?),
        };
        if evaluation_envs.is_none() {
            if config.eval.times_given && config.eval.times.0 > 1 {
                let reason = "must be 1, since there is no second copy of the environment to evaluate on".into();
                return Err(ConfigError::Value { key: "eval.times".into(), reason }.into());
            }
            config.eval.times = Count(1);
        }
        Ok(Self {
            inner: ActorCritic { learner },
            collector: Collector::new(envs, config.rollout.steps.into()),
            evaluation_envs,
            episodes: config.eval.episodes.into(),
            seed: config.seed,
        })
    }
}

impl Method for Hosted {
    fn iterate(&mut self, schedule: f64) -> Result<(), TrainError> {
        let stream = self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ self.iterations();
        let mut controller = self.inner.learner.controller(0)?;
        self.collector.collect(&mut controller, &mut Xoshiro256PlusPlus::seed_from_u64(stream))?;
        self.inner.learner.set_recording(0, &self.collector.recording);
        self.inner.iterate(schedule)
    }

    fn iterations(&self) -> u64 {
        self.inner.iterations()
    }

    fn points(&mut self, learning_rates: Vec<f64>) -> PendingPoints {
        let points = self.inner.points(learning_rates);
        let episode = self.collector.episode();
        Box::new(move || {
            Ok(points()?.into_iter().map(|point| Ok(Point { episode: episode.clone(), ..point? })).collect())
        })
    }

    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError> {
        let mut controller = self.inner.learner.controller(0)?;
        let envs = match &mut self.evaluation_envs {
            Some(envs) => envs.as_mut(),
            None => self.collector.lend_envs(),
        };
        Ok(vec![evaluation::play(envs, &mut controller, self.episodes, self.seed)?])
    }

    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError> {
        self.inner.learnt()
    }

    fn snapshots(&mut self) -> ForEach<TensorFile> {
        self.inner.snapshots()
    }

    fn blown_value(&mut self, _: usize) -> Result<Option<String>, TrainError> {
        Ok(self.collector.blown_value.clone())
    }

    fn restore(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        self.inner.restore(agent, snapshot, iterations)
    }

    fn spaces(&self) -> Option<&str> {
        Some(&self.collector.shape().spaces)
    }
}
