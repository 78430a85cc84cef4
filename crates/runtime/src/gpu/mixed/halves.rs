//! Float16 values: their rounding, their blocks, and their place in the stash.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::plane::Plane;
use crate::gpu::quad::{QUAD, Quad};
use crate::matrix_units::MatrixUnits;

pub type Halves<H> = Vector<H, Const<QUAD>>;

/// The largest float16.
const LARGEST: f32 = 65_504.0;

/// Where an instance's data start, and which plane is at work on them.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Origin {
    /// Where the instance's memory starts, in floats.
    pub base: usize,
    /// Where this tile's rows start in the stash, in quads of float16.
    pub stash: usize,
    pub plane: Plane,
}

/// One of the things that the stash has for each sample, such as a layer's inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct StashColumn {
    /// Its first block in a block of rows.
    pub first_block: usize,
    /// The blocks of a whole block of rows.
    pub stash_width: usize,
}

/// Where a quad of a tile's row is stashed.
#[cube]
pub(super) fn stashed(
    origin: Origin,
    row: usize,
    quad: usize,
    #[comptime] column: StashColumn,
    #[comptime] hardware: MatrixUnits,
) -> usize {
    let side = comptime![hardware.side];
    let across = comptime![hardware.side / QUAD];
    let block = row / side * column.stash_width + column.first_block + quad / across;
    origin.stash + block * comptime![hardware.block()] + row % side * across + quad % across
}

/// Rounds to float16. A value that is too large for that becomes the largest one, and a NaN stays as it is.
#[cube]
pub(super) fn saturated<H: Float>(mut values: Quad) -> Halves<H> {
    #[unroll]
    for index in 0..QUAD {
        let value = values.extract(index);
        values.insert(index, select(value > LARGEST, LARGEST, select(value < -LARGEST, -LARGEST, value)));
    }
    Halves::<H>::cast_from(values)
}

/// Sums for `count` blocks.
#[cube]
pub(super) fn zeros(#[comptime] count: usize, #[comptime] side: usize) -> Sequence<Matrix<f32>> {
    let mut sums = Sequence::new();
    #[unroll]
    for _ in 0..count {
        sums.push(Matrix::<f32>::from_value(MatrixIdent::Accumulator, side, side, side, MatrixLayout::Undefined, 0.0));
    }
    sums
}

/// The factor that starts at quad `first`, with `stride` values from one of its rows or columns to the next.
#[cube]
pub(super) fn factor<H: Float>(
    values: &[Halves<H>],
    first: usize,
    #[comptime] stride: usize,
    #[comptime] ident: MatrixIdent,
    #[comptime] layout: MatrixLayout,
    #[comptime] side: usize,
) -> Matrix<H> {
    // SAFETY: it is loaded at once.
    let mut matrix = unsafe { Matrix::<H>::uninitialized(ident, side, side, side, layout) };
    cmma::load(&mut matrix, &values[first..first + 1], comptime![stride as u32]);
    matrix
}
