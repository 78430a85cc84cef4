//! Balance one pole, or two in a chain, on a cart.

use fdual_physics::{Derived, State};
use fdual_scalar::{Expr, Mask, Random, Scalar};

use super::Built;
use crate::options::Options;
use crate::robot::Robot;
use crate::robots;
use crate::rules::{ResetNoise, RobotStep, Rules};
use crate::terms::reward_term;

struct OnePole(ResetNoise);

/// The rules of InvertedDoublePendulum-v5. Its one reading is the force of the rail's ends on the cart.
struct TwoPoles {
    noise: ResetNoise,
    healthy_reward: f64,
}

pub(crate) fn inverted_pendulum(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::cart_with_one_pole, 2, 1000)?;
    robot.require_joints(2)?;
    robot.with_rules(OnePole(ResetNoise::uniform(options.reset_noise_scale(0.01)?)))
}

pub(crate) fn inverted_double_pendulum(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::cart_with_two_poles, 5, 1000)?;
    robot.require_joints(3)?;
    robot.require(robot.description.bodies.iter().any(|body| !body.sites.is_empty()), "a site at its tip")?;
    let noise = ResetNoise::with_normal_velocities(options.reset_noise_scale(0.1)?);
    robot.with_rules(TwoPoles { noise, healthy_reward: options.number("healthy_reward", 10.0)? })
}

impl Rules for OnePole {
    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.0.apply(rest, random)
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        reward_term("reward_survive", (!self.terminated(step)).0)
    }

    fn terminated(&self, step: &RobotStep) -> Mask<Expr> {
        step.after.qpos[1].abs().above(0.2)
    }
}

/// Whether the tip of two poles is high enough.
fn is_standing(step: &RobotStep) -> Mask<Expr> {
    let [_, _, height] = step.derived.site_xpos[0];
    height.above(1.0)
}

impl Rules for TwoPoles {
    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.noise.apply(rest, random)
    }

    fn readings(&self, derived: &Derived<Expr>, _: [Expr; 3]) -> Vec<Expr> {
        vec![derived.qfrc_constraint[0]]
    }

    fn observe(&self, state: &State<Expr>, readings: &[Expr]) -> Vec<Expr> {
        let (sines, cosines) = state.qpos[1..].iter().map(|angle| angle.sin_cos()).unzip();
        let clipped = state.qvel.iter().chain(readings).map(|value| value.clip(-10.0, 10.0)).collect();
        [vec![state.qpos[0]], sines, cosines, clipped].concat()
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        let [x, _, height] = step.derived.site_xpos[0];
        let distance = x.square() * 0.01 + (height - 2.0).square();
        reward_term("reward_survive", is_standing(step).0 * self.healthy_reward)
            + reward_term("distance_penalty", -distance)
            + reward_term("velocity_penalty", -step.after.qvel[1].square() * 1e-3)
            + reward_term("velocity_penalty", -step.after.qvel[2].square() * 5e-3)
    }

    fn terminated(&self, step: &RobotStep) -> Mask<Expr> {
        !is_standing(step)
    }
}
