//! A cart on a rail, with poles on it.

use fdual_physics::{Actuator, Body, Description, Integrator, Joint};

use super::{ORIGIN, WORLD, X, Y, degrees, ghost, world};

/// The cart is body 1.
fn cart(timestep: f64, slider: Joint, motor: Actuator) -> Description {
    let along_x = |half: f64, radius| [ghost().capsule([half, 0.0, 0.0], [-half, 0.0, 0.0], radius)];
    let mut robot = Description { actuators: vec![motor], ..world(Integrator::Rk4, timestep, along_x(1.0, 0.02)) };
    robot.add(Body::new("cart", WORLD, ORIGIN).with([Joint { range: Some([-1.0, 1.0]), ..slider }], along_x(0.1, 0.1)));
    robot
}

pub(crate) fn cart_with_one_pole() -> Description {
    let mut robot = cart(0.02, Joint { damping: 1.0, ..Joint::slide(X) }, Actuator::motor(0, 100.0, 3.0));
    let hinge = Joint { damping: 1.0, range: degrees([-90.0, 90.0]), ..Joint::hinge(Y) };
    robot.add(Body::new("pole", 1, ORIGIN).with([hinge], [ghost().capsule(ORIGIN, [0.001, 0.0, 0.6], 0.049)]));
    robot
}

pub(crate) fn cart_with_two_poles() -> Description {
    const TIP: [f64; 3] = [0.0, 0.0, 0.6];
    let mut robot =
        cart(0.01, Joint { damping: 0.05, margin: 0.01, ..Joint::slide(X) }, Actuator::motor(0, 500.0, 1.0));
    robot.options.gravity[0] = 1e-5;
    let pole =
        |body: Body| body.with([Joint { damping: 0.05, ..Joint::hinge(Y) }], [ghost().capsule(ORIGIN, TIP, 0.045)]);
    let lower = robot.add(pole(Body::new("pole", 1, ORIGIN)));
    robot.add(Body { sites: vec![fdual_physics::Site::at(TIP)], ..pole(Body::new("pole2", lower, TIP)) });
    robot
}
