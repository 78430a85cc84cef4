//! How the robot of one episode differs from its file, besides the factors that every [`Robot`] draws.

use fdual_physics::Variation;
use fdual_scalar::{Expr, Scalar, State, state};

use super::anatomy::Anatomy;
use super::rounded;
use crate::error::EnvError;
use crate::options::Options;
use crate::ranges::Ranges;
use crate::robot::Robot;

#[derive(Clone)]
pub(super) struct Quirks<S> {
    /// These two are factors, for each motor's joint.
    friction_loss: Vec<S>,
    armature: Vec<S>,
    /// The kilograms that are added to the trunk.
    payload: S,
    /// How far the trunk's centre of mass is moved.
    centre_shift: [S; 3],
    /// How much more than its joint's position each motor's encoder reads.
    pub joint_offsets: Vec<S>,
    /// The seconds that an action takes to reach the motors.
    pub delay: S,
    /// The strides in a second.
    pub gait_frequency: S,
}
state!(Quirks { friction_loss, armature, payload, centre_shift, joint_offsets, delay, gait_frequency });

/// What the quirks are drawn from.
pub(super) struct QuirkRanges {
    pub lowest: Quirks<f64>,
    pub highest: Quirks<f64>,
    pub ranges: Ranges,
}

impl QuirkRanges {
    pub fn new(options: &mut Options, robot: &Robot, anatomy: &Anatomy) -> Result<Self, EnvError> {
        const FACTORS: [f64; 2] = [0.01, 100.0];
        let friction_loss = options.range_within("friction_loss_range", [0.9, 1.1], FACTORS)?;
        let armature = options.range_within("armature_range", [1.0, 1.05], FACTORS)?;
        let lightest_trunk = robot.model.masses()[anatomy.trunk] * robot.lightest_factor();
        let usual_payload = [-rounded(0.1 * lightest_trunk), rounded(0.1 * anatomy.mass)];
        let payload = options.range_within("payload_range", usual_payload, [-0.9 * lightest_trunk, 1e6])?;
        let shift = options.number_within("centre_shift", rounded(0.1 * anatomy.height), [0.0, 100.0])?;
        let offset = options.number_within("joint_offset", 0.02, [0.0, 10.0])?;
        let period = robot.step_seconds();
        let delay = options.range_within("action_delay_range", [0.0, rounded(period / 2.0)], [0.0, period + 1e-9])?;
        let gait_frequency = options.range_within("gait_frequency_range", [1.25, 1.5], [0.0, 100.0])?;

        let motors = anatomy.motors.len();
        let [lowest, highest] = [(0, -1.0), (1, 1.0)].map(|(end, sign)| Quirks {
            friction_loss: vec![friction_loss[end]; motors],
            armature: vec![armature[end]; motors],
            payload: payload[end],
            centre_shift: [sign * shift; 3],
            joint_offsets: vec![sign * offset; motors],
            delay: delay[end],
            gait_frequency: gait_frequency[end],
        });
        let ends = lowest.scalars().into_iter().zip(highest.scalars());
        Ok(Self { ranges: Ranges(ends.map(<[f64; 2]>::from).collect()), lowest, highest })
    }

    /// The quirks, given the values that were drawn from the ranges.
    pub fn quirks(&self, drawn: &[Expr]) -> Quirks<Expr> {
        let zero = Expr::from(0.0);
        let each = vec![zero; self.lowest.armature.len()];
        let mut quirks = Quirks {
            friction_loss: each.clone(),
            armature: each.clone(),
            payload: zero,
            centre_shift: [zero; 3],
            joint_offsets: each,
            delay: zero,
            gait_frequency: zero,
        };
        quirks.set_scalars(&self.ranges.values(drawn));
        quirks
    }
}

impl Quirks<Expr> {
    /// Adds those that change the physics to a variation.
    pub fn vary(&self, variation: &mut Variation<Expr>, robot: &Robot, anatomy: &Anatomy) {
        let joints = robot.description.joints().flat_map(|joint| std::iter::repeat_n(joint, joint.kind.sizes().1));
        let mut armature: Vec<Expr> = joints.map(|joint| joint.armature.into()).collect();
        let mut friction_loss = vec![Expr::from(1.0); armature.len()];
        for (index, motor) in anatomy.motors.iter().enumerate() {
            armature[motor.velocity] = armature[motor.velocity] * self.armature[index];
            friction_loss[motor.velocity] = self.friction_loss[index];
        }
        variation.armature = Some(armature);
        variation.friction_loss = Some(friction_loss);
        if !self.payload.always_zero() {
            variation.mass[anatomy.trunk] += self.payload / robot.model.masses()[anatomy.trunk].max(1e-9);
        }
        if !self.centre_shift[0].always_zero() {
            let mut shifts = vec![[Expr::from(0.0); 3]; robot.description.bodies.len()];
            shifts[anatomy.trunk] = self.centre_shift;
            variation.centre_shift = Some(shifts);
        }
    }
}
