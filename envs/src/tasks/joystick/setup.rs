//! Makes the task for a user's robot, and for those of MuJoCo Playground (Google DeepMind, Apache 2.0 licence).
//!
//! The files in `settings` hold the values that differ from those at which each option is read. The first that offers a
//! key wins.

use fdual_physics::{Description, Integrator, Vec3};

use super::anatomy::Anatomy;
use super::commands::{Commands, Pushes};
use super::motors::Gains;
use super::observation::Observations;
use super::quirks::QuirkRanges;
use super::rewards::Rewards;
use super::senses::Sensors;
use super::{Joystick, ObservationSizes};
use crate::error::EnvError;
use crate::options::Options;
use crate::robot::{Robot, USUAL_ACTION_SCALE};
use crate::robots;
use crate::tasks::Built;

const GO1: &str = include_str!("settings/go1.toml");
const G1: &str = include_str!("settings/g1.toml");
const PLAYGROUND: &str = include_str!("settings/playground.toml");
const QUADRUPED: &str = include_str!("settings/quadruped.toml");
const BIPED: &str = include_str!("settings/biped.toml");
const RANDOMISED: &str = "mass_range = [0.9, 1.1]\nfriction_range = [0.6, 1.2]\ngain_range = [0.9, 1.1]";

/// The usual seconds from one action to the next.
const CONTROL_PERIOD: f64 = 0.02;
const TIME_LIMIT: u32 = 1000;

pub(crate) fn joystick(options: &mut Options) -> Built {
    let description = Robot::read_file(options)?.ok_or_else(Robot::needs_file)?;
    build(options, description)
}

pub(crate) fn go1_flat(options: &mut Options) -> Built {
    let description = Robot::read_file(options)?.unwrap_or_else(robots::go1_on_floor);
    build_playground(options, description, GO1)
}

pub(crate) fn go1_rough(options: &mut Options) -> Built {
    let description = Robot::read_file(options)?.unwrap_or_else(robots::go1_on_rough_ground);
    build_playground(options, description, GO1)
}

pub(crate) fn g1_flat(options: &mut Options) -> Built {
    let description = Robot::read_file(options)?.ok_or_else(Robot::needs_file)?;
    build_playground(options, description, G1)
}

fn build_playground(options: &mut Options, description: Description, settings: &str) -> Built {
    options.offer(settings);
    options.offer(PLAYGROUND);
    build(options, description)
}

/// The keyframe that is called `home` or has `stand` in its name, or else the first.
fn usual_keyframe(description: &Description) -> &str {
    let names = || description.keyframes.iter().map(|keyframe| keyframe.name.as_str());
    let named = names().find(|&name| name == "home").or_else(|| names().find(|name| name.contains("stand")));
    named.or(names().next()).unwrap_or_default()
}

/// The robot with this description, and with each of its steps cut into as many time steps as `substeps` asks for.
fn in_substeps(options: &mut Options, mut robot: Robot, mut description: Description) -> Result<Robot, EnvError> {
    let substeps = options.count("substeps", 0, 0..=1000)? as usize;
    if substeps > 0 {
        let simulation = &mut description.options;
        simulation.timestep = robot.step_seconds() / substeps as f64;
        // Explicit damping of a light joint is unstable over a longer time step than its file was made for.
        if substeps < robot.frame_skip && simulation.integrator == Integrator::ExplicitEuler {
            robot
                .require(simulation.solver_iterations.is_none(), "a `solver_iterations` of 0, for fewer `substeps`")?;
            simulation.integrator = Integrator::Euler;
        }
        robot.frame_skip = substeps;
    }
    robot.with_description(description)
}

fn build(options: &mut Options, mut description: Description) -> Built {
    let no_keyframe = || EnvError::Robot("a keyframe in which it stands, named by the option `keyframe`".into());
    let keyframe = options.text_or("keyframe", usual_keyframe(&description))?.ok_or_else(no_keyframe)?;
    options.offer(RANDOMISED);
    let frame_skip = (CONTROL_PERIOD / description.options.timestep).round().clamp(1.0, 1000.0) as u32;
    let iterations = options.count("solver_iterations", 0, 0..=100)? as usize;
    description.options.solver_iterations = (iterations > 0).then_some(iterations);
    let is_explicit = description.options.integrator == Integrator::ExplicitEuler;
    let robot = Robot::of(options, description, frame_skip, TIME_LIMIT)?;
    robot.require(
        iterations == 0 || is_explicit,
        "Euler's method and `eulerdamp` disabled, unless `solver_iterations` is 0",
    )?;
    let anatomy = Anatomy::new(options, &robot)?;
    options.offer(if anatomy.feet.len() == 2 { BIPED } else { QUADRUPED });

    let weight = anatomy.mass * Vec3(robot.description.options.gravity).length();
    robot.require(weight > 0.0, "gravity")?;
    let gains = Gains::new(options, &anatomy.motors, weight * anatomy.height)?;
    let mut description = robot.description.clone();
    gains.inspect(|gains| gains.make_servos(&mut description, &anatomy.motors));
    let sensors = Sensors::add_to(&mut description, &anatomy);
    let robot = in_substeps(options, robot, description)?;

    let task = Joystick {
        keyframe,
        gains,
        sensors,
        action_scale: options.number_within("action_scale", USUAL_ACTION_SCALE, [1e-6, 1e3])?,
        reset_pose_range: options.range_within("reset_pose_range", [1.0, 1.0], [-10.0, 10.0])?,
        feet_may_touch: options.flag("feet_may_touch", true)?,
        heights_from_footholds: options.flag("heights_from_footholds", true)?,
        commands: Commands::new(options, robot.step_seconds())?,
        pushes: Pushes::new(options, robot.step_seconds())?,
        quirks: QuirkRanges::new(options, &robot, &anatomy)?,
        observations: Observations::new(options)?,
        rewards: Rewards::new(options, &anatomy, weight)?,
        sizes: ObservationSizes::default(),
        robot,
        anatomy,
    };
    Ok(Box::new(task.sized()?))
}
