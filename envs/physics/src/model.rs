//! A robot compiled for simulation.
//!
//! The tree has one link for each degree of freedom, so a ball is three links and a free joint six. A body's mass and
//! geoms go to the link of its last joint, which fuses welded bodies. A link's frame has its body's axes, and its
//! origin at the joint.

use std::ops::Range;
use std::sync::Arc;

use fdual_scalar::{Scalar, state};

use crate::algebra::{Mat3, Vec3};
use crate::collision::SearchPlan;
use crate::constraint::ContactClass;
use crate::description::{Description, Joint, Options, Shape, Softness};
use crate::mass::{Mass, Rigid};
use crate::tendon::Path;

/// All that the next step depends on besides the controls, in MuJoCo's order.
#[derive(Clone, Debug, PartialEq)]
pub struct State<S> {
    pub qpos: Vec<S>,
    pub qvel: Vec<S>,
    /// The activation of each actuator that has one.
    pub act: Vec<S>,
    /// The position of each mocap body, and its quaternion. A step leaves them as they are.
    pub mocap_pos: Vec<[S; 3]>,
    pub mocap_quat: Vec<[S; 4]>,
    /// The latest accelerations, where [the solver stops early](crate::Options::solver_iterations). Otherwise it is
    /// empty.
    pub qacc_warmstart: Vec<S>,
}

/// The indices of one joint's values in a [`State`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JointRanges {
    pub qpos: Range<usize>,
    pub qvel: Range<usize>,
}

/// Changes to a model's constants. As in MuJoCo when its model is edited, constraints stay as soft as they were.
#[derive(Clone, Debug, PartialEq)]
pub struct Variation<S> {
    /// The factor on each body's mass and inertia.
    pub mass: Vec<S>,
    /// The factor on all contact friction.
    pub friction: S,
    /// The factor on each actuator's force, before its force range.
    pub gain: Vec<S>,
    /// How far each body's centre of mass is moved, in the body's frame.
    pub centre_shift: Option<Vec<[S; 3]>>,
    /// The damping of each degree of freedom, in place of its joint's.
    pub damping: Option<Vec<S>>,
    /// The armature of each degree of freedom, in place of its joint's.
    pub armature: Option<Vec<S>>,
    /// The factor on the friction loss of each degree of freedom.
    pub friction_loss: Option<Vec<S>>,
}

state!(State { qpos, qvel, act, mocap_pos, mocap_quat, qacc_warmstart });
state!(Variation { mass, friction, gain, centre_shift, damping, armature, friction_loss });

#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) description: Description,
    pub(crate) options: Options,
    pub(crate) links: Vec<Link>,
    pub(crate) bodies: Vec<Placement>,
    pub(crate) colliders: Vec<Collider>,
    /// The pairs with a plane whose contacts are written out one by one.
    pub(crate) floor_pairs: Vec<GeomPair>,
    /// All other pairs. It is there once the model is whole.
    pub(crate) listed: Option<Arc<ListedPairs>>,
    /// Whether the solver searches along its steps. It then has no floor pairs.
    pub(crate) searches_lines: bool,
    pub(crate) tendons: Vec<Path>,
    pub(crate) rest_qpos: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkKind {
    Slide,
    Hinge,
    /// One of a ball's three, which all share the first one's frame and coordinate.
    Ball(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Link {
    /// The link that this one hangs from. A child of the world has none.
    pub parent: Option<usize>,
    /// The mocap body that its tree stands on, if any.
    pub mocap: Option<usize>,
    pub kind: LinkKind,
    /// This frame in the parent's, with the joint at its reference.
    pub offset: Vec3<f64>,
    pub turn: Mat3<f64>,
    pub axis: Vec3<f64>,
    /// Where its position starts in `qpos`.
    pub coordinate: usize,
    pub joint: Joint,
    /// The joint's acceleration under a unit force in the pose as described: MuJoCo's `dof_invweight0`.
    pub inverse_weight: f64,
    /// Whether its body's mass matrix is always diagonal, so that MuJoCo keeps no other entries for it.
    pub is_simple: bool,
}

/// The frame that a body is fixed in: a link's, or else a mocap body's, or else the world's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mount {
    pub link: Option<usize>,
    pub mocap: Option<usize>,
}

/// A body's mean acceleration under a unit force and under a unit torque, in the pose as described: `body_invweight0`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InverseWeights {
    pub linear: f64,
    pub angular: f64,
}

