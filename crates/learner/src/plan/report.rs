//! Gathers an iteration's metrics into one short stretch of memory, and reads them on the host.

use fdual_model::entropy;
use fdual_scalar::{Expr, Mask, Scalar, sum};

use super::Planner;
use super::layout::fields;
use crate::error::LearnerError;
use crate::evaluation::BlowUps;
use crate::metrics::{DualMetrics, EpisodeSums, Metrics, WEIGHT_BINS};
use crate::routine::{Io, Keyed};
use crate::settings::{Algorithm, Setting, Settings};
use crate::work::{Fit, Fold};

// Where each part starts, after the fit's own summary.
const EPISODES: usize = 2 * Fit::SUMMARY_WIDTH;
const ENDINGS: usize = EPISODES + 8;
const POLICY: usize = ENDINGS + 2;
const BATCH: usize = POLICY + 2;
const DUAL: usize = BATCH + 3;
const HISTOGRAM: usize = DUAL + 5;

pub(crate) struct Report {
    pub folds: Vec<Keyed<Fold>>,
}

/// Fine steps where most weights are, then equal ratios up to the cap.
fn bin_edges(max_weight: f64) -> Vec<f64> {
    const FINE_BINS: usize = 24;
    let knee = (max_weight * FINE_BINS as f64 / WEIGHT_BINS as f64).min(3.0);
    let edge = |bin: usize| match bin.checked_sub(FINE_BINS) {
        None => knee * bin as f64 / FINE_BINS as f64,
        Some(coarse) => knee * (max_weight / knee).powf(coarse as f64 / (WEIGHT_BINS - FINE_BINS) as f64),
    };
    (1..=WEIGHT_BINS).map(edge).collect()
}

impl Planner<'_> {
    pub(super) fn report(&self) -> Report {
        let (layout, batch, samples) = (self.layout, &self.layout.batch, self.settings.batch());
        let publish =
            |io: &mut Io, start, values: Vec<Expr>| io.store_all(fields(layout.report.at(start), values.len()), values);

        let episode_terms = |io: &mut Io| {
            let tally = &layout.tally;
            let (first, length) = (Mask(io.load(tally.unstaggered)), io.load(tally.last_length));
            let terms = [(!length.above(0.0)).0, io.load(tally.last_return), length];
            let endings = io.load_all([layout.endings.ended, layout.endings.blown]);
            [&terms[..], &terms.map(|term| first.0 * term), &[first.0, io.load(tally.diverged)], &endings].concat()
        };
        let episodes = Fold::once([self.settings.envs, 1], episode_terms, |io, mut sums| {
            let log_std = layout.load_log_std(io);
            sums.push(sum(log_std.iter().map(|&log_std| entropy(log_std))));
            sums.push(sum(log_std.iter().map(|log_std| log_std.exp())) / log_std.len() as f64);
            publish(io, EPISODES, sums);
        });

        let batch_terms = |io: &mut Io| {
            // Taken about one of the targets, so that a large mean does not swamp their variance.
            let one_target = io.load(crate::memory::Place { lane_stride: 0, ..batch.target });
            let shift = io.load(batch.target) - one_target;
            let mut terms = vec![shift, shift.square()];
            if let Algorithm::FDual(problem) = self.settings.algorithm {
                let (weight, divergence) = (io.load(batch.coefficient), problem.divergence);
                terms.extend([weight, weight.square(), divergence.generator(weight)]);
                terms.extend(
                    bin_edges(divergence.max_weight())[..WEIGHT_BINS - 1].iter().map(|&edge| weight.below(edge).0),
                );
            }
            terms
        };
        let weights = Fold::once([samples, 1], batch_terms, |io, sums| {
            let target_variance = sums[1] / samples as f64 - (sums[0] / samples as f64).square();
            let gain = io.load(layout.gain) / layout.load_moments(io, layout.observations).scaled(1.0.into());
            let mut values = vec![io.load(layout.advantage_moments.at(2)), target_variance, gain];
            if let Algorithm::FDual(problem) = self.settings.algorithm {
                let dual = layout.load_search(io, &problem).dual();
                values.extend([dual.temperature, dual.baseline].into_iter().chain(sums[2..].iter().copied()));
            }
            publish(io, BATCH, values);
        });
        Report { folds: vec![episodes, weights] }
    }
}

impl Report {
    pub const SIZE: usize = HISTOGRAM + WEIGHT_BINS;

    pub fn decode(values: &[f32], settings: &Settings) -> Result<Metrics, LearnerError> {
        fn part<const N: usize>(values: &[f32], start: usize) -> [f64; N] {
            std::array::from_fn(|index| f64::from(values[start + index]))
        }
        let [actor_loss, kl, clipped, actor_norm, critic_loss, _, _, critic_norm] = part(values, 0);
        let watched = [
            ("the critic's loss", critic_loss),
            ("the critic's gradient", critic_norm),
            ("the actor's loss", actor_loss),
            ("the actor's gradient", actor_norm),
        ];
        if let Some((name, _)) = watched.iter().find(|(_, value)| !value.is_finite()) {
            return Err(LearnerError::NotFinite(name.to_string()));
        }
        let (samples, visits) = (settings.batch() as f64, (settings.batch() * settings.epochs) as f64);
        let [unstaggered, diverged] = part(values, EPISODES + 6);
        let [ended, blown] = part(values, ENDINGS);
        let [entropy, mean_std] = part(values, POLICY);
        let [waiting, returns, lengths, unstaggered_waiting, unstaggered_returns, unstaggered_lengths] =
            part(values, EPISODES);
        let all = EpisodeSums { waiting, count: settings.envs as f64 - waiting, returns, lengths };
        let unstaggered = EpisodeSums {
            waiting: unstaggered_waiting,
            count: unstaggered - unstaggered_waiting,
            returns: unstaggered_returns,
            lengths: unstaggered_lengths,
        };
        let [advantage_variance, target_variance, gain] = part(values, BATCH);
        let dual = |max_weight| {
            let [temperature, baseline, weight_sum, weight_square_sum, divergence] = part(values, DUAL);
            let below = [&[0.0], &part::<{ WEIGHT_BINS - 1 }>(values, HISTOGRAM)[..], &[samples]].concat();
            let counts = below.windows(2).map(|pair| pair[1] - pair[0]);
            DualMetrics {
                temperature,
                baseline,
                divergence: divergence / samples,
                effective_sample_size: weight_sum.powi(2) / weight_square_sum,
                weight_sum,
                weight_square_sum,
                weight_histogram: bin_edges(max_weight).into_iter().zip(counts).collect(),
            }
        };
        let (dual, clip_fraction) = match settings.algorithm {
            Algorithm::FDual(problem) => (Some(dual(problem.divergence.max_weight())), None),
            Algorithm::Ppo { .. } => (None, Some(clipped / visits)),
            Algorithm::AdvantageWeighted => (None, None),
        };
        Ok(Metrics {
            episode: all.fair_means(unstaggered),
            diverged: diverged as u64,
            blow_ups: BlowUps { episodes: ended as u64, blown: blown as u64, value: None },
            actor_loss: actor_loss / visits,
            critic_loss: critic_loss / visits,
            approximate_kl: kl / visits,
            clip_fraction,
            entropy,
            mean_std,
            explained_variance: if target_variance > 0.0 { 1.0 - advantage_variance / target_variance } else { 0.0 },
            gain: (settings.setting == Setting::AverageReward).then_some(gain),
            dual,
        })
    }
}
