//! The fit of the actor and the critics to an iteration's samples, and the adaptation of its learning rate.

use fdual_model::entropy;
use fdual_runtime::{Fit, FitOptions, Io, Keyed, Lifetime, Memory, Objective, Place, PlanError, Shape, Span, Sweep};
use fdual_scalar::{Expr, Mask, Scalar, sum};

use super::algorithm::FitSums;
use super::layout::Layout;
use super::report::ReportBuilder;
use crate::settings::Settings;

pub(super) struct FitPlan {
    /// Clears the sums.
    pub begin: Keyed<Sweep>,
    pub fit: Fit,
    /// The actor's objective, and then that of each critic.
    pub objectives: Vec<Objective>,
    pub sums: FitSums,
}

impl FitPlan {
    /// A minibatch's argument is 1 in the last epoch, and 0 before it. The actor's loss has the
    /// [`actor_statistics`], and a critic's one statistic is its loss.
    pub fn new(
        memory: &mut Memory,
        settings: &Settings,
        layout: &Layout,
        mut objectives: Vec<Objective>,
    ) -> Result<Self, PlanError> {
        for objective in &mut objectives {
            objective.rate_factors.extend([layout.scalars.rate_factor].into_iter().chain(layout.rate_adaptation));
        }
        let mut declare = |name| memory.declare(format!("fit.{name}"), Shape::ONE, Lifetime::Reported);
        let sums = FitSums {
            actor_loss: declare("actor_loss"),
            critic_loss: declare("critic_loss"),
            last_epoch_kl: declare("last_epoch_kl"),
            clipped: declare("clipped"),
            visits: (settings.samples() * settings.epochs) as f64,
        };
        let begin = Sweep::of(memory, Span::lanes(1), |io, _| {
            [sums.actor_loss, sums.critic_loss, sums.last_epoch_kl, sums.clipped]
                .into_iter()
                .for_each(|sum| io.clear(sum));
        })?;
        let options = FitOptions {
            samples: settings.samples(),
            largest_minibatch: settings.samples().div_ceil(settings.minibatches),
            precision: settings.precision,
            max_gradient_norm: layout.scalars.max_gradient_norm,
            tallies_each_minibatch: layout.rate_adaptation.is_some(),
        };
        let fit = Fit::new(memory, objectives.clone(), options, |io, statistics| {
            let [of_actor, of_critics @ ..] = &statistics[..] else { unreachable!("there is an actor") };
            let [loss, last_epoch_kl, clipped, ref for_adaptation @ ..] = of_actor[..] else {
                unreachable!("the actor has these statistics")
            };
            io.add(sums.actor_loss, loss);
            io.add(sums.last_epoch_kl, last_epoch_kl);
            io.add(sums.clipped, clipped);
            io.add(sums.critic_loss, sum(of_critics.iter().map(|of_critic| of_critic[0])) / of_critics.len() as f64);
            if let (Some(adaptation), &[kl, samples]) = (layout.rate_adaptation, for_adaptation) {
                adapt_rate(io, layout, adaptation, kl / samples);
            }
        })?;
        Ok(Self { begin, fit, objectives, sums })
    }

    pub fn report(&self, report: &mut ReportBuilder, settings: &Settings, layout: &Layout) {
        let sums = self.sums;
        let [actor, critics @ ..] = &self.objectives[..] else { unreachable!("there is an actor") };
        report.watch(sums.critic_loss, "the critic's loss");
        critics.iter().for_each(|critic| report.watch(critic.gradient_norm, "the critic's gradient"));
        report.watch(sums.actor_loss, "the actor's loss");
        report.watch(actor.gradient_norm, "the actor's gradient");

        let mut over_actions = |name, formula: fn(Expr) -> Expr| {
            let log_stds: Vec<Place> = layout.actor.extra_parameters().collect();
            report.value(name, move |io| sum(log_stds.iter().map(|&log_std| formula(io.load(log_std)))))
        };
        let total_entropy = over_actions("entropy", entropy);
        let deviations = over_actions("deviations", Expr::exp);
        let rate_factor = layout.scalars.rate_factor;
        let rate = |adaptation| report.value("rate", move |io| io.load(rate_factor) * io.load(adaptation));
        let adapted_rate = layout.rate_adaptation.map(rate);
        let samples = settings.samples() as f64;
        let actions = layout.source.action_bounds.len() as f64;
        report.decode(move |contents, metrics| {
            metrics.actor_loss = contents.value(sums.actor_loss) / sums.visits;
            metrics.critic_loss = contents.value(sums.critic_loss) / sums.visits;
            metrics.approximate_kl = contents.value(sums.last_epoch_kl) / samples;
            metrics.entropy = contents.value(total_entropy);
            metrics.mean_std = contents.value(deviations) / actions;
            metrics.adapted_rate = adapted_rate.map(|rate| contents.value(rate));
        });
    }
}

/// The statistics of one sample's loss for the actor: the loss, the estimate of the KL divergence in the last epoch,
/// and whether the sample was clipped. Where the rate is adapted, the estimate in any epoch and a count of 1 follow.
pub(super) fn actor_statistics(
    layout: &Layout,
    loss: Expr,
    kl: Expr,
    is_clipped: Mask<Expr>,
    is_last_epoch: Expr,
) -> Vec<Expr> {
    let mut statistics = vec![loss, kl * is_last_epoch, is_clipped.0];
    if layout.rate_adaptation.is_some() {
        statistics.extend([kl, 1.0.into()]);
    }
    statistics
}

/// Adapts the learning rate to a minibatch's KL divergence before its step, by the rule and the constants of rsl_rl
/// (Schwarke et al. 2025).
fn adapt_rate(io: &mut Io, layout: &Layout, adaptation: Place, kl: Expr) {
    const CHANGE: f64 = 1.5;
    const LOWEST_RATE: f64 = 1e-5;
    const HIGHEST_RATE: f64 = 1e-2;
    /// A divergence below this is rounding: the policy is still the one that sampled.
    const NO_DIVERGENCE: f64 = 1e-7;
    let target = io.load(layout.scalars.target_kl);
    let first_rate = io.load(layout.scalars.rate_factor).max(f64::from(f32::MIN_POSITIVE));
    let current = io.load(adaptation);
    let lowered = (current / CHANGE).max(first_rate.recip() * LOWEST_RATE);
    let raised = (current * CHANGE).min(first_rate.recip() * HIGHEST_RATE);
    let is_too_slow = kl.below(target / 2.0) & kl.above(NO_DIVERGENCE);
    io.store(adaptation, kl.above(target * 2.0).select(lowered, is_too_slow.select(raised, current)));
}
