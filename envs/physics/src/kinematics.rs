//! Where each link is and how it moves.

use fdual_scalar::Scalar;

use crate::algebra::{Mat3, Vec3};
use crate::model::{LinkKind, Model, State};
use crate::spatial::Motion;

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
    pub links: Vec<Frame<S>>,
}

impl<S: Scalar> Frames<S> {
    pub fn of(&self, link: Option<usize>) -> &Frame<S> {
        link.map_or(&self.world, |link| &self.links[link])
    }

    /// The motion at `point` that each joint gives, times that joint's sign: the columns of a Jacobian.
    pub fn motions_at(&self, point: Vec3<S>, signs: &[S]) -> Vec<Motion<S>> {
        let column =
            |(frame, &sign): (&Frame<S>, &S)| Motion::zero().plus_scaled(frame.subspace.at(point - frame.origin), sign);
        self.links.iter().zip(signs).map(column).collect()
    }
}

impl Model {
    pub(crate) fn kinematics<S: Scalar>(&self, state: &State<S>) -> Frames<S> {
        let zero = Vec3::zero();
        let still = Motion::zero();
        let bias = Motion { angular: zero, linear: -Vec3(self.options.gravity).lift() };
        let world =
            Frame { origin: zero, offset: zero, rotation: Mat3::identity(), subspace: still, velocity: still, bias };
        let mut frames = Frames { world, links: Vec::new() };
        for (index, link) in self.links.iter().enumerate() {
            let parent = *frames.of(link.parent);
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
            let spin = frames.of(carrier).velocity.angular;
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
