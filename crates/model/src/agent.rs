//! Networks together with the scales of what goes in and comes out.

use burn::tensor::Tensor;
use fdual_scalar::Scalar;
use fdual_scalar::tensor::{map, to_vec};

use crate::gaussian::GaussianPolicy;
use crate::network::ValueNetwork;
use crate::normaliser::{Normaliser, per_column};

/// The centre and half the width of bounds. Where one is infinite, the policy's units are the task's.
fn centre_and_scale([low, high]: [f64; 2]) -> (f64, f64) {
    if (high - low).is_finite() { (low.midpoint(high), (high - low) / 2.0) } else { (0.0, 1.0) }
}

fn rescale<S: Scalar>(action: S, [centre, scale, low, high]: [S; 4]) -> S {
    (action * scale + centre).max(low).min(high)
}

/// The centre, the scale, and finite bounds.
pub(crate) fn action_constants(bounds: [f64; 2]) -> [f64; 4] {
    let ((centre, scale), largest) = (centre_and_scale(bounds), f64::from(f32::MAX));
    [centre, scale, bounds[0].max(-largest), bounds[1].min(largest)]
}

/// Takes a policy's action, for which ±1 are the bounds, to the task's, and clips it there.
pub fn bounded_action<S: Scalar>(action: S, bounds: [f64; 2]) -> S {
    rescale(action, action_constants(bounds).map(S::from))
}

/// A policy that takes a task's own observations and gives its own actions.
#[derive(Clone, Debug)]
pub struct Actor {
    pub policy: GaussianPolicy,
    pub normaliser: Normaliser,
    /// `[low, high]` for each component.
    pub action_bounds: Vec<[f64; 2]>,
}

impl Actor {
    /// [`Actor::act`] for one observation.
    ///
    /// # Panics
    /// If the observation's size is not the policy's.
    pub fn act_on(&self, observation: &[f32]) -> Vec<f32> {
        let device = self.policy.log_std.val().device();
        to_vec(self.act(Tensor::<1>::from_floats(observation, &device).unsqueeze()))
    }

    /// The mean action within its bounds: `[batch, observations]` to `[batch, actions]`.
    pub fn act(&self, observations: Tensor<2>) -> Tensor<2> {
        let mean = self.policy.mean.forward(self.normaliser.normalise(observations));
        let column = |index: usize| per_column(&mean, self.action_bounds.iter().map(|&b| action_constants(b)[index]));
        let [centre, scale, low, high] = [0, 1, 2, 3].map(column);
        map([mean, centre, scale, low, high], |[mean, constants @ ..]| rescale(mean, constants))
    }
}

/// A value network that takes a task's own observations.
#[derive(Clone, Debug)]
pub struct Critic {
    pub value: ValueNetwork,
    pub normaliser: Normaliser,
    /// Of the discounted return, whose deviation is the unit of the network's values.
    pub returns: Normaliser,
}

impl Critic {
    /// Expected discounted returns in the task's own units: `[batch, observations]` to `[batch]`.
    pub fn evaluate(&self, observations: Tensor<2>) -> Tensor<1> {
        self.value.forward(self.normaliser.normalise(observations)) / self.returns.moments[0].scaled(1.0)
    }
}
