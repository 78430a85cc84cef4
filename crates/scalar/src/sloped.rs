//! Forward-mode differentiation: a scalar that carries its derivative along.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::scalar::{Mask, Scalar, derive_operators};

/// A value, and its derivative by one variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sloped<S> {
    pub value: S,
    pub slope: S,
}

impl<S: Scalar> Sloped<S> {
    /// The variable itself, whose slope is 1.
    #[inline(always)]
    pub fn variable(value: S) -> Self {
        Self { value, slope: S::from(1.0) }
    }

    #[inline(always)]
    fn flat(value: S) -> Self {
        Self { value, slope: S::from(0.0) }
    }

    /// The value and then the slope of each.
    fn unzipped(all: &[Self]) -> Vec<S> {
        all.iter().flat_map(|own| [own.value, own.slope]).collect()
    }

    fn zipped(parts: &[S]) -> Vec<Self> {
        parts.as_chunks().0.iter().map(|&[value, slope]| Self { value, slope }).collect()
    }
}

impl<S: Scalar> From<f64> for Sloped<S> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self::flat(S::from(value))
    }
}

impl<S: Scalar> Neg for Sloped<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { value: -self.value, slope: -self.slope }
    }
}

impl<S: Scalar> Add for Sloped<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, slope: self.slope + other.slope }
    }
}

impl<S: Scalar> Sub for Sloped<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { value: self.value - other.value, slope: self.slope - other.slope }
    }
}

impl<S: Scalar> Mul for Sloped<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { value: self.value * other.value, slope: self.value.mul_add(other.slope, self.slope * other.value) }
    }
}

impl<S: Scalar> Div for Sloped<S> {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let value = self.value / other.value;
        Self { value, slope: (self.slope - value * other.slope) / other.value }
    }
}

derive_operators!([S: Scalar] Sloped<S>);

impl<S: Scalar> Scalar for Sloped<S> {
    const EPSILON: f64 = S::EPSILON;

    #[inline(always)]
    fn abs(self) -> Self {
        Self { value: self.value.abs(), slope: self.value.below(0.0).select(-self.slope, self.slope) }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let value = self.value.sqrt();
        Self { value, slope: self.slope * 0.5 / value }
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let value = self.value.exp();
        Self { value, slope: self.slope * value }
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Self { value: self.value.ln(), slope: self.slope / self.value }
    }

    #[inline(always)]
    fn recip(self) -> Self {
        let value = self.value.recip();
        Self { value, slope: -(self.slope * value) * value }
    }

    #[inline(always)]
    fn floor(self) -> Self {
        Self::flat(self.value.floor())
    }

    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        let (sine, cosine) = self.value.sin_cos();
        (Self { value: sine, slope: self.slope * cosine }, Self { value: cosine, slope: -self.slope * sine })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: impl Into<Self>) -> Self {
        let addend = addend.into();
        Self { value: self.value.mul_add(factor.value, addend.value), slope: (self * factor).slope + addend.slope }
    }

    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self {
            value: self.value.min(other.value),
            slope: other.value.below(self.value).select(other.slope, self.slope),
        }
    }

    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self {
            value: self.value.max(other.value),
            slope: other.value.above(self.value).select(other.slope, self.slope),
        }
    }

    #[inline(always)]
    fn below(self, other: impl Into<Self>) -> Mask<Self> {
        Mask(Self::flat(self.value.below(other.into().value).0))
    }

    #[inline(always)]
    fn finite(self) -> Mask<Self> {
        Mask(Self::flat(self.value.finite().0))
    }

    #[inline(always)]
    fn select(Mask(mask): Mask<Self>, yes: Self, no: Self) -> Self {
        let mask = Mask(mask.value);
        Self { value: mask.select(yes.value, no.value), slope: mask.select(yes.slope, no.slope) }
    }

    #[inline(always)]
    fn detach(self) -> Self {
        Self::flat(self.value.detach())
    }

    fn branch(needed: Mask<Self>, otherwise: Option<&[Self]>, body: impl FnOnce() -> Vec<Self>) -> Option<Vec<Self>> {
        let otherwise = otherwise.map(Self::unzipped);
        let parts = S::branch(Mask(needed.0.value), otherwise.as_deref(), || Self::unzipped(&body()))?;
        Some(Self::zipped(&parts))
    }

    fn iterate(
        state: &[Self],
        usual_rounds: usize,
        mut body: impl FnMut(&[Self]) -> (Vec<Self>, Mask<Self>),
    ) -> Vec<Self> {
        Self::zipped(&S::iterate(&Self::unzipped(state), usual_rounds, |parts| {
            let (next, Mask(again)) = body(&Self::zipped(parts));
            (Self::unzipped(&next), Mask(again.value))
        }))
    }
}
