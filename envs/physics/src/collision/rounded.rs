//! A sphere or a capsule against another, or against a cylinder. Each pair has one contact.

use fdual_scalar::{Mask, Scalar, repeat, state, when};

use super::{Proximity, direction_or, sign};
use crate::algebra::Vec3;
use crate::description::Shape;
use crate::kinematics::Frames;
use crate::model::Collider;

/// A capsule or a cylinder in the world. A sphere is a capsule with no length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solid<S> {
    centre: Vec3<S>,
    axis: Vec3<S>,
    half_length: S,
    radius: S,
}

state!(Solid { centre, axis, half_length, radius });

impl<S: Scalar> Solid<S> {
    pub fn new(collider: &Collider, frames: &Frames<S>) -> Self {
        let (radius, half_length) = match collider.shape {
            Shape::Capsule { radius, half_length } | Shape::Cylinder { radius, half_length } => (radius, half_length),
            Shape::Sphere { radius } => (radius, 0.0),
            _ => unreachable!("other shapes meet only planes"),
        };
        let frame = frames.of(collider.link);
        let axis = if half_length == 0.0 { Vec3::zero() } else { frame.rotation * collider.rotation.column(2).lift() };
        Self {
            centre: frame.origin + frame.rotation * collider.position.lift(),
            axis,
            half_length: half_length.into(),
            radius: radius.into(),
        }
    }

    /// The nearest place on the segment to one that is `along` its axis.
    fn limit(&self, along: S) -> S {
        if self.half_length.always_zero() {
            self.half_length
        } else {
            along.min(self.half_length).max(-self.half_length)
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SolidPair<S> {
    pub solids: [Solid<S>; 2],
    /// Whether the second is a cylinder.
    pub cylinder: bool,
}

impl<S: Scalar> SolidPair<S> {
    pub fn within(&self, margin: f64) -> Mask<S> {
        let [first, second] = self.solids;
        let nearer_than = |gap: Vec3<S>| gap.dot(gap).below((first.radius + second.radius + margin).square());
        let mut near = nearer_than(between_segments(&first, &second).1);
        if self.cylinder {
            // So far this took the capsule around the cylinder.
            when(near, &mut near, |near| *near = self.proximity().distance.below(margin));
        }
        near
    }

    pub fn proximity(&self) -> Proximity<S> {
        let [first, second] = self.solids;
        let (along, normal, distance) = if self.cylinder {
            let Separation { along, outwards, gap } = from_cylinder(&first, &second);
            (along, -outwards, gap - first.radius)
        } else {
            let (along, gap) = between_segments(&first, &second);
            (along, direction_or(gap, Vec3::unit(0)), gap.length() - first.radius - second.radius)
        };
        let point = first.centre + first.axis * along + normal * (first.radius + distance * 0.5);
        Proximity { distance, point, normal, along: None }
    }
}

/// How far along the first segment its nearest point is, and the vector from there to the second's.
fn between_segments<S: Scalar>(first: &Solid<S>, second: &Solid<S>) -> (S, Vec3<S>) {
    let between = second.centre - first.centre;
    let on_first = between.dot(first.axis);
    let on_second = -between.dot(second.axis);
    let cosine = first.axis.dot(second.axis);
    // The nearest points of the two lines, then each in turn pulled back onto its segment.
    let start = first.limit((on_first + cosine * on_second) / (-cosine.square() + 1.0).max(S::EPSILON));
    let along_second = second.limit(on_second + cosine * start);
    let along_first = first.limit(on_first + cosine * along_second);
    (along_first, between + second.axis * along_second - first.axis * along_first)
}

/// How far a segment is from a cylinder in one direction. The signed distance is the greatest over all directions.
#[derive(Clone, Copy)]
struct Separation<S> {
    /// Where on the segment.
    along: S,
    outwards: Vec3<S>,
    gap: S,
}

state!(Separation { along, outwards, gap });

/// Tries the best direction for each way that the two can meet: at a face, at the side, or a rim with an end or the middle.
fn from_cylinder<S: Scalar>(segment: &Solid<S>, cylinder: &Solid<S>) -> Separation<S> {
    let centre = segment.centre - cylinder.centre;
    let up = cylinder.axis;
    let flat = |vector: Vec3<S>| vector - up * up.dot(vector);
    let face = up * sign(centre.dot(up));
    let rim_towards = |direction: Vec3<S>| {
        direction_or(flat(direction), Vec3::zero()) * cylinder.radius
            + up * (sign(direction.dot(up)) * cylinder.half_length)
    };
    let candidate = |direction: Vec3<S>, along: S| {
        let outwards = direction_or(direction, face);
        let reach = segment.half_length * outwards.dot(segment.axis).abs() + outwards.dot(rim_towards(outwards));
        Separation { along, outwards, gap: outwards.dot(centre) - reach }
    };
    let level = flat(segment.axis);
    let beside = segment.limit(-centre.dot(level) / level.dot(level).max(S::EPSILON));
    let over_rim = |end: S| candidate(centre + segment.axis * end - rim_towards(centre + segment.axis * end), end);
    let across = across_rim(segment, cylinder);
    let candidates = [
        candidate(flat(centre + segment.axis * beside), beside),
        over_rim(segment.half_length),
        over_rim(-segment.half_length),
        candidate(across, segment.limit((rim_towards(across) - centre).dot(segment.axis))),
    ];
    let on_face = candidate(face, -sign(face.dot(segment.axis)) * segment.half_length);
    candidates.iter().fold(on_face, |best, next| next.gap.above(best.gap).choose(next, &best))
}

/// Seen along the segment, the segment is a point and a rim is an ellipse. This is the ellipse's normal nearest to it.
fn across_rim<S: Scalar>(segment: &Solid<S>, cylinder: &Solid<S>) -> Vec3<S> {
    const GRID: usize = 16;
    const HALVINGS: usize = 18;
    let centre = segment.centre - cylinder.centre;
    let towards_point = |direction: Vec3<S>| direction * sign(direction.dot(centre));
    let wide = towards_point(direction_or(segment.axis.cross(cylinder.axis), Vec3::zero()));
    let narrow = towards_point(segment.axis.cross(wide));
    let x = wide.dot(centre);
    let y = narrow.dot(centre) - cylinder.half_length * narrow.dot(cylinder.axis).abs();
    let squash = segment.axis.dot(cylinder.axis).square();
    // The gap along the direction `(1 − t, t)`, and a number with the sign of its derivative.
    let probe = |t: S| {
        let a = -t + 1.0;
        let b = t;
        let length = (a * a + b * b).sqrt();
        let reach = (a * a + b * b * squash).sqrt().max(1e-15);
        (
            (a * x + b * y - cylinder.radius * reach) / length,
            a * y - b * x + cylinder.radius * a * b * (-squash + 1.0) / reach,
        )
    };
    let mut best = [S::from(0.0), S::from(-1e30)];
    repeat(GRID, &mut best, |index: S, best| {
        let t = (index + 0.5) / GRID as f64;
        *best = probe(t).0.above(best[1]).choose(&[t, probe(t).0], best);
    });
    let mut search = [best[0], S::from(0.5 / GRID as f64)];
    repeat(HALVINGS, &mut search, |_: S, [t, step]| {
        (*t, *step) = ((*t + *step * sign(probe(*t).1)).clip(0.0, 1.0), *step * 0.5)
    });
    wide * (-search[0] + 1.0) + narrow * search[0]
}
