//! Six-dimensional motions, wrenches and inertias.
//!
//! Each is held in the world's axes about its own link's origin. Short lever arms keep float32 accurate.

use std::ops::Add;

use fdual_scalar::{Scalar, state};

use crate::algebra::{Mat3, Vec3};

/// A velocity or an acceleration.
#[derive(Clone, Copy, Debug)]
pub struct Motion<S> {
    pub angular: Vec3<S>,
    pub linear: Vec3<S>,
}

#[derive(Clone, Copy, Debug)]
pub struct Wrench<S> {
    pub torque: Vec3<S>,
    pub force: Vec3<S>,
}

/// The symmetric matrix `[[angular, coupling], [couplingᵀ, linear]]`, from a motion to a wrench. It is more general
/// than a rigid body's, since an active contact acts as a mass in some directions only.
#[derive(Clone, Copy, Debug)]
pub struct Inertia<S> {
    pub angular: Mat3<S>,
    pub coupling: Mat3<S>,
    pub linear: Mat3<S>,
}

state!(Motion { angular, linear });
state!(Wrench { torque, force });

impl<S: Scalar> fdual_scalar::State<S> for Inertia<S> {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        self.coupling.visit(action);
        for matrix in [&mut self.angular, &mut self.linear] {
            for (row, values) in matrix.0.iter_mut().enumerate() {
                values.0[row..].iter_mut().for_each(&mut *action);
            }
            *matrix = Mat3::symmetric(|row, column| matrix[row][column]);
        }
    }
}

impl<S: Scalar> Motion<S> {
    pub fn zero() -> Self {
        Self { angular: Vec3::zero(), linear: Vec3::zero() }
    }

    /// The same motion about the point `arm` from the origin.
    pub fn at(self, arm: Vec3<S>) -> Self {
        Self { linear: self.linear + self.angular.cross(arm), ..self }
    }

    pub fn plus_scaled(self, other: Self, scale: S) -> Self {
        Self { angular: self.angular + other.angular * scale, linear: self.linear + other.linear * scale }
    }

    pub fn power(self, wrench: Wrench<S>) -> S {
        self.angular.dot(wrench.torque) + self.linear.dot(wrench.force)
    }
}

impl<S: Scalar> Wrench<S> {
    pub fn pure(force: Vec3<S>) -> Self {
        Self { torque: Vec3::zero(), force }
    }

    /// The same wrench about a new origin, from which the old one lies at `arm`.
    pub fn shifted(self, arm: Vec3<S>) -> Self {
        Self { torque: self.torque + arm.cross(self.force), ..self }
    }
}

impl<S: Scalar> Add for Wrench<S> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { torque: self.torque + other.torque, force: self.force + other.force }
    }
}

impl<S: Scalar> Inertia<S> {
    /// A point at the origin, whose mass may depend on the direction.
    pub fn point(linear: Mat3<S>) -> Self {
        Self { angular: Mat3::zero(), coupling: Mat3::zero(), linear }
    }

    /// As [`Wrench::shifted`].
    pub fn shifted(self, arm: Vec3<S>) -> Self {
        let skew = Mat3::skew(arm);
        let coupling = self.coupling + skew * self.linear;
        let angular = self.angular + skew * self.coupling.transpose() - coupling * skew;
        Self { angular: Mat3::symmetric(|row, column| angular[row][column]), coupling, linear: self.linear }
    }

    pub fn times(self, motion: Motion<S>) -> Wrench<S> {
        Wrench {
            torque: self.angular * motion.angular + self.coupling * motion.linear,
            force: self.coupling.transpose() * motion.angular + self.linear * motion.linear,
        }
    }
}

impl<S: Scalar> Add for Inertia<S> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            angular: self.angular + other.angular,
            coupling: self.coupling + other.coupling,
            linear: self.linear + other.linear,
        }
    }
}

/// A rigid body's mass distribution about an origin, as constants of a model.
#[derive(Clone, Copy, Debug)]
pub struct Mass {
    pub total: f64,
    /// The total times the centre of mass.
    pub moment: Vec3<f64>,
    pub tensor: Mat3<f64>,
}

impl Mass {
    pub fn zero() -> Self {
        Self { total: 0.0, moment: Vec3::zero(), tensor: Mat3::zero() }
    }

    /// A body with its centre of mass at `centre`, and `tensor` about that centre.
    pub fn new(total: f64, centre: Vec3<f64>, tensor: Mat3<f64>) -> Self {
        let skew = Mat3::skew(centre);
        Self { total, moment: centre * total, tensor: tensor - skew * skew * total }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { total: self.total * factor, moment: self.moment * factor, tensor: self.tensor * factor }
    }

    /// The inertia after a rotation about the origin.
    pub fn rotated<S: Scalar>(self, rotation: Mat3<S>) -> Inertia<S> {
        Inertia {
            angular: rotation.congruence(self.tensor.lift()),
            coupling: Mat3::skew(rotation * self.moment.lift()),
            linear: Mat3::diagonal([S::from(self.total); 3]),
        }
    }
}

impl Add for Mass {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, moment: self.moment + other.moment, tensor: self.tensor + other.tensor }
    }
}
