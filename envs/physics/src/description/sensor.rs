//! What a robot's sensors measure. Bodies, joints, geoms, sites and actuators are named by their numbers.

/// A sensor. Sensors change nothing, so a robot loads even if some of them are not simulated.
#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    pub name: String,
    /// What it measures, or else why it cannot be read.
    pub measurement: Result<Measurement, String>,
    /// The largest size of each of its values, if that is positive.
    pub cutoff: f64,
}

/// One of MuJoCo's kinds of sensor, with what it is attached to.
#[derive(Clone, Debug, PartialEq)]
pub enum Measurement {
    /// `jointpos` and `ballquat`
    JointPosition {
        joint: usize,
    },
    /// `jointvel` and `ballangvel`
    JointVelocity {
        joint: usize,
    },
    /// `jointactuatorfrc`
    JointActuation {
        joint: usize,
    },
    ActuatorLength {
        actuator: usize,
    },
    ActuatorVelocity {
        actuator: usize,
    },
    ActuatorForce {
        actuator: usize,
    },
    /// The acceleration less gravity, in the site's axes.
    Accelerometer {
        site: usize,
    },
    Gyro {
        site: usize,
    },
    Velocimeter {
        site: usize,
    },
    Magnetometer {
        site: usize,
    },
    /// The force that the site's body gets from its parent, in the site's axes.
    Force {
        site: usize,
    },
    /// The torque that the site's body gets from its parent, about the site and in its axes.
    Torque {
        site: usize,
    },
    /// The sum of the normal forces on the site's body whose lines pass through the site's zone.
    Touch {
        site: usize,
    },
    /// A quantity of an object's frame, in that of a `reference` or else in the world's.
    Frame {
        quantity: FrameQuantity,
        object: Object,
        reference: Option<Object>,
    },
    SubtreeCentre {
        body: usize,
    },
    SubtreeVelocity {
        body: usize,
    },
    SubtreeAngularMomentum {
        body: usize,
    },
    Contact(ContactSensor),
}

/// Something that has a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// A body's own frame: MuJoCo's `xbody`.
    Body(usize),
    /// A body's centre of mass and principal axes: MuJoCo's `body`.
    Inertial(usize),
    Geom(usize),
    Site(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameQuantity {
    Position,
    Quaternion,
    /// The x, y or z axis.
    Axis(usize),
    LinearVelocity,
    AngularVelocity,
    /// The acceleration less gravity.
    LinearAcceleration,
    AngularAcceleration,
}

/// Reports the contacts between two sides. Its normals point from the first to the second.
#[derive(Clone, Debug, PartialEq)]
pub struct ContactSensor {
    pub sides: [ContactSide; 2],
    /// A site whose zone the contacts must be in.
    pub within: Option<usize>,
    /// How many contacts it reports: MuJoCo's `num`.
    pub slots: usize,
    /// What it reports of each.
    pub fields: Vec<ContactField>,
    pub reduction: Reduction,
}

/// The geoms on one side of a [`ContactSensor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContactSide {
    Any,
    Geom(usize),
    Body(usize),
    Subtree(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContactField {
    /// How many contacts there are between the two sides.
    Found,
    Force,
    Torque,
    Distance,
    Position,
    Normal,
    Tangent,
}

/// Which contacts a [`ContactSensor`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// The deepest, in order.
    MinDistance,
    /// The strongest, in order.
    MaxForce,
    /// One that stands for their sum, in the world's axes.
    NetForce,
}
