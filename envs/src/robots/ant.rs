//! Ant: a ball with a leg at each diagonal.

use fdual_physics::{Actuator, Body, Description, Geom, Integrator, Joint};

use super::{ORIGIN, WORLD, Z, degrees, world};

pub(crate) fn ant() -> Description {
    let floor = Geom { margin: 0.01, ..Geom::floor() };
    let skin = Geom { conaffinity: 0, density: 5.0, ..floor.clone() };
    // The last leg's motors come first.
    let actuators = [7, 8, 1, 2, 3, 4, 5, 6].map(|joint| Actuator::motor(joint, 150.0, 1.0)).into();
    let mut robot = Description { actuators, ..world(Integrator::Rk4, 0.01, [floor]) };
    let torso =
        robot.add(Body::new("torso", WORLD, [0.0, 0.0, 0.75]).with([Joint::free()], [skin.sphere(ORIGIN, 0.25)]));
    let legs = [
        ("front_left_leg", 1.0, 1.0),
        ("front_right_leg", -1.0, 1.0),
        ("back_leg", -1.0, -1.0),
        ("right_back_leg", 1.0, -1.0),
    ];
    for (number, (name, x, y)) in (1..).zip(legs) {
        let out = |length: f64| [x * length, y * length, 0.0];
        let segment = |length| [skin.capsule(ORIGIN, out(length), 0.08)];
        let hinge = |axis, range| [Joint { armature: 1.0, damping: 1.0, range: degrees(range), ..Joint::hinge(axis) }];
        let ankle = hinge([-x * y, 1.0, 0.0], if x > 0.0 { [30.0, 70.0] } else { [-70.0, -30.0] });
        let stub = robot.add(Body::new(name, torso, ORIGIN).with([], segment(0.2)));
        let thigh =
            robot.add(Body::new(&format!("aux_{number}"), stub, out(0.2)).with(hinge(Z, [-30.0, 30.0]), segment(0.2)));
        robot.add(Body::new("", thigh, out(0.2)).with(ankle, segment(0.4)));
    }
    robot
}
