//! Plays a policy in a host's environments and records a batch.

use fdual_learner::{Controller, RecordedStep, Recording};
use rand::Rng;

use super::{HostEnvs, HostShape, sound};
use crate::error::TrainError;

pub(super) struct Collector {
    envs: Box<dyn HostEnvs>,
    steps: usize,
    pub recording: Recording,
    /// None until the environments have been reset, and again once something else has stepped them.
    observations: Option<Vec<f32>>,
    lanes: Vec<Lane>,
}

/// One environment's accounts.
#[derive(Clone, Default)]
struct Lane {
    /// Its next step is only a reset.
    resetting: bool,
    /// Of this batch.
    steps: usize,
    /// The return and length of the episode in progress, and of the latest whole one.
    running: (f64, f64),
    last: Option<(f64, f64)>,
}

impl Collector {
    pub fn new(envs: Box<dyn HostEnvs>, steps: usize) -> Self {
        let shape = envs.shape();
        let recording = Recording::new(steps, shape.count, shape.observations, shape.action_space.size());
        Self { lanes: vec![Lane::default(); shape.count], envs, steps, recording, observations: None }
    }

    pub fn shape(&self) -> &HostShape {
        self.envs.shape()
    }

    pub fn forget_episodes(&mut self) {
        self.observations = None;
    }

    /// The mean return and length, once each environment has finished an episode: the first to end are the worst.
    pub fn episode(&self) -> Option<(f64, f64)> {
        let total = self
            .lanes
            .iter()
            .try_fold((0.0, 0.0), |total, lane| lane.last.map(|last| (total.0 + last.0, total.1 + last.1)))?;
        Some((total.0 / self.lanes.len() as f64, total.1 / self.lanes.len() as f64))
    }

    /// Environments that reset late fall behind. The others then go on stepping, unrecorded, until those have caught up.
    pub fn collect(&mut self, controller: &mut Controller, rng: &mut impl Rng) -> Result<(), TrainError> {
        let seed = rng.next_u32().into();
        let mut observations = match self.observations.take() {
            Some(observations) => observations,
            None => {
                self.lanes.iter_mut().for_each(|lane| *lane = Lane { last: lane.last, ..Lane::default() });
                self.envs.reset(seed).map_err(TrainError::Host)?
            }
        };
        self.lanes.iter_mut().for_each(|lane| lane.steps = 0);
        loop {
            let rows = observations.chunks_exact(self.shape().observations);
            for (env, (lane, row)) in self.lanes.iter().zip(rows).enumerate().filter(|(_, (lane, _))| !lane.resetting) {
                if !sound(row) {
                    return Err(TrainError::UnsoundReset);
                } else if lane.steps <= self.steps {
                    self.recording.set_observation(lane.steps, env, row);
                }
            }
            if self.lanes.iter().all(|lane| lane.steps + usize::from(!lane.resetting) > self.steps) {
                self.observations = Some(observations);
                return Ok(());
            }
            observations = self.step(controller, &observations, rng)?;
        }
    }

    /// A step that blew up counts as a truncation at the observation before it, with no reward.
    fn step(
        &mut self,
        controller: &mut Controller,
        before: &[f32],
        rng: &mut impl Rng,
    ) -> Result<Vec<f32>, TrainError> {
        let ([width, action_width], actions) = (controller.sizes(), controller.sample(before, rng));
        let mut step = self.envs.step(&controller.bounded(&actions)).map_err(TrainError::Host)?;
        let blew_up =
            |(env, row): (usize, &[f32])| !(self.lanes[env].resetting || sound(row) && sound(&step.rewards[env..=env]));
        let diverged: Vec<bool> = step.final_observations.chunks_exact(width).enumerate().map(blew_up).collect();
        let mut restarted = diverged.clone();
        if diverged.contains(&true) {
            step.observations = self.envs.restart(&mut restarted).map_err(TrainError::Host)?;
        }
        let resets_late = self.envs.shape().resets_late;
        for (env, lane) in self.lanes.iter_mut().enumerate() {
            if std::mem::take(&mut lane.resetting) {
                continue;
            }
            let (diverged, ended) = (diverged[env], step.terminated[env] || step.truncated[env]);
            let taken = RecordedStep {
                final_observation: &(if diverged { before } else { &step.final_observations })[env * width..][..width],
                action: &actions[env * action_width..][..action_width],
                reward: if diverged { 0.0 } else { step.rewards[env] },
                terminated: step.terminated[env] && !diverged,
                truncated: step.truncated[env] || restarted[env],
                diverged,
            };
            lane.running = (lane.running.0 + f64::from(taken.reward), lane.running.1 + 1.0);
            if ended || restarted[env] {
                lane.last = Some(std::mem::take(&mut lane.running)).filter(|_| ended && !diverged).or(lane.last);
            }
            if lane.steps < self.steps {
                self.recording.set_step(lane.steps, env, taken);
            }
            (lane.steps, lane.resetting) = (lane.steps + 1, resets_late && ended && !restarted[env]);
        }
        Ok(step.observations)
    }
}
