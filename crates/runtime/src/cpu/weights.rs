//! A network's weights in the further forms that its products take.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};

use super::memory::Floats;
use crate::bfloat::{Factor, Matrix, Role, Unit};
use crate::network::{Dense, INPUT_ALIGN, Network};
use crate::product::ROW_ALIGN;

/// A layer with fewer weights, or with fewer inputs or outputs, does not repay the rounding of its factors.
const LEAST_ROUNDED_WEIGHTS: usize = 2048;
const LEAST_ROUNDED_SIDE: usize = 16;
/// With more outputs, a sum along each row costs more than a product whose vectors are mostly padding.
const MOST_SUMMED_OUTPUTS: usize = 3;

/// The forms of one layer's weights.
pub(super) enum LayerWeights {
    /// A float32 layer. `transposed` is `[outputs][inputs]` with padded rows, and is empty unless the backward pass or
    /// [a few outputs](has_few_outputs) need it.
    Float32 { transposed: Floats },
    /// A bfloat16 layer, with its right factor for the forward pass and that for the backward pass.
    Rounded { unit: Unit, forward: Factor, transposed: Factor },
}

/// The forms of each layer's weights, which are made anew whenever the parameters have changed.
pub(super) struct Weights {
    pub layers: Vec<LayerWeights>,
    /// Whether the forms for the backward pass are made too.
    goes_back: bool,
}

/// Whether a layer is the last, and has so few outputs that each is best summed along the row of the layer before.
pub(super) fn has_few_outputs(network: &Network, index: usize) -> bool {
    index > 0 && index + 1 == network.layers.len() && network.outputs() <= MOST_SUMMED_OUTPUTS
}

/// Whether a layer is to have rounded factors. The last keeps all digits of its outputs.
pub(super) fn is_worth_rounding(network: &Network, index: usize) -> bool {
    let Dense { inputs, outputs, .. } = network.layers[index];
    index + 1 < network.layers.len()
        && inputs * outputs >= LEAST_ROUNDED_WEIGHTS
        && inputs.min(outputs) >= LEAST_ROUNDED_SIDE
}

impl Weights {
    /// With a `unit`, the larger layers multiply in bfloat16. They must be [updated](Weights::update) before any use.
    pub fn new(network: &Network, unit: Option<Unit>, goes_back: bool) -> Self {
        let of_layer = |(index, layer): (usize, &Dense)| match unit.filter(|_| is_worth_rounding(network, index)) {
            Some(unit) => LayerWeights::Rounded { unit, forward: Factor::default(), transposed: Factor::default() },
            None => {
                let is_wanted = (goes_back && index > 0) || has_few_outputs(network, index);
                let rows = if is_wanted { layer.outputs } else { 0 };
                LayerWeights::Float32 { transposed: Floats::zeros(rows * layer.inputs.next_multiple_of(ROW_ALIGN)) }
            }
        };
        Self { layers: network.layers.iter().enumerate().map(of_layer).collect(), goes_back }
    }

    pub fn update(&mut self, network: &Network, parameters: &[f32]) {
        for (index, (layer, own)) in network.layers.iter().zip(&mut self.layers).enumerate() {
            let values = &parameters[layer.weight..layer.bias];
            match own {
                LayerWeights::Float32 { transposed } if transposed.is_empty() => {}
                LayerWeights::Float32 { transposed } => {
                    dispatch!(Level::new(), simd => transpose(simd, layer, values, transposed))
                }
                LayerWeights::Rounded { unit, forward, transposed } => {
                    let matrix = Matrix { values, rows: layer.inputs, columns: layer.outputs, stride: layer.row };
                    unit.pack(matrix, Role::Right, forward);
                    if self.goes_back && index > 0 {
                        unit.pack(matrix, Role::RightTransposed, transposed);
                    }
                }
            }
        }
    }
}

/// Writes `weights` as `[outputs][inputs]`, in squares of four by four.
#[inline(always)]
fn transpose<S: Simd>(simd: S, layer: &Dense, weights: &[f32], transposed: &mut [f32]) {
    const SIDE: usize = INPUT_ALIGN;
    let row = layer.inputs.next_multiple_of(ROW_ALIGN);
    let used = &mut transposed[..layer.outputs * row];
    for (first_output, targets) in (0..).step_by(SIDE).zip(used.chunks_mut(SIDE * row)) {
        for (first_input, sources) in (0..).step_by(SIDE).zip(weights.chunks_exact(SIDE * layer.row)) {
            let mut lines = [f32x4::splat(simd, 0.0); SIDE];
            for (input, line) in lines.iter_mut().enumerate() {
                *line = f32x4::from_slice(simd, &sources[input * layer.row + first_output..][..SIDE]);
            }
            // Interleaving the two halves of the lines twice swaps rows and columns.
            for _ in 0..2 {
                let (first, second) = lines[0].interleave(lines[2]);
                let (third, fourth) = lines[1].interleave(lines[3]);
                lines = [first, second, third, fourth];
            }
            for (output, line) in lines.iter().enumerate() {
                if let Some(target) = targets.get_mut(output * row + first_input..output * row + first_input + SIDE) {
                    line.store_slice(target);
                }
            }
        }
    }
}
