//! The weights' gradients, as products of the stashed inputs and derivatives. Each plane sums a patch of one layer's
//! gradient over one part of the minibatch.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::layout::{Blocked, Plan};
use super::network::{Halves, factor, zeros};
use super::plane::Plane;
use crate::gpu::quad::{QUAD, Quad};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::routine::Keyed;

const PLANES: usize = 4;
/// The largest patch in blocks, down and across. Its sums take about 100 registers of each unit.
const PATCH: [usize; 2] = [3, 4];

/// Down and across: a layer's gradient in blocks with its bias, the number of patches, and a patch in blocks.
fn cut(blocked: &Blocked, layer: usize) -> [[usize; 2]; 3] {
    let blocks = [blocked.widths[layer] + 1, blocked.widths[layer + 1]];
    let patches = [0, 1].map(|axis| blocks[axis].div_ceil(PATCH[axis]));
    [blocks, patches, [0, 1].map(|axis| blocks[axis].div_ceil(patches[axis]))]
}

/// How many patches the layers before `layer` have.
fn patches_before(blocked: &Blocked, layer: usize) -> usize {
    (0..layer).map(|layer| cut(blocked, layer)[1].iter().product::<usize>()).sum()
}

/// How many patches a network's gradient has.
pub(super) fn all_patches(blocked: &Blocked) -> usize {
    patches_before(blocked, blocked.weights.len())
}

pub(super) fn units(plan: &Plan) -> usize {
    PLANES * plan.networks.hardware.plane[1]
}

/// The actor has at least as many patches as the critic.
pub(super) fn cubes(plan: &Plan) -> usize {
    let actor = &plan.networks.blocked[0];
    (plan.partials.parts * all_patches(actor)).div_ceil(PLANES)
}

/// `halves` is `quads` again. Neither reads what the other writes.
#[cube(launch_unchecked)]
pub(super) fn gradient_kernel<H: Float>(
    quads: &mut [Quad],
    halves: &[Halves<H>],
    size: usize,
    #[comptime] plan: Keyed<Plan>,
    #[define(H)] _half: ElemType,
) {
    let plane = Plane::locate(comptime![plan.networks.hardware], comptime![units(&plan)]);
    let job = CUBE_POS_X as usize * (comptime![units(&plan)] / plane.units) + plane.number;
    #[unroll]
    for index in 0..2usize {
        let all = comptime![all_patches(&plan.networks.blocked[index])];
        let part = Cursor { base: CUBE_POS_Y as usize * size, lane: job / all, step: index.runtime() };
        if CUBE_POS_Z as usize == index && part.lane < comptime![plan.partials.parts] {
            sum_patch(quads, halves, part, remainder(job, all), comptime![plan.clone()], index);
        }
    }
}

/// Sums one of [`all_patches`] of network number `index`, over the part of the minibatch that is `part`'s lane.
#[cube]
pub(super) fn sum_patch<H: Float>(
    quads: &mut [Quad],
    halves: &[Halves<H>],
    part: Cursor,
    patch: usize,
    #[comptime] plan: Keyed<Plan>,
    #[comptime] index: usize,
) {
    let blocked = comptime![plan.networks.blocked[index].clone()];
    #[unroll]
    for layer in 0..comptime![blocked.weights.len()] {
        let (first, end) = comptime![(patches_before(&blocked, layer), patches_before(&blocked, layer + 1))];
        if patch >= first && patch < end {
            sum_patch_of_layer(quads, halves, part, patch - first, comptime![plan.clone()], index, layer);
        }
    }
}

/// Blocks past a layer's edge repeat the last, and are not stored.
#[cube]
fn sum_patch_of_layer<H: Float>(
    quads: &mut [Quad],
    halves: &[Halves<H>],
    part: Cursor,
    patch: usize,
    #[comptime] plan: Keyed<Plan>,
    #[comptime] index: usize,
    #[comptime] layer: usize,
) {
    let (blocked, hardware) = comptime![(plan.networks.blocked[index].clone(), plan.networks.hardware)];
    let (side, block, length) = comptime![(hardware.side, hardware.block(), plan.part_length)];
    let shapes = comptime![cut(&blocked, layer)];
    let (rows, columns, groups) = comptime![(shapes[0][0], shapes[0][1], shapes[1][1])];
    let (down, across) = comptime![(shapes[2][0], shapes[2][1])];
    let (first_row, first_column) = (patch / groups * down, remainder(patch, groups) * across);

    let sums = zeros(comptime![down * across], side);
    for step in 0..length {
        let samples = (part.lane * length + step) * comptime![blocked.stash_width() * block];
        let stash = part.base / 2 + comptime![plan.stashes[index]] + samples;
        let mut inputs = Sequence::<Matrix<H>>::new();
        #[unroll]
        for row in 0..down {
            let stashed = stash + (comptime![blocked.inputs_at(layer)] + first_row + row) * block;
            let first = select(first_row + row < comptime![rows - 1], stashed, part.base / 2 + comptime![plan.ones]);
            inputs.push(factor(halves, first, side, comptime![(MatrixIdent::A, MatrixLayout::ColMajor, side)]));
        }
        #[unroll]
        for column in 0..across {
            let number = comptime![blocked.deltas_at(layer)] + min(first_column + column, comptime![columns - 1]);
            let kind = comptime![(MatrixIdent::B, MatrixLayout::RowMajor, side)];
            let deltas = factor(halves, stash + number * block, side, kind);
            #[unroll]
            for row in 0..down {
                let sum = &sums[comptime![row * across + column]];
                cmma::execute(&inputs[row], &deltas, sum, sum);
            }
        }
    }
    let start = address(part, comptime![plan.partials.place]) / QUAD + comptime![blocked.gradient_at(layer) * block];
    #[unroll]
    for number in 0..comptime![down * across] {
        let (row, column) = (first_row + comptime![number / across], first_column + comptime![number % across]);
        if row < rows && column < columns {
            let first = start + row * comptime![columns * block] + column * comptime![side / QUAD];
            let stride = comptime![(columns * side) as u32];
            cmma::store(&mut quads[first..first + 1], &sums[number], stride, MatrixLayout::RowMajor);
        }
    }
}
