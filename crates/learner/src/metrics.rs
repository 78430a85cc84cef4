//! What is known of training after an iteration.

use crate::evaluation::BlowUps;

/// How many bins the histogram of the weights has.
pub const WEIGHT_BINS: usize = 32;

/// The state of training after an iteration. Losses are means over all its minibatches.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics {
    /// The means over the environments' latest whole episodes. There are none until they are fair: the episodes that
    /// end first are the worst ones.
    pub episode: Option<EpisodeMeans>,
    /// How many episodes have blown up since the start.
    pub diverged: u64,
    /// How many blew up among the episodes that ended in this iteration.
    pub blow_ups: BlowUps,
    pub actor_loss: f64,
    pub critic_loss: f64,
    /// The last epoch's mean of r − 1 − ln r, where r = π/π₀, which estimates KL(π₀ ‖ π).
    pub approximate_kl: f64,
    /// The share of samples whose ratio was outside PPO's clip range.
    pub clip_fraction: Option<f64>,
    pub entropy: f64,
    pub mean_std: f64,
    /// The share of the targets' variance that the values explained before the fit.
    pub explained_variance: f64,
    /// The gain in the average-reward setting: the mean of R + V(s′) − V(s), in the task's units.
    pub gain: Option<f64>,
    pub dual: Option<DualMetrics>,
    /// The learning rate after the last minibatch, where it is adapted.
    pub adapted_rate: Option<f64>,
    /// Further values, each with the tag of its curve.
    pub curves: Vec<(String, f64)>,
}

impl Metrics {
    /// Sets the explained variance, from the variance of the targets and that of the values' errors.
    pub(crate) fn explain(&mut self, variance: f64, unexplained: f64) {
        self.explained_variance = if variance > 0.0 { 1.0 - unexplained / variance } else { 0.0 };
    }
}

/// The dual's solution for a batch. The temperature and the baseline are in units of the normalised reward.
#[derive(Clone, Debug, PartialEq)]
pub struct DualMetrics {
    pub temperature: f64,
    pub baseline: f64,
    /// The mean of f(w).
    pub divergence: f64,
    /// (Σw)² / Σw²
    pub effective_sample_size: f64,
    pub weight_sum: f64,
    pub weight_square_sum: f64,
    /// Each bin's upper edge, and how many weights fell in it.
    pub weight_histogram: Vec<(f64, f64)>,
}

/// Whether an environment is one of the few whose first episode is never cut short. These give a fair mean return
/// before the others can.
pub fn is_unstaggered(env: usize) -> bool {
    env.is_multiple_of(8)
}

/// The means of some episodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EpisodeMeans {
    pub earned: f64,
    pub length: f64,
    /// The mean of each logged value's sum over an episode, with the tag of its curve.
    pub terms: Vec<(String, f64)>,
}

/// Sums over the latest whole episode of each environment in a group.
#[derive(Clone, Debug, Default)]
pub struct EpisodeSums {
    /// How many environments have finished a whole episode, and how many have not.
    pub count: f64,
    pub waiting: f64,
    pub returns: f64,
    pub lengths: f64,
    pub terms: Vec<f64>,
}

impl EpisodeSums {
    /// The means of all environments, where those are fair, or else of the unstaggered among them. The episodes that
    /// end first are the short ones. So a group counts once none of it is waiting, or once its episodes are no shorter
    /// than those of a group that counts.
    ///
    /// `tags` names the terms. One whose mean is not finite is left out.
    pub fn fair_means(&self, unstaggered: &Self, tags: &[String]) -> Option<EpisodeMeans> {
        let is_no_shorter = self.lengths * unstaggered.count >= unstaggered.lengths * self.count;
        let group = if self.waiting == 0.0 || is_no_shorter { self } else { unstaggered };
        let terms = tags.iter().cloned().zip(group.terms.iter().map(|sum| sum / group.count));
        (unstaggered.waiting == 0.0).then(|| EpisodeMeans {
            earned: group.returns / group.count,
            length: group.lengths / group.count,
            terms: terms.filter(|(_, mean)| mean.is_finite()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::EpisodeSums;

    #[test]
    fn staggered_episodes_count_as_they_end_unless_they_are_the_short_ones() {
        let earned = |all: &EpisodeSums, unstaggered: &EpisodeSums| Some(all.fair_means(unstaggered, &[])?.earned);
        let unstaggered = EpisodeSums { count: 2.0, returns: 20.0, lengths: 200.0, ..EpisodeSums::default() };
        let as_long = EpisodeSums { count: 4.0, waiting: 9.0, returns: 120.0, lengths: 400.0, terms: Vec::new() };
        assert_eq!(earned(&as_long, &unstaggered), Some(30.0));
        assert_eq!(earned(&EpisodeSums { lengths: 300.0, ..as_long.clone() }, &unstaggered), Some(10.0));
        assert_eq!(earned(&as_long, &EpisodeSums { waiting: 1.0, ..unstaggered }), None);
    }
}
