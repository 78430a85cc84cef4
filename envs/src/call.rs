//! What a call of `reset` or `step` does in each of many environments, on whichever device they are.

use fdual_scalar::{Expr, Key, Mask, Random, Word};

use crate::episode::Episode;
use crate::shape::TaskShape;
use crate::task::Task;

/// One environment's part in a call. Its random numbers follow from these three, so a seed starts alike on every
/// device.
#[derive(Clone, Copy)]
pub struct Call {
    pub seed: Key,
    /// How many calls there have been since the seed was set, low word first.
    pub number: [Word; 2],
    pub env: Word,
}

impl Call {
    fn random(self) -> Random {
        Random::new(self.seed.derive(self.number).derive([self.env, 0.into()]))
    }

    pub fn reset(self, task: &dyn Task) -> Episode {
        Episode::start(task, &mut self.random())
    }

    /// Advances the episode unless it `waits`, and returns the fields that [`VectorStep::from_fields`] takes.
    pub fn step(self, task: &dyn Task, episode: &mut Episode, action: &[Expr], waits: Mask<Expr>) -> CallResults {
        let mut step = episode.advance_unless(waits, task, action, &mut self.random());
        let observation = task.observe(&episode.state);
        step.final_observation.truncate(observation.len());
        let outcome = vec![step.reward, step.terminated.0, step.truncated.0, step.diverged.0];
        let fields = [observation, step.final_observation, outcome, step.terms].concat();
        CallResults { fields, final_state: step.final_state }
    }
}

/// What [`Call::step`] gives.
pub struct CallResults {
    /// The observation comes first.
    pub fields: Vec<Expr>,
    /// The state that the step led to, before any reset.
    pub final_state: Vec<Expr>,
}

/// The result of [`VectorEnv::step`](crate::VectorEnv::step).
#[derive(Clone, Debug, PartialEq)]
pub struct VectorStep {
    /// What to act on next: where an episode ended, the first observation of the new one.
    pub observations: Vec<f32>,
    /// What the step led to, before any reset.
    pub final_observations: Vec<f32>,
    pub rewards: Vec<f32>,
    pub terminated: Vec<bool>,
    pub truncated: Vec<bool>,
    /// Whether the episode was truncated because the simulation blew up.
    pub diverged: Vec<bool>,
    /// `[terms][envs]`: the values of the task's [`TaskShape::terms`].
    pub terms: Vec<f32>,
}

impl VectorStep {
    /// How many fields [`Call::step`] gives for a task of this shape.
    pub fn field_count(shape: &TaskShape) -> usize {
        2 * shape.observation + 4 + shape.terms.len()
    }

    /// `append(first, count, values)` adds so many fields of each environment in turn to `values`.
    pub fn from_fields(shape: &TaskShape, envs: usize, append: impl Fn(usize, usize, &mut Vec<f32>)) -> Self {
        let rows = |first: usize, count: usize| {
            let mut values = Vec::with_capacity(envs * count);
            append(first, count, &mut values);
            values
        };
        let flags = |field| rows(field, 1).into_iter().map(|flag| flag != 0.0).collect();
        let reward = 2 * shape.observation;
        let mut terms = Vec::with_capacity(envs * shape.terms.len());
        (reward + 4..Self::field_count(shape)).for_each(|field| append(field, 1, &mut terms));
        Self {
            observations: rows(0, shape.observation),
            final_observations: rows(shape.observation, shape.observation),
            rewards: rows(reward, 1),
            terminated: flags(reward + 1),
            truncated: flags(reward + 2),
            diverged: flags(reward + 3),
            terms,
        }
    }
}

/// All that environments need to carry on where they were.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedEpisodes {
    pub seed: u64,
    /// How many resets and steps there have been since the seed was set.
    pub calls: u64,
    /// Each environment's state, and then the steps that its episode has taken. It is empty before the first reset.
    pub episodes: Vec<f32>,
}
