//! A network's forward and backward pass over a tile of samples.

use fdual_scalar::lanes::LANES;

use super::matmul::{Finish, Left, Product};
use super::memory::{Floats, Memory};
use crate::memory::Place;
use crate::network::{Dense, INPUT_ALIGN, Network, ROW_ALIGN};

/// A layer with at most so many outputs would fill too little of a vector, so its gradient is summed transposed.
const NARROW: usize = ROW_ALIGN / 2;

/// The inputs and each layer's outputs, with a row for each sample. Going backward, gradients replace them in place.
pub(crate) struct Tile {
    samples: usize,
    /// Each with the length of its rows.
    levels: Vec<(Floats, usize)>,
    /// A narrow layer's gradient, as `[outputs][inputs]`.
    narrow: Floats,
}

impl Tile {
    pub fn new(network: &Network, capacity: usize) -> Self {
        let rows = [network.inputs().next_multiple_of(INPUT_ALIGN)]
            .into_iter()
            .chain(network.layers.iter().map(|layer| layer.row));
        let narrow = Floats::zeros(NARROW * network.layers.iter().map(|layer| layer.row).max().unwrap_or(0));
        Self { samples: 0, levels: rows.map(|row| (Floats::zeros(capacity * row), row)).collect(), narrow }
    }

    /// The padded rows of inputs for so many new samples.
    pub fn inputs(&mut self, samples: usize) -> impl Iterator<Item = &mut [f32]> {
        let (values, row) = &mut self.levels[0];
        self.samples = samples;
        values.chunks_exact_mut(*row).take(samples)
    }

    /// A sample's padded row of outputs.
    pub fn outputs(&self, sample: usize) -> &[f32] {
        let (values, row) = &self.levels[self.levels.len() - 1];
        &values[sample * row..][..*row]
    }

    pub(super) fn gather(&mut self, memory: Memory, inputs: Place, lanes: &[u32], step: usize) {
        for (target, &lane) in self.inputs(lanes.len()).zip(lanes) {
            target.copy_from_slice(memory.slice(inputs.address(lane as usize, step), target.len()));
        }
    }

    pub fn forward(&mut self, network: &Network, parameters: &[f32]) {
        for (index, layer) in network.layers.iter().enumerate() {
            let [(inputs, row), (outputs, _)] = &mut self.levels[index..=index + 1] else { unreachable!("two levels") };
            let bias = &parameters[layer.bias..];
            Product {
                rows: self.samples,
                inner: layer.inputs,
                columns: layer.row,
                left: Left { values: inputs, row_stride: *row, inner_stride: 1 },
                right: &parameters[layer.weight..],
                finish: if index + 1 == network.layers.len() { Finish::Bias(bias) } else { Finish::Tanh(bias) },
            }
            .write_to(outputs);
        }
    }

    /// One output of the block of samples from `first` on. Lanes past the last sample repeat it.
    pub fn output(&self, first: usize, index: usize) -> [f32; LANES] {
        let (values, row) = &self.levels[self.levels.len() - 1];
        std::array::from_fn(|lane| values[(first + lane).min(self.samples - 1) * row + index])
    }

    /// Replaces an output by the loss's derivative with respect to it.
    pub fn set_output_gradient(&mut self, first: usize, index: usize, gradients: &[f32]) {
        let (values, row) = self.levels.last_mut().expect("a network has outputs");
        for (lane, &gradient) in gradients.iter().enumerate() {
            values[(first + lane) * *row + index] = gradient;
        }
    }

    /// Adds the layers' gradient to `gradient`, or with `first_tile` replaces what is there.
    pub(super) fn backward(
        &mut self,
        network: &Network,
        transposed: &Transposed,
        gradient: &mut [f32],
        first_tile: bool,
    ) {
        let finish = if first_tile { Finish::Replace } else { Finish::Add };
        for (index, layer) in network.layers.iter().enumerate().rev() {
            let [(inputs, row), (deltas, _)] = &mut self.levels[index..=index + 1] else { unreachable!("two levels") };
            let left = Left { values: inputs, row_stride: 1, inner_stride: *row };
            let weights =
                Product { rows: layer.inputs, inner: self.samples, columns: layer.row, left, right: deltas, finish };
            if index > 0 && layer.outputs <= NARROW {
                let left = Left { values: deltas, row_stride: 1, inner_stride: layer.row };
                Product { rows: layer.outputs, columns: *row, left, right: inputs, finish: Finish::Replace, ..weights }
                    .write_to(&mut self.narrow);
                for (output, sums) in self.narrow.chunks_exact(*row).take(layer.outputs).enumerate() {
                    for (targets, sum) in gradient[layer.weight..layer.bias].chunks_exact_mut(layer.row).zip(sums) {
                        targets[output] = if first_tile { *sum } else { sum + targets[output] };
                    }
                }
            } else {
                weights.write_to(&mut gradient[layer.weight..]);
            }
            weights.sum_rows(&mut gradient[layer.bias..]);
            if index > 0 {
                let left = Left { values: deltas, row_stride: layer.row, inner_stride: 1 };
                let (right, finish) = (&transposed.0[index - 1], Finish::ThroughTanh);
                Product { rows: self.samples, inner: layer.outputs, columns: *row, left, right, finish }
                    .write_to(inputs);
            }
        }
    }
}

/// The weights of each layer but the first, as `[outputs][inputs]` with padded rows.
pub(super) struct Transposed(Vec<Floats>);

impl Transposed {
    pub fn new(network: &Network) -> Self {
        let size = |layer: &Dense| layer.outputs * layer.inputs.next_multiple_of(ROW_ALIGN);
        Self(network.layers[1..].iter().map(|layer| Floats::zeros(size(layer))).collect())
    }

    pub fn update(&mut self, network: &Network, parameters: &[f32]) {
        for (layer, transposed) in network.layers[1..].iter().zip(&mut self.0) {
            let (weights, row) = (&parameters[layer.weight..layer.bias], layer.inputs.next_multiple_of(ROW_ALIGN));
            // Four rows at a time, so that each store is a whole small vector.
            for (quad, rows) in weights.chunks_exact(INPUT_ALIGN * layer.row).enumerate() {
                for (output, target) in transposed.chunks_exact_mut(row).take(layer.outputs).enumerate() {
                    let column: [f32; INPUT_ALIGN] = std::array::from_fn(|input| rows[input * layer.row + output]);
                    target[quad * INPUT_ALIGN..][..INPUT_ALIGN].copy_from_slice(&column);
                }
            }
        }
    }
}
