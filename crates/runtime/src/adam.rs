//! Adam (Kingma & Ba 2015) with clipping of the gradient's norm.

use fdual_scalar::Scalar;

const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-5;

/// The part of a step of Adam that depends on how many steps came before.
#[derive(Clone, Copy, Debug)]
pub struct AdamSchedule<S> {
    /// The learning rate, with the first moment's correction for its bias.
    pub(crate) step_size: S,
    /// The factor that corrects the root of the second moment for its bias.
    pub(crate) correction: S,
}

impl AdamSchedule<f32> {
    /// The schedule of update number `count`, counted from 1.
    pub fn new(learning_rate: f64, count: u64) -> Self {
        let warmed = |decay: f64| 1.0 - decay.powf(count as f64);
        let step_size = learning_rate / warmed(FIRST_DECAY);
        Self { step_size: step_size as f32, correction: warmed(SECOND_DECAY).sqrt().recip() as f32 }
    }
}

/// One parameter, with the running means of its gradient and of that gradient's square.
#[derive(Clone, Copy)]
pub(crate) struct AdamState<S> {
    pub parameter: S,
    pub first_moment: S,
    pub second_moment: S,
}

impl<S: Scalar> AdamState<S> {
    #[inline(always)]
    pub fn after_step(self, gradient: S, AdamSchedule { step_size, correction }: AdamSchedule<S>) -> Self {
        let first_moment = self.first_moment * FIRST_DECAY + gradient * (1.0 - FIRST_DECAY);
        let second_moment = self.second_moment * SECOND_DECAY + gradient * gradient * (1.0 - SECOND_DECAY);
        let parameter = self.parameter - step_size * first_moment / (second_moment.sqrt() * correction + EPSILON);
        Self { parameter, first_moment, second_moment }
    }
}

/// The factor that brings a gradient's norm within `limit`.
pub(crate) fn clip_factor<S: Scalar>(norm: S, limit: S) -> S {
    limit / norm.max(limit)
}
