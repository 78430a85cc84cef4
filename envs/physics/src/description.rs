//! What a robot is. Fields and defaults follow MuJoCo's; lengths are in metres and angles in radians.

/// A tree of bodies, the motors that drive it and the world that it is in.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub timestep: f64,
    pub gravity: [f64; 3],
    pub integrator: Integrator,
    /// Rescales all masses to this sum.
    pub total_mass: Option<f64>,
    /// The world comes first, and each parent before its children.
    pub bodies: Vec<Body>,
    pub motors: Vec<Motor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integrator {
    /// Semi-implicit, with joint damping implicit too.
    Euler,
    Rk4,
}

/// A rigid body. One with no joints is welded to its parent.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub name: String,
    pub parent: usize,
    /// In the parent's frame.
    pub position: [f64; 3],
    /// A quaternion `[w, x, y, z]`.
    pub orientation: [f64; 4],
    pub joints: Vec<Joint>,
    pub geoms: Vec<Geom>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JointKind {
    Slide,
    Hinge,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Joint {
    pub kind: JointKind,
    /// In the body's frame, as is the axis.
    pub position: [f64; 3],
    pub axis: [f64; 3],
    /// The joint's coordinate in the pose as described.
    pub reference: f64,
    pub range: Option<[f64; 2]>,
    /// How far from its end the range starts to push.
    pub margin: f64,
    pub limit_softness: Softness,
    pub armature: f64,
    pub damping: f64,
    pub stiffness: f64,
    pub spring_reference: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The half space below the geom's xy plane.
    Plane,
    Sphere {
        radius: f64,
    },
    /// Along the geom's z axis.
    Capsule {
        radius: f64,
        half_length: f64,
    },
}

/// A shape that gives its body mass and collides.
#[derive(Clone, Debug, PartialEq)]
pub struct Geom {
    pub shape: Shape,
    /// In the body's frame, as is the orientation.
    pub position: [f64; 3],
    pub orientation: [f64; 4],
    pub density: f64,
    /// Two geoms collide if the `contype` of either shares a bit with the `conaffinity` of the other.
    pub contype: u32,
    pub conaffinity: u32,
    /// 1 for no friction, 3 for sliding friction. A pair takes the greater, and the greater `friction`.
    pub condim: u8,
    pub friction: f64,
    /// A pair starts to push when it is nearer than the sum of its margins.
    pub margin: f64,
    pub softness: Softness,
}

/// How a constraint yields: MuJoCo's `solref` and `solimp`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softness {
    /// Time constant and damping ratio.
    pub solref: [f64; 2],
    /// Impedance at no depth and at full depth, that depth, and the midpoint and power of the curve between them.
    pub solimp: [f64; 5],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Motor {
    /// Counts through the joints of all bodies in order.
    pub joint: usize,
    pub gear: f64,
    pub control_range: [f64; 2],
}

/// The quaternion of a rotation by `angle` about the unit vector `axis`.
pub fn quaternion(axis: [f64; 3], angle: f64) -> [f64; 4] {
    let (sine, cosine) = (angle / 2.0).sin_cos();
    [cosine, axis[0] * sine, axis[1] * sine, axis[2] * sine]
}

const UPRIGHT: [f64; 4] = [1.0, 0.0, 0.0, 0.0];

impl Description {
    /// The index of the world among the bodies.
    pub const WORLD: usize = 0;

    /// Appends a body and returns its index.
    pub fn add(&mut self, body: Body) -> usize {
        self.bodies.push(body);
        self.bodies.len() - 1
    }
}

impl Default for Description {
    fn default() -> Self {
        Self {
            timestep: 0.002,
            gravity: [0.0, 0.0, -9.81],
            integrator: Integrator::Euler,
            total_mass: None,
            bodies: vec![Body { name: "world".into(), ..Body::default() }],
            motors: Vec::new(),
        }
    }
}

impl Default for Body {
    fn default() -> Self {
        Self {
            name: String::new(),
            parent: Description::WORLD,
            position: [0.0; 3],
            orientation: UPRIGHT,
            joints: Vec::new(),
            geoms: Vec::new(),
        }
    }
}

impl Joint {
    pub fn hinge(axis: [f64; 3]) -> Self {
        Self {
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
        }
    }

    pub fn slide(axis: [f64; 3]) -> Self {
        Self { kind: JointKind::Slide, ..Self::hinge(axis) }
    }
}

impl Geom {
    pub fn floor() -> Self {
        Self {
            shape: Shape::Plane,
            position: [0.0; 3],
            orientation: UPRIGHT,
            density: 1000.0,
            contype: 1,
            conaffinity: 1,
            condim: 3,
            friction: 1.0,
            margin: 0.0,
            softness: Softness::default(),
        }
    }

    pub fn sphere(radius: f64) -> Self {
        Self { shape: Shape::Sphere { radius }, ..Self::floor() }
    }
}

impl Default for Softness {
    fn default() -> Self {
        Self { solref: [0.02, 1.0], solimp: [0.9, 0.95, 0.001, 0.5, 2.0] }
    }
}
