//! Learning with a critic of states: from a window of samples to each one's advantage, target and losses.

use fdual_model::log_prob;
use fdual_objectives::Step;
use fdual_runtime::{Fold, Forward, Io, Loss, Memory, Objective, Place, PlanError, Span, Stage, Sweep, Work};
use fdual_scalar::{Expr, Scalar, gradient, sum};

use super::algorithm::{ActorSample, Objectives, Weighed, objectives_of};
use super::fit::actor_statistics;
use super::layout::{Batch, Layout};
use super::learning::{Critics, Learning};
use super::report::ReportBuilder;
use super::weighing::weigh;
use super::window::Window;
use crate::settings::{Criterion, CriticForm, Settings};

pub(super) fn plan(memory: &mut Memory, settings: &Settings, layout: &Layout) -> Result<Critics, PlanError> {
    let batch = layout.batch;
    let weighed = Weighed::new(memory, settings.samples(), batch.advantage, batch.coefficient);
    let algorithm = objectives_of(memory, settings, layout, weighed);

    let mut learning = Learning::default();
    let mut likeness = None;
    if settings.keep > 1 {
        let window = Window::new(memory, settings, layout)?;
        learning.before_rollout = window.age;
        learning.after_first_rollout = window.fill;
        learning.estimate_advantages.push(window.review.into());
        likeness = Some(window.likeness);
    }
    learning.estimate_advantages.extend(estimate(memory, settings, layout, likeness)?);
    learning.weigh = weigh(memory, weighed, algorithm.as_ref(), |io| {
        let advantage = io.load(batch.advantage);
        let target = counted(io, advantage, likeness) + io.load(batch.value);
        io.store(batch.target, target);
    })?;

    let actor = Objective::new(memory, &layout.actor, vec![batch.policy_inputs], |io, means, is_last_epoch| {
        actor_loss(io, layout, algorithm.as_ref(), means, is_last_epoch)
    })?;
    let critic_views = match settings.critic {
        CriticForm::FixedTargets => vec![batch.critic_inputs],
        CriticForm::Residual => vec![batch.critic_inputs, batch.final_inputs],
    };
    let critic = Objective::new(memory, &layout.critic, critic_views, |io, values, _| {
        critic_loss(io, layout, algorithm.as_ref(), values)
    })?;
    let report = Box::new(reporter(settings, layout, weighed));
    Ok(Critics { learning, algorithm, weighed: weighed.count, objectives: vec![actor, critic], report })
}

/// The part of an advantage that counts towards the values of today's policy. See [`Window::likeness`].
fn counted(io: &mut Io, advantage: Expr, likeness: Option<Place>) -> Expr {
    likeness.map_or(advantage, |likeness| advantage * io.load(likeness))
}

/// The values of the window's observations, then the gain if there is one, and then the advantages.
fn estimate(
    memory: &Memory,
    settings: &Settings,
    layout: &Layout,
    likeness: Option<Place>,
) -> Result<Vec<Work>, PlanError> {
    let batch = &layout.batch;
    let samples = settings.samples();
    let values =
        Forward { network: layout.critic.clone(), inputs: batch.critic_inputs, outputs: batch.value, only_if: None };
    let mut work = vec![Sweep::new(memory, Span::lanes(samples + settings.envs), vec![Stage::Forward(values)])?.into()];

    if settings.criterion == Criterion::AverageReward {
        // The gain is the mean one-step advantage, which is Pearson's λ.
        let error =
            |io: &mut Io| vec![layout.load_estimator(io).advantage(layout.load_step(io, |place| place), 0.0.into())];
        let store_mean = |io: &mut Io, sums: Vec<Expr>| io.store(batch.gain, sums[0] / samples as f64);
        work.push(Fold::once(memory, Span::lanes(samples), error, store_mean)?.into());
    }

    let steps = settings.window_steps();
    let backwards = Sweep::of(memory, Span { lanes: settings.envs, steps }, |io, _| {
        let step = layout.load_relative_step(io, |place| place.reversed(steps));
        let of_next_step = |place: Place| place.later(1).reversed(steps);
        let next_advantage = io.load(of_next_step(batch.advantage));
        let next_advantage = counted(io, next_advantage, likeness.map(of_next_step));
        let advantage = layout.load_estimator(io).advantage(step, next_advantage);
        io.store(batch.advantage.reversed(steps), advantage);
    })?;
    work.push(backwards.into());
    Ok(work)
}

/// One sample's loss for the actor.
fn actor_loss(io: &mut Io, layout: &Layout, algorithm: &dyn Objectives, means: &[Expr], is_last_epoch: Expr) -> Loss {
    let batch = &layout.batch;
    let log_stds = layout.load_log_std(io);
    let sample = ActorSample {
        log_prob: log_prob(&io.load_all(batch.action), means, &log_stds),
        old_log_prob: io.load(batch.log_prob),
        coefficient: io.load(batch.coefficient),
    };
    let loss = algorithm.actor_loss(io, sample);
    let statistics = actor_statistics(layout, loss, sample.kl(), algorithm.is_clipped(io, sample), is_last_epoch);
    let entropy = sum(log_stds.iter().map(|&log_std| fdual_model::entropy(log_std)));
    let bonus = entropy * io.load(layout.scalars.entropy_bonus);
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

fn reporter(settings: &Settings, layout: &Layout, weighed: Weighed) -> impl FnOnce(&mut ReportBuilder) + use<> {
    let Batch { target, value, gain, .. } = layout.batch;
    let unscaled = layout.unscaling();
    let criterion = settings.criterion;
    move |report| {
        report.curve("train/mean_value", move |io| {
            let value = io.load(value);
            unscaled(io, value)
        });

        // The targets are taken about one of them, so that a large mean does not swamp their variance.
        let shift = move |io: &mut Io| io.load(target) - io.load(target.in_lane(0));
        let shifts = report.sum_over_samples("targets", shift);
        let squares = report.sum_over_samples("targets", move |io| shift(io).square());
        let unexplained = report.value("advantage_variance", move |io| io.load(weighed.variance));
        let count = weighed.count as f64;
        report.decode(move |contents, metrics| {
            let variance = contents.value(squares) / count - (contents.value(shifts) / count).powi(2);
            metrics.explain(variance, contents.value(unexplained));
        });

        if criterion == Criterion::AverageReward {
            let gain = report.value("gain", move |io| {
                let gain = io.load(gain);
                unscaled(io, gain)
            });
            report.decode(move |contents, metrics| metrics.gain = Some(contents.value(gain)));
        }
    }
}
