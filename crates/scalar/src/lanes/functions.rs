//! The exponential and the logarithm on vectors, each good to about two units in the last place.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

const MANTISSA_BITS: u32 = 23;
const EXPONENT_BIAS: i32 = 127;

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, highest_first: [f32; N]) -> S::f32s {
    let mut total = S::f32s::splat(simd, highest_first[0]);
    for coefficient in &highest_first[1..] {
        total = total.mul_add(x, *coefficient);
    }
    total
}

/// eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2. It gives zero below −87.7 and infinity above 88.4.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    /// The leading bits of ln 2, whose multiples are exact.
    const LN_2_HEAD: f32 = 355.0 / 512.0;
    const LN_2_TAIL: f32 = (std::f64::consts::LN_2 - LN_2_HEAD as f64) as f32;
    let clamped = x.max(-88.0).min(89.0);
    let n = (clamped * LOG2_E).round_ties_even();
    let r = n.mul_add(-LN_2_TAIL, n.mul_add(-LN_2_HEAD, clamped));
    let taylor = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let power: S::f32s = ((n.to_int::<S::i32s>() + EXPONENT_BIAS) << MANTISSA_BITS).bitcast();
    x.is_nan().select(x, polynomial(simd, r, taylor) * power)
}

/// ln x = n·ln 2 + 2·artanh((m − 1)/(m + 1)) with m within a factor √2 of 1. Subnormals count as about 2⁻¹²⁷.
#[inline(always)]
pub(super) fn ln<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let bits: S::i32s = x.bitcast();
    let n = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let m: S::f32s = (bits - (n << MANTISSA_BITS)).bitcast();
    let z = (m - 1.0) / (m + 1.0);
    let series = z * polynomial(simd, z * z, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    let ordinary = n.to_float::<S::f32s>().mul_add(LN_2, series);
    // Outside the positive finite numbers the square root is already right, but for zero.
    let special = x.simd_eq(0.0).select(S::f32s::splat(simd, f32::NEG_INFINITY), x.sqrt());
    (x.simd_gt(0.0) & x.is_finite()).select(ordinary, special)
}
