//! Minibatch Adam for both networks.
//!
//! One kernel does the forward pass, the loss and the backward pass, and leaves a partial gradient for each cube. Small
//! launches then add these up in a fixed order, take the norm and apply Adam in place.

#![expect(clippy::manual_memcpy, reason = "a kernel has no `copy_from_slice`")]

use cubecl::prelude::*;
use fdual_scalar::{Scalar as _, sum};

use super::Launcher;
use super::network::{Gradient, QUAD, Quad, TileShape, backward, column_sums, forward, level, row_end, unpack};
use super::routine::{Cursor, address, run};
use crate::adam;
use crate::memory::{Allocator, Place};
use crate::routine::Keyed;
use crate::shuffle::{index_bits, shuffled};
use crate::work::{Fit, Fold, Minibatch, Objective, STATISTICS, Stage, Sweep};

const UNITS: usize = 256;
const MAX_TILE: usize = 64;
/// Smaller tiles than this leave too many units idle to be worth the extra cubes.
const MIN_SPREAD_TILE: usize = 16;
/// For each network. Two networks then fill the largest GPUs about twice over.
const MAX_CUBES: usize = 128;

/// What the gradient kernel is compiled for.
#[derive(Debug, Hash)]
struct Differentiation {
    objectives: [Objective; 2],
    samples: usize,
    shape: TileShape,
    cubes: usize,
    /// A step for each network, and a lane for each cube's gradient.
    partials: Place,
    /// The same, for a quad of statistics.
    statistics: Place,
}

pub(super) struct Fitter {
    differentiation: Keyed<Differentiation>,
    add_partials: Keyed<Sweep>,
    take_norms: Keyed<Fold>,
    descend: Keyed<Sweep>,
    summarise: Keyed<Fold>,
}

impl Fitter {
    /// Fails as [`TileShape::new`] does.
    pub fn new(memory: &mut Allocator, fit: &Fit, shared_bytes: usize) -> Result<Self, (usize, usize)> {
        let quads =
            |objective: &Objective| row_end(&objective.network) + objective.network.extras.len().div_ceil(QUAD) + 1;
        let most = (fit.largest_minibatch / MAX_CUBES).clamp(MIN_SPREAD_TILE, MAX_TILE);
        let shape =
            TileShape::new(quads(&fit.objectives[0]).max(quads(&fit.objectives[1])), most, UNITS, shared_bytes)?;
        let cubes = fit.largest_minibatch.div_ceil(shape.samples).min(MAX_CUBES);
        let (partials, statistics) = (memory.rows(2, cubes, fit.width), memory.rows(2, cubes, QUAD));
        let gradient = memory.table(2, fit.width);
        let summary = Place { step_stride: Fit::SUMMARY_WIDTH as isize, ..fit.summary };
        let norm = summary.plus(STATISTICS);

        let add_partials = Stage::routine(|io, position| {
            let parts = io.load_all((0..cubes).map(|cube| Place { lane_stride: 1, ..partials.plus(cube * fit.width) }));
            io.store(gradient, sum(parts) / position.arguments[0]);
        });
        let descend = Stage::routine(|io, position| {
            let places = [fit.parameters, fit.first_moments, fit.second_moments];
            let clipped = io.load(gradient) * adam::clip_factor(io.load(norm), io.load(fit.max_gradient_norm));
            let schedule = [position.arguments[0] * io.load(fit.rate_factor), position.arguments[1]];
            let next = adam::step(places.map(|place| io.load(place)), clipped, schedule);
            io.store_all(places, next);
        });
        let (objectives, samples) = (fit.objectives.clone(), fit.samples);
        Ok(Self {
            differentiation: Keyed::new(Differentiation { objectives, samples, shape, cubes, partials, statistics }),
            add_partials: Sweep::new(fit.width, 2, vec![add_partials]),
            take_norms: Fold::once(
                [fit.width, 2],
                |io| vec![io.load(gradient).square()],
                |io, sums| io.store(norm, sums[0].sqrt()),
            ),
            descend: Sweep::new(fit.width, 2, vec![descend]),
            summarise: Fold::once(
                [cubes, 2],
                |io| io.load_all((0..STATISTICS).map(|index| statistics.plus(index))),
                |io, sums| io.store_all((0..STATISTICS).map(|index| summary.plus(index)), sums),
            ),
        })
    }

    pub fn fit(&self, launcher: &Launcher, minibatches: &[Minibatch]) {
        for (count, Minibatch { positions, shuffle_key, schedule }) in minibatches.iter().enumerate() {
            // SAFETY: the kernel reads the fit's samples and writes its own cube's rows, all of which lie in the memory.
            unsafe {
                differentiate::launch_unchecked(
                    &launcher.client,
                    launcher.grid(self.differentiation.cubes, 2),
                    CubeDim::new_1d(UNITS as u32),
                    launcher.floats(),
                    launcher.quads(),
                    launcher.size,
                    WorkLaunch::new(positions.start, positions.end, *shuffle_key, u32::from(count == 0)),
                    self.differentiation.clone(),
                );
            }
            launcher.sweep(&self.add_partials, [(positions.len() as f32).to_bits(), 0, 0]);
            launcher.fold(&self.take_norms);
            launcher.sweep(&self.descend, [schedule[0].to_bits(), schedule[1].to_bits(), 0]);
        }
        launcher.fold(&self.summarise);
    }
}

