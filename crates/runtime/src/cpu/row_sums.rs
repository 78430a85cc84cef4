//! Sums along padded rows.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::product::ROW_ALIGN;

/// The sum of the products of two rows' entries, in an order that is the same for all vector widths.
#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, first: &[f32], second: &[f32]) -> f32 {
    let mut sums = f32x16::splat(simd, 0.0);
    for (first, second) in first.chunks_exact(ROW_ALIGN).zip(second.chunks_exact(ROW_ALIGN)) {
        sums = f32x16::from_slice(simd, first).mul_add(f32x16::from_slice(simd, second), sums);
    }
    total(sums)
}

/// The sum of a row's entries, in that same order.
#[inline(always)]
pub(super) fn sum<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let mut sums = f32x16::splat(simd, 0.0);
    for block in row.chunks_exact(ROW_ALIGN) {
        sums += f32x16::from_slice(simd, block);
    }
    total(sums)
}

#[inline(always)]
fn total<S: Simd>(sums: f32x16<S>) -> f32 {
    let (low, high) = sums.split();
    let (low, high) = (low + high).split();
    let quarters = low + high;
    (quarters[0] + quarters[2]) + (quarters[1] + quarters[3])
}
