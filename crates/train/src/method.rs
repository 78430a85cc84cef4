//! What the training loop needs of an algorithm. Each list has an entry for each of its agents.

use std::path::Path;

use fdual_learner::{Device, Evaluation, Learner};
use fdual_model::{Actor, Critic, TensorFile};

use crate::episodic::OpenLoopPlan;
use crate::error::TrainError;
use crate::folder::{self, RunFolder};
use crate::logger::Point;

/// An iteration's points of the curves, which may still be on their way from the device.
pub(crate) type PendingPoints = Box<dyn FnOnce() -> ForEach<Point> + Send>;

/// A result for each agent, which may fail alone. The outer error is one that they all share.
pub(crate) type ForEach<T> = Result<Vec<Result<T, TrainError>>, TrainError>;

pub(crate) trait Method: Send {
    /// Takes one iteration. `schedule` is the share of its learning rate that each agent uses.
    fn iterate(&mut self, schedule: f64) -> Result<(), TrainError>;
    fn iterations(&self) -> u64;
    /// The points of the latest iteration, which had these learning rates.
    fn points(&mut self, learning_rates: Vec<f64>) -> PendingPoints;
    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError>;
    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError>;
    fn snapshots(&mut self) -> ForEach<TensorFile>;
    /// A value that has lately blown up in an agent's training, in words.
    fn blown_value(&mut self, agent: usize) -> Result<Option<String>, TrainError>;
    /// Carries an agent on from its snapshot. The error says which tensor does not fit.
    fn restore(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String>;

    /// See [`HostShape::spaces`](crate::HostShape::spaces).
    fn spaces(&self) -> Option<&str> {
        None
    }
}

/// What an agent has learnt.
pub(crate) enum Learnt {
    Networks { actor: Box<Actor>, critic: Box<Critic> },
    Plan(OpenLoopPlan),
}

impl Learnt {
    /// The contents of its policy's file, and their format.
    pub fn policy(&self) -> PolicyFile {
        match self {
            Self::Networks { actor, .. } => self.file_of(actor.to_tensors()),
            Self::Plan(plan) => self.file_of(plan.to_tensors()),
        }
    }

    /// The file of this or an earlier policy of the same agent.
    pub fn file_of(&self, tensors: TensorFile) -> PolicyFile {
        let format = match self {
            Self::Networks { .. } => Actor::format_of(&tensors),
            Self::Plan(_) => OpenLoopPlan::FORMAT,
        };
        PolicyFile { tensors, format }
    }

    /// Writes the policy's file into a run's folder, and the value network's if there is one.
    pub fn save(&self, folder: &RunFolder) -> Result<(), TrainError> {
        if let Self::Networks { critic, .. } = self {
            critic.save(&folder.file(folder::VALUE))?;
        }
        self.policy().save(&folder.file(folder::POLICY))
    }
}

/// A policy of either kind, as its file has it.
pub(crate) struct PolicyFile {
    pub tensors: TensorFile,
    pub format: &'static str,
}

impl PolicyFile {
    pub fn save(&self, path: &Path) -> Result<(), TrainError> {
        Ok(self.tensors.save(path, self.format)?)
    }
}

/// Any of the algorithms that train a policy and a value network.
pub(crate) struct ActorCritic {
    pub learner: Learner,
}

impl Method for ActorCritic {
    fn iterate(&mut self, schedule: f64) -> Result<(), TrainError> {
        self.learner.iterate(schedule);
        Ok(())
    }

    fn iterations(&self) -> u64 {
        self.learner.iterations()
    }

    fn points(&mut self, learning_rates: Vec<f64>) -> PendingPoints {
        let pending = self.learner.metrics();
        Box::new(move || {
            let point = |(metrics, rate): (Result<_, _>, f64)| Ok(Point::of(metrics?, rate));
            Ok(pending.wait_for_each()?.into_iter().zip(learning_rates).map(point).collect())
        })
    }

    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError> {
        Ok(self.learner.evaluate()?)
    }

    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError> {
        let learnt = |(actor, critic)| Learnt::Networks { actor: Box::new(actor), critic: Box::new(critic) };
        Ok(self.learner.agents(&Device::Cpu.for_tensors())?.into_iter().map(learnt).collect())
    }

    fn snapshots(&mut self) -> ForEach<TensorFile> {
        Ok(self.learner.snapshots_of_each()?.into_iter().map(|snapshot| Ok(snapshot?)).collect())
    }

    fn blown_value(&mut self, agent: usize) -> Result<Option<String>, TrainError> {
        Ok(self.learner.blown_value(agent)?)
    }

    fn restore(&mut self, agent: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        self.learner.restore_agent(agent, snapshot, iterations)
    }
}
