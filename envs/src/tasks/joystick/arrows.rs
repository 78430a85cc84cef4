//! The command as arrows above the robot.

use fdual_physics::{Mat3, State, Vec3};

use super::Joystick;
use super::commands::Command;
use crate::scene::{Scene, Solid};

const VELOCITY_COLOUR: [f64; 3] = [0.1, 0.7, 0.25];
const TURNING_COLOUR: [f64; 3] = [0.15, 0.4, 0.9];
/// The straight pieces of the arrow that shows the turn.
const ARC_PIECES: usize = 8;

/// A line through some points, with a head at the last. Its radius is at most `thickness`.
fn arrow(points: &[Vec3<f64>], thickness: f64, colour: [f64; 3]) -> Vec<Solid> {
    let &[.., before, tip] = points else { unreachable!("an arrow has two ends") };
    let length: f64 = points.array_windows().map(|&[from, to]| (to - from).length()).sum();
    let radius = thickness.min(length / 8.0).max(1e-6);
    let back = (before - tip) * (4.0 * radius / (before - tip).length().max(1e-9));
    let barbs = [1.0, -1.0].map(|side| [tip, tip + back + back.cross(Vec3::unit(2)) * (0.7 * side)]);
    let line = |[from, to]: [Vec3<f64>; 2]| Solid { colour: Some(colour), ..Solid::capsule(from.0, to.0, radius, 1) };
    points.array_windows().copied().chain(barbs).map(line).collect()
}

impl Joystick {
    /// Adds a straight arrow for the commanded velocity, and a curved one for the commanded turn.
    pub(super) fn draw_command(&self, scene: &mut Scene, physical: &State<f64>, command: Command<f64>) {
        let size = self.anatomy.height.sqrt();
        let imu = &self.anatomy.imu;
        let (origin, rotation) = self.robot.model.poses(physical)[imu.body];
        let ahead = (rotation * Mat3::from_quaternion(imu.orientation)).column(0);
        let heading = Mat3::about(Vec3::unit(2), ahead[1].atan2(ahead[0]));
        let moving = scene.solids.iter().filter(|solid| solid.part > 0);
        let top = moving.map(|solid| solid.position[2]).fold(origin[2], f64::max);
        let centre = Vec3([origin[0], origin[1], top + 0.25 * size]);

        let velocity = Vec3([command.forward, command.sideways, 0.0]) * (0.4 * size);
        let on_arc = |piece: usize| {
            let (sine, cosine) = (1.5 * command.turning * piece as f64 / ARC_PIECES as f64).sin_cos();
            Vec3([-cosine, -sine, 0.0]) * (0.2 * size)
        };
        let arc: Vec<Vec3<f64>> = (0..=ARC_PIECES).map(on_arc).collect();
        let arrows = [
            arrow(&[Vec3::zero(), velocity], 0.015 * size, VELOCITY_COLOUR),
            arrow(&arc, 0.012 * size, TURNING_COLOUR),
        ];
        scene.solids.extend(arrows.iter().flatten().map(|solid| solid.placed(centre, heading)));
    }
}
