//! The named parts that observations are made of.

use std::f64::consts::TAU;

use fdual_physics::Vec3;
use fdual_scalar::{Expr, Random, Scalar};

use super::moment::Moment;
use crate::error::EnvError;
use crate::options::Options;

#[derive(Clone, Copy)]
pub(super) struct Part {
    pub name: &'static str,
    /// The policy sees each value with uniform noise within ± this.
    noise: f64,
    values: fn(&Moment) -> Vec<Expr>,
}

const fn part(name: &'static str, noise: f64, values: fn(&Moment) -> Vec<Expr>) -> Part {
    Part { name, noise, values }
}

const JOINT_POSITIONS: &str = "joint_positions";

const PARTS: [Part; 18] = [
    part("linear_velocity", 0.1, |now| now.sensed.imu.local(now.sensed.imu.velocity).0.into()),
    part("angular_velocity", 0.2, |now| now.sensed.imu.local(now.sensed.imu.spin).0.into()),
    part("gravity", 0.05, |now| now.sensed.imu.local(-Vec3::unit(2)).0.into()),
    part(JOINT_POSITIONS, 0.03, |now| now.joint_positions.clone()),
    part("joint_velocities", 1.5, |now| now.joint_velocities.clone()),
    part("last_action", 0.0, |now| now.action.into()),
    part("earlier_action", 0.0, |now| now.earlier_action.into()),
    part("command", 0.0, |now| now.command.to_array().into()),
    part("phase", 0.0, phase),
    part("acceleration", 0.0, |now| now.sensed.acceleration.0.into()),
    part("world_angular_velocity", 0.0, |now| now.sensed.imu.spin.0.into()),
    part("height", 0.0, |now| vec![now.height]),
    part("torques", 0.0, |now| now.sensed.torques.clone()),
    part("contacts", 0.0, |now| now.sensed.feet.iter().map(|foot| foot.is_down.0).collect()),
    part("earlier_contacts", 0.0, |now| now.swings.iter().map(|swing| swing.before.is_down.0).collect()),
    part("foot_velocities", 0.0, |now| now.sensed.feet.iter().flat_map(|foot| foot.velocity.0).collect()),
    part("air_times", 0.0, |now| now.swings.iter().map(|swing| swing.air_time).collect()),
    part("push", 0.0, |now| [&now.push.velocity[..], &[0.0.into(), now.push.is_now.0]].concat()),
];

const OF_POLICY: [&str; 7] =
    ["linear_velocity", "angular_velocity", "gravity", JOINT_POSITIONS, "joint_velocities", "last_action", "command"];
const OF_CRITIC: [&str; 7] =
    ["linear_velocity", "angular_velocity", "gravity", "joint_velocities", "contacts", "foot_velocities", "air_times"];

/// The cosine of each foot's phase, and then the sine of each.
fn phase(now: &Moment) -> Vec<Expr> {
    let (sines, cosines): (Vec<Expr>, Vec<Expr>) = now.phases().map(|phase| (phase * TAU).sin_cos()).unzip();
    [cosines, sines].concat()
}

pub(super) struct Observations {
    pub of_policy: Vec<Part>,
    /// What the critic sees after the policy's observation. It has no noise.
    pub of_critic: Vec<Part>,
    noise_level: f64,
}

fn parts(options: &mut Options, key: &str, usual: &[&str], least: usize) -> Result<Vec<Part>, EnvError> {
    let names = options.names(key, usual.iter().map(|&name| name.into()).collect())?;
    let found: Option<Vec<Part>> = names.iter().map(|name| PARTS.into_iter().find(|part| part.name == name)).collect();
    found.filter(|parts| parts.len() >= least).ok_or_else(|| EnvError::Option {
        name: key.into(),
        expected: format!("a list of some of {}", PARTS.map(|part| part.name).join(", ")),
        found: format!("{names:?}"),
    })
}

impl Observations {
    pub fn new(options: &mut Options) -> Result<Self, EnvError> {
        Ok(Self {
            of_policy: parts(options, "observation", &OF_POLICY, 1)?,
            of_critic: parts(options, "critic_observation", &OF_CRITIC, 0)?,
            noise_level: options.number_within("noise_level", 1.0, [0.0, 100.0])?,
        })
    }

    /// Each part of the policy's observation, as encoders with these offsets read it. It is noisy if it gets random
    /// numbers.
    pub fn for_policy(&self, now: &Moment, joint_offsets: &[Expr], mut random: Option<&mut Random>) -> Vec<Vec<Expr>> {
        let read = |part: &Part| {
            let mut values = (part.values)(now);
            if part.name == JOINT_POSITIONS {
                values.iter_mut().zip(joint_offsets).for_each(|(value, &offset)| *value += offset);
            }
            let noise = part.noise * self.noise_level;
            if let Some(random) = random.as_mut().filter(|_| noise > 0.0) {
                values.iter_mut().for_each(|value| *value += random.uniform(-noise, noise));
            }
            values
        };
        self.of_policy.iter().map(read).collect()
    }

    pub fn for_critic(&self, now: &Moment) -> Vec<Expr> {
        self.of_critic.iter().flat_map(|part| (part.values)(now)).collect()
    }
}
