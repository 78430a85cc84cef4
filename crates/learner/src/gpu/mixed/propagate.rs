//! A tile of a minibatch goes forward, through the loss and backward, and leaves its rows in the stash. In a fused
//! plan, its cube goes on to sum their gradient.

use cubecl::prelude::*;

use super::gradient::{all_patches, sum_patch};
use super::layout::Plan;
use super::network::{Halves, Origin, backward, forward, read_outputs, saturated, stashed};
use super::plane::Plane;
use crate::gpu::minibatch::{Work, derivatives, inputs_of, read_work, sample_of};
use crate::gpu::quad::{QUAD, Quad, pack};
use crate::gpu::routine::Cursor;
use crate::routine::Keyed;

/// `quads` and `halves` are `memory` again. None reads what another writes.
#[cube(launch_unchecked)]
#[expect(clippy::too_many_arguments, reason = "each buffer and scalar of a kernel is an argument")]
pub(super) fn propagate_kernel<H: Float>(
    memory: &mut [f32],
    quads: &mut [Quad],
    halves: &mut [Halves<H>],
    table: &[u32],
    size: usize,
    number: usize,
    #[comptime] plan: Keyed<Plan>,
    #[define(H)] _half: ElemType,
) {
    let tiling = comptime![plan.tiling];
    let mut tile = Shared::<[Halves<H>]>::new_aligned_slice(comptime![tiling.samples * tiling.row], 16usize);
    let mut staging = Shared::<[Quad]>::new_slice(tiling.staging);
    let mut sources = Shared::<[u32]>::new_slice(tiling.samples);
    let work = read_work(table, number, size);
    let plane = Plane::locate(tiling.hardware, tiling.units);
    #[unroll]
    for index in 0..2usize {
        if CUBE_POS_Z as usize == index {
            let which = comptime![(plan.clone(), index)];
            propagate(memory, &*quads, halves, &mut tile, &mut staging, &mut sources, work, plane, which);
            if comptime![plan.fused] {
                sync_storage();
                let part = Cursor { base: work.base, lane: CUBE_POS_X as usize, step: index.runtime() };
                let patches = comptime![all_patches(&plan.networks.blocked[index])];
                for patch in range_stepped(plane.number, patches, tiling.units / plane.units) {
                    sum_patch(quads, &*halves, part, patch, comptime![plan.clone()], index);
                }
            }
        }
    }
}

#[cube]
#[expect(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
fn propagate<H: Float>(
    memory: &mut [f32],
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    sources: &mut [u32],
    work: Work,
    plane: Plane,
    #[comptime] which: (Keyed<Plan>, usize),
) {
    let (plan, index) = comptime![which];
    let (blocked, loss) = comptime![(plan.networks.blocked[index].clone(), plan.losses[index].clone())];
    let (tiling, hardware) = comptime![(plan.tiling, plan.tiling.hardware)];
    let (layers, stash_width) = comptime![(blocked.weights.len(), blocked.stash_width())];
    let (unit, first_row) = (UNIT_POS as usize, CUBE_POS_X as usize * tiling.samples);
    let stash = comptime![plan.stashes[index]] + first_row / hardware.side * comptime![stash_width * hardware.block()];
    let origin = Origin { base: work.base, stash: work.base / 2 + stash, plane };

    let sample = sample_of(work, first_row + unit, comptime![loss.clone()]);
    if unit < tiling.samples {
        sources[unit] = (inputs_of(sample, unit, comptime![loss.clone()]) / QUAD) as u32;
    }
    sync_cube();
    let padded = comptime![blocked.widths[0] * hardware.side / QUAD];
    for item in range_stepped(unit, comptime![tiling.samples * padded], tiling.units) {
        let (row, quad) = (item / padded, item % padded);
        let mut inputs = Quad::new(0.0);
        if quad < comptime![blocked.network.inputs().div_ceil(QUAD)] {
            inputs = quads[sources[row] as usize + quad];
        }
        tile[row * tiling.row + quad] = Halves::<H>::cast_from(inputs);
        halves[stashed(origin, row, quad, comptime![[stash_width, 0]], hardware)] = Halves::<H>::cast_from(inputs);
    }
    sync_cube();
    forward(quads, halves, tile, staging, origin, comptime![blocked.clone()], tiling, true);

    if unit < tiling.samples {
        let outputs = read_outputs(&*memory, &*staging, work.base, unit, comptime![blocked.clone()], hardware.side);
        let found = derivatives(memory, work, sample, first_row + unit, outputs, comptime![loss.clone()]);
        let span = comptime![[stash_width, blocked.deltas_at(layers - 1)]];
        #[unroll]
        for quad in 0..comptime![blocked.widths[layers] * hardware.side / QUAD] {
            let deltas = saturated::<H>(pack(&found, comptime![quad * QUAD], found.len()));
            tile[unit * tiling.row + comptime![tiling.level(layers) + quad]] = deltas;
            halves[stashed(origin, unit, quad, span, hardware)] = deltas;
        }
    }
    backward(quads, halves, tile, staging, origin, blocked, tiling);
}
