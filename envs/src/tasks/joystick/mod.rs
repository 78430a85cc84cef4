//! A legged robot follows commands of velocity. docs/locomotion.md describes the task and its options.

mod anatomy;
mod arrows;
mod briefing;
mod commands;
mod moment;
mod motors;
mod observation;
mod quirks;
mod rewards;
mod senses;
mod setup;

use std::f64::consts::PI;

use fdual_physics::{Data, Delay, Drive, State, Variation};
use fdual_scalar::{Expr, Key, Mask, Random, Scalar, State as _, state, try_trace};

use self::anatomy::Anatomy;
use self::briefing::{FALLS, TURNING_ERROR, VELOCITY_ERROR};
use self::commands::{Command, Commands, Push, Pushes};
use self::moment::{Moment, Stride};
use self::motors::Gains;
use self::observation::Observations;
use self::quirks::{QuirkRanges, Quirks};
use self::rewards::Rewards;
use self::senses::{Sensed, Sensors};
pub(crate) use self::setup::{g1_flat, go1_flat, go1_rough, joystick};
use crate::briefing::Briefing;
use crate::error::EnvError;
use crate::robot::Robot;
use crate::scene::Scene;
use crate::space::BoxSpace;
use crate::task::{Outcome, Task};
use crate::terms::metric;

/// An episode starts within so many metres of the keyframe, and with each velocity of the trunk within so many m/s or
/// rad/s.
const START_SPREAD: f64 = 0.5;
/// A trunk that is so many metres below where the feet last stood has dropped off an edge.
const DROP: f64 = 1.0;

struct Joystick {
    robot: Robot,
    keyframe: String,
    anatomy: Anatomy,
    gains: Option<Gains>,
    sensors: Sensors,
    /// The distance of a joint's target from the keyframe under an action of 1.
    action_scale: f64,
    /// The range of the factors on the joints' positions at a start.
    reset_pose_range: [f64; 2],
    /// Otherwise feet that touch each other count as a fall.
    feet_may_touch: bool,
    heights_from_footholds: bool,
    commands: Commands,
    pushes: Pushes,
    quirks: QuirkRanges,
    observations: Observations,
    rewards: Rewards,
    sizes: ObservationSizes,
}

#[derive(Default)]
struct ObservationSizes {
    /// The size of each part.
    of_policy: Vec<usize>,
    /// What the critic sees besides.
    privileged: usize,
}

/// The task's state.
#[derive(Clone)]
struct Walk<S> {
    physical: State<S>,
    /// What the episode drew of the robot's factors, and of its quirks.
    factors: Vec<S>,
    quirks: Vec<S>,
    command: Command<S>,
    steps: S,
    steps_to_push: S,
    action: Vec<S>,
    strides: Vec<Stride<S>>,
    /// The parts of the policy's observation.
    observation: Vec<Vec<S>>,
    privileged: Vec<S>,
}
state!(Walk { physical, factors, quirks, command, steps, steps_to_push, action, strides, observation, privileged });

/// A default that follows from the robot, to two digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.1e}").parse::<f64>().expect("a number was just written") + 0.0
}

impl Joystick {
    /// The task with the sizes that its observations turn out to have.
    fn sized(mut self) -> Result<Self, EnvError> {
        let traced = try_trace(|| {
            let Walk { observation, privileged, .. } = self.start(&mut Random::new(Key([0.into(), 0.into()])));
            let of_policy = observation.iter().map(Vec::len).collect();
            self.sizes = ObservationSizes { of_policy, privileged: privileged.len() };
            Vec::new()
        });
        traced.map(|_| self).map_err(|error| EnvError::Task(error.to_string()))
    }

    /// A state in which all is zero but the robot's pose.
    fn blank<S: Scalar>(&self) -> Walk<S> {
        let zero = S::from(0.0);
        let stride = Stride { air_time: zero, peak: zero, foothold: zero, is_down: Mask(zero) };
        Walk {
            physical: self.robot.rest.lift(),
            factors: vec![zero; self.robot.factors.drawn()],
            quirks: vec![zero; self.quirks.ranges.drawn()],
            command: Command::from_array([zero; 3]),
            steps: zero,
            steps_to_push: zero,
            action: vec![zero; self.anatomy.motors.len()],
            strides: vec![stride; self.anatomy.feet.len()],
            observation: self.sizes.of_policy.iter().map(|&size| vec![zero; size]).collect(),
            privileged: vec![zero; self.sizes.privileged],
        }
    }

