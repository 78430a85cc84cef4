//! Where geoms touch, at the points that MuJoCo finds.
//!
//! [`broad`] lists the pairs that are near, and [`narrow`] goes through each list with the method for its shapes.

mod boxes;
mod broad;
mod capsule_box;
mod clip;
mod convex;
mod cylinder;
mod facets;
mod manifold;
mod narrow;
mod plan;
mod plane;
mod prism;
mod rod;
mod solid;
mod terrain;

use fdual_scalar::{Mask, Scalar};

pub(crate) use self::narrow::{Found, FoundContacts, FoundList};
pub(crate) use self::plan::{Method, SearchPlan};
pub(crate) use self::plane::against_plane;
pub(crate) use self::solid::{Form, Pose, Solid};
use crate::algebra::Vec3;
use crate::records::record;

/// A place where a pair may touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proximity<S> {
    /// Negative when the geoms overlap.
    pub distance: S,
    /// Midway between the two surfaces.
    pub point: Vec3<S>,
    /// The unit normal, from the first geom to the second.
    pub normal: Vec3<S>,
    /// The axis of a capsule on a plane, which the first friction axis follows. It is zero for other pairs.
    pub along: Vec3<S>,
}

record!(Proximity { distance, point, normal, along });

impl<S: Scalar> Proximity<S> {
    fn new(distance: S, point: Vec3<S>, normal: Vec3<S>) -> Self {
        Self { distance, point, normal, along: Vec3::zero() }
    }

    /// The place that lies across the gap from a point on the first geom's surface.
    fn from_surface(on_first: Vec3<S>, normal: Vec3<S>, distance: S) -> Self {
        Self::new(distance, on_first + normal * (distance * 0.5), normal)
    }

    fn moved(self, by: Vec3<S>) -> Self {
        Self { point: self.point + by, ..self }
    }

    /// The normal and the two friction axes, whose signs may differ from those of [`Proximity::frame`].
    pub fn axes(&self) -> [Vec3<S>; 3] {
        // Cones are symmetric, so a direction with one component needs neither its length nor its sign.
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
        let fallback = across(normal[1].abs().below(0.5).choose(&Vec3::unit(1), &Vec3::unit(2)), normal).normalised();
        let tangent = direction(across(self.along, normal), fallback);
        [normal, tangent, normal.cross(tangent)]
    }
}

/// The part of a vector that is across a unit vector.
fn across<S: Scalar>(vector: Vec3<S>, unit: Vec3<S>) -> Vec3<S> {
    vector - unit * unit.dot(vector)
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

/// The nearest value within ±`bound`.
fn within<S: Scalar>(value: S, bound: S) -> S {
    if bound.always_zero() { bound } else { value.min(bound).max(-bound) }
}

/// The candidate with the highest score, and that score. Of equal ones it is the first.
fn best<S: Scalar, T: fdual_scalar::State<S>>(candidates: impl IntoIterator<Item = (S, T)>) -> (S, T) {
    let better = |best: (S, T), next: (S, T)| next.0.above(best.0).choose(&next, &best);
    candidates.into_iter().reduce(better).expect("there is a candidate")
}
