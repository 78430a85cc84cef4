//! The classical actor-critic: least squares, and the log-likelihood weighted by the advantage itself. These are
//! equations (1) and (2) of Belousov & Peters (2018), or with a residual critic (8) and (9).

use fdual_objectives::log_likelihood_loss;
use fdual_runtime::Io;
use fdual_scalar::Expr;

use super::objectives::{ActorSample, Objectives};

pub(super) struct AdvantageWeighted;

impl Objectives for AdvantageWeighted {
    fn coefficient(&self, _: &mut Io, advantage: Expr) -> Expr {
        advantage
    }

    fn actor_loss(&self, _: &mut Io, sample: ActorSample) -> Expr {
        log_likelihood_loss(sample.log_prob, sample.coefficient)
    }
}
