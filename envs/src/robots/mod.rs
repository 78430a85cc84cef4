//! The built-in robots. Their dimensions and constants are those of the models in Gymnasium 1.4 (Farama Foundation,
//! MIT licence).

mod cheetah;
mod legs;

pub(crate) use cheetah::half_cheetah;
use fdual_physics::{Joint, Motor};
pub(crate) use legs::{hopper, walker};

const X: [f64; 3] = [1.0, 0.0, 0.0];
const Y: [f64; 3] = [0.0, 1.0, 0.0];
const Z: [f64; 3] = [0.0, 0.0, 1.0];

/// The three joints that hold a torso in the xz plane. `height` is what the second reads in the pose as described.
fn planar_root(height: f64) -> Vec<Joint> {
    vec![Joint::slide(X), Joint { reference: height, ..Joint::slide(Z) }, Joint::hinge(Y)]
}

/// A motor with controls in ±1 on each joint after the planar root.
fn planar_motors(gears: &[f64]) -> Vec<Motor> {
    gears.iter().zip(3..).map(|(&gear, joint)| Motor { joint, gear, control_range: [-1.0, 1.0] }).collect()
}
