//! The α family of f-divergences.

use std::ops::RangeInclusive;

use fdual_scalar::{Scalar, sum};

/// Stands in for zero under a logarithm or a division.
pub(crate) const TINY: f64 = 1e-30;

/// Powers nearer to zero than this go by series, which keeps float32 accurate around α = 0 and 1 and gives the limits.
const SERIES_BELOW: f64 = 0.01;
const SERIES_TERMS: i32 = 8;
/// Above the e⁻⁶⁰ where the series for the weight stops falling.
const NEGLIGIBLE_WEIGHT: f64 = 1e-20;

/// f(x) = (x^α − 1 − α(x − 1)) / (α(α − 1)), on weights x from 0 to a cap.
///
/// The floor at 0 is the paper's κ in closed form. The cap removes the overflow at α = 1 and the pole at α < 1, so
/// that every loss is finite everywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Divergence {
    alpha: f64,
    max_weight: f64,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DivergenceError {
    #[error("α must be in {:?}, but is {}", Divergence::ALPHAS, .0)]
    Alpha(f64),
    #[error("the largest weight must be in {:?}, but is {}", Divergence::MAX_WEIGHTS, .0)]
    MaxWeight(f64),
}

impl Divergence {
    /// The members that have names, with their α.
    pub const NAMED: [(&str, f64); 5] =
        [("pearson", 2.0), ("kl", 1.0), ("hellinger", 0.5), ("reverse-kl", 0.0), ("neyman", -1.0)];
    /// Within these two ranges, float32 holds the cap to the power α.
    pub const ALPHAS: RangeInclusive<f64> = -10.0..=10.0;
    pub const MAX_WEIGHTS: RangeInclusive<f64> = 1.01..=1000.0;

    pub fn new(alpha: f64, max_weight: f64) -> Result<Self, DivergenceError> {
        if !Self::ALPHAS.contains(&alpha) {
            Err(DivergenceError::Alpha(alpha))
        } else if !Self::MAX_WEIGHTS.contains(&max_weight) {
            Err(DivergenceError::MaxWeight(max_weight))
        } else {
            Ok(Self { alpha, max_weight })
        }
    }

    /// The α of a name in [`Divergence::NAMED`].
    pub fn alpha_of(name: &str) -> Option<f64> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, alpha)| alpha)
    }

    pub fn max_weight(&self) -> f64 {
        self.max_weight
    }

    /// The generator f.
    pub fn generator<S: Scalar>(&self, weight: S) -> S {
        let excess = weight - 1.0;
        match self.alpha {
            2.0 => excess.square() * 0.5,
            alpha if alpha > 0.5 => (weight * box_cox(weight, alpha - 1.0) - excess) / alpha,
            alpha => (box_cox(weight, alpha) - excess) / (alpha - 1.0),
        }
    }

    /// The weight f*′(y) = (1 + (α − 1)y)^(1/(α − 1)), from 0 to the cap.
    pub fn weight<S: Scalar>(&self, y: S) -> S {
        let power = self.alpha - 1.0;
        let base = y * power + 1.0;
        let uncapped = if power.abs() < SERIES_BELOW {
            let y = y.clip(-60.0, 10.0);
            (y * sum((0..SERIES_TERMS).map(|n| integer_power(y * -power, n) / f64::from(n + 1)))).exp()
        } else {
            let beyond = if power > 0.0 { 0.0 } else { self.max_weight };
            base.above(0.0).select(base.max(TINY).pow(power.recip()), beyond)
        };
        uncapped.min(self.max_weight)
    }

    /// The derivative of the weight, f*″(y).
    pub fn weight_slope<S: Scalar>(&self, y: S) -> S {
        let weight = self.weight(y);
        weight
            .between(NEGLIGIBLE_WEIGHT, self.max_weight)
            .select(weight / (y * (self.alpha - 1.0) + 1.0).max(S::EPSILON), 0.0)
    }

    /// The conjugate f*(y). Its weight maximises `w·y − f(w)`, so no gradient needs to pass through the weight.
    pub fn conjugate<S: Scalar>(&self, y: S) -> S {
        let weight = self.weight(y).detach();
        weight * y - self.generator(weight)
    }
}

/// (x^power − 1) / power, which is ln x at power 0.
fn box_cox<S: Scalar>(x: S, power: f64) -> S {
    let x = x.max(TINY.powf(1.0 / (-power).max(1.0)));
    if power.abs() >= SERIES_BELOW {
        return (x.pow(power) - 1.0) / power;
    }
    let factorial = |n: i32| (1..=n).map(f64::from).product::<f64>();
    x.ln() * sum((0..SERIES_TERMS).map(|n| integer_power(x.ln() * power, n) / factorial(n + 1)))
}

fn integer_power<S: Scalar>(x: S, power: i32) -> S {
    (0..power).fold(S::from(1.0), |product, _| product * x)
}
