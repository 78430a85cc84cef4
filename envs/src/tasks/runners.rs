//! Planar robots that go forwards. Their first position is x.

use fdual_physics::{Description, State};
use fdual_scalar::{Expr, Mask, Random, Scalar};

use super::Built;
use super::locomotion::{Health, Hidden, Progress};
use crate::options::Options;
use crate::robots;
use crate::simulated::{ResetNoise, Robot, Rules, Stepped};

const MAX_OBSERVED_SPEED: f64 = 10.0;

struct Runner {
    progress: Progress,
    noise: ResetNoise,
    hidden: Hidden,
    balance: Option<Balance>,
}

/// For a robot that can fall. Its second and third positions are its height and its pitch.
struct Balance {
    health: Health,
    angle_range: [f64; 2],
    /// Bounds the whole state but x and the height.
    state_range: [f64; 2],
}

pub(crate) fn hopper(options: &mut Options) -> Built {
    let balance = Balance {
        health: Health::new(options, 1.0, [0.7, f64::INFINITY])?,
        angle_range: options.range("healthy_angle_range", [-0.2, 0.2])?,
        state_range: options.range("healthy_state_range", [-100.0, 100.0])?,
    };
    upright(options, robots::hopper, balance)
}

pub(crate) fn walker(options: &mut Options) -> Built {
    let (health, angle_range) =
        (Health::new(options, 1.0, [0.8, 2.0])?, options.range("healthy_angle_range", [-1.0, 1.0])?);
    upright(options, robots::walker, Balance { health, angle_range, state_range: [f64::NEG_INFINITY, f64::INFINITY] })
}

fn upright(options: &mut Options, built_in: fn() -> Description, balance: Balance) -> Built {
    let robot = Robot::new(options, built_in, 4, 1000)?;
    robot.require_joints(3)?;
    let (progress, noise) = (Progress::new(options, 1.0, 1e-3)?, ResetNoise::uniform(options, 5e-3)?);
    robot.with_rules(Runner { progress, noise, hidden: Hidden::new(options, 1)?, balance: Some(balance) })
}

pub(crate) fn half_cheetah(options: &mut Options) -> Built {
    let (progress, noise) = (Progress::new(options, 1.0, 0.1)?, ResetNoise::with_normal_velocities(options, 0.1)?);
    let rules = Runner { progress, noise, hidden: Hidden::new(options, 1)?, balance: None };
    Robot::new(options, robots::half_cheetah, 5, 1000)?.with_rules(rules)
}

pub(crate) fn swimmer(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::swimmer, 4, 1000)?;
    robot.require_joints(2)?;
    let (progress, noise) = (Progress::new(options, 1.0, 1e-4)?, ResetNoise::uniform(options, 0.1)?);
    robot.with_rules(Runner { progress, noise, hidden: Hidden::new(options, 2)?, balance: None })
}

impl Rules for Runner {
    const TRAVELS: bool = true;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.noise.apply(rest, random)
    }

    fn observe(&self, state: &State<Expr>, _: &[Expr]) -> Vec<Expr> {
        let limit = if self.balance.is_some() { MAX_OBSERVED_SPEED } else { f64::INFINITY };
        let qvel = state.qvel.iter().map(|speed| speed.clip(-limit, limit)).collect();
        self.hidden.observe(&State { qvel, ..state.clone() })
    }

    fn judge(&self, step: &Stepped) -> (Expr, Mask<Expr>) {
        let State { qpos, qvel } = step.after;
        let reward = self.progress.reward(qpos[0] - step.before.qpos[0], step);
        let Some(Balance { health, angle_range, state_range }) = &self.balance else { return (reward, false.into()) };
        let within = |value: Expr, [low, high]: [f64; 2]| value.between(low, high);
        let upright = within(qpos[1], health.z_range) & within(qpos[2], *angle_range);
        health.judge(
            qpos[2..].iter().chain(qvel).fold(upright, |healthy, &value| healthy & within(value, *state_range)),
            reward,
        )
    }
}
