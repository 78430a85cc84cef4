//! A sphere or a capsule against a cylinder.

use fdual_scalar::{Scalar, repeat, state, when};

use super::rod::Rod;
use super::{Proximity, across, direction_or, sign};
use crate::algebra::Vec3;

/// Where the two come nearest.
pub(super) fn against_cylinder<S: Scalar>(capsule: &Rod<S>, cylinder: &Rod<S>) -> Proximity<S> {
    let mut separation = from_outside(capsule, cylinder);
    let is_inside = separation.gap.below(cylinder.radius * 1e-3);
    when(is_inside, &mut separation, |separation| {
        *separation = is_inside.choose(&from_cylinder(capsule, cylinder), separation)
    });
    let Separation { along, outwards, gap } = separation;
    let on_capsule = capsule.centre + capsule.axis * along - outwards * capsule.radius;
    Proximity::from_surface(on_capsule, -outwards, gap - capsule.radius)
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

/// The nearest place of a segment that does not enter the cylinder. The distance is convex along it, so halving finds
/// that.
fn from_outside<S: Scalar>(segment: &Rod<S>, cylinder: &Rod<S>) -> Separation<S> {
    let centre = segment.centre - cylinder.centre;
    let away_at = |along: S| {
        let point = centre + segment.axis * along;
        let height = point.dot(cylinder.axis);
        let aside = across(point, cylinder.axis);
        let beyond_side = (-cylinder.radius / aside.length().max(1e-15) + 1.0).max(0.0);
        aside * beyond_side + cylinder.axis * (height - cylinder.limit(height))
    };
    let halvings = -S::EPSILON.log2().max(-40.0) as usize;
    let mut search = [S::from(0.0), segment.half_length * 0.5];
    when(segment.half_length.above(0.0), &mut search, |search| {
        repeat(halvings, search, |_: S, [along, step]| {
            *along -= *step * sign(away_at(*along).dot(segment.axis));
            *step = *step * 0.5;
        });
    });
    let away = away_at(search[0]);
    Separation { along: search[0], outwards: direction_or(away, cylinder.axis), gap: away.length() }
}

/// For any segment. It tries the best direction for each way that the two can meet: at a face, at the side, or a rim
/// with an end or the middle.
fn from_cylinder<S: Scalar>(segment: &Rod<S>, cylinder: &Rod<S>) -> Separation<S> {
    let centre = segment.centre - cylinder.centre;
    let up = cylinder.axis;
    let flat = |vector: Vec3<S>| across(vector, up);
    let face = up * sign(centre.dot(up));
    let rim_towards = |direction: Vec3<S>| {
        direction_or(flat(direction), Vec3::zero()) * cylinder.radius
            + up * (sign(direction.dot(up)) * cylinder.half_length)
    };
    let candidate = |direction: Vec3<S>, along: S| {
        let outwards = direction_or(direction, face);
        let of_cylinder = flat(outwards).length() * cylinder.radius + outwards.dot(up).abs() * cylinder.half_length;
        let reach = segment.half_length * outwards.dot(segment.axis).abs() + of_cylinder;
        Separation { along, outwards, gap: outwards.dot(centre) - reach }
    };
    let level = flat(segment.axis);
    let beside = segment.limit(-centre.dot(level) / level.dot(level).max(S::EPSILON));
    let over_rim = |end: S| candidate(centre + segment.axis * end - rim_towards(centre + segment.axis * end), end);
    let past_rim = across_rim(segment, cylinder);
    let candidates = [
        candidate(flat(centre + segment.axis * beside), beside),
        over_rim(segment.half_length),
        over_rim(-segment.half_length),
        candidate(past_rim, segment.limit((rim_towards(past_rim) - centre).dot(segment.axis))),
    ];
    let on_face = candidate(face, -sign(face.dot(segment.axis)) * segment.half_length);
    candidates.iter().fold(on_face, |best, next| next.gap.above(best.gap).choose(next, &best))
}

/// Seen along the segment, the segment is a point and a rim is an ellipse. This is the ellipse's normal nearest to it.
fn across_rim<S: Scalar>(segment: &Rod<S>, cylinder: &Rod<S>) -> Vec3<S> {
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
