//! The two networks' losses, and their derivatives for the fused update.

use fdual_model::entropy;
use fdual_objectives::{actor_loss, clipped_surrogate_loss, critic_loss, squared_error_loss};
use fdual_scalar::{Expr, Scalar, gradient, sum};

use super::Planner;
use super::layout::fields;
use super::rollout::log_prob;
use crate::routine::{Io, Routine};
use crate::settings::Algorithm;
use crate::work::{Fit, Objective};

impl Planner<'_> {
    pub(super) fn fit(&self) -> Fit {
        let layout = self.layout;
        Fit {
            objectives: [
                Objective { network: layout.actor.clone(), loss: Routine::new(layout.actions, |io| self.actor(io)) },
                Objective { network: layout.critic.clone(), loss: Routine::new(1, |io| self.critic(io)) },
            ],
            inputs: layout.batch.observation,
            samples: self.settings.batch(),
            largest_minibatch: self.settings.batch().div_ceil(self.settings.minibatches),
            max_gradient_norm: self.settings.max_gradient_norm,
            parameters: layout.parameters,
            first_moments: layout.adam_moments[0],
            second_moments: layout.adam_moments[1],
            width: layout.parameters.step_stride as usize,
            summary: layout.report,
        }
    }

    /// Its statistics are the loss, the KL estimate and whether the ratio is past PPO's clip.
    fn actor(&self, io: &mut Io) -> Vec<Expr> {
        let (layout, batch) = (self.layout, &self.layout.batch);
        let (mean, log_std) = (io.given(), layout.load_log_std(io));
        let new = log_prob(&io.load_all(fields(batch.action, layout.actions)), &mean, &log_std);
        let (old, coefficient) = (io.load(batch.log_prob), io.load(batch.coefficient));
        let excess = (new - old).min(80.0).exp() - 1.0;
        let (loss, clipped) = match self.settings.algorithm {
            Algorithm::FDual(_) => (actor_loss(new, old, coefficient), 0.0.into()),
            Algorithm::Ppo { clip } => {
                (clipped_surrogate_loss(new, old, coefficient, clip), excess.abs().above(clip).0)
            }
        };
        let bonus = sum(log_std.iter().map(|&log_std| entropy(log_std))) * self.settings.entropy_bonus;
        [gradient(loss - bonus, &[mean, log_std].concat()), vec![loss, excess - (new - old), clipped]].concat()
    }

    /// Its one statistic is the loss.
    fn critic(&self, io: &mut Io) -> Vec<Expr> {
        let (value, target) = (io.given()[0], io.load(self.layout.batch.target));
        let loss = match self.settings.algorithm {
            Algorithm::FDual(problem) => {
                critic_loss(&problem.divergence, &self.layout.load_search(io).dual(), value, target)
            }
            Algorithm::Ppo { .. } => squared_error_loss(value, target),
        };
        [gradient(loss, &[value]), vec![loss, 0.0.into(), 0.0.into()]].concat()
    }
}
