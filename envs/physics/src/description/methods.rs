//! Defaults and constructors of a description's parts, and ways to go through them.

use super::{
    Actuator, Body, Cone, Description, Dynamics, Geom, Integrator, Joint, JointKind, Options, Shape, Site, Softness,
    Surface, Transmission, UNBOUNDED, UPRIGHT, span,
};

impl Description {
    /// The index of the world among the bodies.
    pub const WORLD: usize = 0;

    /// Appends a body and returns its index.
    pub fn add(&mut self, body: Body) -> usize {
        self.bodies.push(body);
        self.bodies.len() - 1
    }

    pub fn body(&self, name: &str) -> Option<usize> {
        self.bodies.iter().position(|body| body.name == name)
    }

    /// The joints of all bodies, in the order that numbers them.
    pub fn joints(&self) -> impl Iterator<Item = &Joint> {
        self.bodies.iter().flat_map(|body| &body.joints)
    }

    /// The geoms of all bodies, in the order that numbers them, each with its body.
    pub fn geoms(&self) -> impl Iterator<Item = (usize, &Geom)> {
        self.bodies.iter().enumerate().flat_map(|(index, body)| body.geoms.iter().map(move |geom| (index, geom)))
    }

    /// The sites of all bodies, in the order that numbers them, each with its body.
    pub fn sites(&self) -> impl Iterator<Item = (usize, &Site)> {
        self.bodies.iter().enumerate().flat_map(|(index, body)| body.sites.iter().map(move |site| (index, site)))
    }

    /// Whether a body is `root` or descends from it.
    pub fn is_in_subtree(&self, body: usize, root: usize) -> bool {
        let parent = |&body: &usize| (body != Self::WORLD).then(|| self.bodies[body].parent);
        std::iter::successors(Some(body), parent).any(|ancestor| ancestor == root)
    }
}

impl Default for Description {
    fn default() -> Self {
        Self {
            options: Options::default(),
            total_mass: None,
            min_mass: 0.0,
            min_inertia: 0.0,
            balances_inertia: false,
            bodies: vec![Body::new("world", Self::WORLD, [0.0; 3])],
            actuators: Vec::new(),
            exclusions: Vec::new(),
            pairs: Vec::new(),
            tendons: Vec::new(),
            equalities: Vec::new(),
            hulls: Vec::new(),
            height_fields: Vec::new(),
            keyframes: Vec::new(),
            sensors: Vec::new(),
            visuals: Vec::new(),
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timestep: 0.002,
            integrator: Integrator::Euler,
            gravity: [0.0, 0.0, -9.81],
            density: 0.0,
            viscosity: 0.0,
            wind: [0.0; 3],
            magnetic: [0.0, -0.5, 0.0],
            impratio: 1.0,
            cone: Cone::Pyramidal,
            contacts: true,
            multiple_contacts: true,
            contact_slots: None,
            solver_iterations: None,
            filter_parent: true,
            safe_reference: true,
        }
    }
}

impl Body {
    /// A body with no joints or geoms yet.
    pub fn new(name: &str, parent: usize, position: [f64; 3]) -> Self {
        Self {
            name: name.into(),
            source: format!("body `{name}`"),
            parent,
            position,
            orientation: UPRIGHT,
            inertial: None,
            joints: Vec::new(),
            geoms: Vec::new(),
            sites: Vec::new(),
            may_be_simple: true,
            gravity_compensation: 0.0,
            is_mocap: false,
        }
    }

    pub fn with(self, joints: impl Into<Vec<Joint>>, geoms: impl Into<Vec<Geom>>) -> Self {
        Self { joints: joints.into(), geoms: geoms.into(), ..self }
    }
}

impl Site {
    /// A site with no name, in its body's orientation.
    pub fn at(position: [f64; 3]) -> Self {
        Self { name: String::new(), position, orientation: UPRIGHT, shape: None }
    }
}

impl JointKind {
    /// How many values it has in `qpos` and in `qvel`.
    pub fn sizes(self) -> (usize, usize) {
        match self {
            Self::Slide | Self::Hinge => (1, 1),
            Self::Ball => (4, 3),
            Self::Free => (7, 6),
        }
    }
}

