//! Bring an arm's tip to a target, or push an object to a goal with it. Both slide, by the robot's last joints.

use std::f64::consts::TAU;

use fdual_physics::{Derived, State};
use fdual_scalar::{Expr, Random, Scalar, sum};

use super::Built;
use crate::options::Options;
use crate::robot::Robot;
use crate::robots;
use crate::rules::{RobotStep, Rules};
use crate::terms::reward_term;

const VELOCITY_NOISE: f64 = 0.005;

/// The rules of Reacher-v5. Its readings are the tip's offset from the target, in the plane.
struct Reacher {
    tip: usize,
    target: usize,
    distance_weight: f64,
    control_weight: f64,
}

/// The rules of Pusher-v5. Its readings are where the tip, the object and the goal are.
struct Pusher {
    bodies: [usize; 3],
    near_weight: f64,
    distance_weight: f64,
    control_weight: f64,
}

pub(crate) fn reacher(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::planar_arm, 2, 50)?;
    robot.require_joints(2)?;
    let tip = robot.body("fingertip")?;
    let target = robot.body("target")?;
    let distance_weight = options.number("reward_dist_weight", 1.0)?;
    let control_weight = options.number("reward_control_weight", 1.0)?;
    robot.with_rules(Reacher { tip, target, distance_weight, control_weight })
}

pub(crate) fn pusher(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::pushing_arm, 5, 100)?;
    robot.require_joints(Pusher::ARM_JOINTS)?;
    let bodies = [robot.body("tips_arm")?, robot.body("object")?, robot.body("goal")?];
    robot.with_rules(Pusher {
        bodies,
        near_weight: options.number("reward_near_weight", 0.5)?,
        distance_weight: options.number("reward_dist_weight", 1.0)?,
        control_weight: options.number("reward_control_weight", 0.1)?,
    })
}

fn distance(derived: &Derived<Expr>, from: usize, to: usize) -> Expr {
    sum((0..3).map(|axis| (derived.xpos[from][axis] - derived.xpos[to][axis]).square())).sqrt()
}

/// Puts the last joints at `placed` and at rest, and gives the others some speed.
fn place_last(mut state: State<Expr>, placed: &[Expr], random: &mut Random) -> State<Expr> {
    let positions = state.qpos.len() - placed.len();
    let velocities = state.qvel.len() - placed.len();
    state.qpos[positions..].copy_from_slice(placed);
    state.qvel[..velocities].iter_mut().for_each(|speed| *speed += random.uniform(-VELOCITY_NOISE, VELOCITY_NOISE));
    state.qvel[velocities..].fill(0.0.into());
    state
}

impl Rules for Reacher {
    fn start(&self, mut rest: State<Expr>, random: &mut Random) -> State<Expr> {
        rest.qpos.iter_mut().for_each(|position| *position += random.uniform(-0.1, 0.1));
        let radius = random.uniform(0.0, 1.0).sqrt() * 0.2;
        let (sine, cosine) = random.uniform(0.0, TAU).sin_cos();
        place_last(rest, &[radius * cosine, radius * sine], random)
    }

    fn readings(&self, derived: &Derived<Expr>, _: [Expr; 3]) -> Vec<Expr> {
        (0..2).map(|axis| derived.xpos[self.tip][axis] - derived.xpos[self.target][axis]).collect()
    }

    fn observe(&self, state: &State<Expr>, readings: &[Expr]) -> Vec<Expr> {
        let (sines, cosines): (Vec<_>, Vec<_>) = state.qpos[..2].iter().map(|angle| angle.sin_cos()).unzip();
        [&cosines, &sines, &state.qpos[2..], &state.qvel[..2], readings].concat()
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        let to_target = distance(step.derived, self.tip, self.target);
        reward_term("reward_dist", -to_target * self.distance_weight)
            + reward_term("reward_ctrl", -step.effort * self.control_weight)
    }
}

impl Pusher {
    const ARM_JOINTS: usize = 7;
    /// The object is drawn again while it is too near the goal. All these draws are so once in five million episodes,
    /// and it then goes to a corner.
    const DRAWS: usize = 16;
}

impl Rules for Pusher {
    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        let [y, x] = (0..Self::DRAWS).fold([-0.3, 0.2].map(Expr::from), |kept, _| {
            let drawn = [random.uniform(-0.3, 0.0), random.uniform(-0.2, 0.2)];
            sum(drawn.map(Expr::square)).above(0.17 * 0.17).choose(&drawn, &kept)
        });
        place_last(rest, &[y, x, 0.0.into(), 0.0.into()], random)
    }

    fn readings(&self, derived: &Derived<Expr>, _: [Expr; 3]) -> Vec<Expr> {
        self.bodies.map(|body| derived.xpos[body]).concat()
    }

    fn observe(&self, state: &State<Expr>, readings: &[Expr]) -> Vec<Expr> {
        [&state.qpos[..Self::ARM_JOINTS], &state.qvel[..Self::ARM_JOINTS], readings].concat()
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        let [tip, object, goal] = self.bodies;
        reward_term("reward_near", -distance(step.derived, object, tip) * self.near_weight)
            + reward_term("reward_dist", -distance(step.derived, object, goal) * self.distance_weight)
            + reward_term("reward_ctrl", -step.effort * self.control_weight)
    }
}
