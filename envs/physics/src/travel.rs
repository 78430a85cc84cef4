//! Robots that can go far over an endless floor, and so can be moved back to the origin.

use fdual_scalar::Scalar;

use crate::algebra::Vec3;
use crate::description::{EqualityKind, Shape, Transmission};
use crate::model::{LinkKind, Model, State};

impl Model {
    /// Whether any force depends on where a slide is.
    fn is_tied(&self, slide: usize) -> bool {
        let joint = &self.links[slide].joint;
        let is_in = |path: &crate::tendon::Path| path.moment::<f64>().iter().any(|&(link, _)| link == slide);
        let is_servoed = self.description.actuators.iter().any(|actuator| match actuator.transmission {
            Transmission::Joint(joint) => self.joint_ranges(joint).qvel.start == slide && actuator.bias[1] != 0.0,
            Transmission::Tendon(_) => false,
            Transmission::Site { reference, .. } => reference.is_some(),
        });
        let is_constrained = self.description.equalities.iter().any(|equality| match equality.kind {
            EqualityKind::Polynomial { first, second, .. } => {
                [Some(first), second].into_iter().flatten().any(|coordinate| is_in(&self.path_of(coordinate)))
            }
            EqualityKind::Connect(anchors) | EqualityKind::Weld { anchors, .. } => {
                anchors.iter().any(|anchor| self.bodies[anchor.body].link.is_none())
            }
        });
        joint.range.is_some()
            || joint.stiffness != 0.0
            || is_servoed
            || is_constrained
            || self.tendons.iter().any(is_in)
    }

    /// The slides, with their directions, along which the whole robot can move and meet the same world everywhere.
    fn endless_slides(&self) -> Vec<(usize, Vec3<f64>)> {
        let frames = self.kinematics(&self.rest_state::<f64>());
        let of_floor = self.floor_pairs.iter().map(|pair| pair.colliders[0]);
        let touched = of_floor.chain(self.listed().grounded.colliders()).map(|collider| &self.colliders[collider]);
        let fixtures: Vec<_> = touched.filter(|collider| collider.link.is_none()).collect();
        let endless = |&(index, direction): &(usize, Vec3<f64>)| {
            let is_sliding = self.chain(Some(index)).all(|link| self.links[link].kind == LinkKind::Slide);
            let is_whole = self.bodies.iter().all(|body| match body.link {
                Some(_) => self.carries(index, body.link) && body.mocap.is_none(),
                None => body.mass.total == 0.0 && body.mocap.is_none(),
            });
            let is_level = |plane: &&crate::model::Collider| {
                plane.shape == Shape::Plane && plane.rotation.column(2).dot(direction).abs() < 1e-14
            };
            is_sliding
                && is_whole
                && !self.is_tied(index)
                && fixtures.iter().all(is_level)
                && direction[2].abs() < 1e-14
        };
        frames.links.iter().map(|frame| frame.subspace.linear).enumerate().filter(endless).collect()
    }

    /// Whether the whole robot can move away over an endless floor.
    pub fn travels(&self) -> bool {
        !self.endless_slides().is_empty()
    }

    /// A state moved back to the origin, where that changes nothing else, and the vector that it was moved by
    /// the opposite of. Far from the origin, float32 would lose the distance covered in a step.
    pub fn recentre<S: Scalar>(&self, state: &State<S>) -> (State<S>, [S; 3]) {
        let mut moved = state.clone();
        let mut drift = Vec3::zero();
        for (link, direction) in self.endless_slides() {
            drift = drift
                + direction.lift() * std::mem::replace(&mut moved.qpos[self.links[link].coordinate], S::from(0.0));
        }
        (moved, drift.0)
    }
}
