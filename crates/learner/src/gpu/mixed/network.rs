//! A network's forward and backward pass over a tile of samples. Each plane takes a few blocks of a layer's outputs.
//!
//! Which plane takes a block does not change its sums, so the rollout and the fit get the same bits.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::layout::{Blocked, MatrixUnits, Tiling};
use super::plane::Plane;
use crate::gpu::quad::{QUAD, Quad, gather, unpack};
use crate::gpu::routine::{Cursor, address, remainder};
use crate::routine::Keyed;
use crate::work::Forward;

pub type Halves<H> = Vector<H, Const<QUAD>>;

/// The largest float16.
const LARGEST: f32 = 65_504.0;
/// Past this, a float32 tanh is 1. The exponential must not overflow, since fast math promises nothing of infinities.
const TANH_RANGE: f32 = 10.0;

/// Where an agent's data start, and which plane is at work on them.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Origin {
    /// In floats.
    pub base: usize,
    /// Of this tile's rows, in quads of float16.
    pub stash: usize,
    pub plane: Plane,
}

/// One layer's product, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Product {
    tiling: Tiling,
    weights: usize,
    /// These two are in blocks.
    inner: usize,
    columns: usize,
    /// Where in a row of the tile its inputs are, and where its outputs go.
    from: usize,
    to: usize,
    finish: Finish,
    /// The width of the stash, and the block in it that the outputs go to.
    stash: Option<[usize; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Finish {
    /// Adds the bias at this offset, and takes the tanh.
    Tanh(usize),
    /// Leaves the sums in the staging area, with a row for each sample.
    Outputs,
    /// Goes back through the tanh whose outputs are at this block of the stash.
    ThroughTanh(usize),
}

impl Product {
    fn forward(blocked: &Blocked, layer: usize, tiling: Tiling, stashes: bool) -> Self {
        let (network, last) = (&blocked.network, layer + 1 == blocked.weights.len());
        Self {
            tiling,
            weights: blocked.weights[layer][0],
            inner: blocked.widths[layer],
            columns: blocked.widths[layer + 1],
            from: tiling.level(layer),
            to: tiling.level(layer + 1),
            finish: if last { Finish::Outputs } else { Finish::Tanh(network.offset + network.layers[layer].bias) },
            stash: stashes.then(|| [blocked.stash_width(), blocked.inputs_at(layer + 1)]),
        }
    }

    fn backward(blocked: &Blocked, layer: usize, tiling: Tiling) -> Self {
        Self {
            tiling,
            weights: blocked.weights[layer][1],
            inner: blocked.widths[layer + 1],
            columns: blocked.widths[layer],
            from: tiling.level(layer + 1),
            to: tiling.level(layer),
            finish: Finish::ThroughTanh(blocked.inputs_at(layer)),
            stash: Some([blocked.stash_width(), blocked.deltas_at(layer - 1)]),
        }
    }

    /// The blocks that a plane takes at once, down and across: as many as still leave work for every plane. This depends
    /// only on the outputs' shape, so going backward a unit meets the values that it stashed itself.
    fn patch(self) -> (usize, usize) {
        let Tiling { hardware, samples, units, .. } = self.tiling;
        let rows = samples / hardware.side;
        let busy = |&(down, across): &(usize, usize)| {
            let patches = rows / down * self.columns.div_ceil(across);
            across <= self.columns && patches * hardware.plane[1] >= units
        };
        [(2, 4), (2, 2), (1, 4), (1, 2)].into_iter().find(busy).unwrap_or((1, 1))
    }
}

/// Sums for `count` blocks.
#[cube]
pub(super) fn zeros(#[comptime] count: usize, #[comptime] side: usize) -> Sequence<Matrix<f32>> {
    let mut sums = Sequence::new();
    #[unroll]
    for _ in 0..count {
        sums.push(Matrix::<f32>::from_value(MatrixIdent::Accumulator, side, side, side, MatrixLayout::Undefined, 0.0));
    }
    sums
}

/// The factor that starts at quad `first`, with `stride` values from one of its rows or columns to the next.
#[cube]
pub(super) fn factor<H: Float>(
    values: &[Halves<H>],
    first: usize,
    #[comptime] stride: usize,
    #[comptime] kind: (MatrixIdent, MatrixLayout, usize),
) -> Matrix<H> {
    let (ident, layout, side) = comptime![kind];
    // SAFETY: it is loaded at once.
    let mut matrix = unsafe { Matrix::<H>::uninitialized(ident, side, side, side, layout) };
    cmma::load(&mut matrix, &values[first..first + 1], comptime![stride as u32]);
    matrix
}

/// Where a quad of a tile's row is stashed, counting from block `span[1]` of a stash that is `span[0]` blocks wide.
#[cube]
pub(super) fn stashed(
    origin: Origin,
    row: usize,
    quad: usize,
    #[comptime] span: [usize; 2],
    #[comptime] hardware: MatrixUnits,
) -> usize {
    let (side, across) = comptime![(hardware.side, hardware.side / QUAD)];
    let block = row / side * comptime![span[0]] + comptime![span[1]] + quad / across;
    origin.stash + block * comptime![hardware.block()] + row % side * across + quad % across
}

/// Keeps an outlier's derivative finite, and a NaN as it is.
#[cube]
pub(super) fn saturated<H: Float>(mut values: Quad) -> Halves<H> {
    #[unroll]
    for index in 0..QUAD {
        let value = values.extract(index);
        values.insert(index, select(value > LARGEST, LARGEST, select(value < -LARGEST, -LARGEST, value)));
    }
    Halves::<H>::cast_from(values)
}

/// The inputs must be in the tile and visible to all units. The last layer's sums end in `staging`.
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
    #[comptime] stashes: bool,
) {
    #[unroll]
    for layer in 0..comptime![blocked.weights.len()] {
        multiply(quads, halves, tile, staging, origin, comptime![Product::forward(&blocked, layer, tiling, stashes)]);
        sync_cube();
    }
}

