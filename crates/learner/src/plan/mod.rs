//! An iteration of training, as work for any device.

mod accounts;
mod advantages;
mod algorithm;
mod evaluation;
mod fit;
mod layout;
mod measures;
mod normaliser;
mod report;
mod rollout;
mod shaping;
mod stepping;

use std::sync::Arc;

use fdual_runtime::{Device, Fit, Keyed, Memory, Objective, PlanError, Sweep, Work};

use self::algorithm::objectives_of;
pub(crate) use self::evaluation::EvaluationPlan;
pub(crate) use self::layout::{Feed, Layout, layer_function};
pub(crate) use self::report::Report;
use self::report::ReportBuilder;
pub(crate) use self::shaping::Shaping;
use self::stepping::Stepper;
use crate::settings::Settings;
use crate::source::Source;

/// Every piece of work that a run needs, in the order of use.
pub(crate) struct Plan {
    /// Starts the first episodes, where the source is a task.
    pub start_episodes: Option<Keyed<Sweep>>,
    pub before_rollout: Vec<Work>,
    pub rollout: Keyed<Sweep>,
    pub after_rollout: Vec<Work>,
    pub estimate_advantages: Vec<Work>,
    /// Gives each sample its coefficient and its target. For the f-dual, this solves the dual.
    pub weigh: Vec<Work>,
    pub before_fit: Vec<Work>,
    /// The actor's objective and the critic's.
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests look into Adam's state"))]
    pub objectives: [Objective; 2],
    pub report: Arc<Report>,
    /// Plays episodes, where the source is a task.
    pub evaluation: Option<EvaluationPlan>,
}

impl Plan {
    /// The plan, and the fit that its executor is to be made with.
    pub fn new(
        memory: &mut Memory,
        source: Source,
        settings: &Settings,
        layout: &Layout,
        device: &Device,
    ) -> Result<(Self, Fit), PlanError> {
        let algorithm = objectives_of(memory, settings, layout);
        let shared_lanes = matches!(device, Device::Gpu(_)).then(|| settings.envs.max(settings.evaluation_episodes));
        let task = source.task().zip(layout.source.task.as_ref());
        let stepper = task.map(|(task, shape)| Stepper::new(memory, task, shape, shared_lanes)).transpose()?;
        let evaluation =
            stepper.as_ref().map(|stepper| EvaluationPlan::new(memory, stepper, settings, layout)).transpose()?;
        let fit = fit::FitPlan::new(memory, settings, layout, algorithm.as_ref())?;

        let mut report = ReportBuilder::new(memory, settings);
        fit.report(&mut report, settings, layout);
        layout.accounts.report(&mut report);
        advantages::report(&mut report, settings, layout);
        algorithm.report(&mut report, &fit.sums);
        let report = Arc::new(report.finish()?);

        let plan = Self {
            start_episodes: stepper
                .as_ref()
                .map(|stepper| rollout::start_episodes(memory, stepper, layout))
                .transpose()?,
            before_rollout: vec![rollout::begin(memory, source, layout)?.into()],
            rollout: rollout::rollout(memory, stepper.as_ref(), settings, layout)?,
            after_rollout: vec![layout.normaliser.update(memory, settings)?.into()],
            estimate_advantages: advantages::estimate(memory, settings, layout)?,
            weigh: advantages::weigh(memory, settings, layout, algorithm.as_ref())?,
            before_fit: vec![fit.begin.into()],
            objectives: fit.objectives,
            report,
            evaluation,
        };
        Ok((plan, fit.fit))
    }
}
