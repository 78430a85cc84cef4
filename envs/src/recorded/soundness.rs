//! Whether the parts of a record fit together. Its programs have been verified one by one.

use std::collections::HashSet;

use fdual_scalar::Program;

use super::{Drawing, TaskRecord};
use crate::options::MAX_STEPS;
use crate::shape::TaskShape;

fn require(condition: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if condition { Ok(()) } else { Err(fault()) }
}

fn check_inputs(name: &str, program: &Program, inputs: usize) -> Result<(), String> {
    require(program.inputs <= inputs, || format!("`{name}` takes {} values, but is given {inputs}", program.inputs))
}

fn check_sizes(name: &str, program: &Program, inputs: usize, outputs: usize) -> Result<(), String> {
    check_inputs(name, program, inputs)?;
    let found = program.outputs.len();
    require(found == outputs, || format!("`{name}` gives {found} values, but must give {outputs}"))
}

impl TaskRecord {
    /// The most values of a state, an action or an observation.
    pub const MAX_SIZE: usize = 1 << 16;
    /// The most characters of a term's name.
    const MAX_NAME: usize = 200;

    pub(super) fn check(&self) -> Result<(), String> {
        self.check_programs()?;
        let state = self.state_names.len();
        let observations = [Some(&self.observe), self.observe_for_critic.as_ref()].into_iter().flatten();
        let sizes = observations.map(|program| ("an observation", program.outputs.len()));
        for (what, size) in sizes.chain([("an action", self.action_space.size())]) {
            require((1..=Self::MAX_SIZE).contains(&size), || {
                format!("{what} must have from 1 to {} values, but has {size}", Self::MAX_SIZE)
            })?;
        }
        require(state <= Self::MAX_SIZE, || {
            format!("its state has {state} values, but the limit is {}", Self::MAX_SIZE)
        })?;
        require(self.positions.unwrap_or(0) <= self.settable && self.settable <= state, || {
            "the settable part of its state is larger than the state".into()
        })?;
        let is_range = |&[low, high]: &[f64; 2]| low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY;
        require(self.action_space.bounds.iter().all(is_range), || "the bounds of an action must not fall".into())?;
        require((1..=MAX_STEPS).contains(&self.max_episode_steps), || {
            format!("`max_episode_steps` must be from 1 to {MAX_STEPS}, but is {}", self.max_episode_steps)
        })?;
        self.check_terms()
    }

    /// Checks that each program can be replayed on what it will be given.
    pub(super) fn check_programs(&self) -> Result<(), String> {
        let state = self.state_names.len();
        check_sizes("reset", &self.reset, Self::KEY_INPUTS, state)?;
        check_inputs("observe", &self.observe, state)?;
        self.observe_for_critic.iter().try_for_each(|program| check_inputs("observe", program, state))?;
        check_sizes("step", &self.step, self.step_inputs(), state + 2 + self.terms.len())?;
        let with_settable = state.saturating_add(self.settable);
        self.set_state.iter().try_for_each(|program| check_sizes("set_state", program, with_settable, state))?;
        let Some(Drawing { program, solids, seconds, .. }) = &self.drawing else { return Ok(()) };
        check_sizes("draw", program, state, solids.len() * Drawing::VALUES_PER_SOLID)?;
        require(solids.len() <= Drawing::MAX_SOLIDS, || format!("it draws more than {} solids", Drawing::MAX_SOLIDS))?;
        require((1e-6..=1e6).contains(seconds), || format!("`dt` must be from 1e-6 to 1e6 seconds, but is {seconds}"))
    }

    pub(super) fn step_inputs(&self) -> usize {
        self.state_names.len() + self.action_space.size() + Self::KEY_INPUTS
    }

    fn check_terms(&self) -> Result<(), String> {
        let count = self.terms.len();
        require(count <= TaskShape::MAX_TERMS, || {
            format!("it names {count} values, but the limit is {}", TaskShape::MAX_TERMS)
        })?;
        let mut seen = HashSet::new();
        for name in self.terms.iter().map(|term| &term.name) {
            let is_plain = (1..=Self::MAX_NAME).contains(&name.chars().count()) && !name.contains(char::is_control);
            require(is_plain, || format!("{name:?} must be from 1 to {} printable characters", Self::MAX_NAME))?;
            require(seen.insert(name), || format!("{name:?} names two of its reward terms and metrics"))?;
        }
        Ok(())
    }
}
