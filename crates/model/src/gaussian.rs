//! The Gaussian policy.

use std::f64::consts::TAU;

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use fdual_scalar::tensor::{map, to_vec};
use fdual_scalar::{Scalar, sum};
use rand::Rng;

use crate::architecture::{Architecture, Nonlinearity};
use crate::network::Mlp;

/// A first policy is nearly the same in every state.
const LAST_LAYER_GAIN: f64 = 0.01;

/// ln π for one component of an action.
pub fn log_density<S: Scalar>(action: S, mean: S, log_std: S) -> S {
    -((action - mean) * (-log_std).exp()).square() * 0.5 - (log_std + TAU.ln() / 2.0)
}

/// ln π for a whole action.
pub fn log_prob<S: Scalar>(action: &[S], mean: &[S], log_std: &[S]) -> S {
    sum((0..action.len()).map(|index| log_density(action[index], mean[index], log_std[index])))
}

/// The entropy of one component of an action.
pub fn entropy<S: Scalar>(log_std: S) -> S {
    log_std + (1.0 + TAU.ln()) / 2.0
}

/// Independent normal components, whose deviations do not depend on the state.
///
/// Actions here are unclipped, in units where ±1 are the bounds; see [`bounded_action`](crate::bounded_action).
#[derive(Module, Debug)]
pub struct GaussianPolicy {
    pub mean: Mlp,
    pub log_std: Param<Tensor<1>>,
}

impl GaussianPolicy {
    /// A policy with tanh between its layers.
    pub fn new(
        observations: usize,
        hidden: &[usize],
        actions: usize,
        log_std: f64,
        rng: &mut impl Rng,
        device: &Device,
    ) -> Self {
        Self::of(&Architecture::new(observations, hidden, actions, Nonlinearity::default()), log_std, rng, device)
    }

    /// A policy whose mean is a network of this architecture.
    pub fn of(architecture: &Architecture, log_std: f64, rng: &mut impl Rng, device: &Device) -> Self {
        let mean = Mlp::of(architecture, LAST_LAYER_GAIN, rng, device);
        Self::from_parts(mean, &vec![log_std as f32; architecture.outputs()], device)
    }

    /// The parameters of its mean, and then its `log_std`.
    pub fn to_parameters(&self) -> Vec<f32> {
        let mut parameters = self.mean.to_parameters();
        parameters.extend(to_vec(self.log_std.val()));
        parameters
    }

    /// The inverse of [`GaussianPolicy::to_parameters`].
    pub fn from_parameters(architecture: &Architecture, mut parameters: &[f32], device: &Device) -> Self {
        let mean = Mlp::from_parameters(architecture, &mut parameters, device);
        Self::from_parts(mean, parameters, device)
    }

    pub fn from_parts(mean: Mlp, log_std: &[f32], device: &Device) -> Self {
        Self { mean, log_std: Param::from_data(log_std, device) }
    }

    /// ln π(a | s) as `[batch]`, from normalised observations and actions with one row for each sample.
    pub fn log_prob(&self, observations: Tensor<2>, actions: Tensor<2>) -> Tensor<1> {
        let log_std = self.log_std.val().unsqueeze::<2>().expand(actions.dims());
        let inputs = [actions, self.mean.forward(observations), log_std];
        map(inputs, |[action, mean, log_std]| log_density(action, mean, log_std)).sum_dim(1).squeeze_dim(1)
    }

    pub fn entropy(&self) -> Tensor<1> {
        map([self.log_std.val()], |[log_std]| entropy(log_std)).sum()
    }
}
