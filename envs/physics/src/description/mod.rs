//! What a robot is. Fields and defaults follow MuJoCo's; lengths are in metres and angles in radians.

mod coupling;
mod methods;
mod outermost;
mod sensor;
mod visual;

use std::sync::Arc;

pub use self::coupling::{Anchor, Coordinate, Equality, EqualityKind, Pair, Tendon};
pub use self::sensor::{
    ContactField, ContactSensor, ContactSide, FrameQuantity, Measurement, Object, Reduction, Sensor,
};
pub(crate) use self::visual::Scaling;
pub use self::visual::{Form, MeshSource, Visual};
use crate::mesh::{HeightField, Hull};

/// A tree of bodies, the actuators that drive it and the world that it is in.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub options: Options,
    /// Rescales all masses to this sum.
    pub total_mass: Option<f64>,
    /// Lower bounds on each body's mass and principal moments.
    pub min_mass: f64,
    pub min_inertia: f64,
    /// Whether principal moments that no real body has are replaced by their mean. Otherwise they are refused.
    pub balances_inertia: bool,
    /// The world comes first, and each parent before its children.
    pub bodies: Vec<Body>,
    pub actuators: Vec<Actuator>,
    /// Pairs of bodies that pass through each other.
    pub exclusions: Vec<[usize; 2]>,
    pub pairs: Vec<Pair>,
    pub tendons: Vec<Tendon>,
    pub equalities: Vec<Equality>,
    /// The hulls of the meshes that collide.
    pub hulls: Vec<Arc<Hull>>,
    pub height_fields: Vec<Arc<HeightField>>,
    pub keyframes: Vec<Keyframe>,
    pub sensors: Vec<Sensor>,
    pub visuals: Vec<Visual>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub timestep: f64,
    pub integrator: Integrator,
    pub gravity: [f64; 3],
    /// The density of the fluid around the robot.
    pub density: f64,
    pub viscosity: f64,
    pub wind: [f64; 3],
    /// The magnetic flux, which only a magnetometer feels.
    pub magnetic: [f64; 3],
    /// How much firmer friction is than the contact's normal.
    pub impratio: f64,
    pub cone: Cone,
    pub contacts: bool,
    /// Whether flat faces of meshes, cylinders and height fields touch at several points: MuJoCo's `multiccd`.
    pub multiple_contacts: bool,
    /// The most contacts with what stands still, and the most between moving geoms. With none, the geoms decide.
    pub contact_slots: Option<usize>,
    /// Stops the solver after so many steps of Newton's method, as MuJoCo's `iterations` does. With none, it converges.
    pub solver_iterations: Option<usize>,
    /// A body passes through its parent.
    pub filter_parent: bool,
    /// No constraint's time constant is shorter than two time steps.
    pub safe_reference: bool,
}

/// The forces that a contact with friction can exert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cone {
    Pyramidal,
    Elliptic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integrator {
    /// Semi-implicit, with joint damping implicit too.
    Euler,
    /// Euler's method with explicit damping.
    ExplicitEuler,
    /// Implicit in the velocity for dampers, actuators and the fluid.
    ImplicitFast,
    Rk4,
}

/// A rigid body. One with no joints is welded to its parent.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub name: String,
    /// How an error refers to it.
    pub source: String,
    pub parent: usize,
    /// The body's position in its parent's frame.
    pub position: [f64; 3],
    /// A quaternion `[w, x, y, z]`.
    pub orientation: [f64; 4],
    /// The body's own mass and inertia. With none, its geoms give them.
    pub inertial: Option<Inertial>,
    pub joints: Vec<Joint>,
    pub geoms: Vec<Geom>,
    pub sites: Vec<Site>,
    /// MuJoCo's `simple="auto"`: whether the body may take MuJoCo's shortcuts for a diagonal mass matrix.
    pub may_be_simple: bool,
    /// The share of its weight that an upward force takes away: MuJoCo's `gravcomp`.
    pub gravity_compensation: f64,
    /// Whether the state gives its pose. Such a body is a child of the world with no joints, and nothing moves it.
    pub is_mocap: bool,
}