/// A body in its link's frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub link: Option<usize>,
    /// The mocap body that it is or descends from, by its number among those.
    pub mocap: Option<usize>,
    pub position: Vec3<f64>,
    pub rotation: Mat3<f64>,
    pub mass: Mass,
    pub inverse_weights: InverseWeights,
    /// The child of the world that it descends from.
    pub root: usize,
}

/// A geom in its link's frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Collider {
    /// Its number among all geoms, including those that do not collide.
    pub geom: usize,
    pub body: usize,
    pub link: Option<usize>,
    pub mocap: Option<usize>,
    pub shape: Shape,
    pub position: Vec3<f64>,
    pub rotation: Mat3<f64>,
}

/// How a pair of geoms pushes: the fields of MuJoCo's `mjContact` that do not change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ContactParameters {
    pub condim: usize,
    /// See [`Pair::friction`](crate::Pair::friction).
    pub friction: [f64; 5],
    pub softness: Softness,
    pub friction_solref: Option<[f64; 2]>,
    pub margin: f64,
    /// The distance below which the pair pushes. It is at most the margin.
    pub reach: f64,
}

/// Two colliders that can touch. The simpler shape comes first, and a contact's normal points away from that one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GeomPair {
    pub colliders: [usize; 2],
    pub parameters: ContactParameters,
}

/// The pairs whose contacts go into slots.
#[derive(Debug)]
pub(crate) struct ListedPairs {
    pub search: SearchPlan,
    pub grounded: ContactClass,
    pub mutual: ContactClass,
}

impl Placement {
    pub fn mount(&self) -> Mount {
        Mount { link: self.link, mocap: self.mocap }
    }
}

impl Collider {
    pub fn mount(&self) -> Mount {
        Mount { link: self.link, mocap: self.mocap }
    }
}

impl Model {
    /// A step that has more contacts than slots has no result. It gives this for every velocity and acceleration.
    pub const OUT_OF_SLOTS: f64 = (1u128 << 100) as f64;

    pub fn timestep(&self) -> f64 {
        self.options.timestep
    }

    /// The range of each actuator's control.
    pub fn control_ranges(&self) -> Vec<[f64; 2]> {
        self.description.actuators.iter().map(|actuator| actuator.control_range).collect()
    }

    /// The pose as described, not moving.
    pub fn rest_state<S: Scalar>(&self) -> State<S> {
        let activations = self.description.actuators.iter().filter(|actuator| actuator.activation.is_some());
        let mocap = || self.description.bodies.iter().filter(|body| body.is_mocap);
        State {
            qpos: self.rest_qpos.iter().map(|&value| value.into()).collect(),
            qvel: vec![S::from(0.0); self.links.len()],
            act: activations.map(|_| S::from(0.0)).collect(),
            mocap_pos: mocap().map(|body| body.position.map(S::from)).collect(),
            mocap_quat: mocap().map(|body| crate::rotation::normalised(body.orientation).map(S::from)).collect(),
            qacc_warmstart: vec![S::from(0.0); self.options.solver_iterations.map_or(0, |_| self.links.len())],
        }
    }

    pub(crate) fn listed(&self) -> &ListedPairs {
        self.listed.as_ref().expect("the model is whole")
    }

    pub(crate) fn has_listed_pairs(&self) -> bool {
        self.listed().grounded.colliders().chain(self.listed().mutual.colliders()).next().is_some()
    }

    /// The model as described.
    pub fn no_variation<S: Scalar>(&self) -> Variation<S> {
        let one = S::from(1.0);
        Variation {
            mass: vec![one; self.bodies.len()],
            friction: one,
            gain: vec![one; self.description.actuators.len()],
            centre_shift: None,
            damping: None,
            armature: None,
            friction_loss: None,
        }
    }

