//! How far a shape reaches in a direction.

use super::{Description, Shape};
use crate::algebra::Vec3;

/// An edge or a face that slopes less than this against a direction counts as square to it.
const FLAT: f64 = 0.05;

impl Description {
    /// Where a shape reaches furthest along a unit direction in its own frame: a point, and how far the shape reaches
    /// past that. The point is the centre of a rounded end, or the middle of a flat one.
    pub fn outermost(&self, shape: Shape, direction: Vec3<f64>) -> (Vec3<f64>, f64) {
        let side = Vec3(direction.0.map(|part| if part.abs() < FLAT { 0.0 } else { part.signum() }));
        let end = |half_length: f64| Vec3::unit(2) * (side[2] * half_length);
        match shape {
            Shape::Plane | Shape::HeightField(_) => (Vec3::zero(), 0.0),
            Shape::Sphere { radius } => (Vec3::zero(), radius),
            Shape::Capsule { radius, half_length } => (end(half_length), radius),
            Shape::Cylinder { radius, half_length } => (end(half_length), radius * direction[0].hypot(direction[1])),
            Shape::Ellipsoid { radii } => (Vec3::zero(), direction.scaled_by(Vec3(radii)).length()),
            Shape::Mesh { hull: Some(hull), half_sizes, .. } => {
                let vertices = &self.hulls[hull].vertices;
                let reach = vertices.iter().map(|vertex| vertex.dot(direction)).fold(f64::MIN, f64::max);
                let depth = FLAT * half_sizes.into_iter().fold(f64::MAX, f64::min);
                let outer: Vec<_> = vertices.iter().filter(|vertex| vertex.dot(direction) >= reach - depth).collect();
                let middle =
                    outer.iter().fold(Vec3::zero(), |total, &&vertex| total + vertex) * (1.0 / outer.len() as f64);
                (middle, reach - middle.dot(direction))
            }
            Shape::Box { half_sizes } | Shape::Mesh { half_sizes, .. } => (side.scaled_by(Vec3(half_sizes)), 0.0),
        }
    }
}
