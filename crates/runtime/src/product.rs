//! The CPU's small matrix products, which stay in the cache.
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

/// Where a product's result goes. The values have the shape of the result.
pub(crate) struct Output<'a> {
    pub values: &'a mut [f32],
    pub merge: Merge<'a>,
}

/// What becomes of each value of an [`Output`].
#[derive(Clone, Copy)]
pub(crate) enum Merge<'a> {
    /// The result replaces it.
    Replace,
    /// The result replaces it, with a bias added for each column.
    Biased(&'a [f32]),
    /// The result is added to it.
    Add,
    /// It is multiplied by the result.
    Multiply,
}

/// The place of a block of vectors in a product's result.
#[derive(Clone, Copy)]
pub(crate) struct BlockPlace {
    pub first_row: usize,
    pub first_column: usize,
    /// How many of its rows the result has.
    pub rows: usize,
    /// The length of the result's rows.
    pub row_length: usize,
}

impl Output<'_> {
    /// Merges a block of the result into the values. Each case has a loop of its own, which is small enough to be
    /// unrolled, so the sums stay in registers.
    #[inline(always)]
    pub fn take<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        sums: &[[S::f32s; VECTORS]; ROWS],
        place: BlockPlace,
    ) {
        match self.merge {
            Merge::Replace => self.take_by(Merge::Replace, simd, sums, place),
            Merge::Biased(bias) => self.take_by(Merge::Biased(bias), simd, sums, place),
            Merge::Add => self.take_by(Merge::Add, simd, sums, place),
            Merge::Multiply => self.take_by(Merge::Multiply, simd, sums, place),
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices keep the sums in registers")]
    fn take_by<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        merge: Merge,
        simd: S,
        sums: &[[S::f32s; VECTORS]; ROWS],
        place: BlockPlace,
    ) {
        let width = S::f32s::LEN;
        for row in 0..ROWS {
            if row < place.rows {
                let start = (place.first_row + row) * place.row_length + place.first_column;
                let values = &mut self.values[start..][..VECTORS * width];
                for vector in 0..VECTORS {
                    let sum = sums[row][vector];
                    let column = vector * width;
                    let merged = match merge {
                        Merge::Replace => sum,
                        Merge::Biased(bias) => sum + load(simd, &bias[place.first_column..][..values.len()], column),
                        Merge::Add => sum + load(simd, values, column),
                        Merge::Multiply => sum * load(simd, values, column),
                    };
                    store::<S>(merged, values, column);
                }
            }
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
    /// Works out the product, and merges it into `values`, which are `[rows][columns]`.
    pub fn multiply(&self, values: &mut [f32], merge: Merge) {
        let output = Output { values, merge };
        if let Some(rounded) = self.rounded {
            return rounded.multiply(self, output);
        }
        let last_left = (self.rows - 1) * self.left.row_stride + (self.inner - 1) * self.left.inner_stride;
        assert!(last_left < self.left.values.len() && self.inner * self.columns <= self.right.len());
        assert!(self.columns.is_multiple_of(ROW_ALIGN) && self.used_columns <= self.columns);
        dispatch!(Level::new(), simd => self.by_strips(simd, output));
    }

    /// The sum of the right factor's rows, as the product of a row of ones with it.
    pub fn sum_of_rows(self) -> Self {
        Self { rows: 1, left: Left { values: &[1.0], row_stride: 0, inner_stride: 0 }, rounded: None, ..self }
    }

    /// Each block's accumulators fill half or more of the vector registers, of which AVX2 and SSE have 16.
    #[inline(always)]
    fn by_strips<S: Simd>(self, simd: S, mut output: Output) {
        let width = S::f32s::LEN;
        let many_registers = width == 16 || cfg!(target_arch = "aarch64");
        // Blocks of four rows make up for what those of six would leave over.
        let blocks_of_four = [0, 2, 2, 1, 1, 0][self.rows % 6];
        let in_sixes = self.rows.saturating_sub(4 * blocks_of_four).next_multiple_of(6).min(self.rows);
        let mut column = 0;
        while column < self.used_columns {
            column += match (self.used_columns - column).div_ceil(width) {
                4.. if self.rows == 1 => self.strip::<S, 1, 4>(simd, 0..1, column, &mut output),
                4.. if many_registers => {
                    self.strip::<S, 6, 4>(simd, 0..in_sixes, column, &mut output);
                    self.strip::<S, 4, 4>(simd, in_sixes..self.rows, column, &mut output)
                }
                2.. => {
                    self.strip::<S, 6, 2>(simd, 0..in_sixes, column, &mut output);
                    self.strip::<S, 4, 2>(simd, in_sixes..self.rows, column, &mut output)
                }
                _ => self.strip::<S, 8, 1>(simd, 0..self.rows, column, &mut output),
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
        output: &mut Output,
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
                // SAFETY: `multiply` checked that `right` has `inner` whole rows, and the strip lies within a row.
                let right = unsafe { self.right.get_unchecked(start..start + VECTORS * width) };
                for row in 0..ROWS {
                    // SAFETY: `multiply` checked the last entry of `left`.
                    let left = unsafe { *starts[row].add(inner * self.left.inner_stride) };
                    for vector in 0..VECTORS {
                        sums[row][vector] = load(simd, right, vector * width).mul_add(left, sums[row][vector]);
                    }
                }
            }
            let place = BlockPlace {
                first_row: first,
                first_column: column,
                rows: self.rows - first,
                row_length: self.columns,
            };
            output.take(simd, &sums, place);
        }
        VECTORS * width
    }
}
