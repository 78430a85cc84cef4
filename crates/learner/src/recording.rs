//! A batch that was collected outside the learner.

/// The raw steps of `envs` environments, `steps` of each, and the observation that each was left with.
pub struct Recording {
    envs: usize,
    observations: usize,
    row: usize,
    /// `[steps + 1][envs]`, each the observation acted on and then the fields of a [`RecordedStep`] in their order.
    rows: Vec<f32>,
}

/// All its numbers must be finite.
pub struct RecordedStep<'a> {
    /// What the step led to, before any reset.
    pub final_observation: &'a [f32],
    /// As sampled: unclipped, and in the policy's units.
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

    pub(crate) fn row(observations: usize, actions: usize) -> usize {
        2 * observations + actions + 4
    }

    pub(crate) fn rows(&self) -> &[f32] {
        &self.rows
    }

    /// What the policy saw before that step.
    pub fn set_observation(&mut self, step: usize, env: usize, observation: &[f32]) {
        self.rows[(step * self.envs + env) * self.row..][..self.observations].copy_from_slice(observation);
    }

    pub fn set_step(&mut self, step: usize, env: usize, taken: RecordedStep) {
        let outcome = [taken.reward, taken.terminated.into(), taken.truncated.into(), taken.diverged.into()];
        let values = taken.final_observation.iter().chain(taken.action).chain(&outcome);
        let row = &mut self.rows[(step * self.envs + env) * self.row..][self.observations..self.row];
        row.iter_mut().zip(values).for_each(|(place, &value)| *place = value);
    }
}
