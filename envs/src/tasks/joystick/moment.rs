//! All that observations and rewards are made from.

use fdual_scalar::{Expr, Mask, Scalar, state, sum};

use super::anatomy::{Anatomy, Foot};
use super::commands::{Command, Push};
use super::senses::{Sensed, SensedFoot};

/// What is remembered of one foot.
#[derive(Clone, Copy)]
pub(super) struct Stride<S> {
    /// The seconds since it was last down.
    pub air_time: S,
    /// Its greatest height since then.
    pub peak: S,
    /// The height of the ground where it was last down.
    pub foothold: S,
    pub is_down: Mask<S>,
}
state!(Stride { air_time, peak, foothold, is_down });

/// One foot after a step.
pub(super) struct Swing {
    /// As they were before the step.
    pub before: Stride<Expr>,
    /// Its marker's height above the ground.
    pub height: Expr,
    /// These two count the step, even if it has just come down.
    pub air_time: Expr,
    pub peak: Expr,
    /// Whether it has just come down.
    pub lands: Mask<Expr>,
    pub after: Stride<Expr>,
}

impl Stride<Expr> {
    pub fn at_start(foothold: Expr) -> Self {
        Self { air_time: 0.0.into(), peak: 0.0.into(), foothold, is_down: false.into() }
    }

    /// Heights are from z = 0, unless they are `from_footholds`.
    pub fn advance(self, foot: &Foot, sensed: &SensedFoot, seconds: f64, from_footholds: bool) -> Swing {
        let foothold = sensed.is_down.select(sensed.position[2] - foot.thickness, self.foothold);
        let height = if from_footholds { sensed.position[2] - foothold } else { sensed.position[2] };
        let air_time = self.air_time + seconds;
        let peak = self.peak.max(height);
        let after = Stride {
            air_time: sensed.is_down.select(0.0, air_time),
            peak: sensed.is_down.select(0.0, peak),
            foothold,
            is_down: sensed.is_down,
        };
        Swing { before: self, height, air_time, peak, lands: self.air_time.above(0.0) & sensed.is_down, after }
    }
}

/// The robot after a step, or at the start of an episode.
pub(super) struct Moment<'a> {
    pub anatomy: &'a Anatomy,
    pub sensed: Sensed,
    pub swings: Vec<Swing>,
    /// Each motor's joint's distance from its pose in the keyframe, and its velocity.
    pub joint_positions: Vec<Expr>,
    pub joint_velocities: Vec<Expr>,
    /// The z of the trunk.
    pub height: Expr,
    /// The action of the step, and that of the step before.
    pub action: &'a [Expr],
    pub earlier_action: &'a [Expr],
    pub command: Command<Expr>,
    pub push: Push,
    /// How many strides of the gait have passed.
    pub strides: Expr,
}

impl Moment<'_> {
    /// The squared distance of the level velocity from the command.
    pub fn velocity_error_squared(&self) -> Expr {
        let velocity = self.sensed.imu.local(self.sensed.imu.velocity);
        (self.command.forward - velocity[0]).square() + (self.command.sideways - velocity[1]).square()
    }

    pub fn turning_error(&self) -> Expr {
        self.command.turning - self.sensed.imu.local(self.sensed.imu.spin)[2]
    }

    /// How many pairs of feet are out of step with a walk or a trot: one of two that go together is up, or both of two
    /// that take turns.
    pub fn missteps(&self) -> Expr {
        let feet: Vec<_> = self.anatomy.feet.iter().zip(&self.sensed.feet).collect();
        let pairs =
            feet.iter().enumerate().flat_map(|(index, foot)| feet[..index].iter().map(move |other| (foot, other)));
        sum(pairs.map(|((foot, sensed), (other, other_sensed))| match foot.lag == other.lag {
            true => (sensed.is_down.0 - other_sensed.is_down.0).abs(),
            false => (!sensed.is_down & !other_sensed.is_down).0,
        }))
    }

    /// Each foot's place in its stride, from 0 to 1. At 0 it is to be highest.
    pub fn phases(&self) -> impl Iterator<Item = Expr> {
        self.anatomy.feet.iter().map(|foot| self.strides + foot.lag).map(|strides| strides - strides.floor())
    }
}
