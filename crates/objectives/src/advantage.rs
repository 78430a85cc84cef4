//! Generalised advantage estimation (Schulman et al. 2016).

use fdual_scalar::{Mask, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gae<N = f64> {
    /// γ
    pub discount: N,
    /// The λ of TD(λ).
    pub trace_decay: N,
}

/// A transition, or a tensor of them. The flags are ones and zeros.
#[derive(Clone, Copy, Debug)]
pub struct Step<S> {
    pub reward: S,
    pub value: S,
    /// The value of the observation that the step led to, before any reset.
    pub next_value: S,
    pub terminated: S,
    pub truncated: S,
}

impl<N: Copy> Gae<N> {
    /// A step's advantage, from that of the step after it. A time limit cuts the trace but keeps the next value.
    pub fn advantage<S: Scalar>(&self, step: Step<S>, next_advantage: S) -> S
    where
        N: Into<S>,
    {
        let discount: S = self.discount.into();
        let trace_decay: S = self.trace_decay.into();
        let terminated = Mask(step.terminated);
        let truncated = Mask(step.truncated);
        let error = step.reward + terminated.select(0.0, step.next_value) * discount - step.value;
        error + (terminated | truncated).select(0.0, next_advantage) * (discount * trace_decay)
    }
}
