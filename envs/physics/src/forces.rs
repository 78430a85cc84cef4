//! Forces that need no solver: springs, dampers, actuators and the fluid.

use std::f64::consts::PI;

use fdual_scalar::{Mask, Scalar, sum};

use crate::algebra::{Mat3, Vec3};
use crate::description::JointKind;
use crate::dynamics::{LinkDynamics, Symmetric};
use crate::kinematics::Frames;
use crate::model::{LinkKind, Model, State, Variation};
use crate::rotation::{axis_and_angle, product};
use crate::spatial::{Inertia, Wrench};

/// What stays the same through a step.
#[derive(Clone, Copy, Debug)]
pub struct Drive<'a, S> {
    /// The control of each actuator.
    pub controls: &'a [S],
    pub variation: &'a Variation<S>,
    /// A force and then a torque on each body, at its centre of mass and in the world's axes. It may be empty.
    pub xfrc_applied: &'a [[S; 6]],
    /// A force on each degree of freedom. It may be empty.
    pub qfrc_applied: &'a [S],
}

impl<'a, S> Drive<'a, S> {
    /// A drive that applies no forces but the actuators'.
    pub fn new(controls: &'a [S], variation: &'a Variation<S>) -> Self {
        Self { controls, variation, xfrc_applied: &[], qfrc_applied: &[] }
    }
}

/// What one actuator does.
pub(crate) struct Actuation<S> {
    pub length: S,
    pub velocity: S,
    pub force: S,
    /// Whether the force is inside its range.
    is_free: Mask<S>,
}

/// The fluid's effect on one body.
pub(crate) struct Drag<S> {
    pub link: usize,
    pub wrench: Wrench<S>,
    /// Minus the wrench's derivative by the link's velocity.
    pub slope: Inertia<S>,
}

impl Model {
    /// How far a joint is from the pose as described. For a ball that is a component of the rotation vector.
    fn displacement<S: Scalar>(&self, index: usize, qpos: &[S], from: f64) -> S {
        let link = &self.links[index];
        let LinkKind::Ball(part) = link.kind else { return qpos[link.coordinate] - from };
        let [w, x, y, z] = link.quaternion(&self.rest_qpos);
        let (axis, angle) = axis_and_angle(product([w, -x, -y, -z].map(S::from), link.quaternion(qpos)));
        axis[part] * angle
    }

    /// The force of the spring and the damper on each degree of freedom. They are part of MuJoCo's `qfrc_passive`.
    pub(crate) fn springs_and_dampers<S: Scalar>(&self, state: &State<S>, variation: &Variation<S>) -> Vec<S> {
        let force = |(index, link): (usize, &crate::model::Link)| {
            let stretch = self.displacement(index, &state.qpos, link.joint.spring_reference);
            -stretch * link.joint.stiffness - state.qvel[index] * self.damping(index, variation)
        };
        self.links.iter().enumerate().map(force).collect()
    }

    pub(crate) fn actuations<S: Scalar>(&self, state: &State<S>, drive: &Drive<S>) -> Vec<Actuation<S>> {
        assert_eq!(drive.controls.len(), self.actuators.len(), "each actuator takes one control");
        let mut forces = Vec::new();
        for (((actuator, first, count), &control), &factor) in
            self.actuators.iter().zip(drive.controls).zip(&drive.variation.gain)
        {
            let geared =
                |value: &dyn Fn(usize) -> S| sum((0..*count).map(|part| value(first + part) * actuator.gear[part]));
            let has_length = self.links[*first].joint.kind != JointKind::Free;
            let length = geared(&|link| self.displacement(link, &state.qpos, 0.0)) * f64::from(has_length);
            let [low, high] = actuator.control_range;
            let [constant, by_length, by_speed] = actuator.bias;
            let control = if actuator.clamps_control { control.clip(low, high) } else { control };
            let at_rest = control * actuator.gain + constant + length * by_length;
            let velocity = geared(&|link| state.qvel[link]);
            let force = (at_rest + velocity * by_speed) * factor;
            let [low, high] = actuator.force_range;
            forces.push(Actuation {
                length,
                velocity,
                force: force.clip(low, high),
                is_free: force.between(low, high),
            });
        }
        forces
    }

    /// The actuators' force on each joint, and whether that is inside the joint's range for it.
    fn joint_totals<S: Scalar>(&self, state: &State<S>, drive: &Drive<S>) -> Vec<(S, Mask<S>)> {
        let mut totals = vec![S::from(0.0); self.links.len()];
        for ((actuator, first, count), Actuation { force, .. }) in
            self.actuators.iter().zip(self.actuations(state, drive))
        {
            (0..*count).for_each(|part| totals[first + part] += force * actuator.gear[part]);
        }
        let ranges = self.links.iter().map(|link| link.joint.actuator_force_range);
        totals
            .into_iter()
            .zip(ranges)
            .map(|(total, [low, high])| (total.clip(low, high), total.between(low, high)))
            .collect()
    }

