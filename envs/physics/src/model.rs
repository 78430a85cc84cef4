//! A robot compiled for simulation.
//!
//! The tree has one link for each degree of freedom. A body's mass and geoms go to the link of its last joint, which
//! fuses welded bodies. Each link's frame has the world's axes in the pose as described, and its origin at the joint.

use fdual_scalar::{Scalar, state};

use crate::algebra::{Mat3, Vec3};
use crate::description::{Integrator, Joint, Motor, Shape, Softness};
use crate::spatial::Mass;

/// Positions and velocities, in MuJoCo's order.
#[derive(Clone, Debug, PartialEq)]
pub struct State<S> {
    pub qpos: Vec<S>,
    pub qvel: Vec<S>,
}

state!(State { qpos, qvel });

#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) timestep: f64,
    pub(crate) gravity: Vec3<f64>,
    pub(crate) integrator: Integrator,
    pub(crate) links: Vec<Link>,
    pub(crate) pairs: Vec<Pair>,
    pub(crate) motors: Vec<Motor>,
}

#[derive(Clone, Debug)]
pub(crate) struct Link {
    /// None for a child of the world.
    pub parent: Option<usize>,
    /// From the parent's origin, in the parent's frame.
    pub offset: Vec3<f64>,
    pub axis: Vec3<f64>,
    pub joint: Joint,
    pub mass: Mass,
    /// The joint's acceleration under a unit force in the pose as described: MuJoCo's `dof_invweight0`.
    pub inverse_weight: f64,
}

/// A geom in its link's frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Collider {
    pub link: Option<usize>,
    pub shape: Shape,
    pub position: Vec3<f64>,
    pub rotation: Mat3<f64>,
}

/// Two geoms that may touch, the simpler shape first.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub colliders: [Collider; 2],
    /// None for a frictionless contact.
    pub friction: Option<f64>,
    pub margin: f64,
    pub softness: Softness,
    /// The sum of the two bodies' translational `body_invweight0`.
    pub inverse_weight: f64,
}

impl Model {
    pub fn timestep(&self) -> f64 {
        self.timestep
    }

    /// The range of each motor's control.
    pub fn control_ranges(&self) -> Vec<[f64; 2]> {
        self.motors.iter().map(|motor| motor.control_range).collect()
    }

    /// The pose as described, not moving.
    pub fn rest_state<S: Scalar>(&self) -> State<S> {
        let qpos = self.links.iter().map(|link| S::from(link.joint.reference)).collect();
        State { qpos, qvel: vec![S::from(0.0); self.links.len()] }
    }

    /// A link and then its ancestors, up to the root.
    pub(crate) fn chain(&self, link: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(link, |&link| self.links[link].parent)
    }
}
