//! A network's forward and backward pass over a tile of samples, by all units of a cube together.
//!
//! The tile is in shared memory, as quads of four floats. Each sample has a row: its inputs, then each layer's outputs.
//! Going backward, gradients replace those outputs in place. A row has an odd number of quads, so that neighbouring
//! samples fall in different banks. A unit works on four samples by one quad at a time, in registers.

use cubecl::prelude::*;

use crate::gpu::RESERVED_BYTES;
use crate::gpu::quad::{QUAD, Quad, gather, unpack};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::network::{Dense, Network};
use crate::routine::Keyed;
use crate::work::Forward;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    /// A multiple of four, and at most `units`.
    pub samples: usize,
    /// Quads for each sample.
    pub row: usize,
    pub units: usize,
}

/// Where in a row the inputs of `layer` start. One past the last layer gives the outputs, and two past gives their end.
pub(super) fn level(network: &Network, layer: usize) -> usize {
    network.widths().into_iter().take(layer).map(|width| width.div_ceil(QUAD)).sum()
}

pub fn row_end(network: &Network) -> usize {
    level(network, network.layers.len() + 1)
}

impl TileShape {
    /// The largest tile of at most `most` samples that fits, or else the floats in a row and the most that would fit.
    pub fn new(quads: usize, most: usize, units: usize, shared_bytes: usize) -> Result<Self, (usize, usize)> {
        let (row, room) = (quads | 1, (shared_bytes - RESERVED_BYTES) / (4 * QUAD));
        match room / row {
            ..QUAD => Err((quads * QUAD, (room / QUAD - 1) * QUAD)),
            fitting => Ok(Self { samples: 1 << fitting.min(most).ilog2(), row, units }),
        }
    }
}

/// `parameters` is where the network starts in `quads`. The inputs must be in the tile and visible to all units.
#[cube]
pub(super) fn forward(
    quads: &[Quad],
    parameters: usize,
    tile: &mut [Quad],
    #[comptime] network: Keyed<Network>,
    #[comptime] shape: TileShape,
) {
    #[unroll]
    for index in 0..comptime![network.layers.len()] {
        let (from, to) = comptime![(level(&network, index), level(&network, index + 1))];
        let hidden = comptime![index + 1 < network.layers.len()];
        forward_layer(quads, parameters, tile, comptime![(network.layers[index], from, to, hidden)], shape);
        sync_cube();
    }
}

#[cube]
fn forward_layer(
    quads: &[Quad],
    parameters: usize,
    tile: &mut [Quad],
    #[comptime] stage: (Dense, usize, usize, bool),
    #[comptime] shape: TileShape,
) {
    let (layer, from, to, hidden) = comptime![stage];
    let (groups, weight_row) = comptime![(shape.samples / QUAD, layer.row / QUAD)];
    for block in range_stepped(UNIT_POS as usize, comptime![groups * layer.outputs.div_ceil(QUAD)], shape.units) {
        let (first_row, column) = (remainder(block, groups) * shape.row, block / groups);
        let mut sums = Array::<Quad>::new(QUAD);
        let bias = quads[parameters + comptime![layer.bias / QUAD] + column];
        #[unroll]
        for sample in 0..QUAD {
            sums[sample] = bias;
        }
        for inner in 0..comptime![layer.inputs.div_ceil(QUAD)] {
            let first_weight =
                parameters + comptime![layer.weight / QUAD] + inner * comptime![QUAD * weight_row] + column;
            let weights = four_rows(quads, first_weight, weight_row);
            let inputs = four_rows(&*tile, first_row + from + inner, comptime![groups * shape.row]);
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
            // Some drivers' tanh overflows to NaN on large arguments.
            let output =
                if hidden { clamp(sums[sample], Quad::new(-10.0), Quad::new(10.0)).tanh() } else { sums[sample] };
            tile[first_row + comptime![sample * groups * shape.row + to] + column] = output;
        }
    }
}

#[cube]
fn four_rows(values: &[Quad], first: usize, #[comptime] stride: usize) -> Sequence<Quad> {
    let mut rows = Sequence::new();
    #[unroll]
    for row in 0..QUAD {
        rows.push(values[first + comptime![row * stride]]);
    }
    rows
}

/// Where a cube sums its tiles' gradients, in quads.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Gradient {
    pub start: usize,
    /// The first tile replaces what is there.
    pub first_tile: bool,
}

/// The derivatives by the outputs must be in the tile and visible to all units.
#[cube]
pub(super) fn backward(
    quads: &mut [Quad],
    parameters: usize,
    gradient: Gradient,
    tile: &mut [Quad],
    #[comptime] network: Keyed<Network>,
    #[comptime] shape: TileShape,
) {
    #[unroll]
    for countdown in 0..comptime![network.layers.len()] {
        let index = comptime![network.layers.len() - 1 - countdown];
        let stage = comptime![(network.layers[index], level(&network, index), level(&network, index + 1))];
        weight_gradient(quads, gradient, &*tile, stage, shape);
        column_sums(quads, gradient, &*tile, comptime![(stage.2, stage.0.outputs, stage.0.bias)], shape);
        sync_cube();
        if comptime![index > 0] {
            input_gradient(&*quads, parameters, tile, stage, shape);
            sync_cube();
        }
    }
}

