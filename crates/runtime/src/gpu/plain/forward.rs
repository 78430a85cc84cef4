//! A network's forward pass over a tile, by all units of a cube together. A unit works on four samples by one quad at a
//! time, in registers.

use cubecl::prelude::*;

use super::tile::{TileShape, TiledLayer, four_rows, level};
use crate::gpu::layer_function::{activate, standardise};
use crate::gpu::quad::{QUAD, Quad, gather, unpack};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::keyed::Keyed;
use crate::network::Network;
use crate::work::Forward;

/// `parameters` is where the network starts in `quads`. The inputs must be in the tile and visible to all units.
///
/// For each normalised layer, it returns what [`standardise`] did for the row that has this unit's number.
#[cube]
pub(super) fn forward(
    quads: &[Quad],
    parameters: usize,
    tile: &mut [Quad],
    #[comptime] network: Keyed<Network>,
    #[comptime] shape: TileShape,
    #[comptime] is_in_fit: bool,
) -> Sequence<f32> {
    let mut scales = Sequence::new();
    #[unroll]
    for index in 0..comptime![network.layers.len()] {
        let layer = comptime![TiledLayer::new(&network, index, is_in_fit)];
        multiply(quads, parameters, tile, comptime![layer.clone()], shape);
        sync_cube();
        if comptime![layer.is_normalised()] {
            let mut scale = 0.0f32;
            if (UNIT_POS as usize) < shape.samples {
                scale = normalise_row(tile, UNIT_POS as usize * shape.row, comptime![layer.clone()]);
            }
            scales.push(scale);
            sync_cube();
        }
    }
    scales
}

/// One layer's sums, and the function of them unless they are to be normalised first.
#[cube]
fn multiply(
    quads: &[Quad],
    parameters: usize,
    tile: &mut [Quad],
    #[comptime] layer: TiledLayer,
    #[comptime] shape: TileShape,
) {
    let dense = comptime![layer.dense];
    let groups = comptime![shape.samples / QUAD];
    let weight_row = comptime![dense.row / QUAD];
    for block in range_stepped(UNIT_POS as usize, comptime![groups * layer.output_quads()], shape.units) {
        let first_row = remainder(block, groups) * shape.row;
        let column = block / groups;
        let mut sums = Array::<Quad>::new(QUAD);
        let bias = quads[parameters + comptime![dense.bias / QUAD] + column];
        #[unroll]
        for sample in 0..QUAD {
            sums[sample] = bias;
        }
        for inner in 0..comptime![dense.inputs.div_ceil(QUAD)] {
            let first_weight =
                parameters + comptime![dense.weight / QUAD] + inner * comptime![QUAD * weight_row] + column;
            let weights = four_rows(quads, first_weight, weight_row);
            let first_input = first_row + comptime![layer.inputs_at] + inner;
            let inputs = four_rows(&*tile, first_input, comptime![groups * shape.row]);
            #[unroll]
            for sample in 0..QUAD {
                #[unroll]
                for input in 0..QUAD {
                    sums[sample] = fma(Quad::new(inputs[sample].extract(input)), weights[input], sums[sample]);
                }
            }
        }
        #[unroll]
        for sample in 0..QUAD {
            let own = first_row + comptime![sample * groups * shape.row] + column;
            if comptime![layer.is_hidden && !layer.is_normalised()] {
                let activated = activate(sums[sample], comptime![layer.function.clone()]);
                tile[own + comptime![layer.outputs_at]] = activated.values;
                if comptime![layer.kept_at.is_some()] {
                    tile[own + comptime![layer.kept_at.unwrap_or_default()]] = activated.slopes;
                }
            } else {
                tile[own + comptime![layer.outputs_at]] = sums[sample];
            }
        }
    }
}

/// Normalises the sums in the row that starts at quad `row`, and takes the function of them.
#[cube]
fn normalise_row(tile: &mut [Quad], row: usize, #[comptime] layer: TiledLayer) -> f32 {
    let first = row + comptime![layer.outputs_at];
    let scale = standardise::<f32>(tile, first, comptime![layer.dense.outputs], comptime![layer.function.clone()]);
    for quad in 0..comptime![layer.output_quads()] {
        let normalised = tile[first + quad];
        if comptime![layer.kept_at.is_some()] {
            tile[row + comptime![layer.kept_at.unwrap_or_default()] + quad] = normalised;
        }
        tile[first + quad] = activate(normalised, comptime![layer.function.clone()]).values;
    }
    scale
}

/// A stage of a sweep. Rows of the tile that no lane owns hold arbitrary numbers, which no other row sees.
#[cube]
pub fn infer(
    memory: &mut [f32],
    quads: &[Quad],
    tile: &mut [Quad],
    at: Cursor,
    has_lane: bool,
    #[comptime] stage: Forward,
    #[comptime] shape: TileShape,
) {
    let network = comptime![stage.network.clone()];
    let row = UNIT_POS as usize * shape.row;
    if has_lane {
        let first = address(at, comptime![stage.inputs.strides()]);
        for quad in 0..comptime![level(&network, 1)] {
            tile[row + quad] = gather(&*memory, first + quad * QUAD);
        }
    }
    sync_cube();
    forward(quads, (at.base + comptime![network.offset()]) / QUAD, tile, comptime![network.clone()], shape, false);
    if has_lane {
        let outputs =
            unpack(&*tile, row + comptime![level(&network, network.layers.len())], comptime![network.outputs()]);
        #[unroll]
        for index in 0..outputs.len() {
            memory[address(at, comptime![stage.outputs.strides()]) + index] = outputs[index];
        }
    }
}
