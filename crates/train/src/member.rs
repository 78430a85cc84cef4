//! One run's part in a training loop: its folder, its curves and its accounts.

use std::collections::BTreeMap;

use fdual_learner::{Device, Evaluation};
use fdual_model::{TensorFile, replace_file};

use crate::checkpoint::{self, Ledger};
use crate::config::Config;
use crate::error::TrainError;
use crate::folder::{self, RunFolder};
use crate::logger::{Logger, Point};
use crate::method::Learnt;
use crate::summary::Summary;

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub steps: u64,
    pub total_steps: u64,
    pub steps_per_second: f64,
    /// The latest mean return of training episodes.
    pub episode_return: Option<f64>,
    /// Set when an evaluation has just finished.
    pub eval_return: Option<f64>,
}

pub(crate) struct Member {
    pub config: Config,
    pub folder: RunFolder,
    pub ledger: Ledger,
    pub progress: Progress,
    logger: Logger,
}

impl Member {
    pub fn new(config: Config, folder: RunFolder, ledger: Ledger) -> Result<Self, TrainError> {
        let steps = ledger.iterations * config.batch();
        let logger = Logger::create(&folder.path, &ledger.events, steps)?;
        let progress = Progress { steps, total_steps: config.iterations() * config.batch(), ..Progress::default() };
        Ok(Self { config, folder, ledger, progress, logger })
    }

    pub fn latest_scalars(&self) -> &BTreeMap<&'static str, f64> {
        &self.logger.latest
    }

    pub fn log(&mut self, iterations: u64, point: Point) -> Result<(), TrainError> {
        let steps = iterations * self.config.batch();
        self.ledger.diverged = point.diverged;
        self.progress.steps_per_second = steps as f64 / self.ledger.training_seconds;
        self.progress.episode_return = point.episode.map(|(mean_return, _)| mean_return);
        self.logger.iteration(steps, point, self.progress.steps_per_second)
    }

    pub fn log_evaluation(&mut self, evaluation: &Evaluation, learnt: &Learnt) -> Result<(), TrainError> {
        let (steps, mean_return) = (self.progress.steps, evaluation.mean_return());
        self.logger.evaluation(steps, evaluation)?;
        if self.ledger.best.is_none_or(|(best, _)| mean_return > best) {
            learnt.save(&self.folder.file(folder::BEST_POLICY), None)?;
            self.ledger.best = Some((mean_return, steps));
        }
        (self.ledger.evaluation, self.ledger.evaluation_due) = (Some((mean_return, evaluation.mean_length())), false);
        self.progress.eval_return = Some(mean_return);
        Ok(())
    }

    pub fn checkpoint(&mut self, snapshot: TensorFile, learnt: &Learnt) -> Result<(), TrainError> {
        self.ledger.events = self.logger.settle()?;
        self.ledger.finished = self.finished();
        checkpoint::save(&self.folder.file(folder::CHECKPOINT), snapshot, &self.ledger)?;
        self.save(learnt)
    }

    pub fn finished(&self) -> bool {
        self.ledger.iterations == self.config.iterations() && !self.ledger.evaluation_due
    }

    pub fn save(&self, learnt: &Learnt) -> Result<(), TrainError> {
        learnt.save(&self.folder.file(folder::POLICY), Some(&self.folder.file(folder::VALUE)))
    }

    /// Only a finished run's is written to its folder.
    pub fn summarise(&self, device: &Device) -> Result<Summary, TrainError> {
        let Self { config, ledger, progress, .. } = self;
        let (eval_return, eval_length) = ledger.evaluation.unwrap_or_default();
        let (best_eval_return, best_eval_steps) = ledger.best.unwrap_or_default();
        let summary = Summary {
            env: config.env.name.clone(),
            algo: config.algo.name().into(),
            seed: config.seed,
            device: device.id(),
            hardware: device.description(),
            steps: progress.steps,
            seconds: ledger.seconds,
            steps_per_second: progress.steps as f64 / ledger.training_seconds,
            eval_return,
            eval_length,
            eval_episodes: config.eval.episodes.0,
            best_eval_return,
            best_eval_steps,
            diverged_episodes: ledger.diverged,
        };
        if self.finished() {
            let text = serde_json::to_string_pretty(&summary).expect("a summary is plain data") + "\n";
            replace_file(&self.folder.file(folder::SUMMARY), text.as_bytes())?;
        }
        Ok(summary)
    }
}
