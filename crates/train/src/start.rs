//! The ways for runs to begin: afresh, from another run's policy, or from their own checkpoints.
//!
//! Runs that begin together must be able to share launches.

use std::path::{Path, PathBuf};
use std::slice;
use std::time::Instant;

use fdual_envs::Task;
use fdual_learner::{Device, Learner, LearnerError, RuntimeError, Source, Workload};
use fdual_model::{Critic, replace_file};
use rayon::prelude::*;

use crate::checkpoint::{self, Ledger, Restored};
use crate::cohort::Cohort;
use crate::config::{Algo, Config, ConfigError, Count, DeviceChoice, Env, is_built_in};
use crate::episodic::Episodic;
use crate::error::{TrainError, writing};
use crate::folder::{self, RunFolder};
use crate::host::{Host, Hosted, ObservationKeys, check_spaces};
use crate::member::Member;
use crate::method::{ActorCritic, Method};
use crate::placement::Placement;
use crate::saved::{Which, load_policy};
use crate::trainer::Setup;

/// Where a run's environments come from.
#[derive(Clone, Copy)]
pub(crate) enum World<'a> {
    /// The config's own task, which is built in or recorded.
    Native,
    Task(&'a dyn Task),
    Host(&'a dyn Host),
}

impl<'a> World<'a> {
    /// `host` must have the run's environment.
    pub fn of(task: Option<&'a dyn Task>, host: Option<&'a dyn Host>) -> Self {
        task.map(Self::Task).or(host.map(Self::Host)).unwrap_or(Self::Native)
    }
}

/// Finds whatever would keep a run from starting, by making all that it needs and writing nothing. It adds the task's
/// default options.
pub(crate) fn check(config: &mut Config, host: Option<&dyn Host>) -> Result<(), TrainError> {
    let host = host.filter(|host| config.is_hosted_by(*host));
    let mut trial = [config.clone()];
    method(World::of(None, host), &mut trial, Origin::default())?;
    let [Config { env, eval, .. }] = trial;
    config.env = Env { briefing: Default::default(), ..env };
    config.eval.times = eval.times;
    Ok(())
}

/// How a group of runs begins, besides their configs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin<'a> {
    /// The first run's ledger, where the runs are resumed.
    pub ledger: Option<&'a Ledger>,
    /// Whether the resume was given a device, in place of the run's own.
    pub device_given: bool,
}

/// Chooses the device for the iterations that a group of runs has left.
pub(crate) fn place(source: Source, configs: &[Config], origin: Origin) -> Result<Placement, TrainError> {
    let config = &configs[0];
    let precision = configs[0].model.precision;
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
    let is_too_large = |error: &RuntimeError| match error {
        RuntimeError::Width { .. } => true,
        RuntimeError::Memory { .. } => configs.len() == 1,
        _ => false,
    };
    match build(&placement.device) {
        Err(TrainError::Learner(LearnerError::Runtime(error))) if may_move && is_too_large(&error) => {
            Ok((Placement::because(Device::Cpu, error), build(&Device::Cpu)?))
        }
        built => Ok((placement, built?)),
    }
}