#[cube]
fn accumulate(quads: &mut [Quad], gradient: Gradient, offset: usize, sum: Quad) {
    if gradient.first_tile {
        quads[gradient.start + offset] = sum;
    } else {
        quads[gradient.start + offset] += sum;
    }
}

#[cube]
fn weight_gradient(
    quads: &mut [Quad],
    gradient: Gradient,
    tile: &[Quad],
    #[comptime] stage: (Dense, usize, usize),
    #[comptime] shape: TileShape,
) {
    let (layer, from, to) = comptime![stage];
    let (columns, weight_row) = comptime![(layer.outputs.div_ceil(QUAD), layer.row / QUAD)];
    for block in range_stepped(UNIT_POS as usize, comptime![columns * layer.inputs.div_ceil(QUAD)], shape.units) {
        let (column, inner) = (remainder(block, columns), block / columns);
        let mut sums = Array::<Quad>::new(QUAD);
        #[unroll]
        for input in 0..QUAD {
            sums[input] = Quad::new(0.0);
        }
        for sample in 0..shape.samples {
            let (inputs, deltas) = (tile[sample * shape.row + from + inner], tile[sample * shape.row + to + column]);
            #[unroll]
            for input in 0..QUAD {
                sums[input] = fma(Quad::new(inputs.extract(input)), deltas, sums[input]);
            }
        }
        #[unroll]
        for input in 0..QUAD {
            let offset = comptime![layer.weight / QUAD] + (inner * QUAD + input) * weight_row + column;
            accumulate(quads, gradient, offset, sums[input]);
        }
    }
}

/// Sums floats over the samples. `span` is their first quad in a row, their number, and their offset in the gradient.
/// The last units do it, since the first have the most other work.
#[cube]
pub(super) fn column_sums(
    quads: &mut [Quad],
    gradient: Gradient,
    tile: &[Quad],
    #[comptime] span: (usize, usize, usize),
    #[comptime] shape: TileShape,
) {
    let (from, floats, offset) = comptime![span];
    for column in
        range_stepped(comptime![shape.units - 1] - UNIT_POS as usize, comptime![floats.div_ceil(QUAD)], shape.units)
    {
        let mut sum = Quad::new(0.0);
        for sample in 0..shape.samples {
            sum += tile[sample * shape.row + from + column];
        }
        accumulate(quads, gradient, comptime![offset / QUAD] + column, sum);
    }
}

#[cube]
fn input_gradient(
    quads: &[Quad],
    parameters: usize,
    tile: &mut [Quad],
    #[comptime] stage: (Dense, usize, usize),
    #[comptime] shape: TileShape,
) {
    let (layer, from, to) = comptime![stage];
    let (groups, weight_row) = comptime![(shape.samples / QUAD, layer.row / QUAD)];
    for block in range_stepped(UNIT_POS as usize, comptime![groups * layer.inputs.div_ceil(QUAD)], shape.units) {
        let (first_row, inner) = (remainder(block, groups) * shape.row, block / groups);
        let mut sums = Array::<Quad>::new(QUAD);
        #[unroll]
        for sample in 0..QUAD {
            sums[sample] = Quad::new(0.0);
        }
        for column in 0..comptime![layer.outputs.div_ceil(QUAD)] {
            let first_weight =
                parameters + comptime![layer.weight / QUAD] + inner * comptime![QUAD * weight_row] + column;
            let weights = four_rows(quads, first_weight, weight_row);
            let deltas = four_rows(&*tile, first_row + to + column, comptime![groups * shape.row]);
            #[unroll]
            for output in 0..QUAD {
                let mut transposed = Quad::new(0.0);
                #[unroll]
                for input in 0..QUAD {
                    transposed.insert(input, weights[input].extract(output));
                }
                #[unroll]
                for sample in 0..QUAD {
                    sums[sample] = fma(Quad::new(deltas[sample].extract(output)), transposed, sums[sample]);
                }
            }
        }
        #[unroll]
        for sample in 0..QUAD {
            let index = first_row + comptime![sample * groups * shape.row + from] + inner;
            let activation = tile[index];
            tile[index] = sums[sample] * (Quad::new(1.0) - activation * activation);
        }
    }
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
        let first = address(at, stage.inputs);
        for quad in 0..comptime![level(&network, 1)] {
            tile[row + quad] = gather(&*memory, first + quad * QUAD);
        }
    }
    sync_cube();
    forward(quads, (at.base + comptime![network.offset]) / QUAD, tile, comptime![network.clone()], shape);
    if has_lane {
        let outputs =
            unpack(&*tile, row + comptime![level(&network, network.layers.len())], comptime![network.outputs()]);
        #[unroll]
        for index in 0..outputs.len() {
            memory[address(at, stage.outputs) + index] = outputs[index];
        }
    }
}