    fn unpack<S: Scalar>(&self, state: &[S]) -> Walk<S> {
        let mut walk = self.blank();
        walk.set_scalars(state);
        walk
    }

    fn variation(&self, walk: &Walk<Expr>, quirks: &Quirks<Expr>) -> Variation<Expr> {
        let mut variation = self.robot.variation(&walk.factors);
        quirks.vary(&mut variation, &self.robot, &self.anatomy);
        variation
    }

    fn controls(&self, action: &[Expr], quirks: &Quirks<Expr>) -> Vec<Expr> {
        let motors = self.anatomy.motors.iter().zip(action).zip(&quirks.joint_offsets);
        motors
            .map(|((motor, &action), &offset)| {
                (action * self.action_scale + motor.pose - offset) * motor.control_per_target()
            })
            .collect()
    }

    fn start(&self, random: &mut Random) -> Walk<Expr> {
        let Anatomy { root_position, root_velocity, .. } = self.anatomy;
        let mut physical: State<Expr> = self.robot.rest.lift();
        let spread = &mut physical.qpos[root_position..][..2];
        for value in spread.iter_mut().chain(&mut physical.qvel[root_velocity..][..6]) {
            *value += random.uniform(-START_SPREAD, START_SPREAD);
        }
        let (sine, cosine) = random.uniform(-PI / 2.0, PI / 2.0).sin_cos();
        let orientation = &mut physical.qpos[root_position + 3..][..4];
        let [w, x, y, z] = std::array::from_fn(|index| orientation[index]);
        let turned = [w * cosine - z * sine, x * cosine - y * sine, y * cosine + x * sine, z * cosine + w * sine];
        orientation.copy_from_slice(&turned);
        let [least, most] = self.reset_pose_range;
        for motor in &self.anatomy.motors {
            physical.qpos[motor.position] =
                if least < most { random.uniform(least, most) } else { least.into() } * motor.pose;
        }
        let walk = Walk {
            physical,
            factors: self.robot.factors.draw(random),
            quirks: self.quirks.ranges.draw(random),
            command: self.commands.first(random),
            steps_to_push: self.pushes.steps_to_first(random),
            ..self.blank()
        };
        self.placed(walk, Some(random))
    }

    /// A state with the feet's memories and the observations of a robot that has just been put where it is.
    fn placed(&self, mut walk: Walk<Expr>, random: Option<&mut Random>) -> Walk<Expr> {
        let quirks = self.quirks.quirks(&walk.quirks);
        let controls = self.controls(&walk.action, &quirks);
        let (recentred, _) = self.robot.model.recentre(&walk.physical);
        let data = self.robot.forward(&recentred, &Drive::new(&controls, &self.variation(&walk, &quirks)));
        let sensed = self.sensors.read(&self.anatomy, &data).without_forces();
        let feet = sensed.feet.iter().zip(&self.anatomy.feet);
        walk.strides = feet.map(|(sensed, foot)| Stride::at_start(sensed.position[2] - foot.thickness)).collect();

        let now = self.moment(&walk, &recentred, sensed, &walk.action, 0.0);
        let observation = self.observations.for_policy(&now, &quirks.joint_offsets, random);
        let privileged = self.observations.for_critic(&now);
        Walk { observation, privileged, ..walk }
    }

