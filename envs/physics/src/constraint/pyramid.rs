//! The rows of one limit or contact.
//!
//! It has a normal axis and maybe friction axes, each already times its coefficient. With no friction the normal is the
//! one row. Otherwise the rows are the edges of a pyramid: the normal plus and minus each friction axis.

use fdual_scalar::{Mask, Scalar, state, sum};

use super::Spring;
use crate::algebra::Vec3;
use crate::collision::Proximity;
use crate::description::Options;
use crate::dynamics::System;
use crate::model::ContactParameters;
use crate::spatial::Wrench;

/// The least factor on the compliance of a pyramid's edges, in units of rounding. That factor falls with the square of
/// the friction, until the bodies' own mass is lost beside the contact's. Float32 meets this floor at a friction of 0.03.
const MIN_SPREAD: f64 = 16_000.0;

/// It has no weight where it does not touch.
#[derive(Clone, Debug)]
pub(crate) struct Pyramid<S> {
    weight: S,
    /// Along each axis.
    reference: Vec<S>,
}

state!(Pyramid { weight, reference });

struct Edge {
    /// Its place among the flags.
    flag: usize,
    axis: usize,
    sign: f64,
    copies: f64,
}

impl ContactParameters {
    /// How many flags say which of its rows push.
    pub(crate) fn rows(&self) -> usize {
        (2 * (self.surface.condim - 1)).max(1)
    }

    /// The unit wrench along each axis, about the contact's point.
    pub(super) fn axes<S: Scalar>(&self, near: &Proximity<S>, friction_factor: S) -> Vec<Wrench<S>> {
        let [normal, first, second] = near.axes();
        let [sliding, torsional, rolling] = self.surface.friction.map(|friction| friction_factor * friction);
        let torque = |torque| Wrench { torque, force: Vec3::zero() };
        let forces = [normal, first * sliding, second * sliding].map(Wrench::pure);
        forces
            .into_iter()
            .chain([normal * torsional, first * rolling, second * rolling].map(torque))
            .take(self.surface.condim)
            .collect()
    }

    /// The rows of a contact at this distance. `inverse_weight` is that of the two bodies, and `velocity` is along each axis.
    pub(super) fn pyramid<S: Scalar>(
        &self,
        options: &Options,
        (distance, touching): (S, Mask<S>),
        [inverse_weight, friction_factor]: [S; 2],
        velocity: &[S],
    ) -> Pyramid<S> {
        let friction = (friction_factor * self.surface.friction[0]).square();
        let spread = if self.surface.condim == 1 {
            S::from(1.0)
        } else {
            (friction * (friction + 1.0) * (2.0 / options.impratio)).max(MIN_SPREAD * S::EPSILON)
        };
        Pyramid::new(
            &self.surface.softness.at_depth(-distance + self.margin, options),
            touching,
            inverse_weight * spread,
            velocity,
        )
    }
}

impl<S: Scalar> Pyramid<S> {
    pub(super) fn new(spring: &Spring<S>, touching: Mask<S>, inverse_weight: S, velocity: &[S]) -> Self {
        let mut reference: Vec<S> = velocity.iter().map(|&velocity| -velocity * spring.damping).collect();
        reference[0] += spring.push;
        Self { weight: touching.0 * spring.impedance_odds / inverse_weight.max(1e-15), reference }
    }

    /// Where the robot cannot move along a friction axis, as a planar one cannot sideways, its two edges are one row
    /// that counts twice.
    fn edges(&self) -> Vec<Edge> {
        let edge = |flag, axis, sign, copies| Edge { flag, axis, sign, copies };
        let of_axis = |axis: usize| match self.reference[axis].always_zero() {
            true => vec![edge(2 * axis - 2, axis, 0.0, 2.0)],
            false => vec![edge(2 * axis - 2, axis, 1.0, 1.0), edge(2 * axis - 1, axis, -1.0, 1.0)],
        };
        if self.reference.len() == 1 {
            vec![edge(0, 0, 0.0, 1.0)]
        } else {
            (1..self.reference.len()).flat_map(of_axis).collect()
        }
    }

    /// Each row's flag, and whether the row pushes at these accelerations along the axes.
    pub fn pushing(&self, acceleration: &[S]) -> Vec<(usize, Mask<S>)> {
        let excess = |axis: usize| acceleration[axis] - self.reference[axis];
        self.edges().iter().map(|edge| (edge.flag, (excess(0) + excess(edge.axis) * edge.sign).below(0.0))).collect()
    }

    /// The flags of [`Pyramid::pushing`].
    pub fn flags(&self, acceleration: &[S]) -> Vec<S> {
        let mut flags = vec![S::from(0.0); 2 * self.reference.len()];
        self.pushing(acceleration).into_iter().for_each(|(flag, pushing)| flags[flag] = pushing.0);
        flags
    }

    /// The sum of `weight · edge · edgeᵀ` over the flagged rows, times a vector along the axes.
    fn mass_times(&self, flags: &[S], vector: &[S]) -> Vec<S> {
        let edges = self.edges();
        let entry = |factor: &dyn Fn(&Edge) -> f64| {
            sum(edges.iter().map(|edge| flags[edge.flag] * (edge.copies * factor(edge)))) * self.weight
        };
        let mut result = vec![entry(&|_| 1.0) * vector[0]];
        for (axis, &along) in vector.iter().enumerate().skip(1) {
            let [mixed, own] =
                [1, 2].map(|power| entry(&|edge| if edge.axis == axis { edge.sign.powi(power) } else { 0.0 }));
            result[0] += mixed * along;
            result.push(mixed * vector[0] + own * along);
        }
        result
    }

    /// Adds the flagged rows to a system. Each column is an unknown, in rising order, and its effect along the axes.
    pub fn add_to(&self, system: &mut System<S>, flags: &[S], columns: &[(usize, Vec<S>)]) {
        let accumulate =
            |total: &mut S, left: &[S], right: &[S]| left.iter().zip(right).for_each(|(&a, &b)| *total += a * b);
        for (count, (row, column)) in columns.iter().enumerate() {
            let weighted = self.mass_times(flags, column);
            for (other, column) in &columns[..=count] {
                accumulate(&mut system.matrix.0[*row][*other], &weighted, column);
            }
            accumulate(&mut system.force[*row], &weighted, &self.reference);
        }
    }

    /// The force along each axis, at these accelerations along them.
    pub fn force(&self, acceleration: &[S]) -> Vec<S> {
        let lack: Vec<S> =
            self.reference.iter().zip(acceleration).map(|(&reference, &actual)| reference - actual).collect();
        self.mass_times(&self.flags(acceleration), &lack)
    }

    /// The contact's forces as one wrench, given the unit wrench of each axis.
    pub fn wrench(&self, axes: &[Wrench<S>], acceleration: &[S]) -> Wrench<S> {
        axes.iter()
            .zip(self.force(acceleration))
            .fold(Wrench::zero(), |total, (&axis, force)| total.plus_scaled(axis, force))
    }
}

/// The rate along each axis, given the columns of a Jacobian and the rates of all joints.
pub(super) fn along_axes<S: Scalar>(columns: &[(usize, Vec<S>)], rates: &[S]) -> Vec<S> {
    (0..columns[0].1.len())
        .map(|axis| sum(columns.iter().map(|(joint, column)| column[axis] * rates[*joint])))
        .collect()
}
