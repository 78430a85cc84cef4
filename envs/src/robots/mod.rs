//! The built-in robots. But for the Go1, their dimensions and constants are those of the models in Gymnasium 1.4
//! (Farama Foundation, MIT licence).

mod ant;
mod arms;
mod carts;
mod cheetah;
mod go1;
mod humanoid;
mod legs;
mod swimmer;

pub(crate) use ant::ant;
pub(crate) use arms::{planar_arm, pushing_arm};
pub(crate) use carts::{cart_with_one_pole, cart_with_two_poles};
pub(crate) use cheetah::half_cheetah;
use fdual_physics::{Actuator, Description, Geom, Integrator, Joint, Options};
pub(crate) use go1::{go1_on_floor, go1_on_rough_ground};
pub(crate) use humanoid::{humanoid, lying_humanoid};
pub(crate) use legs::{hopper, walker};
pub(crate) use swimmer::swimmer;

const WORLD: usize = Description::WORLD;
const ORIGIN: [f64; 3] = [0.0; 3];
const X: [f64; 3] = [1.0, 0.0, 0.0];
const Y: [f64; 3] = [0.0, 1.0, 0.0];
const Z: [f64; 3] = [0.0, 0.0, 1.0];

/// A world with these fixed geoms.
fn world(integrator: Integrator, timestep: f64, geoms: impl Into<Vec<Geom>>) -> Description {
    let mut description =
        Description { options: Options { integrator, timestep, ..Options::default() }, ..Description::default() };
    description.bodies[WORLD].geoms = geoms.into();
    description
}

/// Collides with nothing.
fn ghost() -> Geom {
    Geom { contype: 0, conaffinity: 0, ..Geom::floor() }
}

fn degrees(range: [f64; 2]) -> Option<[f64; 2]> {
    Some(range.map(f64::to_radians))
}

/// The three joints that hold a torso in the xz plane. `height` is what the second reads in the pose as described.
fn planar_root(height: f64) -> Vec<Joint> {
    vec![Joint::slide(X), Joint { reference: height, ..Joint::slide(Z) }, Joint::hinge(Y)]
}

/// A motor with controls in ±1 on each joint after a planar root.
fn planar_motors(gears: &[f64]) -> Vec<Actuator> {
    gears.iter().zip(3..).map(|(&gear, joint)| Actuator::motor(joint, gear, 1.0)).collect()
}
