//! Where two geoms come nearest.

mod plane;
mod rounded;

use fdual_scalar::{Mask, Scalar};

pub(crate) use self::plane::against_plane;
pub(crate) use self::rounded::{Solid, SolidPair};
use crate::algebra::Vec3;

/// A place where a pair may touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proximity<S> {
    /// Negative when the geoms overlap.
    pub distance: S,
    /// Midway between the two surfaces.
    pub point: Vec3<S>,
    /// The unit normal, from the first geom to the second.
    pub normal: Vec3<S>,
    /// The axis of a capsule on a plane, which the first friction axis follows.
    pub along: Option<Vec3<S>>,
}

impl<S: Scalar> Proximity<S> {
    /// The normal and the two friction axes, whose signs may differ from those of [`Proximity::frame`].
    pub fn axes(&self) -> [Vec3<S>; 3] {
        // The pyramid is symmetric, so a direction with one component needs neither its length nor its sign.
        self.axes_by(|along, fallback| match (0..3).filter(|&i| !along[i].always_zero()).collect::<Vec<_>>()[..] {
            [axis] => Vec3::unit(axis),
            _ => direction_or(along, fallback),
        })
    }

    /// The normal and the two tangents of MuJoCo's contact frame.
    pub fn frame(&self) -> [Vec3<S>; 3] {
        self.axes_by(direction_or)
    }

    /// `direction` gives the first tangent from the part of `along` that is across the normal, and a fallback.
    fn axes_by(&self, direction: impl Fn(Vec3<S>, Vec3<S>) -> Vec3<S>) -> [Vec3<S>; 3] {
        let normal = self.normal;
        let flatten = |vector: Vec3<S>| vector - normal * normal.dot(vector);
        let fallback = flatten(normal[1].abs().below(0.5).choose(&Vec3::unit(1), &Vec3::unit(2))).normalised();
        let tangent = self.along.map_or(fallback, |along| direction(flatten(along), fallback));
        [normal, tangent, normal.cross(tangent)]
    }
}

/// A component that is always zero stays so, unless the fallback has it.
fn direction_or<S: Scalar>(vector: Vec3<S>, fallback: Vec3<S>) -> Vec3<S> {
    has_length(vector).choose(&(vector * vector.length().max(1e-15).recip()), &fallback)
}

fn has_length<S: Scalar>(vector: Vec3<S>) -> Mask<S> {
    vector.length().above(1e-15)
}

fn sign<S: Scalar>(value: S) -> S {
    value.below(0.0).select(-1.0, 1.0)
}