    /// The moment that an action has led to, so many seconds after a state.
    fn moment<'a>(
        &'a self,
        before: &'a Walk<Expr>,
        physical: &State<Expr>,
        sensed: Sensed,
        action: &'a [Expr],
        seconds: f64,
    ) -> Moment<'a> {
        let anatomy = &self.anatomy;
        let feet = before.strides.iter().zip(&anatomy.feet).zip(&sensed.feet);
        let swings =
            feet.map(|((stride, foot), sensed)| stride.advance(foot, sensed, seconds, self.heights_from_footholds));
        Moment {
            anatomy,
            swings: swings.collect(),
            sensed,
            joint_positions: anatomy.motors.iter().map(|motor| physical.qpos[motor.position] - motor.pose).collect(),
            joint_velocities: anatomy.motors.iter().map(|motor| physical.qvel[motor.velocity]).collect(),
            height: physical.qpos[anatomy.root_position + 2],
            action,
            earlier_action: &before.action,
            command: before.command,
            push: Push::none(),
            strides: before.steps * self.quirks.quirks(&before.quirks).gait_frequency * self.robot.step_seconds(),
        }
    }

    /// Pushes the robot, and simulates it under an action. It starts from the origin, where that changes nothing else.
    fn simulate(&self, before: &Walk<Expr>, action: &[Expr], push: &Push, quirks: &Quirks<Expr>) -> Data<Expr> {
        let (mut physical, _) = self.robot.model.recentre(&before.physical);
        let level_velocity = &mut physical.qvel[self.anatomy.root_velocity..][..2];
        level_velocity.iter_mut().zip(push.velocity).for_each(|(velocity, change)| *velocity += change);

        let controls = self.controls(action, quirks);
        let earlier_controls = self.controls(&before.action, quirks);
        let delay =
            (!quirks.delay.always_zero()).then_some(Delay { controls: &earlier_controls, seconds: quirks.delay });
        let variation = self.variation(before, quirks);
        let mut data = self.robot.step(&physical, &Drive { delay, ..Drive::new(&controls, &variation) });
        for (index, position) in data.state.qpos.iter_mut().enumerate() {
            *position += before.physical.qpos[index] - physical.qpos[index];
        }
        data
    }

    fn has_fallen(&self, now: &Moment) -> Mask<Expr> {
        let sensed = &now.sensed;
        let has_dropped = now.height.below(now.swings[0].after.foothold - DROP);
        let has_tripped = sensed.feet_touch_each_other & (!self.feet_may_touch).into();
        sensed.torso.up()[2].below(0.0) | sensed.trunk_is_down | has_dropped | has_tripped
    }
}

impl Task for Joystick {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.sizes.of_policy.iter().sum())
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new(vec![[-1.0, 1.0]; self.anatomy.motors.len()])
    }

    fn max_episode_steps(&self) -> u32 {
        self.robot.max_episode_steps
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        self.start(random).scalars()
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        self.unpack(state).observation.concat()
    }

    fn observe_for_critic(&self, state: &[Expr]) -> Option<Vec<Expr>> {
        let Walk { observation, privileged, .. } = self.unpack(state);
        (!privileged.is_empty()).then(|| [observation.concat(), privileged].concat())
    }

    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome {
        let before = self.unpack(state);
        let quirks = self.quirks.quirks(&before.quirks);
        let seconds = self.robot.step_seconds();
        let push = self.pushes.advance(before.steps_to_push, random);
        let data = self.simulate(&before, action, &push, &quirks);
        let sensed = self.sensors.read(&self.anatomy, &data);
        let mut now = Moment { push, ..self.moment(&before, &data.state, sensed, action, seconds) };

        let has_fallen = self.has_fallen(&now);
        let reward = self.rewards.of_step(&now, has_fallen, seconds);
        metric(VELOCITY_ERROR.name, now.velocity_error_squared().sqrt());
        metric(TURNING_ERROR.name, now.turning_error().abs());
        metric("missteps", now.missteps());
        metric(FALLS.name, has_fallen.0);

        let steps = before.steps + 1.0;
        now.command = self.commands.next(before.command, steps, random);
        let after = Walk {
            physical: data.state,
            command: now.command,
            steps,
            steps_to_push: now.push.steps_to_next,
            action: action.into(),
            strides: now.swings.iter().map(|swing| swing.after).collect(),
            observation: self.observations.for_policy(&now, &quirks.joint_offsets, Some(random)),
            privileged: self.observations.for_critic(&now),
            ..before.clone()
        };
        Outcome { state: after.scalars(), reward, terminated: has_fallen }
    }

    fn settable_size(&self) -> usize {
        self.robot.rest.qpos.len() + self.robot.rest.qvel.len()
    }

    fn positions(&self) -> Option<usize> {
        Some(self.robot.rest.qpos.len())
    }

    fn set_state(&self, state: &[Expr], values: &[Expr]) -> Vec<Expr> {
        self.placed(self.unpack(&[values, &state[values.len()..]].concat()), None).scalars()
    }

    fn robot(&self) -> Option<&Robot> {
        Some(&self.robot)
    }

    fn briefing(&self) -> Briefing {
        self.brief()
    }

    fn scene(&self, state: &[f64]) -> Option<Scene> {
        let Walk { physical, command, .. } = self.unpack(state);
        let mut scene = self.robot.scene(&physical, true);
        self.draw_command(&mut scene, &physical, command);
        Some(scene)
    }

    fn state_size(&self) -> usize {
        self.blank::<f64>().scalars().len()
    }
}
