use fdual_scalar::{Expr, Key, Mask, Random, try_trace};

use crate::briefing::Briefing;
use crate::robot::Robot;
use crate::scene::Scene;
use crate::space::BoxSpace;

/// The formulas of an environment, as pure functions of a state vector.
///
/// They are called once, on [`Expr`]s, to record a program. Time limits, automatic resets and batching come from
/// [`Episode`](crate::Episode).
pub trait Task: Send + Sync {
    fn observation_space(&self) -> BoxSpace;

    fn action_space(&self) -> BoxSpace;

    /// An episode is truncated after so many steps, at most 2²⁴.
    fn max_episode_steps(&self) -> u32;

    /// Draws a first state.
    fn reset(&self, random: &mut Random) -> Vec<Expr>;

    /// What the policy sees of a state.
    fn observe(&self, state: &[Expr]) -> Vec<Expr>;

    /// What the critic sees of a state, if that is not what the policy sees. It may hold what no sensor could tell,
    /// since only training uses it.
    fn observe_for_critic(&self, _state: &[Expr]) -> Option<Vec<Expr>> {
        None
    }

    /// Takes one step. In training and evaluation, `action` is always within the action space.
    ///
    /// [`reward_term`](crate::reward_term) and [`metric`](crate::metric) name values of the step for the curves.
    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome;

    /// How many of a state's first values a caller may set. For a MuJoCo task these are `qpos` and `qvel`.
    fn settable_size(&self) -> usize {
        self.state_size()
    }

    /// How many of the state's settable values are `qpos`, for a MuJoCo task.
    fn positions(&self) -> Option<usize> {
        None
    }

    /// The state with those values replaced, and with whatever follows from them.
    fn set_state(&self, state: &[Expr], values: &[Expr]) -> Vec<Expr> {
        [values, &state[values.len()..]].concat()
    }

    /// The robot that the task simulates, if it has one whose `qpos` and `qvel` start its state.
    fn robot(&self) -> Option<&Robot> {
        None
    }

    /// What the values of a state are called in messages, if they have names.
    fn state_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// What it tells people about itself.
    fn briefing(&self) -> Briefing {
        Briefing::default()
    }

    /// How a state looks, if the task can be drawn.
    fn scene(&self, _state: &[f64]) -> Option<Scene> {
        None
    }

    /// How many values a state has.
    fn state_size(&self) -> usize {
        let mut size = 0;
        // Whoever records `reset` for use learns of any fault in it.
        let _ = try_trace(|| {
            size = self.reset(&mut Random::new(Key([0.into(), 0.into()]))).len();
            Vec::new()
        });
        size
    }
}

/// What one step of a [`Task`] leads to.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub state: Vec<Expr>,
    pub reward: Expr,
    /// The episode has reached an end of the task itself, after which nothing more can be earned.
    pub terminated: Mask<Expr>,
}
