//! Geoms on a plane.

use fdual_scalar::{Indexing, Mask, Scalar};

use super::facets::Facets;
use super::solid::Solid;
use super::{Proximity, direction_or, sign};
use crate::algebra::Vec3;
use crate::description::Shape;

/// The contact of a point that is `radius` inside a geom's surface. The origin is at `height` above the plane.
fn of_point<S: Scalar>(point: Vec3<S>, radius: S, normal: Vec3<S>, height: S) -> Proximity<S> {
    let distance = height + point.dot(normal) - radius;
    Proximity::new(distance, point - normal * (distance * 0.5 + radius), normal)
}

/// The candidate contacts of a primitive, whose number depends on the kind of its `shape` alone. The origin is at
/// `height` above the plane.
pub(crate) fn against_plane<S: Scalar>(
    shape: Shape,
    solid: &Solid<S>,
    normal: Vec3<S>,
    height: S,
) -> Vec<Proximity<S>> {
    let Solid { pose, form } = solid;
    let at = |offset: Vec3<S>| of_point(pose.centre + offset, form.radius, normal, height);
    let downwards = |offset: Vec3<S>| offset * -sign(offset.dot(normal));
    let [x, y, z] = [0, 1, 2].map(|axis| solid.axis(axis) * form.half_sizes[axis]);
    match shape {
        Shape::Plane | Shape::HeightField(_) | Shape::Mesh { .. } => Vec::new(),
        Shape::Sphere { .. } => vec![at(Vec3::zero())],
        Shape::Capsule { .. } => [z, -z].map(|end| Proximity { along: solid.axis(2), ..at(end) }).into(),
        Shape::Ellipsoid { .. } => vec![at(pose.rotation * form.on_ellipsoid(-pose.local(normal)))],
        // The lower of each two opposite corners.
        Shape::Box { .. } => [z + x + y, z + x - y, z - x + y, z - x - y].map(|offset| at(downwards(offset))).into(),
        // The lowest point of each rim, and two more that make an equilateral triangle on the lower one.
        Shape::Cylinder { .. } => {
            let axis = downwards(solid.axis(2));
            let to_face = axis * form.half_sizes[2];
            let rim = direction_or(axis.cross(axis.cross(normal)), solid.axis(0)) * form.radii[0];
            let back = to_face - rim * S::from(0.5);
            let aside = rim.cross(axis) * S::from(0.75f64.sqrt());
            [rim + to_face, rim - to_face, back + aside, back - aside].map(at).into()
        }
    }
}

/// The candidate contacts of a mesh, each with whether it counts: its lowest vertex, and up to three more corners of
/// the face there that is most nearly level. Those count only where `is_own` holds and the lowest is within `reach`.
pub(super) fn mesh_against_plane<S: Indexing>(
    facets: &Facets,
    solid: &Solid<S>,
    normal: Vec3<S>,
    reach: S,
    is_own: Mask<S>,
) -> Vec<(Mask<S>, Proximity<S>)> {
    let down = -solid.pose.local(normal);
    let contact = |vertex: Vec3<S>| of_point(solid.pose.place(vertex), S::from(0.0), normal, S::from(0.0));
    let lowest = facets.furthest(&solid.form, down, is_own);
    let touches = is_own & contact(lowest.point).distance.below(reach);
    let corners = facets.quadrilateral(facets.face_towards(lowest.vertex, down, touches));
    let further = corners.map(|corner| {
        let point = facets.vertex(corner).point;
        let is_another = (corner - lowest.vertex).abs().above(0.5);
        (touches & is_another & !point.dot(down).below(0.0), contact(point))
    });
    [(touches, contact(lowest.point))].into_iter().chain(further).collect()
}
