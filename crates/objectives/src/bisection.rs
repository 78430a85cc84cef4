//! The dual search for total variation, whose weight is 0 below λ − η/2, the cap above λ + η/2, and 1 between.
//!
//! Each of those two cuts is bisected until its ends are neighbouring floats. The samples between them are ties, and
//! take the one fractional weight that meets the constraints.

use fdual_scalar::{Mask, Scalar, state};

use crate::bracket::{inside, narrow};
use crate::divergence::Divergence;
use crate::limits::{MAX_ROUNDS, TINY};
use crate::problem::{Constraint, Dual, DualProblem};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bisection<S> {
    cuts: [Cut<S>; 2],
    mean: S,
    rounds: S,
}

#[derive(Clone, Copy, Debug)]
struct Cut<S> {
    bracket: [S; 2],
    /// The error of the cut's constraint at each end of the bracket. It falls as the cut rises.
    errors: [S; 2],
}

state!(Bisection { cuts, mean, rounds });
state!(Cut { bracket, errors });

impl<S: Scalar> Cut<S> {
    fn middle(&self) -> S {
        (self.bracket[0] + self.bracket[1]) * 0.5
    }

    /// How much of a sample lies below the cut.
    fn share_below(&self, advantage: S) -> S {
        let tie = self.errors[0] / (self.errors[0] - self.errors[1]).max(TINY);
        advantage.below(self.bracket[0]).select(1.0, advantage.below(self.bracket[1]).select(tie, 0.0))
    }
}

/// The errors of the two cuts' constraints, given the share of the samples below each cut.
fn errors<S: Scalar>(problem: &DualProblem<S>, [lower, upper]: [S; 2]) -> [S; 2] {
    let room = problem.divergence.max_weight() - 1.0;
    match problem.constraint {
        // The mass taken from the bottom and put on the top is the divergence. The cap may allow less than ε.
        Constraint::Bound(epsilon) => {
            let moved = epsilon.min(room / (room + 1.0));
            [-lower + moved, -upper + (-moved / room + 1.0)]
        }
        Constraint::Temperature(_) => [(-upper + 1.0) * room - lower; 2],
    }
}

impl<S: Scalar> Bisection<S> {
    pub fn new(problem: &DualProblem<S>, mean: S, reach: S) -> Self {
        let half = match problem.constraint {
            Constraint::Bound(_) => S::from(0.0),
            Constraint::Temperature(temperature) => temperature / 2.0,
        };
        let reach = reach + mean.abs() * 1e-3 + (half * 2.0 + TINY);
        let [lowest, highest] = [0.0, 1.0].map(|share| errors(problem, [S::from(share); 2]));
        let cut = |index: usize| {
            let centre = mean + [-half, half][index];
            Cut { bracket: [centre - reach, centre + reach], errors: [lowest[index], highest[index]] }
        };
        Self { cuts: [cut(0), cut(1)], mean, rounds: S::from(0.0) }
    }

    pub fn dual(&self) -> Dual<S> {
        let [lower, upper] = self.cuts.map(|cut| cut.bracket[0]);
        Dual { temperature: (upper - lower).max(0.0), baseline: (lower + upper) * 0.5, mean_advantage: self.mean }
    }

    pub fn weight(&self, divergence: &Divergence, advantage: S) -> S {
        let [lower, upper] = self.cuts.map(|cut| -cut.share_below(advantage) + 1.0);
        lower + upper * (divergence.max_weight() - 1.0)
    }

    pub fn terms(&self, advantage: S) -> [S; 5] {
        std::array::from_fn(|index| self.cuts.get(index).map_or(S::from(0.0), |cut| advantage.below(cut.middle()).0))
    }

    pub fn advance(&mut self, problem: &DualProblem<S>, [lower, upper, ..]: [S; 5]) -> Mask<S> {
        let mut open = Mask::from(false);
        for (cut, error) in self.cuts.iter_mut().zip(errors(problem, [lower, upper])) {
            let tried = cut.middle();
            let too_low = error.above(0.0);
            *cut = Cut { bracket: narrow(cut.bracket, tried, too_low), errors: narrow(cut.errors, error, too_low) };
            open = open | inside(cut.middle(), cut.bracket);
        }
        self.rounds = self.rounds + 1.0;
        open & self.rounds.below(MAX_ROUNDS)
    }
}