/// A [`Minibatch`], as a kernel takes it.
#[derive(CubeLaunch, CubeType)]
struct Work {
    start: usize,
    end: usize,
    shuffle_key: u32,
    /// 1 if the statistics start afresh.
    first: u32,
}

/// `quads` is `memory` again. Neither reads what the other writes.
#[cube(launch_unchecked)]
fn differentiate(
    memory: &mut [f32],
    quads: &mut [Quad],
    size: usize,
    work: &Work,
    #[comptime] plan: Keyed<Differentiation>,
) {
    let mut tile = Shared::<[Quad]>::new_slice(comptime![plan.shape.samples * plan.shape.row]);
    let base = CUBE_POS_Y as usize * size;
    if CUBE_POS_Z == 0 {
        differentiate_network(memory, quads, &mut tile, base, work, comptime![plan.clone()], 0usize);
    } else {
        differentiate_network(memory, quads, &mut tile, base, work, comptime![plan.clone()], 1usize);
    }
}

/// A sample has a row for each view. After a row's outputs come its derivatives by the extra parameters, and then its
/// statistics, which are zero in all but the first view's.
#[cube]
fn differentiate_network(
    memory: &mut [f32],
    quads: &mut [Quad],
    tile: &mut [Quad],
    base: usize,
    work: &Work,
    #[comptime] plan: Keyed<Differentiation>,
    #[comptime] index: usize,
) {
    let (shape, network) = comptime![(plan.shape, plan.objectives[index].network.clone())];
    let (outputs, extras) = comptime![(network.outputs(), network.extras.len())];
    let (outputs_at, extras_at) = comptime![(level(&network, network.layers.len()), row_end(&network))];
    let statistics_at = comptime![extras_at + extras.div_ceil(QUAD)];
    let (unit, cube) = (UNIT_POS as usize, CUBE_POS_X as usize);
    let own = Cursor { base, lane: cube, step: index.runtime() };
    let (parameters, row) = ((base + comptime![network.offset]) / QUAD, unit * shape.row);

    // Every cube takes at least one tile, even an empty one, so that its partial gradient is never stale.
    let views = comptime![plan.objectives[index].views.len()];
    let first = work.start + cube * comptime![shape.samples / views];
    for start in range_stepped(first, max(work.end, first + 1), comptime![plan.cubes * shape.samples / views]) {
        let position = start + unit / views;
        let mut lane = 0usize;
        if unit < shape.samples {
            let (count, bits) = comptime![(plan.samples as u32, index_bits(plan.samples))];
            lane = shuffled(min(position, work.end - 1) as u32, work.shuffle_key, count, bits) as usize;
            let mut inputs = 0usize;
            #[unroll]
            for view in 0..views {
                let place = address(Cursor { base, lane, step: 0 }, comptime![plan.objectives[index].views[view]]);
                inputs = select(unit % views == view, place / QUAD, inputs);
            }
            for quad in 0..comptime![level(&network, 1)] {
                tile[row + quad] = quads[inputs + quad];
            }
        }
        sync_cube();
        forward(&*quads, parameters, tile, comptime![network.clone()], shape);
        if unit < shape.samples && unit % views < 1 {
            let mut given = Sequence::<f32>::new();
            #[unroll]
            for view in 0..views {
                let values = unpack(&*tile, row + comptime![view * shape.row + outputs_at], outputs);
                #[unroll]
                for output in 0..outputs {
                    given.push(values[output]);
                }
            }
            let results =
                run(memory, Cursor { base, lane, step: 0 }, given, comptime![plan.objectives[index].loss.clone()]);
            #[unroll]
            for view in 0..views {
                let (row, counts) = (row + comptime![view * shape.row], position < work.end);
                let leads = counts && comptime![view == 0];
                pack(tile, row + outputs_at, &results, counts, comptime![(view * outputs, outputs)]);
                pack(tile, row + extras_at, &results, leads, comptime![(views * outputs, extras)]);
                pack(tile, row + statistics_at, &results, leads, comptime![(views * outputs + extras, STATISTICS)]);
            }
        }
        sync_cube();
        let gradient = Gradient { start: address(own, comptime![plan.partials]) / QUAD, first_tile: start == first };
        let statistics = Gradient {
            start: address(own, comptime![plan.statistics]) / QUAD,
            first_tile: start == first && work.first == 1,
        };
        column_sums(quads, gradient, &*tile, comptime![(extras_at, extras, network.extras.start)], shape);
        column_sums(quads, statistics, &*tile, comptime![(statistics_at, STATISTICS, 0)], shape);
        backward(quads, parameters, gradient, tile, comptime![network.clone()], shape);
    }
}

/// Writes `span.1` of the values, from number `span.0` on, padded with zeros. Unless the sample counts, all are zero.
#[cube]
fn pack(tile: &mut [Quad], first: usize, values: &Sequence<f32>, counts: bool, #[comptime] span: (usize, usize)) {
    #[unroll]
    for quad in 0..comptime![span.1.div_ceil(QUAD)] {
        let mut packed = Quad::new(0.0);
        #[unroll]
        for index in 0..comptime![QUAD.min(span.1 - quad * QUAD)] {
            packed.insert(index, select(counts, values[comptime![span.0 + quad * QUAD + index]], 0.0));
        }
        tile[first + quad] = packed;
    }
}
