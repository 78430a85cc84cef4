//! A sphere or a capsule against a box. All is worked out in the box's frame.
//!
//! A capsule touches as two spheres on its axis do: the nearest one, and the furthest that is still over the same face
//! or edge.

use std::array::from_fn;

use fdual_scalar::{Mask, Scalar, sum};

use super::rod::Rod;
use super::solid::Solid;
use super::{Proximity, best, direction_or, has_length, sign, within};
use crate::algebra::Vec3;

const FAR: f64 = 1e9;

fn in_frame_of<S: Scalar>(solid: &Solid<S>, rod: &Rod<S>) -> Rod<S> {
    Rod { centre: solid.pose.local(rod.centre - solid.pose.centre), axis: solid.pose.local(rod.axis), ..*rod }
}

fn in_world<S: Scalar>(solid: &Solid<S>, near: Proximity<S>) -> Proximity<S> {
    Proximity::new(near.distance, solid.pose.place(near.point), solid.pose.rotation * near.normal)
}

/// The vector to a point from the nearest point of the box.
fn overshoot<S: Scalar>(point: Vec3<S>, half_sizes: Vec3<S>) -> Vec3<S> {
    Vec3(from_fn(|axis| point[axis] - within(point[axis], half_sizes[axis])))
}

fn of_sphere<S: Scalar>(centre: Vec3<S>, radius: S, half_sizes: Vec3<S>) -> Proximity<S> {
    let outside = overshoot(centre, half_sizes);
    let through_face = |axis: usize| (centre[axis].abs() - half_sizes[axis], Vec3::unit(axis) * sign(centre[axis]));
    let (inner_gap, way_out) = best((0..3).map(through_face));
    let normal = -direction_or(outside, way_out);
    let gap = has_length(outside).select(outside.length(), inner_gap);
    Proximity::from_surface(centre + normal * radius, normal, gap - radius)
}

pub(super) fn sphere_against_box<S: Scalar>(sphere: &Rod<S>, solid: &Solid<S>) -> Proximity<S> {
    in_world(solid, of_sphere(in_frame_of(solid, sphere).centre, sphere.radius, solid.form.half_sizes))
}

/// The two candidate contacts, and whether the second counts.
pub(super) fn capsule_against_box<S: Scalar>(capsule: &Rod<S>, solid: &Solid<S>) -> ([Proximity<S>; 2], Mask<S>) {
    let half_sizes = solid.form.half_sizes;
    let capsule = in_frame_of(solid, capsule);
    // A capsule whose axis is in the box is moved out until it just touches, and its contacts are moved back.
    let (gap, way_out) = widest_gap(&capsule, half_sizes);
    let shift = gap.below(0.0).select(capsule.radius - gap, 0.0);
    let capsule = Rod { centre: capsule.centre + way_out * shift, ..capsule };

    let nearest = nearest_place(&capsule, half_sizes);
    let (run, has_second) = run_over_box(&capsule, nearest, half_sizes);
    let contacts = [nearest, nearest + run].map(|along| {
        let near = of_sphere(capsule.centre + capsule.axis * along, capsule.radius, half_sizes);
        in_world(solid, Proximity { distance: near.distance - shift, ..near.moved(way_out * (shift * -0.5)) })
    });
    (contacts, has_second)
}

/// The widest gap between a segment and the box along their six separating axes, and its direction from the box.
fn widest_gap<S: Scalar>(segment: &Rod<S>, half_sizes: Vec3<S>) -> (S, Vec3<S>) {
    let past_edges = (0..3).map(|axis| direction_or(Vec3::unit(axis).cross(segment.axis), Vec3::unit(axis)));
    best((0..3).map(Vec3::unit).chain(past_edges).map(|direction| {
        let offset = direction.dot(segment.centre);
        let of_box = sum((0..3).map(|axis| direction[axis].abs() * half_sizes[axis]));
        let reach = of_box + segment.half_length * direction.dot(segment.axis).abs();
        (offset.abs() - reach, direction * sign(offset))
    }))
}

