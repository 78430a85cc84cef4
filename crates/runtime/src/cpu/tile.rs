//! A network's forward and backward pass over a tile of samples.

use fdual_scalar::lanes::LANES;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x4};

use super::memory::{Floats, SharedFloats};
use super::normalise::{go_back_through_norm, standardise};
use super::row_sums::dots;
use super::weights::{LayerWeights, Weights, has_few_outputs};
use crate::bfloat::{Factor, Matrix, Role, Rounded};
use crate::layer_function::LayerFunction;
use crate::network::{Dense, INPUT_ALIGN, Network};
use crate::place::Strides;
use crate::product::{Left, Merge, Product, ROW_ALIGN};

/// A layer with at most so many outputs would fill too little of a vector, so its gradient is summed transposed.
const NARROW: usize = ROW_ALIGN / 2;

/// How many samples' sums along their rows run side by side. A tile has room for a multiple of this.
const SUMMED_TOGETHER: usize = 4;

/// The inputs of a tile, or the outputs of one layer, with a row for each sample.
struct Level {
    /// Going backward, the loss's derivatives by the layer's sums replace these.
    values: Floats,
    /// The padded length of a row.
    row: usize,
    /// What the [`LayerFunction`] keeps for each unit, if anything.
    kept: Floats,
    /// The factor that each sample's centred sums were multiplied by, in a normalised layer.
    scales: Vec<f32>,
}

impl Level {
    /// Sets each of its units to the unit's bias, plus the product of a row of `inputs` with one of `transposed`.
    fn sum_along_rows(&mut self, inputs: &Self, samples: usize, transposed: &[f32], bias: &[f32]) {
        let outputs = self.values.chunks_exact_mut(SUMMED_TOGETHER * self.row);
        let groups = outputs.zip(inputs.values.chunks_exact(SUMMED_TOGETHER * inputs.row));
        dispatch!(fearless_simd::Level::new(), simd => {
            for (outputs, rows) in groups.take(samples.div_ceil(SUMMED_TOGETHER)) {
                for (unit, bias) in bias.iter().enumerate() {
                    let sums: [f32; SUMMED_TOGETHER] = dots(simd, rows, &transposed[unit * inputs.row..][..inputs.row]);
                    for (sample, sum) in sums.into_iter().enumerate() {
                        outputs[sample * self.row + unit] = sum + bias;
                    }
                }
            }
        });
    }

    /// Replaces a hidden layer's sums by its outputs, and keeps what the way back needs.
    fn activate(&mut self, samples: usize, layer: &Dense, function: &LayerFunction) {
        let values = &mut self.values[..samples * self.row];
        if let Some(epsilon) = function.epsilon {
            standardise(values, layer, epsilon, &mut self.scales);
            self.kept[..values.len()].copy_from_slice(values);
            function.on_cpu.apply(values);
        } else if function.keeps_values() {
            function.on_cpu.apply_with_slopes(values, &mut self.kept);
        } else {
            function.on_cpu.apply(values);
        }
    }

    /// Replaces a hidden layer's outputs by the slopes of its formula.
    fn take_slopes(&mut self, samples: usize, function: &LayerFunction) {
        let values = &mut self.values[..samples * self.row];
        if function.normalises() {
            function.on_cpu.slopes_at_inputs(&self.kept, values);
        } else if function.keeps_values() {
            values.copy_from_slice(&self.kept[..values.len()]);
        } else {
            function.on_cpu.slopes_at_values(values);
        }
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
        assert!(capacity.is_multiple_of(SUMMED_TOGETHER));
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
        // A row is a few small vectors, which take less time to copy than a call of `memcpy` does.
        dispatch!(fearless_simd::Level::new(), simd => {
            for (target, &lane) in self.inputs(lanes.len()).zip(lanes) {
                let source = memory.slice(inputs.address(lane as usize, step), target.len());
                for (target, source) in target.chunks_exact_mut(INPUT_ALIGN).zip(source.chunks_exact(INPUT_ALIGN)) {
                    f32x4::from_slice(simd, source).store_slice(target);
                }
            }
        });
    }

    pub fn forward(&mut self, network: &Network, parameters: &[f32], weights: &Weights) {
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
            product.multiply(&mut outputs.values, Merge::Biased(bias));
            if !is_last {
                outputs.activate(self.samples, layer, &network.function);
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
        let merge = if is_first { Merge::Replace } else { Merge::Add };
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
        product.sum_of_rows().multiply(biases, merge);
        if index == 0 || layer.outputs > NARROW {
            return product.multiply(weights, merge);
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
        transposed.multiply(&mut self.narrow, Merge::Replace);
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
        inputs.take_slopes(self.samples, function);
        product.multiply(&mut inputs.values, Merge::Multiply);
        if function.normalises() {
            let normalised = &inputs.kept[..self.samples * inputs.row];
            go_back_through_norm(&mut inputs.values, normalised, &network.layers[index - 1], &inputs.scales);
        }
    }
}
