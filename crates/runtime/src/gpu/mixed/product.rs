//! One layer's product over a tile, in either direction. Each plane takes a few blocks of its outputs.
//!
//! Which plane takes a block does not change its sums, so a sweep and a fit get the same bits.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::blocked::{Blocked, Extent};
use super::halves::{Halves, Origin, StashColumn, factor, saturated, stashed, zeros};
use super::layout::Tiling;
use crate::gpu::layer_function::{activate, slopes_at_values};
use crate::gpu::quad::{QUAD, Quad};
use crate::gpu::routine::remainder;
use crate::keyed::Keyed;
use crate::layer_function::LayerFunction;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Product {
    tiling: Tiling,
    /// Where its right factor lies.
    weights: usize,
    /// The blocks in a row of its inputs, and in one of its outputs.
    inner: usize,
    columns: usize,
    /// Where in a row of the tile its inputs are, and where its outputs go.
    from: usize,
    to: usize,
    finish: Finish,
    function: Keyed<LayerFunction>,
    /// Where in the stash its outputs go, if they go there.
    stash: Option<StashColumn>,
}

/// What is done with the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Finish {
    /// Leaves the sums in the staging area, with a row for each sample.
    Outputs,
    /// Adds the biases at this offset and takes the function. Its slopes go to this part of the stash, if there is one.
    Activate(usize, Option<StashColumn>),
    /// Adds the biases at this offset, for a layer that is then normalised.
    Bias(usize),
    /// Multiplies by the function's slopes, which lie in this part of the stash.
    TimesSlopes(StashColumn),
    /// Multiplies by the function's slopes at its values, which lie in this part of the stash.
    TimesSlopesAt(StashColumn),
    /// Does nothing, on the way back to a normalised layer.
    Keep,
}

/// The part of a network's stash that starts at this block.
pub(super) fn stash_column(blocked: &Blocked, first_block: usize) -> StashColumn {
    StashColumn { first_block, stash_width: blocked.stash_width() }
}

impl Product {
    pub fn forward(blocked: &Blocked, layer: usize, tiling: Tiling, is_in_fit: bool) -> Self {
        let function = blocked.network.function.clone();
        let bias = blocked.network.offset() + blocked.network.layers[layer].bias;
        let slopes = (is_in_fit && function.keeps_values()).then(|| stash_column(blocked, blocked.kept_at(layer)));
        let finish = match layer + 1 == blocked.layers() {
            true => Finish::Outputs,
            false if function.normalises() => Finish::Bias(bias),
            false => Finish::Activate(bias, slopes),
        };
        let stashes = is_in_fit && !function.normalises();
        Self {
            tiling,
            weights: blocked.weights[layer].forward,
            inner: blocked.widths[layer],
            columns: blocked.widths[layer + 1],
            from: tiling.level(layer),
            to: tiling.level(layer + 1),
            finish,
            function,
            stash: stashes.then(|| stash_column(blocked, blocked.inputs_at(layer + 1))),
        }
    }

    /// The way back from the sums of `layer` to those of the layer before it.
    pub fn backward(blocked: &Blocked, layer: usize, tiling: Tiling) -> Self {
        let function = blocked.network.function.clone();
        let finish = match function.keeps_values() {
            true if function.normalises() => Finish::Keep,
            true => Finish::TimesSlopes(stash_column(blocked, blocked.kept_at(layer - 1))),
            false => Finish::TimesSlopesAt(stash_column(blocked, blocked.inputs_at(layer))),
        };
        Self {
            tiling,
            weights: blocked.weights[layer].backward,
            inner: blocked.widths[layer + 1],
            columns: blocked.widths[layer],
            from: tiling.level(layer + 1),
            to: tiling.level(layer),
            finish,
            stash: (!function.normalises()).then(|| stash_column(blocked, blocked.derivatives_at(layer - 1))),
            function,
        }
    }

    /// The blocks that a plane takes at once: as many as still leave work for every plane. This depends only on the
    /// outputs' shape, so going backward a unit meets the values that it stashed itself.
    fn patch(&self) -> Extent {
        let Tiling { hardware, samples, units, .. } = self.tiling;
        let rows = samples / hardware.side;
        let keeps_all_busy = |&Extent { down, across }: &Extent| {
            let patches = rows / down * self.columns.div_ceil(across);
            across <= self.columns && patches * hardware.largest_plane >= units
        };
        let candidates = [(2, 4), (2, 2), (1, 4), (1, 2)].map(|(down, across)| Extent { down, across });
        candidates.into_iter().find(keeps_all_busy).unwrap_or(Extent { down: 1, across: 1 })
    }
}

/// Where a block or a quad lies in a tile.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Spot {
    /// Its first row.
    row: usize,
    /// How many of its kind come before it in that row.
    column: usize,
}

