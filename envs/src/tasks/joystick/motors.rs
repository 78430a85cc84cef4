//! The joints that actions move, and how a target angle becomes a control.

use fdual_physics::{Actuator, Description, Transmission};

use super::rounded;
use crate::error::EnvError;
use crate::options::Options;
use crate::robot::Robot;

/// The Go1's servos have 70 times as much stiffness as damping.
const DAMPING_SECONDS: f64 = 1.0 / 70.0;

/// An actuator and its joint.
pub(super) struct Motor {
    pub joint_name: String,
    pub body: usize,
    /// Where the joint is in `qpos`, and in `qvel`.
    pub position: usize,
    pub velocity: usize,
    /// The joint's position in the keyframe.
    pub pose: f64,
    pub range: Option<[f64; 2]>,
    /// In the robot's file, the control for a target of 1 if it is a servo, and else for a torque of 1.
    pub control_scale: f64,
    pub is_servo: bool,
}

/// The gains of the PD controller that drives torque motors.
#[derive(Clone, Copy)]
pub(super) struct Gains {
    pub stiffness: f64,
    pub damping: f64,
}

impl Motor {
    /// One for each actuator, in their order.
    pub fn all(robot: &Robot) -> Result<Vec<Self>, EnvError> {
        robot.require(!robot.description.actuators.is_empty(), "an actuator")?;
        robot.description.actuators.iter().map(|actuator| Self::new(robot, actuator)).collect()
    }

    fn new(robot: &Robot, actuator: &Actuator) -> Result<Self, EnvError> {
        let unlike = || {
            let name = &actuator.name;
            EnvError::Robot(format!("only position servos and torque motors on hinges or slides, unlike `{name}`"))
        };
        let Transmission::Joint(number) = actuator.transmission else { return Err(unlike()) };
        let bodies = robot.description.bodies.iter().enumerate();
        let mut joints = bodies.flat_map(|(index, body)| body.joints.iter().map(move |joint| (index, joint)));
        let (body, joint) = joints.nth(number).ok_or_else(unlike)?;
        let ranges = robot.model.joint_ranges(number);
        let torque = actuator.gain * actuator.gear[0];
        let is_motor = actuator.bias == [0.0; 3] && actuator.activation.is_none() && torque != 0.0;
        let servo_scale = actuator.control_per_position();
        let control_scale = servo_scale.or(is_motor.then(|| torque.recip())).filter(|_| ranges.qvel.len() == 1);
        Ok(Self {
            joint_name: joint.name.clone(),
            body,
            position: ranges.qpos.start,
            velocity: ranges.qvel.start,
            pose: robot.rest.qpos[ranges.qpos.start],
            range: joint.range,
            control_scale: control_scale.ok_or_else(unlike)?,
            is_servo: servo_scale.is_some(),
        })
    }

    /// The control for a target of 1, once [`Gains::make_servos`] has been applied.
    pub fn control_per_target(&self) -> f64 {
        if self.is_servo { self.control_scale } else { 1.0 }
    }
}

impl Gains {
    /// There are none unless the robot has a torque motor. By default the stiffness, for each radian, is the robot's
    /// `weight_torque`: its weight times its height.
    pub fn new(options: &mut Options, motors: &[Motor], weight_torque: f64) -> Result<Option<Self>, EnvError> {
        if motors.iter().all(|motor| motor.is_servo) {
            return Ok(None);
        }
        let stiffness = options.number_within("kp", rounded(weight_torque), [1e-6, 1e6])?;
        let damping = options.number_within("kd", rounded(stiffness * DAMPING_SECONDS), [0.0, 1e6])?;
        Ok(Some(Self { stiffness, damping }))
    }

    /// Turns each torque motor into a servo with these gains, and with the torques that the motor had.
    pub fn make_servos(self, description: &mut Description, motors: &[Motor]) {
        for (actuator, _) in description.actuators.iter_mut().zip(motors).filter(|(_, motor)| !motor.is_servo) {
            let times = |[low, high]: [f64; 2], factor: f64| {
                if factor < 0.0 { [high * factor, low * factor] } else { [low * factor, high * factor] }
            };
            let unbounded = [f64::NEG_INFINITY, f64::INFINITY];
            let controls = if actuator.clamps_control { actuator.control_range } else { unbounded };
            let [least, greatest] = actuator.force_range;
            let forces = times(controls, actuator.gain).map(|force| force.clamp(least, greatest));
            *actuator = Actuator {
                gear: [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
                gain: self.stiffness,
                bias: [0.0, -self.stiffness, -self.damping],
                control_range: unbounded,
                clamps_control: false,
                force_range: times(forces, actuator.gear[0]),
                ..actuator.clone()
            };
        }
    }
}
