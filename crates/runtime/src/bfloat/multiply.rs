//! Multiplies two rounded factors, a square of the result at a time.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;
use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::unit::Kind;
use super::{Block, Factor, Rounded};
use crate::product::{BlockPlace, Output, Product, load};

/// The side of a square, which is two blocks of each factor.
const SQUARE: usize = 32;
const HALF: usize = SQUARE / 2;

#[repr(C, align(64))]
struct Square([[f32; SQUARE]; SQUARE]);

/// The blocks of one side of a square: two strips along the whole inner index.
type Strips<'a> = [&'a [Block]; 2];

impl Factor {
    fn strips(&self, first: usize) -> Strips<'_> {
        [0, 1].map(|strip| &self.blocks[(first / HALF + strip) * self.depth..][..self.depth])
    }
}

impl Rounded<'_> {
    /// Gives `output` the rows and columns that `product` has.
    pub fn multiply(self, product: &Product, mut output: Output) {
        assert!(self.left.depth == self.right.depth && self.left.depth > 0);
        let simd = Level::new().as_avx512().expect("a unit implies it");
        let kind = self.unit.kind();
        let _tiles = (kind == Kind::Tiles).then(|| {
            // SAFETY: the unit may be used.
            unsafe { Tiles::configure() }
        });
        let mut square = Square([[0.0; SQUARE]; SQUARE]);
        for first_row in (0..product.rows).step_by(SQUARE) {
            for first_column in (0..product.columns).step_by(SQUARE) {
                let left = self.left.strips(first_row);
                let right = self.right.strips(first_column);
                // SAFETY: the unit may be used, its tiles are configured, and all strips have one length.
                unsafe {
                    match kind {
                        Kind::Tiles => by_tiles(left, right, &mut square),
                        Kind::Vectors => by_vectors(left, right, &mut square),
                    }
                }
                let rows = &square.0[..SQUARE.min(product.rows - first_row)];
                simd.vectorize(
                    #[inline(always)]
                    || {
                        for column in (first_column..product.columns.min(first_column + SQUARE)).step_by(HALF) {
                            for (row, sums) in (first_row..).zip(rows) {
                                let place = BlockPlace {
                                    first_row: row,
                                    first_column: column,
                                    rows: 1,
                                    row_length: product.columns,
                                };
                                output.take(simd, &[[load(simd, sums, column - first_column)]], place);
                            }
                        }
                    },
                );
            }
        }
    }
}

/// This thread's eight tile registers, each of 16 lines of 64 bytes. Other code may give them other shapes, so they are
/// held for one product only.
struct Tiles;

#[repr(C, align(64))]
struct TileShapes {
    palette: [u8; 16],
    bytes_in_line: [u16; 16],
    lines: [u8; 16],
}

impl Tiles {
    /// # Safety
    /// The process must be allowed to use AMX.
    unsafe fn configure() -> Self {
        static SHAPES: TileShapes = TileShapes {
            palette: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
            bytes_in_line: [64, 64, 64, 64, 64, 64, 64, 64, 0, 0, 0, 0, 0, 0, 0, 0],
            lines: [16, 16, 16, 16, 16, 16, 16, 16, 0, 0, 0, 0, 0, 0, 0, 0],
        };
        // SAFETY: it reads those 64 bytes, and changes only registers that the compiler never uses.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &SHAPES, options(nostack, readonly, preserves_flags)) };
        Self
    }
}

impl Drop for Tiles {
    fn drop(&mut self) {
        // SAFETY: the tiles have been configured, so the instruction is allowed.
        unsafe { asm!("tilerelease", options(nostack, nomem, preserves_flags)) };
    }
}

/// Tiles 0 to 3 sum the square's quarters, 4 and 5 hold blocks of the left factor, and 6 and 7 those of the right.
///
/// # Safety
/// The thread must hold its [`Tiles`], and the strips must have one length, which is not 0.
#[inline]
unsafe fn by_tiles(left: Strips, right: Strips, square: &mut Square) {
    // SAFETY: it reads each block of the strips, and writes the square.
    unsafe {
        asm!(
            "tilezero tmm0",
            "tilezero tmm1",
            "tilezero tmm2",
            "tilezero tmm3",
            "2:",
            "tileloadd tmm4, [{upper} + {line}]",
            "tileloadd tmm6, [{first} + {line}]",
            "tdpbf16ps tmm0, tmm4, tmm6",
            "tileloadd tmm7, [{second} + {line}]",
            "tdpbf16ps tmm1, tmm4, tmm7",
            "tileloadd tmm5, [{lower} + {line}]",
            "tdpbf16ps tmm2, tmm5, tmm6",
            "tdpbf16ps tmm3, tmm5, tmm7",
            "add {upper}, {block}",
            "add {lower}, {block}",
            "add {first}, {block}",
            "add {second}, {block}",
            "dec {depth}",
            "jnz 2b",
            "tilestored [{square} + 2 * {line}], tmm0",
            "tilestored [{square} + 2 * {line} + 64], tmm1",
            "tilestored [{square} + 2 * {line} + {half}], tmm2",
            "tilestored [{square} + 2 * {line} + {half} + 64], tmm3",
            upper = inout(reg) left[0].as_ptr() => _,
            lower = inout(reg) left[1].as_ptr() => _,
            first = inout(reg) right[0].as_ptr() => _,
            second = inout(reg) right[1].as_ptr() => _,
            depth = inout(reg) left[0].len() => _,
            line = in(reg) 64usize,
            square = in(reg) square,
            block = const size_of::<Block>(),
            half = const size_of::<Square>() / 2,
            options(nostack),
        );
    }
}

/// Eight rows at a time, whose sums fill half of the vector registers.
#[target_feature(enable = "avx512f,avx512bf16")]
fn by_vectors(left: Strips, right: Strips, square: &mut Square) {
    const ROWS: usize = 8;
    for (first, rows) in (0..SQUARE).step_by(ROWS).zip(square.0.as_chunks_mut::<ROWS>().0) {
        let mut sums = [[_mm512_setzero_ps(); 2]; ROWS];
        for ((own, first_columns), second_columns) in left[first / HALF].iter().zip(right[0]).zip(right[1]) {
            for pair in 0..HALF {
                let columns = [cast(first_columns.0[pair]), cast(second_columns.0[pair])];
                for (sums, line) in sums.iter_mut().zip(&own.0[first % HALF..][..ROWS]) {
                    let of_row = cast(_mm512_set1_epi32(line[pair] as i32));
                    sums[0] = _mm512_dpbf16_ps(sums[0], of_row, columns[0]);
                    sums[1] = _mm512_dpbf16_ps(sums[1], of_row, columns[1]);
                }
            }
        }
        *rows = cast(sums);
    }
}