/// The inputs must be in the tile and visible to all units.
#[cube]
pub(super) fn multiply<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    #[comptime] product: Product,
) {
    let tiling = comptime![product.tiling];
    let side = comptime![tiling.hardware.side];
    let down = comptime![product.patch().down];
    let across = comptime![product.patch().across];
    let groups = comptime![product.columns.div_ceil(across)];
    let patches = comptime![tiling.samples / side / down * groups];
    // Idle planes pass the barriers too, since lavapipe takes a plane's barrier for the whole cube's.
    for first in range_stepped(0, patches, tiling.units / origin.plane.units) {
        let patch = first + origin.plane.number;
        let busy = comptime![patches % (tiling.units / tiling.hardware.smallest_plane) == 0] || patch < patches;
        let corner = Spot { row: patch / groups * comptime![down * side], column: remainder(patch, groups) * across };
        let sums = zeros(comptime![down * across], side);
        if busy {
            add_products(&*halves, &*tile, origin, &sums, corner, comptime![product.clone()]);
        }
        #[unroll]
        for index in 0..comptime![down * across] {
            let row = corner.row + comptime![index / across * side];
            let column = corner.column + comptime![index % across];
            let is_inside = comptime![product.columns.is_multiple_of(across)] || column < comptime![product.columns];
            let wanted = busy && is_inside;
            let block = Spot { row, column };
            finish_block(quads, halves, tile, staging, origin, &sums[index], block, wanted, comptime![product.clone()]);
        }
    }
}

/// Adds to the sums of the patch whose first block is `corner`. Columns past the last repeat it.
#[cube]
fn add_products<H: Float>(
    halves: &[Halves<H>],
    tile: &[Halves<H>],
    origin: Origin,
    sums: &Sequence<Matrix<f32>>,
    corner: Spot,
    #[comptime] product: Product,
) {
    let tiling = comptime![product.tiling];
    let down = comptime![product.patch().down];
    let across = comptime![product.patch().across];
    let side = comptime![tiling.hardware.side];
    let inner_blocks = comptime![product.inner];
    #[unroll(inner_blocks <= 4)]
    for inner in 0..inner_blocks {
        let mut inputs = Sequence::<Matrix<H>>::new();
        #[unroll]
        for row in 0..down {
            let first =
                (corner.row + row * side) * tiling.row + comptime![product.from] + inner * comptime![side / QUAD];
            inputs.push(factor(
                tile,
                first,
                comptime![tiling.row * QUAD],
                MatrixIdent::A,
                MatrixLayout::RowMajor,
                side,
            ));
        }
        #[unroll]
        for column in 0..across {
            let number = min(corner.column + column, comptime![product.columns - 1]) * inner_blocks + inner;
            let first = origin.base / 2 + comptime![product.weights] + number * comptime![tiling.hardware.block()];
            let weights = factor(halves, first, side, MatrixIdent::B, MatrixLayout::ColMajor, side);
            #[unroll]
            for row in 0..down {
                let sum = &sums[comptime![row * across + column]];
                cmma::execute(&inputs[row], &weights, sum, sum);
            }
        }
    }
}

/// Hands a block's sums to the plane's units, each of which finishes some quads.
#[cube]
#[expect(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
fn finish_block<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    sums: &Matrix<f32>,
    spot: Spot,
    wanted: bool,
    #[comptime] product: Product,
) {
    let tiling = comptime![product.tiling];
    let hardware = comptime![tiling.hardware];
    let across = comptime![hardware.side / QUAD];
    let block = comptime![hardware.block()];
    if comptime![product.finish == Finish::Outputs] {
        let first = (spot.row * comptime![product.columns] + spot.column) * across;
        let stride = comptime![(product.columns * hardware.side) as u32];
        if wanted {
            cmma::store(&mut staging[first..first + 1], sums, stride, MatrixLayout::RowMajor);
        }
    } else {
        let own = origin.plane.number * block;
        cmma::store(&mut staging[own..own + 1], sums, comptime![hardware.side as u32], MatrixLayout::RowMajor);
        sync_plane();
        #[unroll]
        for pass in 0..comptime![block.div_ceil(hardware.smallest_plane)] {
            let index = pass * origin.plane.units + UNIT_POS as usize % origin.plane.units;
            if wanted && (comptime![(pass + 1) * hardware.largest_plane <= block] || index < block) {
                let quad = Spot { row: spot.row + index / across, column: spot.column * across + index % across };
                let finished =
                    finish_quad(quads, halves, origin, staging[own + index], quad, comptime![product.clone()]);
                let result = saturated::<H>(finished);
                tile[quad.row * tiling.row + comptime![product.to] + quad.column] = result;
                if comptime![product.stash.is_some()] {
                    let column = comptime![product.stash.unwrap_or_default()];
                    halves[stashed(origin, quad.row, quad.column, column, hardware)] = result;
                }
            }
        }
        sync_plane();
    }
}

#[cube]
fn finish_quad<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    origin: Origin,
    sums: Quad,
    spot: Spot,
    #[comptime] product: Product,
) -> Quad {
    let hardware = comptime![product.tiling.hardware];
    match comptime![product.finish] {
        Finish::Activate(bias, slopes) => {
            let biased = sums + quads[(origin.base + bias) / QUAD + spot.column];
            let activated = activate(biased, comptime![product.function.clone()]);
            if comptime![slopes.is_some()] {
                let target = stashed(origin, spot.row, spot.column, comptime![slopes.unwrap_or_default()], hardware);
                halves[target] = saturated::<H>(activated.slopes);
            }
            activated.values
        }
        Finish::Bias(bias) => sums + quads[(origin.base + bias) / QUAD + spot.column],
        Finish::TimesSlopes(slopes) => {
            sums * Quad::cast_from(halves[stashed(origin, spot.row, spot.column, slopes, hardware)])
        }
        Finish::TimesSlopesAt(values) => {
            let stashed_values = Quad::cast_from(halves[stashed(origin, spot.row, spot.column, values, hardware)]);
            sums * slopes_at_values(stashed_values, comptime![product.function.clone()])
        }
        Finish::Keep => sums,
        Finish::Outputs => sums,
    }
}
