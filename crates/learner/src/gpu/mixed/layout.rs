//! Where the float16 data lie, and how the work is cut up.
//!
//! A block is the square that a plane multiplies at once, and lies whole in memory. Offsets count quads of float16.

use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::Client;

use super::gradient::all_patches;
use crate::gpu::descent::{Partials, Route, fits_one_cube};
use crate::gpu::minibatch::Loss;
use crate::gpu::quad::QUAD;
use crate::gpu::{MAX_CUBES, RESERVED_BYTES, UNITS};
use crate::memory::Allocator;
use crate::network::{Network, ROW_ALIGN};
use crate::routine::Keyed;
use crate::work::{Fit, Objective};

const MIN_TILE: usize = 16;
const MAX_TILE: usize = 64;
/// Minibatches are cut into at least so many tiles, where they are long enough.
const SPREAD_TILES: usize = 128;
/// The planes that one network's gradient is spread over, and the most and the shortest parts that this may take.
const GRADIENT_PLANES: usize = 768;
const MAX_PARTS: usize = 64;
const MIN_PART_ROWS: usize = 64;
/// A minibatch whose stash would take more floats than this is left to the float32 kernels, which need none.
const MAX_STASH: usize = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixUnits {
    /// Of a block.
    pub side: usize,
    /// The fewest and the most units that a plane may have.
    pub plane: [usize; 2],
    shared_bytes: usize,
}

impl MatrixUnits {
    pub fn of(client: &Client) -> Option<Self> {
        let (properties, [half, single]) = (client.properties(), [FloatKind::F16, FloatKind::F32].map(ElemType::Float));
        let usable = properties.features.matmul.cmma.iter().filter(|shape| {
            let square = shape.m == shape.n && shape.n == shape.k && [8, ROW_ALIGN].contains(&(shape.m as usize));
            square && [shape.a_type, shape.b_type, shape.cd_type] == [half, half, single]
        });
        let hardware = &properties.hardware;
        Some(Self {
            side: usable.map(|shape| shape.m as usize).max()?,
            plane: [hardware.plane_size_min, hardware.plane_size_max].map(|units| units as usize),
            shared_bytes: hardware.max_shared_memory_size,
        })
    }

    /// The quads of a block.
    pub fn block(self) -> usize {
        self.side * self.side / QUAD
    }
}

/// Takes so many quads of float16, and returns their offset.
fn take(memory: &mut Allocator, quads: usize) -> usize {
    memory.list(2 * quads).offset / 2
}

/// A network's weights, rounded to float16.
#[derive(Debug, Hash)]
pub struct Blocked {
    pub network: Keyed<Network>,
    /// The width of each level in blocks, from the inputs to the outputs. After the outputs come the derivatives by the
    /// extra parameters, so that these are summed as a bias's are.
    pub widths: Vec<usize>,
    /// For each layer, its weights as `[output block][input block][output][input]`, and then their transpose.
    pub weights: Vec<[usize; 2]>,
}

fn widths(network: &Network, side: usize) -> Vec<usize> {
    let mut widths = network.widths();
    widths[network.layers.len()] += network.extras.len();
    widths.into_iter().map(|width| width.div_ceil(side)).collect()
}

impl Blocked {
    /// In the stash, each block of rows has every layer's inputs, and then the derivatives by every layer's outputs.
    pub fn inputs_at(&self, layer: usize) -> usize {
        self.widths[..layer].iter().sum()
    }

    pub fn deltas_at(&self, layer: usize) -> usize {
        self.inputs_at(self.weights.len()) + self.inputs_at(layer + 1) - self.widths[0]
    }

    pub fn stash_width(&self) -> usize {
        self.deltas_at(self.weights.len())
    }

    /// In a partial gradient, counted in blocks. A layer has a row for each input, and then a block of rows that each
    /// hold the bias's gradient.
    pub fn gradient_at(&self, layer: usize) -> usize {
        self.widths.windows(2).take(layer).map(|pair| (pair[0] + 1) * pair[1]).sum()
    }
}

/// A tile in shared memory has a row for each sample, in which even and odd levels take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub hardware: MatrixUnits,
    pub samples: usize,
    pub units: usize,
    /// Quads for each sample. Two spare ones put neighbouring samples in different banks.
    pub row: usize,
    pub odd_levels: usize,
    /// Quads of float32, through which each plane's sums reach its units.
    pub staging: usize,
}

/// Both networks of a fit.
#[derive(Debug, Hash)]
pub struct Networks {
    pub hardware: MatrixUnits,
    pub blocked: [Keyed<Blocked>; 2],
}

impl Tiling {
    /// The largest tile of at most `most` samples that fits. `widths` are those of the wider network.
    pub fn new(hardware: MatrixUnits, widths: &[usize], most: usize, units: usize) -> Option<Self> {
        let MatrixUnits { side, plane, shared_bytes } = hardware;
        let widest = |parity| widths.iter().skip(parity).step_by(2).max().unwrap_or(&0) * side / QUAD;
        let (row, units) = (widest(0) + widest(1) + 2, units.max(plane[1]));
        let of_samples = |samples: usize| {
            let staging = (units / plane[0] * hardware.block()).max(samples * widths[widths.len() - 1] * side / QUAD);
            let fits = 8 * samples * row + 16 * staging + RESERVED_BYTES <= shared_bytes;
            fits.then_some(Self { hardware, samples, units, row, odd_levels: widest(0), staging })
        };
        (side.ilog2()..=most.max(side).ilog2()).rev().find_map(|power| of_samples(1 << power))
    }