    pub(crate) fn actuation<S: Scalar>(&self, state: &State<S>, drive: &Drive<S>) -> Vec<S> {
        self.joint_totals(state, drive).into_iter().map(|(total, _)| total).collect()
    }

    /// Adds minus the actuation's derivative by the velocity.
    pub(crate) fn add_actuator_slopes<S: Scalar>(&self, matrix: &mut Symmetric<S>, state: &State<S>, drive: &Drive<S>) {
        let forces = self.actuations(state, drive);
        let totals = self.joint_totals(state, drive);
        for (((actuator, first, count), Actuation { is_free, .. }), &factor) in
            self.actuators.iter().zip(forces).zip(&drive.variation.gain)
        {
            let slope = (is_free & totals[*first].1).0 * factor * actuator.bias[2];
            for (row, column) in (0..*count).flat_map(|row| (0..=row).map(move |column| (row, column))) {
                matrix.0[first + row][first + column] -= slope * (actuator.gear[row] * actuator.gear[column]);
            }
        }
    }

    /// MuJoCo's inertia-based model: a body meets the fluid as the box with the same inertia would.
    pub(crate) fn fluid<S: Scalar>(&self, frames: &Frames<S>, variation: &Variation<S>) -> Vec<Drag<S>> {
        let density = self.options.density;
        let viscosity = self.options.viscosity;
        let mut drags = Vec::new();
        for (index, body) in self.bodies.iter().enumerate() {
            let Some(link) = body.link.filter(|_| body.mass.total > 1e-15 && density + viscosity > 0.0) else {
                continue;
            };
            let frame = &frames.links[link];
            let mass = body.mass;
            let sides = mass
                .moments
                .map(|own| ((mass.moments.iter().sum::<f64>() - 2.0 * own).max(1e-15) * 6.0 / mass.total).sqrt());
            let diameter = sides.iter().sum::<f64>() / 3.0;
            let others = |axis: usize| [1, 2].map(|next| sides[(axis + next) % 3]);
            let axes = frame.rotation * mass.axes.lift();
            let arm = frame.rotation * self.centre(index, variation);
            // The resistance along each axis is `(viscous + quadratic·|speed|)·speed`.
            let resist = |velocity: Vec3<S>, viscous: f64, quadratic: &dyn Fn(usize) -> f64| {
                let local = axes.transpose() * velocity;
                let growth = [0, 1, 2].map(|axis| local[axis].abs() * (density * quadratic(axis)));
                let force = Vec3([0, 1, 2].map(|axis| -(growth[axis] + viscosity * viscous) * local[axis]));
                (axes * force, axes.congruence(Mat3::diagonal(growth.map(|growth| growth * 2.0 + viscosity * viscous))))
            };
            let velocity = frame.velocity.at(arm);
            let turning = |axis: usize| sides[axis] * others(axis).iter().map(|side| side.powi(4)).sum::<f64>() / 64.0;
            let (torque, angular) = resist(velocity.angular, PI * diameter.powi(3), &turning);
            let facing = |axis: usize| others(axis).iter().product::<f64>() / 2.0;
            let (force, linear) =
                resist(velocity.linear - Vec3(self.options.wind).lift(), 3.0 * PI * diameter, &facing);
            let slope = Inertia { angular, linear, ..Inertia::zero() }.shifted(arm);
            drags.push(Drag { link, wrench: Wrench { torque, force }.shifted(arm), slope });
        }
        drags
    }

    /// The wrench that is applied to a body, about the origin of its link.
    pub(crate) fn applied_wrench<S: Scalar>(&self, body: usize, frames: &Frames<S>, drive: &Drive<S>) -> Wrench<S> {
        let Some(&[x, y, z, about_x, about_y, about_z]) = drive.xfrc_applied.get(body) else { return Wrench::zero() };
        let arm = frames.of(self.bodies[body].link).rotation * self.centre(body, drive.variation);
        Wrench { torque: Vec3([about_x, about_y, about_z]), force: Vec3([x, y, z]) }.shifted(arm)
    }

    /// Each link's inertia and the wrench on it from gravity, its own motion, the fluid and what is applied.
    pub(crate) fn smooth_dynamics<S: Scalar>(&self, frames: &Frames<S>, drive: &Drive<S>) -> Vec<LinkDynamics<S>> {
        let mut dynamics = self.inertial_dynamics(frames, drive.variation);
        for drag in self.fluid(frames, drive.variation) {
            dynamics[drag.link].wrench = dynamics[drag.link].wrench + drag.wrench;
        }
        for (index, body) in self.bodies.iter().enumerate() {
            let Some(link) = body.link else { continue };
            dynamics[link].wrench = dynamics[link].wrench + self.applied_wrench(index, frames, drive);
        }
        dynamics
    }
}
