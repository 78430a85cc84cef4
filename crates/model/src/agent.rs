//! Networks together with the scales of what goes in and comes out.

use burn::tensor::Tensor;
use fdual_scalar::Scalar;
use fdual_scalar::tensor::{map, to_vec};

use crate::gaussian::GaussianPolicy;
use crate::network::ValueNetwork;
use crate::normaliser::{Normaliser, per_column};

/// How a policy's action, for which ±1 are the bounds, becomes the task's.
#[derive(Clone, Copy)]
pub struct ActionScale<S> {
    /// The task's action for a policy's action of 0.
    pub centre: S,
    /// The task's units in one of the policy's.
    pub scale: S,
    /// The bounds, which are finite.
    pub low: S,
    pub high: S,
}

impl<S: Scalar> ActionScale<S> {
    /// Where a bound is infinite, the policy's units are the task's.
    pub fn of([low, high]: [f64; 2]) -> Self {
        let is_bounded = (high - low).is_finite();
        Self {
            centre: S::from(if is_bounded { low.midpoint(high) } else { 0.0 }),
            scale: S::from(if is_bounded { (high - low) / 2.0 } else { 1.0 }),
            low: S::from(low.max(f32::MIN.into())),
            high: S::from(high.min(f32::MAX.into())),
        }
    }

    fn apply(self, action: S) -> S {
        (action * self.scale + self.centre).max(self.low).min(self.high)
    }
}

impl ActionScale<f64> {
    /// The bounds in the policy's units. Where they are equal, both are 0.
    pub fn policy_range(self) -> [f64; 2] {
        [self.low, self.high].map(|bound| (bound - self.centre) / self.scale.max(f64::MIN_POSITIVE))
    }
}

/// Takes a policy's action, for which ±1 are the bounds, to the task's, and clips it there.
pub fn bounded_action<S: Scalar>(action: S, bounds: [f64; 2]) -> S {
    ActionScale::of(bounds).apply(action)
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
        let column = |field| per_column(&mean, self.action_scales(field));
        let centre = column(|scale| scale.centre);
        let scale = column(|scale| scale.scale);
        let low = column(|scale| scale.low);
        let high = column(|scale| scale.high);
        map([mean, centre, scale, low, high], |[mean, centre, scale, low, high]| {
            ActionScale { centre, scale, low, high }.apply(mean)
        })
    }

    /// One field of each action's [`ActionScale`].
    pub(crate) fn action_scales(&self, field: fn(ActionScale<f64>) -> f64) -> impl Iterator<Item = f64> {
        self.action_bounds.iter().map(move |&bounds| field(ActionScale::of(bounds)))
    }
}

/// A value network that takes a task's own observations: the critic's, where the task gives it others than the policy.
#[derive(Clone, Debug)]
pub struct Critic {
    pub value: ValueNetwork,
    pub normaliser: Normaliser,
    /// The moments of the discounted return, whose deviation is the unit of the network's values.
    pub returns: Normaliser,
}

impl Critic {
    /// Expected discounted returns in the task's own units: `[batch, observations]` to `[batch]`.
    pub fn evaluate(&self, observations: Tensor<2>) -> Tensor<1> {
        self.value.forward(self.normaliser.normalise(observations)) / self.returns.moments[0].scaled(1.0)
    }
}
