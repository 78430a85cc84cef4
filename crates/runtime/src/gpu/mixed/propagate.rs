//! A tile of a minibatch goes forward, through the loss and backward, and leaves its rows in the stash. In a fused
//! fit, its cube goes on to sum their gradient.

use cubecl::prelude::*;

use super::gradient::sum_patch;
use super::halves::{Halves, Origin, saturated, stashed};
use super::layout::MixedFit;
use super::network::{backward, forward, read_outputs};
use super::plane::Plane;
use super::product::stash_column;
use crate::gpu::minibatch::{CurrentMinibatch, derivatives, inputs_of, read_minibatch, sample_of};
use crate::gpu::quad::{QUAD, Quad, pack};
use crate::gpu::routine::Cursor;
use crate::keyed::Keyed;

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
    #[comptime] fit: Keyed<MixedFit>,
    #[define(H)] _half: ElemType,
) {
    let tiling = comptime![fit.networks.tiling];
    let mut tile = Shared::<[Halves<H>]>::new_aligned_slice(comptime![tiling.samples * tiling.row], 16usize);
    let mut staging = Shared::<[Quad]>::new_slice(tiling.staging);
    let mut sources = Shared::<[u32]>::new_slice(tiling.samples);
    let minibatch = read_minibatch(table, number, size);
    let plane = Plane::locate(tiling.hardware, tiling.units);
    #[unroll]
    for index in 0..comptime![fit.objectives.len()] {
        if CUBE_POS_Z as usize == index {
            propagate(
                memory,
                &*quads,
                halves,
                &mut tile,
                &mut staging,
                &mut sources,
                minibatch,
                plane,
                comptime![fit.clone()],
                index,
            );
            if comptime![fit.fused] {
                sync_storage();
                let part = Cursor { base: minibatch.base, lane: CUBE_POS_X as usize, step: 0 };
                let patches = comptime![fit.networks.blocked[index].all_patches()];
                for patch in range_stepped(plane.number, patches, tiling.units / plane.units) {
                    sum_patch(quads, &*halves, part, patch, comptime![fit.clone()], index);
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
    minibatch: CurrentMinibatch,
    plane: Plane,
    #[comptime] fit: Keyed<MixedFit>,
    #[comptime] index: usize,
) {
    let blocked = comptime![fit.networks.blocked[index].clone()];
    let fitted = comptime![fit.objectives[index].clone()];
    let tiling = comptime![fit.networks.tiling];
    let hardware = comptime![fit.networks.tiling.hardware];
    let layers = comptime![blocked.layers()];
    let stash_width = comptime![blocked.stash_width()];
    let unit = UNIT_POS as usize;
    let first_row = CUBE_POS_X as usize * tiling.samples;
    let stash = comptime![fit.stashes[index]] + first_row / hardware.side * comptime![stash_width * hardware.block()];
    let origin = Origin { base: minibatch.base, stash: minibatch.base / 2 + stash, plane };

    let sample = sample_of(minibatch, first_row + unit, comptime![fitted.clone()]);
    if unit < tiling.samples {
        sources[unit] = (inputs_of(sample, unit, comptime![fitted.clone()]) / QUAD) as u32;
    }
    sync_cube();
    let padded = comptime![blocked.widths[0] * hardware.side / QUAD];
    for item in range_stepped(unit, comptime![tiling.samples * padded], tiling.units) {
        let row = item / padded;
        let quad = item % padded;
        let mut inputs = Quad::new(0.0);
        if quad < comptime![blocked.network.inputs().div_ceil(QUAD)] {
            inputs = quads[sources[row] as usize + quad];
        }
        tile[row * tiling.row + quad] = Halves::<H>::cast_from(inputs);
        halves[stashed(origin, row, quad, comptime![stash_column(&blocked, 0)], hardware)] =
            Halves::<H>::cast_from(inputs);
    }
    sync_cube();
    let scales = forward(quads, halves, tile, staging, origin, comptime![blocked.clone()], tiling, true);

    if unit < tiling.samples {
        let outputs =
            read_outputs(&*memory, &*staging, minibatch.base, unit, comptime![blocked.clone()], hardware.side);
        let found = derivatives(memory, minibatch, sample, first_row + unit, outputs, comptime![fitted.clone()]);
        let target = comptime![stash_column(&blocked, blocked.derivatives_at(layers - 1))];
        #[unroll]
        for quad in 0..comptime![blocked.widths[layers] * hardware.side / QUAD] {
            let rounded = saturated::<H>(pack(&found, comptime![quad * QUAD], found.len()));
            tile[unit * tiling.row + comptime![tiling.level(layers) + quad]] = rounded;
            halves[stashed(origin, unit, quad, target, hardware)] = rounded;
        }
    }
    backward(quads, halves, tile, staging, origin, &scales, blocked, tiling);
}
