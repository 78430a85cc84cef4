//! Vectors and matrices in three dimensions, over any scalar.

use std::array::from_fn;
use std::ops::{Add, Index, Mul, Neg, Sub};

use fdual_scalar::{Scalar, state, sum};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vec3<S>(pub [S; 3]);

/// Held by rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mat3<S>(pub [Vec3<S>; 3]);

state!(Vec3 { 0 });
state!(Mat3 { 0 });

/// Constants this near an integer are rounding residue. Snapping them lets the tracer fold them.
fn snap(value: f64) -> f64 {
    if (value - value.round()).abs() < 1e-14 { value.round() } else { value }
}

impl Vec3<f64> {
    pub fn lift<S: Scalar>(self) -> Vec3<S> {
        Vec3(self.0.map(|value| S::from(snap(value))))
    }
}

impl Mat3<f64> {
    pub fn lift<S: Scalar>(self) -> Mat3<S> {
        Mat3(self.0.map(Vec3::lift))
    }
}

impl<S: Scalar> Vec3<S> {
    pub fn zero() -> Self {
        Self([S::from(0.0); 3])
    }

    pub fn unit(axis: usize) -> Self {
        Self(from_fn(|i| S::from(f64::from(i == axis))))
    }

    pub fn dot(self, other: Self) -> S {
        sum((0..3).map(|i| self[i] * other[i]))
    }

    pub fn cross(self, other: Self) -> Self {
        Self(from_fn(|i| self[(i + 1) % 3] * other[(i + 2) % 3] - self[(i + 2) % 3] * other[(i + 1) % 3]))
    }

    /// The product of each component with the other's.
    pub fn scaled_by(self, other: Self) -> Self {
        Self(from_fn(|i| self[i] * other[i]))
    }

    pub fn length(self) -> S {
        self.dot(self).sqrt()
    }

    pub fn normalised(self) -> Self {
        self * self.length().recip()
    }
}

impl<S: Scalar> Mat3<S> {
    pub fn from_fn(entry: impl Fn(usize, usize) -> S) -> Self {
        Self(from_fn(|row| Vec3(from_fn(|column| entry(row, column)))))
    }

    /// Takes the upper triangle from `entry` and mirrors it, so that a traced program computes each pair once.
    pub fn symmetric(entry: impl Fn(usize, usize) -> S) -> Self {
        Self::from_fn(|row, column| entry(row.min(column), row.max(column)))
    }

    pub fn diagonal(values: [S; 3]) -> Self {
        Self::from_fn(|row, column| if row == column { values[row] } else { S::from(0.0) })
    }

    pub fn zero() -> Self {
        Self([Vec3::zero(); 3])
    }

    pub fn identity() -> Self {
        Self(from_fn(Vec3::unit))
    }

    /// The matrix of `vector × ·`.
    pub fn skew(vector: Vec3<S>) -> Self {
        Self(from_fn(|row| Vec3::unit(row).cross(vector)))
    }

    /// The rotation by `angle` about the unit vector `axis`.
    pub fn about(axis: Vec3<S>, angle: S) -> Self {
        let (sine, cosine) = angle.sin_cos();
        let along = Self::symmetric(|row, column| axis[row] * axis[column]);
        along + (Self::identity() - along) * cosine + Self::skew(axis) * sine
    }

    /// The rotation of the quaternion `[w, x, y, z]`, which need not have unit length.
    pub fn from_quaternion(quaternion: [S; 4]) -> Self {
        let [w, x, y, z] = quaternion;
        let scale = sum(quaternion.map(S::square)).recip() * 2.0;
        let skew = Self::skew(Vec3([x, y, z]));
        Self::identity() + (skew * w + skew * skew) * scale
    }

    pub fn transpose(self) -> Self {
        Self::from_fn(|row, column| self[column][row])
    }

    pub fn column(self, index: usize) -> Vec3<S> {
        self.transpose()[index]
    }

    /// `self · tensor · selfᵀ`, for a symmetric tensor.
    pub fn congruence(self, tensor: Self) -> Self {
        let left = self * tensor;
        Self::symmetric(|row, column| left[row].dot(self[column]))
    }
}

macro_rules! elementwise {
    ($name:ident, $item:ty) => {
        impl<S> Index<usize> for $name<S> {
            type Output = $item;
            fn index(&self, index: usize) -> &$item {
                &self.0[index]
            }
        }
        impl<S: Scalar> Add for $name<S> {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(from_fn(|i| self[i] + other[i]))
            }
        }
        impl<S: Scalar> Sub for $name<S> {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(from_fn(|i| self[i] - other[i]))
            }
        }
        impl<S: Scalar> Neg for $name<S> {
            type Output = Self;
            fn neg(self) -> Self {
                Self(self.0.map(Neg::neg))
            }
        }
        impl<S: Scalar> Mul<S> for $name<S> {
            type Output = Self;
            fn mul(self, scale: S) -> Self {
                Self(self.0.map(|item| item * scale))
            }
        }
    };
}
elementwise!(Vec3, S);
elementwise!(Mat3, Vec3<S>);

impl<S: Scalar> Mul<Vec3<S>> for Mat3<S> {
    type Output = Vec3<S>;
    fn mul(self, vector: Vec3<S>) -> Vec3<S> {
        Vec3(self.0.map(|row| row.dot(vector)))
    }
}

impl<S: Scalar> Mul for Mat3<S> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self::from_fn(|row, column| self[row].dot(other.column(column)))
    }
}
