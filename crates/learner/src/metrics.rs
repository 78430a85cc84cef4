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
