//! One kernel does the forward pass, the loss and the backward pass, and leaves a partial gradient for each cube.

#![expect(clippy::manual_memcpy, reason = "a kernel has no `copy_from_slice`")]

use cubecl::prelude::*;

use super::network::{Gradient, TileShape, backward, column_sums, forward, level, row_end};
use crate::gpu::UNITS;
use crate::gpu::descent::{Partials, Route};
use crate::gpu::launcher::Launcher;
use crate::gpu::minibatch::{Loss, Row, Work, derivatives, inputs_of, read_work, sample_of};
use crate::gpu::quad::{QUAD, Quad, pack, unpack};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::memory::Allocator;
use crate::routine::Keyed;
use crate::work::{Fit, Objective};

const MAX_TILE: usize = 64;
/// Smaller tiles than this leave too many units idle to be worth the extra cubes.
const MIN_SPREAD_TILE: usize = 16;
/// For each network. Two networks then fill the largest GPUs about twice over.
const MAX_CUBES: usize = 128;

/// What the kernel is compiled for.
#[derive(Debug, Hash)]
pub struct Differentiation {
    losses: [Keyed<Loss>; 2],
    shape: TileShape,
    pub partials: Partials,
}

impl Differentiation {
    /// Fails as [`TileShape::new`] does.
    pub fn new(
        memory: &mut Allocator,
        fit: &Fit,
        losses: [Keyed<Loss>; 2],
        shared_bytes: usize,
    ) -> Result<Keyed<Self>, (usize, usize)> {
        let quads = |Objective { network, .. }: &Objective| row_end(network) + network.extras.len().div_ceil(QUAD);
        let most = (fit.largest_minibatch / MAX_CUBES).clamp(MIN_SPREAD_TILE, MAX_TILE);
        let shape =
            TileShape::new(quads(&fit.objectives[0]).max(quads(&fit.objectives[1])), most, UNITS, shared_bytes)?;
        let parts = fit.largest_minibatch.div_ceil(shape.samples).min(MAX_CUBES);
        Ok(Keyed::new(Self { losses, shape, partials: Partials { place: memory.rows(2, parts, fit.width), parts } }))
    }

    pub fn routes(&self, index: usize) -> Vec<Route> {
        let offsets = self.losses[index].objective.network.offsets();
        offsets.map(|parameter| Route { parameter, gradient: parameter, copies: None }).collect()
    }
}

pub fn differentiate(launcher: &Launcher, plan: &Keyed<Differentiation>, row: &Row) {
    // SAFETY: the kernel reads the fit's samples and writes its own cube's rows, all of which lie in the memory.
    unsafe {
        differentiate_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(plan.partials.parts, 2),
            CubeDim::new_1d(UNITS as u32),
            launcher.floats(),
            launcher.quads(),
            row.table(),
            launcher.size,
            row.number,
            plan.clone(),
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
    #[comptime] plan: Keyed<Differentiation>,
) {
    let mut tile = Shared::<[Quad]>::new_slice(comptime![plan.shape.samples * plan.shape.row]);
    let work = read_work(table, number, size);
    if CUBE_POS_Z == 0 {
        differentiate_network(memory, quads, &mut tile, work, comptime![plan.clone()], 0usize);
    } else {
        differentiate_network(memory, quads, &mut tile, work, comptime![plan.clone()], 1usize);
    }
}

/// After a row's outputs come its derivatives by the extra parameters.
#[cube]
fn differentiate_network(
    memory: &mut [f32],
    quads: &mut [Quad],
    tile: &mut [Quad],
    work: Work,
    #[comptime] plan: Keyed<Differentiation>,
    #[comptime] index: usize,
) {
    let (shape, loss) = comptime![(plan.shape, plan.losses[index].clone())];
    let (views, network) = comptime![(loss.objective.views.len(), loss.objective.network.clone())];
    let (outputs, extras) = comptime![(network.outputs(), network.extras.len())];
    let (outputs_at, extras_at) = comptime![(level(&network, network.layers.len()), row_end(&network))];
    let (unit, cube) = (UNIT_POS as usize, CUBE_POS_X as usize);
    let own = Cursor { base: work.base, lane: cube, step: index.runtime() };
    let (parameters, row) = ((work.base + comptime![network.offset]) / QUAD, unit * shape.row);

    // Every cube takes at least one tile, even an empty one, so that its partial gradient is never stale.
    let first = cube * shape.samples;
    for start in
        range_stepped(first, max(work.count * views, first + 1), comptime![plan.partials.parts * shape.samples])
    {
        let sample = sample_of(work, start + unit, comptime![loss.clone()]);
        if unit < shape.samples {
            let inputs = inputs_of(sample, unit, comptime![loss.clone()]) / QUAD;
            for quad in 0..comptime![level(&network, 1)] {
                tile[row + quad] = quads[inputs + quad];
            }
        }
        sync_cube();
        forward(&*quads, parameters, tile, comptime![network.clone()], shape);
        if unit < shape.samples && remainder(unit, views) == 0 {
            let mut given = Sequence::<f32>::new();
            #[unroll]
            for view in 0..views {
                let values = unpack(&*tile, row + comptime![view * shape.row + outputs_at], outputs);
                #[unroll]
                for output in 0..outputs {
                    given.push(values[output]);
                }
            }
            let found = derivatives(memory, work, sample, start + unit, given, comptime![loss.clone()]);
            #[unroll]
            for view in 0..views {
                let (row, from) = (row + comptime![view * shape.row], comptime![view * (outputs + extras)]);
                store(tile, row + outputs_at, &found, from, outputs);
                store(tile, row + extras_at, &found, comptime![from + outputs], extras);
            }
        }
        sync_cube();
        let gradient =
            Gradient { start: address(own, comptime![plan.partials.place]) / QUAD, first_tile: start == first };
        column_sums(quads, gradient, &*tile, comptime![(extras_at, extras, network.extras.start)], shape);
        backward(quads, parameters, gradient, tile, comptime![network.clone()], shape);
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
