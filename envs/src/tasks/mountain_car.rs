use fdual_scalar::{Expr, Random, Scalar};

use super::Built;
use crate::options::Options;
use crate::{BoxSpace, Outcome, Scene, Solid, Task};

const LEFT_WALL: f64 = -1.2;
const RIGHT_WALL: f64 = 0.6;
const GOAL: f64 = 0.45;
const MAX_SPEED: f64 = 0.07;
const POWER: f64 = 0.0015;

/// Rock a weak car out of a valley. The state is its position and speed.
struct MountainCar {
    goal_velocity: f64,
    max_episode_steps: u32,
}

pub(crate) fn mountain_car(options: &mut Options) -> Built {
    Ok(Box::new(MountainCar {
        goal_velocity: options.number("goal_velocity", 0.0)?,
        max_episode_steps: options.time_limit(999)?,
    }))
}

impl Task for MountainCar {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::new([[LEFT_WALL, RIGHT_WALL], [-MAX_SPEED, MAX_SPEED]])
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[-1.0, 1.0]])
    }

    fn max_episode_steps(&self) -> u32 {
        self.max_episode_steps
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        vec![random.uniform(-0.6, -0.4), 0.0.into()]
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }

    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        let slope = (state[0] * 3.0).sin_cos().1;
        let speed = (state[1] + action[0].clip(-1.0, 1.0) * POWER - slope * 0.0025).clip(-MAX_SPEED, MAX_SPEED);
        let position = (state[0] + speed).clip(LEFT_WALL, RIGHT_WALL);
        let speed = position.above(LEFT_WALL).select(speed, speed.max(0.0));
        let terminated = !(position.below(GOAL) | speed.below(self.goal_velocity));
        let reward = terminated.select(100.0, 0.0) - action[0].square() * 0.1;
        Outcome { state: vec![position, speed], reward, terminated }
    }

    fn scene(&self, state: &[f64]) -> Option<Scene> {
        const PIECES: u32 = 30;
        let above_track = |x: f64, height: f64| [x, 0.0, (3.0 * x).sin() / 4.0 + height];
        let joint =
            |piece| above_track(LEFT_WALL + (RIGHT_WALL - LEFT_WALL) * f64::from(piece) / f64::from(PIECES), 0.0);
        let mut solids: Vec<Solid> =
            (0..PIECES).map(|piece| Solid::capsule(joint(piece), joint(piece + 1), 0.015, 0)).collect();
        solids.push(Solid::capsule(above_track(GOAL, 0.0), above_track(GOAL, 0.2), 0.01, 2));
        solids.push(Solid::sphere(above_track(state[0], 0.07), 0.05, 1));
        Some(Scene { solids, travels: false, seconds: 1.0 / 30.0 })
    }
}
