//! f-divergences, on weights from 0 to a cap.

use std::ops::RangeInclusive;

use fdual_scalar::Scalar;

use crate::alpha;
use crate::custom::Custom;
use crate::error::DivergenceError;
use crate::limits::{ALPHAS, MAX_WEIGHTS, NEGLIGIBLE_WEIGHT};

/// Which generator f.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// f(x) = (x^α − 1 − α(x − 1)) / (α(α − 1)), with its limits at 0 and 1.
    Alpha(f64),
    /// f(x) = |x − 1| / 2
    TotalVariation,
    Custom(Custom),
}

impl Family {
    pub const NAMED: [(&str, Self); 6] = [
        ("pearson", Self::Alpha(2.0)),
        ("kl", Self::Alpha(1.0)),
        ("hellinger", Self::Alpha(0.5)),
        ("reverse-kl", Self::Alpha(0.0)),
        ("neyman", Self::Alpha(-1.0)),
        ("total-variation", Self::TotalVariation),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, family)| family)
    }
}

/// A generator on weights from 0 to a cap.
///
/// The floor at 0 is the paper's κ in closed form. The cap removes the overflow at α = 1 and the pole at α < 1, so
/// that every loss is finite everywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Divergence {
    family: Family,
    max_weight: f64,
}

impl Divergence {
    /// The values that α may have.
    pub const ALPHAS: RangeInclusive<f64> = ALPHAS;
    /// The values that the cap may have.
    pub const MAX_WEIGHTS: RangeInclusive<f64> = MAX_WEIGHTS;

    /// A member of the α family.
    pub fn new(alpha: f64, max_weight: f64) -> Result<Self, DivergenceError> {
        Self::of(Family::Alpha(alpha), max_weight)
    }

    pub fn of(family: Family, max_weight: f64) -> Result<Self, DivergenceError> {
        match family {
            _ if !Self::MAX_WEIGHTS.contains(&max_weight) => Err(DivergenceError::MaxWeight(max_weight)),
            Family::Alpha(alpha) if !Self::ALPHAS.contains(&alpha) => Err(DivergenceError::Alpha(alpha)),
            Family::Custom(custom) => custom.check(max_weight).map(|()| Self { family, max_weight }),
            _ => Ok(Self { family, max_weight }),
        }
    }

    pub fn family(&self) -> Family {
        self.family
    }

    pub fn max_weight(&self) -> f64 {
        self.max_weight
    }

    /// The generator f.
    pub fn generator<S: Scalar>(&self, weight: S) -> S {
        match self.family {
            Family::Alpha(alpha) => alpha::generator(alpha, weight),
            Family::TotalVariation => (weight - 1.0).abs() * 0.5,
            Family::Custom(custom) => custom.generator(weight),
        }
    }

    /// The weight f*′(y), from 0 to the cap. At total variation's two jumps it is 1; the dual solver shares ties out.
    pub fn weight<S: Scalar>(&self, y: S) -> S {
        match self.family {
            Family::Alpha(alpha) => alpha::weight(alpha, self.max_weight, y).min(self.max_weight),
            Family::TotalVariation => y.above(0.5).select(self.max_weight, (!y.below(-0.5)).0),
            Family::Custom(custom) => custom.weight(self.max_weight, y),
        }
    }

    /// The derivative of the weight, f*″(y).
    pub fn weight_slope<S: Scalar>(&self, y: S) -> S {
        let weight = self.weight(y);
        let slope = match self.family {
            Family::Alpha(alpha) => alpha::weight_slope(alpha, weight, y),
            Family::TotalVariation => S::from(0.0),
            Family::Custom(custom) => custom.weight_slope(self.max_weight, y),
        };
        weight.between(NEGLIGIBLE_WEIGHT, self.max_weight).select(slope, 0.0)
    }

    /// The conjugate f*(y). Its weight maximises `w·y − f(w)`, so no gradient needs to pass through the weight.
    pub fn conjugate<S: Scalar>(&self, y: S) -> S {
        let weight = self.weight(y).detach();
        weight * y - self.generator(weight)
    }
}
