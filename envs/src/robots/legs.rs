//! Hopper and Walker2d: an upright torso on one or two legs of the same build.

use fdual_physics::{Body, Description, Geom, Integrator, Joint, Shape, Softness, Surface, quaternion};

use super::{ORIGIN, WORLD, Y, degrees, planar_motors, planar_root, world};

struct Build {
    legs: usize,
    /// What all joints of the legs, and all geoms, have in common.
    joint: Joint,
    geom: Geom,
    gear: f64,
    /// How far ahead of the ankle the foot's centre is.
    foot_ahead: f64,
    foot_half_length: f64,
    foot_friction: f64,
}

pub(crate) fn hopper() -> Description {
    let softness = Softness { solimp: [0.8, 0.8, 0.01, 0.5, 2.0], ..Softness::default() };
    describe(&Build {
        legs: 1,
        joint: Joint { armature: 1.0, damping: 1.0, ..Joint::hinge([0.0, -1.0, 0.0]) },
        geom: Geom { margin: 0.001, surface: Surface { softness, ..Surface::frictionless() }, ..Geom::floor() },
        gear: 200.0,
        foot_ahead: 0.065,
        foot_half_length: 0.195,
        foot_friction: 2.0,
    })
}

pub(crate) fn walker() -> Description {
    describe(&Build {
        legs: 2,
        joint: Joint { armature: 0.01, damping: 0.1, ..Joint::hinge([0.0, -1.0, 0.0]) },
        geom: Geom { conaffinity: 0, surface: Surface::default().with_sliding_friction(0.7), ..Geom::floor() },
        gear: 100.0,
        foot_ahead: 0.1,
        foot_half_length: 0.1,
        foot_friction: 1.9,
    })
}

fn describe(build: &Build) -> Description {
    let hanging = |radius, half_length: f64| Geom {
        shape: Shape::Capsule { radius, half_length },
        position: [0.0, 0.0, -half_length],
        surface: build.geom.surface.with_sliding_friction(0.9),
        ..build.geom.clone()
    };
    let foot = Geom {
        position: [build.foot_ahead, 0.0, 0.0],
        orientation: quaternion(Y, -90f64.to_radians()),
        surface: build.geom.surface.with_sliding_friction(build.foot_friction),
        ..hanging(0.06, build.foot_half_length)
    };
    // Each part's name, its joint's drop from the joint above, that joint's range in degrees, and its geom.
    let leg = [
        ("thigh", 0.2, [-150.0, 0.0], hanging(0.05, 0.225)),
        ("leg", 0.45, [-150.0, 0.0], hanging(0.04, 0.25)),
        ("foot", 0.5, [-45.0, 45.0], foot),
    ];

    let floor = Geom { conaffinity: 1, surface: Surface { condim: 3, ..build.geom.surface }, ..build.geom.clone() };
    let mut robot = Description {
        actuators: planar_motors(&vec![build.gear; 3 * build.legs]),
        ..world(Integrator::Rk4, 0.002, [floor])
    };
    let trunk = Geom { position: ORIGIN, ..hanging(0.05, 0.2) };
    let torso = robot.add(Body::new("torso", WORLD, [0.0, 0.0, 1.25]).with(planar_root(1.25), [trunk]));
    for _ in 0..build.legs {
        leg.iter().fold(torso, |parent, (name, drop, range, geom)| {
            let joint = Joint { range: degrees(*range), ..build.joint.clone() };
            robot.add(Body::new(name, parent, [0.0, 0.0, -drop]).with([joint], [geom.clone()]))
        });
    }
    robot
}
