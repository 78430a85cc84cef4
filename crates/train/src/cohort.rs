//! The training loop, for one or more runs that share their launches.

use std::ops::ControlFlow;
use std::time::Instant;

use rayon::prelude::*;

use crate::checkpoint::DeviceRecord;
use crate::error::TrainError;
use crate::member::{Member, Progress};
use crate::method::{Method, PendingPoints};
use crate::placement::Placement;
use crate::summary::Summary;

/// A run logs about this many points, unless that would put more than `MAX_LOG_GAP` iterations between two.
const LOG_POINTS: u64 = 1000;
const MAX_LOG_GAP: u64 = 32;

/// Its members are at the same iteration, and have the same schedule.
pub(crate) struct Cohort {
    pub members: Vec<Member>,
    pub placement: Placement,
    method: Box<dyn Method>,
    /// Up to when the ledgers count their `seconds`, and their `training_seconds`.
    pub clocks: (Instant, Option<Instant>),
    saved: Instant,
    /// The metrics of an iteration, which arrive while the next one runs.
    pending: Option<(u64, PendingPoints)>,
}

impl Cohort {
    pub fn new(mut members: Vec<Member>, placement: Placement, method: Box<dyn Method>, created: Instant) -> Self {
        let record = DeviceRecord { id: placement.device.id(), hardware: placement.device.description() };
        members.iter_mut().for_each(|member| member.ledger.device = Some(record.clone()));
        Self { members, placement, method, clocks: (created, None), saved: Instant::now(), pending: None }
    }

    pub fn finished(&self) -> bool {
        self.members[0].finished()
    }

    /// Calls `observe` after each iteration. If that breaks before the end, the runs stop at a checkpoint with no summary.
    pub fn run_with(
        mut self,
        mut observe: impl FnMut(&[Progress]) -> ControlFlow<()>,
    ) -> Result<Option<Vec<Summary>>, TrainError> {
        while !self.finished() {
            self.advance()?;
            let progress: Vec<Progress> = self.members.iter().map(|member| member.progress).collect();
            if observe(&progress).is_break() && !self.finished() {
                return self.checkpoint().map(|()| None);
            }
        }
        self.summarise().map(Some)
    }

    /// One iteration, with whatever logging, evaluation and checkpoint fall on it. An environment's error leaves the
    /// learner whole, so that is saved.
    pub fn advance(&mut self) -> Result<(), TrainError> {
        self.clocks.1.get_or_insert_with(Instant::now);
        let mut result = if self.members[0].ledger.evaluation_due { Ok(()) } else { self.iterate() };
        if result.is_ok() && self.members[0].ledger.evaluation_due {
            result = self.evaluate();
        }
        let due = self.finished() || self.saved.elapsed().as_secs_f64() >= self.members[0].config.checkpoint.seconds;
        if matches!(result, Err(TrainError::Host(_))) || (result.is_ok() && due) {
            self.checkpoint()?;
        }
        result
    }

    fn iterate(&mut self) -> Result<(), TrainError> {
        let (config, before) = (&self.members[0].config, self.method.iterations());
        let (done, total) = (before + 1, config.iterations());
        let evaluations_by = |done: u64| u128::from(done) * u128::from(config.eval.times.0) / u128::from(total);
        let evaluates = evaluations_by(done) > evaluations_by(before);
        self.method.iterate(config.schedule(before))?;
        self.log_pending()?;
        if evaluates || done.is_multiple_of(total.div_ceil(LOG_POINTS).min(MAX_LOG_GAP)) {
            let rates = self.members.iter().map(|member| member.config.learning_rate(before)).collect();
            self.pending = Some((done, self.method.points(rates)));
        }
        for Member { config, ledger, progress, .. } in &mut self.members {
            (ledger.iterations, ledger.evaluation_due) = (done, evaluates);
            (progress.steps, progress.eval_return) = (done * config.batch(), None);
        }
        Ok(())
    }

    /// Brings the ledgers' times up to now.
    fn tick(&mut self) {
        let now = Instant::now();
        for Member { ledger, .. } in &mut self.members {
            ledger.seconds += (now - self.clocks.0).as_secs_f64();
            ledger.training_seconds += (now - self.clocks.1.unwrap_or(now)).as_secs_f64();
        }
        self.clocks = (now, self.clocks.1.and(Some(now)));
    }

    pub fn log_pending(&mut self) -> Result<(), TrainError> {
        let Some((iterations, points)) = self.pending.take() else { return Ok(()) };
        let points = points()?;
        self.tick();
        self.members.par_iter_mut().zip(points).try_for_each(|(member, point)| member.log(iterations, point))
    }

    fn evaluate(&mut self) -> Result<(), TrainError> {
        self.log_pending()?;
        let results = self.method.evaluate()?.into_par_iter().zip(self.method.learnt()?);
        results
            .zip(&mut self.members)
            .try_for_each(|((evaluation, learnt), member)| member.log_evaluation(&evaluation, &learnt))
    }

    /// A snapshot that is not finite fails before any file is replaced.
    pub fn checkpoint(&mut self) -> Result<(), TrainError> {
        self.log_pending()?;
        let states = self.method.snapshots()?.into_par_iter().zip(self.method.learnt()?);
        self.tick();
        states
            .zip(&mut self.members)
            .try_for_each(|((snapshot, learnt), member)| member.checkpoint(snapshot, &learnt))?;
        self.saved = Instant::now();
        Ok(())
    }

    /// Runs that have not finished are first saved, and evaluated off the record.
    pub fn summarise(mut self) -> Result<Vec<Summary>, TrainError> {
        if !self.finished() {
            self.checkpoint()?;
            for (member, evaluation) in self.members.iter_mut().zip(self.method.evaluate()?) {
                member.ledger.evaluation = Some((evaluation.mean_return(), evaluation.mean_length()));
            }
        } else if self.clocks.1.is_none() {
            // This process trained nothing. The one before may have been killed between its last checkpoint and here.
            if let Some(summaries) = self.members.iter().map(|member| Summary::read(&member.folder.path)).collect() {
                return Ok(summaries);
            }
            self.members.iter().zip(self.method.learnt()?).try_for_each(|(member, learnt)| member.save(&learnt))?;
        }
        self.tick();
        self.members.par_iter().map(|member| member.summarise(&self.placement.device)).collect()
    }
}
