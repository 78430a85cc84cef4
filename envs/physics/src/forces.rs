//! Forces that need no solver: springs, dampers, gravity compensation, the fluid and what is applied.

use std::f64::consts::PI;

use fdual_scalar::{Scalar, sum};

use crate::algebra::{Mat3, Vec3};
use crate::dynamics::{LinkDynamics, Symmetric};
use crate::kinematics::Frames;
use crate::model::{LinkKind, Model, State, Variation};
use crate::rotation::{axis_and_angle, product};
use crate::spatial::{Inertia, Wrench};

/// What acts on a robot through a step.
#[derive(Clone, Copy, Debug)]
pub struct Drive<'a, S> {
    /// The control of each actuator.
    pub controls: &'a [S],
    pub variation: &'a Variation<S>,
    /// A force and then a torque on each body, at its centre of mass and in the world's axes. It may be empty.
    pub xfrc_applied: &'a [[S; 6]],
    /// A force on each degree of freedom. It may be empty.
    pub qfrc_applied: &'a [S],
    pub delay: Option<Delay<'a, S>>,
}

/// Earlier controls, which stay in force for the first time steps.
#[derive(Clone, Copy, Debug)]
pub struct Delay<'a, S> {
    pub controls: &'a [S],
    /// It is rounded to whole time steps.
    pub seconds: S,
}

impl<S: Scalar> Drive<'_, S> {
    /// The controls that are in force so many seconds into a step.
    pub(crate) fn controls_at(&self, seconds: S) -> Vec<S> {
        let current = self.controls.to_vec();
        match self.delay {
            Some(delay) => seconds.below(delay.seconds).choose(&delay.controls.to_vec(), &current),
            None => current,
        }
    }
}

impl<'a, S> Drive<'a, S> {
    /// A drive that applies no forces but the actuators'.
    pub fn new(controls: &'a [S], variation: &'a Variation<S>) -> Self {
        Self { controls, variation, xfrc_applied: &[], qfrc_applied: &[], delay: None }
    }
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
    pub(crate) fn displacement<S: Scalar>(&self, index: usize, qpos: &[S], from: f64) -> S {
        let link = &self.links[index];
        let LinkKind::Ball(part) = link.kind else { return qpos[link.coordinate] - from };
        let [w, x, y, z] = link.quaternion(&self.rest_qpos);
        let (axis, angle) = axis_and_angle(product([w, -x, -y, -z].map(S::from), link.quaternion(qpos)));
        axis[part] * angle
    }

    /// The forces of springs, dampers and gravity compensation on each degree of freedom. They are part of MuJoCo's
    /// `qfrc_passive`.
    pub(crate) fn passive_forces<S: Scalar>(
        &self,
        frames: &Frames<S>,
        state: &State<S>,
        variation: &Variation<S>,
    ) -> Vec<S> {
        let mut forces = self.gravity_compensation(frames, variation, false);
        for (index, link) in self.links.iter().enumerate() {
            let stretch = self.displacement(index, &state.qpos, link.joint.spring_reference);
            forces[index] += -stretch * link.joint.stiffness - state.qvel[index] * self.damping(index, variation);
        }
        for (tendon, path) in self.description.tendons.iter().zip(&self.tendons) {
            let [shortest, longest] = tendon.spring_lengths.unwrap_or([path.slack_length(self); 2]);
            let length = path.length(self, &state.qpos);
            let moment = path.moment::<S>();
            let speed = sum(moment.iter().map(|&(link, effect)| state.qvel[link] * effect));
            let force = (length.clip(shortest, longest) - length) * tendon.stiffness - speed * tendon.damping;
            moment.into_iter().for_each(|(link, effect)| forces[link] += force * effect);
        }
        forces
    }

    /// The force of gravity compensation on the joints where it counts among the actuators', or else on the others.
    pub(crate) fn gravity_compensation<S: Scalar>(
        &self,
        frames: &Frames<S>,
        variation: &Variation<S>,
        by_actuators: bool,
    ) -> Vec<S> {
        let mut lifts = vec![LinkDynamics { inertia: Inertia::zero(), wrench: Wrench::zero() }; self.links.len()];
        for (index, (body, placement)) in self.description.bodies.iter().zip(&self.bodies).enumerate() {
            let Some(link) = placement.link.filter(|_| body.gravity_compensation != 0.0) else { continue };
            let mass = variation.mass[index] * (placement.mass.total * body.gravity_compensation);
            let lift = Wrench::pure(-Vec3(self.options.gravity).lift() * mass);
            lifts[link].wrench =
                lifts[link].wrench + lift.shifted(frames.links[link].rotation * self.centre(index, variation));
        }
        let forces = self.assemble(frames, lifts).force.into_iter().zip(&self.links);
        forces.map(|(force, link)| force * f64::from(link.joint.actuators_compensate == by_actuators)).collect()
    }

    /// Adds the slope of a damper along some moment. As in MuJoCo, one that spans several branches of the tree has
    /// none.
    pub(crate) fn add_damper<S: Scalar>(&self, matrix: &mut Symmetric<S>, moment: &[(usize, S)], damping: S) {
        let last = moment.last().map(|&(link, _)| link);
        if !moment.iter().all(|&(link, _)| self.carries(link, last)) {
            return;
        }
        for (count, &(row, effect)) in moment.iter().enumerate() {
            moment[..=count].iter().for_each(|&(column, other)| matrix.0[row][column] += damping * (effect * other));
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
        let arm = frames.of_mount(self.bodies[body].mount()).rotation * self.centre(body, drive.variation);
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
