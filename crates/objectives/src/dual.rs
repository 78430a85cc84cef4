//! The dual variables: minimise g(η, λ) = η·mean f*((A − λ)/η) + λ + ηε.
//!
//! At the minimum the weights w = f*′((A − λ)/η) have mean w = 1 and mean f(w) = ε. The first condition is monotone in
//! λ, and with it met the second is monotone in η, so Newton's method inside brackets finds both. The search is a state
//! machine whose every round needs five means over the batch, which lets a GPU run it without the host.
//!
//! It works in the advantages' own units. Standardising them first would let one huge outlier round the others away.

use fdual_scalar::{Mask, Scalar, state};

use crate::divergence::{Divergence, TINY};

const HUGE: f64 = 1e30;
/// The cube of this does not overflow float32.
const MAX_ARGUMENT: f64 = 1e12;
/// One round changes the temperature by at most e to this power.
const MAX_LOG_STEP: f64 = 4.0;
/// Ordinary batches take 5 to 25.
const MAX_ROUNDS: f64 = 500.0;

/// How far the new distribution may move from the sampled one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    /// The divergence is at most this positive ε.
    Bound(f64),
    /// The divergence is a penalty with this positive coefficient η, in the advantages' units.
    Temperature(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DualProblem {
    pub divergence: Divergence,
    pub constraint: Constraint,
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

/// The search for the dual variables, between two passes over the batch.
#[derive(Clone, Copy, Debug)]
pub struct Search<S> {
    temperature: S,
    /// λ is `pivot + baseline`. Two parts resolve it finer than the gap between neighbouring advantages, which the
    /// weights need as the temperature falls.
    pivot: S,
    baseline: S,
    temperature_bracket: [S; 2],
    baseline_bracket: [S; 2],
    /// How far the mean weight was from 1 in the round before.
    previous_error: S,
    mean: S,
    /// No advantage is further than this from the mean.
    reach: S,
    rounds: S,
    collapsed: Mask<S>,
}

impl<S: Scalar> Default for Search<S> {
    /// A placeholder, for [`State::set_scalars`](fdual_scalar::State::set_scalars) to fill.
    fn default() -> Self {
        Self::around(S::from(0.0), S::from(0.0), S::from(1.0))
    }
}

state!(Search {
    temperature,
    pivot,
    baseline,
    temperature_bracket,
    baseline_bracket,
    previous_error,
    mean,
    reach,
    rounds,
    collapsed
});

fn tolerance<S: Scalar>() -> f64 {
    S::EPSILON.powf(2.0 / 3.0)
}

/// Below this temperature, advantages that differ at all have weights at the ends of their range.
fn coldest<S: Scalar>(pivot: S) -> S {
    (pivot.abs() * (S::EPSILON / 100.0)).max(TINY)
}

impl<S: Scalar> Search<S> {
    fn around(mean: S, reach: S, temperature: S) -> Self {
        Self {
            temperature,
            pivot: mean,
            baseline: S::from(0.0),
            temperature_bracket: [S::from(0.0), S::from(HUGE)],
            baseline_bracket: [-reach, reach],
            previous_error: S::from(HUGE),
            mean,
            reach,
            rounds: S::from(0.0),
            collapsed: Mask::from(false),
        }
    }

    pub fn dual(&self) -> Dual<S> {
        let temperature = self.collapsed.select(0.0, self.temperature);
        Dual { temperature, baseline: self.pivot + self.baseline, mean_advantage: self.mean }
    }

    fn argument(&self, advantage: S) -> S {
        ((advantage - self.pivot - self.baseline) / self.temperature).clip(-MAX_ARGUMENT, MAX_ARGUMENT)
    }
}

impl DualProblem {
    /// Solves on the host in float64.
    pub fn solve(&self, advantages: &[f64]) -> Solution<Vec<f64>> {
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

    /// Starts from the advantages' mean and mean absolute deviation, at the solution for normal ones and small ε.
    pub fn start<S: Scalar>(&self, mean: S, spread: S, count: usize) -> Search<S> {
        let temperature = match self.constraint {
            Constraint::Bound(epsilon) => (spread * (std::f64::consts::PI / (4.0 * epsilon)).sqrt()).max(coldest(mean)),
            Constraint::Temperature(temperature) => S::from(temperature),
        };
        Search::around(mean, spread * (2 * count) as f64, temperature)
    }

    /// A sample's weight. When the bound cannot bind, a finished search gives the weights' limit as η falls to 0.
    pub fn weight<S: Scalar>(&self, search: &Search<S>, advantage: S) -> S {
        self.divergence.weight(search.argument(advantage))
    }

    /// What [`DualProblem::advance`] needs the means of.
    pub fn terms<S: Scalar>(&self, search: &Search<S>, advantage: S) -> [S; 5] {
        let y = search.argument(advantage);
        let (weight, slope) = (self.divergence.weight(y), self.divergence.weight_slope(y));
        [weight - 1.0, self.divergence.generator(weight), slope, slope * y, slope * y * y]
    }

    /// Takes one round, and returns whether another is needed. If not, the dual variables are those just tried.
    pub fn advance<S: Scalar>(&self, search: &mut Search<S>, means: [S; 5]) -> Mask<S> {
        let (recentred, centred) = step_baseline(search, means);
        let (next, solved) = match self.constraint {
            Constraint::Bound(epsilon) => {
                let (cooled, met) = step_temperature(search, means, epsilon);
                search.collapsed = centred & cooled.collapsed & !met;
                (centred.choose(&cooled, &recentred), centred & (met | cooled.collapsed))
            }
            Constraint::Temperature(_) => (recentred, centred),
        };
        let (again, rounds) = (!solved & search.rounds.below(MAX_ROUNDS), search.rounds + 1.0);
        *search = Search { rounds, ..again.choose(&next, search) };
        again
    }
}

/// A step towards mean w = 1, and whether that holds already as nearly as rounding allows.
fn step_baseline<S: Scalar>(search: &Search<S>, [excess, _, slope, ..]: [S; 5]) -> (Search<S>, Mask<S>) {
    let (baseline, error) = (search.baseline, excess.abs());
    let bracket = narrow(search.baseline_bracket, baseline, excess.above(0.0));
    let newton = baseline + search.temperature * excess / slope.max(TINY);
    let middle = (bracket[0] + bracket[1]) * 0.5;
    let trusted = inside(newton, bracket) & error.below(search.previous_error * 0.9);
    let stuck = !(newton.below(baseline) | newton.above(baseline)) | !inside(middle, bracket);
    let next = Search {
        baseline: trusted.select(newton, middle),
        baseline_bracket: bracket,
        previous_error: error,
        ..*search
    };
    (next, error.below(tolerance::<S>()) | stuck)
}

/// A step towards mean f(w) = ε, and whether that holds already. Newton's method runs on logarithms, where the relation
/// is nearly a line.
fn step_temperature<S: Scalar>(search: &Search<S>, means: [S; 5], epsilon: f64) -> (Search<S>, Mask<S>) {
    let [_, divergence, slope, first_moment, second_moment] = means;
    let (temperature, too_cold) = (search.temperature, divergence.above(epsilon));
    let bracket = narrow(search.temperature_bracket, temperature, too_cold);
    // Keeping mean w = 1, dλ/dη = −drift and d(mean f)/d(ln η) = −sensitivity.
    let drift = first_moment / slope.max(TINY);
    let sensitivity = (second_moment - first_moment * drift).max(TINY);
    let positive = divergence.max(TINY);
    let log_step = (positive / epsilon).ln() * (positive / sensitivity).min(HUGE);
    let newton = temperature * log_step.clip(-MAX_LOG_STEP, MAX_LOG_STEP).exp();
    let floor = coldest(search.pivot + search.baseline);
    let chosen = inside(newton, bracket).select(newton, bracket[0].sqrt() * bracket[1].sqrt()).max(floor);

    let baseline = search.baseline - drift * (chosen - temperature);
    let pivot = search.pivot + baseline;
    let [lowest, highest] = [-search.reach, search.reach].map(|reach| search.mean - pivot + reach);
    let next = Search {
        temperature: chosen,
        pivot,
        baseline: (baseline - (pivot - search.pivot)).max(lowest).min(highest),
        temperature_bracket: bracket,
        baseline_bracket: [lowest, highest],
        previous_error: S::from(HUGE),
        collapsed: !too_cold & temperature.below(floor * 2.0),
        ..*search
    };
    let near = (divergence - epsilon).abs().below(4.0 * (tolerance::<S>() * epsilon + S::EPSILON));
    (next, near | bracket[1].below(bracket[0] * (1.0 + tolerance::<S>())))
}

fn narrow<S: Scalar>([low, high]: [S; 2], tried: S, too_low: Mask<S>) -> [S; 2] {
    [too_low.select(tried, low), too_low.select(high, tried)]
}

fn inside<S: Scalar>(value: S, [low, high]: [S; 2]) -> Mask<S> {
    value.above(low) & value.below(high)
}
