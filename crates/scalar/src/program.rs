//! A recorded formula: single-assignment statements over 32-bit values, with structured control flow.
//!
//! The names of these types' variants and fields are part of the formats that store programs.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::stored::WrittenOperation;

/// Names a value of a program.
pub type Id = usize;

/// What a statement computes. Arguments are `a`, `b` and `c`, in order. Masks are the floats 1 and 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Input(usize),
    /// The bits of a float.
    Constant(u32),
    Copy,
    /// A copy that stops gradients.
    Detach,
    Neg,
    Abs,
    Sqrt,
    Exp,
    Ln,
    Floor,
    Finite,
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Less,
    /// `a·b + c`
    MulAdd,
    /// `a·b − c`
    MulSub,
    /// `c − a·b`
    NegMulAdd,
    /// `b` where `a` holds, else `c`.
    Select,
    /// An unsigned integer constant.
    Word(u32),
    /// Wrapping integer addition.
    WordAdd,
    WordXor,
    /// `a` rotated left by so many bits, then xor `b`.
    RotateXor(u32),
    /// The top 24 bits of an integer, as a float.
    TopBits,
    /// The address of row `a` in any table with so many rows. `a` is cut to a whole number and kept within them.
    TableRow(u32),
    /// The value at the address `a` of the table with this number.
    Load(u32),
    /// The address of row `a` in any array with so many rows. `a` is cut to a whole number and kept within them.
    ArrayRow(u32),
    /// The value at the address `a` of the array with this number.
    Read(u32),
    /// Puts `b` at the address `a` of the array with this number. What it defines has no value.
    Write(u32),
}

impl Op {
    /// How many arguments it takes.
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Input(_) | Constant(_) | Word(_) => 0,
            Copy | Detach | Neg | Abs | Sqrt | Exp | Ln | Floor | Finite | TopBits => 1,
            TableRow(_) | Load(_) | ArrayRow(_) | Read(_) => 1,
            Add | Sub | Mul | Div | Min | Max | Less | WordAdd | WordXor | RotateXor(_) | Write(_) => 2,
            MulAdd | MulSub | NegMulAdd | Select => 3,
        }
    }

    /// This operation, given the new number of each table and of each array.
    pub(crate) fn renumbered(self, tables: &[u32], arrays: &[u32]) -> Self {
        match self {
            Self::Load(table) => Self::Load(tables[table as usize]),
            Self::Read(array) => Self::Read(arrays[array as usize]),
            Self::Write(array) => Self::Write(arrays[array as usize]),
            other => other,
        }
    }
}

/// One operation and the value that it defines.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "WrittenOperation", into = "WrittenOperation")]
pub struct Operation {
    pub id: Id,
    pub op: Op,
    pub args: Vec<Id>,
}

/// A value that leaves a [`Statement::Skip`]. The body defines `taken`, and no two merges share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Merge {
    /// The value when the body is skipped. With none, the result is then unspecified.
    pub otherwise: Option<Id>,
    pub taken: Id,
    pub result: Id,
}

/// A variable of a [`Statement::Loop`]: `current` inside it and `result` after it. The body defines `next`, and no two
/// carries share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Carry {
    pub initial: Id,
    pub current: Id,
    pub next: Id,
    pub result: Id,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statement {
    Define(Operation),
    /// May skip its body where `needed` does not hold.
    Skip {
        needed: Id,
        body: Vec<Statement>,
        merges: Vec<Merge>,
    },
    /// Runs its body once, and then again while `again` holds.
    Loop {
        carries: Vec<Carry>,
        body: Vec<Statement>,
        again: Id,
        /// How often the body runs, where that is fixed, and else a guess. It changes no result.
        usual_rounds: usize,
    },
}

/// The floats of one of a program's tables. Copies share them, and they are written and compared as their bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Constants(Arc<[u32]>);

impl Deref for Constants {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl FromIterator<f32> for Constants {
    fn from_iter<I: IntoIterator<Item = f32>>(values: I) -> Self {
        Self(values.into_iter().map(f32::to_bits).collect())
    }
}

impl From<Vec<u32>> for Constants {
    fn from(bits: Vec<u32>) -> Self {
        Self(bits.into())
    }
}

impl From<Constants> for Vec<u32> {
    fn from(constants: Constants) -> Self {
        constants.0.to_vec()
    }
}

/// A function from numbered inputs to `outputs`, made by [`trace`](crate::trace).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Program {
    /// One more than the highest input number.
    pub inputs: usize,
    /// One more than the highest [`Id`].
    pub values: usize,
    /// Inputs and constants come first, outside all control flow.
    pub body: Vec<Statement>,
    pub outputs: Vec<Id>,
    /// The constants that it loads by an index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<Constants>,
    /// The length of each array that a lane has for itself. An array holds arbitrary values when a run starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arrays: Vec<usize>,
}

impl Program {
    /// The number of operations, counting each loop's body once.
    pub fn operations(&self) -> usize {
        fn count(body: &[Statement]) -> usize {
            let size = |statement: &Statement| match statement {
                Statement::Define(operation) => usize::from(!operation.args.is_empty()),
                Statement::Skip { body, .. } | Statement::Loop { body, .. } => count(body),
            };
            body.iter().map(size).sum()
        }
        count(&self.body)
    }

    /// The number of branches and loops.
    pub fn blocks(&self) -> usize {
        fn count(body: &[Statement]) -> usize {
            let blocks = |statement: &Statement| match statement {
                Statement::Define(_) => 0,
                Statement::Skip { body, .. } | Statement::Loop { body, .. } => 1 + count(body),
            };
            body.iter().map(blocks).sum()
        }
        count(&self.body)
    }

    /// An estimate of the operations that one run performs. Loops take their usual rounds, and a body that may be
    /// skipped counts half.
    pub fn expected_operations(&self) -> usize {
        fn count(body: &[Statement]) -> usize {
            let cost = |statement: &Statement| match statement {
                Statement::Define(operation) => usize::from(!operation.args.is_empty()),
                Statement::Skip { body, .. } => count(body) / 2,
                Statement::Loop { body, usual_rounds, .. } => count(body).saturating_mul(*usual_rounds),
            };
            body.iter().map(cost).fold(0, usize::saturating_add)
        }
        count(&self.body)
    }

    /// The operations that cannot be skipped: those outside all loops, and those of one pass through the loops.
    pub fn certain_operations(&self) -> [usize; 2] {
        fn count(body: &[Statement]) -> [usize; 2] {
            body.iter().fold([0, 0], |[straight, looped], statement| match statement {
                Statement::Define(operation) => [straight + usize::from(!operation.args.is_empty()), looped],
                Statement::Skip { .. } => [straight, looped],
                Statement::Loop { body, .. } => [straight, looped + count(body).iter().sum::<usize>()],
            })
        }
        count(&self.body)
    }
}