/// A marked frame on a body, such as where a sensor sits.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub name: String,
    /// The site's position in the body's frame, which the orientation is in too.
    pub position: [f64; 3],
    pub orientation: [f64; 4],
    /// The zone in which it senses contacts. One whose shape is a mesh has none.
    pub shape: Option<Shape>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inertial {
    pub mass: f64,
    pub position: [f64; 3],
    pub orientation: [f64; 4],
    /// The inertia about the centre of mass in that orientation: xx, yy, zz, xy, xz, yz.
    pub tensor: [f64; 6],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JointKind {
    Slide,
    Hinge,
    /// A ball joint. Its position is a quaternion, and its velocity is in the body's frame.
    Ball,
    /// A position in the world, and then a ball.
    Free,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Joint {
    pub name: String,
    pub kind: JointKind,
    /// The joint's position in the body's frame, which the axis is in too.
    pub position: [f64; 3],
    pub axis: [f64; 3],
    /// The joint's coordinate in the pose as described.
    pub reference: f64,
    /// The limits of the joint's position. For a ball, the second bounds its angle.
    pub range: Option<[f64; 2]>,
    /// How far from its end the range starts to push.
    pub margin: f64,
    pub limit_softness: Softness,
    pub armature: f64,
    pub damping: f64,
    pub stiffness: f64,
    pub spring_reference: f64,
    /// The most that dry friction resists with.
    pub friction_loss: f64,
    pub friction_softness: Softness,
    /// Bounds the sum of the actuators' forces on a slide or a hinge.
    pub actuator_force_range: [f64; 2],
    /// Whether gravity compensation counts among the actuators' forces on it: MuJoCo's `actuatorgravcomp`.
    pub actuators_compensate: bool,
}

/// A geom's shape. One with an axis has it along the geom's z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The half space below the geom's xy plane.
    Plane,
    Sphere {
        radius: f64,
    },
    Capsule {
        radius: f64,
        half_length: f64,
    },
    Ellipsoid {
        radii: [f64; 3],
    },
    Cylinder {
        radius: f64,
        half_length: f64,
    },
    Box {
        half_sizes: [f64; 3],
    },
    /// A mesh, about its centre of mass and along its principal axes.
    Mesh {
        /// Its number among the [`Description::hulls`]. One that touches nothing has none.
        hull: Option<usize>,
        /// The half sizes of a box about the same centre that holds it.
        half_sizes: [f64; 3],
        volume: f64,
        /// The principal moments of a unit mass.
        moments: [f64; 3],
    },
    /// One of the [`Description::height_fields`], by its number.
    HeightField(usize),
}

/// A shape that gives its body mass and collides.
#[derive(Clone, Debug, PartialEq)]
pub struct Geom {
    pub name: String,
    /// How an error refers to it.
    pub source: String,
    pub shape: Shape,
    /// The geom's position in the body's frame, which the orientation is in too.
    pub position: [f64; 3],
    pub orientation: [f64; 4],
    pub density: f64,
    /// Two geoms collide if the `contype` of either shares a bit with the `conaffinity` of the other.
    pub contype: u32,
    pub conaffinity: u32,
    /// Which geom decides a contact. Of two geoms that differ in this, the higher one's surface is the contact's.
    /// Otherwise the contact has the greater `condim` and friction, and the mean softness.
    pub priority: i32,
    /// A pair starts to push when it is nearer than the sum of its margins.
    pub margin: f64,
    /// If the sum of a pair's gaps is negative, the pair must come that much nearer before it pushes.
    pub gap: f64,
    pub surface: Surface,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surface {
    /// 1 for no friction, 3 for sliding friction, 4 with torsional friction too, and 6 with rolling friction too.
    pub condim: usize,
    /// Sliding, torsional and rolling.
    pub friction: [f64; 3],
    pub softness: Softness,
}

/// How a constraint yields: MuJoCo's `solref` and `solimp`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softness {
    /// Time constant and damping ratio, or else minus the stiffness and minus the damping.
    pub solref: [f64; 2],
    /// Impedance at no depth and at full depth, that depth, and the midpoint and power of the curve between them.
    pub solimp: [f64; 5],
}

/// An actuator, whose force is `gain·input + bias[0] + bias[1]·length + bias[2]·velocity`. Its input is its activation
/// if it has one, and else its control.
#[derive(Clone, Debug, PartialEq)]
pub struct Actuator {
    pub name: String,
    pub transmission: Transmission,
    pub activation: Option<Activation>,
    /// One for each of a joint's degrees of freedom, one for a tendon, or a force and then a torque for a site.
    pub gear: [f64; 6],
    pub gain: f64,
    pub bias: [f64; 3],
    pub control_range: [f64; 2],
    /// Else the range only tells a task what its actions are.
    pub clamps_control: bool,
    pub force_range: [f64; 2],
}

/// What an actuator acts on. Joints and sites are counted through all bodies in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transmission {
    Joint(usize),
    Tendon(usize),
    /// The gear is in the axes of the `reference` site, from which the length is measured. With none, it is in the
    /// site's own axes, and the length is 0.
    Site {
        site: usize,
        reference: Option<usize>,
    },
}

/// A value of the state that follows an actuator's control.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activation {
    pub dynamics: Dynamics,
    pub range: [f64; 2],
    /// Whether the force comes from the activation at the end of a time step: MuJoCo's `actearly`.
    pub is_early: bool,
}

/// How an [`Activation`] changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dynamics {
    /// The control is its rate.
    Integrator,
    /// It nears the control with this time constant, in Euler steps.
    Filter(f64),
    /// It nears the control with this time constant, exactly.
    ExactFilter(f64),
}

/// A named state. A part may be short, and the values that it leaves out are as at rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyframe {
    pub name: String,
    pub qpos: Vec<f64>,
    pub qvel: Vec<f64>,
    pub act: Vec<f64>,
    /// The position of each mocap body, and the quaternion of each.
    pub mocap_pos: Vec<f64>,
    pub mocap_quat: Vec<f64>,
}

/// The quaternion of a rotation by `angle` about the unit vector `axis`.
pub fn quaternion(axis: [f64; 3], angle: f64) -> [f64; 4] {
    let (sine, cosine) = (angle / 2.0).sin_cos();
    [cosine, axis[0] * sine, axis[1] * sine, axis[2] * sine]
}

/// The least rotation that takes the z axis to `direction`.
pub(crate) fn z_towards([x, y, z]: [f64; 3]) -> [f64; 4] {
    let across = x.hypot(y);
    quaternion(if across < 1e-10 * z.abs() { [1.0, 0.0, 0.0] } else { [-y / across, x / across, 0.0] }, across.atan2(z))
}

pub(crate) const UPRIGHT: [f64; 4] = [1.0, 0.0, 0.0, 0.0];
pub(crate) const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The position, orientation and half length of a geom that runs between two points.
pub(crate) fn span(from: [f64; 3], to: [f64; 3]) -> ([f64; 3], [f64; 4], f64) {
    let axis = [0, 1, 2].map(|i| from[i] - to[i]);
    ([0, 1, 2].map(|i| from[i].midpoint(to[i])), z_towards(axis), axis[0].hypot(axis[1]).hypot(axis[2]) / 2.0)
}
