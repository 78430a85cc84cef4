//! A task as data: its formulas as programs, which can be stored and then run without the code that defined them.

mod drawing;
mod pruning;
mod soundness;

use std::sync::Arc;

use fdual_scalar::{CheckedProgram, Expr, Key, Mask, Random, Scalar, Word, try_trace};
use serde::{Deserialize, Serialize, Serializer};

pub use self::drawing::{Drawing, DrawnSolid, ShapeKind};
use crate::error::EnvError;
use crate::scene::Scene;
use crate::shape::TaskShape;
use crate::space::BoxSpace;
use crate::task::{Outcome, Task};
use crate::terms::{self, TermKind, TermName, metric, reward_term};

/// All that a [`RecordedTask`] consists of. A program that draws random numbers has their key as its last
/// [`TaskRecord::KEY_INPUTS`] inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskRecord {
    /// The built-in task whose presets it takes, if any.
    pub presets: Option<String>,
    /// The keyword arguments that it was made with, as TOML.
    pub arguments: String,
    pub action_space: BoxSpace,
    pub max_episode_steps: u32,
    /// What each value of the state is called in messages.
    pub state_names: Vec<String>,
    /// See [`Task::settable_size`] and [`Task::positions`].
    pub settable: usize,
    pub positions: Option<usize>,
    pub terms: Vec<TermName>,
    /// From a key to a state.
    pub reset: CheckedProgram,
    /// From a state to an observation.
    pub observe: CheckedProgram,
    pub observe_for_critic: Option<CheckedProgram>,
    /// From a state, an action and a key to the next state, the reward, whether it terminates, and the terms.
    pub step: CheckedProgram,
    /// From a state and its new settable values to a state. With none, the other values stay as they are.
    pub set_state: Option<CheckedProgram>,
    pub drawing: Option<Drawing>,
}

impl TaskRecord {
    pub const KEY_INPUTS: usize = 2;

    /// The random numbers of a program whose key starts at this input.
    pub fn random_at(first_input: usize) -> Random {
        Random::new(Key([first_input, first_input + 1].map(|input| Word::from_bits(Expr::input(input)))))
    }
}

/// A task that replays recorded programs. Copies share them. Reading one with serde checks that it is sound.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "TaskRecord")]
pub struct RecordedTask(Arc<TaskRecord>);

impl Serialize for RecordedTask {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.record().serialize(serializer)
    }
}

/// Records a formula of so many inputs.
fn program(inputs: usize, formula: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<CheckedProgram, EnvError> {
    let traced = try_trace(|| formula(&(0..inputs).map(Expr::input).collect::<Vec<_>>()));
    let program = traced.map_err(|error| EnvError::Task(error.to_string()))?;
    CheckedProgram::try_from(program).map_err(|error| EnvError::Task(error.to_string()))
}

/// The bits of two draws serve as a key.
fn key(random: &mut Random) -> [Expr; TaskRecord::KEY_INPUTS] {
    [random.uniform(0.0, 1.0), random.uniform(0.0, 1.0)]
}

impl RecordedTask {
    /// Records a task. The recording draws other random numbers than the task does, and has no scene.
    pub fn of(task: &dyn Task) -> Result<Self, EnvError> {
        let shape = TaskShape::of(task)?;
        let step = |inputs: &[Expr]| {
            let (state, action) = inputs.split_at(shape.state);
            let mut named = Vec::new();
            let outcome =
                terms::collect(&mut named, || task.step(state, action, &mut TaskRecord::random_at(inputs.len())));
            let terms = named.iter().map(|term| term.value.detach()).collect();
            [outcome.state, vec![outcome.reward, outcome.terminated.0], terms].concat()
        };
        let for_critic = |state: &[Expr]| task.observe_for_critic(state).unwrap_or_default();
        let set_state = |inputs: &[Expr]| task.set_state(&inputs[..shape.state], &inputs[shape.state..]);
        Self::try_from(TaskRecord {
            presets: None,
            arguments: String::new(),
            action_space: task.action_space(),
            max_episode_steps: task.max_episode_steps(),
            state_names: (1..=shape.state).filter_map(|number| shape.value_name(number)).collect(),
            settable: shape.settable,
            positions: shape.positions,
            terms: shape.terms.clone(),
            reset: program(0, |_| task.reset(&mut TaskRecord::random_at(0)))?,
            observe: program(shape.state, |state| task.observe(state))?,
            observe_for_critic: shape.critic_observation.map(|_| program(shape.state, for_critic)).transpose()?,
            step: program(shape.state + shape.action, step)?,
            set_state: Some(program(shape.state + shape.settable, set_state)?),
            drawing: None,
        })
    }

    pub fn record(&self) -> &TaskRecord {
        &self.0
    }
}

impl TryFrom<TaskRecord> for RecordedTask {
    type Error = EnvError;

    fn try_from(record: TaskRecord) -> Result<Self, EnvError> {
        record.check().map_err(EnvError::Task)?;
        Ok(Self(Arc::new(record)))
    }
}

impl Task for RecordedTask {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.0.observe.outputs.len())
    }

    fn action_space(&self) -> BoxSpace {
        self.0.action_space.clone()
    }

    fn max_episode_steps(&self) -> u32 {
        self.0.max_episode_steps
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        self.0.reset.replay(&key(random))
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        self.0.observe.replay(state)
    }

    fn observe_for_critic(&self, state: &[Expr]) -> Option<Vec<Expr>> {
        Some(self.0.observe_for_critic.as_ref()?.replay(state))
    }

    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome {
        let mut next = self.0.step.replay(&[state, action, &key(random)].concat());
        let results = next.split_off(state.len());
        let [reward, terminated, ref values @ ..] = results[..] else { unreachable!("the record has been checked") };
        for (term, &value) in self.0.terms.iter().zip(values) {
            match term.kind {
                TermKind::Reward => _ = reward_term(&term.name, value),
                TermKind::Metric => metric(&term.name, value),
            }
        }
        Outcome { state: next, reward, terminated: Mask(terminated) }
    }

    fn settable_size(&self) -> usize {
        self.0.settable
    }

    fn positions(&self) -> Option<usize> {
        self.0.positions
    }

    fn set_state(&self, state: &[Expr], values: &[Expr]) -> Vec<Expr> {
        match &self.0.set_state {
            Some(program) => program.replay(&[state, values].concat()),
            None => [values, &state[values.len()..]].concat(),
        }
    }

    fn scene(&self, state: &[f64]) -> Option<Scene> {
        self.0.drawing.as_ref()?.scene(state)
    }

    fn state_size(&self) -> usize {
        self.0.state_names.len()
    }

    fn state_names(&self) -> Vec<String> {
        self.0.state_names.clone()
    }
}
