//! The equations of motion in joint space, and their solution.

use fdual_scalar::{Scalar, state};

use crate::algebra::Vec3;
use crate::kinematics::Frames;
use crate::mass::Rigid;
use crate::model::{Model, Variation};
use crate::spatial::{Inertia, Wrench};

/// One link's spatial inertia and the wrench on it, without its descendants'. They correspond to MuJoCo's `cinert`, and
/// to the body forces of `mj_rne` with their sign turned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinkDynamics<S> {
    pub inertia: Inertia<S>,
    pub wrench: Wrench<S>,
}

/// The lower triangle of a symmetric matrix, by rows. Entries that the tree leaves zero fold away when traced.
#[derive(Clone, Debug)]
pub(crate) struct Symmetric<S>(pub Vec<Vec<S>>);

/// `matrix · acceleration = force`
#[derive(Clone, Debug)]
pub(crate) struct System<S> {
    pub matrix: Symmetric<S>,
    pub force: Vec<S>,
}

/// `LᵀDL`: `L` below the diagonal and `1/D` on it.
pub(crate) struct Factor<S>(Vec<Vec<S>>);

state!(LinkDynamics { inertia, wrench });
state!(Symmetric { 0 });
state!(System { matrix, force });

impl<S: Scalar> LinkDynamics<S> {
    /// Changes it as a system of six equations.
    pub fn edit(&mut self, change: impl FnOnce(&mut System<S>)) {
        let rows = (0..6).map(|row| (0..=row).map(|column| self.inertia.entry(row, column)).collect());
        let mut system = System { matrix: Symmetric(rows.collect()), force: self.wrench.components().to_vec() };
        change(&mut system);
        let [torque, force] = [0, 3].map(|start| Vec3(std::array::from_fn(|index| system.force[start + index])));
        *self = Self {
            inertia: Inertia::from_entries(|row, column| system.matrix.0[row][column]),
            wrench: Wrench { torque, force },
        };
    }
}

impl Model {
    /// Each link's own inertia, with its weight and its centrifugal, Coriolis and gyroscopic forces.
    pub(crate) fn inertial_dynamics<S: Scalar>(
        &self,
        frames: &Frames<S>,
        variation: &Variation<S>,
    ) -> Vec<LinkDynamics<S>> {
        let mut masses = vec![Rigid::zero(); self.links.len()];
        for (index, body) in self.bodies.iter().enumerate() {
            body.link.into_iter().for_each(|link| masses[link] = self.plus_body(masses[link], index, variation));
        }
        let of_link = |(mass, frame): (Rigid<S>, &crate::kinematics::Frame<S>)| {
            let inertia = mass.rotated(frame.rotation);
            let spin = frame.velocity.angular;
            let resistance = inertia.times(frame.bias) + inertia.spinning(spin, spin);
            LinkDynamics { inertia, wrench: Wrench::zero().plus_scaled(resistance, S::from(-1.0)) }
        };
        masses.into_iter().zip(&frames.links).map(of_link).collect()
    }

    /// Gathers inertias and wrenches from the leaves to the root: the composite-rigid-body algorithm.
    pub(crate) fn assemble<S: Scalar>(&self, frames: &Frames<S>, mut dynamics: Vec<LinkDynamics<S>>) -> System<S> {
        let zeros = |count| vec![S::from(0.0); count];
        let mut rows: Vec<_> = (1..=dynamics.len()).map(zeros).collect();
        let mut force = zeros(dynamics.len());
        for (index, link) in self.links.iter().enumerate().rev() {
            let of_link = dynamics[index];
            let frame = &frames.links[index];
            force[index] = frame.subspace.power(of_link.wrench);
            let mut reaction = of_link.inertia.times(frame.subspace);
            for ancestor in self.chain(Some(index)) {
                rows[index][ancestor] = frames.links[ancestor].subspace.power(reaction);
                reaction = reaction.shifted(frames.links[ancestor].offset);
            }
            if let Some(parent) = link.parent {
                dynamics[parent].inertia = dynamics[parent].inertia + of_link.inertia.shifted(frame.offset);
                dynamics[parent].wrench = dynamics[parent].wrench + of_link.wrench.shifted(frame.offset);
            }
        }
        System { matrix: Symmetric(rows), force }
    }
}

impl<S: Scalar> Symmetric<S> {
    pub fn entry(&self, row: usize, column: usize) -> S {
        self.0[row.max(column)][row.min(column)]
    }

    /// Eliminates from the leaves to the root, which adds no entries to a tree's matrix. Each entry is finished before
    /// the next is begun, so that a traced program keeps it in a register.
    pub fn factor(self) -> Factor<S> {
        let mut scaled = self.0.clone();
        let count = self.0.len();
        let mut unscaled = self.0;
        for row in (0..count).rev() {
            for column in (0..=row).rev() {
                let entry = (row + 1..count)
                    .rev()
                    .fold(unscaled[row][column], |entry, done| entry - scaled[done][row] * unscaled[done][column]);
                unscaled[row][column] = entry;
                scaled[row][column] = if column == row { entry.recip() } else { entry * scaled[row][row] };
            }
        }
        Factor(scaled)
    }
}

impl<S: Scalar> Factor<S> {
    pub fn solve(&self, mut values: Vec<S>) -> Vec<S> {
        for (index, row) in self.0.iter().enumerate().rev() {
            let value = values[index];
            values[..index].iter_mut().zip(row).for_each(|(earlier, &entry)| *earlier -= entry * value);
        }
        for (index, row) in self.0.iter().enumerate() {
            let earlier = values[..index].iter().zip(row);
            values[index] =
                earlier.fold(values[index] * row[index], |value, (&earlier, &entry)| value - entry * earlier);
        }
        values
    }
}

impl Factor<f64> {
    /// The last row with no inertia of its own, if the matrix is singular.
    pub fn singular_row(&self) -> Option<usize> {
        (0..self.0.len()).rfind(|&index| !(0.0..1e15).contains(&self.0[index][index]))
    }
}
