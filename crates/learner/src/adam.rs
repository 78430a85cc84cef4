//! Adam (Kingma & Ba 2015) with clipping of the gradient's norm.

use fdual_scalar::Scalar;

const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-5;

/// The step size and the second moment's bias correction for update number `count` ≥ 1.
pub(crate) fn schedule(learning_rate: f64, count: u64) -> [f32; 2] {
    let warmed = |decay: f64| 1.0 - decay.powf(count as f64);
    [learning_rate / warmed(FIRST_DECAY), warmed(SECOND_DECAY).sqrt().recip()].map(|value| value as f32)
}

/// The factor that brings a gradient's norm within `limit`.
pub(crate) fn clip_factor<S: Scalar>(norm: S, limit: S) -> S {
    limit / norm.max(limit)
}

/// The next `[parameter, first moment, second moment]`.
#[inline(always)]
pub(crate) fn step<S: Scalar>([parameter, first, second]: [S; 3], gradient: S, [size, correction]: [S; 2]) -> [S; 3] {
    let first = first * FIRST_DECAY + gradient * (1.0 - FIRST_DECAY);
    let second = second * SECOND_DECAY + gradient * gradient * (1.0 - SECOND_DECAY);
    [parameter - size * first / (second.sqrt() * correction + EPSILON), first, second]
}
