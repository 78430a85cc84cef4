//! An iteration of training, as work for any device.

mod accounts;
mod action_values;
mod algorithm;
mod buffer;
mod evaluation;
mod fit;
mod layout;
mod learning;
mod measures;
mod normaliser;
mod report;
mod rollout;
mod shaping;
mod state_values;
mod stepping;
mod weighing;
mod window;

use std::sync::Arc;

use fdual_runtime::{Device, Fit, Keyed, Memory, Objective, PlanError, Sweep, Work};

pub(crate) use self::action_values::{ActionValuePlaces, action_moments};
pub(crate) use self::evaluation::EvaluationPlan;
pub(crate) use self::layout::{Feed, Layout, layer_function};
use self::learning::{Critics, Learning};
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
    /// What the critics need, before and after these.
    pub learning: Learning,
    /// The places of critics that value actions.
    pub action_values: Option<ActionValuePlaces>,
    pub before_fit: Vec<Work>,
    /// The actor's objective, and then that of each critic.
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests look into Adam's state"))]
    pub objectives: Vec<Objective>,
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
        let shared_lanes = matches!(device, Device::Gpu(_)).then(|| settings.envs.max(settings.evaluation_episodes));
        let task = source.task().zip(layout.source.task.as_ref());
        let stepper = task.map(|(task, shape)| Stepper::new(memory, task, shape, shared_lanes)).transpose()?;
        let evaluation =
            stepper.as_ref().map(|stepper| EvaluationPlan::new(memory, stepper, settings, layout)).transpose()?;
        let action_values =
            settings.action_values().map(|values| ActionValuePlaces::new(memory, values, settings, layout));
        let critics = match &action_values {
            Some(places) => places.plan(memory, settings, layout)?,
            None => state_values::plan(memory, settings, layout)?,
        };
        let Critics { learning, algorithm, weighed, objectives, report: report_critics } = critics;
        let fit = fit::FitPlan::new(memory, settings, layout, objectives)?;

        let mut report = ReportBuilder::new(memory, settings.envs, weighed);
        fit.report(&mut report, settings, layout);
        layout.accounts.report(&mut report);
        report_critics(&mut report);
        algorithm.report(&mut report, &fit.sums);
        let report = Arc::new(report.finish()?);

        let plan = Self {
            start_episodes: stepper
                .as_ref()
                .map(|stepper| rollout::start_episodes(memory, stepper, layout))
                .transpose()?,
            before_rollout: vec![rollout::begin(memory, source, settings, layout)?.into()],
            rollout: rollout::rollout(memory, stepper.as_ref(), settings, layout)?,
            after_rollout: vec![layout.normaliser.update(memory, settings)?.into()],
            learning,
            action_values,
            before_fit: vec![fit.begin.into()],
            objectives: fit.objectives,
            report,
            evaluation,
        };
        Ok((plan, fit.fit))
    }
}
