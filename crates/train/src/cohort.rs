//! The training loop, for one or more runs that share their launches.

use std::ops::ControlFlow;
use std::time::Instant;

use fdual_learner::BlowUps;
use rayon::prelude::*;

use crate::checkpoint::DeviceRecord;
use crate::config::Algo;
use crate::error::TrainError;
use crate::member::{Member, Progress};
use crate::method::{ForEach, Method, PendingPoints};
use crate::placement::Placement;
use crate::summary::Summary;

/// A run logs about this many points, unless that would put more than `MAX_LOG_GAP` iterations between two.
const LOG_POINTS: u64 = 1000;
const MAX_LOG_GAP: u64 = 32;
/// The checkpoints of a buffer take at most about this share of a run's time.
const MAX_SAVING_SHARE: f64 = 0.01;

/// Runs that train together. Its members are at the same iteration, and have the same schedule. One that fails leaves
/// the others to go on, and an error is returned only once all have failed.
pub(crate) struct Cohort {
    pub members: Vec<Member>,
    pub placement: Placement,
    method: Box<dyn Method>,
    /// The moment up to which the ledgers count their `seconds`.
    pub counted_until: Instant,
    /// The moment up to which they count their `training_seconds`, once training has begun.
    training_counted_until: Option<Instant>,
    saved: Instant,
    /// How long the latest checkpoint took.
    saving_seconds: f64,
    /// The metrics of an iteration, which arrive while the next one runs.
    pending: Option<(u64, PendingPoints)>,
}

impl Cohort {
    pub fn new(mut members: Vec<Member>, placement: Placement, method: Box<dyn Method>, created: Instant) -> Self {
        let record = DeviceRecord { id: placement.device.id(), hardware: placement.device.description() };
        members.iter_mut().for_each(|member| member.ledger.device = Some(record.clone()));
        Self {
            members,
            placement,
            method,
            counted_until: created,
            training_counted_until: None,
            saved: Instant::now(),
            saving_seconds: 0.0,
            pending: None,
        }
    }

    /// A member that has not failed, or else the first.
    fn leader(&self) -> &Member {
        self.members.iter().find(|member| member.failure.is_none()).unwrap_or(&self.members[0])
    }

    pub fn finished(&self) -> bool {
        self.leader().finished()
    }

    /// Calls `observe` after each iteration, for the runs that have not failed. If that breaks before the end, the runs
    /// stop at a checkpoint with no summary.
    pub fn run_with(
        mut self,
        mut observe: impl FnMut(&[Progress]) -> ControlFlow<()>,
    ) -> Result<Option<Vec<Result<Summary, TrainError>>>, TrainError> {
        while !self.finished() && self.leader().failure.is_none() {
            self.step()?;
            let sound = self.members.iter().filter(|member| member.failure.is_none());
            let progress: Vec<Progress> = sound.map(|member| member.progress).collect();
            if !progress.is_empty() && observe(&progress).is_break() && !self.finished() {
                self.save()?;
                if self.leader().failure.is_none() {
                    return Ok(None);
                }
            }
        }
        self.summarise().map(Some)
    }

    /// Does a piece of work for a cohort of one, whose failure is then the result. It can be tried again.
    fn alone(&mut self, work: fn(&mut Self) -> Result<(), TrainError>) -> Result<(), TrainError> {
        work(self)?;
        self.members[0].failure.take().map_or(Ok(()), Err)
    }

    /// One iteration of a cohort of one.
    pub fn advance(&mut self) -> Result<(), TrainError> {
        self.alone(Self::step)
    }

    /// Saves a cohort of one.
    pub fn checkpoint(&mut self) -> Result<(), TrainError> {
        self.alone(Self::save)
    }

    /// Waits for the metrics of a cohort of one.
    pub fn await_metrics(&mut self) -> Result<(), TrainError> {
        self.alone(Self::log_pending)
    }

