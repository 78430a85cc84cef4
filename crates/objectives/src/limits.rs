//! The sizes at which the formulas stop, so that they stay finite in float32.

use std::ops::RangeInclusive;

/// Stands in for zero under a logarithm or a division.
pub(crate) const TINY: f64 = 1e-30;
/// A weight that counts as zero. It lies above the e⁻⁶⁰ where the α family's series for the weight stops falling.
pub(crate) const NEGLIGIBLE_WEIGHT: f64 = 1e-20;
/// The most rounds of a dual search. Ordinary batches take 5 to 25, or about 40 for total variation.
pub(crate) const MAX_ROUNDS: f64 = 500.0;
/// Within these two ranges, float32 holds the cap to the power α.
pub(crate) const ALPHAS: RangeInclusive<f64> = -10.0..=10.0;
pub(crate) const MAX_WEIGHTS: RangeInclusive<f64> = 1.01..=1000.0;
