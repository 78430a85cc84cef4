//! The functions between a network's layers. Every backend, the Burn module, the files and ONNX follow this file, so a
//! new activation is a new variant here and nothing else.

use burn::tensor::Tensor;
use fdual_scalar::tensor::map;
use fdual_scalar::{Elementwise, Scalar};
use serde::{Deserialize, Serialize};

/// The function that each hidden unit applies to its sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    #[default]
    Tanh,
    /// max(x, 0)
    Relu,
    /// x above 0, and eˣ − 1 below it (Clevert et al. 2016).
    Elu,
    /// x / (1 + e⁻ˣ), which is also called swish (Elfwing et al. 2018).
    Silu,
}

impl Elementwise for Activation {
    #[inline(always)]
    fn value<S: Scalar>(self, x: S) -> S {
        /// An exponential must not overflow, since a GPU's fast math promises nothing of infinities.
        const MAX_EXPONENT: f64 = 80.0;
        match self {
            Self::Tanh => tanh(x),
            Self::Relu => x.max(0.0),
            Self::Elu => x.above(0.0).select(x, x.min(0.0).exp() - 1.0),
            Self::Silu => x * ((-x).min(MAX_EXPONENT).exp() + 1.0).recip(),
        }
    }

    #[inline(always)]
    fn slope_at_value<S: Scalar>(self, y: S) -> Option<S> {
        match self {
            Self::Tanh => Some((-y).mul_add(y, 1.0)),
            Self::Relu => Some(y.above(0.0).0),
            Self::Elu => Some((y + 1.0).min(1.0)),
            _ => None,
        }
    }
}

/// A rational function that is fitted for the least worst relative error on ±8, which is 1.5e-7 before rounding.
#[inline(always)]
fn tanh<S: Scalar>(x: S) -> S {
    let x = x.clip(-8.0, 8.0);
    let square = x * x;
    let mut numerator = S::from(1.147_514_6e-5);
    for coefficient in [2.955_811e-3, 0.129_303_57, 1.0] {
        numerator = numerator.mul_add(square, coefficient);
    }
    let mut denominator = S::from(2.473_243e-7);
    for coefficient in [2.393_153_6e-4, 0.023_835_8, 0.462_636_1, 1.0] {
        denominator = denominator.mul_add(square, coefficient);
    }
    x * numerator / denominator
}

impl Activation {
    pub const ALL: [Self; 4] = [Self::Tanh, Self::Relu, Self::Elu, Self::Silu];

    /// Its name in a config and in a file.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Applies it to each element of a tensor. Burn's own tanh is one kernel, where the formula would be twenty.
    pub fn forward<const D: usize>(self, values: Tensor<D>) -> Tensor<D> {
        if self == Self::Tanh { values.tanh() } else { map([values], |[x]| self.value(x)) }
    }

    /// The operator of ONNX's opset 13 that is this function, if there is one. Otherwise a graph spells the formula
    /// out.
    pub(crate) fn onnx_operator(self) -> Option<&'static str> {
        match self {
            Self::Tanh => Some("Tanh"),
            Self::Relu => Some("Relu"),
            Self::Elu => Some("Elu"),
            _ => None,
        }
    }
}
