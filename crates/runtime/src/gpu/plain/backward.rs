//! A network's backward pass over a tile, by all units of a cube together.

use cubecl::prelude::*;

use super::tile::{TileShape, TiledLayer, four_rows};
use crate::gpu::layer_function::{RowSums, activate, go_back_through_norm, slopes_at_values};
use crate::gpu::quad::{QUAD, Quad};
use crate::gpu::routine::remainder;
use crate::keyed::Keyed;
use crate::network::Network;

/// Where a cube sums its tiles' gradients, in quads.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Gradient {
    pub start: usize,
    /// The first tile replaces what is there.
    pub first_tile: bool,
}

/// Floats of each row whose sums over the samples are part of the gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Columns {
    /// Their first quad in a row.
    pub first_quad: usize,
    pub floats: usize,
    /// Where their sums go in the gradient, in floats.
    pub target: usize,
}

/// The derivatives by the outputs must be in the tile and visible to all units. `scales` are from the forward pass.
#[cube]
pub(super) fn backward(
    quads: &mut [Quad],
    parameters: usize,
    gradient: Gradient,
    tile: &mut [Quad],
    scales: &Sequence<f32>,
    #[comptime] network: Keyed<Network>,
    #[comptime] shape: TileShape,
) {
    #[unroll]
    for countdown in 0..comptime![network.layers.len()] {
        let index = comptime![network.layers.len() - 1 - countdown];
        let layer = comptime![TiledLayer::new(&network, index, true)];
        let biases =
            comptime![Columns { first_quad: layer.outputs_at, floats: layer.dense.outputs, target: layer.dense.bias }];
        weight_gradient(quads, gradient, &*tile, comptime![layer.clone()], shape);
        column_sums(quads, gradient, &*tile, biases, shape);
        sync_cube();
        if comptime![index > 0] {
            let before = comptime![TiledLayer::new(&network, index - 1, true)];
            input_derivatives(&*quads, parameters, tile, comptime![layer.clone()], comptime![before.clone()], shape);
            sync_cube();
            if comptime![before.is_normalised()] {
                if (UNIT_POS as usize) < shape.samples {
                    let scale = scales[comptime![index - 1]];
                    go_back_through_row(tile, UNIT_POS as usize * shape.row, scale, comptime![before.clone()]);
                }
                sync_cube();
            }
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
    #[comptime] layer: TiledLayer,
    #[comptime] shape: TileShape,
) {
    let dense = comptime![layer.dense];
    let columns = comptime![layer.output_quads()];
    let weight_row = comptime![dense.row / QUAD];
    for block in range_stepped(UNIT_POS as usize, comptime![columns * dense.inputs.div_ceil(QUAD)], shape.units) {
        let column = remainder(block, columns);
        let inner = block / columns;
        let mut sums = Array::<Quad>::new(QUAD);
        #[unroll]
        for input in 0..QUAD {
            sums[input] = Quad::new(0.0);
        }
        for sample in 0..shape.samples {
            let inputs = tile[sample * shape.row + comptime![layer.inputs_at] + inner];
            let derivatives = tile[sample * shape.row + comptime![layer.outputs_at] + column];
            #[unroll]
            for input in 0..QUAD {
                sums[input] = fma(Quad::new(inputs.extract(input)), derivatives, sums[input]);
            }
        }
        #[unroll]
        for input in 0..QUAD {
            let offset = comptime![dense.weight / QUAD] + (inner * QUAD + input) * weight_row + column;
            accumulate(quads, gradient, offset, sums[input]);
        }
    }
}

/// Sums columns over the samples. The last units do it, since the first have the most other work.
#[cube]
pub(super) fn column_sums(
    quads: &mut [Quad],
    gradient: Gradient,
    tile: &[Quad],
    #[comptime] columns: Columns,
    #[comptime] shape: TileShape,
) {
    let own_first = comptime![shape.units - 1] - UNIT_POS as usize;
    for column in range_stepped(own_first, comptime![columns.floats.div_ceil(QUAD)], shape.units) {
        let mut sum = Quad::new(0.0);
        for sample in 0..shape.samples {
            sum += tile[sample * shape.row + columns.first_quad + column];
        }
        accumulate(quads, gradient, comptime![columns.target / QUAD] + column, sum);
    }
}

/// Replaces a layer's inputs by the derivatives by the sums of the layer `before` it. If that one is normalised, they
/// are only those by its outputs.
#[cube]
fn input_derivatives(
    quads: &[Quad],
    parameters: usize,
    tile: &mut [Quad],
    #[comptime] layer: TiledLayer,
    #[comptime] before: TiledLayer,
    #[comptime] shape: TileShape,
) {
    let dense = comptime![layer.dense];
    let groups = comptime![shape.samples / QUAD];
    let weight_row = comptime![dense.row / QUAD];
    for block in range_stepped(UNIT_POS as usize, comptime![groups * before.output_quads()], shape.units) {
        let first_row = remainder(block, groups) * shape.row;
        let inner = block / groups;
        let mut sums = Array::<Quad>::new(QUAD);
        #[unroll]
        for sample in 0..QUAD {
            sums[sample] = Quad::new(0.0);
        }
        for column in 0..comptime![layer.output_quads()] {
            let first_weight =
                parameters + comptime![dense.weight / QUAD] + inner * comptime![QUAD * weight_row] + column;
            let weights = four_rows(quads, first_weight, weight_row);
            let first_derivative = first_row + comptime![layer.outputs_at] + column;
            let derivatives = four_rows(&*tile, first_derivative, comptime![groups * shape.row]);
            #[unroll]
            for output in 0..QUAD {
                let mut transposed = Quad::new(0.0);
                #[unroll]
                for input in 0..QUAD {
                    transposed.insert(input, weights[input].extract(output));
                }
                #[unroll]
                for sample in 0..QUAD {
                    sums[sample] = fma(Quad::new(derivatives[sample].extract(output)), transposed, sums[sample]);
                }
            }
        }
        #[unroll]
        for sample in 0..QUAD {
            let own = first_row + comptime![sample * groups * shape.row] + inner;
            let output = own + comptime![before.outputs_at];
            if comptime![before.is_normalised()] {
                tile[output] = sums[sample];
            } else if comptime![before.kept_at.is_some()] {
                tile[output] = sums[sample] * tile[own + comptime![before.kept_at.unwrap_or_default()]];
            } else {
                tile[output] = sums[sample] * slopes_at_values(tile[output], comptime![before.function.clone()]);
            }
        }
    }
}

/// Turns the derivatives by a normalised layer's outputs into those by its sums, in the row that starts at quad `row`.
#[cube]
fn go_back_through_row(tile: &mut [Quad], row: usize, scale: f32, #[comptime] layer: TiledLayer) {
    let first = row + comptime![layer.outputs_at];
    let first_kept = row + comptime![layer.kept_at.unwrap_or_default()];
    let mut derivatives = Quad::new(0.0);
    let mut products = Quad::new(0.0);
    for quad in 0..comptime![layer.output_quads()] {
        let normalised = tile[first_kept + quad];
        let derivative = tile[first + quad] * activate(normalised, comptime![layer.function.clone()]).slopes;
        tile[first + quad] = derivative;
        derivatives += derivative;
        products += derivative * normalised;
    }
    let sums = RowSums { derivatives, products, scale };
    let width = comptime![layer.dense.outputs];
    for quad in 0..comptime![layer.output_quads()] {
        tile[first + quad] = go_back_through_norm(tile[first + quad], tile[first_kept + quad], sums, quad, width);
    }
}
