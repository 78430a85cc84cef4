//! Where two geoms come nearest.

use fdual_scalar::Scalar;

use crate::algebra::Vec3;
use crate::description::Shape;
use crate::kinematics::Frames;
use crate::model::{Collider, Pair};

/// A place where a pair may touch: a sphere of the second geom, and how far the first geom is from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proximity<S> {
    /// Negative when the geoms overlap.
    pub distance: S,
    /// The sphere's centre, from the origin of the second geom's link.
    pub centre: Vec3<S>,
    pub radius: f64,
    pub facing: Facing<S>,
}

/// What the contact's axes derive from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Facing<S> {
    /// A plane's normal, and the axis of a capsule on it, which the first friction axis follows.
    Plane { normal: Vec3<S>, along: Option<Vec3<S>> },
    /// From the centre of a sphere of the first geom to that of the second.
    Centres(Vec3<S>),
}

/// A sphere swept along a segment, in the world's axes about its link's origin. A plain sphere has no length.
struct Swept<S> {
    centre: Vec3<S>,
    axis: Vec3<S>,
    half_length: f64,
    radius: f64,
}

impl<S: Scalar> Swept<S> {
    fn new(collider: &Collider, frames: &Frames<S>) -> Self {
        let (radius, half_length) = match collider.shape {
            Shape::Plane => (0.0, 0.0),
            Shape::Sphere { radius } => (radius, 0.0),
            Shape::Capsule { radius, half_length } => (radius, half_length),
        };
        let rotation = frames.of(collider.link).rotation;
        let (centre, axis) = (rotation * collider.position.lift(), rotation * collider.rotation.column(2).lift());
        Self { centre, axis, half_length, radius }
    }

    /// The nearest place on the segment to one that is `along` its axis.
    fn limit(&self, along: S) -> S {
        if self.half_length == 0.0 { S::from(0.0) } else { along.clip(-self.half_length, self.half_length) }
    }
}

/// The pair's candidate contacts. Their number depends on the shapes alone.
pub(crate) fn proximities<S: Scalar>(pair: &Pair, frames: &Frames<S>) -> Vec<Proximity<S>> {
    let [first, second] = pair.colliders.each_ref().map(|collider| Swept::new(collider, frames));
    let [from, to] = pair.colliders.map(|collider| frames.of(collider.link).origin);
    // From the first geom's centre to the origin of the second geom's link.
    let reach = to - from - first.centre;
    match pair.colliders[0].shape {
        Shape::Plane => plane_and_swept(first.axis, &second, reach),
        _ => vec![two_swept(&first, &second, reach)],
    }
}

fn plane_and_swept<S: Scalar>(normal: Vec3<S>, swept: &Swept<S>, reach: Vec3<S>) -> Vec<Proximity<S>> {
    let is_capsule = swept.half_length > 0.0;
    let ends: &[f64] = if is_capsule { &[swept.half_length, -swept.half_length] } else { &[0.0] };
    let end = |&along: &f64| {
        let centre = swept.centre + swept.axis * S::from(along);
        let facing = Facing::Plane { normal, along: is_capsule.then_some(swept.axis) };
        Proximity { distance: (reach + centre).dot(normal) - swept.radius, centre, radius: swept.radius, facing }
    };
    ends.iter().map(end).collect()
}

fn two_swept<S: Scalar>(first: &Swept<S>, second: &Swept<S>, reach: Vec3<S>) -> Proximity<S> {
    let between = reach + second.centre;
    let (on_first, on_second) = (between.dot(first.axis), -between.dot(second.axis));
    let cosine = first.axis.dot(second.axis);
    // The nearest points of the two lines, then each in turn pulled back onto its segment.
    let start = first.limit((on_first + cosine * on_second) / (-cosine.square() + 1.0).max(S::EPSILON));
    let along_second = second.limit(on_second + cosine * start);
    let along_first = first.limit(on_first + cosine * along_second);
    let gap = between + second.axis * along_second - first.axis * along_first;
    Proximity {
        distance: gap.length() - (first.radius + second.radius),
        centre: second.centre + second.axis * along_second,
        radius: second.radius,
        facing: Facing::Centres(gap),
    }
}

impl<S: Scalar> Facing<S> {
    /// The normal, from the first geom to the second, and the two friction axes.
    pub fn axes(self) -> [Vec3<S>; 3] {
        let (normal, along) = match self {
            Self::Plane { normal, along } => (normal, along),
            Self::Centres(gap) => (direction_or(gap, Vec3::unit(0)), None),
        };
        let flatten = |vector: Vec3<S>| vector - normal * normal.dot(vector);
        let fallback = match along {
            Some(_) => Vec3::unit(0),
            None => normal[1].abs().below(0.5).choose(&Vec3::unit(1), &Vec3::unit(2)),
        };
        let fallback = flatten(fallback).normalised();
        let tangent = along.map_or(fallback, |along| {
            let along = flatten(along);
            // The pyramid is symmetric, so a direction with one component needs neither its length nor its sign.
            match (0..3).filter(|&i| !along[i].always_zero()).collect::<Vec<_>>()[..] {
                [axis] => Vec3::unit(axis),
                _ => direction_or(along, fallback),
            }
        });
        [normal, tangent, normal.cross(tangent)]
    }
}

fn direction_or<S: Scalar>(vector: Vec3<S>, fallback: Vec3<S>) -> Vec3<S> {
    vector.length().above(1e-15).choose(&vector.normalised(), &fallback)
}
