//! What a network is, apart from its weights.

use std::fmt;

use crate::activation::Activation;

/// What each hidden layer of a network does with its sums.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nonlinearity {
    pub activation: Activation,
    /// Whether a sample's sums are first brought to a mean of 0 and a variance of 1 over the layer's units. This is
    /// layer normalisation (Ba et al. 2016), with no learnt gain or offset.
    pub normalise: bool,
}

impl Nonlinearity {
    /// A normalised layer adds this to its variance.
    pub const EPSILON: f32 = 1e-5;
}

/// The description of a multilayer perceptron, which every backend follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    /// The number of inputs, then the width of each hidden layer, and then the number of outputs.
    pub widths: Vec<usize>,
    pub nonlinearity: Nonlinearity,
}

impl Architecture {
    pub fn new(inputs: usize, hidden: &[usize], outputs: usize, nonlinearity: Nonlinearity) -> Self {
        Self { widths: [&[inputs], hidden, &[outputs]].concat(), nonlinearity }
    }

    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    /// The width of each hidden layer.
    pub fn hidden(&self) -> &[usize] {
        &self.widths[1..self.widths.len() - 1]
    }

    pub fn outputs(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }
}

/// Prints as in `normalised relu layers of [17, 64, 6] units`.
impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let normalised = if self.nonlinearity.normalise { "normalised " } else { "" };
        write!(formatter, "{normalised}{} layers of {:?} units", self.nonlinearity.activation.name(), self.widths)
    }
}
