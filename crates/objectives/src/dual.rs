//! The dual variables: minimise g(η, λ) = η·mean f*((A − λ)/η) + λ + ηε.
//!
//! At the minimum the weights w = f*′((A − λ)/η) have mean w = 1 and mean f(w) = ε. The search is a state machine whose
//! every round needs five means over the batch, which lets a GPU run it without the host.

use fdual_scalar::{Mask, Scalar, State};

use crate::bisection::Bisection;
use crate::divergence::Family;
use crate::newton::Newton;
use crate::problem::{Constraint, Dual, DualProblem, Solution};

/// The search for the dual variables, between two passes over the batch.
#[derive(Clone, Copy, Debug)]
pub struct Search<S>(Method<S>);

#[derive(Clone, Copy, Debug)]
enum Method<S> {
    Newton(Newton<S>),
    Bisection(Bisection<S>),
}

impl<S: Scalar> State<S> for Search<S> {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        match &mut self.0 {
            Method::Newton(search) => search.visit(action),
            Method::Bisection(search) => search.visit(action),
        }
    }
}

impl<S: Scalar> Search<S> {
    pub fn dual(&self) -> Dual<S> {
        match &self.0 {
            Method::Newton(search) => search.dual(),
            Method::Bisection(search) => search.dual(),
        }
    }
}

impl DualProblem {
    /// Solves on the host in float64, for finite advantages of any size.
    pub fn solve(&self, advantages: &[f64]) -> Solution<Vec<f64>> {
        /// The search's own bounds leave room for advantages of these sizes.
        const ORDINARY_SIZES: std::ops::Range<f64> = 1e-12..1e12;
        let largest = advantages.iter().fold(0.0, |largest: f64, advantage| largest.max(advantage.abs()));
        if largest == 0.0 || ORDINARY_SIZES.contains(&largest) {
            return self.search(advantages);
        }
        let constraint = match self.constraint {
            Constraint::Temperature(temperature) => {
                Constraint::Temperature((temperature / largest).clamp(f64::MIN_POSITIVE.sqrt(), f64::MAX.sqrt()))
            }
            bound => bound,
        };
        let scaled: Vec<f64> = advantages.iter().map(|advantage| advantage / largest).collect();
        let Solution { dual, weights } = Self { constraint, ..*self }.search(&scaled);
        let temperature = match self.constraint {
            Constraint::Temperature(temperature) => temperature,
            Constraint::Bound(_) => dual.temperature * largest,
        };
        let dual =
            Dual { temperature, baseline: dual.baseline * largest, mean_advantage: dual.mean_advantage * largest };
        Solution { dual, weights }
    }

    fn search(&self, advantages: &[f64]) -> Solution<Vec<f64>> {
        let count = advantages.len() as f64;
        let mean = advantages.iter().sum::<f64>() / count;
        let spread = advantages.iter().map(|advantage| (advantage - mean).abs()).sum::<f64>() / count;
        let mut search = self.start(mean, spread, advantages.len());
        loop {
            let terms = advantages.iter().map(|&advantage| self.terms(&search, advantage));
            let sums = terms.fold([0.0; 5], |sums, terms| std::array::from_fn(|i| sums[i] + terms[i]));
            if self.advance(&mut search, sums.map(|sum| sum / count)).0 == 0.0 {
                let weights = advantages.iter().map(|&advantage| self.weight(&search, advantage)).collect();
                return Solution { dual: search.dual(), weights };
            }
        }
    }
}

impl<N: Copy> DualProblem<N> {
    fn over<S: From<N>>(&self) -> DualProblem<S> {
        self.with_value(self.constraint.value().into())
    }

    /// Starts from the advantages' mean and mean absolute deviation.
    pub fn start<S: Scalar + From<N>>(&self, mean: S, spread: S, count: usize) -> Search<S> {
        // No advantage is further than this from the mean.
        let reach = spread * (2 * count) as f64;
        Search(match self.divergence.family() {
            Family::TotalVariation => Method::Bisection(Bisection::new(&self.over(), mean, reach)),
            _ => Method::Newton(Newton::new(self.over().constraint, mean, spread, reach)),
        })
    }

    /// A sample's weight. When the bound cannot bind, a finished search gives the weights' limit as η falls to 0.
    pub fn weight<S: Scalar>(&self, search: &Search<S>, advantage: S) -> S {
        match &search.0 {
            Method::Newton(search) => search.weight(&self.divergence, advantage),
            Method::Bisection(search) => search.weight(&self.divergence, advantage),
        }
    }

    /// What [`DualProblem::advance`] needs the means of.
    pub fn terms<S: Scalar>(&self, search: &Search<S>, advantage: S) -> [S; 5] {
        match &search.0 {
            Method::Newton(search) => search.terms(&self.divergence, advantage),
            Method::Bisection(search) => search.terms(advantage),
        }
    }

    /// Takes one round, and returns whether another is needed.
    pub fn advance<S: Scalar + From<N>>(&self, search: &mut Search<S>, means: [S; 5]) -> Mask<S> {
        match &mut search.0 {
            Method::Newton(search) => search.advance(self.over().constraint, means),
            Method::Bisection(search) => search.advance(&self.over(), means),
        }
    }
}
