//! A network's forward and backward pass over a tile of samples.

use fdual_scalar::lanes::LANES;
use fearless_simd::dispatch;

use super::memory::{Floats, SharedFloats};
use super::normalise::{go_back_through_norm, standardise};
use super::row_sums::dot;
use super::weights::{LayerWeights, Weights, has_few_outputs};
use crate::bfloat::{Factor, Matrix, Role, Rounded};
use crate::network::{Dense, Network};
use crate::place::Strides;
use crate::product::{Left, Output, Product, ROW_ALIGN};

/// A layer with at most so many outputs would fill too little of a vector, so its gradient is summed transposed.
const NARROW: usize = ROW_ALIGN / 2;

/// The inputs of a tile, or the outputs of one layer, with a row for each sample.
struct Level {
    /// Going backward, the loss's derivatives by the layer's sums replace these.
    values: Floats,
    /// The padded length of a row.
    row: usize,
    /// What the [`LayerFunction`](crate::LayerFunction) keeps for each unit, if anything.
    kept: Floats,
    /// The factor that each sample's centred sums were multiplied by, in a normalised layer.
    scales: Vec<f32>,
}

impl Level {
    /// Sets each of its units to the unit's bias, plus the product of a row of `inputs` with one of `transposed`.
    fn sum_along_rows(&mut self, inputs: &Self, samples: usize, transposed: &[f32], bias: &[f32]) {
        let rows = self.values.chunks_exact_mut(self.row).zip(inputs.values.chunks_exact(inputs.row)).take(samples);
        dispatch!(fearless_simd::Level::new(), simd => {
            for (outputs, row) in rows {
                for ((output, weights), bias) in outputs.iter_mut().zip(transposed.chunks_exact(inputs.row)).zip(bias) {
                    *output = dot(simd, row, weights) + bias;
                }
            }
        });
    }

    fn matrix(&self, samples: usize, units: usize) -> Matrix<'_> {
        Matrix { values: &self.values, rows: samples, columns: units, stride: self.row }
    }
}

/// The samples that go through a network together.
pub(super) struct Tile {
    samples: usize,
    levels: Vec<Level>,
    /// A narrow layer's gradient, as `[outputs][inputs]`.
    narrow: Floats,
    /// Room for the rounded factors of one product.
    left: Factor,
    right: Factor,
}

impl Tile {
    pub fn new(network: &Network, capacity: usize) -> Self {
        let level = |row: usize, is_hidden: bool| {
            let kept_rows = if is_hidden && network.function.keeps_values() { capacity } else { 0 };
            let kept = Floats::zeros(kept_rows * row);
            Level { values: Floats::zeros(capacity * row), row, kept, scales: vec![0.0; kept_rows] }
        };
        let mut levels = vec![level(Network::padded_inputs(network.inputs()), false)];
        for (index, layer) in network.layers.iter().enumerate() {
            levels.push(level(layer.row, index + 1 < network.layers.len()));
        }
        let longest_row = network.layers.iter().map(|layer| layer.row).max().unwrap_or(0);
        Self {
            samples: 0,
            levels,
            narrow: Floats::zeros(NARROW * longest_row),
            left: Factor::default(),
            right: Factor::default(),
        }
    }

    /// The padded rows of inputs for so many new samples.
    pub fn inputs(&mut self, samples: usize) -> impl Iterator<Item = &mut [f32]> {
        let Level { values, row, .. } = &mut self.levels[0];
        self.samples = samples;
        values.chunks_exact_mut(*row).take(samples)
    }

    /// A sample's padded row of outputs.
    pub fn outputs(&self, sample: usize) -> &[f32] {
        let Level { values, row, .. } = &self.levels[self.levels.len() - 1];
        &values[sample * row..][..*row]
    }

    pub fn gather(&mut self, memory: SharedFloats, inputs: Strides, lanes: &[u32], step: usize) {
        for (target, &lane) in self.inputs(lanes.len()).zip(lanes) {
            target.copy_from_slice(memory.slice(inputs.address(lane as usize, step), target.len()));
        }
    }

    pub fn forward(&mut self, network: &Network, parameters: &[f32], weights: &Weights) {
        let function = &network.function;
        for (index, layer) in network.layers.iter().enumerate() {
            let [inputs, outputs] = &mut self.levels[index..=index + 1] else { unreachable!("these are two levels") };
            let bias = &parameters[layer.bias..];
            let rounded = match &weights.layers[index] {
                LayerWeights::Float32 { transposed } if has_few_outputs(network, index) => {
                    return outputs.sum_along_rows(inputs, self.samples, transposed, &bias[..layer.outputs]);
                }
                LayerWeights::Float32 { .. } => None,
                &LayerWeights::Rounded { unit, ref forward, .. } => {
                    unit.pack(inputs.matrix(self.samples, layer.inputs), Role::Left, &mut self.left);
                    Some(Rounded { unit, left: &self.left, right: forward })
                }
            };
            let is_last = index + 1 == network.layers.len();
            let product = Product {
                rows: self.samples,
                inner: layer.inputs,
                columns: layer.row,
                // Only the last layer's padding is sure to be zero already.
                used_columns: if is_last { layer.outputs } else { layer.row },
                left: Left { values: &inputs.values, row_stride: inputs.row, inner_stride: 1 },
                right: &parameters[layer.weight..],
                rounded,
            };
            if is_last {
                product.finish_with(Output::Biased { values: &mut outputs.values, bias });
            } else if let Some(epsilon) = function.epsilon {
                let sums = &mut outputs.kept[..self.samples * layer.row];
                product.finish_with(Output::Biased { values: sums, bias });
                standardise(sums, layer, epsilon, &mut outputs.scales);
                function.on_cpu.apply(sums, &mut outputs.values);
            } else {
                function.on_cpu.forward(&product, bias, &mut outputs.values, &mut outputs.kept);
            }
        }
    }

