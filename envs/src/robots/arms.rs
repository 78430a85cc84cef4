//! The arms of Reacher and Pusher, with the things that they reach for.

use fdual_physics::{Actuator, Body, Description, Geom, Integrator, Joint, Shape, Surface};

use super::{ORIGIN, WORLD, X, Y, Z, ghost, world};

pub(crate) fn planar_arm() -> Description {
    const ELBOW: [f64; 3] = [0.1, 0.0, 0.0];
    let actuators = vec![Actuator::motor(0, 200.0, 1.0), Actuator::motor(1, 200.0, 1.0)];
    let mut robot = Description { actuators, ..world(Integrator::Rk4, 0.01, [ghost()]) };
    let link = |body: Body, range| {
        body.with(
            [Joint { armature: 1.0, damping: 1.0, range, ..Joint::hinge(Z) }],
            [ghost().capsule(ORIGIN, ELBOW, 0.01)],
        )
    };
    let upper = robot.add(link(Body::new("body0", WORLD, [0.0, 0.0, 0.01]), None));
    let lower = robot.add(link(Body::new("body1", upper, ELBOW), Some([-3.0, 3.0])));
    robot.add(Body::new("fingertip", lower, [0.11, 0.0, 0.0]).with([], [ghost().sphere(ORIGIN, 0.01)]));
    let slides = [(X, 0.1), (Y, -0.1)].map(|(axis, reference)| Joint {
        reference,
        range: Some([-0.27, 0.27]),
        ..Joint::slide(axis)
    });
    robot.add(Body::new("target", WORLD, [0.1, -0.1, 0.01]).with(slides, [ghost().sphere(ORIGIN, 0.009)]));
    robot
}

#[expect(clippy::approx_constant, reason = "the model has this rounded limit")]
pub(crate) fn pushing_arm() -> Description {
    let solid = Geom { density: 300.0, margin: 0.002, surface: Surface::frictionless(), ..Geom::floor() };
    let shell = Geom { contype: 0, conaffinity: 0, ..solid.clone() };
    let mut robot = world(Integrator::Euler, 0.01, [Geom { position: [0.0, 0.5, -0.325], ..solid.clone() }]);
    (robot.options.gravity, robot.actuators) = (ORIGIN, (0..7).map(|joint| Actuator::motor(joint, 1.0, 2.0)).collect());

    let hinge =
        |axis, range, damping| vec![Joint { armature: 0.04, damping, range: Some(range), ..Joint::hinge(axis) }];
    let rod = |axis: [f64; 3], [from, to]: [f64; 2], radius| {
        vec![shell.capsule(axis.map(|a| a * from), axis.map(|a| a * to), radius)]
    };
    let eyes = [-0.06, 0.06].map(|x| [shell.sphere([x, 0.05, 0.2], 0.05), shell.sphere([x, 0.09, 0.2], 0.03)]).concat();
    let finger = |y: f64| solid.capsule([0.0, y, 0.0], [0.1, y, 0.0], 0.02);
    let hand = vec![solid.capsule([0.0, -0.1, 0.0], [0.0, 0.1, 0.0], 0.02), finger(-0.1), finger(0.1)];
    // Each body's name, how far along x it is from the one before, its joint and its geoms.
    let chain = [
        ("shoulder_pan", 0.0, hinge(Z, [-2.2854, 1.714602], 1.0), [eyes, rod(Z, [-0.4, 0.2], 0.1)].concat()),
        ("shoulder_lift", 0.1, hinge(Y, [-0.5236, 1.3963], 1.0), rod(Y, [-0.1, 0.1], 0.1)),
        ("upper_arm_roll", 0.0, hinge(X, [-1.5, 1.7], 0.1), rod(X, [-0.1, 0.1], 0.02)),
        ("upper_arm", 0.0, vec![], rod(X, [0.0, 0.4], 0.06)),
        ("elbow_flex", 0.4, hinge(Y, [-2.3213, 0.0], 0.1), rod(Y, [-0.02, 0.02], 0.06)),
        ("forearm_roll", 0.0, hinge(X, [-1.5, 1.5], 0.1), rod(X, [-0.1, 0.1], 0.02)),
        ("forearm", 0.0, vec![], rod(X, [0.0, 0.291], 0.05)),
        ("wrist_flex", 0.321, hinge(Y, [-1.094, 0.0], 0.1), rod(Y, [-0.02, 0.02], 0.01)),
        ("wrist_roll", 0.0, hinge(X, [-1.5, 1.5], 0.1), hand),
        ("tips_arm", 0.0, vec![], [-0.1, 0.1].map(|y| shell.sphere([0.1, y, 0.0], 0.01)).into()),
    ];
    chain.into_iter().fold(WORLD, |parent, (name, x, joints, geoms)| {
        robot.add(Body::new(name, parent, [x, if parent == WORLD { -0.6 } else { 0.0 }, 0.0]).with(joints, geoms))
    });

    let slides =
        [Y, X].map(|axis| Joint { armature: 0.04, damping: 0.5, range: Some([-10.3213, 10.3]), ..Joint::slide(axis) });
    let puck = |radius, half_length, density, contype| {
        [Geom { shape: Shape::Cylinder { radius, half_length }, density, contype, ..shell.clone() }]
    };
    robot.add(Body::new("object", WORLD, [0.45, -0.05, -0.275]).with(slides.clone(), puck(0.05, 0.05, 0.01, 1)));
    robot.add(Body::new("goal", WORLD, [0.45, -0.05, -0.323]).with(slides, puck(0.08, 0.001, 1e-5, 0)));
    robot
}
