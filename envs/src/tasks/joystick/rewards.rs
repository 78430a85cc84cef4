//! The terms of the reward. Each is a rate, so a step earns its value times its weight times the step's seconds.

use fdual_physics::Vec3;
use fdual_scalar::{Expr, Mask, Scalar, sum};

use super::anatomy::Anatomy;
use super::moment::Moment;
use super::rounded;
use crate::error::EnvError;
use crate::options::Options;
use crate::terms::reward_term;

/// The share of a joint's range that costs nothing.
const SOFT_RANGE: f64 = 0.95;
/// How much a knee counts in the pose, where other joints count 1.
const KNEE_SHARE: f64 = 0.1;
/// The squared error of the feet's heights, in m², at which `feet_phase` has fallen to 1/e.
const PHASE_VARIANCE: f64 = 0.01;
/// A speed or a rate of turn below this counts as standing.
const SLOW: f64 = 0.1;

/// One step, with the settings that its terms depend on.
struct Scored<'a> {
    now: &'a Moment<'a>,
    settings: &'a Rewards,
    has_fallen: Mask<Expr>,
}

type Formula = fn(&Scored) -> Expr;

/// Each term has the option `NAME_weight`.
const TERMS: [(&str, Formula); 25] = [
    ("tracking_lin_vel", |step| step.closeness(step.now.velocity_error_squared())),
    ("tracking_ang_vel", |step| step.closeness(step.now.turning_error().square())),
    ("lin_vel_z", |step| step.now.sensed.imu.velocity[2].square()),
    ("ang_vel_xy", |step| level_square(step.now.sensed.torso.spin)),
    ("orientation", |step| level_square(step.now.sensed.torso.up())),
    ("torso_orientation", torso_orientation),
    ("pose", pose),
    ("pose_error", |step| squares(&step.now.joint_positions)),
    ("joint_deviation_hip", joint_deviation_hip),
    ("joint_deviation_knee", |step| step.deviation(&step.now.anatomy.knees)),
    ("dof_pos_limits", dof_pos_limits),
    ("stand_still", |step| (!step.now.command.is_moving()).select(sizes(&step.now.joint_positions), 0.0)),
    ("torques", |step| squares(&step.now.sensed.torques).sqrt() + sizes(&step.now.sensed.torques)),
    ("energy", energy),
    ("action_rate", action_rate),
    ("feet_clearance", feet_clearance),
    ("feet_height", feet_height),
    ("feet_slip", feet_slip),
    ("feet_air_time", feet_air_time),
    ("feet_phase", feet_phase),
    ("stance_speed", stance_speed),
    ("contact_force", contact_force),
    ("collision", |step| step.now.sensed.has_collided.0),
    ("alive", |_| 1.0.into()),
    ("termination", |step| step.has_fallen.0),
];

struct Term {
    name: &'static str,
    formula: Formula,
    weight: f64,
}

pub(super) struct Rewards {
    /// Those whose weight is not 0.
    terms: Vec<Term>,
    is_never_negative: bool,
    tracking_sigma: f64,
    /// How high a foot is to rise.
    foot_height: f64,
    /// A swing earns from the first of these seconds up to the second.
    air_time_range: [f64; 2],
    /// Whether swings earn even under a command to stand.
    marches_in_place: bool,
    torso_lean: f64,
    max_contact_force: f64,
    soft_limits_from_zero: bool,
}

impl Rewards {
    /// `weight` is the robot's, in newtons.
    pub fn new(options: &mut Options, anatomy: &Anatomy, weight: f64) -> Result<Self, EnvError> {
        // A robot pays as much for carrying itself as the Go1 does.
        let per_torque = if anatomy.feet.len() > 2 { (weight * anatomy.height).recip() } else { 0.0 };
        let usual_weight = |name| match name {
            "torques" => rounded(-0.007 * per_torque),
            "energy" => rounded(-0.035 * per_torque),
            _ => 0.0,
        };
        let mut terms = Vec::new();
        for (name, formula) in TERMS {
            terms.push(Term { name, formula, weight: options.number(&format!("{name}_weight"), usual_weight(name))? });
        }
        terms.retain(|term| term.weight != 0.0);
        let usual_foot_height = rounded((0.18 * anatomy.height.sqrt()).min(0.35 * anatomy.height));
        Ok(Self {
            terms,
            is_never_negative: options.flag("only_positive_rewards", false)?,
            tracking_sigma: options.number_within("tracking_sigma", 0.25, [1e-6, 1e6])?,
            foot_height: options.number_within("foot_height", usual_foot_height, [1e-6, 1e3])?,
            air_time_range: options.range("air_time_range", [0.1, f64::INFINITY])?,
            marches_in_place: options.flag("marches_in_place", false)?,
            torso_lean: options.number_within("torso_lean", 0.0, [-1.0, 1.0])?,
            max_contact_force: options.number("max_contact_force", rounded(1.5 * weight))?,
            soft_limits_from_zero: options.flag("soft_limits_from_zero", false)?,
        })
    }

    pub fn of_step(&self, now: &Moment, has_fallen: Mask<Expr>, seconds: f64) -> Expr {
        let step = Scored { now, settings: self, has_fallen };
        let earned = |term: &Term| {
            reward_term(&format!("reward_{}", term.name), (term.formula)(&step) * (term.weight * seconds))
        };
        let total = sum(self.terms.iter().map(earned));
        if self.is_never_negative { total + reward_term("reward_clipping", (-total).max(0.0)) } else { total }
    }
}

