//! A SIMD vector as a scalar, for formulas that a hand-written loop inlines.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::functions::{exp, ln};
use crate::scalar::{Mask, Scalar, derive_operators};

/// One float32 for each lane of a register. Once a formula is inlined, the compiler knows every value's variant, so
/// only the vector instructions are left.
#[derive(Clone, Copy, Debug)]
pub enum Vector<S: Simd> {
    /// One value for all lanes. A vector can be made only beside another, which shows that the CPU has them.
    Constant(f32),
    Lanes(S, S::f32s),
}

use Vector::{Constant, Lanes};

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn lanes(self, simd: S) -> S::f32s {
        match self {
            Constant(value) => S::f32s::splat(simd, value),
            Lanes(_, lanes) => lanes,
        }
    }

    #[inline(always)]
    fn is(self, constant: f32) -> bool {
        matches!(self, Constant(own) if own == constant)
    }
}

/// Evaluates an expression of two operands, on floats where both are constants and otherwise on vectors.
macro_rules! of_both {
    ($first:expr, $second:expr, |$a:ident, $b:ident| $result:expr) => {
        match ($first, $second) {
            (Constant($a), Constant($b)) => Constant($result),
            (first @ Lanes(simd, _), second) | (first, second @ Lanes(simd, _)) => {
                let $a = first.lanes(simd);
                let $b = second.lanes(simd);
                Lanes(simd, $result)
            }
        }
    };
}

/// Defines methods of one operand, each by its result for a float and for a vector.
macro_rules! unary_methods {
    ($($name:ident: |$simd:pat_param, $lanes:ident| $result:expr;)*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            match self {
                Constant(value) => Constant(value.$name()),
                Lanes(simd, $lanes) => {
                    let $simd = simd;
                    Lanes(simd, $result)
                }
            }
        }
    )*};
}

impl<S: Simd> From<f64> for Vector<S> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Constant(value as f32)
    }
}

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;
    unary_methods! {
        neg: |_, lanes| -lanes;
    }
}

impl<S: Simd> Add for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        if other.is(0.0) { self } else { of_both!(self, other, |a, b| a + b) }
    }
}

impl<S: Simd> Sub for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        of_both!(self, other, |a, b| a - b)
    }
}

impl<S: Simd> Mul for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        if self.is(0.0) || other.is(0.0) { Constant(0.0) } else { of_both!(self, other, |a, b| a * b) }
    }
}

impl<S: Simd> Div for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        of_both!(self, other, |a, b| a / b)
    }
}

derive_operators!([S: Simd] Vector<S>);

impl<S: Simd> Scalar for Vector<S> {
    const EPSILON: f64 = f32::EPSILON as f64;

    unary_methods! {
        abs: |_, lanes| lanes.abs();
        sqrt: |_, lanes| lanes.sqrt();
        floor: |_, lanes| lanes.floor();
        exp: |simd, lanes| exp(simd, lanes);
        ln: |simd, lanes| ln(simd, lanes);
    }

    fn sin_cos(self) -> (Self, Self) {
        let of_each = |function: fn(f32) -> f32| match self {
            Constant(value) => Constant(function(value)),
            Lanes(simd, lanes) => Lanes(simd, S::f32s::from_fn(simd, |lane| function(lanes[lane]))),
        };
        (of_each(f32::sin), of_each(f32::cos))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: impl Into<Self>) -> Self {
        match (self, factor) {
            (Lanes(simd, _), _) | (_, Lanes(simd, _)) => {
                Lanes(simd, self.lanes(simd).mul_add(factor.lanes(simd), addend.into().lanes(simd)))
            }
            _ => self * factor + addend.into(),
        }
    }

    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        of_both!(self, other.into(), |a, b| a.min(b))
    }

    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        of_both!(self, other.into(), |a, b| a.max(b))
    }

    #[inline(always)]
    fn below(self, other: impl Into<Self>) -> Mask<Self> {
        match (self, other.into()) {
            (Constant(a), Constant(b)) => Mask::from(a < b),
            (a @ Lanes(simd, _), b) | (a, b @ Lanes(simd, _)) => {
                let holds = a.lanes(simd).simd_lt(b.lanes(simd));
                Mask(Lanes(simd, holds.select(S::f32s::splat(simd, 1.0), S::f32s::splat(simd, 0.0))))
            }
        }
    }

    #[inline(always)]
    fn finite(self) -> Mask<Self> {
        self.abs().below(f64::INFINITY)
    }

    #[inline(always)]
    fn select(Mask(mask): Mask<Self>, yes: Self, no: Self) -> Self {
        match mask {
            Constant(0.0) => no,
            Constant(_) => yes,
            Lanes(simd, mask) => Lanes(simd, mask.simd_eq(0.0).select(no.lanes(simd), yes.lanes(simd))),
        }
    }

    fn branch(_: Mask<Self>, _: Option<&[Self]>, body: impl FnOnce() -> Vec<Self>) -> Option<Vec<Self>> {
        Some(body())
    }

    fn iterate(state: &[Self], _: usize, mut body: impl FnMut(&[Self]) -> (Vec<Self>, Mask<Self>)) -> Vec<Self> {
        let mut state = state.to_vec();
        loop {
            let (next, Mask(again)) = body(&state);
            match again {
                Constant(0.0) => return next,
                Lanes(_, again) if again.simd_eq(0.0).all_true() => return next,
                _ => state = next,
            }
        }
    }
}
