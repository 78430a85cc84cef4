//! The geometry of solids.

use fdual_envs::Solid;
use fdual_physics::{Shape, Vec3};

pub(crate) type Point = Vec3<f64>;

/// How far a solid reaches from its centre along a unit direction.
pub(crate) fn reach(solid: &Solid, direction: Point) -> f64 {
    let local = solid.rotation.transpose() * direction;
    match solid.shape {
        Shape::Plane | Shape::HeightField(_) => 0.0,
        Shape::Sphere { radius } => radius,
        Shape::Capsule { radius, half_length } => radius + half_length * local[2].abs(),
        Shape::Cylinder { radius, half_length } => radius * local[0].hypot(local[1]) + half_length * local[2].abs(),
        Shape::Ellipsoid { radii } => stretch(local, radii).length(),
        Shape::Box { half_sizes } | Shape::Mesh { half_sizes, .. } => {
            stretch(local, half_sizes).0.iter().map(|part| part.abs()).sum()
        }
    }
}

fn stretch(vector: Point, factors: [f64; 3]) -> Point {
    Vec3([0, 1, 2].map(|axis| vector[axis] * factors[axis]))
}

/// The part of a ray that is inside a convex set, and the outward normal where it enters, of any length.
#[derive(Clone, Copy)]
struct Span {
    entry: f64,
    exit: f64,
    normal: Point,
}

impl Span {
    fn and(self, other: Self) -> Option<Self> {
        let later = if self.entry > other.entry { self } else { other };
        Some(Self { exit: self.exit.min(other.exit), ..later }).filter(|span| span.entry <= span.exit)
    }
}

/// An ellipsoid with these inverse radii. A zero makes it an endless tube, and two make it a slab.
fn quadric(origin: Point, direction: Point, inverse: [f64; 3]) -> Option<Span> {
    let from = stretch(origin, inverse);
    let along = stretch(direction, inverse);
    let a = along.dot(along).max(1e-30);
    let half_b = from.dot(along);
    let discriminant = half_b * half_b - a * (from.dot(from) - 1.0);
    let root = (discriminant >= 0.0).then(|| discriminant.sqrt())?;
    let entry = (-half_b - root) / a;
    Some(Span { entry, exit: (-half_b + root) / a, normal: stretch(from + along * entry, inverse) })
}

/// Where a ray meets a solid.
pub(crate) struct Hit {
    /// How many times the ray's direction it lies from the ray's origin.
    pub depth: f64,
    /// The normal there, of any length.
    pub normal: Point,
}

/// Where a ray first meets a solid, if it does.
pub(crate) fn hit(solid: &Solid, origin: Point, direction: Point) -> Option<Hit> {
    let to_local = solid.rotation.transpose();
    let origin = to_local * (origin - solid.position);
    let direction = to_local * direction;
    let inside = |inverse| quadric(origin, direction, inverse);
    let tube = |radius: f64| inside([radius.recip(), radius.recip(), 0.0]);
    let slab = |axis: usize, half: f64| inside((Vec3::unit(axis) * half.recip()).0);
    let span = match solid.shape {
        Shape::Plane | Shape::HeightField(_) => None,
        Shape::Sphere { radius } => inside([radius.recip(); 3]),
        Shape::Ellipsoid { radii } => inside(radii.map(f64::recip)),
        Shape::Cylinder { radius, half_length } => tube(radius)?.and(slab(2, half_length)?),
        Shape::Box { half_sizes: [x, y, z] } | Shape::Mesh { half_sizes: [x, y, z], .. } => {
            slab(0, x)?.and(slab(1, y)?)?.and(slab(2, z)?)
        }
        Shape::Capsule { radius, half_length } => {
            let side = tube(radius)?;
            let height = origin[2] + direction[2] * side.entry;
            let end = Vec3::unit(2) * half_length.copysign(height);
            if height.abs() <= half_length { Some(side) } else { quadric(origin - end, direction, [radius.recip(); 3]) }
        }
    }?;
    (span.entry > 0.0).then(|| Hit { depth: span.entry, normal: solid.rotation * span.normal })
}
