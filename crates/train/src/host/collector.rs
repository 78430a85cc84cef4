//! Plays a policy in a host's environments and records a batch.

use fdual_learner::{Controller, EpisodeMeans, EpisodeSums, RecordedStep, Recording, is_unstaggered};
use rand::Rng;

use super::info::InfoCurves;
use super::stagger::Stagger;
use super::{HostEnvs, HostShape};
use crate::error::TrainError;

pub(super) struct Collector {
    envs: Box<dyn HostEnvs>,
    steps: usize,
    pub recording: Recording,
    /// What to act on next. There is none until the environments have been reset, nor once something else has stepped
    /// them.
    observations: Option<Vec<f32>>,
    lanes: Vec<Lane>,
    info: InfoCurves,
    /// There is none until the environments have been reset.
    stagger: Option<Stagger>,
    /// The value that blew up last, in words.
    pub blown_value: Option<String>,
}

/// One environment's accounts.
#[derive(Clone, Default)]
struct Lane {
    /// Whether its next step is only a reset.
    resetting: bool,
    /// How many steps it has taken for this batch.
    steps: usize,
    running: EpisodeAccounts,
    /// The latest whole episode.
    last: Option<EpisodeAccounts>,
}

#[derive(Clone, Default)]
struct EpisodeAccounts {
    earned: f64,
    length: u64,
    /// A value for each of the curves that `info` had given by its latest step.
    info: Vec<f64>,
}

impl Collector {
    pub fn new(envs: Box<dyn HostEnvs>, steps: usize) -> Self {
        let shape = envs.shape();
        let recording = Recording::new(steps, shape.count, shape.observations.total(), shape.action_space.size());
        let lanes = vec![Lane::default(); shape.count];
        Self {
            lanes,
            info: InfoCurves::default(),
            envs,
            steps,
            recording,
            observations: None,
            stagger: None,
            blown_value: None,
        }
    }

    pub fn shape(&self) -> &HostShape {
        self.envs.shape()
    }

    /// Lends the environments to something else, after which they start new episodes.
    pub fn lend_envs(&mut self) -> &mut (dyn HostEnvs + 'static) {
        self.observations = None;
        self.envs.as_mut()
    }

    /// See [`EpisodeSums::fair_means`].
    pub fn episode(&self) -> Option<EpisodeMeans> {
        let tags = self.info.tags();
        let sums = |belongs: fn(usize) -> bool| {
            let mut sums = EpisodeSums { terms: vec![0.0; tags.len()], ..EpisodeSums::default() };
            for (_, lane) in self.lanes.iter().enumerate().filter(|(env, _)| belongs(*env)) {
                let Some(episode) = &lane.last else {
                    sums.waiting += 1.0;
                    continue;
                };
                sums.count += 1.0;
                sums.returns += episode.earned;
                sums.lengths += episode.length as f64;
                sums.terms.iter_mut().zip(&episode.info).for_each(|(sum, value)| *sum += value);
            }
            sums
        };
        sums(|_| true).fair_means(&sums(is_unstaggered), &tags)
    }

    /// Records a batch. Environments that reset late fall behind. The others then go on stepping, unrecorded, until
    /// those have caught up.
    pub fn collect(&mut self, controller: &mut Controller, rng: &mut impl Rng) -> Result<(), TrainError> {
        let seed = rng.next_u32().into();
        for (env, lane) in self.lanes.iter().enumerate() {
            self.recording.set_continuing(env, self.observations.is_some() && lane.steps == self.steps);
        }
        let mut observations = match self.observations.take() {
            Some(observations) => observations,
            None => {
                self.lanes.iter_mut().for_each(|lane| *lane = Lane { last: lane.last.take(), ..Lane::default() });
                let HostShape { count, restarts_some, max_episode_steps, .. } = *self.envs.shape();
                self.stagger = Some(Stagger::new(count, restarts_some, max_episode_steps, rng));
                self.envs.reset(seed).map_err(TrainError::Host)?
            }
        };
        self.lanes.iter_mut().for_each(|lane| lane.steps = 0);
        loop {
            let rows = observations.chunks_exact(self.shape().observations.total());
            for (env, (lane, row)) in self.lanes.iter().zip(rows).enumerate().filter(|(_, (lane, _))| !lane.resetting) {
                if let Some(entry) = self.envs.shape().blown_value(row, 0.0) {
                    return Err(TrainError::UnsoundReset(entry));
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

    /// Steps all environments, and returns what to act on next. A step that blew up counts as a truncation at the
    /// observation before it, with no reward.
    fn step(
        &mut self,
        controller: &mut Controller,
        before: &[f32],
        rng: &mut impl Rng,
    ) -> Result<Vec<f32>, TrainError> {
        let width = self.shape().observations.total();
        let action_width = self.shape().action_space.size();
        let actions = controller.sample(&self.shape().for_policy(before), rng);
        let mut step = self.envs.step(&controller.bounded(&actions)).map_err(TrainError::Host)?;
        let stagger = self.stagger.as_mut().expect("the environments have been reset");
        let mut diverged = Vec::new();
        let mut restarted = Vec::new();
        for (env, (lane, row)) in self.lanes.iter().zip(step.final_observations.chunks_exact(width)).enumerate() {
            let blown_value = self.envs.shape().blown_value(row, step.rewards[env]).filter(|_| !lane.resetting);
            let ended = step.terminated[env] || step.truncated[env];
            diverged.push(blown_value.is_some());
            restarted.push(blown_value.is_some() || (!ended && stagger.cuts(env, lane.running.length + 1)));
            self.blown_value = blown_value.or(self.blown_value.take());
        }
        if restarted.contains(&true) {
            step.observations = self.envs.restart(&mut restarted).map_err(TrainError::Host)?;
        }
        let resets_late = self.envs.shape().resets_late;
        let curves = self.info.number(&step.info);
        let mut ends = Vec::new();
        for (env, lane) in self.lanes.iter_mut().enumerate() {
            if std::mem::take(&mut lane.resetting) {
                continue;
            }
            let diverged = diverged[env];
            let ended = step.terminated[env] || step.truncated[env];
            let taken = RecordedStep {
                final_observation: &(if diverged { before } else { &step.final_observations })[env * width..][..width],
                action: &actions[env * action_width..][..action_width],
                reward: if diverged { 0.0 } else { step.rewards[env] },
                terminated: step.terminated[env] && !diverged,
                truncated: step.truncated[env] || restarted[env],
                diverged,
            };
            lane.running.earned += f64::from(taken.reward);
            lane.running.length += 1;
            self.info.enter(&step.info, &curves, env, &mut lane.running.info);
            if ended || restarted[env] {
                let whole = Some(std::mem::take(&mut lane.running)).filter(|_| ended && !diverged);
                ends.push((env, whole.as_ref().map(|episode| episode.length)));
                lane.last = whole.or(lane.last.take());
            }
            if lane.steps < self.steps {
                self.recording.set_step(lane.steps, env, taken);
            }
            (lane.steps, lane.resetting) = (lane.steps + 1, resets_late && ended && !restarted[env]);
        }
        stagger.note_ends(&ends, rng);
        Ok(step.observations)
    }
}
