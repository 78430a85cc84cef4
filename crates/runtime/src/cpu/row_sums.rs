//! Sums along padded rows.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::product::ROW_ALIGN;

/// The sum of the products of two rows' entries, in an order that is the same for all vector widths.
#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, first: &[f32], second: &[f32]) -> f32 {
    let [sum] = dots(simd, first, second);
    sum
}

/// The [`dot`] of each of several `rows`, which follow each other, with one `other` row.
#[inline(always)]
pub(super) fn dots<S: Simd, const ROWS: usize>(simd: S, rows: &[f32], other: &[f32]) -> [f32; ROWS] {
    let other = other.as_chunks::<ROW_ALIGN>().0;
    let rows: [_; ROWS] =
        std::array::from_fn(|row| &rows.as_chunks::<ROW_ALIGN>().0[row * other.len()..][..other.len()]);
    let mut sums = [f32x16::splat(simd, 0.0); ROWS];
    for block in 0..other.len() {
        let factors = f32x16::from_slice(simd, &other[block]);
        for row in 0..ROWS {
            sums[row] = f32x16::from_slice(simd, &rows[row][block]).mul_add(factors, sums[row]);
        }
    }
    let mut totals = [0.0; ROWS];
    for row in 0..ROWS {
        totals[row] = total(sums[row]);
    }
    totals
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
