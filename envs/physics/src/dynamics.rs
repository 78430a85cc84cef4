//! The equations of motion in joint space, and their solution.

use fdual_scalar::{Scalar, state};

use crate::kinematics::Frames;
use crate::model::{Model, State};
use crate::spatial::{Inertia, Wrench};

/// What resists and what drives one link and its joint, descendants apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load<S> {
    pub inertia: Inertia<S>,
    pub wrench: Wrench<S>,
    pub joint_inertia: S,
    pub joint_force: S,
}

/// The lower triangle of a symmetric matrix, by rows. Entries that the tree leaves zero fold away when traced.
#[derive(Clone, Debug)]
pub(crate) struct Symmetric<S>(pub Vec<Vec<S>>);

/// `matrix · qacc = force`
#[derive(Clone, Debug)]
pub(crate) struct System<S> {
    pub matrix: Symmetric<S>,
    pub force: Vec<S>,
}

/// `LᵀDL`: `L` below the diagonal and `1/D` on it.
pub(crate) struct Factor<S>(Vec<Vec<S>>);

state!(Load { inertia, wrench, joint_inertia, joint_force });
state!(Symmetric { 0 });
state!(System { matrix, force });

impl Model {
    /// Each link's own inertia, with its weight and its centrifugal, Coriolis and gyroscopic forces.
    pub(crate) fn inertial_loads<S: Scalar>(&self, frames: &Frames<S>) -> Vec<Load<S>> {
        let mut loads = Vec::new();
        for (link, frame) in self.links.iter().zip(&frames.links) {
            let (inertia, spin) = (link.mass.rotated(frame.rotation), frame.velocity.angular);
            let resistance = inertia.times(frame.bias);
            let wrench = Wrench {
                torque: -(resistance.torque + spin.cross(inertia.angular * spin)),
                force: -(resistance.force + spin.cross(inertia.coupling.transpose() * spin)),
            };
            loads.push(Load { inertia, wrench, joint_inertia: link.joint.armature.into(), joint_force: 0.0.into() });
        }
        loads
    }

    /// The inertial loads, with springs, dampers and motors.
    pub(crate) fn smooth_loads<S: Scalar>(
        &self,
        frames: &Frames<S>,
        state: &State<S>,
        actuation: &[S],
    ) -> Vec<Load<S>> {
        let mut loads = self.inertial_loads(frames);
        for (index, (link, load)) in self.links.iter().zip(&mut loads).enumerate() {
            let joint = &link.joint;
            let spring = (state.qpos[index] - joint.spring_reference) * joint.stiffness;
            load.joint_force = actuation[index] - spring - state.qvel[index] * joint.damping;
        }
        loads
    }

    /// The motors' force on each joint.
    pub(crate) fn actuation<S: Scalar>(&self, controls: &[S]) -> Vec<S> {
        assert_eq!(controls.len(), self.motors.len(), "each motor takes one control");
        let mut forces = vec![S::from(0.0); self.links.len()];
        for (motor, control) in self.motors.iter().zip(controls) {
            forces[motor.joint] += control.clip(motor.control_range[0], motor.control_range[1]) * motor.gear;
        }
        forces
    }

    /// Gathers loads from the leaves to the root: the composite-rigid-body algorithm.
    pub(crate) fn assemble<S: Scalar>(&self, frames: &Frames<S>, mut loads: Vec<Load<S>>) -> System<S> {
        let zeros = |count| vec![S::from(0.0); count];
        let (mut rows, mut force): (Vec<_>, _) = ((1..=loads.len()).map(zeros).collect(), zeros(loads.len()));
        for (index, link) in self.links.iter().enumerate().rev() {
            let (load, frame) = (loads[index], &frames.links[index]);
            force[index] = load.joint_force + frame.subspace.power(load.wrench);
            let mut reaction = load.inertia.times(frame.subspace);
            for ancestor in self.chain(Some(index)) {
                rows[index][ancestor] = frames.links[ancestor].subspace.power(reaction);
                reaction = reaction.shifted(frames.links[ancestor].offset);
            }
            rows[index][index] += load.joint_inertia;
            if let Some(parent) = link.parent {
                loads[parent].inertia = loads[parent].inertia + load.inertia.shifted(frame.offset);
                loads[parent].wrench = loads[parent].wrench + load.wrench.shifted(frame.offset);
            }
        }
        System { matrix: Symmetric(rows), force }
    }
}

impl<S: Scalar> Symmetric<S> {
    /// Eliminates from the leaves to the root, which adds no entries to a tree's matrix.
    pub fn factor(self) -> Factor<S> {
        let mut rows = self.0;
        for pivot in (0..rows.len()).rev() {
            let (above, row) = rows.split_at_mut(pivot);
            let row = &mut row[0];
            row[pivot] = row[pivot].recip();
            for (index, target) in above.iter_mut().enumerate().rev() {
                let multiplier = row[index] * row[pivot];
                target.iter_mut().zip(row.iter()).for_each(|(entry, &source)| *entry -= multiplier * source);
                row[index] = multiplier;
            }
        }
        Factor(rows)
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
