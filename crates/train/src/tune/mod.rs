//! A search for settings, by episodic REPS on the ranks of trials' returns.
//!
//! A run's return is mostly noise, so the best trial is mostly luck. Each trial therefore has one seed of its own, and
//! the result is the centre of the search, which is kept only if it beats the start on further seeds.

mod record;
mod space;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fdual_exact::EpisodicReps;
use fdual_objectives::{Constraint, Divergence, DualProblem};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use toml::{Table, Value};

use self::record::Record;
use self::space::{Dimension, Space};
use crate::config::{Config, ConfigError, key_of};
use crate::error::TrainError;
use crate::host::Host;

const GENERATIONS: usize = 5;
const SMALLEST_GENERATION: usize = 8;
/// The search's first standard deviation, as a share of each key's range.
const DEVIATION: f64 = 0.15;
/// The KL divergence that a generation's weights may have.
const BOUND: f64 = 0.6;
/// The built-in choices for these are far too large where several batches are kept.
const KEYS_OF_ONE_BATCH: [&str; 2] = ["rollout.steps", "update.epochs"];

/// A folder that holds part of the same search is carried on.
pub struct Tuning {
    /// The task or config file that, with `assignments`, is the start, as [`Config::for_target`] takes it. Keys that
    /// are assigned are not searched.
    pub target: PathBuf,
    pub assignments: Vec<String>,
    /// The file of the space to search. With none, it is the built-in `configs/search.toml`.
    pub space: Option<PathBuf>,
    pub trials: usize,
    /// Trials count up from here, and the final check follows them.
    pub first_seed: u64,
    pub check_seeds: usize,
    pub out: Option<PathBuf>,
    pub host: Option<Arc<dyn Host>>,
}

pub struct Tuned {
    pub config: Config,
    pub file: PathBuf,
    /// The centre of the search, as `key=value`.
    pub found: Vec<String>,
    /// Mean returns on the seeds of the check. A run that blew up leaves none.
    pub start_return: Option<f64>,
    pub found_return: Option<f64>,
}

impl Tuning {
    /// `observe` gets the returns of each generation.
    pub fn run(&self, mut observe: impl FnMut(&[Option<f64>])) -> Result<Tuned, TrainError> {
        let start = self.config(&[])?;
        let (space, centre) = self.dimensions(&start)?;
        let changes = |positions: &[f64]| -> Vec<String> {
            space.iter().zip(positions).map(|((key, values), &at)| format!("{key}={}", values.at(at))).collect()
        };
        let divergence = Divergence::new(1.0, 20.0).expect("these are in range");
        let mut search =
            EpisodicReps::new(DualProblem { divergence, constraint: Constraint::Bound(BOUND) }, &centre, DEVIATION)?;
        let mut record = Record::open(self, &start, &space)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.first_seed);

        let generations = (self.trials / SMALLEST_GENERATION).clamp(1, GENERATIONS);
        for generation in 0..generations {
            let [first, end] = [generation, generation + 1].map(|generation| generation * self.trials / generations);
            let mut samples = search.ask(end - first, &mut rng);
            samples.iter_mut().flatten().for_each(|position| *position = position.clamp(0.0, 1.0));
            let returns = record.returns(self, samples.iter().map(|sample| changes(sample)).zip(first..).collect())?;
            let rank = |own: &Option<f64>| returns.iter().filter(|other| *other < own).count() as f64;
            search.tell(&samples, &returns.iter().map(rank).collect::<Vec<_>>())?;
            observe(&returns);
        }

        let found = changes(search.mean());
        let numbers = self.trials..self.trials + self.check_seeds;
        let checks = [Vec::new(), found.clone()].map(|changes| numbers.clone().map(move |n| (changes.clone(), n)));
        let returns = record.returns(self, checks.into_iter().flatten().collect())?;
        let mean = |returns: &[Option<f64>]| Some(returns.iter().copied().sum::<Option<f64>>()? / returns.len() as f64);
        let start_return = mean(&returns[..self.check_seeds]);
        let found_return = mean(&returns[self.check_seeds..]);
        if returns.iter().all(Option::is_none) {
            return Err(TrainError::NothingFound);
        }
        let config = if found_return > start_return { self.config(&found)? } else { start };
        Ok(Tuned { file: record.save_config(&config)?, config, found, start_return, found_return })
    }

    fn config(&self, changes: &[String]) -> Result<Config, ConfigError> {
        Config::for_target(&self.target, &[&self.assignments, changes].concat(), self.host.as_deref())
    }

    /// The dimensions to search, each checked at its extremes, and the start's position along each.
    fn dimensions(&self, start: &Config) -> Result<(Space, Vec<f64>), ConfigError> {
        let table = Value::from(Table::try_from(start).expect("a config is a table"));
        let assigned = |key: &str| self.assignments.iter().any(|text| key_of(text) == key);
        let mut space = Space::new();
        let mut centre = Vec::new();
        for (key, dimension) in space::read(self.space.as_deref(), start.algo)? {
            let suits_one_batch_only = start.rollout.keep.0 > 1 && KEYS_OF_ONE_BATCH.contains(&key.as_str());
            if self.space.is_none() && (start.ignores(&key).is_some() || suits_one_batch_only) {
                continue;
            } else if key == "seed" {
                return Err(ConfigError::Value { key, reason: "each trial has a seed of its own".into() });
            }
            for position in dimension.extremes().into_iter().filter(|_| !assigned(&key)) {
                self.config(&[format!("{key}={}", dimension.at(position))])?;
            }
            // A run with a fixed temperature has no ε to search.
            let value = key.split('.').try_fold(&table, |table, part| table.get(part));
            if matches!((&dimension, value), (Dimension::Range(_), Some(Value::Integer(_)))) {
                return Err(ConfigError::Value {
                    key,
                    reason: "it is a whole number, so give it a list of choices".into(),
                });
            }
            if !assigned(&key) && (value.is_some() || self.space.is_some()) {
                centre.push(value.map_or(0.5, |value| dimension.position(value)));
                space.insert(key, dimension);
            }
        }
        if space.is_empty() {
            let key = self.space.as_deref().unwrap_or(Path::new("--set")).display().to_string();
            return Err(ConfigError::Value { key, reason: "it leaves no key to search".into() });
        }
        Ok((space, centre))
    }
}
