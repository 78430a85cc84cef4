//! Scalars that compute at once: `f64`, and `f32` as [`Single`].

use crate::scalar::{Mask, Scalar, derive_operators};

/// An `f32`, for formulas that a CPU loop inlines and vectorises. A bare `f32` has no operators with `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Single(pub f32);

impl From<f64> for Single {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(value as f32)
    }
}

impl std::ops::Neg for Single {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! single_operators {
    ($($name:ident $method:ident),*) => {$(
        impl std::ops::$name for Single {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
single_operators!(Add add, Sub sub, Mul mul, Div div);
derive_operators!([] Single);

macro_rules! native_scalar {
    ($scalar:ty, $float:ident, $wrap:path, $($field:tt)*) => {
        impl Scalar for $scalar {
            const EPSILON: f64 = $float::EPSILON as f64;

            #[inline(always)]
            fn abs(self) -> Self {
                $wrap($float::abs(self$($field)*))
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                $wrap($float::sqrt(self$($field)*))
            }
            #[inline(always)]
            fn exp(self) -> Self {
                $wrap($float::exp(self$($field)*))
            }
            fn ln(self) -> Self {
                $wrap($float::ln(self$($field)*))
            }
            fn floor(self) -> Self {
                $wrap($float::floor(self$($field)*))
            }
            fn sin_cos(self) -> (Self, Self) {
                let (sine, cosine) = $float::sin_cos(self$($field)*);
                ($wrap(sine), $wrap(cosine))
            }
            #[inline(always)]
            fn min(self, other: impl Into<Self>) -> Self {
                $wrap($float::min(self$($field)*, other.into()$($field)*))
            }
            #[inline(always)]
            fn max(self, other: impl Into<Self>) -> Self {
                $wrap($float::max(self$($field)*, other.into()$($field)*))
            }
            #[inline(always)]
            fn below(self, other: impl Into<Self>) -> Mask<Self> {
                Mask::from(self$($field)* < other.into()$($field)*)
            }
            fn finite(self) -> Mask<Self> {
                Mask::from(self$($field)*.is_finite())
            }
            #[inline(always)]
            fn select(Mask(mask): Mask<Self>, yes: Self, no: Self) -> Self {
                if mask$($field)* != 0.0 { yes } else { no }
            }
            fn branch(Mask(needed): Mask<Self>, _: Option<&[Self]>, body: impl FnOnce() -> Vec<Self>) -> Option<Vec<Self>> {
                (needed$($field)* != 0.0).then(body)
            }
            fn iterate(state: &[Self], _: usize, mut body: impl FnMut(&[Self]) -> (Vec<Self>, Mask<Self>)) -> Vec<Self> {
                let mut state = state.to_vec();
                loop {
                    let (next, Mask(again)) = body(&state);
                    if again$($field)* == 0.0 {
                        return next;
                    }
                    state = next;
                }
            }
        }
    };
}
native_scalar!(f64, f64, std::convert::identity,);
native_scalar!(Single, f32, Single, .0);