impl Scored<'_> {
    /// 1 for no error, and falling towards 0.
    fn closeness(&self, squared_error: Expr) -> Expr {
        (-squared_error / self.settings.tracking_sigma).exp()
    }

    /// How far these joints are from the pose.
    fn deviation(&self, motors: &[usize]) -> Expr {
        sum(motors.iter().map(|&motor| self.now.joint_positions[motor].abs()))
    }

    fn if_moving(&self, value: Expr) -> Expr {
        self.now.command.is_moving().select(value, 0.0)
    }
}

fn squares(values: &[Expr]) -> Expr {
    sum(values.iter().map(|value| value.square()))
}

fn sizes(values: &[Expr]) -> Expr {
    sum(values.iter().map(|value| value.abs()))
}

/// The squared length of a vector's level part.
fn level_square(vector: Vec3<Expr>) -> Expr {
    squares(&vector.0[..2])
}

fn torso_orientation(step: &Scored) -> Expr {
    squares(&(step.now.sensed.torso.up() - Vec3([step.settings.torso_lean, 0.0, 1.0]).lift()).0)
}

fn pose(Scored { now, .. }: &Scored) -> Expr {
    let share = |motor| if now.anatomy.knees.contains(&motor) { KNEE_SHARE } else { 1.0 };
    (-sum(now.joint_positions.iter().enumerate().map(|(motor, position)| position.square() * share(motor)))).exp()
}

/// The hips may roll under a command to go left.
fn joint_deviation_hip(step: &Scored) -> Expr {
    let Anatomy { hip_rolls, hip_yaws, .. } = step.now.anatomy;
    step.now.command.sideways.above(SLOW).select(0.0, step.deviation(hip_rolls)) + step.deviation(hip_yaws)
}

fn dof_pos_limits(Scored { now, settings, .. }: &Scored) -> Expr {
    sum(now.anatomy.motors.iter().zip(&now.joint_positions).filter_map(|(motor, &position)| {
        let range = motor.range?;
        let centre = if settings.soft_limits_from_zero { 0.0 } else { range[0].midpoint(range[1]) };
        let [low, high] = range.map(|end| centre + (end - centre) * SOFT_RANGE - motor.pose);
        Some((position - position.clip(low, high)).abs())
    }))
}

fn energy(Scored { now, .. }: &Scored) -> Expr {
    sum(now.joint_velocities.iter().zip(&now.sensed.torques).map(|(&velocity, &torque)| (velocity * torque).abs()))
}

fn action_rate(Scored { now, .. }: &Scored) -> Expr {
    sum(now.action.iter().zip(now.earlier_action).map(|(&action, &earlier)| (action - earlier).square()))
}

/// A foot that moves fast is to be high.
fn feet_clearance(Scored { now, settings, .. }: &Scored) -> Expr {
    let feet = now.sensed.feet.iter().zip(&now.swings);
    sum(feet
        .map(|(foot, swing)| (swing.height - settings.foot_height).abs() * level_square(foot.velocity).sqrt().sqrt()))
}

fn feet_height(step: &Scored) -> Expr {
    let error = |peak: Expr| (peak / step.settings.foot_height - 1.0).square();
    step.if_moving(sum(step.now.swings.iter().map(|swing| swing.lands.select(error(swing.peak), 0.0))))
}

fn feet_slip(step: &Scored) -> Expr {
    step.if_moving(sum(step.now.sensed.feet.iter().map(|foot| foot.is_down.select(level_square(foot.velocity), 0.0))))
}

fn feet_air_time(step: &Scored) -> Expr {
    let [shortest, longest] = step.settings.air_time_range;
    let worth = |air_time: Expr| air_time.clip(f64::NEG_INFINITY, longest) - shortest.max(0.0);
    let total = sum(step.now.swings.iter().map(|swing| swing.lands.select(worth(swing.air_time), 0.0)));
    if step.settings.marches_in_place { total } else { step.if_moving(total) }
}

/// Each foot is to rise and fall smoothly with its phase, unless the robot stands and is asked to.
fn feet_phase(Scored { now, settings, .. }: &Scored) -> Expr {
    let wanted_height = |phase: Expr| {
        let rise = (phase * 2.0 - 1.0).abs();
        rise.square() * (-rise * 2.0 + 3.0) * settings.foot_height
    };
    let error =
        sum(now.swings.iter().zip(now.phases()).map(|(swing, phase)| (swing.height - wanted_height(phase)).square()));
    let imu = now.sensed.imu;
    let moves = level_square(imu.velocity).above(SLOW * SLOW) | imu.spin[2].abs().above(SLOW);
    (moves | now.command.is_moving()).select((-error / PHASE_VARIANCE).exp(), 0.0)
}

/// The trunk's speed, for each foot that is down.
fn stance_speed(Scored { now, .. }: &Scored) -> Expr {
    level_square(now.sensed.imu.velocity).sqrt() * sum(now.sensed.feet.iter().map(|foot| foot.is_down.0))
}

fn contact_force(Scored { now, settings, .. }: &Scored) -> Expr {
    sum(now.sensed.feet.iter().map(|foot| (foot.load - settings.max_contact_force).max(0.0)))
}
