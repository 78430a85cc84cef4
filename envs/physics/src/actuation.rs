//! Actuators: their transmissions, their activations and their forces.

use fdual_scalar::{Mask, Scalar, sum};

use crate::algebra::{Mat3, Vec3};
use crate::description::{Activation, Actuator, Dynamics, JointKind, Transmission};
use crate::dynamics::Symmetric;
use crate::forces::Drive;
use crate::kinematics::Frames;
use crate::model::{Model, State};
use crate::rotation::{axis_and_angle, conjugate, normalised, product};
use crate::spatial::Wrench;

/// What one actuator does.
pub(crate) struct Actuation<S> {
    pub length: S,
    pub velocity: S,
    pub force: S,
    /// Each degree of freedom with the force on it of a unit of the actuator's, in rising order.
    moment: Vec<(usize, S)>,
    /// Whether the force is inside its range.
    is_free: Mask<S>,
}

impl Actuator {
    fn clamped<S: Scalar>(&self, control: S) -> S {
        if self.clamps_control { control.clip(self.control_range[0], self.control_range[1]) } else { control }
    }
}

impl Activation {
    fn rate<S: Scalar>(&self, control: S, value: S) -> S {
        match self.dynamics {
            Dynamics::Integrator => control,
            Dynamics::Filter(time) | Dynamics::ExactFilter(time) => (control - value) / time.max(1e-15),
        }
    }

    /// The value after a time step at this rate.
    fn advanced<S: Scalar>(&self, value: S, rate: S, timestep: f64) -> S {
        let duration = match self.dynamics {
            Dynamics::ExactFilter(time) => -time.max(1e-15) * (-timestep / time.max(1e-15)).exp_m1(),
            Dynamics::Integrator | Dynamics::Filter(_) => timestep,
        };
        (value + rate * duration).clip(self.range[0], self.range[1])
    }
}

/// A site at one state.
struct Placed<S> {
    link: Option<usize>,
    point: Vec3<S>,
    rotation: Mat3<S>,
    orientation: [S; 4],
}

impl Model {
    /// The rate of each activation.
    pub(crate) fn activation_rates<S: Scalar>(&self, act: &[S], controls: &[S]) -> Vec<S> {
        let driven = self.description.actuators.iter().zip(controls);
        let driven = driven.filter_map(|(actuator, &control)| Some((actuator.activation?, actuator.clamped(control))));
        driven.zip(act).map(|((activation, control), &value)| activation.rate(control, value)).collect()
    }

    /// The activations after a time step at these rates.
    pub(crate) fn advanced_activations<S: Scalar>(&self, act: &[S], rates: &[S]) -> Vec<S> {
        let activations = self.description.actuators.iter().filter_map(|actuator| actuator.activation);
        activations
            .zip(act)
            .zip(rates)
            .map(|((own, &value), &rate)| own.advanced(value, rate, self.timestep()))
            .collect()
    }

    fn placed_site<S: Scalar>(&self, site: usize, frames: &Frames<S>, state: &State<S>) -> Placed<S> {
        let (body, site) = self.description.sites().nth(site).expect("the model has checked its transmissions");
        let placement = &self.bodies[body];
        let frame = frames.of_mount(placement.mount());
        Placed {
            link: placement.link,
            point: frame.origin
                + frame.rotation * (placement.position + placement.rotation * Vec3(site.position)).lift(),
            rotation: frame.rotation * (placement.rotation * Mat3::from_quaternion(site.orientation)).lift(),
            orientation: product(self.orientations(state)[body], normalised(site.orientation).map(S::from)),
        }
    }

