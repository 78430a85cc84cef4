//! What is read from the simulation after each step.

use fdual_physics::{
    ContactField, ContactSensor, ContactSide, Data, Description, FrameQuantity, Mat3, Measurement, Reduction, Sensor,
    Vec3,
};
use fdual_scalar::{Expr, Mask, Scalar, sum};

use super::anatomy::{Anatomy, Foot, Marker};

/// The numbers of the sensors that the task adds to its robot.
pub(super) struct Sensors {
    acceleration: usize,
    trunk: GroundSensors,
    feet: Vec<FootSensors>,
    /// One for each pair of geoms on different feet.
    between_feet: Vec<usize>,
}

/// These count the contacts of a part with anything, and with the robot itself.
struct GroundSensors {
    all: usize,
    own: usize,
}

struct FootSensors {
    ground: Vec<GroundSensors>,
    /// A foot that is a site has a force sensor there.
    force: Option<usize>,
}

/// The pose and the motion of a [`Marker`], in the world's axes.
#[derive(Clone, Copy)]
pub(super) struct Moving {
    pub position: Vec3<Expr>,
    pub rotation: Mat3<Expr>,
    pub velocity: Vec3<Expr>,
    pub spin: Vec3<Expr>,
}

pub(super) struct SensedFoot {
    pub position: Vec3<Expr>,
    pub velocity: Vec3<Expr>,
    pub is_down: Mask<Expr>,
    /// The upward force that it carries.
    pub load: Expr,
}

/// The readings of one moment.
pub(super) struct Sensed {
    pub imu: Moving,
    pub torso: Moving,
    /// What an accelerometer at the IMU reads.
    pub acceleration: Vec3<Expr>,
    pub feet: Vec<SensedFoot>,
    /// Each motor's force.
    pub torques: Vec<Expr>,
    pub trunk_is_down: Mask<Expr>,
    pub feet_touch_each_other: Mask<Expr>,
    /// Whether anything but a foot touches anything.
    pub has_collided: Mask<Expr>,
}

impl Moving {
    fn of(marker: &Marker, data: &Data<Expr>, trunk: usize) -> Self {
        let body_rotation = Mat3::from_fn(|row, column| data.xmat[marker.body][3 * row + column]);
        let position = Vec3(data.xpos[marker.body]) + body_rotation * marker.position.lift();
        let [spin, velocity] =
            [0, 3].map(|first| Vec3(std::array::from_fn(|axis| data.cvel[marker.body][first + axis])));
        Self {
            position,
            rotation: body_rotation * Mat3::from_quaternion(marker.orientation).lift(),
            velocity: velocity + spin.cross(position - Vec3(data.subtree_com[trunk])),
            spin,
        }
    }

    /// A vector of the world in this frame's axes.
    pub fn local(&self, vector: Vec3<Expr>) -> Vec3<Expr> {
        self.rotation.transpose() * vector
    }

    /// Its z axis.
    pub fn up(&self) -> Vec3<Expr> {
        self.rotation.column(2)
    }
}

fn add(description: &mut Description, measurement: Measurement) -> usize {
    description.sensors.push(Sensor { name: String::new(), measurement: Ok(measurement), cutoff: 0.0 });
    description.sensors.len() - 1
}

fn add_counter(description: &mut Description, sides: [ContactSide; 2]) -> usize {
    let fields = vec![ContactField::Found];
    let sensor = ContactSensor { sides, within: None, slots: 1, fields, reduction: Reduction::MinDistance };
    add(description, Measurement::Contact(sensor))
}

impl GroundSensors {
    fn new(description: &mut Description, part: ContactSide, trunk: usize) -> Self {
        Self {
            all: add_counter(description, [part, ContactSide::Any]),
            own: add_counter(description, [part, ContactSide::Subtree(trunk)]),
        }
    }

    fn contacts(&self, data: &Data<Expr>) -> Expr {
        data.sensors[self.all][0] - data.sensors[self.own][0]
    }
}

impl FootSensors {
    fn new(description: &mut Description, foot: &Foot, trunk: usize) -> Self {
        let of_geom = |&geom: &usize| GroundSensors::new(description, ContactSide::Geom(geom), trunk);
        let ground = foot.geoms.iter().map(of_geom).collect();
        Self { ground, force: foot.marker.site.map(|site| add(description, Measurement::Force { site })) }
    }

    fn read(&self, foot: &Foot, data: &Data<Expr>, trunk: usize) -> SensedFoot {
        let Moving { position, velocity, .. } = Moving::of(&foot.marker, data, trunk);
        let of_contacts = || sum(foot.geoms.iter().map(|&geom| data.geom_force[geom][2]));
        SensedFoot {
            position,
            velocity,
            is_down: sum(self.ground.iter().map(|sensors| sensors.contacts(data))).above(0.5),
            load: self.force.map_or_else(of_contacts, |sensor| data.sensors[sensor][2]).abs(),
        }
    }
}

impl Sensors {
    pub fn add_to(description: &mut Description, anatomy: &Anatomy) -> Self {
        let Anatomy { trunk, imu, ref feet, .. } = *anatomy;
        let mut between_feet = Vec::new();
        for (index, foot) in feet.iter().enumerate() {
            for &other in feet[..index].iter().flat_map(|earlier| &earlier.geoms) {
                let sides = foot.geoms.iter().map(|&geom| [geom, other].map(ContactSide::Geom));
                between_feet.extend(sides.map(|sides| add_counter(description, sides)));
            }
        }
        let quantity = FrameQuantity::LinearAcceleration;
        Self {
            acceleration: add(description, Measurement::Frame { quantity, object: imu.object(), reference: None }),
            trunk: GroundSensors::new(description, ContactSide::Body(trunk), trunk),
            feet: feet.iter().map(|foot| FootSensors::new(description, foot, trunk)).collect(),
            between_feet,
        }
    }

    pub fn read(&self, anatomy: &Anatomy, data: &Data<Expr>) -> Sensed {
        let imu = Moving::of(&anatomy.imu, data, anatomy.trunk);
        let feet = self.feet.iter().zip(&anatomy.feet);
        Sensed {
            imu,
            torso: Moving::of(&anatomy.torso, data, anatomy.trunk),
            acceleration: imu.local(Vec3(std::array::from_fn(|axis| data.sensors[self.acceleration][axis]))),
            feet: feet.map(|(sensors, foot)| sensors.read(foot, data, anatomy.trunk)).collect(),
            torques: data.actuator_force.clone(),
            trunk_is_down: self.trunk.contacts(data).above(0.5),
            feet_touch_each_other: sum(self.between_feet.iter().map(|&sensor| data.sensors[sensor][0])).above(0.5),
            has_collided: sum(anatomy.other_geoms.iter().map(|&geom| data.geom_touching[geom].0)).above(0.5),
        }
    }
}

impl Sensed {
    /// These readings with zeros for all that needs the dynamics. A program then need not hold the solver a second
    /// time, for the start of an episode.
    pub fn without_forces(mut self) -> Self {
        self.acceleration = Vec3::zero();
        self.torques.fill(0.0.into());
        self.feet.iter_mut().for_each(|foot| foot.is_down = false.into());
        self
    }
}