    /// One output of the block of samples from `first` on. Lanes past the last sample repeat it.
    pub fn output(&self, first: usize, index: usize) -> [f32; LANES] {
        let Level { values, row, .. } = &self.levels[self.levels.len() - 1];
        let values: &[f32] = values;
        std::array::from_fn(|lane| values[(first + lane).min(self.samples - 1) * row + index])
    }

    /// Replaces an output of the samples from `first` on by the loss's derivatives with respect to it.
    pub fn set_output_derivatives(&mut self, first: usize, index: usize, derivatives: &[f32]) {
        let Level { values, row, .. } = self.levels.last_mut().expect("a network has outputs");
        let values: &mut [f32] = values;
        for (lane, &derivative) in derivatives.iter().enumerate() {
            values[(first + lane) * *row + index] = derivative;
        }
    }

    /// Adds the layers' gradient to `gradient`, or with `is_first` replaces what is there.
    pub fn backward(&mut self, network: &Network, weights: &Weights, gradient: &mut [f32], is_first: bool) {
        for index in (0..network.layers.len()).rev() {
            self.sum_gradient(index, &network.layers[index], &weights.layers[index], gradient, is_first);
            if index > 0 {
                self.go_back(network, index, &weights.layers[index]);
            }
        }
    }

    /// The gradient of one layer's weights and biases.
    fn sum_gradient(&mut self, index: usize, layer: &Dense, form: &LayerWeights, gradient: &mut [f32], is_first: bool) {
        let output = if is_first { Output::Replace } else { Output::Add };
        let inputs = &self.levels[index];
        let derivatives = &self.levels[index + 1].values;
        let rounded = match *form {
            LayerWeights::Float32 { .. } => None,
            LayerWeights::Rounded { unit, .. } => {
                unit.pack(inputs.matrix(self.samples, layer.inputs), Role::LeftTransposed, &mut self.left);
                unit.pack(self.levels[index + 1].matrix(self.samples, layer.outputs), Role::Right, &mut self.right);
                Some(Rounded { unit, left: &self.left, right: &self.right })
            }
        };
        let (weights, biases) = gradient[layer.weight..].split_at_mut(layer.bias - layer.weight);
        let product = Product {
            rows: layer.inputs,
            inner: self.samples,
            columns: layer.row,
            used_columns: layer.row,
            left: Left { values: &inputs.values, row_stride: 1, inner_stride: inputs.row },
            right: derivatives,
            rounded,
        };
        product.sum_rows(output(biases));
        if index == 0 || layer.outputs > NARROW {
            return product.finish_with(output(weights));
        }
        let left = Left { values: derivatives, row_stride: 1, inner_stride: layer.row };
        let transposed = Product {
            rows: layer.outputs,
            columns: inputs.row,
            used_columns: inputs.row,
            left,
            right: &inputs.values,
            ..product
        };
        transposed.finish_with(Output::Replace(&mut self.narrow));
        for (column, sums) in self.narrow.chunks_exact(inputs.row).take(layer.outputs).enumerate() {
            for (targets, sum) in weights.chunks_exact_mut(layer.row).zip(&sums[..layer.inputs]) {
                targets[column] = if is_first { *sum } else { sum + targets[column] };
            }
        }
    }

    /// Replaces the inputs of a layer by the loss's derivatives by the sums of the layer before it.
    fn go_back(&mut self, network: &Network, index: usize, weights: &LayerWeights) {
        let function = &network.function;
        let [inputs, derivatives] = &mut self.levels[index..=index + 1] else { unreachable!("these are two levels") };
        let outputs = network.layers[index].outputs;
        let (transposed, rounded) = match *weights {
            LayerWeights::Float32 { ref transposed } => (&transposed[..], None),
            LayerWeights::Rounded { unit, ref transposed, .. } => {
                unit.pack(derivatives.matrix(self.samples, outputs), Role::Left, &mut self.left);
                (&[][..], Some(Rounded { unit, left: &self.left, right: transposed }))
            }
        };
        let product = Product {
            rows: self.samples,
            inner: outputs,
            columns: inputs.row,
            used_columns: inputs.row,
            left: Left { values: &derivatives.values, row_stride: derivatives.row, inner_stride: 1 },
            right: transposed,
            rounded,
        };
        if !function.normalises() {
            return function.on_cpu.backward(&product, &mut inputs.values, &inputs.kept);
        }
        let normalised = &inputs.kept[..self.samples * inputs.row];
        product.finish_with(Output::Replace(&mut inputs.values));
        function.on_cpu.scale_by_slopes(normalised, &mut inputs.values);
        go_back_through_norm(&mut inputs.values, normalised, &network.layers[index - 1], &inputs.scales);
    }
}