impl Joint {
    pub fn hinge(axis: [f64; 3]) -> Self {
        Self {
            name: String::new(),
            kind: JointKind::Hinge,
            position: [0.0; 3],
            axis,
            reference: 0.0,
            range: None,
            margin: 0.0,
            limit_softness: Softness::default(),
            armature: 0.0,
            damping: 0.0,
            stiffness: 0.0,
            spring_reference: 0.0,
            friction_loss: 0.0,
            friction_softness: Softness::default(),
            actuator_force_range: UNBOUNDED,
            actuators_compensate: false,
        }
    }

    pub fn slide(axis: [f64; 3]) -> Self {
        Self { kind: JointKind::Slide, ..Self::hinge(axis) }
    }

    pub fn free() -> Self {
        Self { kind: JointKind::Free, ..Self::hinge([0.0, 0.0, 1.0]) }
    }
}

impl Shape {
    /// Its sizes as MuJoCo lists them, with zeros after those that it has.
    pub fn sizes(self) -> [f64; 3] {
        match self {
            Self::Plane | Self::HeightField(_) => [0.0; 3],
            Self::Sphere { radius } => [radius, 0.0, 0.0],
            Self::Capsule { radius, half_length } | Self::Cylinder { radius, half_length } => {
                [radius, half_length, 0.0]
            }
            Self::Ellipsoid { radii: sizes }
            | Self::Box { half_sizes: sizes }
            | Self::Mesh { half_sizes: sizes, .. } => sizes,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plane => "plane",
            Self::Sphere { .. } => "sphere",
            Self::Capsule { .. } => "capsule",
            Self::Ellipsoid { .. } => "ellipsoid",
            Self::Cylinder { .. } => "cylinder",
            Self::Box { .. } => "box",
            Self::Mesh { .. } => "mesh",
            Self::HeightField(_) => "hfield",
        }
    }
}

impl Geom {
    pub fn floor() -> Self {
        Self {
            name: String::new(),
            source: "a geom".into(),
            shape: Shape::Plane,
            position: [0.0; 3],
            orientation: UPRIGHT,
            density: 1000.0,
            contype: 1,
            conaffinity: 1,
            priority: 0,
            margin: 0.0,
            gap: 0.0,
            surface: Surface::default(),
        }
    }

    /// A sphere with this geom's other properties.
    pub fn sphere(&self, centre: [f64; 3], radius: f64) -> Self {
        Self { shape: Shape::Sphere { radius }, position: centre, ..self.clone() }
    }

    /// A capsule between two points, with this geom's other properties.
    pub fn capsule(&self, from: [f64; 3], to: [f64; 3], radius: f64) -> Self {
        let (position, orientation, half_length) = span(from, to);
        Self { shape: Shape::Capsule { radius, half_length }, position, orientation, ..self.clone() }
    }
}

impl Surface {
    pub fn frictionless() -> Self {
        Self { condim: 1, ..Self::default() }
    }

    pub fn with_sliding_friction(self, friction: f64) -> Self {
        Self { friction: [friction, self.friction[1], self.friction[2]], ..self }
    }
}

impl Default for Surface {
    fn default() -> Self {
        Self { condim: 3, friction: [1.0, 0.005, 0.0001], softness: Softness::default() }
    }
}

impl Default for Softness {
    fn default() -> Self {
        Self { solref: [0.02, 1.0], solimp: [0.9, 0.95, 0.001, 0.5, 2.0] }
    }
}

impl Actuator {
    /// If it is a position servo, the control with which it rests at a position of 1, to which other positions are in
    /// proportion.
    pub fn control_per_position(&self) -> Option<f64> {
        let [constant, by_length, _] = self.bias;
        let follows_control = self.activation.is_none_or(|activation| activation.dynamics != Dynamics::Integrator);
        let scale = -by_length * self.gear[0] / self.gain;
        (follows_control && constant == 0.0 && by_length < 0.0 && scale.is_normal()).then_some(scale)
    }

    /// An actuator whose control, which is within ±`limit`, times `gear` is the force on the joint.
    pub fn motor(joint: usize, gear: f64, limit: f64) -> Self {
        Self {
            name: String::new(),
            transmission: Transmission::Joint(joint),
            activation: None,
            gear: [gear, 0.0, 0.0, 0.0, 0.0, 0.0],
            gain: 1.0,
            bias: [0.0; 3],
            control_range: [-limit, limit],
            clamps_control: true,
            force_range: UNBOUNDED,
        }
    }
}
