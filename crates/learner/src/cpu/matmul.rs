//! Small matrix products that stay in the cache, with the step that follows each fused into it.
//!
//! These products are too small to repay the packing that a general library does.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::network::ROW_ALIGN;

/// The left factor, whose entry `(row, inner)` is at `row·row_stride + inner·inner_stride`.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub inner_stride: usize,
}

/// What the output becomes, given the product `p`.
#[derive(Clone, Copy)]
pub(super) enum Finish<'a> {
    /// `p`
    Replace,
    /// `output + p`
    Add,
    /// `p + bias`
    Bias(&'a [f32]),
    /// `tanh(p + bias)`
    Tanh(&'a [f32]),
    /// `p·(1 − output²)`, which takes a gradient back through the tanh that made the output.
    ThroughTanh,
}

/// `left` is `[rows][inner]`. `right` is `[inner][columns]` and the output `[rows][columns]`, both dense.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub rows: usize,
    pub inner: usize,
    /// A multiple of [`ROW_ALIGN`].
    pub columns: usize,
    pub left: Left<'a>,
    pub right: &'a [f32],
    pub finish: Finish<'a>,
}

impl Product<'_> {
    pub fn write_to(&self, output: &mut [f32]) {
        let last_left = (self.rows - 1) * self.left.row_stride + (self.inner - 1) * self.left.inner_stride;
        assert!(last_left < self.left.values.len() && self.inner * self.columns <= self.right.len());
        assert!(self.columns.is_multiple_of(ROW_ALIGN));
        dispatch!(Level::new(), simd => self.by_strips(simd, output));
    }

    /// The same for a left factor that is one row of ones.
    pub fn sum_rows(&self, output: &mut [f32]) {
        dispatch!(Level::new(), simd => self.sum_rows_with(simd, output));
    }

    #[inline(always)]
    fn sum_rows_with<S: Simd>(&self, simd: S, output: &mut [f32]) {
        let width = S::f32s::LEN;
        for column in (0..self.columns).step_by(width) {
            let mut sum = S::f32s::splat(simd, 0.0);
            for row in self.right.chunks_exact(self.columns).take(self.inner) {
                sum += S::f32s::from_slice(simd, &row[column..][..width]);
            }
            self.finish_row(simd, [sum], column, &mut output[column..][..width]);
        }
    }

    /// Each block's accumulators fill half or more of the vector registers, of which AVX2 and SSE have 16.
    #[inline(always)]
    fn by_strips<S: Simd>(&self, simd: S, output: &mut [f32]) {
        let (width, mut column) = (S::f32s::LEN, 0);
        let many_registers = width == 16 || cfg!(target_arch = "aarch64");
        while column < self.columns {
            column += match (self.columns - column) / width {
                4.. if many_registers => self.strip::<S, 4, 4>(simd, column, output),
                2.. => self.strip::<S, 6, 2>(simd, column, output),
                _ => self.strip::<S, 8, 1>(simd, column, output),
            };
        }
    }

    /// Computes `VECTORS` vectors of columns, `ROWS` rows at a time, and returns how many columns that is.
    #[inline(always)]
    fn strip<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        column: usize,
        output: &mut [f32],
    ) -> usize {
        let width = S::f32s::LEN;
        for first in (0..self.rows).step_by(ROWS) {
            // Rows past the end repeat the last, and are not stored.
            let starts: [usize; ROWS] =
                std::array::from_fn(|row| (first + row).min(self.rows - 1) * self.left.row_stride);
            let mut sums = [[S::f32s::splat(simd, 0.0); VECTORS]; ROWS];
            for inner in 0..self.inner {
                let start = inner * self.columns + column;
                // SAFETY: `write_to` checked that `right` has `inner` whole rows, and the strip lies within a row.
                let right = unsafe { self.right.get_unchecked(start..start + VECTORS * width) };
                for row in 0..ROWS {
                    // SAFETY: `write_to` checked the last entry of `left`.
                    let left = unsafe { *self.left.values.get_unchecked(starts[row] + inner * self.left.inner_stride) };
                    for vector in 0..VECTORS {
                        let right = S::f32s::from_slice(simd, &right[vector * width..][..width]);
                        sums[row][vector] = right.mul_add(left, sums[row][vector]);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate().take(self.rows - first) {
                let target = &mut output[(first + row) * self.columns + column..][..VECTORS * width];
                self.finish_row(simd, sums, column, target);
            }
        }
        VECTORS * width
    }

    #[inline(always)]
    fn finish_row<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        sums: [S::f32s; VECTORS],
        column: usize,
        target: &mut [f32],
    ) {
        let width = S::f32s::LEN;
        for (vector, sum) in sums.into_iter().enumerate() {
            let target = &mut target[vector * width..][..width];
            let old = S::f32s::from_slice(simd, target);
            let start = column + vector * width;
            let result = match self.finish {
                Finish::Replace => sum,
                Finish::Add => sum + old,
                Finish::Bias(bias) => sum + S::f32s::from_slice(simd, &bias[start..][..width]),
                Finish::Tanh(bias) => tanh(simd, sum + S::f32s::from_slice(simd, &bias[start..][..width])),
                Finish::ThroughTanh => sum * (-old).mul_add(old, 1.0),
            };
            result.store_slice(target);
        }
    }
}

/// A rational function fitted for least worst relative error on ±8, which is 1.5e-7 before rounding.
#[inline(always)]
fn tanh<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let x = x.max(-8.0).min(8.0);
    let square = x * x;
    let mut numerator = S::f32s::splat(simd, 1.147_514_6e-5);
    for coefficient in [2.955_811e-3, 0.129_303_57, 1.0] {
        numerator = numerator.mul_add(square, coefficient);
    }
    let mut denominator = S::f32s::splat(simd, 2.473_243e-7);
    for coefficient in [2.393_153_6e-4, 0.023_835_8, 0.462_636_1, 1.0] {
        denominator = denominator.mul_add(square, coefficient);
    }
    x * numerator / denominator
}
