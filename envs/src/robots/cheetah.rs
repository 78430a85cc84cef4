//! HalfCheetah: a level torso with a head and two sprung legs.

use std::f64::consts::FRAC_PI_2;

use fdual_physics::{Body, Description, Geom, Integrator, Joint, Shape, Softness, Surface, quaternion};

use super::{WORLD, Y, planar_motors, planar_root, world};

/// Positions are `[x, z]`.
struct Segment {
    name: &'static str,
    from_parent: [f64; 2],
    range: [f64; 2],
    stiffness: f64,
    centre: [f64; 2],
    pitch: f64,
    half_length: f64,
}

#[rustfmt::skip]
const LEGS: [[Segment; 3]; 2] = [
    [
        Segment { name: "bthigh", from_parent: [-0.5, 0.0], range: [-0.52, 1.05], stiffness: 240.0, centre: [0.1, -0.13], pitch: -3.8, half_length: 0.145 },
        Segment { name: "bshin", from_parent: [0.16, -0.25], range: [-0.785, 0.785], stiffness: 180.0, centre: [-0.14, -0.07], pitch: -2.03, half_length: 0.15 },
        Segment { name: "bfoot", from_parent: [-0.28, -0.14], range: [-0.4, 0.785], stiffness: 120.0, centre: [0.03, -0.097], pitch: -0.27, half_length: 0.094 },
    ],
    [
        Segment { name: "fthigh", from_parent: [0.5, 0.0], range: [-1.0, 0.7], stiffness: 180.0, centre: [-0.07, -0.12], pitch: 0.52, half_length: 0.133 },
        Segment { name: "fshin", from_parent: [-0.14, -0.24], range: [-1.2, 0.87], stiffness: 120.0, centre: [0.065, -0.09], pitch: -0.6, half_length: 0.106 },
        Segment { name: "ffoot", from_parent: [0.13, -0.18], range: [-0.5, 0.5], stiffness: 60.0, centre: [0.045, -0.07], pitch: -0.6, half_length: 0.07 },
    ],
];

pub(crate) fn half_cheetah() -> Description {
    let softness = |width| Softness { solimp: [0.0, 0.8, width, 0.5, 2.0], ..Softness::default() };
    let floor = Geom {
        surface: Surface { softness: softness(0.01), ..Surface::default().with_sliding_friction(0.4) },
        ..Geom::floor()
    };
    let capsule = |[x, z]: [f64; 2], pitch, half_length| Geom {
        shape: Shape::Capsule { radius: 0.046, half_length },
        position: [x, 0.0, z],
        orientation: quaternion(Y, pitch),
        conaffinity: 0,
        ..floor.clone()
    };

    let actuators = planar_motors(&[120.0, 90.0, 60.0, 120.0, 60.0, 30.0]);
    let mut robot =
        Description { total_mass: Some(14.0), actuators, ..world(Integrator::Euler, 0.01, [floor.clone()]) };
    let trunk_and_head = [capsule([0.0, 0.0], FRAC_PI_2, 0.5), capsule([0.6, 0.1], 0.87, 0.15)];
    let torso = robot.add(Body::new("torso", WORLD, [0.0, 0.0, 0.7]).with(planar_root(0.0), trunk_and_head));
    for leg in &LEGS {
        leg.iter().fold(torso, |parent, segment| {
            let joint = Joint {
                range: Some(segment.range),
                limit_softness: softness(0.03),
                armature: 0.1,
                stiffness: segment.stiffness,
                damping: segment.stiffness / 40.0,
                ..Joint::hinge(Y)
            };
            let [x, z] = segment.from_parent;
            let geom = capsule(segment.centre, segment.pitch, segment.half_length);
            robot.add(Body::new(segment.name, parent, [x, 0.0, z]).with([joint], [geom]))
        });
    }
    robot
}
