//! The objectives on Burn tensors. Each loss is the mean of its namesake at the top level, over tensors of one shape.

use burn::tensor::{Tensor, TensorData};
use fdual_scalar::Expr;
use fdual_scalar::tensor::map;

use crate::{Divergence, Dual, DualProblem, Gae, Solution, Step, losses};

/// Solves in float64 on the host, after one readback. The weights are on the advantages' device and carry no gradient.
pub fn solve_dual<const D: usize>(problem: &DualProblem, advantages: Tensor<D>) -> Solution<Tensor<D>> {
    let shape = advantages.dims();
    let device = advantages.device();
    let Solution { dual, weights } = problem.solve(&advantages.into_data().iter::<f64>().collect::<Vec<_>>());
    Solution { dual, weights: Tensor::from_data(TensorData::new(weights, shape), &device) }
}

pub fn generator<const D: usize>(divergence: &Divergence, weights: Tensor<D>) -> Tensor<D> {
    map([weights], |[weight]| divergence.generator(weight))
}

pub fn weight<const D: usize>(divergence: &Divergence, y: Tensor<D>) -> Tensor<D> {
    map([y], |[y]| divergence.weight(y))
}

pub fn conjugate<const D: usize>(divergence: &Divergence, y: Tensor<D>) -> Tensor<D> {
    map([y], |[y]| divergence.conjugate(y))
}

pub fn critic_loss<const D: usize>(
    divergence: &Divergence,
    dual: &Dual<f64>,
    values: Tensor<D>,
    targets: Tensor<D>,
) -> Tensor<1> {
    let [temperature, baseline, mean_advantage] =
        [dual.temperature, dual.baseline, dual.mean_advantage].map(Expr::from);
    let dual = Dual { temperature, baseline, mean_advantage };
    map([values, targets], |[value, target]| losses::critic_loss(divergence, &dual, value, target)).mean()
}

pub fn actor_loss<const D: usize>(log_probs: Tensor<D>, old_log_probs: Tensor<D>, weights: Tensor<D>) -> Tensor<1> {
    map([log_probs, old_log_probs, weights], |[new, old, weight]| losses::actor_loss(new, old, weight)).mean()
}

pub fn log_likelihood_loss<const D: usize>(log_probs: Tensor<D>, weights: Tensor<D>) -> Tensor<1> {
    map([log_probs, weights], |[log_prob, weight]| losses::log_likelihood_loss(log_prob, weight)).mean()
}

pub fn clipped_surrogate_loss<const D: usize>(
    log_probs: Tensor<D>,
    old_log_probs: Tensor<D>,
    advantages: Tensor<D>,
    clip: f64,
) -> Tensor<1> {
    let loss = |[new, old, advantage]: [Expr; 3]| losses::clipped_surrogate_loss(new, old, advantage, clip);
    map([log_probs, old_log_probs, advantages], loss).mean()
}

pub fn squared_error_loss<const D: usize>(values: Tensor<D>, targets: Tensor<D>) -> Tensor<1> {
    map([values, targets], |[value, target]| losses::squared_error_loss(value, target)).mean()
}

/// Advantages from tensors of shape `[steps, envs]`.
pub fn advantages(gae: &Gae, steps: Step<Tensor<2>>) -> Tensor<2> {
    let fields = [steps.reward, steps.value, steps.next_value, steps.terminated, steps.truncated];
    let mut rows: Vec<Tensor<2>> = Vec::new();
    for time in (0..fields[0].dims()[0]).rev() {
        let [reward, value, next_value, terminated, truncated] = fields.clone().map(|field| field.narrow(0, time, 1));
        let next = rows.last().cloned().unwrap_or_else(|| reward.zeros_like());
        rows.push(map(
            [reward, value, next_value, terminated, truncated, next],
            |[reward, value, next_value, terminated, truncated, next]| {
                gae.advantage(Step { reward, value, next_value, terminated, truncated }, next)
            },
        ));
    }
    rows.reverse();
    Tensor::cat(rows, 0)
}
