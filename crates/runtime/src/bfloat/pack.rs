//! Rounds a matrix to bfloat16, and lays it out in [`Block`]s.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Block, Factor, Matrix, Role, Unit};

/// The lines of a block, and the float32 of a vector.
const SIDE: usize = 16;

type Lines = [__m512i; SIDE];

impl Unit {
    /// Replaces `factor` by the matrix in this role.
    pub fn pack(self, matrix: Matrix, role: Role, factor: &mut Factor) {
        assert!(matrix.rows > 0 && (matrix.rows - 1) * matrix.stride + matrix.columns <= matrix.values.len());
        // SAFETY: a unit implies these instructions.
        unsafe { pack(matrix, role, factor) }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn pack(matrix: Matrix, role: Role, factor: &mut Factor) {
    let pairs_along_rows = matches!(role, Role::Left | Role::RightTransposed);
    let is_transposed = matches!(role, Role::LeftTransposed | Role::RightTransposed);
    let [outer, inner] = if pairs_along_rows { [matrix.rows, matrix.columns] } else { [matrix.columns, matrix.rows] };
    let depth = inner.div_ceil(2 * SIDE);
    let strips = 2 * outer.div_ceil(2 * SIDE);
    factor.depth = depth;
    if factor.blocks.len() < strips * depth {
        factor.blocks.resize(strips * depth, Block([[0; SIDE]; SIDE]));
    }
    let mut store = |strip: usize, level: usize, lines: Lines| {
        factor.blocks[strip * depth + level].0 = cast(if is_transposed { transposed(lines) } else { lines });
    };
    // The matrix is read along its rows in both cases.
    if pairs_along_rows {
        for strip in 0..strips {
            for level in 0..depth {
                store(strip, level, along_rows(matrix, strip * SIDE, level * 2 * SIDE));
            }
        }
    } else {
        for level in 0..depth {
            for strip in 0..strips {
                store(strip, level, down_columns(matrix, level * 2 * SIDE, strip * SIDE));
            }
        }
    }
}

/// A vector of a row from this column on, with zeros outside the matrix.
#[inline]
#[target_feature(enable = "avx512f")]
fn load(matrix: Matrix, row: usize, column: usize) -> __m512 {
    let count = if row < matrix.rows { matrix.columns.saturating_sub(column).min(SIDE) } else { 0 };
    let start = matrix.values.as_ptr().wrapping_add(row.min(matrix.rows - 1) * matrix.stride + column);
    // SAFETY: only entries of the matrix are read, and `Unit::pack` has checked that its last one exists.
    unsafe { _mm512_maskz_loadu_ps(((1u32 << count) - 1) as u16, start) }
}

/// Two vectors, rounded, one after the other.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn rounded(first: __m512, second: __m512) -> __m512i {
    cast(_mm512_cvtne2ps_pbh(second, first))
}

/// Each line has 32 neighbours of one row.
#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn along_rows(matrix: Matrix, row: usize, column: usize) -> Lines {
    let mut lines = [_mm512_setzero_si512(); SIDE];
    for (index, line) in lines.iter_mut().enumerate() {
        *line = rounded(load(matrix, row + index, column), load(matrix, row + index, column + SIDE));
    }
    lines
}

/// Each line has 16 columns of two neighbouring rows, in turns.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
fn down_columns(matrix: Matrix, row: usize, column: usize) -> Lines {
    let in_turns: [u16; 2 * SIDE] = std::array::from_fn(|at| (at / 2 + at % 2 * SIDE) as u16);
    let mut lines = [_mm512_setzero_si512(); SIDE];
    for (index, line) in lines.iter_mut().enumerate() {
        let rows = rounded(load(matrix, row + 2 * index, column), load(matrix, row + 2 * index + 1, column));
        *line = _mm512_permutexvar_epi16(cast(in_turns), rows);
    }
    lines
}

/// Swaps lines and pairs. Interleaving the two halves of the lines four times does that.
#[inline]
#[target_feature(enable = "avx512f")]
fn transposed(mut lines: Lines) -> Lines {
    let lower: [u32; SIDE] = std::array::from_fn(|at| (at / 2 + at % 2 * SIDE) as u32);
    let upper = lower.map(|source| source + SIDE as u32 / 2);
    for _ in 0..SIDE.ilog2() {
        let before = lines;
        for index in 0..SIDE / 2 {
            lines[2 * index] = _mm512_permutex2var_epi32(before[index], cast(lower), before[index + SIDE / 2]);
            lines[2 * index + 1] = _mm512_permutex2var_epi32(before[index], cast(upper), before[index + SIDE / 2]);
        }
    }
    lines
}
