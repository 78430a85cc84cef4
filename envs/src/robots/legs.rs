//! Hopper and Walker2d: an upright torso on one or two legs of the same build.

use fdual_physics::{Body, Description, Geom, Integrator, Joint, Shape, Softness, quaternion};

use super::{Y, planar_motors, planar_root};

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
        geom: Geom { condim: 1, margin: 0.001, softness, ..Geom::floor() },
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
        geom: Geom { conaffinity: 0, friction: 0.7, ..Geom::floor() },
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
        friction: 0.9,
        ..build.geom.clone()
    };
    let foot = Geom {
        position: [build.foot_ahead, 0.0, 0.0],
        orientation: quaternion(Y, -90f64.to_radians()),
        friction: build.foot_friction,
        ..hanging(0.06, build.foot_half_length)
    };
    // Each part's name, its joint's drop from the joint above, that joint's range in degrees, and its geom.
    let leg = [
        ("thigh", 0.2, [-150.0, 0.0], hanging(0.05, 0.225)),
        ("leg", 0.45, [-150.0, 0.0], hanging(0.04, 0.25)),
        ("foot", 0.5, [-45.0, 45.0], foot),
    ];

    let motors = planar_motors(&vec![build.gear; 3 * build.legs]);
    let mut robot = Description { integrator: Integrator::Rk4, motors, ..Description::default() };
    robot.bodies[Description::WORLD].geoms.push(Geom { condim: 3, conaffinity: 1, ..build.geom.clone() });
    let torso = robot.add(Body {
        name: "torso".into(),
        position: [0.0, 0.0, 1.25],
        joints: planar_root(1.25),
        geoms: vec![Geom { position: [0.0; 3], ..hanging(0.05, 0.2) }],
        ..Body::default()
    });
    for _ in 0..build.legs {
        leg.iter().fold(torso, |parent, (name, drop, range, geom)| {
            let joints = vec![Joint { range: Some(range.map(f64::to_radians)), ..build.joint.clone() }];
            let (name, position) = (name.to_string(), [0.0, 0.0, -drop]);
            robot.add(Body { name, parent, position, joints, geoms: vec![geom.clone()], ..Body::default() })
        });
    }
    robot
}
