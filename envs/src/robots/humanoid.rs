//! The humanoid, standing and lying. The lying one is not the standing one turned: its joints keep their axes.

use fdual_physics::{Actuator, Body, Description, Geom, Integrator, Joint, Surface};

use super::{ORIGIN, WORLD, X, Y, Z, degrees, world};

/// Where each part is from its parent. Those of the legs are `[x, z]`.
struct Posture {
    torso_height: f64,
    head: [f64; 3],
    upper_waist: [f64; 2],
    lower_waist: [f64; 3],
    pelvis: [f64; 3],
    hip_height: f64,
    /// The direction in which the legs run.
    legs: [f64; 2],
    foot: [f64; 3],
    left_hip_flexion: f64,
}

pub(crate) fn humanoid() -> Description {
    describe(&Posture {
        torso_height: 1.4,
        head: [0.0, 0.0, 0.19],
        upper_waist: [-0.01, -0.12],
        lower_waist: [-0.01, 0.0, -0.26],
        pelvis: [0.0, 0.0, -0.165],
        hip_height: -0.04,
        legs: [0.0, -1.0],
        foot: [0.0, 0.0, -0.45],
        left_hip_flexion: -110.0,
    })
}

pub(crate) fn lying_humanoid() -> Description {
    describe(&Posture {
        torso_height: 0.105,
        head: [-0.15, 0.0, 0.0],
        upper_waist: [0.11, 0.0],
        lower_waist: [0.21, 0.0, 0.0],
        pelvis: [0.165, 0.0, 0.0],
        hip_height: 0.0,
        legs: [1.0, 0.0],
        foot: [0.35, 0.0, -0.1],
        left_hip_flexion: -120.0,
    })
}

fn skin() -> Geom {
    Geom { margin: 0.001, surface: Surface::frictionless(), ..Geom::floor() }
}

/// `height` places it in its body, and the range is in degrees.
fn hinge(axis: [f64; 3], height: f64, range: [f64; 2], [armature, damping, stiffness]: [f64; 3]) -> Joint {
    Joint { position: [0.0, 0.0, height], range: degrees(range), armature, damping, stiffness, ..Joint::hinge(axis) }
}

fn describe(posture: &Posture) -> Description {
    const TILT: [f64; 4] = [1.0, 0.0, -0.002, 0.0];
    let mut robot = world(Integrator::Rk4, 0.003, [Geom { surface: Surface::default(), ..skin() }]);
    let across = |[x, z]: [f64; 2], half: f64, radius| skin().capsule([x, -half, z], [x, half, z], radius);
    let chest =
        [across([0.0; 2], 0.07, 0.07), skin().sphere(posture.head, 0.09), across(posture.upper_waist, 0.06, 0.06)];
    let torso = robot.add(Body::new("torso", WORLD, [0.0, 0.0, posture.torso_height]).with([Joint::free()], chest));
    let spine = [hinge(Z, 0.065, [-45.0, 45.0], [0.02, 5.0, 20.0]), hinge(Y, 0.065, [-75.0, 30.0], [0.02, 5.0, 10.0])];
    let waist = Body::new("lwaist", torso, posture.lower_waist).with(spine, [across([0.0; 2], 0.06, 0.06)]);
    let waist = robot.add(Body { orientation: TILT, ..waist });
    let sway = [hinge(X, 0.1, [-35.0, 35.0], [0.02, 5.0, 10.0])];
    let pelvis = robot.add(Body {
        orientation: TILT,
        ..Body::new("pelvis", waist, posture.pelvis).with(sway, [across([-0.02, 0.0], 0.07, 0.09)])
    });
    [("right", -1.0), ("left", 1.0)].into_iter().for_each(|side| add_leg(&mut robot, pelvis, posture, side));
    [("right", -1.0), ("left", 1.0)].into_iter().for_each(|side| add_arm(&mut robot, torso, side));

    let leg = [100.0, 100.0, 300.0, 200.0];
    let joints = [2, 1].into_iter().chain(3..);
    let gears = [&[100.0; 3][..], &leg, &leg, &[25.0; 6]].concat();
    robot.actuators = joints.zip(gears).map(|(joint, gear)| Actuator::motor(joint, gear, 0.4)).collect();
    robot
}

/// `y` is 1 on the left and −1 on the right. The two legs differ a little.
fn add_leg(robot: &mut Description, pelvis: usize, posture: &Posture, (side, y): (&str, f64)) {
    let (flexion, hip_armature, knee_stiffness) =
        if y > 0.0 { (posture.left_hip_flexion, 0.01, 1.0) } else { (-110.0, 0.008, 0.0) };
    let down = |length: f64, inwards: f64| [posture.legs[0] * length, -y * inwards, posture.legs[1] * length];
    let hip = [
        hinge([-y, 0.0, 0.0], 0.0, [-25.0, 5.0], [0.01, 5.0, 10.0]),
        hinge([0.0, 0.0, -y], 0.0, [-60.0, 35.0], [0.01, 5.0, 10.0]),
        hinge(Y, 0.0, [flexion, 20.0], [hip_armature, 5.0, 20.0]),
    ];
    let knee = [hinge([0.0, -1.0, 0.0], 0.02, [-160.0, -2.0], [0.006, 1.0, knee_stiffness])];
    let thigh = Body::new(&format!("{side}_thigh"), pelvis, [0.0, 0.1 * y, posture.hip_height]);
    let thigh = robot.add(thigh.with(hip, [skin().capsule(ORIGIN, down(0.34, 0.01), 0.06)]));
    let shin = robot.add(
        Body::new(&format!("{side}_shin"), thigh, down(0.403, 0.01))
            .with(knee, [skin().capsule(ORIGIN, down(0.3, 0.0), 0.049)]),
    );
    robot.add(Body::new(&format!("{side}_foot"), shin, posture.foot).with([], [skin().sphere([0.0, 0.0, 0.1], 0.075)]));
}

fn add_arm(robot: &mut Description, torso: usize, (side, y): (&str, f64)) {
    let range = if y > 0.0 { [-60.0, 85.0] } else { [-85.0, 60.0] };
    let out = |l: f64| [l, y * l, -l];
    let up = |l: f64| [l, -y * l, l];
    let shoulder =
        [hinge([2.0, -y, 1.0], 0.0, range, [0.0068, 1.0, 1.0]), hinge([0.0, y, 1.0], 0.0, range, [0.0051, 1.0, 1.0])];
    let elbow = [hinge([0.0, -1.0, -y], 0.0, [-90.0, 50.0], [0.0028, 1.0, 0.0])];
    let upper = Body::new(&format!("{side}_upper_arm"), torso, [0.0, 0.17 * y, 0.06])
        .with(shoulder, [skin().capsule(ORIGIN, out(0.16), 0.04)]);
    let upper = robot.add(upper);
    let forearm = [skin().capsule(up(0.01), up(0.17), 0.031), skin().sphere(up(0.18), 0.04)];
    robot.add(Body::new(&format!("{side}_lower_arm"), upper, out(0.18)).with(elbow, forearm));
}
