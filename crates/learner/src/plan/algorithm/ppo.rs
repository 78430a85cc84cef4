//! PPO (Schulman et al. 2017): least squares and the clipped surrogate, on advantages standardised over the batch.

use fdual_objectives::clipped_surrogate_loss;
use fdual_runtime::{Io, Place};
use fdual_scalar::{Expr, Mask, Scalar};

use super::objectives::{ActorSample, FitSums, Objectives, Weighed};
use crate::plan::layout::Layout;
use crate::plan::report::ReportBuilder;

pub(super) struct Ppo {
    weighed: Weighed,
    clip_range: Place,
}

impl Ppo {
    pub fn new(layout: &Layout, weighed: Weighed) -> Self {
        Self { weighed, clip_range: layout.scalars.step_limit }
    }
}

impl Objectives for Ppo {
    fn coefficient(&self, io: &mut Io, advantage: Expr) -> Expr {
        let centred = advantage - io.load(self.weighed.mean);
        centred / (io.load(self.weighed.variance).sqrt() + 1e-8)
    }

    fn actor_loss(&self, io: &mut Io, sample: ActorSample) -> Expr {
        clipped_surrogate_loss(sample.log_prob, sample.old_log_prob, sample.coefficient, io.load(self.clip_range))
    }

    fn is_clipped(&self, io: &mut Io, sample: ActorSample) -> Mask<Expr> {
        sample.ratio_excess().abs().above(io.load(self.clip_range))
    }

    fn report(&self, report: &mut ReportBuilder, &sums: &FitSums) {
        report
            .decode(move |contents, metrics| metrics.clip_fraction = Some(contents.value(sums.clipped) / sums.visits));
    }
}
