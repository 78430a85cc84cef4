//! All that is wrong with a file, so that one message can list it.

use crate::compile::ModelError;

/// More than these would scroll the first ones away.
const MAX_LISTED: usize = 30;

pub(super) struct Faults {
    found: Vec<ModelError>,
    forgives_invalid: bool,
}

impl Faults {
    pub fn new(forgives_invalid: bool) -> Self {
        Self { found: Vec::new(), forgives_invalid }
    }

    /// Notes something that cannot be simulated. A fault in a class is noted once, however many elements inherit it.
    pub fn refuse(&mut self, fault: ModelError) {
        if !self.is_full() && !self.found.contains(&fault) {
            self.found.push(fault);
        }
    }

    /// Whether no further fault would be listed.
    pub fn is_full(&self) -> bool {
        self.found.len() == MAX_LISTED
    }

    /// Notes something that MuJoCo refuses, though the robot can be simulated without heeding it.
    pub fn invalid(&mut self, fault: ModelError) {
        if !self.forgives_invalid {
            self.refuse(fault);
        }
    }

    /// The result's value, or else its error is refused.
    pub fn note<T>(&mut self, result: Result<T, ModelError>) -> Option<T> {
        result.map_err(|fault| self.refuse(fault)).ok()
    }

    /// The result's value, or else its error is noted as invalid.
    pub fn tolerate<T>(&mut self, result: Result<T, ModelError>) -> Option<T> {
        result.map_err(|fault| self.invalid(fault)).ok()
    }

    /// The first fault, whose reason ends with a line for each of the others.
    pub fn result(&self) -> Result<(), ModelError> {
        let Some((first, others)) = self.found.split_first() else { return Ok(()) };
        let lines: String = others.iter().map(|fault| format!("\n{fault}")).collect();
        Err(ModelError::new(&first.subject, format!("{}{lines}", first.reason)))
    }
}
