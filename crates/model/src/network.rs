//! Multilayer perceptrons.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Device, Tensor, TensorData};
use fdual_scalar::tensor::to_vec;
use rand::Rng;

use crate::orthogonal::orthogonal;

/// One layer's numbers, on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// `[inputs, outputs]`, by rows.
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Layer {
    pub fn inputs(&self) -> usize {
        self.weight.len() / self.bias.len()
    }

    fn orthogonal(inputs: usize, outputs: usize, gain: f64, rng: &mut impl Rng) -> Self {
        Self { weight: orthogonal(inputs, outputs, gain, rng), bias: vec![0.0; outputs] }
    }
}

/// Linear layers with tanh between them.
#[derive(Module, Debug)]
pub struct Mlp {
    pub layers: Vec<Linear>,
}

impl Mlp {
    /// `widths` runs from the input to the output. The same `rng` gives the same weights on every device.
    pub fn new(widths: &[usize], last_gain: f64, rng: &mut impl Rng, device: &Device) -> Self {
        let gain = |layer: usize| if layer + 2 == widths.len() { last_gain } else { std::f64::consts::SQRT_2 };
        let layer = |(index, pair): (usize, &[usize])| Layer::orthogonal(pair[0], pair[1], gain(index), rng);
        Self::from_layers(widths.windows(2).enumerate().map(layer).collect(), device)
    }

    pub fn from_layers(layers: Vec<Layer>, device: &Device) -> Self {
        let linear = |layer: Layer| {
            let shape = [layer.inputs(), layer.bias.len()];
            Linear {
                weight: Param::from_data(TensorData::new(layer.weight, shape), device),
                bias: Some(Param::from_data(layer.bias.as_slice(), device)),
            }
        };
        Self { layers: layers.into_iter().map(linear).collect() }
    }

    /// From the input to the output.
    pub fn widths(&self) -> Vec<usize> {
        let shapes = self.layers.iter().map(|layer| layer.weight.dims());
        shapes.clone().take(1).map(|shape| shape[0]).chain(shapes.map(|shape| shape[1])).collect()
    }

    pub fn to_layers(&self) -> Vec<Layer> {
        let layer = |linear: &Linear| Layer {
            weight: to_vec(linear.weight.val()),
            bias: linear.bias.as_ref().map_or_else(|| vec![0.0; linear.weight.dims()[1]], |bias| to_vec(bias.val())),
        };
        self.layers.iter().map(layer).collect()
    }

    /// `[batch, inputs]` to `[batch, outputs]`.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let layers = self.layers.iter().enumerate();
        layers.fold(inputs, |values, (index, layer)| layer.forward(if index == 0 { values } else { values.tanh() }))
    }
}

/// V(s).
#[derive(Module, Debug)]
pub struct ValueNetwork {
    pub network: Mlp,
}

impl ValueNetwork {
    pub fn new(observations: usize, hidden: &[usize], rng: &mut impl Rng, device: &Device) -> Self {
        Self { network: Mlp::new(&[&[observations], hidden, &[1]].concat(), 1.0, rng, device) }
    }

    /// From normalised observations `[batch, observations]` to `[batch]`.
    pub fn forward(&self, observations: Tensor<2>) -> Tensor<1> {
        self.network.forward(observations).squeeze_dim(1)
    }
}
