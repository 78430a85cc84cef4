//! A search's folder. A search depends only on its returns, so one that is started again replays those on record.

use std::path::{Path, PathBuf};

use fdual_model::replace_file;
use serde::{Deserialize, Serialize};

use super::Tuning;
use super::space::Space;
use crate::config::{Config, DeviceChoice, recording};
use crate::error::TrainError;
use crate::folder::{self, RunFolder};
use crate::start;
use crate::trials::final_returns;

const FILE: &str = "trials.json";

#[derive(Serialize, Deserialize)]
struct Contents {
    /// All that decides which trials are run.
    search: serde_json::Value,
    trials: Vec<Trial>,
}

#[derive(Serialize, Deserialize)]
struct Trial {
    seed: u64,
    set: Vec<String>,
    eval_return: Option<f64>,
}

pub(super) struct Record {
    folder: RunFolder,
    contents: Contents,
    replayed: usize,
}

impl Record {
    pub fn open(tuning: &Tuning, start: &Config, space: &Space) -> Result<Self, TrainError> {
        let mut start = start.clone();
        start::check(&mut start, tuning.host.as_deref())?;
        let mut search = serde_json::json!({
            "start": Config { device: DeviceChoice::Auto, ..start.clone() }.to_toml(),
            "space": toml::to_string(space).expect("it came from TOML"),
            "trials": tuning.trials,
            "first_seed": tuning.first_seed,
            "check_seeds": tuning.check_seeds,
        });
        if let Some(task) = &start.env.recorded {
            let mut checksum = flate2::Crc::new();
            checksum.update(&recording::to_bytes(task));
            search["recording"] = checksum.sum().into();
        }
        let read = |path: &Path| serde_json::from_slice::<Contents>(&std::fs::read(path.join(FILE)).ok()?).ok();
        let out = tuning.out.as_deref();
        let (folder, contents) = match out.zip(out.and_then(read).filter(|earlier| earlier.search == search)) {
            Some((out, earlier)) => (RunFolder::lock(out)?, earlier),
            None => (RunFolder::create(out, &start.env.name, "tune")?, Contents { search, trials: Vec::new() }),
        };
        Ok(Self { folder, contents, replayed: 0 })
    }

    /// The returns of the next trials, each of which is its changes to the start and its number.
    pub fn returns(
        &mut self,
        tuning: &Tuning,
        trials: Vec<(Vec<String>, usize)>,
    ) -> Result<Vec<Option<f64>>, TrainError> {
        let known = &mut self.contents.trials;
        let range = self.replayed..self.replayed + trials.len();
        if known.len() < range.end {
            let config = |(set, number): &(Vec<String>, usize)| {
                Ok(Config { seed: tuning.first_seed.saturating_add(*number as u64), ..tuning.config(set)? })
            };
            let configs = trials.iter().map(config).collect::<Result<Vec<_>, TrainError>>()?;
            let returns = final_returns(&configs, tuning.host.as_deref())?;
            known.truncate(range.start);
            for (((set, _), config), eval_return) in trials.into_iter().zip(configs).zip(returns) {
                known.push(Trial { seed: config.seed, set, eval_return });
            }
            let text = serde_json::to_string_pretty(&self.contents).expect("trials are plain data") + "\n";
            replace_file(&self.folder.file(FILE), text.as_bytes())?;
        }
        self.replayed = range.end;
        Ok(self.contents.trials[range].iter().map(|trial| trial.eval_return).collect())
    }

    pub fn save_config(&self, config: &Config) -> Result<PathBuf, TrainError> {
        self.folder.save_config(config).map(|()| self.folder.file(folder::CONFIG))
    }
}
