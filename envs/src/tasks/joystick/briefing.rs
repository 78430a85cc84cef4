//! What the task says of its choices, of its evaluations, and of how to deploy a policy.

use serde_json::{Value, json};

use super::Joystick;
use super::motors::{Gains, Motor};
use crate::briefing::{Briefing, Measure};

pub(super) const VELOCITY_ERROR: Measure = Measure { name: "velocity_error", unit: "m/s", is_per_step: true };
pub(super) const TURNING_ERROR: Measure = Measure { name: "turning_error", unit: "rad/s", is_per_step: true };
pub(super) const FALLS: Measure = Measure { name: "falls", unit: "per episode", is_per_step: false };

impl Joystick {
    pub(super) fn brief(&self) -> Briefing {
        let Value::Object(deployment) = self.deployment() else { unreachable!("it is written as an object") };
        Briefing {
            choices: Some(self.choices()),
            deployment: deployment.into_iter().collect(),
            measures: vec![VELOCITY_ERROR, TURNING_ERROR, FALLS],
        }
    }

    fn choices(&self) -> String {
        let anatomy = &self.anatomy;
        let feet: Vec<String> = anatomy.feet.iter().map(|foot| format!("`{}`", foot.name)).collect();
        let drive = self.gains.map_or("their own servos".into(), |Gains { stiffness, damping }| {
            format!("a PD controller with kp {stiffness} and kd {damping}")
        });
        format!(
            "The trunk is `{}` and the feet are {}. The robot weighs {:.1} kg and stands {:.2} m high in the keyframe `{}`. \
             Its {} joints follow {drive}, with {:.0} actions a second.",
            self.robot.description.bodies[anatomy.trunk].name,
            feet.join(", "),
            anatomy.mass,
            anatomy.height,
            self.keyframe,
            anatomy.motors.len(),
            self.robot.step_seconds().recip(),
        )
    }

    /// docs/locomotion.md explains each key.
    fn deployment(&self) -> Value {
        let Self { robot, anatomy, quirks, .. } = self;
        let of_motors = |value: &dyn Fn(&Motor) -> Value| anatomy.motors.iter().map(value).collect::<Vec<_>>();
        let gain = |of_gains: fn(Gains) -> f64| {
            of_motors(&|motor| self.gains.filter(|_| !motor.is_servo).map_or(0.0, of_gains).into())
        };
        let parts = self.observations.of_policy.iter().zip(&self.sizes.of_policy);
        json!({
            "joint_names": of_motors(&|motor| motor.joint_name.clone().into()),
            "default_pose": of_motors(&|motor| motor.pose.into()),
            "action_scale": self.action_scale,
            "control_period": robot.step_seconds(),
            "control_scales": of_motors(&|motor| motor.control_scale.into()),
            "kp": gain(|gains| gains.stiffness),
            "kd": gain(|gains| gains.damping),
            "keyframe": self.keyframe,
            "imu": {
                "body": robot.description.bodies[anatomy.imu.body].name,
                "position": anatomy.imu.position.0,
                "quaternion": anatomy.imu.orientation,
            },
            "observation": parts.map(|(part, size)| json!({ "name": part.name, "size": size })).collect::<Vec<_>>(),
            "command_ranges": self.commands.ranges,
            "gait_frequency": quirks.lowest.gait_frequency.midpoint(quirks.highest.gait_frequency),
            "gait_lags": anatomy.feet.iter().map(|foot| foot.lag).collect::<Vec<_>>(),
        })
    }
}
