use crate::limits::{ALPHAS, MAX_WEIGHTS};

/// Why a divergence cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DivergenceError {
    #[error("α must be in {ALPHAS:?}, but is {0}")]
    Alpha(f64),
    #[error("the largest weight must be in {MAX_WEIGHTS:?}, but is {0}")]
    MaxWeight(f64),
    #[error("a generator must be 0 at 1, with a slope of 0 there")]
    NotCentred,
    #[error("`weight` must invert the generator's derivative, but gives {found} where {expected} is right")]
    NotInverse { expected: f64, found: f64 },
    #[error("each function of a recorded divergence must be a short formula from one number to one number")]
    NotAFormula,
}
