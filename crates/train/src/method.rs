//! What the training loop needs of an algorithm.

use std::path::Path;

use fdual_learner::{Device, Evaluation, Learner};
use fdual_model::TensorFile;

use crate::error::TrainError;
use crate::logger::Point;

/// An iteration's point of the curves, which may still be on its way from the device.
pub(crate) type PendingPoint = Box<dyn FnOnce() -> Result<Point, TrainError> + Send>;

pub(crate) trait Method: Send {
    fn iterate(&mut self, learning_rate: f64) -> Result<(), TrainError>;
    fn iterations(&self) -> u64;
    /// Of the latest iteration, which had this learning rate.
    fn point(&mut self, learning_rate: f64) -> PendingPoint;
    fn evaluate(&mut self) -> Result<Evaluation, TrainError>;
    /// The value network too, if there is one and a file for it.
    fn save(&mut self, policy: &Path, value: Option<&Path>) -> Result<(), TrainError>;
    fn snapshot(&mut self) -> Result<TensorFile, TrainError>;
    /// The error says which tensor does not fit.
    fn restore(&mut self, snapshot: &TensorFile, iterations: u64) -> Result<(), String>;
}

/// A learner with one agent.
pub(crate) struct ActorCritic(pub Learner);

impl Method for ActorCritic {
    fn iterate(&mut self, learning_rate: f64) -> Result<(), TrainError> {
        self.0.iterate(learning_rate);
        Ok(())
    }

    fn iterations(&self) -> u64 {
        self.0.iterations()
    }

    fn point(&mut self, learning_rate: f64) -> PendingPoint {
        let pending = self.0.metrics();
        Box::new(move || Ok(Point::of(pending.wait()?.swap_remove(0), learning_rate)))
    }

    fn evaluate(&mut self) -> Result<Evaluation, TrainError> {
        Ok(self.0.evaluate()?.swap_remove(0))
    }

    fn save(&mut self, policy: &Path, value: Option<&Path>) -> Result<(), TrainError> {
        let (actor, critic) = self.0.agents(&Device::Cpu.for_tensors())?.swap_remove(0);
        value.map_or(Ok(()), |path| critic.save(path))?;
        Ok(actor.save(policy)?)
    }

    fn snapshot(&mut self) -> Result<TensorFile, TrainError> {
        Ok(self.0.snapshots()?.swap_remove(0))
    }

    fn restore(&mut self, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        self.0.restore(&[snapshot], iterations)
    }
}