/// The derivatives by the outputs must be in the tile.
#[cube]
pub(super) fn backward<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    #[comptime] blocked: Keyed<Blocked>,
    #[comptime] tiling: Tiling,
) {
    #[unroll]
    for countdown in 1..comptime![blocked.weights.len()] {
        sync_cube();
        let product = comptime![Product::backward(&blocked, blocked.weights.len() - countdown, tiling)];
        multiply(quads, halves, tile, staging, origin, product);
    }
}

#[cube]
fn multiply<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    #[comptime] product: Product,
) {
    let (tiling, hardware) = comptime![(product.tiling, product.tiling.hardware)];
    let (side, (down, across)) = comptime![(hardware.side, product.patch())];
    let groups = comptime![product.columns.div_ceil(across)];
    let patches = comptime![tiling.samples / side / down * groups];
    // Idle planes pass the barriers too, since lavapipe takes a plane's barrier for the whole cube's.
    for first in range_stepped(0, patches, tiling.units / origin.plane.units) {
        let patch = first + origin.plane.number;
        let busy = comptime![patches % (tiling.units / hardware.plane[0]) == 0] || patch < patches;
        let (first_row, first_column) = (patch / groups * comptime![down * side], remainder(patch, groups) * across);
        let sums = zeros(comptime![down * across], side);
        if busy {
            add_products(&*halves, &*tile, origin, &sums, (first_row, first_column), product);
        }
        #[unroll]
        for index in 0..comptime![down * across] {
            let (row, column) =
                (first_row + comptime![index / across * side], first_column + comptime![index % across]);
            let wanted = busy && (comptime![product.columns.is_multiple_of(across)] || column < product.columns);
            finish(quads, halves, tile, staging, origin, &sums[index], (row, column), wanted, product);
        }
    }
}

/// Columns past the last repeat it.
#[cube]
fn add_products<H: Float>(
    halves: &[Halves<H>],
    tile: &[Halves<H>],
    origin: Origin,
    sums: &Sequence<Matrix<f32>>,
    corner: (usize, usize),
    #[comptime] product: Product,
) {
    let (tiling, (down, across)) = comptime![(product.tiling, product.patch())];
    let (side, block) = comptime![(tiling.hardware.side, tiling.hardware.block())];
    let (first_row, first_column) = corner;
    #[unroll(product.inner <= 4)]
    for inner in 0..product.inner {
        let mut inputs = Sequence::<Matrix<H>>::new();
        #[unroll]
        for row in 0..down {
            let first = (first_row + row * side) * tiling.row + product.from + inner * comptime![side / QUAD];
            let kind = comptime![(MatrixIdent::A, MatrixLayout::RowMajor, side)];
            inputs.push(factor(tile, first, comptime![tiling.row * QUAD], kind));
        }
        #[unroll]
        for column in 0..across {
            let number = min(first_column + column, comptime![product.columns - 1]) * product.inner + inner;
            let kind = comptime![(MatrixIdent::B, MatrixLayout::ColMajor, side)];
            let weights = factor(halves, origin.base / 2 + product.weights + number * block, side, kind);
            #[unroll]
            for row in 0..down {
                let sum = &sums[comptime![row * across + column]];
                cmma::execute(&inputs[row], &weights, sum, sum);
            }
        }
    }
}

