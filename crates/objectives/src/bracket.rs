//! An interval `[low, high]` that holds the root which a search is looking for.

use fdual_scalar::{Mask, Scalar};

/// Puts what was tried in place of the bracket's end on its side.
pub(crate) fn narrow<S: Scalar>([low, high]: [S; 2], tried: S, too_low: Mask<S>) -> [S; 2] {
    [too_low.select(tried, low), too_low.select(high, tried)]
}

pub(crate) fn inside<S: Scalar>(value: S, [low, high]: [S; 2]) -> Mask<S> {
    value.above(low) & value.below(high)
}
