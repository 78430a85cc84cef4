//! Mass distributions, as constants of a model.

use std::f64::consts::{FRAC_PI_2, PI};

use fdual_scalar::Scalar;

use crate::algebra::{Mat3, Vec3};
use crate::description::{Body, Shape, UPRIGHT, quaternion};
use crate::rotation::product;
use crate::spatial::Inertia;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mass {
    pub total: f64,
    pub centre: Vec3<f64>,
    /// The principal axes, as columns, and the moments about them.
    pub axes: Mat3<f64>,
    pub moments: [f64; 3],
    /// The principal axes as a quaternion, which stays in the body's own frame: MuJoCo's `body_iquat`.
    pub orientation_in_body: [f64; 4],
}

impl Shape {
    /// The box that has these principal moments for a unit mass.
    pub fn with_moments(moments: [f64; 3]) -> Self {
        let total: f64 = moments.iter().sum();
        Self::Box { half_sizes: moments.map(|own| (1.5 * (total - 2.0 * own)).max(1e-12).sqrt()) }
    }

    /// The volume, and the principal moments of a unit mass.
    pub(crate) fn volume_and_moments(self) -> (f64, [f64; 3]) {
        let from_sizes = |sizes: [f64; 3], factor: f64| {
            [0, 1, 2].map(|i| (sizes[(i + 1) % 3].powi(2) + sizes[(i + 2) % 3].powi(2)) * factor)
        };
        match self {
            Self::Plane | Self::HeightField(_) => (0.0, [0.0; 3]),
            Self::Mesh { volume, moments, .. } => (volume, moments),
            Self::Sphere { radius } => Self::Ellipsoid { radii: [radius; 3] }.volume_and_moments(),
            Self::Ellipsoid { radii } => (radii.iter().product::<f64>() * PI * 4.0 / 3.0, from_sizes(radii, 0.2)),
            Self::Box { half_sizes } => (half_sizes.iter().product::<f64>() * 8.0, from_sizes(half_sizes, 1.0 / 3.0)),
            Self::Cylinder { radius, half_length } => {
                let across = radius.powi(2) / 4.0 + half_length.powi(2) / 3.0;
                (2.0 * PI * radius.powi(2) * half_length, [across, across, radius.powi(2) / 2.0])
            }
            Self::Capsule { radius, half_length } => {
                let (tube, of_tube) = Self::Cylinder { radius, half_length }.volume_and_moments();
                let (caps, of_caps) = Self::Sphere { radius }.volume_and_moments();
                let moved = half_length * (half_length + 0.75 * radius);
                let moment = |i: usize| tube * of_tube[i] + caps * (of_caps[i] + if i < 2 { moved } else { 0.0 });
                (tube + caps, [0, 1, 2].map(|i| moment(i) / (tube + caps)))
            }
        }
    }
}

/// An inertia tensor by its principal axes and the moments about them.
pub(crate) struct Principal {
    pub orientation: [f64; 4],
    pub moments: [f64; 3],
}

impl Principal {
    /// The symmetric tensor whose entries are xx, yy, zz, xy, xz and yz.
    pub fn of_entries([xx, yy, zz, xy, xz, yz]: [f64; 6]) -> Self {
        Self::of(Mat3([Vec3([xx, xy, xz]), Vec3([xy, yy, yz]), Vec3([xz, yz, zz])]))
    }

    /// Where two moments are equal, any axes in their plane would do, but a fluid's drag tells them apart. So this
    /// finds the ones that MuJoCo does: by Jacobi's rotations, the largest first, and then with the moments in falling
    /// order.
    pub fn of(tensor: Mat3<f64>) -> Self {
        const MAX_ROTATIONS: usize = 50;
        let negligible = 1e-13 * (0..3).map(|axis| tensor[axis][axis].abs()).sum::<f64>();
        let in_axes = |orientation| Mat3::from_quaternion(orientation).transpose().congruence(tensor);
        let turned = |orientation, about: usize, angle| product(orientation, quaternion(Vec3::unit(about).0, angle));
        let others = |about: usize| [(about + 1) % 3, (about + 2) % 3];

        let mut orientation = UPRIGHT;
        for _ in 0..MAX_ROTATIONS {
            let tensor = in_axes(orientation);
            let coupling = |about: usize| tensor[others(about)[0]][others(about)[1]];
            let about =
                (0..3).fold(0, |best, next| if coupling(next).abs() > coupling(best).abs() { next } else { best });
            if coupling(about).abs() <= negligible {
                break;
            }
            let [first, second] = others(about).map(|axis| tensor[axis][axis]);
            orientation = turned(orientation, about, (2.0 * coupling(about) / (first - second)).atan() / 2.0);
        }
        let mut moments = [0, 1, 2].map(|axis| in_axes(orientation)[axis][axis]);
        for first in [0, 1, 0] {
            if moments[first] + negligible < moments[first + 1] {
                moments.swap(first, first + 1);
                orientation = turned(orientation, (first + 2) % 3, FRAC_PI_2);
            }
        }
        Self { orientation, moments }
    }

