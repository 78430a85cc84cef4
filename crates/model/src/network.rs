//! Multilayer perceptrons, as Burn modules.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Device, Tensor, TensorData};
use fdual_scalar::tensor::to_vec;
use rand::Rng;

use crate::architecture::{Architecture, Nonlinearity};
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

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }
}

/// Linear layers with a [`Nonlinearity`] between them.
#[derive(Module, Debug)]
pub struct Mlp {
    pub layers: Vec<Linear>,
    #[module(skip)]
    pub nonlinearity: Nonlinearity,
}

impl Mlp {
    /// A network with tanh between its layers, as [`Mlp::of`] starts it. `widths` runs from the input to the output.
    pub fn new(widths: &[usize], last_gain: f64, rng: &mut impl Rng, device: &Device) -> Self {
        Self::of(&Architecture { widths: widths.into(), nonlinearity: Nonlinearity::default() }, last_gain, rng, device)
    }

    /// A network with orthogonal weights and no biases. The same `rng` gives the same weights on every device.
    pub fn of(architecture: &Architecture, last_gain: f64, rng: &mut impl Rng, device: &Device) -> Self {
        let mut layers = Vec::new();
        for (index, &[inputs, outputs]) in architecture.widths.array_windows().enumerate() {
            let gain = if index == architecture.hidden().len() { last_gain } else { std::f64::consts::SQRT_2 };
            layers.push(Layer { weight: orthogonal(inputs, outputs, gain, rng), bias: vec![0.0; outputs] });
        }
        Self::from_layers(layers, architecture.nonlinearity, device)
    }

    pub fn from_layers(layers: Vec<Layer>, nonlinearity: Nonlinearity, device: &Device) -> Self {
        let linear = |layer: Layer| {
            let shape = [layer.inputs(), layer.outputs()];
            Linear {
                weight: Param::from_data(TensorData::new(layer.weight, shape), device),
                bias: Some(Param::from_data(layer.bias.as_slice(), device)),
            }
        };
        Self { layers: layers.into_iter().map(linear).collect(), nonlinearity }
    }

    /// The inverse of [`Mlp::to_parameters`]. It takes its parameters off the front of `parameters`.
    ///
    /// # Panics
    /// If there are too few.
    pub fn from_parameters(architecture: &Architecture, parameters: &mut &[f32], device: &Device) -> Self {
        let mut take = |count| parameters.split_off(..count).expect("each parameter has a value").to_vec();
        let layer = |&[inputs, outputs]: &[usize; 2]| Layer { weight: take(inputs * outputs), bias: take(outputs) };
        Self::from_layers(architecture.widths.array_windows().map(layer).collect(), architecture.nonlinearity, device)
    }

    /// The number of inputs, and then each layer's number of outputs.
    pub fn widths(&self) -> Vec<usize> {
        let shapes = self.layers.iter().map(|layer| layer.weight.dims());
        let inputs = shapes.clone().take(1).map(|[inputs, _]| inputs);
        inputs.chain(shapes.map(|[_, outputs]| outputs)).collect()
    }

    pub fn architecture(&self) -> Architecture {
        Architecture { widths: self.widths(), nonlinearity: self.nonlinearity }
    }

    pub fn to_layers(&self) -> Vec<Layer> {
        let layer = |linear: &Linear| Layer {
            weight: to_vec(linear.weight.val()),
            bias: linear.bias.as_ref().map_or_else(|| vec![0.0; linear.weight.dims()[1]], |bias| to_vec(bias.val())),
        };
        self.layers.iter().map(layer).collect()
    }

    /// Each layer's weights by rows and then its biases, in one list.
    pub fn to_parameters(&self) -> Vec<f32> {
        self.to_layers().into_iter().flat_map(|layer| [layer.weight, layer.bias]).collect::<Vec<_>>().concat()
    }

    /// Takes `[batch, inputs]` to `[batch, outputs]`.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let mut values = inputs;
        for (index, layer) in self.layers.iter().enumerate() {
            if index > 0 {
                let sums = if self.nonlinearity.normalise { standardised(values) } else { values };
                values = self.nonlinearity.activation.forward(sums);
            }
            values = layer.forward(values);
        }
        values
    }
}

/// Gives each row a mean of 0 and a variance of 1.
fn standardised(rows: Tensor<2>) -> Tensor<2> {
    let centred = rows.clone() - rows.mean_dim(1);
    let variance = (centred.clone() * centred.clone()).mean_dim(1);
    centred / (variance + Nonlinearity::EPSILON).sqrt()
}

/// The network that estimates a state's value, V(s).
#[derive(Module, Debug)]
pub struct ValueNetwork {
    pub network: Mlp,
}

impl ValueNetwork {
    /// A network with tanh between its layers.
    pub fn new(observations: usize, hidden: &[usize], rng: &mut impl Rng, device: &Device) -> Self {
        Self::of(&Architecture::new(observations, hidden, 1, Nonlinearity::default()), rng, device)
    }

    /// A network of any architecture that has one output.
    pub fn of(architecture: &Architecture, rng: &mut impl Rng, device: &Device) -> Self {
        Self { network: Mlp::of(architecture, 1.0, rng, device) }
    }

    /// Takes normalised observations `[batch, observations]` to their values `[batch]`.
    pub fn forward(&self, observations: Tensor<2>) -> Tensor<1> {
        self.network.forward(observations).squeeze_dim(1)
    }
}
