//! Generalised advantage estimation (Schulman et al. 2016).

use fdual_scalar::{Mask, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gae {
    /// γ
    pub discount: f64,
    /// The λ of TD(λ).
    pub trace_decay: f64,
}

/// A transition, or a tensor of them. The flags are ones and zeros.
#[derive(Clone, Copy, Debug)]
pub struct Step<S> {
    pub reward: S,
    pub value: S,
    /// Of the observation that the step led to, before any reset.
    pub next_value: S,
    pub terminated: S,
    pub truncated: S,
}

impl Gae {
    /// A step's advantage, from that of the step after it. A time limit cuts the trace but keeps the next value.
    pub fn advantage<S: Scalar>(&self, step: Step<S>, next_advantage: S) -> S {
        let (terminated, truncated) = (Mask(step.terminated), Mask(step.truncated));
        let error = step.reward + terminated.select(0.0, step.next_value) * self.discount - step.value;
        error + (terminated | truncated).select(0.0, next_advantage) * (self.discount * self.trace_decay)
    }
}
