//! Where a learner's batches come from.

use std::ops::Range;

use fdual_envs::{BoxSpace, Task, TaskShape};

use crate::error::LearnerError;

/// Where a learner's batches come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A task, which is simulated on the device.
    Task(&'a dyn Task),
    /// Environments elsewhere, whose steps come as a [`Recording`](crate::Recording).
    Recordings { observations: Observations, action_space: &'a BoxSpace },
}

/// The sizes of what the two networks see. A row of observations is the policy's, and then the critic's own if it has
/// one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observations {
    pub policy: usize,
    pub critic: Option<usize>,
}

impl Observations {
    /// The length of a row.
    pub fn total(self) -> usize {
        self.policy + self.critic.unwrap_or(0)
    }

    /// The entries of a row that the policy sees.
    pub(crate) fn of_policy(self) -> Range<usize> {
        0..self.policy
    }

    /// The entries of a row that the critic sees.
    pub(crate) fn of_critic(self) -> Range<usize> {
        if self.critic.is_some() { self.policy..self.total() } else { self.of_policy() }
    }
}

/// The sizes of what a source gives.
pub(crate) struct SourceShape {
    pub observations: Observations,
    pub action_bounds: Vec<[f64; 2]>,
    /// The shape of the task, if the source is one.
    pub task: Option<TaskShape>,
}

impl<'a> Source<'a> {
    pub(crate) fn task(self) -> Option<&'a dyn Task> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }

    pub(crate) fn shape(self) -> Result<SourceShape, LearnerError> {
        Ok(match self {
            Self::Task(task) => {
                let shape = TaskShape::of(task)?;
                let observations = Observations { policy: shape.observation, critic: shape.critic_observation };
                SourceShape { observations, action_bounds: task.action_space().bounds, task: Some(shape) }
            }
            Self::Recordings { observations, action_space } => {
                SourceShape { observations, action_bounds: action_space.bounds.clone(), task: None }
            }
        })
    }
}
