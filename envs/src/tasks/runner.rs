use fdual_physics::{Description, Model, State};
use fdual_scalar::{Expr, Mask, Random, Scalar, sum};

use crate::{BoxSpace, Outcome, Task, robots};

const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// Run a planar robot forwards. The state is `qpos` then `qvel`, and `qpos` starts with x, height and pitch.
pub(crate) struct Runner {
    model: Model,
    frame_skip: usize,
    ctrl_cost_weight: f64,
    healthy_reward: f64,
    healthy_z_range: [f64; 2],
    healthy_angle_range: [f64; 2],
    /// Bounds the whole state but x and the height.
    healthy_state_range: [f64; 2],
    reset_noise_scale: f64,
    /// Else the velocities' noise is uniform, as the positions' is.
    normal_velocity_noise: bool,
    /// Observed velocities are clipped to this size.
    max_observed_speed: f64,
}

impl Runner {
    pub fn hopper() -> Self {
        Self {
            healthy_z_range: [0.7, f64::INFINITY],
            healthy_angle_range: [-0.2, 0.2],
            healthy_state_range: [-100.0, 100.0],
            ..Self::upright(&robots::hopper())
        }
    }

    pub fn walker() -> Self {
        Self { healthy_z_range: [0.8, 2.0], healthy_angle_range: [-1.0, 1.0], ..Self::upright(&robots::walker()) }
    }

    pub fn half_cheetah() -> Self {
        Self {
            frame_skip: 5,
            ctrl_cost_weight: 0.1,
            healthy_reward: 0.0,
            reset_noise_scale: 0.1,
            normal_velocity_noise: true,
            max_observed_speed: f64::INFINITY,
            ..Self::upright(&robots::half_cheetah())
        }
    }

    fn upright(robot: &Description) -> Self {
        Self {
            model: Model::new(robot).expect("the built-in robots are valid"),
            frame_skip: 4,
            ctrl_cost_weight: 1e-3,
            healthy_reward: 1.0,
            healthy_z_range: ANY,
            healthy_angle_range: ANY,
            healthy_state_range: ANY,
            reset_noise_scale: 5e-3,
            normal_velocity_noise: false,
            max_observed_speed: 10.0,
        }
    }

    fn healthy(&self, state: &[Expr]) -> Mask<Expr> {
        let within = |value: Expr, [low, high]: [f64; 2]| value.between(low, high);
        let upright = within(state[1], self.healthy_z_range) & within(state[2], self.healthy_angle_range);
        state[2..].iter().fold(upright, |healthy, &value| healthy & within(value, self.healthy_state_range))
    }
}

impl Task for Runner {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.state_size() - 1)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new(self.model.control_ranges())
    }

    fn max_episode_steps(&self) -> u32 {
        1000
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        let (rest, scale) = (self.model.rest_state::<Expr>(), self.reset_noise_scale);
        let mut state: Vec<Expr> = rest.qpos.iter().map(|&position| position + random.uniform(-scale, scale)).collect();
        for _ in &rest.qvel {
            state.push(if self.normal_velocity_noise {
                random.normal() * scale
            } else {
                random.uniform(-scale, scale)
            });
        }
        state
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        let (qpos, qvel) = state.split_at(state.len() / 2);
        let speeds = qvel.iter().map(|speed| speed.clip(-self.max_observed_speed, self.max_observed_speed));
        qpos[1..].iter().copied().chain(speeds).collect()
    }

    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        let (qpos, qvel) = state.split_at(state.len() / 2);
        // Far from the origin float32 would lose the distance covered, so each step starts from x = 0.
        let start = State { qpos: [&[0.0.into()], &qpos[1..]].concat(), qvel: qvel.to_vec() };
        let mut end = self.model.step(&start, action, self.frame_skip);
        let speed = end.qpos[0] / (self.model.timestep() * self.frame_skip as f64);
        end.qpos[0] += qpos[0];

        let state = [end.qpos, end.qvel].concat();
        let healthy = self.healthy(&state);
        let effort = sum(action.iter().map(|control| control.square()));
        let reward = speed + healthy.0 * self.healthy_reward - effort * self.ctrl_cost_weight;
        Outcome { state, reward, terminated: !healthy }
    }
}
