//! Many runs, each in its own folder, trained in as few groups as can share launches.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fdual_model::replace_file;

use crate::checkpoint::{self, DeviceRecord};
use crate::config::Config;
use crate::error::{TrainError, writing};
use crate::folder::{self, RunFolder};
use crate::host::Host;
use crate::member::Progress;
use crate::placement::Placement;
use crate::saved::{SavedRun, has_whole_policies, names_device};
use crate::start::{self, World};
use crate::summary::Summary;
use crate::trainer::Setup;

/// Each run holds two files open, and macOS allows a process 256 by default.
const MAX_GROUP: usize = 100;
const SEED_PREFIX: &str = "seed-";
/// Beside the seeds' folders, the list of all that were asked for.
const SEEDS_FILE: &str = "seeds.json";

fn seed_folder(seed: u64) -> String {
    format!("{SEED_PREFIX}{seed}")
}

fn noted_seeds(parent: &Path) -> BTreeSet<u64> {
    let bytes = std::fs::read(parent.join(SEEDS_FILE)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// A folder that already holds its run is carried on, or skipped if that has finished.
#[derive(Default)]
pub struct Grid {
    pub runs: Vec<(Config, PathBuf)>,
    /// See [`Setup`].
    pub init: Option<PathBuf>,
    pub host: Option<Arc<dyn Host>>,
    /// Whether runs that are carried on take their configs' device anew. Otherwise `auto` keeps the one that they had.
    pub device_given: bool,
}

/// What a [`Grid`] is doing. The slices have an entry for each run of the group in training.
pub enum GridEvent<'a> {
    Starting { configs: &'a [&'a Config], progress: &'a Progress, placement: &'a Placement },
    Advanced(&'a [Progress]),
}

/// Runs that can share launches are at the same stage.
#[derive(Clone, PartialEq)]
enum Stage {
    New,
    Saved { iterations: u64, evaluation_due: bool, device: Option<DeviceRecord> },
}

impl Grid {
    /// Adds `count` seeds from the config's on, in `seed-N` under `parent`.
    pub fn add_seeds(&mut self, config: &Config, count: u64, parent: &Path) {
        let run = |seed| (Config { seed, ..config.clone() }, parent.join(seed_folder(seed)));
        self.runs.extend((0..count).map(|index| run(config.seed.saturating_add(index))));
    }

    /// A parent for [`Grid::add_seeds`] that is new or empty. With no `out`, it is one under `runs`.
    pub fn new_parent(out: Option<&Path>, config: &Config) -> Result<PathBuf, TrainError> {
        RunFolder::vacant(out, &config.env.name, config.algo.name())
    }

    /// The runs that [`Grid::add_seeds`] left under `parent`, with their configs changed by `key=value` assignments.
    /// A seed that had not started takes the config of the first that had.
    pub fn of_seeds(parent: &Path, assignments: &[String], host: Option<Arc<dyn Host>>) -> Result<Self, TrainError> {
        let entries = parent.read_dir().into_iter().flatten().flatten();
        let on_disk = entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix(SEED_PREFIX)?.parse().ok());
        let seeds: BTreeSet<u64> = on_disk.chain(noted_seeds(parent)).collect();
        let mut started = BTreeMap::new();
        for &seed in &seeds {
            match SavedRun::open_hosted(&parent.join(seed_folder(seed)), assignments, host.clone()) {
                Err(TrainError::NotARun(_)) => {}
                run => drop(started.insert(seed, run?.config)),
            }
        }
        let first = started.values().next().cloned().ok_or_else(|| TrainError::NotARun(parent.into()))?;
        let run = |seed| {
            let config = started.remove(&seed).unwrap_or_else(|| Config { seed, ..first.clone() });
            (config, parent.join(seed_folder(seed)))
        };
        let runs = seeds.into_iter().map(run).collect();
        Ok(Self { runs, init: None, host, device_given: names_device(assignments) })
    }

    /// Returns each run's summary, or nothing if `observe` broke and so stopped the runs in training at a checkpoint.
    /// Where a run fails, the others finish before its error is returned.
    pub fn run(&self, observe: impl FnMut(GridEvent) -> ControlFlow<()>) -> Result<Option<Vec<Summary>>, TrainError> {
        self.run_each(observe)?.map(|outcomes| outcomes.into_iter().collect()).transpose()
    }

    /// Trains as [`Grid::run`] does, but a run whose update is not finite, or whose episodes blow up, has its error in
    /// its place.
    pub fn run_each(
        &self,
        mut observe: impl FnMut(GridEvent) -> ControlFlow<()>,
    ) -> Result<Option<Vec<Result<Summary, TrainError>>>, TrainError> {
        let mut groups = self.groups()?;
        let mut failures = BTreeMap::new();
        while let Some((stage, group)) = groups.pop() {
            let host = self.host.as_deref().filter(|host| self.runs[group[0]].0.is_hosted_by(*host));
            let runs = group.iter().map(|&index| self.runs[index].clone());
            let started = match stage {
                Stage::New => {
                    let setup = Setup { init: self.init.as_deref(), host, ..Setup::default() };
                    start::afresh(runs.map(|(config, path)| (config, Some(path))).collect(), setup)
                }
                Stage::Saved { .. } => start::resume(runs.collect(), World::of(None, host), self.device_given),
            };
            let cohort = match started {
                Err(error) if error.is_out_of_memory() && group.len() > 1 => {
                    groups.extend(group.rchunks(group.len().div_ceil(2)).map(|half| (stage.clone(), half.to_vec())));
                    continue;
                }
                started => started?,
            };
            let configs: Vec<&Config> = cohort.members.iter().map(|member| &member.config).collect();
            let starting = GridEvent::Starting {
                configs: &configs,
                progress: &cohort.members[0].progress,
                placement: &cohort.placement,
            };
            self.note_seeds()?;
            if observe(starting).is_break() {
                return Ok(None);
            }
            let outcomes = match cohort.run_with(|progress| observe(GridEvent::Advanced(progress))) {
                Ok(Some(outcomes)) => outcomes,
                Ok(None) => return Ok(None),
                Err(error) if group.len() == 1 => vec![Err(error)],
                Err(error) => return Err(error),
            };
            for (&index, outcome) in group.iter().zip(outcomes) {
                match outcome {
                    Err(error) if error.is_of_the_run_alone() => drop(failures.insert(index, error)),
                    outcome => drop(outcome?),
                }
            }
        }
        let outcome = |(index, (_, path)): (usize, &(_, PathBuf))| {
            failures.remove(&index).map_or(Ok(()), Err)?;
            Summary::read(path).ok_or_else(|| writing(path)(std::io::ErrorKind::NotFound.into()))
        };
        Ok(Some(self.runs.iter().enumerate().map(outcome).collect()))
    }

    /// Lists the seeds of [`Grid::add_seeds`] in their parent, so that a resume knows of those that have not started.
    fn note_seeds(&self) -> Result<(), TrainError> {
        let mut by_parent = BTreeMap::<&Path, BTreeSet<u64>>::new();
        for (config, path) in self.runs.iter().filter(|(config, path)| path.ends_with(seed_folder(config.seed))) {
            by_parent.entry(path.parent().unwrap_or(path)).or_default().insert(config.seed);
        }
        for (parent, seeds) in by_parent.into_iter().filter(|(parent, _)| parent.exists()) {
            let noted = noted_seeds(parent);
            if !seeds.is_subset(&noted) {
                let text = serde_json::to_string(&(&seeds | &noted)).expect("seeds are plain data") + "\n";
                replace_file(&parent.join(SEEDS_FILE), text.as_bytes())?;
            }
        }
        Ok(())
    }

    /// The indices of the unfinished runs, with the first group last.
    fn groups(&self) -> Result<Vec<(Stage, Vec<usize>)>, TrainError> {
        let mut groups: Vec<(Stage, Vec<usize>)> = Vec::new();
        for (index, (config, path)) in self.runs.iter().enumerate() {
            config.check()?;
            if Summary::read(path).is_some_and(|summary| summary.steps == config.iterations() * config.batch())
                && has_whole_policies(path)
            {
                continue;
            }
            let stage = if path.join(folder::CONFIG).exists() {
                let checkpoint::Ledger { iterations, evaluation_due, device, .. } = checkpoint::ledger_of(path)?;
                Stage::Saved { iterations, evaluation_due, device }
            } else {
                Stage::New
            };
            let alone = self.host.as_deref().is_some_and(|host| config.is_hosted_by(host));
            let fits = |(other, group): &&mut (Stage, Vec<usize>)| {
                !alone
                    && *other == stage
                    && group.len() < MAX_GROUP
                    && config.shares_launches_with(&self.runs[group[0]].0)
            };
            match groups.iter_mut().find(fits) {
                Some((_, group)) => group.push(index),
                None => groups.push((stage, vec![index])),
            }
        }
        groups.reverse();
        Ok(groups)
    }
}
