use std::f64::consts::{PI, TAU};

use fdual_scalar::{Expr, Random, Scalar};

use super::Built;
use crate::options::Options;
use crate::{BoxSpace, Outcome, Scene, Solid, Task};

const MAX_SPEED: f64 = 8.0;
const MAX_TORQUE: f64 = 2.0;
const TIMESTEP: f64 = 0.05;

/// Swing a rod of unit mass and length upright. The state is its angle from upright and its speed.
struct Pendulum {
    gravity: f64,
    max_episode_steps: u32,
}

pub(crate) fn pendulum(options: &mut Options) -> Built {
    Ok(Box::new(Pendulum { gravity: options.number("g", 10.0)?, max_episode_steps: options.time_limit(200)? }))
}

impl Task for Pendulum {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::new([[-1.0, 1.0], [-1.0, 1.0], [-MAX_SPEED, MAX_SPEED]])
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[-MAX_TORQUE, MAX_TORQUE]])
    }

    fn max_episode_steps(&self) -> u32 {
        self.max_episode_steps
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        vec![random.uniform(-PI, PI), random.uniform(-1.0, 1.0)]
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        let (sine, cosine) = state[0].sin_cos();
        vec![cosine.clip(-1.0, 1.0), sine.clip(-1.0, 1.0), state[1]]
    }

    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        let angle = state[0];
        let speed = state[1];
        let torque = action[0].clip(-MAX_TORQUE, MAX_TORQUE);
        let tilt = angle - (angle / TAU + 0.5).floor() * TAU;
        let reward = -(tilt.square() + speed.square() * 0.1 + torque.square() * 0.001);
        let acceleration = angle.sin_cos().0 * (1.5 * self.gravity) + torque * 3.0;
        let speed = (speed + acceleration * TIMESTEP).clip(-MAX_SPEED, MAX_SPEED);
        Outcome { state: vec![angle + speed * TIMESTEP, speed], reward, terminated: false.into() }
    }

    fn scene(&self, state: &[f64]) -> Option<Scene> {
        let (sine, cosine) = state[0].sin_cos();
        let solids = vec![
            Solid::capsule([0.0, -0.12, 0.0], [0.0, 0.12, 0.0], 0.04, 0),
            Solid::capsule([0.0; 3], [-sine, 0.0, cosine], 0.08, 1),
        ];
        Some(Scene { solids, travels: false, seconds: TIMESTEP })
    }
}
