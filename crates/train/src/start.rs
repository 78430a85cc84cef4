//! The ways for runs to begin: afresh, from another run's policy, or from their own checkpoints.
//!
//! Runs that begin together must be able to share launches.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fdual_envs::Task;
use fdual_learner::{Device, Learner, Source};
use fdual_model::{Critic, replace_file};
use rayon::prelude::*;

use crate::checkpoint::{self, Ledger};
use crate::cohort::Cohort;
use crate::config::{Algo, Config, ConfigError, Count, DeviceChoice};
use crate::episodic::Episodic;
use crate::error::{TrainError, writing};
use crate::folder::{self, RunFolder};
use crate::host::{Host, Hosted};
use crate::member::Member;
use crate::method::{ActorCritic, Method};
use crate::saved::{Which, load_policy};
use crate::trainer::Setup;

/// Where a run's environments come from.
#[derive(Clone, Copy)]
pub(crate) enum World<'a> {
    BuiltIn,
    Task(&'a dyn Task),
    Host(&'a dyn Host),
}

impl<'a> World<'a> {
    /// `host` must have the run's environment.
    pub fn of(task: Option<&'a dyn Task>, host: Option<&'a dyn Host>) -> Self {
        task.map(Self::Task).or(host.map(Self::Host)).unwrap_or(Self::BuiltIn)
    }
}

/// Finds what is wrong with a run's task or device before anything is written, and adds the task's default options.
pub(crate) fn check(config: &mut Config, host: Option<&dyn Host>) -> Result<(), TrainError> {
    if !host.is_some_and(|host| config.is_hosted_by(host)) {
        fdual_envs::make_with(&config.env.name, &mut config.env.options)?;
    }
    if let DeviceChoice::Gpu(_) = config.device {
        config.device.open()?;
    }
    Ok(())
}

/// Completes the configs, with a task's default options for one.
pub(crate) fn method(
    world: World,
    configs: &mut [Config],
    init: Option<&Path>,
) -> Result<(Device, Box<dyn Method>), TrainError> {
    if let World::BuiltIn = world {
        let mut env = configs[0].env.clone();
        let task = fdual_envs::make_with(&env.name, &mut env.options)?;
        configs.iter_mut().for_each(|config| config.env = env.clone());
        return method(World::Task(task.as_ref()), configs, init);
    }
    configs.iter().try_for_each(Config::check)?;
    let (device, agents) = (configs[0].device.open()?, configs.len());
    let initialise = |learner: &mut Learner| -> Result<(), TrainError> {
        let Some(source) = init else { return Ok(()) };
        let (actor, critic) =
            (load_policy(source, Which::Last)?, Critic::load(&source.join(folder::VALUE), &Device::Cpu.for_tensors())?);
        Ok((0..agents)
            .try_for_each(|agent| learner.set_actor(agent, &actor).and(learner.set_critic(agent, &critic)))?)
    };
    let method: Box<dyn Method> = match (world, configs) {
        (World::Task(task), [config]) if config.algo == Algo::EpisodicReps => {
            init.map_or(Ok(()), |_| Err(TrainError::OpenLoop))?;
            (config.rollout.steps, config.eval.episodes) = (Count(task.max_episode_steps().into()), Count(1));
            config.update.minibatches = Count(1);
            Box::new(Episodic::new(task, config, &device)?)
        }
        (World::Task(task), configs) => {
            let agents = configs.iter().map(Config::agent).collect::<Result<Vec<_>, _>>()?;
            let mut learner = Learner::with_agents(Source::Task(task), &agents, &device)?;
            initialise(&mut learner)?;
            Box::new(ActorCritic(learner))
        }
        (World::Host(host), [config]) if config.algo != Algo::EpisodicReps => {
            let mut hosted = Hosted::new(host, config, &device)?;
            initialise(&mut hosted.inner.0)?;
            Box::new(hosted)
        }
        _ => {
            return Err(
                ConfigError::Value { key: "algo".into(), reason: "episodic-reps needs a native task".into() }.into()
            );
        }
    };
    Ok((device, method))
}

impl Config {
    /// The assignments that give a new run the layers of the run that it starts from.
    pub fn inherited(init: Option<&Path>) -> Result<Vec<String>, TrainError> {
        let widths =
            init.map(|source| load_policy(source, Which::Last)).transpose()?.map(|actor| actor.policy.mean.widths());
        Ok(widths.iter().map(|widths| format!("model.hidden={:?}", &widths[1..widths.len() - 1])).collect())
    }
}

fn new_ledger(config: &Config) -> Ledger {
    Ledger { env: config.env.name.clone(), seed: config.seed, ..Ledger::default() }
}

/// Each run has its own folder, in place of the setup's. Nothing is written unless all can start.
pub(crate) fn afresh(runs: Vec<(Config, Option<PathBuf>)>, setup: Setup) -> Result<Cohort, TrainError> {
    let (created, (mut configs, paths)): (_, (Vec<_>, Vec<_>)) = (Instant::now(), runs.into_iter().unzip());
    let host = setup.host.filter(|host| configs[0].is_hosted_by(*host));
    let (device, mut method) = method(World::of(setup.task, host), &mut configs, setup.init)?;
    let snapshots = setup.init.map(|_| method.snapshots()).transpose()?;
    let spaces = method.spaces();
    let member = |(agent, (config, out)): (usize, (Config, Option<PathBuf>))| {
        let (folder, ledger) =
            (RunFolder::create(out.as_deref(), &config.env.name, config.algo.name())?, new_ledger(&config));
        if let Some(snapshots) = &snapshots {
            // The config alone could not start this run again, so this goes first.
            checkpoint::save(&folder.file(folder::CHECKPOINT), snapshots[agent].clone(), &ledger)?;
        }
        spaces.map_or(Ok(()), |text| replace_file(&folder.file(folder::SPACES), text.as_bytes()))?;
        folder.save_config(&config)?;
        Member::new(config, folder, ledger)
    };
    let members = configs.into_par_iter().zip(paths).enumerate().map(member).collect::<Result<_, _>>()?;
    Ok(Cohort::new(members, device, method, created))
}

/// Their checkpoints must be of the same iteration.
pub(crate) fn resume(runs: Vec<(Config, PathBuf)>, world: World) -> Result<Cohort, TrainError> {
    let (created, (mut configs, paths)): (_, (Vec<_>, Vec<_>)) = (Instant::now(), runs.into_iter().unzip());
    let folders = paths.iter().map(|path| RunFolder::lock(path)).collect::<Result<Vec<_>, _>>()?;
    let (device, mut method) = method(world, &mut configs, None)?;
    let mut members = Vec::new();
    for (agent, (config, folder)) in configs.into_iter().zip(folders).enumerate() {
        let mut ledger = new_ledger(&config);
        // A policy is saved only after a checkpoint, so one with no checkpoint means that was removed.
        if [folder::CHECKPOINT, folder::POLICY].iter().any(|name| folder.file(name).exists()) {
            ledger = checkpoint::restore(&folder.file(folder::CHECKPOINT), method.as_mut(), agent, &ledger)?;
        }
        // A run ends with an evaluation, so it cannot end at a checkpoint that it only passed through.
        if config.iterations() < ledger.iterations + u64::from(!ledger.finished && !ledger.evaluation_due) {
            return Err(TrainError::Shortened { taken: ledger.iterations * config.batch(), wanted: config.steps.0 });
        }
        if config.iterations() > ledger.iterations {
            if folder.file(folder::SUMMARY).exists() {
                std::fs::remove_file(folder.file(folder::SUMMARY)).map_err(writing(&folder.path))?;
            }
            folder.save_config(&config)?;
        }
        members.push(Member::new(config, folder, ledger)?);
    }
    Ok(Cohort::new(members, device, method, created))
}
