//! A network's forward and backward pass over a tile of samples.

use cubecl::prelude::*;

use super::blocked::Blocked;
use super::halves::{Halves, Origin, saturated, stashed};
use super::layout::Tiling;
use super::plane::Plane;
use super::product::{Product, multiply, stash_column};
use crate::gpu::layer_function::{RowSums, activate, go_back_through_norm, standardise};
use crate::gpu::quad::{QUAD, Quad, gather, unpack};
use crate::gpu::routine::{Cursor, address};
use crate::keyed::Keyed;
use crate::work::Forward;

/// The inputs must be in the tile and visible to all units. The last layer's sums end in `staging`.
///
/// For each normalised layer, it returns what [`standardise`] did for the row that has this unit's number.
#[cube]
#[expect(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
pub(super) fn forward<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] tiling: Tiling,
    #[comptime] is_in_fit: bool,
) -> Sequence<f32> {
    let mut scales = Sequence::new();
    #[unroll]
    for layer in 0..comptime![blocked.layers()] {
        multiply(quads, halves, tile, staging, origin, comptime![Product::forward(&blocked, layer, tiling, is_in_fit)]);
        sync_cube();
        if comptime![blocked.network.function.normalises() && layer + 1 < blocked.layers()] {
            let mut scale = 0.0f32;
            if (UNIT_POS as usize) < tiling.samples {
                scale = normalise_row(halves, tile, origin, comptime![blocked.clone()], layer, tiling, is_in_fit);
            }
            scales.push(scale);
            sync_cube();
        }
    }
    scales
}

/// The derivatives by the outputs must be in the tile. `scales` are from the forward pass.
#[cube]
#[expect(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
pub(super) fn backward<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    scales: &Sequence<f32>,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] tiling: Tiling,
) {
    #[unroll]
    for countdown in 1..comptime![blocked.layers()] {
        let layer = comptime![blocked.layers() - countdown];
        sync_cube();
        multiply(quads, halves, tile, staging, origin, comptime![Product::backward(&blocked, layer, tiling)]);
        if comptime![blocked.network.function.normalises()] {
            let before = comptime![layer - 1];
            sync_cube();
            if (UNIT_POS as usize) < tiling.samples {
                go_back_through_row(halves, tile, origin, scales[before], comptime![blocked.clone()], before, tiling);
            }
        }
    }
}

/// Normalises a layer's sums in this unit's row, and takes the function of them.
#[cube]
fn normalise_row<H: Float>(
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    origin: Origin,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] layer: usize,
    #[comptime] tiling: Tiling,
    #[comptime] is_in_fit: bool,
) -> f32 {
    let row = UNIT_POS as usize;
    let first = row * tiling.row + comptime![tiling.level(layer + 1)];
    let width = comptime![blocked.network.layers[layer].outputs];
    let scale = standardise::<H>(tile, first, width, comptime![blocked.network.function.clone()]);
    for quad in 0..comptime![width.div_ceil(QUAD)] {
        let normalised = tile[first + quad];
        let activated = activate(Quad::cast_from(normalised), comptime![blocked.network.function.clone()]);
        let outputs = saturated::<H>(activated.values);
        tile[first + quad] = outputs;
        if is_in_fit {
            let kept = comptime![stash_column(&blocked, blocked.kept_at(layer))];
            let next_inputs = comptime![stash_column(&blocked, blocked.inputs_at(layer + 1))];
            halves[stashed(origin, row, quad, kept, tiling.hardware)] = normalised;
            halves[stashed(origin, row, quad, next_inputs, tiling.hardware)] = outputs;
        }
    }
    scale
}

/// Turns the derivatives by a normalised layer's outputs into those by its sums, in this unit's row.
#[cube]
fn go_back_through_row<H: Float>(
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    origin: Origin,
    scale: f32,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] layer: usize,
    #[comptime] tiling: Tiling,
) {
    let row = UNIT_POS as usize;
    let first = row * tiling.row + comptime![tiling.level(layer + 1)];
    let width = comptime![blocked.network.layers[layer].outputs];
    let kept = comptime![stash_column(&blocked, blocked.kept_at(layer))];
    let target = comptime![stash_column(&blocked, blocked.derivatives_at(layer))];
    let mut derivatives = Quad::new(0.0);
    let mut products = Quad::new(0.0);
    for quad in 0..comptime![width.div_ceil(QUAD)] {
        let normalised = Quad::cast_from(halves[stashed(origin, row, quad, kept, tiling.hardware)]);
        let slopes = activate(normalised, comptime![blocked.network.function.clone()]).slopes;
        let rounded = saturated::<H>(Quad::cast_from(tile[first + quad]) * slopes);
        tile[first + quad] = rounded;
        derivatives += Quad::cast_from(rounded);
        products += Quad::cast_from(rounded) * normalised;
    }
    let sums = RowSums { derivatives, products, scale };
    for quad in 0..comptime![width.div_ceil(QUAD)] {
        let normalised = Quad::cast_from(halves[stashed(origin, row, quad, kept, tiling.hardware)]);
        let by_sums = go_back_through_norm(Quad::cast_from(tile[first + quad]), normalised, sums, quad, width);
        let rounded = saturated::<H>(by_sums);
        tile[first + quad] = rounded;
        halves[stashed(origin, row, quad, target, tiling.hardware)] = rounded;
    }
}

/// A row's outputs, after [`forward`].
#[cube]
pub(super) fn read_outputs(
    memory: &[f32],
    staging: &[Quad],
    base: usize,
    row: usize,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] side: usize,
) -> Sequence<f32> {
    let mut outputs = Sequence::new();
    let last = comptime![blocked.network.layers[blocked.layers() - 1]];
    let sums = unpack(staging, row * comptime![blocked.widths[blocked.layers()] * side / QUAD], last.outputs);
    #[unroll]
    for index in 0..last.outputs {
        outputs.push(sums[index] + memory[base + comptime![blocked.network.offset() + last.bias + index]]);
    }
    outputs
}

/// A stage of a sweep. Rows of the tile that no lane owns hold arbitrary numbers, which no other row sees.
#[cube]
#[expect(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
pub fn infer<H: Float>(
    memory: &mut [f32],
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    at: Cursor,
    has_lane: bool,
    plane: Plane,
    #[comptime] stage: Forward,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] tiling: Tiling,
) {
    let unit = UNIT_POS as usize;
    let side = comptime![tiling.hardware.side];
    let inputs = comptime![blocked.network.inputs().div_ceil(QUAD)];
    if has_lane {
        let first = address(at, comptime![stage.inputs.strides()]);
        for quad in 0..inputs {
            tile[unit * tiling.row + quad] = Halves::<H>::cast_from(gather(&*memory, first + quad * QUAD));
        }
        for quad in inputs..comptime![blocked.widths[0] * side / QUAD] {
            tile[unit * tiling.row + quad] = Halves::<H>::cast_from(Quad::new(0.0));
        }
    }
    sync_cube();
    let origin = Origin { base: at.base, stash: 0, plane };
    forward(quads, halves, tile, staging, origin, comptime![blocked.clone()], tiling, false);
    if has_lane {
        let outputs = read_outputs(&*memory, &*staging, at.base, unit, blocked, side);
        #[unroll]
        for index in 0..outputs.len() {
            memory[address(at, comptime![stage.outputs.strides()]) + index] = outputs[index];
        }
    }
}
