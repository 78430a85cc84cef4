//! A batch that was collected outside the learner.

use fdual_envs::Transition;
use fdual_runtime::{Io, Lifetime, Memory, Place, Shape};
use fdual_scalar::{Expr, Mask};

/// The raw steps of `envs` environments, `steps` of each, and the observation that each was left with.
///
/// An observation is a whole row of [`Observations`](crate::Observations).
pub struct Recording {
    envs: usize,
    observations: usize,
    row: usize,
    /// `[steps + 1][envs]`. A row has the observation acted on, the fields of a [`RecordedStep`] in their order, and in
    /// the first step whether it continues the batch before.
    rows: Vec<f32>,
}

/// One step of one environment. All its numbers must be finite.
pub struct RecordedStep<'a> {
    /// What the step led to, before any reset.
    pub final_observation: &'a [f32],
    /// The action as it was sampled: unclipped, and in the policy's units.
    pub action: &'a [f32],
    pub reward: f32,
    pub terminated: bool,
    pub truncated: bool,
    pub diverged: bool,
}

impl Recording {
    pub fn new(steps: usize, envs: usize, observations: usize, actions: usize) -> Self {
        let row = Self::row(observations, actions);
        Self { envs, observations, row, rows: vec![0.0; (steps + 1) * envs * row] }
    }

    fn row(observations: usize, actions: usize) -> usize {
        2 * observations + actions + 5
    }

    pub(crate) fn rows(&self) -> &[f32] {
        &self.rows
    }

    /// Notes what the networks saw before that step.
    pub fn set_observation(&mut self, step: usize, env: usize, observation: &[f32]) {
        self.rows[(step * self.envs + env) * self.row..][..self.observations].copy_from_slice(observation);
    }

    /// Notes whether an environment's first step follows its last of the batch before, with no reset or unrecorded
    /// step between them. Until this is called it does not, and no return is summed across the two.
    pub fn set_continuing(&mut self, env: usize, is_continuing: bool) {
        self.rows[(env + 1) * self.row - 1] = is_continuing.into();
    }

    pub fn set_step(&mut self, step: usize, env: usize, taken: RecordedStep) {
        let outcome = [taken.reward, taken.terminated.into(), taken.truncated.into(), taken.diverged.into()];
        let values = taken.final_observation.iter().chain(taken.action).chain(&outcome);
        let row = &mut self.rows[(step * self.envs + env) * self.row..][self.observations..self.row];
        row.iter_mut().zip(values).for_each(|(place, &value)| *place = value);
    }
}

/// A recording on a device.
#[derive(Clone, Copy)]
pub(crate) struct RecordingPlaces {
    pub rows: Place,
    pub observation: Place,
    final_observation: Place,
    pub action: Place,
    /// The reward and the three flags.
    outcome: Place,
    /// See [`Recording::set_continuing`].
    pub is_continuing: Place,
}

impl RecordingPlaces {
    pub fn new(memory: &mut Memory, steps: usize, envs: usize, observations: usize, actions: usize) -> Self {
        let length = Recording::row(observations, actions);
        let rows =
            memory.declare("recording", Shape::row(length).for_lanes(envs).for_steps(steps + 1), Lifetime::Given);
        let first_action = 2 * observations;
        Self {
            rows,
            observation: rows.fields(0..observations),
            final_observation: rows.fields(observations..first_action),
            action: rows.fields(first_action..first_action + actions),
            outcome: rows.fields(first_action + actions..length - 1),
            is_continuing: rows.field(length - 1).at(0),
        }
    }

    /// The recorded step. Only the host knows its state, its terms and which value blew up.
    pub fn load_transition(self, io: &mut Io) -> Transition {
        let [reward, terminated, truncated, diverged] = io.load_all(self.outcome)[..] else {
            unreachable!("an outcome has four fields")
        };
        Transition {
            final_state: Vec::new(),
            final_observation: io.load_all(self.final_observation),
            reward,
            terminated: Mask(terminated),
            truncated: Mask(truncated),
            diverged: Mask(diverged),
            blown_value: Expr::from(0.0),
            terms: Vec::new(),
        }
    }
}
