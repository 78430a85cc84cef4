//! Where each link is and how it moves.

use fdual_scalar::Scalar;

use crate::algebra::{Mat3, Vec3};
use crate::description::JointKind;
use crate::model::{LinkKind, Model, Mount, State};
use crate::rotation::{normalised, product};
use crate::spatial::{Motion, Wrench};

/// A link's pose and motion, in the world's axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<S> {
    pub origin: Vec3<S>,
    /// The vector from the parent's origin to this one.
    pub offset: Vec3<S>,
    pub rotation: Mat3<S>,
    /// The motion that a unit of the joint's velocity gives.
    pub subspace: Motion<S>,
    pub velocity: Motion<S>,
    /// The acceleration when no joint accelerates, with gravity as the world accelerating the other way.
    pub bias: Motion<S>,
}

pub(crate) struct Frames<S> {
    world: Frame<S>,
    mocap: Vec<Frame<S>>,
    pub links: Vec<Frame<S>>,
}

impl<S: Scalar> Frames<S> {
    pub fn of_mount(&self, Mount { link, mocap }: Mount) -> &Frame<S> {
        link.map_or_else(|| mocap.map_or(&self.world, |mocap| &self.mocap[mocap]), |link| &self.links[link])
    }
}

impl Model {
    pub(crate) fn kinematics<S: Scalar>(&self, state: &State<S>) -> Frames<S> {
        let zero = Vec3::zero();
        let still = Motion::zero();
        let bias = Motion { angular: zero, linear: -Vec3(self.options.gravity).lift() };
        let world =
            Frame { origin: zero, offset: zero, rotation: Mat3::identity(), subspace: still, velocity: still, bias };
        let posed = |(&position, &quaternion)| Frame {
            origin: Vec3(position),
            rotation: Mat3::from_quaternion(quaternion),
            ..world
        };
        let mocap = state.mocap_pos.iter().zip(&state.mocap_quat).map(posed).collect();
        let mut frames = Frames { world, mocap, links: Vec::new() };
        for (index, link) in self.links.iter().enumerate() {
            let parent = *frames.of_mount(Mount { link: link.parent, mocap: link.mocap });
            let travel = state.qpos[link.coordinate] - link.joint.reference;
            let rate = state.qvel[index];
            let anchor = parent.rotation * link.offset.lift();
            let placed = parent.rotation * link.turn.lift();
            let axis = placed * link.axis.lift();
            let turning = |axis| Motion { angular: axis, linear: zero };
            let (offset, rotation, subspace) = match link.kind {
                LinkKind::Slide => (anchor + axis * travel, placed, Motion { angular: zero, linear: axis }),
                LinkKind::Hinge => (anchor, placed * Mat3::about(link.axis.lift(), travel), turning(axis)),
                LinkKind::Ball(0) => {
                    let rotation = placed * Mat3::from_quaternion(link.quaternion(&state.qpos));
                    (anchor, rotation, turning(rotation.column(0)))
                }
                LinkKind::Ball(_) => (anchor, placed, turning(axis)),
            };
            // A ball's three axes turn together, so none is carried by the spin of the others.
            let carrier =
                if let LinkKind::Ball(part) = link.kind { self.links[index - part].parent } else { link.parent };
            let spin = carrier.map_or(zero, |carrier| frames.links[carrier].velocity.angular);
            let relative = still.plus_scaled(subspace, rate);
            let carried = parent.bias.at(offset);
            let bias = Motion {
                angular: carried.angular + spin.cross(relative.angular),
                linear: carried.linear + spin.cross(spin.cross(offset) + relative.linear * S::from(2.0)),
            };
            let velocity = parent.velocity.at(offset).plus_scaled(subspace, rate);
            frames.links.push(Frame { origin: parent.origin + offset, offset, rotation, subspace, velocity, bias });
        }
        frames
    }

    /// Each joint that carries a link, in rising order, with the force on it of a wrench at a point of that link.
    pub(crate) fn moment_of<S: Scalar>(
        &self,
        frames: &Frames<S>,
        link: Option<usize>,
        point: Vec3<S>,
        wrench: Wrench<S>,
    ) -> Vec<(usize, S)> {
        let effect = |joint: usize| frames.links[joint].subspace.at(point - frames.links[joint].origin).power(wrench);
        let mut moment: Vec<(usize, S)> = self.chain(link).map(|joint| (joint, effect(joint))).collect();
        moment.reverse();
        moment
    }

    /// Each body's quaternion: MuJoCo's `xquat`.
    pub(crate) fn orientations<S: Scalar>(&self, state: &State<S>) -> Vec<[S; 4]> {
        let mut qpos = &state.qpos[..];
        let mut mocap = state.mocap_quat.iter();
        let mut orientations: Vec<[S; 4]> = Vec::new();
        for body in &self.description.bodies {
            let given = if body.is_mocap { mocap.next().copied() } else { None };
            let own = given.map_or(normalised(body.orientation).map(S::from), normalised);
            let mut orientation = orientations.get(body.parent).map_or(own, |&parent| product(parent, own));
            for joint in &body.joints {
                let (values, later) = qpos.split_at(joint.kind.sizes().0);
                qpos = later;
                let last_four = || normalised(*values.last_chunk().expect("the joint has a quaternion"));
                orientation = match joint.kind {
                    JointKind::Slide => orientation,
                    JointKind::Free => last_four(),
                    JointKind::Ball => product(orientation, last_four()),
                    JointKind::Hinge => {
                        let (sine, cosine) = ((values[0] - joint.reference) * 0.5).sin_cos();
                        let Vec3([x, y, z]) = Vec3(joint.axis).normalised().lift() * sine;
                        product(orientation, [cosine, x, y, z])
                    }
                };
            }
            orientations.push(orientation);
        }
        orientations
    }

    /// The part of each link's acceleration that is due to the joints' accelerations.
    pub(crate) fn link_motions<S: Scalar>(&self, frames: &Frames<S>, qacc: &[S]) -> Vec<Motion<S>> {
        let mut motions: Vec<Motion<S>> = Vec::new();
        for ((link, frame), &rate) in self.links.iter().zip(&frames.links).zip(qacc) {
            let carried = link.parent.map_or(Motion::zero(), |parent| motions[parent].at(frame.offset));
            motions.push(carried.plus_scaled(frame.subspace, rate));
        }
        motions
    }
}
