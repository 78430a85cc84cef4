//! Every convex geom in one form: a core that is the sum of a box, an ellipsoid and a hull, grown by a radius.
//!
//! A capsule's core is a box with no width, and a cylinder's is that plus a flat ellipsoid.

use fdual_scalar::{Scalar, sum};

use super::rod::Rod;
use super::sign;
use crate::algebra::{Mat3, Vec3};
use crate::description::{Description, Shape};
use crate::records::record;

/// The sizes of a geom, in its own frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Form<S> {
    pub half_sizes: Vec3<S>,
    pub radii: Vec3<S>,
    pub radius: S,
    /// 1 if the core is a mesh's hull, and else 0.
    pub is_mesh: S,
    /// Where its [`DirectionMap`](crate::mesh::DirectionMap) starts among all cells, and that map's resolution.
    pub first_cell: S,
    pub resolution: S,
    /// A box along its axes that holds it.
    pub bounds_centre: Vec3<S>,
    pub bounds: Vec3<S>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pose<S> {
    pub centre: Vec3<S>,
    pub rotation: Mat3<S>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Solid<S> {
    pub pose: Pose<S>,
    pub form: Form<S>,
}

record!(Form { half_sizes, radii, radius, is_mesh, first_cell, resolution, bounds_centre, bounds });
record!(Pose { centre, rotation });
record!(Solid { pose, form });

impl Form<f64> {
    /// A primitive shape's form. That of any other is a point.
    pub fn of_primitive(shape: Shape) -> Self {
        let (half_sizes, radii, radius) = match shape {
            Shape::Sphere { radius } => ([0.0; 3], [0.0; 3], radius),
            Shape::Capsule { radius, half_length } => ([0.0, 0.0, half_length], [0.0; 3], radius),
            Shape::Cylinder { radius, half_length } => ([0.0, 0.0, half_length], [radius, radius, 0.0], 0.0),
            Shape::Ellipsoid { radii } => ([0.0; 3], radii, 0.0),
            Shape::Box { half_sizes } => (half_sizes, [0.0; 3], 0.0),
            Shape::Plane | Shape::Mesh { .. } | Shape::HeightField(_) => ([0.0; 3], [0.0; 3], 0.0),
        };
        Self {
            half_sizes: Vec3(half_sizes),
            radii: Vec3(radii),
            radius,
            is_mesh: 0.0,
            first_cell: 0.0,
            resolution: 0.0,
            bounds_centre: Vec3::zero(),
            bounds: Vec3(half_sizes) + Vec3(radii) + Vec3([radius; 3]),
        }
    }

    /// A shape's form, with no place in the cells yet.
    pub fn of(shape: Shape, description: &Description) -> Self {
        let Shape::Mesh { hull: Some(hull), .. } = shape else { return Self::of_primitive(shape) };
        let vertices = &description.hulls[hull].vertices;
        let extreme = |pick: fn(f64, f64) -> f64| {
            Vec3([0, 1, 2].map(|axis| vertices.iter().map(|vertex| vertex[axis]).fold(vertices[0][axis], pick)))
        };
        let low = extreme(f64::min);
        let high = extreme(f64::max);
        Self {
            is_mesh: 1.0,
            bounds_centre: (low + high) * 0.5,
            bounds: (high - low) * 0.5,
            ..Self::of_primitive(shape)
        }
    }
}

impl<S: Scalar> Form<S> {
    /// The furthest point of its ellipsoid in a direction.
    pub fn on_ellipsoid(&self, direction: Vec3<S>) -> Vec3<S> {
        let stretched = direction.scaled_by(self.radii);
        stretched.scaled_by(self.radii) * stretched.length().max(1e-15).recip()
    }

    /// The furthest corner of its box in a direction.
    pub fn on_box(&self, direction: Vec3<S>) -> Vec3<S> {
        Vec3(direction.0.map(sign)).scaled_by(self.half_sizes)
    }
}

impl<S: Scalar> Pose<S> {
    pub fn place(&self, point: Vec3<S>) -> Vec3<S> {
        self.centre + self.rotation * point
    }

    /// A direction in its own axes.
    pub fn local(&self, direction: Vec3<S>) -> Vec3<S> {
        self.rotation.transpose() * direction
    }

    /// Another pose in this one's frame.
    pub fn relative(&self, other: &Self) -> Self {
        Self { centre: self.local(other.centre - self.centre), rotation: self.rotation.transpose() * other.rotation }
    }
}

impl<S: Scalar> Solid<S> {
    pub fn moved(mut self, by: Vec3<S>) -> Self {
        self.pose.centre = self.pose.centre + by;
        self
    }

    pub fn axis(&self, axis: usize) -> Vec3<S> {
        self.pose.rotation.column(axis)
    }

    /// The axis and the radius of a sphere, a capsule or a cylinder.
    pub fn rod(&self) -> Rod<S> {
        let Form { half_sizes, radii, radius, .. } = self.form;
        let axis = if half_sizes[2].always_zero() { Vec3::zero() } else { self.axis(2) };
        Rod { centre: self.pose.centre, axis, half_length: half_sizes[2], radius: radius + radii[0] }
    }

    pub fn bounds_centre(&self) -> Vec3<S> {
        self.pose.place(self.form.bounds_centre)
    }

    /// How far its bounding box reaches from its own centre along a unit direction.
    pub fn half_extent(&self, direction: Vec3<S>) -> S {
        let local = self.pose.local(direction);
        sum((0..3).map(|axis| local[axis].abs() * self.form.bounds[axis]))
    }

    /// The radius of a sphere that holds its bounding box.
    pub fn size(&self) -> S {
        self.form.bounds.length()
    }

    /// Of the axes of two bounding boxes, the one along which they are furthest apart, and the gap along it. The axis
    /// points from the first to the second. The solids themselves are at least that far apart.
    pub fn widest_gap(&self, second: &Self) -> (S, Vec3<S>) {
        let between = second.bounds_centre() - self.bounds_centre();
        let cosines = self.pose.rotation.transpose() * second.pose.rotation;
        let along = |own: &Self, other: &Self, cosines: Mat3<S>, axis: usize| {
            let offset = between.dot(own.axis(axis));
            let reach = own.form.bounds[axis] + Vec3(cosines[axis].0.map(S::abs)).dot(other.form.bounds);
            (offset.abs() - reach, own.axis(axis) * sign(offset))
        };
        let of_first = (0..3).map(|axis| along(self, second, cosines, axis));
        super::best(of_first.chain((0..3).map(|axis| along(second, self, cosines.transpose(), axis))))
    }
}
