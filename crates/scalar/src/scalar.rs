//! The trait that formulas are written against.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Neg, Not, Sub, SubAssign};

/// A real number, or a stand-in for one. Plain constants go on the right: `x * 2.0`.
pub trait Scalar:
    'static
    + Copy
    + Debug
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + AddAssign
    + SubAssign
{
    /// The gap between 1 and the next number in the precision that the formula will run in.
    const EPSILON: f64;

    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn floor(self) -> Self;
    fn sin_cos(self) -> (Self, Self);
    fn min(self, other: impl Into<Self>) -> Self;
    fn max(self, other: impl Into<Self>) -> Self;
    /// Strictly less than.
    fn below(self, other: impl Into<Self>) -> Mask<Self>;
    /// Neither infinite nor NaN. Comparisons cannot tell, since GPU compilers assume that no NaN occurs.
    fn finite(self) -> Mask<Self>;
    /// The primitive behind [`Mask::select`].
    fn select(mask: Mask<Self>, yes: Self, no: Self) -> Self;

    /// `self·factor + addend`, which is rounded once where the hardware can do that.
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: impl Into<Self>) -> Self {
        self * factor + addend.into()
    }

    /// A copy that leaves the rest of a formula alone: no gradient flows through it, and computing it does not change
    /// how any other value is rounded.
    fn detach(self) -> Self {
        self
    }

    /// Whether the value is zero for every input, so that a formula may leave out work.
    fn always_zero(self) -> bool {
        false
    }

    /// The same mask, in a form that shows the verifier that it is 0 or 1.
    fn evident(mask: Mask<Self>) -> Mask<Self> {
        mask
    }

    /// The primitive behind [`when`](crate::when) and [`only_if`](crate::only_if). It gives the values that replace
    /// `otherwise`, or `None` if `body` was certainly skipped.
    fn branch(needed: Mask<Self>, otherwise: Option<&[Self]>, body: impl FnOnce() -> Vec<Self>) -> Option<Vec<Self>>;

    /// The unbounded primitive behind [`repeat_while`](crate::repeat_while). `usual_rounds` only informs estimates of
    /// the loop's cost.
    fn iterate(state: &[Self], usual_rounds: usize, body: impl FnMut(&[Self]) -> (Vec<Self>, Mask<Self>)) -> Vec<Self>;

    /// Strictly greater than.
    #[inline(always)]
    fn above(self, other: impl Into<Self>) -> Mask<Self> {
        other.into().below(self)
    }

    /// Strictly inside the interval, whose ends may be infinite.
    fn between(self, low: f64, high: f64) -> Mask<Self> {
        let above = if low.is_finite() { self.above(low) } else { Mask::from(true) };
        if high.is_finite() { above & self.below(high) } else { above }
    }

    /// The nearest value in the interval, whose ends may be infinite.
    #[inline(always)]
    fn clip(self, low: f64, high: f64) -> Self {
        let raised = if low.is_finite() { self.max(low) } else { self };
        if high.is_finite() { raised.min(high) } else { raised }
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        Self::from(1.0) / self
    }

    /// A positive value to a fixed power. The powers that need no logarithm also take zero.
    fn pow(self, exponent: f64) -> Self {
        match exponent {
            0.0 => Self::from(1.0),
            0.5 => self.sqrt(),
            1.0 => self,
            1.5 => self * self.sqrt(),
            2.0 => self * self,
            3.0 => self * self * self,
            -0.5 | -1.0 | -2.0 => self.pow(-exponent).recip(),
            _ => (self.ln() * exponent).exp(),
        }
    }
}

/// Adds the values in order.
pub fn sum<S: Scalar>(values: impl IntoIterator<Item = S>) -> S {
    values.into_iter().fold(S::from(0.0), |total, value| total + value)
}

/// A truth value, held as the number 1 or 0.
#[derive(Clone, Copy, Debug)]
pub struct Mask<S>(pub S);

impl<S: Scalar> Mask<S> {
    /// `yes` where the mask holds and `no` elsewhere. A NaN on the side not chosen does no harm.
    #[inline(always)]
    pub fn select(self, yes: impl Into<S>, no: impl Into<S>) -> S {
        S::select(self, yes.into(), no.into())
    }
}

impl<S: Scalar> From<bool> for Mask<S> {
    #[inline(always)]
    fn from(truth: bool) -> Self {
        Self(S::from(f64::from(truth)))
    }
}

impl<S: Scalar> BitAnd for Mask<S> {
    type Output = Self;
    #[expect(clippy::suspicious_arithmetic_impl, reason = "a product of ones and zeros is their conjunction")]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}

impl<S: Scalar> BitOr for Mask<S> {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl<S: Scalar> Not for Mask<S> {
    type Output = Self;
    fn not(self) -> Self {
        Self(-self.0 + 1.0)
    }
}

/// Derives the operators with an `f64` on the right, and the assigning ones, from those between two `$scalar`s. A
/// generic scalar has its parameters before it, in brackets.
macro_rules! derive_operators {
    ([$($generics:tt)*] $scalar:ty) => {
        $crate::scalar::derive_operators!(constant [$($generics)*] $scalar, Add add);
        $crate::scalar::derive_operators!(constant [$($generics)*] $scalar, Sub sub);
        $crate::scalar::derive_operators!(constant [$($generics)*] $scalar, Mul mul);
        $crate::scalar::derive_operators!(constant [$($generics)*] $scalar, Div div);
        $crate::scalar::derive_operators!(assign [$($generics)*] $scalar, AddAssign add_assign Add add);
        $crate::scalar::derive_operators!(assign [$($generics)*] $scalar, SubAssign sub_assign Sub sub);
    };
    (constant [$($generics:tt)*] $scalar:ty, $name:ident $method:ident) => {
        impl<$($generics)*> std::ops::$name<f64> for $scalar {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                std::ops::$name::$method(self, Self::from(other))
            }
        }
    };
    (assign [$($generics:tt)*] $scalar:ty, $name:ident $method:ident $plain:ident $plain_method:ident) => {
        impl<$($generics)*> std::ops::$name for $scalar {
            #[inline(always)]
            fn $method(&mut self, other: Self) {
                *self = std::ops::$plain::$plain_method(*self, other);
            }
        }
    };
}
pub(crate) use derive_operators;
