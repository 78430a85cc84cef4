//! Where each link is and how it moves.

use fdual_scalar::Scalar;

use crate::algebra::{Mat3, Vec3};
use crate::description::JointKind;
use crate::model::{Model, State};
use crate::spatial::Motion;

/// A link's pose and motion, in the world's axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<S> {
    pub origin: Vec3<S>,
    /// From the parent's origin to this one.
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

impl<S> Frames<S> {
    pub fn of(&self, link: Option<usize>) -> &Frame<S> {
        link.map_or(&self.world, |link| &self.links[link])
    }
}

impl Model {
    pub(crate) fn kinematics<S: Scalar>(&self, state: &State<S>) -> Frames<S> {
        let (zero, still) = (Vec3::zero(), Motion::zero());
        let bias = Motion { angular: zero, linear: -self.gravity.lift() };
        let world =
            Frame { origin: zero, offset: zero, rotation: Mat3::identity(), subspace: still, velocity: still, bias };
        let mut frames = Frames { world, links: Vec::new() };
        for (index, link) in self.links.iter().enumerate() {
            let parent = *frames.of(link.parent);
            let (travel, rate) = (state.qpos[index] - link.joint.reference, state.qvel[index]);
            let (anchor, axis) = (parent.rotation * link.offset.lift(), parent.rotation * link.axis.lift());
            let (offset, rotation, subspace) = match link.joint.kind {
                JointKind::Slide => (anchor + axis * travel, parent.rotation, Motion { angular: zero, linear: axis }),
                JointKind::Hinge => {
                    let rotation = parent.rotation * Mat3::about(link.axis.lift(), travel);
                    (anchor, rotation, Motion { angular: axis, linear: zero })
                }
            };
            let (spin, relative) = (parent.velocity.angular, still.plus_scaled(subspace, rate));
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

    /// Each link's motion under the joint rates `rates`, or the part of its acceleration due to joint accelerations.
    pub(crate) fn link_motions<S: Scalar>(&self, frames: &Frames<S>, rates: &[S]) -> Vec<Motion<S>> {
        let mut motions: Vec<Motion<S>> = Vec::new();
        for ((link, frame), &rate) in self.links.iter().zip(&frames.links).zip(rates) {
            let carried = link.parent.map_or(Motion::zero(), |parent| motions[parent].at(frame.offset));
            motions.push(carried.plus_scaled(frame.subspace, rate));
        }
        motions
    }

    /// For each joint, how fast it moves `point` on the second link relative to the same point on the first.
    pub(crate) fn point_jacobian<S: Scalar>(
        &self,
        frames: &Frames<S>,
        links: [Option<usize>; 2],
        point: Vec3<S>,
    ) -> Vec<Vec3<S>> {
        let column = |(index, frame): (usize, &Frame<S>)| {
            let [first, second] = links.map(|link| f64::from(self.chain(link).any(|ancestor| ancestor == index)));
            frame.subspace.at(point - frame.origin).linear * S::from(second - first)
        };
        frames.links.iter().enumerate().map(column).collect()
    }
}
