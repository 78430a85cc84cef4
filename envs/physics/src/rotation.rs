//! Quaternions `[w, x, y, z]`, and the rotation vectors that they correspond to.

use std::f64::consts::FRAC_PI_2;

use fdual_scalar::{Scalar, sum};

use crate::algebra::Vec3;

pub(crate) fn product<S: Scalar>([a, ax, ay, az]: [S; 4], [b, bx, by, bz]: [S; 4]) -> [S; 4] {
    let left = Vec3([ax, ay, az]);
    let right = Vec3([bx, by, bz]);
    let Vec3([x, y, z]) = right * a + left * b + left.cross(right);
    [a * b - left.dot(right), x, y, z]
}

pub(crate) fn conjugate<S: Scalar>([w, x, y, z]: [S; 4]) -> [S; 4] {
    [w, -x, -y, -z]
}

pub(crate) fn normalised<S: Scalar>(quaternion: [S; 4]) -> [S; 4] {
    let scale = sum(quaternion.map(S::square)).sqrt().recip();
    quaternion.map(|value| value * scale)
}

/// The unit quaternion of `start` turned by the rotation vector `by`, which is in its own frame.
pub(crate) fn turned<S: Scalar>(start: [S; 4], by: Vec3<S>) -> [S; 4] {
    let angle = by.length().max(1e-10);
    let (sine, cosine) = (angle * 0.5).sin_cos();
    let Vec3([x, y, z]) = by * (sine / angle);
    product(normalised(start), [cosine, x, y, z])
}

/// The axis of a quaternion's rotation and its angle, which is from 0 to π.
pub(crate) fn axis_and_angle<S: Scalar>([w, x, y, z]: [S; 4]) -> (Vec3<S>, S) {
    let sine = Vec3([x, y, z]).length();
    let cosine = w.abs();
    let axis = Vec3([x, y, z]) * (w.below(0.0).select(-1.0, 1.0) / sine.max(1e-15));
    // A rough half angle, then Newton's method on tan(error), which triples its digits each time.
    let refine = |half: S| {
        let (guess_sine, guess_cosine) = half.sin_cos();
        half + (sine * guess_cosine - cosine * guess_sine) / (cosine * guess_cosine + sine * guess_sine)
    };
    (axis, refine(refine(sine / (sine + cosine) * FRAC_PI_2)) * 2.0)
}
