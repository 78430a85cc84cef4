//! One kernel does the forward pass, the loss and the backward pass, and leaves a partial gradient for each cube.

use cubecl::prelude::*;

use super::backward::{Columns, Gradient, backward, column_sums};
use super::forward::forward;
use super::tile::{TileShape, kept_at, level, row_end};
use crate::fit::{Fit, Objective};
use crate::gpu::descent::{ParameterAddresses, Partials};
use crate::gpu::launcher::Launcher;
use crate::gpu::limits::{TooWide, UNITS};
use crate::gpu::minibatch::{
    CurrentMinibatch, FittedObjective, Row, derivatives, inputs_of, read_minibatch, sample_of,
};
use crate::gpu::quad::{QUAD, Quad, pack, unpack};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::keyed::Keyed;
use crate::memory::Memory;

const MAX_TILE: usize = 64;
/// Smaller tiles than this leave too many units idle to be worth the extra cubes.
const MIN_SPREAD_TILE: usize = 16;
/// The most cubes that share one network's minibatch. Two networks then fill the largest GPUs about twice over.
const MAX_PARTS: usize = 128;

/// A fit in float32, as the kernel is compiled for it.
#[derive(Debug, Hash)]
pub struct PlainFit {
    objectives: Vec<Keyed<FittedObjective>>,
    shape: TileShape,
    pub partials: Partials,
}

impl PlainFit {
    pub fn new(
        memory: &mut Memory,
        fit: &Fit,
        objectives: Vec<Keyed<FittedObjective>>,
        shared_bytes: usize,
    ) -> Result<Keyed<Self>, TooWide> {
        let row = |Objective { network, .. }: &Objective| kept_at(network, network.layers.len() - 1);
        let longest_row = fit.objectives.iter().map(row).max().unwrap_or(0);
        let minibatch = fit.options.largest_minibatch;
        let most_samples = (minibatch / MAX_PARTS).clamp(MIN_SPREAD_TILE, MAX_TILE);
        let shape = TileShape::new(longest_row, most_samples, UNITS, shared_bytes)?;
        let parts = minibatch.div_ceil(shape.samples).min(MAX_PARTS);
        let sizes = fit.objectives.iter().map(|objective| objective.network.padded_size());
        Ok(Keyed::new(Self { objectives, shape, partials: Partials::new(memory, parts, sizes) }))
    }

    /// The addresses of the parameters of the objective with this number.
    pub fn addresses(&self, index: usize) -> Vec<ParameterAddresses> {
        let packing = self.objectives[index].objective.network.packing();
        let offsets = packing.iter().cloned().flatten();
        offsets.map(|parameter| ParameterAddresses { parameter, gradient: parameter, copies: None }).collect()
    }
}

pub fn differentiate(launcher: &Launcher, fit: &Keyed<PlainFit>, row: &Row) {
    // SAFETY: the kernel reads the fit's samples and writes its own cube's rows, all of which lie in the memory.
    unsafe {
        differentiate_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(fit.partials.parts, fit.objectives.len()),
            CubeDim::new_1d(UNITS as u32),
            launcher.floats(),
            launcher.quads(),
            row.table(),
            launcher.size,
            row.number,
            fit.clone(),
        );
    }
}

/// `quads` is `memory` again. Neither reads what the other writes.
#[cube(launch_unchecked)]
fn differentiate_kernel(
    memory: &mut [f32],
    quads: &mut [Quad],
    table: &[u32],
    size: usize,
    number: usize,
    #[comptime] fit: Keyed<PlainFit>,
) {
    let mut tile = Shared::<[Quad]>::new_slice(comptime![fit.shape.samples * fit.shape.row]);
    let minibatch = read_minibatch(table, number, size);
    #[unroll]
    for index in 0..comptime![fit.objectives.len()] {
        if CUBE_POS_Z as usize == index {
            differentiate_network(memory, quads, &mut tile, minibatch, comptime![fit.clone()], index);
        }
    }
}

