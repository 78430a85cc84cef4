//! One run's part in a training loop: its folder, its curves and its accounts.

use std::collections::BTreeMap;

use fdual_learner::{BlowUps, Device, Evaluation};
use fdual_model::{Actor, Critic, TensorFile, replace_file};

use crate::checkpoint::{self, Ledger};
use crate::config::Config;
use crate::error::{TrainError, scored};
use crate::folder::{self, RunFolder};
use crate::logger::{Logger, Point};
use crate::method::Learnt;
use crate::summary::Summary;

/// The share of training episodes that blow up is judged over at least so many.
const JUDGED_EPISODES: u64 = 100;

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
    /// Why it has stopped, while the runs that share its launches go on. Its folder keeps its last checkpoint.
    pub failure: Option<TrainError>,
    /// The contents of the file of the policy whose evaluation was highest.
    pub best_policy: Option<TensorFile>,
    logger: Logger,
}

impl Member {
    pub fn new(config: Config, folder: RunFolder, ledger: Ledger) -> Result<Self, TrainError> {
        let steps = ledger.iterations * config.batch();
        let logger = Logger::create(&folder.path, &ledger.events, steps)?;
        let progress = Progress { steps, total_steps: config.iterations() * config.batch(), ..Progress::default() };
        Ok(Self { config, folder, ledger, progress, failure: None, best_policy: None, logger })
    }

    /// Does a piece of the run's bookkeeping, unless it has failed. A failure of that ends this run alone.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), TrainError>) {
        if self.failure.is_none() {
            self.failure = work(self).err();
        }
    }

    pub fn latest_scalars(&self) -> &BTreeMap<String, f64> {
        &self.logger.latest
    }

    pub fn log(&mut self, iterations: u64, point: Point) -> Result<(), TrainError> {
        let steps = iterations * self.config.batch();
        self.ledger.diverged = point.diverged;
        self.progress.steps_per_second = steps as f64 / self.ledger.training_seconds;
        self.progress.episode_return = point.episode.as_ref().map(|means| means.earned);
        self.ledger.blow_ups.add(point.blow_ups.clone());
        self.logger.iteration(steps, point, self.progress.steps_per_second)?;
        if self.ledger.blow_ups.episodes < JUDGED_EPISODES {
            return Ok(());
        }
        let judged: BlowUps = std::mem::take(&mut self.ledger.blow_ups);
        if judged.are_many() { Err(TrainError::BlownUp(judged)) } else { Ok(()) }
    }

    /// Takes an evaluation as the run's score, without logging it.
    pub fn set_score(&mut self, evaluation: Evaluation) -> Result<Evaluation, TrainError> {
        let evaluation = scored(evaluation)?;
        self.ledger.evaluation = Some((evaluation.mean_return(), evaluation.mean_length()));
        self.ledger.evaluation_diverged = evaluation.blow_ups.blown;
        self.ledger.measures = evaluation.measured.iter().map(|own| (own.measure.name.into(), own.value)).collect();
        Ok(evaluation)
    }

    pub fn log_evaluation(&mut self, evaluation: Evaluation, learnt: &Learnt) -> Result<(), TrainError> {
        let evaluation = self.set_score(evaluation)?;
        let steps = self.progress.steps;
        let mean_return = evaluation.mean_return();
        self.logger.evaluation(steps, &evaluation)?;
        if self.ledger.best.is_none_or(|(best, _)| mean_return > best) {
            let policy = learnt.policy();
            policy.save(&self.folder.file(folder::BEST_POLICY))?;
            self.best_policy = Some(policy.tensors);
            self.ledger.best = Some((mean_return, steps));
        }
        self.ledger.evaluation_due = false;
        self.progress.eval_return = Some(mean_return);
        Ok(())
    }

    pub fn checkpoint(&mut self, snapshot: TensorFile, learnt: &Learnt) -> Result<(), TrainError> {
        self.ledger.events = self.logger.settle()?;
        self.ledger.finished = self.finished();
        checkpoint::save(&self.folder.file(folder::CHECKPOINT), snapshot, &self.ledger, self.best_policy.as_ref())?;
        learnt.save(&self.folder)
    }

    pub fn finished(&self) -> bool {
        self.ledger.iterations == self.config.iterations() && !self.ledger.evaluation_due
    }

    /// Makes the policies' files those of the checkpoint that was just restored. A kill may have left them ahead of it
    /// or behind it, and a copy may have cut them short. Files that are right are not touched.
    pub fn mend_policies(&mut self, learnt: &Learnt) -> Result<(), TrainError> {
        let last = learnt.policy();
        let formats = [&Actor::FORMATS[..], &[last.format]].concat();
        let read = |name| TensorFile::load(&self.folder.file(name), &formats, |file| Ok(file.clone())).ok();
        let value_is_whole = matches!(learnt, Learnt::Plan(_))
            || Critic::load(&self.folder.file(folder::VALUE), &Device::Cpu.for_tensors()).is_ok();
        // A run that goes on replaces these two at its next checkpoint anyway.
        if self.finished() && !(read(folder::POLICY).as_ref() == Some(&last.tensors) && value_is_whole) {
            learnt.save(&self.folder)?;
        }
        let on_disk = read(folder::BEST_POLICY);
        let path = self.folder.file(folder::BEST_POLICY);
        match &self.best_policy {
            Some(best) if on_disk.as_ref() != Some(best) => learnt.file_of(best.clone()).save(&path)?,
            Some(_) => {}
            None => self.best_policy = on_disk.filter(|_| self.ledger.best.is_some()),
        }
        Ok(())
    }

    /// The run's summary, which is written to its folder only if the run has finished.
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
            eval_diverged_episodes: ledger.evaluation_diverged,
            eval_measures: ledger.measures.clone(),
        };
        if self.finished() {
            let text = serde_json::to_string_pretty(&summary).expect("a summary is plain data") + "\n";
            replace_file(&self.folder.file(folder::SUMMARY), text.as_bytes())?;
        }
        Ok(summary)
    }
}
