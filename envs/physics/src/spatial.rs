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

    /// This motion about the point `arm` from the origin.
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

    pub fn zero() -> Self {
        Self::pure(Vec3::zero())
    }

    /// The torque, then the force.
    pub fn components(self) -> [S; 6] {
        std::array::from_fn(|index| if index < 3 { self.torque[index] } else { self.force[index - 3] })
    }

    pub fn plus_scaled(self, other: Self, scale: S) -> Self {
        Self { torque: self.torque + other.torque * scale, force: self.force + other.force * scale }
    }

    /// This wrench about a new origin, from which the old one lies at `arm`.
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
    pub fn zero() -> Self {
        Self { angular: Mat3::zero(), coupling: Mat3::zero(), linear: Mat3::zero() }
    }

    /// The entry of the whole matrix, on or below its diagonal.
    pub fn entry(&self, row: usize, column: usize) -> S {
        match (row.checked_sub(3), column.checked_sub(3)) {
            (None, _) => self.angular[row][column],
            (Some(row), None) => self.coupling[column][row],
            (Some(row), Some(column)) => self.linear[row][column],
        }
    }

    /// The inverse of [`Inertia::entry`].
    pub fn from_entries(entry: impl Fn(usize, usize) -> S) -> Self {
        Self {
            angular: Mat3::symmetric(|column, row| entry(row, column)),
            coupling: Mat3::from_fn(|column, row| entry(3 + row, column)),
            linear: Mat3::symmetric(|column, row| entry(3 + row, 3 + column)),
        }
    }

    /// This inertia about a new origin, from which the old one lies at `arm`.
    pub fn shifted(self, arm: Vec3<S>) -> Self {
        let skew = Mat3::skew(arm);
        let coupling = self.coupling + skew * self.linear;
        let angular = self.angular + skew * self.coupling.transpose() - coupling * skew;
        Self { angular: Mat3::symmetric(|row, column| angular[row][column]), coupling, linear: self.linear }
    }

    /// The wrench that keeps a rigid body turning about its origin, where both arguments are its angular velocity.
    pub fn spinning(self, first: Vec3<S>, second: Vec3<S>) -> Wrench<S> {
        Wrench { torque: first.cross(self.angular * second), force: first.cross(self.coupling.transpose() * second) }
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
