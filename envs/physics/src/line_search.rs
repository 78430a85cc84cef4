//! Finds how far along a Newton step the solver's cost is least, as the root of its slope, which only rises.

use fdual_scalar::{Mask, Scalar, repeat_while, state};

use crate::constraint::{Prediction, Response};

const MAX_ROUNDS: usize = 12;

/// What is known of a step from the linear system that it solves.
pub(crate) struct Line<S> {
    /// The step's square under the mass matrix, with the equalities.
    pub inertia: S,
    pub prediction: Prediction<S>,
    /// The search ends where the slope has fallen to this share of its first.
    pub flat_enough: f64,
}

#[derive(Clone, Copy)]
struct Bracket<S> {
    low: S,
    high: S,
    share: S,
    is_running: Mask<S>,
}

state!(Bracket { low, high, share, is_running });

/// `response` gives what the constraints do at a share of the step. The result is exactly 1 where the whole step is
/// good enough, or where none is needed.
pub(crate) fn best_share<S: Scalar>(line: &Line<S>, is_needed: Mask<S>, response: impl Fn(S) -> Response<S>) -> S {
    const LONGEST: f64 = 8.0;
    let Line { inertia, prediction, flat_enough } = *line;
    let tolerance = (inertia + prediction.fall) * flat_enough + prediction.gross_power * (8.0 * S::EPSILON);
    let mut bracket = Bracket { low: S::from(0.0), high: S::from(LONGEST), share: S::from(1.0), is_running: is_needed };
    repeat_while(MAX_ROUNDS, &mut bracket, |_: S, Bracket { low, high, share, is_running }| {
        let Response { power, curvature } = response(*share);
        // The linear system's solution balances the predicted forces, which gives the slope without any other force.
        let slope = (*share - 1.0) * inertia + prediction.power - power;
        *is_running = *is_running & slope.abs().above(tolerance);
        *low = slope.below(0.0).select(*share, *low);
        *high = slope.below(0.0).select(*high, *share);
        let by_newton = *share - slope / (inertia + curvature).max(1e-30);
        let next = (by_newton.above(*low) & by_newton.below(*high)).select(by_newton, (*low + *high) * 0.5);
        *share = is_running.select(next, *share);
        *is_running
    });
    bracket.share
}
