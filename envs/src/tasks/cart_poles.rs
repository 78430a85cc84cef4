//! Balance one pole, or two in a chain, on a cart.

use fdual_physics::{Derived, State};
use fdual_scalar::{Expr, Mask, Random, Scalar};

use super::Built;
use crate::options::Options;
use crate::robots;
use crate::simulated::{ResetNoise, Robot, Rules, Stepped};

struct OnePole(ResetNoise);

/// Its memo is the force of the rail's ends on the cart.
struct TwoPoles {
    noise: ResetNoise,
    healthy_reward: f64,
}

pub(crate) fn inverted_pendulum(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::cart_with_one_pole, 2, 1000)?;
    robot.require_joints(2)?;
    robot.with_rules(OnePole(ResetNoise::uniform(options, 0.01)?))
}

pub(crate) fn inverted_double_pendulum(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::cart_with_two_poles, 5, 1000)?;
    robot.require_joints(3)?;
    robot.require(robot.description.bodies.iter().any(|body| !body.sites.is_empty()), "a site at its tip")?;
    let noise = ResetNoise::with_normal_velocities(options, 0.1)?;
    robot.with_rules(TwoPoles { noise, healthy_reward: options.number("healthy_reward", 10.0)? })
}

impl Rules for OnePole {
    const TRAVELS: bool = false;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.0.apply(rest, random)
    }

    fn observe(&self, state: &State<Expr>, _: &[Expr]) -> Vec<Expr> {
        [&state.qpos[..], &state.qvel].concat()
    }

    fn judge(&self, step: &Stepped) -> (Expr, Mask<Expr>) {
        let fallen = step.after.qpos[1].abs().above(0.2);
        ((!fallen).0, fallen)
    }
}

impl Rules for TwoPoles {
    const TRAVELS: bool = false;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.noise.apply(rest, random)
    }

    fn remember(&self, derived: &Derived<Expr>, _: [Expr; 3]) -> Vec<Expr> {
        vec![derived.qfrc_constraint[0]]
    }

    fn observe(&self, state: &State<Expr>, memo: &[Expr]) -> Vec<Expr> {
        let (sines, cosines) = state.qpos[1..].iter().map(|angle| angle.sin_cos()).unzip();
        let clipped = state.qvel.iter().chain(memo).map(|value| value.clip(-10.0, 10.0)).collect();
        [vec![state.qpos[0]], sines, cosines, clipped].concat()
    }

    fn judge(&self, step: &Stepped) -> (Expr, Mask<Expr>) {
        let ([x, _, height], qvel) = (step.derived.site_xpos[0], &step.after.qvel);
        let (standing, distance) = (height.above(1.0), x.square() * 0.01 + (height - 2.0).square());
        (standing.0 * self.healthy_reward - distance - qvel[1].square() * 1e-3 - qvel[2].square() * 5e-3, !standing)
    }
}
