//! The part of a robot's task that is particular to it.

use fdual_physics::{Derived, State};
use fdual_scalar::{Expr, Mask, Random};

/// How a [`Robot`](crate::Robot) starts, what it observes, what it earns, and when it has failed. Only the reward has
/// no default.
///
/// MuJoCo's derived quantities, such as positions of bodies and contact forces, lag one physics step behind `qpos` and
/// `qvel`, and cannot be had again from those. So the rules take the *readings* that they need after each step.
pub trait Rules: Send + Sync + 'static {
    /// Whether the robot goes far while the rules ask only how far it goes in each step. Each step then starts from the
    /// origin, which keeps float32 accurate.
    const TRAVELS: bool = false;

    /// An episode's first state, from the pose of the file or of the keyframe. By default it has a little noise.
    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        ResetNoise::uniform(0.01).apply(rest, random)
    }

    /// The readings that are kept with the state. For rules that travel, `drift` is how far the robot is from where the
    /// next step will start it.
    fn readings(&self, _derived: &Derived<Expr>, _drift: [Expr; 3]) -> Vec<Expr> {
        Vec::new()
    }

    /// What the policy sees. By default that is `qpos`, `qvel` and the readings.
    fn observe(&self, state: &State<Expr>, readings: &[Expr]) -> Vec<Expr> {
        [&state.qpos, &state.qvel, readings].concat()
    }

    /// What the critic sees, if that is not what the policy sees.
    fn observe_for_critic(&self, _state: &State<Expr>, _readings: &[Expr]) -> Option<Vec<Expr>> {
        None
    }

    /// What a step earns. [`reward_term`](crate::reward_term) names its parts.
    fn reward(&self, step: &RobotStep) -> Expr;

    /// Whether a step ends the episode. By default only the time limit does.
    fn terminated(&self, _step: &RobotStep) -> Mask<Expr> {
        false.into()
    }
}

/// One step of a robot, over all its frames.
pub struct RobotStep<'a> {
    pub before: &'a State<Expr>,
    /// The readings that were kept with `before`.
    pub readings: &'a [Expr],
    /// The control of each actuator.
    pub action: &'a [Expr],
    /// The sum of the controls' squares. Under an [action scale](crate::Robot::action_scale), a servo's counts from its
    /// rest.
    pub effort: Expr,
    pub after: &'a State<Expr>,
    pub derived: &'a Derived<Expr>,
    /// The seconds that the step lasted.
    pub duration: f64,
}

/// Noise on every position and velocity at a reset.
#[derive(Clone, Copy)]
pub struct ResetNoise {
    scale: f64,
    normal_velocities: bool,
}

impl ResetNoise {
    /// Noise that is uniform within ±`scale`.
    pub fn uniform(scale: f64) -> Self {
        Self { scale, normal_velocities: false }
    }

    /// Noise that is uniform within ±`scale` on positions, and normal with that deviation on velocities.
    pub fn with_normal_velocities(scale: f64) -> Self {
        Self { scale, normal_velocities: true }
    }

    pub fn apply(self, mut state: State<Expr>, random: &mut Random) -> State<Expr> {
        state.qpos.iter_mut().for_each(|position| *position += random.uniform(-self.scale, self.scale));
        for velocity in &mut state.qvel {
            *velocity += if self.normal_velocities {
                random.normal() * self.scale
            } else {
                random.uniform(-self.scale, self.scale)
            };
        }
        state
    }
}
