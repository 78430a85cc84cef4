//! One environment, reset by hand.

use crate::error::EnvError;
use crate::space::BoxSpace;
use crate::task::Task;
use crate::vector::VectorEnv;

/// Gymnasium's `Env`. It fills one SIMD lane, so a [`VectorEnv`] is far faster for each step.
pub struct Env {
    inner: VectorEnv,
    running: bool,
}

/// The result of [`Env::step`].
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub observation: Vec<f32>,
    pub reward: f32,
    pub terminated: bool,
    pub truncated: bool,
    /// The value of each of the task's [`TaskShape::terms`](crate::TaskShape::terms).
    pub terms: Vec<f32>,
}

impl Env {
    pub fn new(task: &dyn Task) -> Self {
        Self { inner: VectorEnv::new(task, 1), running: false }
    }

    pub fn observation_space(&self) -> &BoxSpace {
        self.inner.observation_space()
    }

    pub fn action_space(&self) -> &BoxSpace {
        self.inner.action_space()
    }

    /// Starts a new episode and returns its observation. With no seed, the random stream goes on.
    pub fn reset(&mut self, seed: Option<u64>) -> Vec<f32> {
        self.running = true;
        self.inner.reset(seed)
    }

    pub fn step(&mut self, action: &[f32]) -> Result<Step, EnvError> {
        if !self.running {
            return Err(EnvError::NeedsReset);
        }
        let step = self.inner.step(action)?;
        let terminated = step.terminated[0];
        let truncated = step.truncated[0];
        self.running = !(terminated || truncated);
        Ok(Step {
            observation: step.final_observations,
            reward: step.rewards[0],
            terminated,
            truncated,
            terms: step.terms,
        })
    }
}