    /// An actuator's length, and its [moment](Actuation::moment).
    pub(crate) fn transmission<S: Scalar>(
        &self,
        actuator: &Actuator,
        frames: &Frames<S>,
        state: &State<S>,
    ) -> (S, Vec<(usize, S)>) {
        let gear = actuator.gear;
        let (site, reference) = match actuator.transmission {
            Transmission::Joint(joint) => {
                let links = self.joint_ranges(joint).qvel;
                let has_length = self.links[links.start].joint.kind != JointKind::Free;
                let length =
                    sum(links.clone().zip(gear).map(|(link, gear)| self.displacement(link, &state.qpos, 0.0) * gear));
                return (length * f64::from(has_length), links.zip(gear.map(S::from)).collect());
            }
            Transmission::Tendon(tendon) => {
                let path = &self.tendons[tendon];
                let moment = path.moment::<S>().into_iter().map(|(link, effect)| (link, effect * gear[0]));
                return (path.length(self, &state.qpos) * gear[0], moment.collect());
            }
            Transmission::Site { site, reference } => (self.placed_site(site, frames, state), reference),
        };
        let [force, torque] = [0, 3].map(|first| Vec3([0, 1, 2].map(|axis| S::from(gear[first + axis]))));
        let in_axes = |rotation: Mat3<S>| Wrench { torque: rotation * torque, force: rotation * force };
        let Some(reference) = reference.map(|reference| self.placed_site(reference, frames, state)) else {
            return (S::from(0.0), self.moment_of(frames, site.link, site.point, in_axes(site.rotation)));
        };
        let (axis, angle) = axis_and_angle(product(conjugate(reference.orientation), site.orientation));
        let wrench = in_axes(reference.rotation);
        let mut moment = self.moment_of(frames, site.link, site.point, wrench);
        let against = self.moment_of(frames, reference.link, reference.point, wrench);
        moment.extend(against.into_iter().map(|(link, effect)| (link, -effect)));
        moment.retain(|&(link, _)| !(self.carries(link, site.link) && self.carries(link, reference.link)));
        moment.sort_by_key(|&(link, _)| link);
        ((site.point - reference.point).dot(wrench.force) + axis.dot(torque) * angle, moment)
    }

    pub(crate) fn actuations<S: Scalar>(
        &self,
        frames: &Frames<S>,
        state: &State<S>,
        drive: &Drive<S>,
    ) -> Vec<Actuation<S>> {
        let actuators = &self.description.actuators;
        assert_eq!(drive.controls.len(), actuators.len(), "each actuator takes one control");
        let mut act = state.act.iter().copied();
        let mut actuations = Vec::new();
        for ((actuator, &control), &factor) in actuators.iter().zip(drive.controls).zip(&drive.variation.gain) {
            let control = actuator.clamped(control);
            let input = actuator.activation.map_or(control, |own| {
                let value = act.next().expect("the state has each activation");
                if own.is_early { own.advanced(value, own.rate(control, value), self.timestep()) } else { value }
            });
            let (length, moment) = self.transmission(actuator, frames, state);
            let velocity = sum(moment.iter().map(|&(link, effect)| state.qvel[link] * effect));
            let [constant, by_length, by_speed] = actuator.bias;
            let force = (input * actuator.gain + constant + length * by_length + velocity * by_speed) * factor;
            let [low, high] = actuator.force_range;
            actuations.push(Actuation {
                length,
                velocity,
                force: force.clip(low, high),
                moment,
                is_free: force.between(low, high),
            });
        }
        actuations
    }

    /// The actuators' force on each joint, and whether that is inside the joint's range for it.
    fn joint_totals<S: Scalar>(&self, frames: &Frames<S>, state: &State<S>, drive: &Drive<S>) -> Vec<(S, Mask<S>)> {
        let mut totals = self.gravity_compensation(frames, drive.variation, true);
        for Actuation { force, moment, .. } in self.actuations(frames, state, drive) {
            moment.into_iter().for_each(|(link, effect)| totals[link] += force * effect);
        }
        let ranges = self.links.iter().map(|link| link.joint.actuator_force_range);
        totals
            .into_iter()
            .zip(ranges)
            .map(|(total, [low, high])| (total.clip(low, high), total.between(low, high)))
            .collect()
    }

    /// MuJoCo's `qfrc_actuator`.
    pub(crate) fn actuation<S: Scalar>(&self, frames: &Frames<S>, state: &State<S>, drive: &Drive<S>) -> Vec<S> {
        self.joint_totals(frames, state, drive).into_iter().map(|(total, _)| total).collect()
    }

    /// Adds minus the actuation's derivative by the velocity.
    pub(crate) fn add_actuator_slopes<S: Scalar>(
        &self,
        matrix: &mut Symmetric<S>,
        frames: &Frames<S>,
        state: &State<S>,
        drive: &Drive<S>,
    ) {
        let totals = self.joint_totals(frames, state, drive);
        let actuations = self.description.actuators.iter().zip(self.actuations(frames, state, drive));
        for ((actuator, Actuation { mut is_free, moment, .. }), &factor) in actuations.zip(&drive.variation.gain) {
            if let Transmission::Joint(_) = actuator.transmission {
                is_free = is_free & totals[moment[0].0].1;
            }
            self.add_damper(matrix, &moment, -is_free.0 * factor * actuator.bias[2]);
        }
    }
}
