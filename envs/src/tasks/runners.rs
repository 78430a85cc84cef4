//! Planar robots that go forwards. Their first position is x.

use fdual_physics::{Description, State};
use fdual_scalar::{Expr, Mask, Random, Scalar};

use super::Built;
use super::locomotion::{Excluded, Health, Progress};
use crate::options::Options;
use crate::robot::Robot;
use crate::robots;
use crate::rules::{ResetNoise, RobotStep, Rules};

const MAX_OBSERVED_SPEED: f64 = 10.0;

struct Runner {
    progress: Progress,
    noise: ResetNoise,
    excluded: Excluded,
    balance: Option<Balance>,
}

/// What keeps a robot that can fall healthy. Its second and third positions are its height and its pitch.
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
    let health = Health::new(options, 1.0, [0.8, 2.0])?;
    let angle_range = options.range("healthy_angle_range", [-1.0, 1.0])?;
    upright(options, robots::walker, Balance { health, angle_range, state_range: [f64::NEG_INFINITY, f64::INFINITY] })
}

fn upright(options: &mut Options, built_in: fn() -> Description, balance: Balance) -> Built {
    let robot = Robot::new(options, built_in, 4, 1000)?;
    robot.require_joints(3)?;
    let progress = Progress::new(options, 1.0, 1e-3)?;
    let noise = ResetNoise::uniform(options.reset_noise_scale(5e-3)?);
    robot.with_rules(Runner { progress, noise, excluded: Excluded::new(options, 1)?, balance: Some(balance) })
}

pub(crate) fn half_cheetah(options: &mut Options) -> Built {
    let progress = Progress::new(options, 1.0, 0.1)?;
    let noise = ResetNoise::with_normal_velocities(options.reset_noise_scale(0.1)?);
    let rules = Runner { progress, noise, excluded: Excluded::new(options, 1)?, balance: None };
    Robot::new(options, robots::half_cheetah, 5, 1000)?.with_rules(rules)
}

pub(crate) fn swimmer(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::swimmer, 4, 1000)?;
    robot.require_joints(2)?;
    let progress = Progress::new(options, 1.0, 1e-4)?;
    let noise = ResetNoise::uniform(options.reset_noise_scale(0.1)?);
    robot.with_rules(Runner { progress, noise, excluded: Excluded::new(options, 2)?, balance: None })
}

impl Rules for Runner {
    const TRAVELS: bool = true;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.noise.apply(rest, random)
    }

    fn observe(&self, state: &State<Expr>, _: &[Expr]) -> Vec<Expr> {
        let limit = if self.balance.is_some() { MAX_OBSERVED_SPEED } else { f64::INFINITY };
        let qvel = state.qvel.iter().map(|speed| speed.clip(-limit, limit)).collect();
        self.excluded.observe(&State { qvel, ..state.clone() })
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        let progress = self.progress.reward(step.after.qpos[0] - step.before.qpos[0], step);
        self.balance.as_ref().map_or(progress, |balance| progress + balance.health.reward(balance.holds(step.after)))
    }

    fn terminated(&self, step: &RobotStep) -> Mask<Expr> {
        self.balance.as_ref().map_or(false.into(), |balance| balance.health.terminated(balance.holds(step.after)))
    }
}

impl Balance {
    fn holds(&self, State { qpos, qvel, .. }: &State<Expr>) -> Mask<Expr> {
        let within = |value: Expr, [low, high]: [f64; 2]| value.between(low, high);
        let upright = self.health.allows(qpos[1]) & within(qpos[2], self.angle_range);
        qpos[2..].iter().chain(qvel).fold(upright, |healthy, &value| healthy & within(value, self.state_range))
    }
}