/// Where along a segment it is nearest to the box. The slope of the squared distance rises in straight pieces, which
/// join where the segment passes the plane of a face.
fn nearest_place<S: Scalar>(segment: &Rod<S>, half_sizes: Vec3<S>) -> S {
    let with_slope = |along: S| [along, overshoot(segment.centre + segment.axis * along, half_sizes).dot(segment.axis)];
    let mut low = with_slope(-segment.half_length);
    let mut high = with_slope(segment.half_length);
    for (axis, side) in (0..3).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
        let rate = sign(segment.axis[axis]) / segment.axis[axis].abs().max(1e-15);
        let joint = with_slope(segment.limit((half_sizes[axis] * side - segment.centre[axis]) * rate));
        let rises = joint[1].above(0.0);
        low = (!rises & joint[0].above(low[0])).choose(&joint, &low);
        high = (rises & joint[0].below(high[0])).choose(&joint, &high);
    }
    let share = (-low[1] / (high[1] - low[1]).max(1e-30)).clip(0.0, 1.0);
    low[0] + (high[0] - low[0]) * share
}

/// How far along the axis the second sphere lies from the nearest, and whether there is one. That depends on whether
/// the nearest is over a face, an edge or a corner.
fn run_over_box<S: Scalar>(capsule: &Rod<S>, nearest: S, half_sizes: Vec3<S>) -> (S, Mask<S>) {
    let axis = capsule.axis;
    let point = capsule.centre + axis * nearest;
    let is_beyond: [Mask<S>; 3] = from_fn(|i| point[i].abs().above(half_sizes[i]));
    let beyond = sum(is_beyond.map(|mask| mask.0));
    // For each coordinate, 1 if the axis leads outwards and −1 if it leads inwards.
    let outwards: [S; 3] = from_fn(|i| sign(point[i]) * -sign(-axis[i]));
    let per_length: [S; 3] = from_fn(|i| axis[i].abs().max(1e-15).recip());
    // The run one way to the capsule's end, or to where one of the coordinates that count leaves the box on its far
    // side.
    let run = |way: S, counts: [Mask<S>; 3]| {
        let exit = |i: usize| (half_sizes[i] - within(point[i], half_sizes[i]) * sign(axis[i] * way)) * per_length[i];
        (0..3).fold(capsule.half_length - nearest * way, |run, i| run.min(counts[i].select(exit(i), FAR))) * way
    };

    let [back, forth] = [-1.0, 1.0].map(|way| run(S::from(way), is_beyond.map(|mask| !mask)));
    let over_face = forth.above(-back).select(forth, back);

    // Across an edge, it follows the face that it is more nearly level with.
    let speed = |i: usize| is_beyond[i].select(axis[i].abs(), -1.0);
    let (_, leading) = best((0..3).map(|i| (speed(i), Vec3::unit(i))));
    let over_edge = run(-leading.dot(Vec3(outwards)), from_fn(|i| !is_beyond[i] | Mask(leading[i])));
    let crosses_edge = sum((0..3).map(|i| is_beyond[i].0 * outwards[i])).abs().below(0.5);

    // At a corner, one coordinate leads the other way from the other two. It follows that edge, or the face across it.
    let majority = sum(outwards);
    let is_odd: [Mask<S>; 3] = from_fn(|i| (outwards[i] * majority).below(0.0));
    let follows_edge = sum((0..3).map(|i| is_odd[i].0 * axis[i].square())).above(0.5);
    let followed = from_fn(|i| follows_edge.choose(&is_odd[i], &!is_odd[i]));
    let over_corner = run(follows_edge.select(majority, -majority), followed);
    let passes_corner = majority.abs().below(1.5);

    let off_face = beyond.below(2.5).choose(&(over_edge, crosses_edge), &(over_corner, passes_corner));
    beyond.below(1.5).choose(&(over_face, Mask::from(true)), &off_face)
}
