//! Swimmer: three rods in a row, in a thick fluid.

use fdual_physics::{Body, Description, Geom, Integrator, Joint};

use super::{ORIGIN, WORLD, X, Y, Z, degrees, ghost, planar_motors, world};

pub(crate) fn swimmer() -> Description {
    let mut robot = world(Integrator::Rk4, 0.01, [Geom { position: [0.0, 0.0, -0.1], ..ghost() }]);
    (robot.options.density, robot.options.viscosity, robot.actuators) = (4000.0, 0.1, planar_motors(&[150.0; 2]));
    let rod = |front: f64| [ghost().capsule([front, 0.0, 0.0], [front - 1.0, 0.0, 0.0], 0.1)];
    let geared = |joint| Joint { armature: 0.1, ..joint };
    let bend = [Joint { range: degrees([-100.0, 100.0]), ..geared(Joint::hinge(Z)) }];
    let root = [Joint::slide(X), Joint::slide(Y), Joint::hinge(Z)].map(geared);
    let torso = robot.add(Body::new("torso", WORLD, ORIGIN).with(root, rod(1.5)));
    let middle = robot.add(Body::new("mid", torso, [0.5, 0.0, 0.0]).with(bend.clone(), rod(0.0)));
    robot.add(Body::new("back", middle, [-1.0, 0.0, 0.0]).with(bend, rod(0.0)));
    robot
}
