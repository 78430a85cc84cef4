//! The weights' gradients, as products of the stashed inputs and derivatives. Each plane sums a patch of one layer's
//! gradient over one part of the minibatch.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::halves::{Halves, factor, zeros};
use super::layout::MixedFit;
use super::plane::Plane;
use crate::gpu::quad::{QUAD, Quad};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::keyed::Keyed;

/// The planes of a cube.
const PLANES: usize = 4;

pub(super) fn units(fit: &MixedFit) -> usize {
    PLANES * fit.networks.hardware.largest_plane
}

/// The cubes of each network.
pub(super) fn cubes(fit: &MixedFit) -> usize {
    (fit.partials.parts * fit.networks.most_patches()).div_ceil(PLANES)
}

/// `halves` is `quads` again. Neither reads what the other writes.
#[cube(launch_unchecked)]
pub(super) fn gradient_kernel<H: Float>(
    quads: &mut [Quad],
    halves: &[Halves<H>],
    size: usize,
    #[comptime] fit: Keyed<MixedFit>,
    #[define(H)] _half: ElemType,
) {
    let plane = Plane::locate(comptime![fit.networks.hardware], comptime![units(&fit)]);
    let job = CUBE_POS_X as usize * (comptime![units(&fit)] / plane.units) + plane.number;
    #[unroll]
    for index in 0..comptime![fit.objectives.len()] {
        let all = comptime![fit.networks.blocked[index].all_patches()];
        let part = Cursor { base: CUBE_POS_Y as usize * size, lane: job / all, step: 0 };
        if CUBE_POS_Z as usize == index && part.lane < comptime![fit.partials.parts] {
            sum_patch(quads, halves, part, remainder(job, all), comptime![fit.clone()], index);
        }
    }
}

/// Sums one of the patches of network number `index`, over the part of the minibatch that is `part`'s lane.
#[cube]
pub(super) fn sum_patch<H: Float>(
    quads: &mut [Quad],
    halves: &[Halves<H>],
    part: Cursor,
    patch: usize,
    #[comptime] fit: Keyed<MixedFit>,
    #[comptime] index: usize,
) {
    let blocked = comptime![fit.networks.blocked[index].clone()];
    #[unroll]
    for layer in 0..comptime![blocked.layers()] {
        let first = comptime![blocked.patches_before(layer)];
        let end = comptime![blocked.patches_before(layer + 1)];
        if patch >= first && patch < end {
            sum_patch_of_layer(quads, halves, part, patch - first, comptime![fit.clone()], index, layer);
        }
    }
}

/// Sums one patch of a layer's gradient. Blocks past the layer's edge repeat the last, and are not stored.
#[cube]
fn sum_patch_of_layer<H: Float>(
    quads: &mut [Quad],
    halves: &[Halves<H>],
    part: Cursor,
    patch: usize,
    #[comptime] fit: Keyed<MixedFit>,
    #[comptime] index: usize,
    #[comptime] layer: usize,
) {
    let blocked = comptime![fit.networks.blocked[index].clone()];
    let hardware = comptime![fit.networks.hardware];
    let side = comptime![hardware.side];
    let block = comptime![hardware.block()];
    let length = comptime![fit.part_length];
    let rows = comptime![blocked.gradient_blocks(layer).down];
    let columns = comptime![blocked.gradient_blocks(layer).across];
    let groups = comptime![blocked.patches(layer).across];
    let down = comptime![blocked.patch(layer).down];
    let across = comptime![blocked.patch(layer).across];
    let first_row = patch / groups * down;
    let first_column = remainder(patch, groups) * across;

    let sums = zeros(comptime![down * across], side);
    for step in 0..length {
        let samples = (part.lane * length + step) * comptime![blocked.stash_width() * block];
        let stash = part.base / 2 + comptime![fit.stashes[index]] + samples;
        let mut inputs = Sequence::<Matrix<H>>::new();
        #[unroll]
        for row in 0..down {
            let stashed = stash + (comptime![blocked.inputs_at(layer)] + first_row + row) * block;
            let first = select(first_row + row < comptime![rows - 1], stashed, part.base / 2 + comptime![fit.ones]);
            inputs.push(factor(halves, first, side, MatrixIdent::A, MatrixLayout::ColMajor, side));
        }
        #[unroll]
        for column in 0..across {
            let number = comptime![blocked.derivatives_at(layer)] + min(first_column + column, comptime![columns - 1]);
            let derivatives =
                factor(halves, stash + number * block, side, MatrixIdent::B, MatrixLayout::RowMajor, side);
            #[unroll]
            for row in 0..down {
                let sum = &sums[comptime![row * across + column]];
                cmma::execute(&inputs[row], &derivatives, sum, sum);
            }
        }
    }
    let start =
        address(part, comptime![fit.partials.places[index]]) / QUAD + comptime![blocked.gradient_at(layer) * block];
    #[unroll]
    for number in 0..comptime![down * across] {
        let row = first_row + comptime![number / across];
        let column = first_column + comptime![number % across];
        if row < rows && column < columns {
            let first = start + row * comptime![columns * block] + column * comptime![side / QUAD];
            let stride = comptime![(columns * side) as u32];
            cmma::store(&mut quads[first..first + 1], &sums[number], stride, MatrixLayout::RowMajor);
        }
    }
}
