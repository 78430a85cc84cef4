//! How a fit on matrix units is cut up. Offsets count quads of float16.

use super::blocked::{Blocked, block_widths, declare_halves};
use crate::fit::Fit;
use crate::gpu::descent::{ParameterAddresses, Partials, fits_one_cube};
use crate::gpu::limits::{MAX_CUBES, RESERVED_BYTES, UNITS};
use crate::gpu::minibatch::FittedObjective;
use crate::gpu::quad::QUAD;
use crate::keyed::Keyed;
use crate::matrix_units::MatrixUnits;
use crate::memory::Memory;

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

/// A tile in shared memory has a row for each sample, in which even and odd levels take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub hardware: MatrixUnits,
    pub samples: usize,
    pub units: usize,
    /// The quads of a row. Two spare ones put neighbouring samples in different banks.
    pub row: usize,
    /// Where in a row the odd levels start.
    pub odd_levels: usize,
    /// Quads of float32, through which each plane's sums reach its units.
    pub staging: usize,
}

impl Tiling {
    /// The largest tile of at most `most` samples that fits every one of some networks, given their
    /// [`Blocked::widths`].
    pub fn new(hardware: MatrixUnits, networks: &[&[usize]], most: usize, units: usize) -> Option<Self> {
        let MatrixUnits { side, smallest_plane, largest_plane, shared_bytes } = hardware;
        let quads = |blocks: Option<&usize>| blocks.unwrap_or(&0) * side / QUAD;
        let widest = |parity| quads(networks.iter().flat_map(|widths| widths.iter().skip(parity).step_by(2)).max());
        let widest_outputs = quads(networks.iter().filter_map(|widths| widths.last()).max());
        let row = widest(0) + widest(1) + 2;
        let units = units.max(largest_plane);
        let of_samples = |samples: usize| {
            let staging = (units / smallest_plane * hardware.block()).max(samples * widest_outputs);
            let fits = 8 * samples * row + 16 * staging + RESERVED_BYTES <= shared_bytes;
            fits.then_some(Self { hardware, samples, units, row, odd_levels: widest(0), staging })
        };
        (side.ilog2()..=most.max(side).ilog2()).rev().find_map(|power| of_samples(1 << power))
    }

    /// The tiling for so many samples, in work that is all network.
    pub fn spread(hardware: MatrixUnits, networks: &[&[usize]], samples: usize) -> Option<Self> {
        let wide = networks.iter().flat_map(|widths| &widths[1..]).any(|width| width * hardware.side > 128);
        let units = if wide { UNITS } else { UNITS / 2 };
        Self::new(hardware, networks, (samples / SPREAD_TILES).clamp(MIN_TILE, MAX_TILE), units)
    }

    /// Where in a row a level starts. Level 0 is the inputs.
    pub fn level(self, level: usize) -> usize {
        level % 2 * self.odd_levels
    }
}

/// The networks of a fit.
#[derive(Debug, Hash)]
pub struct Networks {
    pub hardware: MatrixUnits,
    pub blocked: Vec<Keyed<Blocked>>,
    /// The tiling of a minibatch.
    pub tiling: Tiling,
}

impl Networks {
    /// Declares the networks' float16 copies, unless the fit is too large for these kernels.
    pub fn new(memory: &mut Memory, fit: &Fit, hardware: MatrixUnits) -> Option<Self> {
        let minibatch = fit.options.largest_minibatch;
        let networks = fit.objectives.iter().map(|objective| &objective.network);
        let widths: Vec<Vec<usize>> = networks.clone().map(|network| block_widths(network, hardware.side)).collect();
        let tiling = Tiling::spread(hardware, &widths.iter().map(Vec::as_slice).collect::<Vec<_>>(), minibatch)?;
        // Each unit has two or three values of float16 in the stash.
        let keeps_values = networks.clone().any(|network| network.function.keeps_values());
        let units = widths.iter().flatten().sum::<usize>() * hardware.side;
        let stash = minibatch * units * (2 + usize::from(keeps_values)) / 2;
        if minibatch.div_ceil(tiling.samples) > MAX_CUBES || stash > MAX_STASH {
            return None;
        }
        let blocked = networks.map(|network| Keyed::new(Blocked::new(memory, network, hardware))).collect();
        Some(Self { hardware, blocked, tiling })
    }

    /// The patches of the network whose gradient has the most.
    pub(super) fn most_patches(&self) -> usize {
        self.blocked.iter().map(|blocked| blocked.all_patches()).max().unwrap_or(1)
    }
}

/// A fit on matrix units, as its kernels are compiled for it.
#[derive(Debug, Hash)]
pub struct MixedFit {
    pub networks: Networks,
    pub objectives: Vec<Keyed<FittedObjective>>,
    pub tiles: usize,
    /// Whether each tile is a part of its own, whose cube also sums its gradient. That saves a launch.
    pub fused: bool,
    /// The blocks of rows in a part. Rows past the last tile stay zero.
    pub part_length: usize,
    /// Where each network's stash starts.
    pub stashes: Vec<usize>,
    pub partials: Partials,
    /// Where a block of ones lies, which stands in for a bias's input.
    pub ones: usize,
}

impl MixedFit {
    pub fn new(
        memory: &mut Memory,
        fit: &Fit,
        objectives: Vec<Keyed<FittedObjective>>,
        networks: Networks,
    ) -> Keyed<Self> {
        let Networks { hardware, tiling, .. } = networks;
        let tiles = fit.options.largest_minibatch.div_ceil(tiling.samples);
        let rows = tiles * tiling.samples;
        let fused = tiles <= MAX_PARTS && fits_one_cube(tiles, fit.largest_network());
        let spread_parts = (GRADIENT_PLANES / networks.most_patches()).min(rows / MIN_PART_ROWS).clamp(1, MAX_PARTS);
        let parts = if fused { tiles } else { spread_parts };
        let part_length = (rows / hardware.side).div_ceil(parts);
        let stash = |blocked: &Keyed<Blocked>| {
            declare_halves(memory, "stash", parts * part_length * blocked.stash_width() * hardware.block())
        };
        let stashes = networks.blocked.iter().map(stash).collect();
        let gradient_floats =
            |blocked: &Keyed<Blocked>| blocked.gradient_at(blocked.layers()) * hardware.block() * QUAD;
        let partials = Partials::new(memory, parts, networks.blocked.iter().map(gradient_floats));
        let ones = declare_halves(memory, "ones", hardware.block());
        Keyed::new(Self { networks, objectives, tiles, fused, part_length, stashes, partials, ones })
    }

    /// The floats whose bits are a block of float16 ones.
    pub fn block_of_ones(&self) -> Vec<f32> {
        vec![f32::from_bits(0x3c00_3c00); 2 * self.networks.hardware.block()]
    }

    /// The addresses of the parameters of the objective with this number.
    pub fn addresses(&self, index: usize) -> Vec<ParameterAddresses> {
        self.networks.blocked[index].addresses(self.networks.hardware.side)
    }
}