/// This cube's part of the gradient of the objective with the number `index`.
#[cube]
fn differentiate_network(
    memory: &mut [f32],
    quads: &mut [Quad],
    tile: &mut [Quad],
    minibatch: CurrentMinibatch,
    #[comptime] fit: Keyed<PlainFit>,
    #[comptime] index: usize,
) {
    let shape = comptime![fit.shape];
    let fitted = comptime![fit.objectives[index].clone()];
    let network = comptime![fitted.objective.network.clone()];
    let views = comptime![fitted.objective.views.len()];
    let extras = comptime![Columns {
        first_quad: row_end(&network),
        floats: network.extras.len(),
        target: network.extras.start
    }];
    let unit = UNIT_POS as usize;
    let own_part = Cursor { base: minibatch.base, lane: CUBE_POS_X as usize, step: 0 };
    let parameters = (minibatch.base + comptime![network.offset()]) / QUAD;

    // Every cube takes at least one tile, even an empty one, so that its partial gradient is never stale.
    let first = own_part.lane * shape.samples;
    let end = max(minibatch.count * views, first + 1);
    for start in range_stepped(first, end, comptime![fit.partials.parts * shape.samples]) {
        let sample = sample_of(minibatch, start + unit, comptime![fitted.clone()]);
        if unit < shape.samples {
            let inputs = inputs_of(sample, unit, comptime![fitted.clone()]) / QUAD;
            for quad in 0..comptime![level(&network, 1)] {
                tile[unit * shape.row + quad] = quads[inputs + quad];
            }
        }
        sync_cube();
        let scales = forward(&*quads, parameters, tile, comptime![network.clone()], shape, true);
        if unit < shape.samples && remainder(unit, views) == 0 {
            apply_loss(memory, tile, minibatch, sample, start + unit, comptime![fitted.clone()], shape);
        }
        sync_cube();
        let partial = address(own_part, comptime![fit.partials.places[index]]) / QUAD;
        let gradient = Gradient { start: partial, first_tile: start == first };
        column_sums(quads, gradient, &*tile, extras, shape);
        backward(quads, parameters, gradient, tile, &scales, comptime![network.clone()], shape);
    }
}

/// Replaces the outputs in a sample's rows, of which this unit has the first, by the loss's derivatives.
#[cube]
fn apply_loss(
    memory: &mut [f32],
    tile: &mut [Quad],
    minibatch: CurrentMinibatch,
    sample: Cursor,
    minibatch_row: usize,
    #[comptime] fitted: Keyed<FittedObjective>,
    #[comptime] shape: TileShape,
) {
    let network = comptime![fitted.objective.network.clone()];
    let views = comptime![fitted.objective.views.len()];
    let outputs = comptime![network.outputs()];
    let extras = comptime![network.extras.len()];
    let outputs_at = comptime![level(&network, network.layers.len())];
    let first_row = UNIT_POS as usize * shape.row;
    let mut given = Sequence::<f32>::new();
    #[unroll]
    for view in 0..views {
        let values = unpack(&*tile, first_row + comptime![view * shape.row + outputs_at], outputs);
        #[unroll]
        for output in 0..outputs {
            given.push(values[output]);
        }
    }
    let found = derivatives(memory, minibatch, sample, minibatch_row, given, comptime![fitted.clone()]);
    #[unroll]
    for view in 0..views {
        let row = first_row + comptime![view * shape.row];
        let from = comptime![view * (outputs + extras)];
        store(tile, row + outputs_at, &found, from, outputs);
        store(tile, row + comptime![row_end(&network)], &found, comptime![from + outputs], extras);
    }
}

/// Writes `count` of the values, from number `from` on, padded with zeros.
#[cube]
fn store(tile: &mut [Quad], first: usize, values: &Sequence<f32>, #[comptime] from: usize, #[comptime] count: usize) {
    #[unroll]
    for quad in 0..comptime![count.div_ceil(QUAD)] {
        tile[first + quad] = pack(values, comptime![from + quad * QUAD], comptime![from + count]);
    }
}
