//! Geoms on a plane.

use fdual_scalar::Scalar;

use super::{Proximity, direction_or, sign};
use crate::algebra::Vec3;
use crate::description::Shape;
use crate::kinematics::Frame;
use crate::model::Collider;

/// The candidate contacts, whose number depends on the shape alone. Points are from the origin of the geom's link.
pub(crate) fn against_plane<S: Scalar>(plane: &Collider, geom: &Collider, frame: &Frame<S>) -> Vec<Proximity<S>> {
    let normal = plane.rotation.column(2).lift();
    let centre = frame.rotation * geom.position.lift();
    let axes = [0, 1, 2].map(|axis| frame.rotation * geom.rotation.column(axis).lift());
    let height = (frame.origin - plane.position.lift()).dot(normal);
    // A point of the geom's surface, or the centre of a sphere that is part of it.
    let at = |point: Vec3<S>, radius: f64, along| {
        let distance = height + point.dot(normal) - radius;
        Proximity { distance, point: point - normal * (distance * 0.5 + radius), normal, along }
    };
    let corner = |offset: Vec3<S>| at(centre + offset, 0.0, None);
    let downwards = |offset: Vec3<S>| offset * -sign(offset.dot(normal));
    match geom.shape {
        Shape::Plane => Vec::new(),
        Shape::Sphere { radius } => vec![at(centre, radius, None)],
        Shape::Capsule { radius, half_length } => {
            [half_length, -half_length].map(|end| at(centre + axes[2] * S::from(end), radius, Some(axes[2]))).into()
        }
        Shape::Ellipsoid { radii } => {
            let stretched = Vec3([0, 1, 2].map(|axis| -axes[axis].dot(normal) * radii[axis])).normalised();
            vec![corner((0..3).fold(Vec3::zero(), |point, axis| point + axes[axis] * (stretched[axis] * radii[axis])))]
        }
        // The lower of each two opposite corners.
        Shape::Box { half_sizes } => {
            let [x, y, z] = [0, 1, 2].map(|axis| axes[axis] * S::from(half_sizes[axis]));
            [z + x + y, z + x - y, z - x + y, z - x - y].map(|offset| corner(downwards(offset))).into()
        }
        // The lowest point of each rim, and two more that make an equilateral triangle on the lower one.
        Shape::Cylinder { radius, half_length } => {
            let axis = downwards(axes[2]);
            let to_face = axis * S::from(half_length);
            let rim = direction_or(axis.cross(axis.cross(normal)), axes[0]) * S::from(radius);
            let back = to_face - rim * S::from(0.5);
            let aside = rim.cross(axis) * S::from(0.75f64.sqrt());
            [rim + to_face, rim - to_face, back + aside, back - aside].map(corner).into()
        }
    }
}