    fn of_mass(&self, total: f64, centre: Vec3<f64>) -> Mass {
        Mass {
            total,
            centre,
            axes: Mat3::from_quaternion(self.orientation),
            moments: self.moments,
            orientation_in_body: self.orientation,
        }
    }
}

impl Mass {
    /// A body's mass and inertia, in its own frame.
    pub fn of_body(body: &Body) -> Self {
        if let Some(inertial) = &body.inertial {
            let principal = match inertial.tensor {
                [xx, yy, zz, 0.0, 0.0, 0.0] => Principal { orientation: UPRIGHT, moments: [xx, yy, zz] },
                entries => Principal::of_entries(entries),
            };
            let own = principal.of_mass(inertial.mass, Vec3::zero());
            let moved = own.moved(Vec3(inertial.position), Mat3::from_quaternion(inertial.orientation));
            return Self { orientation_in_body: product(inertial.orientation, principal.orientation), ..moved };
        }
        let of_geom = |geom: &crate::description::Geom| {
            let (volume, moments) = geom.shape.volume_and_moments();
            let total = volume * geom.density;
            let axes = Mat3::from_quaternion(geom.orientation);
            Self {
                total,
                centre: Vec3(geom.position),
                axes,
                moments: moments.map(|moment| moment * total),
                orientation_in_body: geom.orientation,
            }
        };
        let parts: Vec<Self> = body.geoms.iter().map(of_geom).filter(|part| part.total > 0.0).collect();
        let total: f64 = parts.iter().map(|part| part.total).sum();
        if let [only] = parts[..] {
            return only;
        }
        let centre = parts.iter().fold(Vec3::zero(), |centre, part| centre + part.centre * (part.total / total));
        let about_centre = |part: &Self| Self { centre: part.centre - centre, ..*part }.tensor();
        let tensor = parts.iter().fold(Mat3::zero(), |tensor, part| tensor + about_centre(part));
        Principal::of(tensor).of_mass(total, centre)
    }

    /// This mass in a frame in which its own has this pose.
    pub fn moved(self, position: Vec3<f64>, rotation: Mat3<f64>) -> Self {
        Self { centre: position + rotation * self.centre, axes: rotation * self.axes, ..self }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { total: self.total * factor, moments: self.moments.map(|moment| moment * factor), ..self }
    }

    /// The inertia tensor about the origin.
    fn tensor(self) -> Mat3<f64> {
        let skew = Mat3::skew(self.centre);
        self.axes.congruence(Mat3::diagonal(self.moments)) - skew * skew * self.total
    }
}

/// A sum of rigid bodies about one origin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rigid<S> {
    pub total: S,
    /// The total times the centre of mass.
    pub moment: Vec3<S>,
    pub tensor: Mat3<S>,
}

impl<S: Scalar> Rigid<S> {
    pub fn zero() -> Self {
        Self { total: S::from(0.0), moment: Vec3::zero(), tensor: Mat3::zero() }
    }

    pub fn plus(self, mass: Mass, factor: S) -> Self {
        // Lifting snaps rounding residue, which is relative to the mass.
        let unit = if mass.total > 0.0 { mass.total } else { 1.0 };
        let total = factor * mass.total;
        Self {
            total: self.total + total,
            moment: self.moment + mass.centre.lift() * total,
            tensor: self.tensor + mass.scaled(unit.recip()).tensor().lift() * (factor * unit),
        }
    }

    /// This sum after one of its bodies, which has this mass, has moved its centre without turning.
    pub fn moving(self, mass: S, from: Vec3<S>, to: Vec3<S>) -> Self {
        let [before, after] = [from, to].map(|centre| Mat3::skew(centre) * Mat3::skew(centre));
        Self { moment: self.moment + (to - from) * mass, tensor: self.tensor + (before - after) * mass, ..self }
    }

    /// The inertia after a rotation about the origin.
    pub fn rotated(self, rotation: Mat3<S>) -> Inertia<S> {
        let linear = Mat3::diagonal([self.total; 3]);
        Inertia { angular: rotation.congruence(self.tensor), coupling: Mat3::skew(rotation * self.moment), linear }
    }
}
