//! Drops the values of a state that nothing reads. A robot's state offers thousands, of which a task uses a few.

use std::collections::BTreeSet;

use fdual_scalar::{CheckedProgram, Expr};

use super::{Drawing, TaskRecord, program};
use crate::error::EnvError;

/// The values of a state that stay, in order.
struct Live {
    indices: Vec<usize>,
    /// The size of the whole state.
    whole: usize,
}

impl Live {
    /// A program that takes the whole state and then so many `further` inputs, as one that takes only the live values.
    /// If it `gives_state`, its first outputs are cut down likewise.
    fn narrow(&self, whole: &CheckedProgram, further: usize, gives_state: bool) -> Result<CheckedProgram, EnvError> {
        program(self.indices.len() + further, |inputs| {
            let mut state = vec![Expr::from(0.0); self.whole];
            self.indices.iter().zip(inputs).for_each(|(&index, &value)| state[index] = value);
            let outputs = whole.replay(&[&state, &inputs[self.indices.len()..]].concat());
            if gives_state { self.pick(&outputs) } else { outputs }
        })
    }

    /// The live ones among values that start with a whole state, and all that follow it.
    fn pick<T: Clone>(&self, values: &[T]) -> Vec<T> {
        self.indices.iter().map(|&index| &values[index]).chain(&values[self.whole..]).cloned().collect()
    }
}

impl TaskRecord {
    /// This record without the values of its state, past the first `kept`, on which nothing else depends.
    pub fn pruned(self, kept: usize) -> Result<Self, EnvError> {
        self.check_programs().map_err(EnvError::Task)?;
        let live = self.live(kept)?;
        let of_state = |program: &CheckedProgram| live.narrow(program, 0, false);
        let redrawn =
            |drawing: &Drawing| of_state(&drawing.program).map(|program| Drawing { program, ..drawing.clone() });
        Ok(Self {
            state_names: live.pick(&self.state_names),
            reset: program(Self::KEY_INPUTS, |key| live.pick(&self.reset.replay(key)))?,
            observe: of_state(&self.observe)?,
            observe_for_critic: self.observe_for_critic.as_ref().map(of_state).transpose()?,
            step: live.narrow(&self.step, self.step_inputs() - live.whole, true)?,
            set_state: self.set_state.as_ref().map(|program| live.narrow(program, self.settable, true)).transpose()?,
            drawing: self.drawing.as_ref().map(redrawn).transpose()?,
            ..self
        })
    }

    fn live(&self, kept: usize) -> Result<Live, EnvError> {
        let whole = self.state_names.len();
        let drawn = self.drawing.as_ref().map(|drawing| &drawing.program);
        let readers = [Some(&self.observe), self.observe_for_critic.as_ref(), drawn].into_iter().flatten();
        let mut read: BTreeSet<usize> = readers.flat_map(|program| program.used_inputs()).chain(0..kept).collect();
        loop {
            let live = Live { indices: read.range(..whole).copied().collect(), whole };
            let writers = [Some(&self.step), self.set_state.as_ref()].into_iter().flatten();
            for writer in writers {
                read.extend(program(writer.inputs, |inputs| live.pick(&writer.replay(inputs)))?.used_inputs());
            }
            if read.range(..whole).count() == live.indices.len() {
                return Ok(live);
            }
        }
    }
}
