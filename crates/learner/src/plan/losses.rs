//! The two networks' losses, and their derivatives for the fused update.

use fdual_model::entropy;
use fdual_objectives::{
    Step, actor_loss, clipped_surrogate_loss, critic_loss, log_likelihood_loss, squared_error_loss,
};
use fdual_scalar::{Expr, Scalar, gradient, sum};

use super::Planner;
use super::layout::fields;
use super::rollout::log_prob;
use crate::routine::{Io, Routine};
use crate::settings::{Algorithm, CriticForm};
use crate::work::{Fit, Objective};

impl Planner<'_> {
    pub(super) fn fit(&self) -> Fit {
        let layout = self.layout;
        let views = match self.settings.critic {
            CriticForm::FixedTargets => vec![layout.batch.observation],
            CriticForm::Residual => vec![layout.batch.observation, layout.final_observations],
        };
        Fit {
            objectives: [
                Objective {
                    network: layout.actor.clone(),
                    loss: Routine::new(layout.actions, |io| self.actor(io)),
                    views: vec![layout.batch.observation],
                },
                Objective {
                    network: layout.critic.clone(),
                    loss: Routine::new(views.len(), |io| self.critic(io)),
                    views,
                },
            ],
            samples: self.settings.batch(),
            largest_minibatch: self.settings.batch().div_ceil(self.settings.minibatches),
            precision: self.settings.precision,
            max_gradient_norm: layout.scalars.max_gradient_norm,
            rate_factor: layout.scalars.rate_factor,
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
            Algorithm::FDual(_) if self.settings.control_variate => (actor_loss(new, old, coefficient), 0.0.into()),
            Algorithm::FDual(_) | Algorithm::AdvantageWeighted => (log_likelihood_loss(new, coefficient), 0.0.into()),
            Algorithm::Ppo { .. } => {
                let clip = io.load(layout.scalars.step_limit);
                (clipped_surrogate_loss(new, old, coefficient, clip), excess.abs().above(clip).0)
            }
        };
        let bonus = sum(log_std.iter().map(|&log_std| entropy(log_std))) * io.load(layout.scalars.entropy_bonus);
        [gradient(loss - bonus, &[mean, log_std].concat()), vec![loss, excess - (new - old), clipped]].concat()
    }

    /// Its one statistic is the loss.
    fn critic(&self, io: &mut Io) -> Vec<Expr> {
        let values = io.given();
        let target = match self.settings.critic {
            CriticForm::FixedTargets => io.load(self.layout.batch.target),
            CriticForm::Residual => {
                let step =
                    Step { value: 0.0.into(), next_value: values[1], ..self.load_relative_step(io, |place| place) };
                self.estimator(io).advantage(step, 0.0.into())
            }
        };
        let loss = match self.settings.dual_problem() {
            Some(problem) => {
                critic_loss(&problem.divergence, &self.layout.load_search(io, &problem).dual(), values[0], target)
            }
            None => squared_error_loss(values[0], target),
        };
        [gradient(loss, &values), vec![loss, 0.0.into(), 0.0.into()]].concat()
    }
}
