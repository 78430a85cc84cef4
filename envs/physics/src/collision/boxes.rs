//! Two boxes, by their fifteen separating axes. An edge on an edge gives one contact, and a face up to eight.

use std::array::from_fn;

use fdual_scalar::{Indexing, Mask, Scalar, State, for_each_below, repeat, state, sum, when};

use super::clip::Polygon;
use super::rod::Rod;
use super::solid::{Pose, Solid};
use super::{Proximity, best, sign};
use crate::algebra::{Mat3, Vec3};

/// The most contacts of one pair.
pub(super) const MAX_CONTACTS: usize = 8;

/// A direction along which the boxes may be apart.
#[derive(Clone, Copy)]
struct FaceAxis<S> {
    /// The face's axis in its own box's frame, with no sign.
    axis: Vec3<S>,
    is_seconds: Mask<S>,
}

#[derive(Clone, Copy)]
struct EdgeAxis<S> {
    /// The unit normal of both edges, in the first box's frame.
    normal: Vec3<S>,
    /// The direction of each edge in its own box's frame.
    edges: [Vec3<S>; 2],
}

state!(FaceAxis { axis, is_seconds });
state!(EdgeAxis { normal, edges });

fn sizes<S: Scalar>(vector: Vec3<S>) -> Vec3<S> {
    Vec3(vector.0.map(S::abs))
}

/// The next coordinate axis after a unit one.
fn next_axis<S: Scalar>(Vec3([x, y, z]): Vec3<S>) -> Vec3<S> {
    Vec3([z, x, y])
}

/// Lets `emit` change `state` for each contact, and tells it in which lanes there is one.
pub(super) fn for_each_contact<S: Indexing, T: State<S>>(
    [first, second]: &[Solid<S>; 2],
    reach: S,
    is_own: Mask<S>,
    state: &mut T,
    mut emit: impl FnMut(Proximity<S>, Mask<S>, &mut T),
) {
    let half_sizes = [first.form.half_sizes, second.form.half_sizes];
    let placed = first.pose.relative(&second.pose);
    let placed_back = Pose { centre: -placed.local(placed.centre), rotation: placed.rotation.transpose() };
    let (face_gap, face) = widest_face_gap(half_sizes, [placed, placed_back]);
    let (edge_gap, edge) = widest_edge_gap(half_sizes, &placed);

    // As in MuJoCo, edges that are nearly a face's must be clearly better than it.
    let face_normal = face.is_seconds.choose(&(placed.rotation * face.axis), &face.axis);
    let is_like_face = edge.normal.dot(face_normal).abs().above(0.99);
    let handicap = is_like_face.select(face_gap.abs() * 0.05, edge_gap.abs() * 1e-6);
    let rounding = (first.size() + second.size()) * S::EPSILON;
    let are_edges = edge_gap.above(face_gap + handicap + rounding);
    let touches = is_own & face_gap.max(edge_gap).below(reach);

    when(touches & are_edges, state, |state| {
        let near = of_edges(half_sizes, &placed, &edge);
        let near = Proximity::new(near.distance, first.pose.place(near.point), first.pose.rotation * near.normal);
        emit(near, touches & are_edges, state);
    });
    let is_face = touches & !are_edges;
    when(is_face, state, |state| {
        let owner = face.is_seconds.choose(&second.pose, &first.pose);
        let other = face.is_seconds.choose(&placed_back, &placed);
        let [own_sizes, other_sizes] = face.is_seconds.choose(&[half_sizes[1], half_sizes[0]], &half_sizes);
        // The face's own frame has its outward normal last.
        let across = next_axis(face.axis);
        let to_face = Mat3([across, next_axis(across), face.axis * sign(face.axis.dot(other.centre))]);
        let extents = sizes(to_face * own_sizes);
        let other = Pose { centre: to_face * other.centre, rotation: to_face * other.rotation };

        let polygon = Polygon::new(MAX_CONTACTS);
        let count = cut_to_face(&polygon, &other, other_sizes, extents, is_face);
        let count =
            polygon.retain(count, extents.length() * (S::EPSILON * 30.0), |point| point[2].below(extents[2] + reach));
        let in_world = Pose { centre: owner.centre, rotation: owner.rotation * to_face.transpose() };
        let normal = in_world.rotation.column(2) * face.is_seconds.select(-1.0, 1.0);
        for_each_below(count, MAX_CONTACTS, state, |index, is_own, state| {
            let Vec3([x, y, z]) = polygon.corner(index);
            let point = in_world.place(Vec3([x, y, (z + extents[2]) * 0.5]));
            emit(Proximity::new(z - extents[2], point, normal), is_own, state);
        });
    });
}

