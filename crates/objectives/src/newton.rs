//! The dual search for smooth divergences.
//!
//! Mean w = 1 is monotone in λ, and with it met mean f(w) = ε is monotone in η, so Newton's method inside brackets
//! finds both. It works in the advantages' own units: standardising them first would let one huge outlier round the
//! others away.

use fdual_scalar::{Mask, Scalar, state};

use crate::bracket::{inside, narrow};
use crate::divergence::Divergence;
use crate::limits::{MAX_ROUNDS, TINY};
use crate::problem::{Constraint, Dual};

const HUGE: f64 = 1e30;
/// The cube of this does not overflow float32.
const MAX_ARGUMENT: f64 = 1e12;
/// One round changes the temperature by at most e to this power.
const MAX_LOG_STEP: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Newton<S> {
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

state!(Newton {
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

impl<S: Scalar> Newton<S> {
    /// Starts a search at the solution for normal advantages and small ε.
    pub fn new(constraint: Constraint<S>, mean: S, spread: S, reach: S) -> Self {
        let temperature = match constraint {
            Constraint::Bound(epsilon) => (spread / (epsilon / std::f64::consts::FRAC_PI_4).sqrt()).max(coldest(mean)),
            Constraint::Temperature(temperature) => temperature,
        };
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

    pub fn weight(&self, divergence: &Divergence, advantage: S) -> S {
        divergence.weight(self.argument(advantage))
    }

    pub fn terms(&self, divergence: &Divergence, advantage: S) -> [S; 5] {
        let y = self.argument(advantage);
        let weight = divergence.weight(y);
        let slope = divergence.weight_slope(y);
        [weight - 1.0, divergence.generator(weight), slope, slope * y, slope * y * y]
    }

    /// If no other round is needed, the dual variables stay those just tried.
    pub fn advance(&mut self, constraint: Constraint<S>, means: [S; 5]) -> Mask<S> {
        let (recentred, centred) = step_baseline(self, means);
        let (next, solved) = match constraint {
            Constraint::Bound(epsilon) => {
                let (cooled, met) = step_temperature(self, means, epsilon);
                self.collapsed = centred & cooled.collapsed & !met;
                (centred.choose(&cooled, &recentred), centred & (met | cooled.collapsed))
            }
            Constraint::Temperature(_) => (recentred, centred),
        };
        let again = !solved & self.rounds.below(MAX_ROUNDS);
        let rounds = self.rounds + 1.0;
        *self = Self { rounds, ..again.choose(&next, self) };
        again
    }
}

/// A step towards mean w = 1, and whether that holds already as nearly as rounding allows.
fn step_baseline<S: Scalar>(search: &Newton<S>, [excess, _, slope, ..]: [S; 5]) -> (Newton<S>, Mask<S>) {
    let baseline = search.baseline;
    let error = excess.abs();
    let bracket = narrow(search.baseline_bracket, baseline, excess.above(0.0));
    let newton = baseline + search.temperature * excess / slope.max(TINY);
    let middle = (bracket[0] + bracket[1]) * 0.5;
    let trusted = inside(newton, bracket) & error.below(search.previous_error * 0.9);
    let stuck = !(newton.below(baseline) | newton.above(baseline)) | !inside(middle, bracket);
    let next = Newton {
        baseline: trusted.select(newton, middle),
        baseline_bracket: bracket,
        previous_error: error,
        ..*search
    };
    (next, error.below(tolerance::<S>()) | stuck)
}

/// A step towards mean f(w) = ε, and whether that holds already. Newton's method runs on logarithms, where the relation
/// is nearly a line.
fn step_temperature<S: Scalar>(search: &Newton<S>, means: [S; 5], epsilon: S) -> (Newton<S>, Mask<S>) {
    let [_, divergence, slope, first_moment, second_moment] = means;
    let temperature = search.temperature;
    let too_cold = divergence.above(epsilon);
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
    let next = Newton {
        temperature: chosen,
        pivot,
        baseline: (baseline - (pivot - search.pivot)).max(lowest).min(highest),
        temperature_bracket: bracket,
        baseline_bracket: [lowest, highest],
        previous_error: S::from(HUGE),
        collapsed: !too_cold & temperature.below(floor * 2.0),
        ..*search
    };
    let near = (divergence - epsilon).abs().below((epsilon * tolerance::<S>() + S::EPSILON) * 4.0);
    (next, near | bracket[1].below(bracket[0] * (1.0 + tolerance::<S>())))
}
