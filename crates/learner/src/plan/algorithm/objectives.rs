//! The formulas that an algorithm gives to a plan.

use fdual_objectives::squared_error_loss;
use fdual_runtime::{Io, Lifetime, Memory, Place, PlanError, Shape, Work};
use fdual_scalar::{Expr, Mask, Scalar};

use crate::plan::report::ReportBuilder;

/// An algorithm's part in an iteration, in the order of use. The plan collects the batch, estimates the advantages, and
/// differentiates the losses.
pub(crate) trait Objectives {
    /// Runs once for each batch, as soon as the moments of its advantages are known.
    fn begin_solving(&self, _io: &mut Io, _moments: AdvantageMoments) {}

    /// Any work over the whole batch that the coefficients need.
    fn solve(&self, _memory: &Memory) -> Result<Vec<Work>, PlanError> {
        Ok(Vec::new())
    }

    /// The number that the actor's loss is given for a sample with this advantage.
    fn coefficient(&self, io: &mut Io, advantage: Expr) -> Expr;

    fn actor_loss(&self, io: &mut Io, sample: ActorSample) -> Expr;

    /// Whether the actor's loss has clipped a sample's ratio.
    fn is_clipped(&self, _io: &mut Io, _sample: ActorSample) -> Mask<Expr> {
        false.into()
    }

    /// The critic's loss, which is least squares by default.
    fn critic_loss(&self, _io: &mut Io, value: Expr, target: Expr) -> Expr {
        squared_error_loss(value, target)
    }

    /// Adds the algorithm's own metrics.
    fn report(&self, _report: &mut ReportBuilder, _sums: &FitSums) {}
}

/// The actions that an iteration weighs against each other, each in a lane.
#[derive(Clone, Copy)]
pub(crate) struct Weighed {
    pub count: usize,
    pub advantage: Place,
    /// What the algorithm makes of an advantage, such as its weight.
    pub coefficient: Place,
    /// The mean and the variance of all advantages.
    pub mean: Place,
    pub variance: Place,
}

impl Weighed {
    pub fn new(memory: &mut Memory, count: usize, advantage: Place, coefficient: Place) -> Self {
        let mut declare = |name| memory.declare(name, Shape::ONE, Lifetime::Scratch);
        Self { count, advantage, coefficient, mean: declare("advantage_mean"), variance: declare("advantage_variance") }
    }
}

/// The mean of a batch's advantages, and their mean absolute deviation from it.
#[derive(Clone, Copy)]
pub(crate) struct AdvantageMoments {
    pub mean: Expr,
    pub spread: Expr,
}

/// A sample as the actor's loss sees it.
#[derive(Clone, Copy)]
pub(crate) struct ActorSample {
    /// ln π of its action, under the policy that is being fitted.
    pub log_prob: Expr,
    /// ln π₀ of its action, under the policy that sampled it.
    pub old_log_prob: Expr,
    pub coefficient: Expr,
}

impl ActorSample {
    pub fn log_ratio(self) -> Expr {
        self.log_prob - self.old_log_prob
    }

    /// π/π₀ − 1, kept finite.
    pub fn ratio_excess(self) -> Expr {
        self.log_ratio().min(80.0).exp() - 1.0
    }

    /// An estimate of KL(π₀ ‖ π) that is never negative.
    pub fn kl(self) -> Expr {
        self.ratio_excess() - self.log_ratio()
    }
}

/// The places of sums over all minibatches of a fit.
#[derive(Clone, Copy)]
pub(crate) struct FitSums {
    pub actor_loss: Place,
    pub critic_loss: Place,
    /// The estimates of the KL divergence, in the last epoch alone.
    pub last_epoch_kl: Place,
    /// How many samples were clipped.
    pub clipped: Place,
    /// How many samples all minibatches have together.
    pub visits: f64,
}