/// `others` are the second box in the first's frame, and the first in the second's.
fn widest_face_gap<S: Scalar>(half_sizes: [Vec3<S>; 2], others: [Pose<S>; 2]) -> (S, FaceAxis<S>) {
    best((0..6).map(|face| {
        let (owner, axis) = (face / 3, face % 3);
        let reach = half_sizes[owner][axis] + sizes(others[owner].rotation[axis]).dot(half_sizes[1 - owner]);
        (others[owner].centre[axis].abs() - reach, FaceAxis { axis: Vec3::unit(axis), is_seconds: (owner == 1).into() })
    }))
}

fn widest_edge_gap<S: Scalar>([first, second]: [Vec3<S>; 2], placed: &Pose<S>) -> (S, EdgeAxis<S>) {
    best((0..9).map(|both| {
        let edges = [both / 3, both % 3].map(Vec3::unit);
        let normal = edges[0].cross(placed.rotation * edges[1]);
        let in_second = placed.local(edges[0]).cross(edges[1]);
        let gap = normal.dot(placed.centre).abs() - sizes(normal).dot(first) - sizes(in_second).dot(second);
        let scale = normal.length().max(1e-15).recip();
        // Parallel edges have no normal, and a face stands for them.
        let gap = normal.dot(normal).above(S::EPSILON).select(gap * scale, -1e9);
        (gap, EdgeAxis { normal: normal * scale, edges })
    }))
}

/// The contact of two edges, in the first box's frame.
fn of_edges<S: Scalar>(half_sizes: [Vec3<S>; 2], placed: &Pose<S>, axis: &EdgeAxis<S>) -> Proximity<S> {
    let normal = axis.normal * sign(axis.normal.dot(placed.centre));
    let edge = |owner: usize, outwards: Vec3<S>| Rod {
        centre: Vec3(from_fn(|i| sign(outwards[i]) * half_sizes[owner][i] * (-axis.edges[owner][i] + 1.0))),
        axis: axis.edges[owner],
        half_length: axis.edges[owner].dot(half_sizes[owner]),
        radius: S::from(0.0),
    };
    let first = edge(0, normal);
    let second = edge(1, -placed.local(normal));
    let second = Rod { centre: placed.place(second.centre), axis: placed.rotation * second.axis, ..second };
    Proximity::new((second.centre - first.centre).dot(normal), first.against(&second, S::from(1.0)).point, normal)
}

/// Cuts the other box's face that looks most nearly down to the rectangle of these half sizes. It returns the count of
/// corners.
fn cut_to_face<S: Indexing>(
    polygon: &Polygon<S>,
    other: &Pose<S>,
    other_sizes: Vec3<S>,
    extents: Vec3<S>,
    is_needed: Mask<S>,
) -> S {
    let upwards = other.rotation[2];
    let (_, axis) = best((0..3).map(|axis| (upwards[axis].abs(), Vec3::unit(axis))));
    let half_edge = |axis: Vec3<S>| other.rotation * axis.scaled_by(other_sizes);
    let middle = other.centre - half_edge(axis) * sign(axis.dot(upwards));
    let along = half_edge(next_axis(axis));
    let aside = half_edge(next_axis(next_axis(axis)));
    for (index, offset) in [along + aside, aside - along, -along - aside, along - aside].into_iter().enumerate() {
        polygon.set_corner(S::from(index as f64), middle + offset);
    }
    let mut count = is_needed.select(4.0, 0.0);
    repeat(4, &mut count, |side: S, count| {
        let is_x = side.below(1.5);
        let way = -(side - (side * 0.5).floor() * 2.0) * 2.0 + 1.0;
        let excess = |point: Vec3<S>| is_x.select(point[0] * way - extents[0], point[1] * way - extents[1]);
        let farthest = excess(middle) + sum([along, aside].map(|edge| is_x.select(edge[0], edge[1]).abs()));
        let juts_out = is_needed & farthest.above(0.0);
        when(juts_out, count, |count| *count = polygon.cut(*count, |point| juts_out.select(excess(point), -1.0)));
    });
    count
}
