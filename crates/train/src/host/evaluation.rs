//! Whole episodes under the mean action, in a host's environments.

use fdual_learner::{Controller, Evaluation};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::{Host, HostEnvs, sound};
use crate::config::Config;
use crate::error::TrainError;

/// More episodes than this are played in rounds.
const MOST_ENVS: usize = 16;

pub(super) fn open(host: &dyn Host, config: &Config) -> Result<Box<dyn HostEnvs>, TrainError> {
    let episodes = usize::from(config.eval.episodes);
    host.open(&config.env, episodes.div_ceil(episodes.div_ceil(MOST_ENVS))).map_err(TrainError::Host)
}

pub(crate) fn evaluate(
    host: &dyn Host,
    config: &Config,
    controller: &mut Controller,
) -> Result<Evaluation, TrainError> {
    play(open(host, config)?.as_mut(), controller, config.eval.episodes.into(), config.seed)
}

/// Only each environment's first episode of a round counts, since taking the first to finish would favour short ones.
pub(super) fn play(
    envs: &mut dyn HostEnvs,
    controller: &mut Controller,
    episodes: usize,
    seed: u64,
) -> Result<Evaluation, TrainError> {
    let (shape, mut seeds) = (envs.shape().clone(), Xoshiro256PlusPlus::seed_from_u64(!seed));
    let (found, expected) = (controller.sizes(), [shape.observations, shape.action_space.size()]);
    if found != expected {
        return Err(fdual_learner::LearnerError::Shape {
            what: "policy",
            found: found.into(),
            expected: expected.into(),
        }
        .into());
    }
    let (mut returns, mut lengths) = (vec![0.0; episodes], vec![0.0; episodes]);
    for (returns, lengths) in returns.chunks_mut(shape.count).zip(lengths.chunks_mut(shape.count)) {
        let mut observations = envs.reset(seeds.next_u32().into()).map_err(TrainError::Host)?;
        let mut running: Vec<usize> = (0..returns.len()).collect();
        for _ in 0..shape.max_episode_steps {
            let means = controller.means(&observations);
            let step = envs.step(&controller.bounded(&means)).map_err(TrainError::Host)?;
            running.retain(|&env| {
                let row = &step.final_observations[env * shape.observations..][..shape.observations];
                let counts = sound(row) && sound(&step.rewards[env..=env]);
                returns[env] += if counts { step.rewards[env] } else { 0.0 };
                lengths[env] += 1.0;
                counts && !step.terminated[env] && !step.truncated[env]
            });
            if running.is_empty() {
                break;
            }
            observations = step.observations;
        }
    }
    Ok(Evaluation { returns, lengths })
}
