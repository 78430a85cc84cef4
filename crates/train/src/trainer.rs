//! The training loop.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use fdual_learner::Device;
use fdual_model::replace_file;

use crate::checkpoint::{self, Ledger};
use crate::config::Config;
use crate::error::TrainError;
use crate::folder::{self, RunFolder};
use crate::logger::Logger;
use crate::method::{Method, PendingPoint};
use crate::summary::Summary;

/// A run logs about this many points, unless that would put more than `MAX_LOG_GAP` iterations between two.
const LOG_POINTS: u64 = 1000;
const MAX_LOG_GAP: u64 = 32;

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

/// A run that is ready to go. [`Trainer::new`] and [`Trainer::resume`] make one.
pub struct Trainer {
    config: Config,
    device: Device,
    method: Box<dyn Method>,
    folder: RunFolder,
    logger: Logger,
    ledger: Ledger,
    /// Up to when the ledger counts its `seconds`, and its `training_seconds`.
    clocks: [Instant; 2],
    /// The metrics of an iteration, which arrive while the next one runs.
    pending: Option<(u64, PendingPoint)>,
    progress: Progress,
}

impl Trainer {
    pub(crate) fn assemble(
        config: Config,
        device: Device,
        method: Box<dyn Method>,
        folder: RunFolder,
        ledger: Ledger,
        created: Instant,
    ) -> Result<Self, TrainError> {
        let steps = method.iterations() * config.batch();
        let logger = Logger::create(&folder.path, &ledger.events, steps)?;
        let progress = Progress { steps, total_steps: config.iterations() * config.batch(), ..Progress::default() };
        Ok(Self { config, device, method, folder, logger, ledger, clocks: [created; 2], pending: None, progress })
    }

    /// Counts the summary's `seconds` from an earlier moment, such as the start of the process.
    pub fn timed_from(self, start: Instant) -> Self {
        Self { clocks: [start; 2], ..self }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn folder(&self) -> &Path {
        &self.folder.path
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Trains to the end.
    pub fn run(self) -> Result<Summary, TrainError> {
        Ok(self.run_with(|_| ControlFlow::Continue(()))?.expect("nothing stops the run"))
    }

    /// Calls `observe` after each iteration. If that breaks before the end, the run stops at a checkpoint with no summary.
    pub fn run_with(
        mut self,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Option<Summary>, TrainError> {
        let total = self.config.iterations();
        let (log_gap, times) = (total.div_ceil(LOG_POINTS).min(MAX_LOG_GAP), u128::from(self.config.eval.times.0));
        let evaluations_by = |done: u64| u128::from(done) * times / u128::from(total);
        let mut saved = Instant::now();
        self.clocks[1] = saved;
        for done in self.method.iterations() + 1..=total {
            let learning_rate = self.config.learning_rate(done - 1);
            self.method.iterate(learning_rate)?;
            self.log_pending()?;
            let evaluates = evaluations_by(done) > evaluations_by(done - 1);
            if evaluates || done % log_gap == 0 {
                self.pending = Some((done, self.method.point(learning_rate)));
            }
            let eval_return = if evaluates { Some(self.evaluate()?) } else { None };
            let stops =
                observe(&Progress { steps: self.steps(), eval_return, ..self.progress }).is_break() && done < total;
            if stops || done == total || saved.elapsed().as_secs_f64() >= self.config.checkpoint.seconds {
                self.checkpoint()?;
                saved = Instant::now();
            }
            if stops {
                return Ok(None);
            }
        }
        self.summarise().map(Some)
    }

    /// Brings the ledger's times up to now.
    fn tick(&mut self) {
        let now = Instant::now();
        self.ledger.seconds += (now - self.clocks[0]).as_secs_f64();
        self.ledger.training_seconds += (now - self.clocks[1]).as_secs_f64();
        self.clocks = [now; 2];
    }

    fn log_pending(&mut self) -> Result<(), TrainError> {
        let Some((iterations, point)) = self.pending.take() else { return Ok(()) };
        let (point, steps) = (point()?, iterations * self.config.batch());
        self.tick();
        self.ledger.diverged = point.diverged;
        self.progress.steps_per_second = steps as f64 / self.ledger.training_seconds;
        self.progress.episode_return = point.episode.map(|(mean_return, _)| mean_return);
        self.logger.iteration(steps, point, self.progress.steps_per_second)
    }

    fn steps(&self) -> u64 {
        self.method.iterations() * self.config.batch()
    }

    fn evaluate(&mut self) -> Result<f64, TrainError> {
        self.log_pending()?;
        let (evaluation, steps) = (self.method.evaluate()?, self.steps());
        self.logger.evaluation(steps, &evaluation)?;
        let mean_return = evaluation.mean_return();
        self.ledger.evaluation = Some((mean_return, evaluation.mean_length()));
        if self.ledger.best.is_none_or(|(best, _)| mean_return > best) {
            self.method.save(&self.folder.file(folder::BEST_POLICY), None)?;
            self.ledger.best = Some((mean_return, steps));
        }
        Ok(mean_return)
    }

    /// A snapshot that is not finite fails before any file is replaced.
    fn checkpoint(&mut self) -> Result<(), TrainError> {
        self.log_pending()?;
        let snapshot = self.method.snapshot()?;
        (self.ledger.iterations, self.ledger.events) = (self.method.iterations(), self.logger.settle()?);
        self.ledger.finished = self.ledger.iterations == self.config.iterations();
        self.tick();
        checkpoint::save(&self.folder.file(folder::CHECKPOINT), snapshot, &self.ledger)?;
        self.save_networks()
    }

    fn save_networks(&mut self) -> Result<(), TrainError> {
        self.method.save(&self.folder.file(folder::POLICY), Some(&self.folder.file(folder::VALUE)))
    }

    fn summarise(mut self) -> Result<Summary, TrainError> {
        let path = self.folder.file(folder::SUMMARY);
        if self.progress.steps == self.progress.total_steps {
            // This process trained nothing. The one before may have been killed between its last checkpoint and here.
            if let Some(summary) = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
                return Ok(summary);
            }
            self.save_networks()?;
        }
        let (eval_return, eval_length) = self.ledger.evaluation.unwrap_or_default();
        let (steps, (best_eval_return, best_eval_steps)) = (self.steps(), self.ledger.best.unwrap_or_default());
        let steps_per_second = steps as f64 / self.ledger.training_seconds;
        self.tick();
        let summary = Summary {
            env: self.config.env.name,
            algo: self.config.algo.name().into(),
            seed: self.config.seed,
            device: self.device.id(),
            hardware: self.device.description(),
            steps,
            seconds: self.ledger.seconds,
            steps_per_second,
            eval_return,
            eval_length,
            eval_episodes: self.config.eval.episodes.0,
            best_eval_return,
            best_eval_steps,
            diverged_episodes: self.ledger.diverged,
        };
        replace_file(
            &path,
            (serde_json::to_string_pretty(&summary).expect("a summary is plain data") + "\n").as_bytes(),
        )?;
        Ok(summary)
    }
}
