//! A network as blocks of float16.
//!
//! A block is the square that a plane multiplies at once, and lies whole in memory. Offsets count quads of float16.

use crate::gpu::descent::ParameterAddresses;
use crate::gpu::quad::QUAD;
use crate::keyed::Keyed;
use crate::matrix_units::MatrixUnits;
use crate::memory::{Lifetime, Memory};
use crate::network::Network;
use crate::shape::Shape;

/// The largest patch of a gradient, which one plane sums at once. Its sums take about 100 registers of each unit.
const LARGEST_PATCH: Extent = Extent { down: 3, across: 4 };

/// Declares so many quads of float16, and returns their offset.
pub(super) fn declare_halves(memory: &mut Memory, name: &str, quads: usize) -> usize {
    memory.declare(name, Shape::row(2 * quads), Lifetime::Scratch).offset() / 2
}

/// The size of a rectangle of blocks or of patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Extent {
    pub down: usize,
    pub across: usize,
}

impl Extent {
    pub fn area(self) -> usize {
        self.down * self.across
    }

    /// How many of `part` it takes to cover this.
    fn cut_by(self, part: Self) -> Self {
        Self { down: self.down.div_ceil(part.down), across: self.across.div_ceil(part.across) }
    }
}

/// A layer's weights, rounded.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Copies {
    /// Where they lie as `[output block][input block][output][input]`.
    pub forward: usize,
    /// Where their transpose lies.
    pub backward: usize,
}

/// A network's weights, rounded to float16, and where its samples' values go in the stash.
///
/// In the stash, each block of rows has every layer's inputs, then the derivatives by every layer's sums, and then
/// whatever the hidden layers keep for the way back.
#[derive(Debug, Hash)]
pub struct Blocked {
    pub network: Keyed<Network>,
    /// The width of each level in blocks, from the inputs to the outputs. After the outputs come the derivatives by the
    /// extra parameters, so that these are summed as a bias's are.
    pub widths: Vec<usize>,
    pub(super) weights: Vec<Copies>,
}

/// The [`Blocked::widths`] of a network.
pub(super) fn block_widths(network: &Network, side: usize) -> Vec<usize> {
    let mut widths = network.widths();
    widths[network.layers.len()] += network.extras.len();
    widths.into_iter().map(|width| width.div_ceil(side)).collect()
}

impl Blocked {
    pub(super) fn new(memory: &mut Memory, network: &Keyed<Network>, hardware: MatrixUnits) -> Self {
        let widths = block_widths(network, hardware.side);
        let copies = |&[inputs, outputs]: &[usize; 2]| {
            let quads = inputs * outputs * hardware.block();
            Copies {
                forward: declare_halves(memory, "rounded weights", quads),
                backward: declare_halves(memory, "transposed rounded weights", quads),
            }
        };
        Self { network: network.clone(), weights: widths.array_windows().map(copies).collect(), widths }
    }

    pub(super) fn layers(&self) -> usize {
        self.weights.len()
    }

    /// The first block of a layer's inputs in the stash.
    pub(super) fn inputs_at(&self, layer: usize) -> usize {
        self.widths[..layer].iter().sum()
    }

    /// The first block of the derivatives by a layer's sums in the stash.
    pub(super) fn derivatives_at(&self, layer: usize) -> usize {
        self.inputs_at(self.layers()) + self.inputs_at(layer + 1) - self.widths[0]
    }

    /// The first block of what a hidden layer keeps in the stash.
    pub(super) fn kept_at(&self, layer: usize) -> usize {
        let earlier = if self.network.function.keeps_values() { self.inputs_at(layer + 1) - self.widths[0] } else { 0 };
        self.derivatives_at(self.layers()) + earlier
    }

    /// The blocks of one block of rows in the stash.
    pub(super) fn stash_width(&self) -> usize {
        self.kept_at(self.layers() - 1)
    }

    /// A layer's gradient in blocks. It has a row for each input, and then a block of rows that each hold the bias's.
    pub(super) fn gradient_blocks(&self, layer: usize) -> Extent {
        Extent { down: self.widths[layer] + 1, across: self.widths[layer + 1] }
    }

    /// The first block of a layer in a partial gradient.
    pub(super) fn gradient_at(&self, layer: usize) -> usize {
        (0..layer).map(|earlier| self.gradient_blocks(earlier).area()).sum()
    }

    /// How many patches a layer's gradient is cut into.
    pub(super) fn patches(&self, layer: usize) -> Extent {
        self.gradient_blocks(layer).cut_by(LARGEST_PATCH)
    }

    /// The blocks of each of those patches.
    pub(super) fn patch(&self, layer: usize) -> Extent {
        self.gradient_blocks(layer).cut_by(self.patches(layer))
    }

    /// How many patches the layers before `layer` have.
    pub(super) fn patches_before(&self, layer: usize) -> usize {
        (0..layer).map(|earlier| self.patches(earlier).area()).sum()
    }

    pub(super) fn all_patches(&self) -> usize {
        self.patches_before(self.layers())
    }

    /// Where each parameter has its gradient and its copies, for blocks with this side.
    pub(super) fn addresses(&self, side: usize) -> Vec<ParameterAddresses> {
        let area = side * side;
        // An entry of a matrix that starts at a quad, and has so many blocks in each row of blocks.
        let entry = |start: usize, blocks: usize, row: usize, column: usize| {
            start * QUAD + (row / side * blocks + column / side) * area + row % side * side + column % side
        };
        let mut addresses = Vec::new();
        for (number, layer) in self.network.layers.iter().enumerate() {
            let input_blocks = self.widths[number];
            let output_blocks = self.widths[number + 1];
            let gradient =
                |input: usize, output| self.gradient_at(number) * area + input * output_blocks * side + output;
            let Copies { forward, backward } = self.weights[number];
            for input in 0..layer.inputs {
                addresses.extend((0..layer.outputs).map(|output| ParameterAddresses {
                    parameter: layer.weight + input * layer.row + output,
                    gradient: gradient(input, output),
                    copies: Some([
                        entry(forward, input_blocks, output, input),
                        entry(backward, output_blocks, input, output),
                    ]),
                }));
            }
            let extras = if number + 1 == self.layers() { self.network.extras.clone() } else { 0..0 };
            for (output, parameter) in (layer.bias..layer.bias + layer.outputs).chain(extras).enumerate() {
                let gradient = gradient(input_blocks * side, output);
                addresses.push(ParameterAddresses { parameter, gradient, copies: None });
            }
        }
        addresses
    }
}
