//! One run, from its start to its summary.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use fdual_envs::Task;
use fdual_learner::Device;

use crate::cohort::Cohort;
use crate::config::Config;
use crate::error::TrainError;
use crate::host::Host;
use crate::member::Progress;
use crate::placement::Placement;
use crate::saved::SavedRun;
use crate::start::{self, World};
use crate::summary::Summary;

/// What a new run needs besides its config.
#[derive(Clone, Copy, Default)]
pub struct Setup<'a> {
    /// The run folder, which must be new or empty. With none, it is a new one under `runs`.
    pub out: Option<&'a Path>,
    /// A run whose last networks and normalisers to start from.
    pub init: Option<&'a Path>,
    /// A task that is not built in. The config's `env.name` is then only its label.
    pub task: Option<&'a dyn Task>,
    /// What makes the environment, if its name is not a built-in task's.
    pub host: Option<&'a dyn Host>,
}

/// A run that is ready to go.
pub struct Trainer {
    cohort: Cohort,
}

impl Trainer {
    /// Nothing is written unless the run can start.
    pub fn new(config: Config, setup: Setup) -> Result<Self, TrainError> {
        start::afresh(vec![(config, setup.out.map(Into::into))], setup).map(|cohort| Self { cohort })
    }

    /// Carries on from the last checkpoint, or from the start if there is none, to the config's number of steps.
    pub fn resume(run: SavedRun) -> Result<Self, TrainError> {
        let world = World::of(run.task.as_deref(), run.host.as_deref());
        start::resume(vec![(run.config, run.path)], world, run.device_given).map(|cohort| Self { cohort })
    }

    /// Counts the summary's `seconds` from an earlier moment, such as the start of the process.
    pub fn timed_from(mut self, start: Instant) -> Self {
        self.cohort.counted_until = start;
        self
    }

    pub fn config(&self) -> &Config {
        &self.cohort.members[0].config
    }

    pub fn device(&self) -> &Device {
        &self.cohort.placement.device
    }

    /// The device, with why it was chosen.
    pub fn placement(&self) -> &Placement {
        &self.cohort.placement
    }

    pub fn folder(&self) -> &Path {
        &self.cohort.members[0].folder.path
    }

    pub fn progress(&self) -> &Progress {
        &self.cohort.members[0].progress
    }

    /// Trains to the end.
    pub fn run(self) -> Result<Summary, TrainError> {
        Ok(self.run_with(|_| ControlFlow::Continue(()))?.expect("nothing stops the run"))
    }

    /// Calls `observe` after each iteration. If that breaks before the end, the run stops at a checkpoint with no
    /// summary.
    pub fn run_with(
        self,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Option<Summary>, TrainError> {
        self.cohort
            .run_with(|progress| observe(&progress[0]))?
            .map(|mut summaries| summaries.swap_remove(0))
            .transpose()
    }

    pub fn finished(&self) -> bool {
        self.cohort.finished()
    }

    /// Trains for one iteration, unless the run has finished. This is for a loop of your own.
    pub fn advance(&mut self) -> Result<(), TrainError> {
        if self.finished() { Ok(()) } else { self.cohort.advance() }
    }

    /// The latest value under each of the curves' tags. This waits for the device.
    pub fn metrics(&mut self) -> Result<&BTreeMap<String, f64>, TrainError> {
        self.cohort.await_metrics()?;
        Ok(self.cohort.members[0].latest_scalars())
    }

    pub fn checkpoint(&mut self) -> Result<(), TrainError> {
        self.cohort.checkpoint()
    }

    /// Ends a loop of your own. A run that has not finished is saved and evaluated, and gets no `summary.json`.
    pub fn summarise(self) -> Result<Summary, TrainError> {
        self.cohort.summarise()?.swap_remove(0)
    }
}