    /// One iteration, with whatever logging, evaluation and checkpoint fall on it. An environment's error leaves the
    /// learner whole, so that is saved.
    fn step(&mut self) -> Result<(), TrainError> {
        self.training_counted_until.get_or_insert_with(Instant::now);
        let mut result = if self.leader().ledger.evaluation_due { Ok(()) } else { self.iterate() };
        if result.is_ok() && self.leader().ledger.evaluation_due {
            result = self.evaluate();
        }
        let due = self.finished() || self.saved.elapsed().as_secs_f64() >= self.checkpoint_gap();
        if matches!(result, Err(TrainError::Host(_))) || (result.is_ok() && due) {
            self.save()?;
        }
        result
    }

    /// The seconds from one checkpoint to the next. A buffer can make them large, and then they come less often, unless
    /// each iteration is to have one.
    fn checkpoint_gap(&self) -> f64 {
        let config = &self.members[0].config;
        let wanted = config.checkpoint.seconds;
        let may_wait = config.algo == Algo::FdualQ && wanted > 0.0;
        if may_wait { wanted.max(self.saving_seconds / MAX_SAVING_SHARE) } else { wanted }
    }

    fn iterate(&mut self) -> Result<(), TrainError> {
        let config = &self.members[0].config;
        let before = self.method.iterations();
        let done = before + 1;
        let total = config.iterations();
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
            ledger.seconds += (now - self.counted_until).as_secs_f64();
            ledger.training_seconds += (now - self.training_counted_until.unwrap_or(now)).as_secs_f64();
        }
        self.counted_until = now;
        self.training_counted_until = self.training_counted_until.and(Some(now));
    }

    fn log_pending(&mut self) -> Result<(), TrainError> {
        let Some((iterations, points)) = self.pending.take() else { return Ok(()) };
        let points = points()?;
        self.tick();
        let members = self.members.par_iter_mut().zip(points);
        members.for_each(|(member, point)| member.attempt(|member| member.log(iterations, point?)));
        for (agent, member) in self.members.iter_mut().enumerate() {
            if let Some(TrainError::BlownUp(blow_ups @ BlowUps { value: None, .. })) = &mut member.failure {
                blow_ups.value = self.method.blown_value(agent)?;
            }
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<(), TrainError> {
        self.log_pending()?;
        if self.leader().failure.is_some() {
            return Ok(());
        }
        let results = self.method.evaluate()?.into_par_iter().zip(self.method.learnt()?);
        results.zip(&mut self.members).for_each(|((evaluation, learnt), member)| {
            member.attempt(|member| member.log_evaluation(evaluation, &learnt));
        });
        Ok(())
    }

    /// A snapshot that is not finite fails before any of its run's files is replaced.
    fn save(&mut self) -> Result<(), TrainError> {
        self.log_pending()?;
        let started = Instant::now();
        let states = self.method.snapshots()?.into_par_iter().zip(self.method.learnt()?);
        self.tick();
        states.zip(&mut self.members).for_each(|((snapshot, learnt), member)| {
            member.attempt(|member| member.checkpoint(snapshot?, &learnt));
        });
        self.saved = Instant::now();
        self.saving_seconds = started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Runs that have not finished are first saved, and evaluated off the record.
    pub fn summarise(mut self) -> ForEach<Summary> {
        if !self.finished() && self.leader().failure.is_none() {
            self.save()?;
            for (member, evaluation) in self.members.iter_mut().zip(self.method.evaluate()?) {
                member.attempt(|member| member.set_score(evaluation).map(drop));
            }
        }
        let has_trained = self.training_counted_until.is_some();
        self.tick();
        let device = &self.placement.device;
        let summary = |mut member: Member| {
            member.failure.take().map_or(Ok(()), Err)?;
            // The process before may have been killed between its last checkpoint and its summary.
            let earlier = Summary::read(&member.folder.path).filter(|_| member.finished() && !has_trained);
            earlier.map_or_else(|| member.summarise(device), Ok)
        };
        Ok(self.members.into_par_iter().map(summary).collect())
    }
}
