//! The mass of a mesh, by MuJoCo's rules.

use super::Triangles;
use crate::algebra::{Mat3, Vec3};
use crate::mass::Principal;

/// What a mesh's mass fills: its `inertia` attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InertiaRule {
    /// The pyramid from a central point to each triangle, all counted as positive.
    Legacy,
    /// The inside of the surface.
    Exact,
    /// The inside of its hull.
    Convex,
    /// The surface itself.
    Shell,
}

pub(crate) struct MeshMass {
    /// The volume, or a shell's area.
    pub volume: f64,
    pub centre: Vec3<f64>,
    /// The principal axes, and the moments of a unit mass.
    pub principal: Principal,
}

/// Twice a triangle's area, along its normal.
fn area_vector([a, b, c]: [Vec3<f64>; 3]) -> Vec3<f64> {
    (b - a).cross(c - a)
}

fn middle([a, b, c]: [Vec3<f64>; 3]) -> Vec3<f64> {
    (a + b + c) * (1.0 / 3.0)
}

/// The sum of the weights, and the weighted mean of the points.
fn weighted_mean(points: impl Iterator<Item = (f64, Vec3<f64>)>) -> (f64, Vec3<f64>) {
    let add = |(total, moment), (weight, point): (f64, Vec3<f64>)| (total + weight, moment + point * weight);
    let (total, moment): (f64, Vec3<f64>) = points.fold((0.0, Vec3::zero()), add);
    (total, moment * total.recip())
}

impl MeshMass {
    /// `filled` is the hull under the convex rule, and else the surface again.
    pub fn new(surface: &Triangles, filled: &Triangles, rule: InertiaRule) -> Result<Self, String> {
        const LEAST: f64 = 1e-15;
        let size_from = |apex: Vec3<f64>, corners| {
            let pyramid = (middle(corners) - apex).dot(area_vector(corners)) / 6.0;
            match rule {
                InertiaRule::Shell => area_vector(corners).length() / 2.0,
                InertiaRule::Legacy => pyramid.abs(),
                InertiaRule::Exact | InertiaRule::Convex => pyramid,
            }
        };
        let (_, apex) =
            weighted_mean(surface.corners().map(|corners| (area_vector(corners).length(), middle(corners))));
        let piece = |corners| (size_from(apex, corners), middle(corners) * 0.75 + apex * 0.25);
        let (size, centre) = weighted_mean(filled.corners().map(piece));
        if size < 0.0 {
            return Err("its volume is negative, since its triangles face inwards".into());
        } else if size.is_nan() || size < LEAST {
            return Err("it has next to no volume; if it is a sheet, give it inertia=\"shell\"".into());
        }

        let outer = |vector: Vec3<f64>| Mat3::symmetric(|row, column| vector[row] * vector[column]);
        let divisor = if rule == InertiaRule::Shell { 12.0 } else { 20.0 };
        let mut volume = 0.0;
        let mut products = Mat3::zero();
        for corners in filled.corners() {
            let size = size_from(centre, corners);
            let [a, b, c] = corners.map(|corner| corner - centre);
            volume += size;
            products = products + (outer(a) + outer(b) + outer(c) + outer(a + b + c)) * (size / divisor);
        }
        let trace = (0..3).map(|axis| products[axis][axis]).sum::<f64>();
        let principal = Principal::of((Mat3::identity() * trace - products) * volume.recip());
        Ok(Self { volume, centre, principal })
    }

    /// A point, about the centre of mass and along the principal axes.
    pub fn centred(&self, point: Vec3<f64>) -> Vec3<f64> {
        Mat3::from_quaternion(self.principal.orientation).transpose() * (point - self.centre)
    }
}
