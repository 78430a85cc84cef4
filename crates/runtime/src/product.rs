//! The CPU's small matrix products, which stay in the cache, with the step that follows each fused into it.
//!
//! These products are too small to repay the packing that a general library does.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::bfloat::Rounded;

/// Rows are padded with zeros to the widest CPU vector.
pub(crate) const ROW_ALIGN: usize = 16;

/// The left factor, whose entry `(row, inner)` is at `row·row_stride + inner·inner_stride`.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub inner_stride: usize,
}

/// `left` is `[rows][inner]`. `right` is `[inner][columns]` and the result `[rows][columns]`, both dense.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub rows: usize,
    pub inner: usize,
    /// A multiple of [`ROW_ALIGN`].
    pub columns: usize,
    /// The vectors past so many columns are left as they are.
    pub used_columns: usize,
    pub left: Left<'a>,
    pub right: &'a [f32],
    /// The same factors in bfloat16, if they are to be multiplied so.
    pub rounded: Option<Rounded<'a>>,
}

/// What is done with a product's result while it is still in registers.
pub(crate) trait Finish {
    /// `sum` is the vector of the result that starts in this column, at this index of the whole result.
    fn finish<S: Simd>(&mut self, simd: S, sum: S::f32s, column: usize, index: usize);
}

/// Where a result goes as it is.
pub(crate) enum Output<'a> {
    Replace(&'a mut [f32]),
    Add(&'a mut [f32]),
    /// Replaces the values by the result plus a bias for each column.
    Biased {
        values: &'a mut [f32],
        bias: &'a [f32],
    },
}

impl Finish for Output<'_> {
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, sum: S::f32s, column: usize, index: usize) {
        match self {
            Self::Replace(values) => store::<S>(sum, values, index),
            Self::Add(values) => store::<S>(sum + load(simd, values, index), values, index),
            Self::Biased { values, bias } => store::<S>(sum + load(simd, bias, column), values, index),
        }
    }
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], index: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[index..index + S::f32s::LEN])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(vector: S::f32s, values: &mut [f32], index: usize) {
    vector.store_slice(&mut values[index..index + S::f32s::LEN]);
}

impl Product<'_> {
    pub fn finish_with(&self, finish: impl Finish) {
        if let Some(rounded) = self.rounded {
            return rounded.multiply(self, finish);
        }
        let last_left = (self.rows - 1) * self.left.row_stride + (self.inner - 1) * self.left.inner_stride;
        assert!(last_left < self.left.values.len() && self.inner * self.columns <= self.right.len());
        assert!(self.columns.is_multiple_of(ROW_ALIGN) && self.used_columns <= self.columns);
        dispatch!(Level::new(), simd => self.by_strips(simd, finish));
    }

    /// Sums the rows of the right factor, as if the left one were a single row of ones.
    pub fn sum_rows(&self, output: Output) {
        dispatch!(Level::new(), simd => self.sum_rows_with(simd, output));
    }

    #[inline(always)]
    fn sum_rows_with<S: Simd>(&self, simd: S, mut output: Output) {
        for column in (0..self.columns).step_by(S::f32s::LEN) {
            let mut sum = S::f32s::splat(simd, 0.0);
            for row in self.right.chunks_exact(self.columns).take(self.inner) {
                sum += load(simd, row, column);
            }
            output.finish(simd, sum, column, column);
        }
    }

    /// Each block's accumulators fill half or more of the vector registers, of which AVX2 and SSE have 16.
    #[inline(always)]
    fn by_strips<S: Simd>(self, simd: S, mut finish: impl Finish) {
        let width = S::f32s::LEN;
        let many_registers = width == 16 || cfg!(target_arch = "aarch64");
        // Blocks of four rows make up for what those of six would leave over.
        let blocks_of_four = [0, 2, 2, 1, 1, 0][self.rows % 6];
        let in_sixes = self.rows.saturating_sub(4 * blocks_of_four).next_multiple_of(6).min(self.rows);
        let mut column = 0;
        while column < self.used_columns {
            column += match (self.used_columns - column).div_ceil(width) {
                4.. if many_registers => {
                    self.strip::<S, 6, 4>(simd, 0..in_sixes, column, &mut finish);
                    self.strip::<S, 4, 4>(simd, in_sixes..self.rows, column, &mut finish)
                }
                2.. => {
                    self.strip::<S, 6, 2>(simd, 0..in_sixes, column, &mut finish);
                    self.strip::<S, 4, 2>(simd, in_sixes..self.rows, column, &mut finish)
                }
                _ => self.strip::<S, 8, 1>(simd, 0..self.rows, column, &mut finish),
            };
        }
    }

    /// Computes `VECTORS` vectors of columns of some rows, `ROWS` at a time, and returns how many columns that is.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices keep the sums in registers")]
    fn strip<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        rows: Range<usize>,
        column: usize,
        finish: &mut impl Finish,
    ) -> usize {
        let width = S::f32s::LEN;
        for first in rows.step_by(ROWS) {
            // Rows past the end repeat the last, and are not stored.
            // These are pointers because the compiler would add to indices in a vector, and unpack that at every turn.
            let starts: [*const f32; ROWS] = std::array::from_fn(|row| {
                self.left.values.as_ptr().wrapping_add((first + row).min(self.rows - 1) * self.left.row_stride)
            });
            let mut sums = [[S::f32s::splat(simd, 0.0); VECTORS]; ROWS];
            for inner in 0..self.inner {
                let start = inner * self.columns + column;
                // SAFETY: `finish_with` checked that `right` has `inner` whole rows, and the strip lies within a row.
                let right = unsafe { self.right.get_unchecked(start..start + VECTORS * width) };
                for row in 0..ROWS {
                    // SAFETY: `finish_with` checked the last entry of `left`.
                    let left = unsafe { *starts[row].add(inner * self.left.inner_stride) };
                    for vector in 0..VECTORS {
                        sums[row][vector] = load(simd, right, vector * width).mul_add(left, sums[row][vector]);
                    }
                }
            }
            // An iterator that owned the sums would copy them to unaligned places, and each load of those would stall.
            for row in 0..ROWS.min(self.rows - first) {
                for vector in 0..VECTORS {
                    let column = column + vector * width;
                    finish.finish(simd, sums[row][vector], column, (first + row) * self.columns + column);
                }
            }
        }
        VECTORS * width
    }
}
