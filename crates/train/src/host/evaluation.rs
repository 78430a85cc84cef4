//! Whole episodes under the mean action, in a host's environments.

use std::path::Path;

use fdual_learner::{Controller, Evaluation, LearnerError, PlayedEpisode};
use fdual_model::Architecture;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::{Host, HostEnvs, HostShape, ObservationKeys, check_spaces};
use crate::config::Config;
use crate::error::TrainError;

/// More episodes than this are played in rounds.
const MOST_ENVS: usize = 16;

/// An episode that has no declared time limit, and has not ended after so many steps, is taken to have no end.
const LONGEST_EPISODE: u64 = 100_000;

/// Opens environments to evaluate on. They are no more than training had, since the simulator may not allow more.
pub(super) fn open(host: &dyn Host, config: &Config) -> Result<Box<dyn HostEnvs>, TrainError> {
    let episodes = usize::from(config.eval.episodes);
    let most = MOST_ENVS.min(config.rollout.envs.into());
    let rounds = episodes.div_ceil(most);
    // They need not have what only the critic sees.
    let keys = ObservationKeys { critic: config.model.policy_keys.clone(), ..ObservationKeys::of(config) };
    host.open(&config.env, episodes.div_ceil(rounds), &keys).map_err(TrainError::Host)
}

/// Evaluates the policy of the run in that folder.
pub(crate) fn evaluate(
    host: &dyn Host,
    run: &Path,
    config: &Config,
    controller: &mut Controller,
) -> Result<Evaluation, TrainError> {
    let mut envs = open(host, config)?;
    check_spaces(run, Some(&envs.shape().spaces))?;
    play(envs.as_mut(), controller, config.eval.episodes.into(), config.seed)
}

/// Refuses a policy for other sizes of observation or action.
pub(super) fn check_policy(shape: &HostShape, controller: &Controller) -> Result<(), LearnerError> {
    let found = controller.architecture().clone();
    let expected =
        Architecture::new(shape.observations.policy, found.hidden(), shape.action_space.size(), found.nonlinearity);
    if found == expected { Ok(()) } else { Err(LearnerError::Shape { what: "policy", found, expected }) }
}

/// Plays so many episodes. Only each environment's first episode of a round counts, since taking the first to finish
/// would favour short ones.
pub(super) fn play(
    envs: &mut dyn HostEnvs,
    controller: &mut Controller,
    episodes: usize,
    seed: u64,
) -> Result<Evaluation, TrainError> {
    let shape = envs.shape().clone();
    let mut seeds = Xoshiro256PlusPlus::seed_from_u64(!seed);
    check_policy(&shape, controller)?;
    let width = shape.observations.total();
    let mut played = vec![PlayedEpisode::default(); episodes];
    for round in played.chunks_mut(shape.count) {
        let mut observations = envs.reset(seeds.next_u32().into()).map_err(TrainError::Host)?;
        let mut running: Vec<usize> = (0..round.len()).collect();
        let row = |env: usize| env * width..(env + 1) * width;
        if let Some(entry) = running.iter().find_map(|&env| shape.blown_value(&observations[row(env)], 0.0)) {
            return Err(TrainError::UnsoundReset(entry));
        }
        while let Some(&first) = running.first() {
            if round[first].length >= LONGEST_EPISODE.max(shape.max_episode_steps.unwrap_or(0)) {
                return Err(TrainError::Endless(round[first].length));
            }
            let means = controller.means(&shape.for_policy(&observations));
            let step = envs.step(&controller.bounded(&means)).map_err(TrainError::Host)?;
            running.retain(|&env| {
                let episode = &mut round[env];
                episode.blown_value = shape.blown_value(&step.final_observations[row(env)], step.rewards[env]);
                episode.earned += if episode.blown_value.is_none() { step.rewards[env].into() } else { 0.0 };
                episode.length += 1;
                episode.blown_value.is_none() && !step.terminated[env] && !step.truncated[env]
            });
            observations = step.observations;
        }
    }
    Ok(Evaluation::new(&played))
}
