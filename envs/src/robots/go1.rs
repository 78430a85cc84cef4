//! Unitree's Go1, of which only the feet collide. Its dimensions are those of MuJoCo Menagerie's model (Unitree
//! Robotics, BSD 3-clause licence), and its servos, friction and grounds those of MuJoCo Playground (Google DeepMind,
//! Apache 2.0 licence).

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use fdual_physics::{
    Actuator, Body, Description, Geom, HeightField, Inertial, Integrator, Joint, Keyframe, Shape, Site, Softness,
    Surface, quaternion,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::{ORIGIN, WORLD, X, Y, ghost, world};

/// The length of a thigh, and of a calf.
const SEGMENT: f64 = 0.213;
const FOOT_RADIUS: f64 = 0.023;
const SERVO_GAIN: f64 = 35.0;

/// One of the three links of the front right leg. The other legs mirror it.
struct Link {
    name: &'static str,
    position: [f64; 3],
    axis: [f64; 3],
    range: [f64; 2],
    friction_loss: f64,
    greatest_torque: f64,
    /// The joint's angle when the robot stands.
    angle: f64,
    inertial: Inertial,
}

const fn inertial(mass: f64, position: [f64; 3], orientation: [f64; 4], [xx, yy, zz]: [f64; 3]) -> Inertial {
    Inertial { mass, position, orientation, tensor: [xx, yy, zz, 0.0, 0.0, 0.0] }
}

const TRUNK: Inertial = inertial(
    5.204,
    [0.0223, 0.002, -0.0005],
    [-0.00342088, 0.705204, 0.000106698, 0.708996],
    [0.0716565, 0.0630105, 0.0168101],
);

const HIP: Link = Link {
    name: "hip",
    position: [0.1881, -0.04675, 0.0],
    axis: X,
    range: [-0.863, 0.863],
    friction_loss: 0.3,
    greatest_torque: 23.7,
    angle: 0.1,
    inertial: inertial(
        0.68,
        [-0.0049166, 0.00762615, -8.865e-05],
        [0.507341, 0.514169, 0.495027, 0.482891],
        [0.000734064, 0.000468438, 0.000398719],
    ),
};

const THIGH: Link = Link {
    name: "thigh",
    position: [0.0, -0.08, 0.0],
    axis: Y,
    range: [-0.686, 4.501],
    friction_loss: 0.3,
    greatest_torque: 23.7,
    angle: 0.9,
    inertial: inertial(
        1.009,
        [-0.00304722, 0.019315, -0.0305004],
        [0.65243, -0.0272313, 0.0775126, 0.753383],
        [0.00478717, 0.00460903, 0.000709268],
    ),
};

const CALF: Link = Link {
    name: "calf",
    position: [0.0, 0.0, -SEGMENT],
    axis: Y,
    range: [-2.818, -0.888],
    friction_loss: 1.0,
    greatest_torque: 35.55,
    angle: -1.8,
    inertial: inertial(
        0.195862,
        [0.00429862, 0.000976676, -0.146197],
        [0.691246, 0.00357467, 0.00511118, 0.722592],
        [0.00149767, 0.00148468, 3.58427e-05],
    ),
};

impl Link {
    /// This link with x and y multiplied by these signs.
    fn mirrored(self, [sign_x, sign_y]: [f64; 2]) -> Self {
        let mirror = |[x, y, z]: [f64; 3]| [x * sign_x, y * sign_y, z];
        let [w, x, y, z] = self.inertial.orientation;
        let orientation = [w, x * sign_y, y * sign_x, z * sign_x * sign_y];
        Self {
            position: mirror(self.position),
            angle: if self.axis == X { self.angle * sign_y } else { self.angle },
            inertial: Inertial { position: mirror(self.inertial.position), orientation, ..self.inertial },
            ..self
        }
    }

    /// Adds it to the robot, with its servo and its angle in the keyframe.
    fn attach(self, robot: &mut Description, leg: &str, parent: usize, geoms: impl Into<Vec<Geom>>) -> usize {
        let name = format!("{leg}_{}", self.name);
        let joint = Joint {
            name: format!("{name}_joint"),
            range: Some(self.range),
            armature: 0.005,
            damping: 0.5,
            friction_loss: self.friction_loss,
            ..Joint::hinge(self.axis)
        };
        let body = Body { inertial: Some(self.inertial), ..Body::new(&name, parent, self.position) };
        robot.actuators.push(Actuator {
            name,
            gain: SERVO_GAIN,
            bias: [0.0, -SERVO_GAIN, 0.0],
            control_range: self.range,
            force_range: [-self.greatest_torque, self.greatest_torque],
            ..Actuator::motor(robot.joints().count(), 1.0, 0.0)
        });
        robot.keyframes[0].qpos.push(self.angle);
        robot.add(body.with([joint], geoms))
    }
}

fn ground(shape: Shape, friction: f64) -> Geom {
    let surface = Surface::default().with_sliding_friction(friction);
    Geom { name: "floor".into(), shape, conaffinity: 0, priority: 1, surface, ..Geom::floor() }
}

pub(crate) fn go1_on_floor() -> Description {
    go1(ground(Shape::Plane, 0.6), 0.278)
}

/// The ground is a square of 20 m, on which each of 256 × 256 points has a random height of up to 5 cm.
pub(crate) fn go1_on_rough_ground() -> Description {
    const POINTS: usize = 256;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let heights = (0..POINTS * POINTS).map(|_| 0.05 * f64::from(random.next_u32()) / f64::from(u32::MAX));
    let field = HeightField { half_sizes: [10.0; 2], depth: 1.0, columns: POINTS, heights: heights.collect() };
    Description { height_fields: vec![Arc::new(field)], ..go1(ground(Shape::HeightField(0), 1.0), 0.35) }
}

fn go1(ground: Geom, start_height: f64) -> Description {
    let mut robot = world(Integrator::ExplicitEuler, 0.004, [ground]);
    let qpos = vec![0.0, 0.0, start_height, 1.0, 0.0, 0.0, 0.0];
    robot.keyframes.push(Keyframe { name: "home".into(), qpos, ..Keyframe::default() });

    let shell = Geom { shape: Shape::Box { half_sizes: [0.14, 0.085, 0.052] }, ..ghost() };
    let spine = ghost().capsule([-0.2, 0.0, 0.005], [0.24, 0.0, 0.005], 0.052);
    let imu = Site { name: "imu".into(), ..Site::at([-0.01592, -0.06659, -0.00617]) };
    let trunk = Body { inertial: Some(TRUNK), sites: vec![imu], ..Body::new("trunk", WORLD, [0.0, 0.0, 0.445]) };
    let trunk = robot.add(trunk.with([Joint::free()], [shell, spine]));

    for (leg, [sign_x, sign_y]) in [("FR", [1.0, 1.0]), ("FL", [1.0, -1.0]), ("RR", [-1.0, 1.0]), ("RL", [-1.0, -1.0])]
    {
        let motor = Geom {
            shape: Shape::Cylinder { radius: 0.046, half_length: 0.025 },
            position: [0.0, -0.045 * sign_y, 0.0],
            orientation: quaternion(X, FRAC_PI_2),
            ..ghost()
        };
        let end = [0.0, 0.0, -SEGMENT];
        let bone = |radius| ghost().capsule(ORIGIN, end, radius);
        let softness = Softness { solimp: [0.9, 0.95, FOOT_RADIUS, 0.5, 2.0], ..Softness::default() };
        let surface = Surface { softness, ..Surface::frictionless() };
        let foot = Geom { name: leg.into(), contype: 0, surface, ..Geom::floor().sphere(end, FOOT_RADIUS) };

        let hip = HIP.mirrored([sign_x, sign_y]).attach(&mut robot, leg, trunk, [motor]);
        let thigh = THIGH.mirrored([1.0, sign_y]).attach(&mut robot, leg, hip, [bone(0.021)]);
        let calf = CALF.attach(&mut robot, leg, thigh, [bone(0.011), foot]);
        robot.bodies[calf].sites.push(Site { name: leg.into(), ..Site::at(end) });
    }
    robot
}
