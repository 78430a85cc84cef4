//! What the training loop needs of an algorithm. Each list has an entry for each of its agents.

use std::path::Path;

use fdual_learner::{Device, Evaluation, Learner};
use fdual_model::{Actor, Critic, TensorFile};

use crate::episodic::Plan;
use crate::error::TrainError;
use crate::logger::Point;

/// An iteration's points of the curves, which may still be on their way from the device.
pub(crate) type PendingPoints = Box<dyn FnOnce() -> Result<Vec<Point>, TrainError> + Send>;

pub(crate) trait Method: Send {
    /// `schedule` is the share of its learning rate that each agent uses.
    fn iterate(&mut self, schedule: f64) -> Result<(), TrainError>;
    fn iterations(&self) -> u64;
    /// Of the latest iteration, which had these learning rates.
    fn points(&mut self, learning_rates: Vec<f64>) -> PendingPoints;
    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError>;
    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError>;
    fn snapshots(&mut self) -> Result<Vec<TensorFile>, TrainError>;
    /// The error says which tensor does not fit.
    fn restore(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String>;

    /// See [`HostShape::spaces`](crate::HostShape::spaces).
    fn spaces(&self) -> Option<&str> {
        None
    }
}

/// What an agent has learnt.
pub(crate) enum Learnt {
    Networks(Box<(Actor, Critic)>),
    Plan(Plan),
}

impl Learnt {
    /// The value network too, if there is one and a file for it.
    pub fn save(&self, policy: &Path, value: Option<&Path>) -> Result<(), TrainError> {
        match self {
            Self::Networks(networks) => {
                value.map_or(Ok(()), |path| networks.1.save(path))?;
                Ok(networks.0.save(policy)?)
            }
            Self::Plan(plan) => plan.save(policy),
        }
    }
}

pub(crate) struct ActorCritic(pub Learner);

impl Method for ActorCritic {
    fn iterate(&mut self, schedule: f64) -> Result<(), TrainError> {
        self.0.iterate(schedule);
        Ok(())
    }

    fn iterations(&self) -> u64 {
        self.0.iterations()
    }

    fn points(&mut self, learning_rates: Vec<f64>) -> PendingPoints {
        let pending = self.0.metrics();
        Box::new(move || {
            Ok(pending
                .wait()?
                .into_iter()
                .zip(learning_rates)
                .map(|(metrics, rate)| Point::of(metrics, rate))
                .collect())
        })
    }

    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError> {
        Ok(self.0.evaluate()?)
    }

    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError> {
        Ok(self
            .0
            .agents(&Device::Cpu.for_tensors())?
            .into_iter()
            .map(|pair| Learnt::Networks(Box::new(pair)))
            .collect())
    }

    fn snapshots(&mut self) -> Result<Vec<TensorFile>, TrainError> {
        Ok(self.0.snapshots()?)
    }

    fn restore(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        self.0.restore_agent(agent, snapshot, iterations)
    }
}