    /// For work that is all network.
    pub fn spread(hardware: MatrixUnits, widths: &[usize], samples: usize) -> Option<Self> {
        let wide = widths[1..].iter().any(|width| width * hardware.side > 128);
        let units = if wide { UNITS } else { UNITS / 2 };
        Self::new(hardware, widths, (samples / SPREAD_TILES).clamp(MIN_TILE, MAX_TILE), units)
    }

    pub fn level(self, level: usize) -> usize {
        level % 2 * self.odd_levels
    }
}

impl Networks {
    /// There are none if the fit is too large for these kernels.
    pub fn new(memory: &mut Allocator, fit: &Fit, hardware: MatrixUnits) -> Option<Self> {
        let actor = widths(&fit.objectives[0].network, hardware.side);
        let tiling = Tiling::spread(hardware, &actor, fit.largest_minibatch)?;
        let stash = 2 * fit.largest_minibatch * actor.iter().sum::<usize>() * hardware.side;
        if fit.largest_minibatch.div_ceil(tiling.samples) > MAX_CUBES || stash > MAX_STASH {
            return None;
        }
        let blocked = fit.objectives.each_ref().map(|Objective { network, .. }| {
            let widths = widths(network, hardware.side);
            let copies = |pair: &[usize]| [(); 2].map(|()| take(memory, pair[0] * pair[1] * hardware.block()));
            Keyed::new(Blocked { network: network.clone(), weights: widths.windows(2).map(copies).collect(), widths })
        });
        Some(Self { hardware, blocked })
    }
}

/// What the kernels of a fit are compiled for.
#[derive(Debug, Hash)]
pub struct Plan {
    pub networks: Networks,
    pub losses: [Keyed<Loss>; 2],
    pub tiling: Tiling,
    pub tiles: usize,
    /// Whether each tile is a part of its own, whose cube also sums its gradient. That saves a launch.
    pub fused: bool,
    /// In blocks of rows. Rows past the last tile stay zero.
    pub part_length: usize,
    pub stashes: [usize; 2],
    pub partials: Partials,
    /// A block of ones, which stands in for a bias's input.
    pub ones: usize,
}

impl Plan {
    pub fn new(memory: &mut Allocator, fit: &Fit, losses: [Keyed<Loss>; 2], networks: Networks) -> Keyed<Self> {
        let (hardware, actor) = (networks.hardware, &networks.blocked[0]);
        let tiling = Tiling::spread(hardware, &actor.widths, fit.largest_minibatch).expect("the networks fit");
        let tiles = fit.largest_minibatch.div_ceil(tiling.samples);
        let rows = tiles * tiling.samples;
        let fused = tiles <= MAX_PARTS && fits_one_cube(tiles, fit.width);
        let spread_parts = (GRADIENT_PLANES / all_patches(actor)).min(rows / MIN_PART_ROWS).clamp(1, MAX_PARTS);
        let parts = if fused { tiles } else { spread_parts };
        let part_length = (rows / hardware.side).div_ceil(parts);
        let stashes = [0, 1]
            .map(|index| take(memory, parts * part_length * networks.blocked[index].stash_width() * hardware.block()));
        let place = memory.rows(2, parts, actor.gradient_at(actor.weights.len()) * hardware.block() * QUAD);
        let (partials, ones) = (Partials { place, parts }, take(memory, hardware.block()));
        Keyed::new(Self { networks, losses, tiling, tiles, fused, part_length, stashes, partials, ones })
    }

    /// The block of ones, as the offset and the floats to write there.
    pub fn constants(&self) -> (usize, Vec<f32>) {
        (2 * self.ones, vec![f32::from_bits(0x3c00_3c00); 2 * self.networks.hardware.block()])
    }

    pub fn routes(&self, index: usize) -> Vec<Route> {
        let (blocked, side, mut routes) = (&self.networks.blocked[index], self.networks.hardware.side, Vec::new());
        let (network, area) = (&blocked.network, side * side);
        for (number, layer) in network.layers.iter().enumerate() {
            let [from, to] = [blocked.widths[number], blocked.widths[number + 1]];
            let gradient = |input: usize, output| blocked.gradient_at(number) * area + input * to * side + output;
            let spot = |start: usize, blocks: usize, major: usize, minor: usize| {
                start * QUAD + (major / side * blocks + minor / side) * area + major % side * side + minor % side
            };
            let [forward, backward] = blocked.weights[number];
            for (input, output) in (0..layer.inputs).flat_map(|input| (0..layer.outputs).map(move |to| (input, to))) {
                routes.push(Route {
                    parameter: layer.weight + input * layer.row + output,
                    gradient: gradient(input, output),
                    copies: Some([spot(forward, from, output, input), spot(backward, to, input, output)]),
                });
            }
            let extras = if number + 1 == network.layers.len() { network.extras.clone() } else { 0..0 };
            for (output, parameter) in (layer.bias..layer.bias + layer.outputs).chain(extras).enumerate() {
                routes.push(Route { parameter, gradient: gradient(from * side, output), copies: None });
            }
        }
        routes
    }
}