/// Places and builds what trains these runs. It completes their configs, for example with a task's default options.
pub(crate) fn method(
    world: World,
    configs: &mut [Config],
    origin: Origin,
) -> Result<(Placement, Box<dyn Method>), TrainError> {
    if let World::Native = world {
        let mut env = configs[0].env.clone();
        if let Some(run) = &configs[0].init {
            env.keep_actions_of(Config::from_file(&run.join(folder::CONFIG), &[""; 0]).ok().map(|earlier| earlier.env));
        }
        let task = env.task(origin.ledger.is_some())?;
        configs.iter_mut().for_each(|config| config.env = env.clone());
        return method(World::Task(task.as_ref()), configs, origin);
    }
    configs.iter().try_for_each(Config::check)?;
    if let World::Task(task) = world {
        let briefing = task.briefing();
        configs.iter_mut().for_each(|config| config.env.briefing = briefing.clone());
    }
    if let (World::Task(_), Some((key, _))) = (world, configs[0].model.chosen_keys().next()) {
        let reason = "only a Python environment's `Dict` has keys to choose from".into();
        return Err(ConfigError::Value { key: key.into(), reason }.into());
    }
    let learner_on = |source: Source, configs: &[Config]| -> Result<(Placement, Learner), TrainError> {
        let agents = configs.iter().map(Config::agent).collect::<Result<Vec<_>, _>>()?;
        let build = |device: &Device| Ok(Learner::with_agents(source, &agents, device)?);
        let (placement, mut learner) = build_placed(source, configs, origin, build)?;
        if let Some(run) = &configs[0].init {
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
            config.init.as_ref().map_or(Ok(()), |_| Err(TrainError::OpenLoop))?;
            (config.rollout.steps, config.eval.episodes) = (Count(task.max_episode_steps().into()), Count(1));
            config.update.minibatches = Count(1);
            let build = |device: &Device| Episodic::new(task, config, device);
            let (placement, episodic) = build_placed(Source::Task(task), slice::from_ref(config), origin, build)?;
            Ok((placement, Box::new(episodic)))
        }
        (World::Task(task), configs) => {
            let (placement, learner) = learner_on(Source::Task(task), configs)?;
            Ok((placement, Box::new(ActorCritic { learner })))
        }
        (World::Host(host), [config]) if config.algo != Algo::EpisodicReps => {
            let envs = host
                .open(&config.env, config.rollout.envs.into(), &ObservationKeys::of(config))
                .map_err(TrainError::Host)?;
            let shape = envs.shape();
            config.init.as_deref().map_or(Ok(()), |run| check_spaces(run, Some(&shape.spaces)))?;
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
    /// The assignments that give a new run the networks of the run that it starts from.
    pub fn inherited(init: Option<&Path>) -> Result<Vec<String>, TrainError> {
        let Some(run) = init else { return Ok(Vec::new()) };
        let actor = load_policy(run, Which::Last)?.policy.mean.architecture();
        let critic = Critic::load(&run.join(folder::VALUE), &Device::Cpu.for_tensors())?.value.network.architecture();
        let mut assignments = vec![format!("model.hidden={:?}", actor.hidden())];
        assignments.push(format!("model.critic_hidden={:?}", critic.hidden()));
        if !actor.hidden().is_empty() || !critic.hidden().is_empty() {
            assignments.push(format!("model.activation={}", actor.nonlinearity.activation.name()));
            assignments.push(format!("model.normalise={}", actor.nonlinearity.normalise));
        }
        // The `init` folder of a run has networks but no config.
        if let Ok(config) = Self::from_file(&run.join(folder::CONFIG), &[""; 0]) {
            let assignment = |(key, chosen): (_, &Vec<String>)| format!("{key}={}", toml::Value::from(chosen.clone()));
            assignments.extend(config.model.chosen_keys().map(assignment));
        }
        Ok(assignments)
    }
}

fn new_ledger(config: &Config) -> Ledger {
    Ledger { env: config.env.name.clone(), seed: config.seed, fixed_keys: config.fixed_keys(), ..Ledger::default() }
}

/// Refuses a config that has been changed in a key that the run's checkpoint depends on.
fn check_fixed_keys(config: &Config, ledger: &Ledger, run: &Path) -> Result<(), TrainError> {
    let now = config.fixed_keys();
    let then = &ledger.fixed_keys;
    let is_added = |key: &&String| match key.starts_with("model.") {
        _ if then.contains_key(*key) => false,
        // A record leaves out the model's defaults.
        true => ledger.iterations > 0,
        // A built-in task may have gained options since, and an earlier checkpoint may have no record at all.
        false => !then.is_empty() && !is_built_in(&config.env.name),
    };
    let changed = then.keys().find(|&key| now.get(key) != then.get(key)).or_else(|| now.keys().find(is_added));
    changed.map_or(Ok(()), |key| Err(TrainError::ChangedKey { path: run.into(), key: key.clone() }))
}

/// Starts new runs. Each has its own folder, in place of the setup's. Nothing is written unless all can start.
pub(crate) fn afresh(runs: Vec<(Config, Option<PathBuf>)>, setup: Setup) -> Result<Cohort, TrainError> {
    let created = Instant::now();
    let (mut configs, paths): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    let host = setup.host.filter(|host| configs[0].is_hosted_by(*host));
    if let Some(run) = setup.init {
        configs.iter_mut().for_each(|config| config.init = Some(run.into()));
    }
    let (placement, method) = method(World::of(setup.task, host), &mut configs, Origin::default())?;
    let spaces = method.spaces();
    let member = |(config, out): (Config, Option<PathBuf>)| {
        let folder = RunFolder::create(out.as_deref(), &config.env.name, config.algo.name())?;
        let ledger = new_ledger(&config);
        spaces.map_or(Ok(()), |text| replace_file(&folder.file(folder::SPACES), text.as_bytes()))?;
        folder.save_config(&config)?;
        Member::new(config, folder, ledger)
    };
    let members = configs.into_par_iter().zip(paths).map(member).collect::<Result<_, _>>()?;
    Ok(Cohort::new(members, placement, method, created))
}

/// Carries runs on. Their checkpoints must be of the same iteration and device. See [`Origin`] for `device_given`.
pub(crate) fn resume(runs: Vec<(Config, PathBuf)>, world: World, device_given: bool) -> Result<Cohort, TrainError> {
    let created = Instant::now();
    let (mut configs, paths): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    let folders = paths.iter().map(|path| RunFolder::lock(path)).collect::<Result<Vec<_>, _>>()?;
    let first_ledger = checkpoint::ledger_of(&paths[0])?;
    let origin = Origin { ledger: Some(&first_ledger), device_given };
    let (placement, mut method) = method(world, &mut configs, origin)?;
    let mut members = Vec::new();
    for (agent, ((config, folder), path)) in configs.into_iter().zip(folders).zip(&paths).enumerate() {
        check_fixed_keys(&config, &checkpoint::ledger_of(path)?, path)?;
        check_spaces(path, method.spaces())?;
        let mut ledger = new_ledger(&config);
        let mut best_policy = None;
        // A policy is saved only after a checkpoint, so one with no checkpoint means that was removed.
        if [folder::CHECKPOINT, folder::POLICY].iter().any(|name| folder.file(name).exists()) {
            Restored { ledger, best_policy } =
                checkpoint::restore(&path.join(folder::CHECKPOINT), method.as_mut(), agent, &ledger)?;
        }
        // A run ends with an evaluation, so it cannot end at a checkpoint that it only passed through.
        if config.iterations() < ledger.iterations + u64::from(!ledger.finished && !ledger.evaluation_due) {
            return Err(TrainError::Shortened { taken: ledger.iterations * config.batch(), wanted: config.steps.0 });
        }
        let summary = folder.file(folder::SUMMARY);
        if config.iterations() > ledger.iterations && summary.exists() {
            std::fs::remove_file(&summary).map_err(writing(&folder.path))?;
        }
        if !summary.exists() {
            folder.save_config(&config)?;
        }
        let mut member = Member::new(config, folder, ledger)?;
        member.best_policy = best_policy;
        members.push(member);
    }
    for (member, learnt) in members.iter_mut().zip(method.learnt()?) {
        member.mend_policies(&learnt)?;
    }
    Ok(Cohort::new(members, placement, method, created))
}
