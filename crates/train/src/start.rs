//! The ways for runs to begin: afresh, from another run's policy, or from their own checkpoints.
//!
//! Runs that begin together must be able to share launches.

use std::path::{Path, PathBuf};
use std::slice;
use std::time::Instant;

use fdual_envs::Task;
use fdual_learner::{Device, Learner, LearnerError, Source, Workload};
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
use crate::placement::Placement;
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
        config.device.place(config.model.precision, Workload::default)?;
    }
    Ok(())
}

/// How a group of runs begins, besides their configs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin<'a> {
    /// A run whose last networks and normalisers to start from.
    pub init: Option<&'a Path>,
    /// For a resume, the first run's ledger.
    pub ledger: Option<&'a Ledger>,
    /// Whether the resume was given a device, in place of the run's own.
    pub device_given: bool,
}

/// Chooses the device for the iterations that a group of runs has left.
pub(crate) fn place(source: Source, configs: &[Config], origin: Origin) -> Result<Placement, TrainError> {
    let (config, precision) = (&configs[0], configs[0].model.precision);
    let mut choice = config.device;
    if let Some(earlier) = origin.ledger.and_then(|ledger| ledger.device.as_ref()).filter(|_| !origin.device_given) {
        let is_gone = earlier.id == choice.to_string() && choice.named_gpu().is_err();
        if is_gone {
            choice = DeviceChoice::Auto;
        }
        if choice == DeviceChoice::Auto
            && let Some(kept) = Placement::kept(&earlier.id, &earlier.hardware, precision)
        {
            return Ok(kept);
        }
    }
    let iterations = config.iterations().saturating_sub(origin.ledger.map_or(0, |ledger| ledger.iterations));
    if let (Source::Task(task), Algo::EpisodicReps) = (source, config.algo) {
        let steps = iterations.saturating_mul(config.rollout.steps.0);
        return choice.place(precision, || Workload::simulation(task, config.rollout.envs.into(), steps, iterations));
    }
    let settings = config.settings()?;
    choice.place(precision, || Workload::training(source, &settings, configs.len(), iterations, config.eval.times.0))
}

/// Builds something on the device that [`place`] chooses. Where `auto` chose a GPU that cannot hold even one run, it
/// takes the CPU.
fn build_placed<T>(
    source: Source,
    configs: &[Config],
    origin: Origin,
    build: impl Fn(&Device) -> Result<T, TrainError>,
) -> Result<(Placement, T), TrainError> {
    let placement = place(source, configs, origin)?;
    let may_move = configs[0].device == DeviceChoice::Auto && matches!(placement.device, Device::Gpu(_));
    let is_too_large = |error: &LearnerError| match error {
        LearnerError::Width { .. } => true,
        LearnerError::Memory { .. } => configs.len() == 1,
        _ => false,
    };
    match build(&placement.device) {
        Err(TrainError::Learner(error)) if may_move && is_too_large(&error) => {
            Ok((Placement::because(Device::Cpu, error), build(&Device::Cpu)?))
        }
        built => Ok((placement, built?)),
    }
}

/// Completes the configs, with a task's default options for one.
pub(crate) fn method(
    world: World,
    configs: &mut [Config],
    origin: Origin,
) -> Result<(Placement, Box<dyn Method>), TrainError> {
    if let World::BuiltIn = world {
        let mut env = configs[0].env.clone();
        let task = fdual_envs::make_with(&env.name, &mut env.options)?;
        configs.iter_mut().for_each(|config| config.env = env.clone());
        return method(World::Task(task.as_ref()), configs, origin);
    }
    configs.iter().try_for_each(Config::check)?;
    let learner_on = |source: Source, configs: &[Config]| -> Result<(Placement, Learner), TrainError> {
        let agents = configs.iter().map(Config::agent).collect::<Result<Vec<_>, _>>()?;
        let build = |device: &Device| Ok(Learner::with_agents(source, &agents, device)?);
        let (placement, mut learner) = build_placed(source, configs, origin, build)?;
        if let Some(run) = origin.init {
            let actor = load_policy(run, Which::Last)?;
            let critic = Critic::load(&run.join(folder::VALUE), &Device::Cpu.for_tensors())?;
            for agent in 0..agents.len() {
                learner.set_actor(agent, &actor)?;
                learner.set_critic(agent, &critic)?;
            }
        }
        Ok((placement, learner))
    };
    match (world, configs) {
        (World::Task(task), [config]) if config.algo == Algo::EpisodicReps => {
            origin.init.map_or(Ok(()), |_| Err(TrainError::OpenLoop))?;
            (config.rollout.steps, config.eval.episodes) = (Count(task.max_episode_steps().into()), Count(1));
            config.update.minibatches = Count(1);
            let build = |device: &Device| Episodic::new(task, config, device);
            let (placement, episodic) = build_placed(Source::Task(task), slice::from_ref(config), origin, build)?;
            Ok((placement, Box::new(episodic)))
        }
        (World::Task(task), configs) => {
            let (placement, learner) = learner_on(Source::Task(task), configs)?;
            Ok((placement, Box::new(ActorCritic(learner))))
        }
        (World::Host(host), [config]) if config.algo != Algo::EpisodicReps => {
            let envs = host.open(&config.env, config.rollout.envs.into()).map_err(TrainError::Host)?;
            let shape = envs.shape();
            // A host may have a fixed number of environments.
            config.rollout.envs = Count(shape.count as u64);
            let source = Source::Recordings { observations: shape.observations, action_space: &shape.action_space };
            let (placement, learner) = learner_on(source, slice::from_ref(config))?;
            Ok((placement, Box::new(Hosted::new(host, envs, learner, config)?)))
        }
        _ => Err(ConfigError::Value { key: "algo".into(), reason: "episodic-reps needs a native task".into() }.into()),
    }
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
    let origin = Origin { init: setup.init, ..Origin::default() };
    let (placement, mut method) = method(World::of(setup.task, host), &mut configs, origin)?;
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
    Ok(Cohort::new(members, placement, method, created))
}

/// Their checkpoints must be of the same iteration and device. See [`Origin`] for `device_given`.
pub(crate) fn resume(runs: Vec<(Config, PathBuf)>, world: World, device_given: bool) -> Result<Cohort, TrainError> {
    let (created, (mut configs, paths)): (_, (Vec<_>, Vec<_>)) = (Instant::now(), runs.into_iter().unzip());
    let folders = paths.iter().map(|path| RunFolder::lock(path)).collect::<Result<Vec<_>, _>>()?;
    let first_ledger = checkpoint::ledger_of(&paths[0])?;
    let origin = Origin { init: None, ledger: Some(&first_ledger), device_given };
    let (placement, mut method) = method(world, &mut configs, origin)?;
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
    Ok(Cohort::new(members, placement, method, created))
}
