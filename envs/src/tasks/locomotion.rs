//! The parts of the reward and the observation that the travelling robots share.

use fdual_physics::State;
use fdual_scalar::{Expr, Mask, Scalar};

use crate::error::EnvError;
use crate::options::Options;
use crate::rules::RobotStep;
use crate::terms::{metric, reward_term};

/// Pay for speed, and charge for effort.
pub(super) struct Progress {
    forward_reward_weight: f64,
    ctrl_cost_weight: f64,
}

impl Progress {
    pub fn new(options: &mut Options, forward: f64, control: f64) -> Result<Self, EnvError> {
        let forward_reward_weight = options.number("forward_reward_weight", forward)?;
        Ok(Self { forward_reward_weight, ctrl_cost_weight: options.number("ctrl_cost_weight", control)? })
    }

    /// The reward for a step that has taken the robot this far along x.
    pub fn reward(&self, distance: Expr, step: &RobotStep) -> Expr {
        let forward = reward_term("reward_forward", distance * (self.forward_reward_weight / step.duration));
        let control = reward_term("reward_ctrl", -step.effort * self.ctrl_cost_weight);
        metric("x_velocity", distance / step.duration);
        forward + control
    }
}

/// Pay for staying up.
pub(super) struct Health {
    reward: f64,
    terminates: bool,
    z_range: [f64; 2],
}

impl Health {
    pub fn new(options: &mut Options, reward: f64, z_range: [f64; 2]) -> Result<Self, EnvError> {
        Ok(Self {
            reward: options.number("healthy_reward", reward)?,
            terminates: options.flag("terminate_when_unhealthy", true)?,
            z_range: options.range("healthy_z_range", z_range)?,
        })
    }

    pub fn reward(&self, healthy: Mask<Expr>) -> Expr {
        reward_term("reward_survive", healthy.0 * self.reward)
    }

    pub fn terminated(&self, healthy: Mask<Expr>) -> Mask<Expr> {
        !healthy & self.terminates.into()
    }

    /// Whether a height is within the healthy range.
    pub fn allows(&self, height: Expr) -> Mask<Expr> {
        let [low, high] = self.z_range;
        height.between(low, high)
    }
}

/// The first positions, where they are left out of the observation.
#[derive(Clone, Copy)]
pub(super) struct Excluded {
    positions: usize,
}

impl Excluded {
    pub fn new(options: &mut Options, count: usize) -> Result<Self, EnvError> {
        let excludes = options.flag("exclude_current_positions_from_observation", true)?;
        Ok(Self { positions: if excludes { count } else { 0 } })
    }

    /// The other positions, and all velocities.
    pub fn observe(self, state: &State<Expr>) -> Vec<Expr> {
        [&state.qpos[self.positions..], &state.qvel].concat()
    }
}
