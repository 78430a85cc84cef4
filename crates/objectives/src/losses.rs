//! Per-sample losses. Equation numbers are those of Belousov & Peters (2018).

use fdual_scalar::Scalar;

use crate::divergence::Divergence;
use crate::limits::TINY;
use crate::problem::Dual;

/// Past this log-ratio the exponential continues as its tangent, so it cannot overflow but still pushes back.
const MAX_LOG_RATIO: f64 = 7.0;

fn guarded_ratio<S: Scalar>(log_ratio: S) -> S {
    let capped = log_ratio.min(MAX_LOG_RATIO);
    capped.exp() * (log_ratio - capped + 1.0)
}

/// The f-dual critic, equation (6): η·(η·f*(u/η) − u), where u = target − value − (λ − mean A). With R + γV(s′) as the
/// target, and gradients through it, this is the true dual.
///
/// The −u is what the flow constraint leaves once targets are fixed or discounted. The outer η keeps the scale of least
/// squares, which this equals for Pearson between the clamps. Least squares also stands in where η is 0, or the critic
/// would freeze.
pub fn critic_loss<S: Scalar>(divergence: &Divergence, dual: &Dual<S>, value: S, target: S) -> S {
    let residual = target - value - (dual.baseline - dual.mean_advantage);
    let usable = dual.temperature.above(TINY);
    let temperature = usable.select(dual.temperature, 1.0);
    let loss = temperature * (temperature * divergence.conjugate(residual / temperature) - residual);
    usable.select(loss, residual.square() * 0.5)
}

/// Equation (7) as printed: −w·ln π. With the advantage for a weight, equations (2) and (9).
pub fn log_likelihood_loss<S: Scalar>(log_prob: S, weight: S) -> S {
    -(weight * log_prob)
}

/// The weighted log-likelihood actor, equation (7) with a control variate: r − w·ln π, where r = π/π₀.
///
/// The mean of r is 1 for every policy, so the objective is unchanged. It cancels the noise of imitating one's own
/// samples, and gives each sample the finite optimum r = w.
pub fn actor_loss<S: Scalar>(log_prob: S, old_log_prob: S, weight: S) -> S {
    guarded_ratio(log_prob - old_log_prob) - weight * log_prob
}

/// PPO's actor (Schulman et al. 2017, equation 7).
pub fn clipped_surrogate_loss<S: Scalar>(log_prob: S, old_log_prob: S, advantage: S, clip: impl Into<S>) -> S {
    let ratio = guarded_ratio(log_prob - old_log_prob);
    let clip = clip.into();
    -(ratio * advantage).min(ratio.max(-clip + 1.0).min(clip + 1.0) * advantage)
}

/// PPO's critic, equation (1), and with gradients through a one-step target equation (8).
pub fn squared_error_loss<S: Scalar>(value: S, target: S) -> S {
    (target - value).square() * 0.5
}
