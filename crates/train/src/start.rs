//! The ways for a run to begin: afresh, from another run's policy, or from its own checkpoint.

use std::path::Path;
use std::time::Instant;

use fdual_envs::Task;
use fdual_learner::{Device, Learner};
use fdual_model::Critic;

use crate::checkpoint::{self, Ledger};
use crate::config::{Algo, Config, Count};
use crate::episodic::Episodic;
use crate::error::{TrainError, writing};
use crate::folder::{self, RunFolder};
use crate::method::{ActorCritic, Method};
use crate::saved::{SavedRun, Which, load_policy};
use crate::trainer::Trainer;

/// What a new run needs besides its config.
#[derive(Clone, Copy, Default)]
pub struct Setup<'a> {
    /// The run folder, which must be new or empty. With none, it is a new one under `runs`.
    pub out: Option<&'a Path>,
    /// A run whose last networks and normalisers to start from.
    pub init: Option<&'a Path>,
    /// A task that is not built in. The config's `env.name` is then only its label.
    pub task: Option<&'a dyn Task>,
}

fn fresh(
    task: &dyn Task,
    config: &mut Config,
    init: Option<&Path>,
) -> Result<(Device, Box<dyn Method>, Ledger), TrainError> {
    let ledger = Ledger { env: config.env.name.clone(), seed: config.seed, ..Ledger::default() };
    config.check()?;
    let device = config.device.open()?;
    if config.algo == Algo::EpisodicReps {
        init.map_or(Ok(()), |_| Err(TrainError::OpenLoop))?;
        (config.rollout.steps, config.eval.episodes) = (Count(task.max_episode_steps().into()), Count(1));
        config.update.minibatches = Count(1);
        let method = Box::new(Episodic::new(task, config, &device)?);
        return Ok((device, method, ledger));
    }
    let mut learner = Learner::new(task, &config.settings()?, &[config.seed], &device)?;
    if let Some(source) = init {
        learner.set_actor(0, &load_policy(source, Which::Last)?)?;
        learner.set_critic(0, &Critic::load(&source.join(folder::VALUE), &Device::Cpu.for_tensors())?)?;
    }
    Ok((device, Box::new(ActorCritic(learner)), ledger))
}

impl Trainer {
    /// Nothing is written unless the run can start.
    pub fn new(mut config: Config, setup: Setup) -> Result<Self, TrainError> {
        let created = Instant::now();
        let (device, mut method, ledger) = match setup.task {
            Some(task) => fresh(task, &mut config, setup.init)?,
            None => fresh(
                fdual_envs::make_with(&config.env.name, &mut config.env.options)?.as_ref(),
                &mut config,
                setup.init,
            )?,
        };
        let folder = RunFolder::create(setup.out, &config.env.name, config.algo.name())?;
        if setup.init.is_some() {
            // The config alone could not start this run again, so this goes first.
            checkpoint::save(&folder.file(folder::CHECKPOINT), method.snapshot()?, &ledger)?;
        }
        folder.save_config(&config)?;
        Self::assemble(config, device, method, folder, ledger, created)
    }

    /// Carries on from the last checkpoint, or from the start if there is none, to the config's number of steps.
    pub fn resume(SavedRun { path, mut config, task }: SavedRun) -> Result<Self, TrainError> {
        let (created, folder) = (Instant::now(), RunFolder::lock(&path)?);
        let (device, mut method, mut ledger) = fresh(task.as_ref(), &mut config, None)?;
        // A policy is saved only after a checkpoint, so one with no checkpoint means that was removed.
        if [folder::CHECKPOINT, folder::POLICY].iter().any(|name| folder.file(name).exists()) {
            ledger = checkpoint::restore(&folder.file(folder::CHECKPOINT), method.as_mut(), &ledger)?;
        }
        // A run ends with an evaluation, so it cannot end at a checkpoint that it only passed through.
        if config.iterations() < ledger.iterations + u64::from(!ledger.finished) {
            return Err(TrainError::Shortened { taken: ledger.iterations * config.batch(), wanted: config.steps.0 });
        }
        if config.iterations() > ledger.iterations {
            if folder.file(folder::SUMMARY).exists() {
                std::fs::remove_file(folder.file(folder::SUMMARY)).map_err(writing(&path))?;
            }
            folder.save_config(&config)?;
        }
        Self::assemble(config, device, method, folder, ledger, created)
    }
}