    /// Where a joint's values lie in a [`State`].
    pub fn joint_ranges(&self, joint: usize) -> JointRanges {
        let mut ranges = JointRanges { qpos: 0..0, qvel: 0..0 };
        for (positions, velocities) in self.description.joints().take(joint + 1).map(|joint| joint.kind.sizes()) {
            ranges.qpos = ranges.qpos.end..ranges.qpos.end + positions;
            ranges.qvel = ranges.qvel.end..ranges.qvel.end + velocities;
        }
        ranges
    }

    /// Whether a geom is in any pair that may touch.
    pub fn can_touch(&self, geom: usize) -> bool {
        let listed = self.listed().grounded.colliders().chain(self.listed().mutual.colliders());
        let mut paired = self.floor_pairs.iter().flat_map(|pair| pair.colliders).chain(listed);
        paired.any(|collider| self.colliders[collider].geom == geom)
    }

    /// Each body's mass as described.
    pub fn masses(&self) -> Vec<f64> {
        self.bodies.iter().map(|body| body.mass.total).collect()
    }

    pub(crate) fn damping<S: Scalar>(&self, link: usize, variation: &Variation<S>) -> S {
        variation.damping.as_ref().map_or(self.links[link].joint.damping.into(), |damping| damping[link])
    }

    pub(crate) fn armature<S: Scalar>(&self, link: usize, variation: &Variation<S>) -> S {
        variation.armature.as_ref().map_or(self.links[link].joint.armature.into(), |armature| armature[link])
    }

    /// How far a body's centre of mass is moved, in its link's frame.
    fn centre_shift<S: Scalar>(&self, body: usize, variation: &Variation<S>) -> Vec3<S> {
        let in_link = |shifts: &Vec<[S; 3]>| self.bodies[body].rotation.lift() * Vec3(shifts[body]);
        variation.centre_shift.as_ref().map_or(Vec3::zero(), in_link)
    }

    /// A body's centre of mass, in its link's frame.
    pub(crate) fn centre<S: Scalar>(&self, body: usize, variation: &Variation<S>) -> Vec3<S> {
        self.bodies[body].mass.centre.lift() + self.centre_shift(body, variation)
    }

    /// Adds a body to some mass in its link's frame.
    pub(crate) fn plus_body<S: Scalar>(&self, total: Rigid<S>, body: usize, variation: &Variation<S>) -> Rigid<S> {
        let mass = self.bodies[body].mass;
        let with_body = total.plus(mass, variation.mass[body]);
        if variation.centre_shift.is_none() {
            return with_body;
        }
        with_body.moving(variation.mass[body] * mass.total, mass.centre.lift(), self.centre(body, variation))
    }

    /// A link and then its ancestors, up to the root.
    pub(crate) fn chain(&self, link: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(link, |&link| self.links[link].parent)
    }

    pub(crate) fn carries(&self, ancestor: usize, link: Option<usize>) -> bool {
        self.chain(link).any(|link| link == ancestor)
    }
}

impl State<f64> {
    /// This state as constants of another scalar.
    pub fn lift<S: Scalar>(&self) -> State<S> {
        let lifted = |values: &[f64]| values.iter().map(|&value| S::from(value)).collect();
        State {
            qpos: lifted(&self.qpos),
            qvel: lifted(&self.qvel),
            act: lifted(&self.act),
            qacc_warmstart: lifted(&self.qacc_warmstart),
            mocap_pos: self.mocap_pos.iter().map(|position| position.map(S::from)).collect(),
            mocap_quat: self.mocap_quat.iter().map(|quaternion| quaternion.map(S::from)).collect(),
        }
    }
}

impl Link {
    /// The quaternion of a ball.
    pub fn quaternion<S: Scalar>(&self, qpos: &[S]) -> [S; 4] {
        std::array::from_fn(|index| qpos[self.coordinate + index])
    }
}
