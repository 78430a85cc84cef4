//! From a batch to each sample's advantage, target and coefficient.

use fdual_runtime::{Fold, Forward, Io, Memory, PlanError, Span, Stage, Sweep, Work};
use fdual_scalar::{Expr, Scalar};

use super::algorithm::{AdvantageMoments, Objectives};
use super::layout::{Batch, Layout};
use super::report::ReportBuilder;
use crate::settings::{Criterion, Settings};

/// The values of the batch's observations, then the gain if there is one, and then the advantages.
pub(super) fn estimate(memory: &Memory, settings: &Settings, layout: &Layout) -> Result<Vec<Work>, PlanError> {
    let batch = &layout.batch;
    let samples = settings.batch();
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

    let steps = settings.steps;
    let backwards = Sweep::of(memory, Span { lanes: settings.envs, steps }, |io, _| {
        let step = layout.load_relative_step(io, |place| place.reversed(steps));
        let next_advantage = io.load(batch.advantage.later(1).reversed(steps));
        let advantage = layout.load_estimator(io).advantage(step, next_advantage);
        io.store(batch.advantage.reversed(steps), advantage);
    })?;
    work.push(backwards.into());
    Ok(work)
}

/// The advantages' moments, then whatever the algorithm solves for, and then each sample's coefficient and target.
pub(super) fn weigh(
    memory: &Memory,
    settings: &Settings,
    layout: &Layout,
    algorithm: &dyn Objectives,
) -> Result<Vec<Work>, PlanError> {
    let batch = &layout.batch;
    let span = Span::lanes(settings.batch());
    let count = settings.batch() as f64;
    let advantage = |io: &mut Io| vec![io.load(batch.advantage)];
    let centre = Fold::once(memory, span, advantage, |io, sums| io.store(batch.advantage_mean, sums[0] / count))?;

    let deviations = |io: &mut Io| {
        let deviation = io.load(batch.advantage) - io.load(batch.advantage_mean);
        vec![deviation.abs(), deviation.square()]
    };
    let scale = Fold::once(memory, span, deviations, |io, sums| {
        let [sizes, squares] = sums[..] else { unreachable!("there are two terms") };
        let moments = AdvantageMoments { mean: io.load(batch.advantage_mean), spread: sizes / count };
        io.store(batch.advantage_variance, squares / count);
        algorithm.begin_solving(io, moments);
    })?;

    let weigh = Sweep::of(memory, span, |io, _| {
        let advantage = io.load(batch.advantage);
        let coefficient = algorithm.coefficient(io, advantage);
        let target = advantage + io.load(batch.value);
        io.store(batch.coefficient, coefficient);
        io.store(batch.target, target);
    })?;
    Ok([vec![centre.into(), scale.into()], algorithm.solve(memory)?, vec![weigh.into()]].concat())
}

pub(super) fn report(report: &mut ReportBuilder, settings: &Settings, layout: &Layout) {
    let Batch { target, value, advantage_variance, gain, .. } = layout.batch;
    let normaliser = layout.normaliser;
    // The units of the task, for one of the scaled reward.
    let unscaled =
        move |io: &mut Io, scaled: Expr| scaled / normaliser.load_moments(io, normaliser.returns()).scaled(1.0.into());
    report.curve("train/mean_value", move |io| {
        let value = io.load(value);
        unscaled(io, value)
    });

    // The targets are taken about one of them, so that a large mean does not swamp their variance.
    let shift = move |io: &mut Io| io.load(target) - io.load(target.in_lane(0));
    let shifts = report.sum_over_samples("targets", shift);
    let squares = report.sum_over_samples("targets", move |io| shift(io).square());
    let unexplained = report.value("advantage_variance", move |io| io.load(advantage_variance));
    let count = settings.batch() as f64;
    report.decode(move |contents, metrics| {
        let variance = contents.value(squares) / count - (contents.value(shifts) / count).powi(2);
        metrics.explained_variance = if variance > 0.0 { 1.0 - contents.value(unexplained) / variance } else { 0.0 };
    });

    if settings.criterion == Criterion::AverageReward {
        let gain = report.value("gain", move |io| {
            let gain = io.load(gain);
            unscaled(io, gain)
        });
        report.decode(move |contents, metrics| metrics.gain = Some(contents.value(gain)));
    }
}
