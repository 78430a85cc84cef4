//! The parts of the reward and the observation that the travelling robots share.

use fdual_physics::State;
use fdual_scalar::{Expr, Mask};

use crate::error::EnvError;
use crate::options::Options;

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

    pub fn reward(&self, distance: Expr, step: &crate::simulated::Stepped) -> Expr {
        distance * (self.forward_reward_weight / step.duration) - step.effort * self.ctrl_cost_weight
    }
}

/// Pay for staying up.
pub(super) struct Health {
    reward: f64,
    terminates: bool,
    pub z_range: [f64; 2],
}

impl Health {
    pub fn new(options: &mut Options, reward: f64, z_range: [f64; 2]) -> Result<Self, EnvError> {
        Ok(Self {
            reward: options.number("healthy_reward", reward)?,
            terminates: options.flag("terminate_when_unhealthy", true)?,
            z_range: options.range("healthy_z_range", z_range)?,
        })
    }

    /// The whole reward, and whether the episode terminates.
    pub fn judge(&self, healthy: Mask<Expr>, other_rewards: Expr) -> (Expr, Mask<Expr>) {
        (other_rewards + healthy.0 * self.reward, !healthy & self.terminates.into())
    }
}

/// How many of the first positions are left out of the observation.
#[derive(Clone, Copy)]
pub(super) struct Hidden(usize);

impl Hidden {
    pub fn new(options: &mut Options, count: usize) -> Result<Self, EnvError> {
        Ok(Self(if options.flag("exclude_current_positions_from_observation", true)? { count } else { 0 }))
    }

    pub fn observe(self, state: &State<Expr>) -> Vec<Expr> {
        [&state.qpos[self.0..], &state.qvel].concat()
    }
}
