//! Soft constraints: equalities, limits, dry friction and contacts.
//!
//! A constraint is a few rows. Its *excess* is how far the accelerations along its axes exceed their references, which
//! are MuJoCo's `efc_aref`. It exerts the force `−stiffness · excess`, where the stiffness depends on which of its rows
//! push. A row's weight is MuJoCo's `efc_D`.

mod compliance;
mod cone;
mod ellipse;
mod equality;
mod floor;
mod history;
mod joint;
mod listed;
mod pyramid;

use std::ops::Add;

use fdual_scalar::{Mask, Scalar, state, sum};

pub(crate) use self::equality::EqualityRow;
pub(crate) use self::floor::FloorContact;
pub(crate) use self::history::History;
pub(crate) use self::joint::{DryFriction, Limit};
pub(crate) use self::listed::{ContactClass, Fit, ListedContacts, Round};
use crate::collision::Proximity;
use crate::dynamics::System;
use crate::spatial::Wrench;

/// A solved contact, as sensors see it.
pub(crate) struct Touch<S> {
    /// Where this does not hold, there is no contact and the rest is arbitrary.
    pub present: Mask<S>,
    /// For each of its two sides, the colliders that may be there, each with 1 if it is and else 0.
    pub sides: [Vec<(usize, S)>; 2],
    /// Its point is in the world's frame.
    pub near: Proximity<S>,
    /// What the first side exerts on the second, about the point.
    pub wrench: Wrench<S>,
}

/// The columns of a Jacobian that are not zero. Each is an unknown, in rising order, and its effect along the axes.
pub(crate) type Columns<S> = [(usize, Vec<S>)];

/// The rate along each axis, given the columns of a Jacobian and the rates of all joints.
fn along_axes<S: Scalar>(columns: &Columns<S>, rates: &[S]) -> Vec<S> {
    let axes = columns.first().map_or(1, |(_, column)| column.len());
    (0..axes).map(|axis| sum(columns.iter().map(|(joint, column)| column[axis] * rates[*joint]))).collect()
}

fn dot<S: Scalar>(left: &[S], right: &[S]) -> S {
    sum(left.iter().zip(right).map(|(&a, &b)| a * b))
}

fn difference<S: Scalar>(left: &[S], right: &[S]) -> Vec<S> {
    left.iter().zip(right).map(|(&a, &b)| a - b).collect()
}

/// A constraint whose stiffness is held fixed, as it enters a system of equations.
struct Linearised<'a, S> {
    /// The stiffness times a vector along the axes.
    stiffness: &'a dyn Fn(&[S]) -> Vec<S>,
    /// The accelerations along the axes that the unknowns must add for it to exert no force.
    lack: &'a [S],
    columns: &'a Columns<S>,
}

impl<S: Scalar> Linearised<'_, S> {
    fn add_to(&self, system: &mut System<S>) {
        self.add_where(system, |_, _| true);
    }

    /// Leaves out the entries of two unknowns that are never `coupled`, which keeps the matrix sparse.
    fn add_where(&self, system: &mut System<S>, coupled: impl Fn(usize, usize) -> bool) {
        let accumulate =
            |total: &mut S, left: &[S], right: &[S]| left.iter().zip(right).for_each(|(&a, &b)| *total += a * b);
        for (count, (row, column)) in self.columns.iter().enumerate() {
            let weighted = (self.stiffness)(column);
            for (other, column) in self.columns[..=count].iter().filter(|(other, _)| coupled(*row, *other)) {
                accumulate(&mut system.matrix.0[*row][*other], &weighted, column);
            }
            accumulate(&mut system.force[*row], &weighted, self.lack);
        }
    }
}

/// What constraints do at some point along a step of the accelerations.
#[derive(Clone, Copy)]
pub(crate) struct Response<S> {
    /// The product of their forces with the step.
    pub power: S,
    /// How fast that falls along the step.
    pub curvature: S,
}

/// What the linear system took constraints to do at the end of a step.
#[derive(Clone, Copy)]
pub(crate) struct Prediction<S> {
    /// The product of their forces with the step, and the sum of the sizes of its terms.
    pub power: S,
    pub gross_power: S,
    /// How much higher that product was at the start of the step.
    pub fall: S,
}

state!(Response { power, curvature });
state!(Prediction { power, gross_power, fall });

impl<S: Scalar> Response<S> {
    pub fn zero() -> Self {
        Self { power: 0.0.into(), curvature: 0.0.into() }
    }
}

impl<S: Scalar> Prediction<S> {
    pub fn zero() -> Self {
        Self::new(0.0.into(), 0.0.into())
    }

    fn new(power: S, fall: S) -> Self {
        Self { power, gross_power: power.abs(), fall }
    }
}

impl<S: Scalar> Add for Response<S> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { power: self.power + other.power, curvature: self.curvature + other.curvature }
    }
}

impl<S: Scalar> Add for Prediction<S> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let gross_power = self.gross_power + other.gross_power;
        Self { power: self.power + other.power, gross_power, fall: self.fall + other.fall }
    }
}
