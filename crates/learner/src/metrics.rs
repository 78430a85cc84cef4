use crate::evaluation::BlowUps;

/// How many bins the histogram of the weights has.
pub const WEIGHT_BINS: usize = 32;

/// The state of training after an iteration. Losses are means over all its minibatches.
#[derive(Clone, Debug, PartialEq)]
pub struct Metrics {
    /// The mean return and length of the environments' latest whole episodes. There is none until that mean is fair:
    /// the episodes that end first are the worst ones.
    pub episode: Option<(f64, f64)>,
    /// How many episodes have blown up since the start.
    pub diverged: u64,
    /// Among the episodes that ended in this iteration.
    pub blow_ups: BlowUps,
    pub actor_loss: f64,
    pub critic_loss: f64,
    /// The mean of r − 1 − ln r, which estimates KL(π₀ ‖ π).
    pub approximate_kl: f64,
    /// The share of samples whose ratio was outside PPO's clip range.
    pub clip_fraction: Option<f64>,
    pub entropy: f64,
    pub mean_std: f64,
    /// Of the targets by the values, before the fit.
    pub explained_variance: f64,
    /// In the average-reward setting, the mean of R + V(s′) − V(s), in the task's units.
    pub gain: Option<f64>,
    pub dual: Option<DualMetrics>,
}

/// The temperature and the baseline are in units of the normalised reward.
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

/// Sums over the latest whole episode of each environment in a group.
#[derive(Clone, Copy, Debug, Default)]
pub struct EpisodeSums {
    /// How many environments have finished a whole episode, and how many have not.
    pub count: f64,
    pub waiting: f64,
    pub returns: f64,
    pub lengths: f64,
}

impl EpisodeSums {
    /// The mean return and length of all environments, where that is fair, or else of those among them whose first
    /// episode was whole. The episodes that end first are the short ones. So a group counts once none of it is waiting,
    /// or once its episodes are no shorter than those of a group that counts.
    pub fn fair_means(self, unstaggered: Self) -> Option<(f64, f64)> {
        let is_no_shorter = self.lengths * unstaggered.count >= unstaggered.lengths * self.count;
        let group = if self.waiting == 0.0 || is_no_shorter { self } else { unstaggered };
        (unstaggered.waiting == 0.0).then(|| (group.returns / group.count, group.lengths / group.count))
    }
}

#[cfg(test)]
mod tests {
    use super::EpisodeSums;

    #[test]
    fn staggered_episodes_count_as_they_end_unless_they_are_the_short_ones() {
        let unstaggered = EpisodeSums { count: 2.0, waiting: 0.0, returns: 20.0, lengths: 200.0 };
        let as_long = EpisodeSums { count: 4.0, waiting: 9.0, returns: 120.0, lengths: 400.0 };
        assert_eq!(as_long.fair_means(unstaggered), Some((30.0, 100.0)));
        assert_eq!(EpisodeSums { lengths: 300.0, ..as_long }.fair_means(unstaggered), Some((10.0, 100.0)));
        assert_eq!(as_long.fair_means(EpisodeSums { waiting: 1.0, ..unstaggered }), None);
    }
}