/// `corner` is the block's first row in the tile, and its column in blocks.
#[cube]
#[expect(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
fn finish<H: Float>(
    quads: &[Quad],
    halves: &mut [Halves<H>],
    tile: &mut [Halves<H>],
    staging: &mut [Quad],
    origin: Origin,
    sums: &Matrix<f32>,
    corner: (usize, usize),
    wanted: bool,
    #[comptime] product: Product,
) {
    let (tiling, hardware) = comptime![(product.tiling, product.tiling.hardware)];
    let (side, across, block) = comptime![(hardware.side, hardware.side / QUAD, hardware.block())];
    let (first_row, column) = corner;
    if comptime![product.finish == Finish::Outputs] {
        let (first, stride) = ((first_row * product.columns + column) * across, comptime![product.columns * side]);
        if wanted {
            cmma::store(&mut staging[first..first + 1], sums, comptime![stride as u32], MatrixLayout::RowMajor);
        }
    } else {
        let own = origin.plane.number * block;
        cmma::store(&mut staging[own..own + 1], sums, comptime![side as u32], MatrixLayout::RowMajor);
        sync_plane();
        #[unroll]
        for pass in 0..comptime![block.div_ceil(hardware.plane[0])] {
            let index = pass * origin.plane.units + UNIT_POS as usize % origin.plane.units;
            if wanted && (comptime![(pass + 1) * hardware.plane[1] <= block] || index < block) {
                let (row, quad) = (first_row + index / across, column * across + index % across);
                let result = activate(quads, &*halves, origin, staging[own + index], (row, quad), product);
                tile[row * tiling.row + product.to + quad] = result;
                if comptime![product.stash.is_some()] {
                    halves[stashed(origin, row, quad, comptime![product.stash.unwrap_or_default()], hardware)] = result;
                }
            }
        }
        sync_plane();
    }
}

#[cube]
fn activate<H: Float>(
    quads: &[Quad],
    halves: &[Halves<H>],
    origin: Origin,
    sums: Quad,
    spot: (usize, usize),
    #[comptime] product: Product,
) -> Halves<H> {
    let (row, quad) = spot;
    let one = Quad::new(1.0);
    match comptime![product.finish] {
        Finish::Tanh(bias) => {
            let biased = sums + quads[(origin.base + bias) / QUAD + quad];
            let argument = clamp(biased, Quad::new(-TANH_RANGE), Quad::new(TANH_RANGE));
            Halves::<H>::cast_from(one - Quad::new(2.0) / ((argument + argument).exp() + one))
        }
        Finish::ThroughTanh(block) => {
            let span = comptime![[product.stash.unwrap_or_default()[0], block]];
            let output = Quad::cast_from(halves[stashed(origin, row, quad, span, comptime![product.tiling.hardware])]);
            saturated::<H>(sums * (one - output * output))
        }
        Finish::Outputs => Halves::<H>::cast_from(sums),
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
    let last = comptime![blocked.network.layers[blocked.weights.len() - 1]];
    let sums = unpack(staging, row * comptime![blocked.widths[blocked.weights.len()] * side / QUAD], last.outputs);
    #[unroll]
    for index in 0..last.outputs {
        outputs.push(sums[index] + memory[base + comptime![blocked.network.offset + last.bias + index]]);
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
    #[comptime] plan: (Forward, Keyed<Blocked>, Tiling),
) {
    let (stage, blocked, tiling) = comptime![plan];
    let (unit, side) = (UNIT_POS as usize, comptime![tiling.hardware.side]);
    let inputs = comptime![blocked.network.inputs().div_ceil(QUAD)];
    if has_lane {
        let first = address(at, stage.inputs);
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
            memory[address(at, stage.outputs) + index] = outputs[index];
        }
    }
}
