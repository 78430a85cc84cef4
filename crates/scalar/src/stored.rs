//! Programs in files. Whoever wrote the file, a program that has been read is sound and within limits.

use serde::{Deserialize, Serialize};

use crate::error::ProgramError;
use crate::program::{Id, Op, Operation, Program};

/// A [`Program`] that verifies and keeps to the limits on its size and its work. Reading one with serde checks that.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Program")]
pub struct CheckedProgram(Program);

impl CheckedProgram {
    /// The most operations, counting each loop's body once.
    pub const MAX_OPERATIONS: usize = 200_000;
    /// The most branches and loops.
    pub const MAX_BLOCKS: usize = 10_000;
    /// The most values that its recording may have made, including those that were then found to be unused.
    pub const MAX_VALUES: usize = 2_000_000;
    /// The most operations of one run, if every branch is taken and every loop goes to its limit.
    pub const MAX_WORK: f64 = 1e12;
    /// The most floats of its tables together.
    pub const MAX_CONSTANTS: usize = 8_000_000;
    /// The most floats of one lane's arrays together.
    pub const MAX_CELLS: usize = 50_000;
}

impl TryFrom<Program> for CheckedProgram {
    type Error = ProgramError;

    fn try_from(program: Program) -> Result<Self, ProgramError> {
        let within = |what, found: f64, limit: f64| match found <= limit {
            true => Ok(()),
            false => Err(ProgramError::TooLarge { what, found: found as u64, limit: limit as u64 }),
        };
        within("values", program.values.max(program.inputs) as f64, Self::MAX_VALUES as f64)?;
        within("operations", program.operations() as f64, Self::MAX_OPERATIONS as f64)?;
        within("branches and loops", program.blocks() as f64, Self::MAX_BLOCKS as f64)?;
        let constants = program.tables.iter().map(|table| table.len() as f64).sum();
        within("values in tables", constants, Self::MAX_CONSTANTS as f64)?;
        within("values in arrays", program.arrays.iter().map(|&rows| rows as f64).sum(), Self::MAX_CELLS as f64)?;
        within("operations in its longest run", program.most_operations()?, Self::MAX_WORK)?;
        Ok(Self(program))
    }
}

impl std::ops::Deref for CheckedProgram {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.0
    }
}

/// An operation as it is written: `[id, op, args]`.
#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenOperation(Id, Op, Vec<Id>);

impl From<Operation> for WrittenOperation {
    fn from(Operation { id, op, args }: Operation) -> Self {
        Self(id, op, args)
    }
}

impl From<WrittenOperation> for Operation {
    fn from(WrittenOperation(id, op, args): WrittenOperation) -> Self {
        Self { id, op, args }
    }
}
