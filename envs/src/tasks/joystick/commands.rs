//! The commands of the joystick, and the pushes that disturb the robot.

use std::f64::consts::TAU;

use fdual_scalar::{Expr, Mask, Random, Scalar, state};

use crate::error::EnvError;
use crate::options::Options;

/// A command shorter than this asks the robot to stand.
const STANDING: f64 = 0.01;
/// The share of periodic commands that ask it to stand.
const STANDING_SHARE: f64 = 0.1;
/// At a gradual change, the chance that a new forward, sideways or turning speed is not zero.
const MOVING_SHARES: [f64; 3] = [0.9, 0.25, 0.5];

/// The velocity that is asked for, in the IMU's axes.
#[derive(Clone, Copy)]
pub(super) struct Command<S> {
    /// In m/s.
    pub forward: S,
    /// In m/s, to the left.
    pub sideways: S,
    /// In rad/s, to the left.
    pub turning: S,
}
state!(Command { forward, sideways, turning });

impl<S: Scalar> Command<S> {
    pub fn from_array([forward, sideways, turning]: [S; 3]) -> Self {
        Self { forward, sideways, turning }
    }

    pub fn to_array(self) -> [S; 3] {
        [self.forward, self.sideways, self.turning]
    }

    pub fn is_moving(self) -> Mask<S> {
        (self.forward.square() + self.sideways.square() + self.turning.square()).above(STANDING * STANDING)
    }
}

#[derive(Clone, Copy)]
enum Changes {
    /// A whole new command comes after each period.
    Periodic,
    /// At random times, each part of the command has an even chance of changing.
    Gradual,
    /// The first command stays.
    Never,
}

pub(super) struct Commands {
    pub ranges: [[f64; 2]; 3],
    changes: Changes,
    /// The steps between changes, or their mean.
    period: f64,
}

fn chance(share: f64, random: &mut Random) -> Mask<Expr> {
    random.uniform(0.0, 1.0).below(share)
}

impl Commands {
    pub fn new(options: &mut Options, step_seconds: f64) -> Result<Self, EnvError> {
        let mut range = |name, most: f64| options.range_within(name, [-most, most], [-100.0, 100.0]);
        let ranges = [range("forward_range", 1.0)?, range("sideways_range", 0.5)?, range("turning_range", 1.0)?];
        let choices = [("periodic", Changes::Periodic), ("gradual", Changes::Gradual), ("never", Changes::Never)];
        Ok(Self {
            ranges,
            changes: options.choice("command_changes", &choices)?,
            period: (options.number_within("command_seconds", 5.0, [0.0, 1e5])? / step_seconds).round().max(1.0),
        })
    }

    pub fn first(&self, random: &mut Random) -> Command<Expr> {
        let drawn = self.ranges.map(|[low, high]| random.uniform(low, high));
        Command::from_array(match self.changes {
            Changes::Periodic => chance(STANDING_SHARE, random).choose(&[0.0.into(); 3], &drawn),
            Changes::Gradual | Changes::Never => drawn,
        })
    }

    /// The command once an episode has taken so many steps.
    pub fn next(&self, current: Command<Expr>, steps: Expr, random: &mut Random) -> Command<Expr> {
        match self.changes {
            Changes::Never => current,
            Changes::Periodic => {
                let periods = |steps: Expr| ((steps + 0.5) / self.period).floor();
                periods(steps).above(periods(steps - 1.0)).choose(&self.first(random), &current)
            }
            Changes::Gradual => {
                let is_time = chance(self.period.recip(), random);
                Command::from_array(std::array::from_fn(|axis| {
                    let [low, high] = self.ranges[axis];
                    let drawn = chance(MOVING_SHARES[axis], random).select(random.uniform(low, high), 0.0);
                    (is_time & chance(0.5, random)).select(drawn, current.to_array()[axis])
                }))
            }
        }
    }
}

/// Sudden changes of the trunk's velocity, in any level direction.
pub(super) struct Pushes {
    /// The range of the steps between two.
    interval: [f64; 2],
    speeds: [f64; 2],
}

/// What one step has of them.
pub(super) struct Push {
    pub is_now: Mask<Expr>,
    /// The change of velocity along the world's x and y.
    pub velocity: [Expr; 2],
    pub steps_to_next: Expr,
}

impl Push {
    pub fn none() -> Self {
        Self { is_now: false.into(), velocity: [0.0.into(); 2], steps_to_next: 0.0.into() }
    }
}

impl Pushes {
    pub fn new(options: &mut Options, step_seconds: f64) -> Result<Self, EnvError> {
        let seconds = options.range_within("push_seconds_range", [5.0, 10.0], [0.0, 1e5])?;
        let speeds = options.range_within("push_speed_range", [0.1, 0.5], [0.0, 100.0])?;
        Ok(Self { interval: seconds.map(|seconds| seconds / step_seconds), speeds })
    }

    pub fn steps_to_first(&self, random: &mut Random) -> Expr {
        let [shortest, longest] = self.interval;
        random.uniform(shortest, longest)
    }

    pub fn advance(&self, steps_to_next: Expr, random: &mut Random) -> Push {
        let [slowest, fastest] = self.speeds;
        if fastest == 0.0 {
            return Push::none();
        }
        let is_now = steps_to_next.below(1.5);
        let speed = is_now.select(random.uniform(slowest, fastest), 0.0);
        let (sine, cosine) = random.uniform(0.0, TAU).sin_cos();
        let steps_to_next = is_now.select(self.steps_to_first(random), steps_to_next - 1.0);
        Push { is_now, velocity: [speed * cosine, speed * sine], steps_to_next }
    }
}
