//! Whether points and rays meet a site's zone. All is in the site's frame.

use fdual_scalar::{Mask, Scalar, sum};

use crate::algebra::Vec3;
use crate::description::Shape;

/// Stands in for a ray's speed along a direction in which it does not move.
const STILL: f64 = 1e-12;

/// A convex solid, each of whose constraints bounds the length of some scaled coordinates by 1.
struct Piece {
    centre: [f64; 3],
    /// Each constraint's scale of each coordinate, which is 0 for one that it leaves free.
    constraints: Vec<[f64; 3]>,
}

/// The pieces whose union is the shape.
fn pieces(shape: Shape) -> Vec<Piece> {
    let centred = |constraints: &[[f64; 3]]| Piece { centre: [0.0; 3], constraints: constraints.into() };
    let tube =
        |radius: f64, half_length: f64| centred(&[[1.0 / radius, 1.0 / radius, 0.0], [0.0, 0.0, 1.0 / half_length]]);
    let ball = |radius: f64, height| Piece { centre: [0.0, 0.0, height], ..centred(&[[1.0 / radius; 3]]) };
    match shape {
        Shape::Plane | Shape::Mesh { .. } | Shape::HeightField(_) => Vec::new(),
        Shape::Sphere { radius } => vec![ball(radius, 0.0)],
        Shape::Ellipsoid { radii } => vec![centred(&[radii.map(f64::recip)])],
        Shape::Cylinder { radius, half_length } => vec![tube(radius, half_length)],
        Shape::Capsule { radius, half_length } => {
            vec![tube(radius, half_length), ball(radius, half_length), ball(radius, -half_length)]
        }
        Shape::Box { half_sizes: [x, y, z] } => {
            vec![centred(&[[1.0 / x, 0.0, 0.0], [0.0, 1.0 / y, 0.0], [0.0, 0.0, 1.0 / z]])]
        }
    }
}

fn scaled<S: Scalar>(vector: Vec3<S>, scales: [f64; 3]) -> Vec3<S> {
    Vec3([0, 1, 2].map(|axis| vector[axis] * scales[axis]))
}

fn any_piece<S: Scalar>(shape: Shape, meets: impl Fn(&Piece) -> Mask<S>) -> Mask<S> {
    pieces(shape).iter().map(meets).fold(Mask::from(false), |any, one| any | one)
}

pub(super) fn contains<S: Scalar>(shape: Shape, point: Vec3<S>) -> Mask<S> {
    any_piece(shape, |piece| {
        let offset = point - Vec3(piece.centre).lift();
        let holds = |&scales: &[f64; 3]| sum(scaled(offset, scales).0.map(S::square)).below(1.0);
        piece.constraints.iter().map(holds).fold(Mask::from(true), |all, one| all & one)
    })
}

/// Whether the half line from `start` along `direction` has a point in the shape.
pub(super) fn meets_ray<S: Scalar>(shape: Shape, start: Vec3<S>, direction: Vec3<S>) -> Mask<S> {
    any_piece(shape, |piece| {
        let offset = start - Vec3(piece.centre).lift();
        let mut entry = S::from(0.0);
        let mut exit = S::from(STILL.recip());
        let mut passes_near = Mask::from(true);
        for &scales in &piece.constraints {
            let from = scaled(offset, scales);
            let along = scaled(direction, scales);
            let squared_speed = along.dot(along).max(STILL);
            let nearest_time = -from.dot(along) / squared_speed;
            let nearest = from + along * nearest_time;
            let room = -nearest.dot(nearest) + 1.0;
            let half_stay = (room.max(0.0) / squared_speed).sqrt();
            passes_near = passes_near & room.above(0.0);
            entry = entry.max(nearest_time - half_stay);
            exit = exit.min(nearest_time + half_stay);
        }
        passes_near & entry.below(exit)
    })
}
