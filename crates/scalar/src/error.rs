//! What can be wrong with a formula that is being recorded, or with a program.

use crate::program::Id;

/// Why a formula has no program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TraceError {
    #[error("a value was kept from an earlier recording; compute it anew in each call of the formula")]
    StaleValue,
    #[error("a random draw in a loop would be the same in every round; draw from `random.for_round(index)`")]
    RepeatedDraw,
    #[error("a loop, a branch or an array has no derivative")]
    ControlFlowInGradient,
    #[error(transparent)]
    Invalid(#[from] ProgramError),
}

/// Why a program cannot be run. [`Program::verify`](crate::Program::verify) finds these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProgramError {
    #[error("v{0} is used where it is not defined; a value leaves a branch or a loop only through its state")]
    OutOfScope(Id),
    #[error("v{0} is defined twice, or is past the program's number of values")]
    BadDefinition(Id),
    #[error("the operation that defines v{0} has the wrong number of arguments, or a number that is out of range")]
    BadOperation(Id),
    #[error("the input or constant v{0} does not stand at the start of the program")]
    MisplacedLeaf(Id),
    #[error("v{0} is passed on by a branch or a loop whose body does not define it for that use alone")]
    NotLocal(Id),
    #[error("the loop that goes on while v{0} holds does not count its rounds up to a limit of at most 2²⁴")]
    Unbounded(Id),
    #[error("v{0} reaches a table or an array at an address that was not made for one of its length")]
    UncheckedAddress(Id),
    #[error("the program has {found} {what}, but the limit is {limit}")]
    TooLarge { what: &'static str, found: u64, limit: u64 },
}
