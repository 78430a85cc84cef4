//! The training loop.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fdual_envs::Task;
use fdual_learner::{Device, Evaluation, Learner, PendingMetrics};
use serde::{Deserialize, Serialize};

use crate::config::{Config, ConfigError};
use crate::error::TrainError;
use crate::folder;
use crate::logger::Logger;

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

/// The contents of `summary.json`. docs/runs.md explains each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub env: String,
    pub algo: String,
    pub seed: u64,
    pub device: String,
    pub hardware: String,
    pub steps: u64,
    pub seconds: f64,
    pub steps_per_second: f64,
    pub eval_return: f64,
    pub eval_length: f64,
    pub eval_episodes: usize,
    pub diverged_episodes: u64,
}

/// A run that is ready to start.
pub struct Trainer {
    config: Config,
    device: Device,
    learner: Learner,
    folder: PathBuf,
    logger: Logger,
    created: Instant,
    progress: Progress,
    diverged: u64,
}

impl Trainer {
    /// For the built-in task that the config names. Nothing is written unless the run can start.
    pub fn new(mut config: Config, out: Option<&Path>) -> Result<Self, TrainError> {
        let task = fdual_envs::make_with(&config.env.name, &mut config.env.options).map_err(ConfigError::from)?;
        Self::with_task(task.as_ref(), config, out)
    }

    /// For any task, of which the config's `env.name` is only the label.
    pub fn with_task(task: &dyn Task, config: Config, out: Option<&Path>) -> Result<Self, TrainError> {
        let (created, settings) = (Instant::now(), config.settings()?);
        let device = config.device.open()?;
        let learner = Learner::new(task, &settings, &[config.seed], &device)?;
        let folder = folder::create(out, &config)?;
        let logger = Logger::create(&folder)?;
        let progress = Progress { total_steps: config.iterations() * settings.batch() as u64, ..Progress::default() };
        Ok(Self { config, device, learner, folder, logger, created, progress, diverged: 0 })
    }

    /// Counts the summary's `seconds` from an earlier moment, such as the start of the process.
    pub fn timed_from(self, start: Instant) -> Self {
        Self { created: start, ..self }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn run(mut self, mut observe: impl FnMut(&Progress)) -> Result<Summary, TrainError> {
        let (iterations, started) = (self.config.iterations(), Instant::now());
        let log_gap = iterations.div_ceil(LOG_POINTS).min(MAX_LOG_GAP);
        let evaluations_by =
            |done: u64, config: &Config| u128::from(done) * u128::from(config.eval.times.0) / u128::from(iterations);
        let mut pending = None;
        let mut evaluation = None;
        for done in 1..=iterations {
            self.learner.iterate(self.config.learning_rate(done - 1));
            // The metrics of the iteration before arrive while this one runs.
            if let Some(metrics) = pending.take() {
                observe(self.log(done - 1, metrics, started)?);
            }
            if evaluations_by(done, &self.config) > evaluations_by(done - 1, &self.config) {
                let metrics = self.learner.metrics();
                self.log(done, metrics, started)?;
                let eval_return = Some(evaluation.insert(self.evaluate()?).mean_return());
                observe(&Progress { eval_return, ..self.progress });
            } else if done % log_gap == 0 {
                pending = Some(self.learner.metrics());
            }
        }
        self.finish(&evaluation.expect("the last iteration is always evaluated"))
    }

    fn log(&mut self, iterations: u64, metrics: PendingMetrics, started: Instant) -> Result<&Progress, TrainError> {
        let metrics = metrics.wait()?.swap_remove(0);
        let steps = iterations * self.config.rollout.envs.0 * self.config.rollout.steps.0;
        let steps_per_second = steps as f64 / started.elapsed().as_secs_f64();
        self.logger.iteration(steps, &metrics, self.config.learning_rate(iterations - 1), steps_per_second)?;
        let episode_return = metrics.episode.map(|(mean_return, _)| mean_return);
        self.progress = Progress { steps, steps_per_second, episode_return, ..self.progress };
        self.diverged = metrics.diverged;
        Ok(&self.progress)
    }

    fn evaluate(&mut self) -> Result<Evaluation, TrainError> {
        let evaluation = self.learner.evaluate()?.swap_remove(0);
        self.logger.evaluation(self.learner.steps(), &evaluation)?;
        Ok(evaluation)
    }

    fn finish(mut self, evaluation: &Evaluation) -> Result<Summary, TrainError> {
        let (actor, critic) = self.learner.agents(&burn::tensor::Device::flex())?.swap_remove(0);
        actor.save(&self.folder.join(folder::POLICY))?;
        critic.save(&self.folder.join(folder::VALUE))?;
        self.logger.flush()?;
        let summary = Summary {
            env: self.config.env.name,
            algo: self.config.algo.name().into(),
            seed: self.config.seed,
            device: self.device.id(),
            hardware: self.device.description(),
            steps: self.progress.steps,
            seconds: self.created.elapsed().as_secs_f64(),
            steps_per_second: self.progress.steps_per_second,
            eval_return: evaluation.mean_return(),
            eval_length: evaluation.mean_length(),
            eval_episodes: evaluation.returns.len(),
            diverged_episodes: self.diverged,
        };
        let text = serde_json::to_string_pretty(&summary).expect("a summary is plain data") + "\n";
        folder::replace(&self.folder.join(folder::SUMMARY), |file| std::io::Write::write_all(file, text.as_bytes()))?;
        Ok(summary)
    }
}
