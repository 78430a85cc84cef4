//! The sizes of what a task gives, checked against what it declares.

use fdual_scalar::{Expr, Key, Random, try_trace};

use crate::error::EnvError;
use crate::task::Task;
use crate::terms::{self, TermName};

/// The sizes of a task's values, and the names of those that it logs.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskShape {
    pub state: usize,
    /// How many of the state's first values a caller may set.
    pub settable: usize,
    /// How many of those are `qpos`, in a MuJoCo task.
    pub positions: Option<usize>,
    pub observation: usize,
    /// The size of the critic's own observation, if it has one.
    pub critic_observation: Option<usize>,
    pub action: usize,
    pub terms: Vec<TermName>,
    /// See [`Task::state_names`].
    pub state_names: Vec<String>,
}

fn check_size(method: &str, found: usize, source: &str, expected: usize) -> Result<(), EnvError> {
    let fault = || EnvError::Task(format!("`{method}` gives {found} values, but {source} has {expected}"));
    if found == expected { Ok(()) } else { Err(fault()) }
}

impl TaskShape {
    /// The most reward terms and metrics that a task may have together. A GPU sums them all in one workgroup.
    pub const MAX_TERMS: usize = 64;

    /// What [`TaskShape::value_name`] gives for a step that ended because its contacts did not fit.
    pub const OUT_OF_SLOTS: &str = "a step had more contacts than slots; the robot's option `contact_slots` gives it more, \
         unless one geom spans too many triangles of a height field, which then needs to be coarser";

    /// Records each of the task's formulas once. The error says where they do not agree.
    pub fn of(task: &dyn Task) -> Result<Self, EnvError> {
        let mut shape = None;
        let traced = try_trace(|| {
            shape = Some(Self::record(task));
            Vec::new()
        });
        traced.map_err(|error| EnvError::Task(error.to_string()))?;
        shape.expect("the formula has run")
    }

    fn record(task: &dyn Task) -> Result<Self, EnvError> {
        let mut random = Random::new(Key([0.into(), 0.into()]));
        let mut misplaced = Vec::new();
        let state_size = terms::collect(&mut misplaced, || task.reset(&mut random)).len();
        check_size("reset", state_size, "its `state_size`", task.state_size())?;

        let state: Vec<Expr> = (0..state_size).map(Expr::input).collect();
        let observation = terms::collect(&mut misplaced, || task.observe(&state)).len();
        check_size("observe", observation, "its observation space", task.observation_space().size())?;
        let for_critic = terms::collect(&mut misplaced, || task.observe_for_critic(&state));

        let action: Vec<Expr> = (state_size..).take(task.action_space().size()).map(Expr::input).collect();
        let mut named = Vec::new();
        let outcome = terms::collect(&mut named, || task.step(&state, &action, &mut random));
        check_size("step", outcome.state.len(), "the state that `reset` gives", state_size)?;

        if let Some(term) = misplaced.first() {
            return Err(EnvError::Task(format!("`{}` is named outside `step`, where nothing logs it", term.name.name)));
        } else if named.len() > Self::MAX_TERMS {
            return Err(EnvError::Task(format!(
                "it names {} values, but the limit is {}",
                named.len(),
                Self::MAX_TERMS
            )));
        } else if task.settable_size() > state_size {
            return Err(EnvError::Task(format!("its `settable_size` is past the {state_size} values of its state")));
        }
        Ok(Self {
            state: state_size,
            settable: task.settable_size(),
            positions: task.positions(),
            observation,
            critic_observation: for_critic.map(|values| values.len()),
            action: action.len(),
            terms: named.into_iter().map(|term| term.name).collect(),
            state_names: task.state_names(),
        })
    }

    /// Puts a [`Transition::blown_value`](crate::Transition::blown_value) in words. The values of a step are numbered
    /// from 1: its state, its observations, its reward, and last its contacts. There is no name for 0.
    pub fn value_name(&self, number: usize) -> Option<String> {
        let positions = self.positions.unwrap_or(0);
        let motion = if positions > 0 { self.settable } else { 0 };
        let observed = self.state + self.observation;
        Some(match number.checked_sub(1)? {
            index if index < self.state_names.len() => self.state_names[index].clone(),
            index if index < positions => format!("qpos[{index}]"),
            index if index < motion => format!("qvel[{}]", index - positions),
            index if index < self.state => format!("state[{index}]"),
            index if index < observed => format!("observation[{}]", index - self.state),
            index if index < observed + self.critic_observation.unwrap_or(0) => {
                format!("the critic's observation[{}]", index - observed)
            }
            index if index == observed + self.critic_observation.unwrap_or(0) => "the reward".into(),
            _ => Self::OUT_OF_SLOTS.into(),
        })
    }
}
