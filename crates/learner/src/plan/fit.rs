//! The fit of both networks to a batch, and the adaptation of its learning rate.

use fdual_model::{entropy, log_prob};
use fdual_objectives::Step;
use fdual_runtime::{
    Fit, FitOptions, Io, Keyed, Lifetime, Loss, Memory, Objective, Place, PlanError, Shape, Span, Sweep,
};
use fdual_scalar::{Expr, Scalar, gradient, sum};

use super::algorithm::{ActorSample, FitSums, Objectives};
use super::layout::Layout;
use super::report::ReportBuilder;
use crate::settings::{CriticForm, Settings};

pub(super) struct FitPlan {
    /// Clears the sums.
    pub begin: Keyed<Sweep>,
    pub fit: Fit,
    /// The actor's objective and the critic's.
    pub objectives: [Objective; 2],
    pub sums: FitSums,
}

impl FitPlan {
    /// A minibatch's argument is 1 in the last epoch, and 0 before it.
    pub fn new(
        memory: &mut Memory,
        settings: &Settings,
        layout: &Layout,
        algorithm: &dyn Objectives,
    ) -> Result<Self, PlanError> {
        let batch = &layout.batch;
        let actor = Objective::new(memory, &layout.actor, vec![batch.policy_inputs], |io, means, is_last_epoch| {
            actor_loss(io, layout, algorithm, means, is_last_epoch)
        })?;
        let critic_views = match settings.critic {
            CriticForm::FixedTargets => vec![batch.critic_inputs],
            CriticForm::Residual => vec![batch.critic_inputs, batch.final_inputs],
        };
        let critic = Objective::new(memory, &layout.critic, critic_views, |io, values, _| {
            critic_loss(io, layout, algorithm, values)
        })?;

        let mut declare = |name| memory.declare(format!("fit.{name}"), Shape::ONE, Lifetime::Reported);
        let sums = FitSums {
            actor_loss: declare("actor_loss"),
            critic_loss: declare("critic_loss"),
            last_epoch_kl: declare("last_epoch_kl"),
            clipped: declare("clipped"),
            visits: (settings.batch() * settings.epochs) as f64,
        };
        let begin = Sweep::of(memory, Span::lanes(1), |io, _| {
            [sums.actor_loss, sums.critic_loss, sums.last_epoch_kl, sums.clipped]
                .into_iter()
                .for_each(|sum| io.clear(sum));
        })?;
        let options = FitOptions {
            samples: settings.batch(),
            largest_minibatch: settings.batch().div_ceil(settings.minibatches),
            precision: settings.precision,
            max_gradient_norm: layout.scalars.max_gradient_norm,
            rate_factors: [layout.scalars.rate_factor].into_iter().chain(layout.rate_adaptation).collect(),
            tallies_each_minibatch: layout.rate_adaptation.is_some(),
        };
        let objectives = [actor, critic];
        let fit = Fit::new(memory, objectives.to_vec(), options, |io, statistics| {
            let [of_actor, of_critic] = &statistics[..] else { unreachable!("there are two objectives") };
            let [loss, last_epoch_kl, clipped, ref for_adaptation @ ..] = of_actor[..] else {
                unreachable!("the actor has these statistics")
            };
            io.add(sums.actor_loss, loss);
            io.add(sums.last_epoch_kl, last_epoch_kl);
            io.add(sums.clipped, clipped);
            io.add(sums.critic_loss, of_critic[0]);
            if let (Some(adaptation), &[kl, samples]) = (layout.rate_adaptation, for_adaptation) {
                adapt_rate(io, layout, adaptation, kl / samples);
            }
        })?;
        Ok(Self { begin, fit, objectives, sums })
    }

    pub fn report(&self, report: &mut ReportBuilder, settings: &Settings, layout: &Layout) {
        let sums = self.sums;
        let [actor, critic] = &self.objectives;
        report.watch(sums.critic_loss, "the critic's loss");
        report.watch(critic.gradient_norm, "the critic's gradient");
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
        let samples = settings.batch() as f64;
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

/// One sample's loss for the actor.
///
/// Its statistics are the loss, the estimate of the KL divergence in the last epoch, and whether the sample was
/// clipped. Where the rate is adapted, the estimate in any epoch and a count of 1 follow.
fn actor_loss(io: &mut Io, layout: &Layout, algorithm: &dyn Objectives, means: &[Expr], is_last_epoch: Expr) -> Loss {
    let batch = &layout.batch;
    let log_stds = layout.load_log_std(io);
    let sample = ActorSample {
        log_prob: log_prob(&io.load_all(batch.action), means, &log_stds),
        old_log_prob: io.load(batch.log_prob),
        coefficient: io.load(batch.coefficient),
    };
    let kl = sample.ratio_excess() - sample.log_ratio();
    let loss = algorithm.actor_loss(io, sample);
    let mut statistics = vec![loss, kl * is_last_epoch, algorithm.is_clipped(io, sample).0];
    if layout.rate_adaptation.is_some() {
        statistics.extend([kl, 1.0.into()]);
    }
    let bonus = sum(log_stds.iter().map(|&log_std| entropy(log_std))) * io.load(layout.scalars.entropy_bonus);
    Loss { derivatives: gradient(loss - bonus, &[means, &log_stds].concat()), statistics }
}

/// `values` has the sample's value, and for a residual critic that of what it led to. The one statistic is the loss.
fn critic_loss(io: &mut Io, layout: &Layout, algorithm: &dyn Objectives, values: &[Expr]) -> Loss {
    let target = match *values {
        [_, next_value] => {
            let step = Step { value: 0.0.into(), next_value, ..layout.load_relative_step(io, |place| place) };
            layout.load_estimator(io).advantage(step, 0.0.into())
        }
        _ => io.load(layout.batch.target),
    };
    let loss = algorithm.critic_loss(io, values[0], target);
    Loss { derivatives: gradient(loss, values), statistics: vec![loss] }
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
