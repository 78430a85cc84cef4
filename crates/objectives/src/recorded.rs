//! A divergence as data: its two formulas as programs, so that a config can hold it.

use std::sync::{Mutex, PoisonError};

use fdual_scalar::{CheckedProgram, Scalar};
use serde::{Deserialize, Serialize};

use crate::custom::Generator;
use crate::error::DivergenceError;

/// The formulas of a [`Generator`], each a program from one number to one number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedGenerator {
    pub generator: CheckedProgram,
    pub weight: CheckedProgram,
}

impl RecordedGenerator {
    /// The most values that the recording of either formula may have made.
    pub const MAX_VALUES: usize = 2000;

    /// The one copy of these formulas that lasts as long as the process does.
    pub(crate) fn interned(self) -> Result<&'static Self, DivergenceError> {
        static KNOWN: Mutex<Vec<&RecordedGenerator>> = Mutex::new(Vec::new());
        for program in [&self.generator, &self.weight] {
            let is_small = program.inputs <= 1 && program.values <= Self::MAX_VALUES;
            if !is_small || program.evaluate(&[1.0]).is_none_or(|outputs| outputs.len() != 1) {
                return Err(DivergenceError::NotAFormula);
            }
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(known.iter().copied().find(|&other| *other == self).unwrap_or_else(|| {
            let leaked = &*Box::leak(Box::new(self));
            known.push(leaked);
            leaked
        }))
    }
}

fn apply<S: Scalar>(program: &CheckedProgram, input: S) -> S {
    program.evaluate(&[input]).expect("it was checked when it was interned")[0]
}

impl Generator for RecordedGenerator {
    fn generator<S: Scalar>(&self, x: S) -> S {
        apply(&self.generator, x)
    }

    fn weight<S: Scalar>(&self, y: S) -> S {
        apply(&self.weight, y)
    }
}
