//! The dual problem of a batch, and its solution.

use crate::divergence::Divergence;

/// How far the new distribution may move from the sampled one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint<N = f64> {
    /// The divergence is at most this positive ε.
    Bound(N),
    /// The divergence is a penalty with this positive coefficient η, in the advantages' units.
    Temperature(N),
}

impl<N: Copy> Constraint<N> {
    /// ε or η.
    pub fn value(self) -> N {
        let (Self::Bound(value) | Self::Temperature(value)) = self;
        value
    }
}

/// `N` is the type of the constraint's value: a number, or a stand-in for one that a kernel loads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DualProblem<N = f64> {
    pub divergence: Divergence,
    pub constraint: Constraint<N>,
}

/// The dual variables of a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dual<S> {
    /// η. It is 0 when the bound cannot bind: the advantages are all equal, or the cap keeps the divergence below ε.
    pub temperature: S,
    /// λ
    pub baseline: S,
    pub mean_advantage: S,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Solution<W> {
    pub dual: Dual<f64>,
    /// One for each advantage, with mean 1.
    pub weights: W,
}

impl<N: Copy> DualProblem<N> {
    /// This problem with another value of ε or η.
    pub fn with_value<M>(&self, value: M) -> DualProblem<M> {
        let constraint = match self.constraint {
            Constraint::Bound(_) => Constraint::Bound(value),
            Constraint::Temperature(_) => Constraint::Temperature(value),
        };
        DualProblem { divergence: self.divergence, constraint }
    }
}
