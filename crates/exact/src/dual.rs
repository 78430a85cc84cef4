//! Minimises the dual (5). Newton's method finds V and λ at a given η, and a bracketed secant search around it finds
//! the η that meets ε.

use fdual_objectives::{Constraint, Divergence, DualProblem, Family};

use crate::error::ExactError;
use crate::mdp::{Mdp, Vector};
use crate::poisson::Evaluated;
use crate::reps::Geometry;

/// The lowest temperature, as a share of the rewards' range. Near the optimum the bound stops binding, and η would
/// fall to 0.
pub(crate) const COLDEST: f64 = 1e-4;
/// The wanted and the acceptable sum of the constraints' violations. Rounding may stop Newton's method between the two.
const TOLERANCE: f64 = 1e-12;
const ACCEPTABLE: f64 = 1e-7;
const MAX_ROUNDS: usize = 80;
/// Total variation makes a linear program, which the proximal point method solves in finitely many rounds. Each adds
/// δ·(w − w′)²/2 around the last round's weights w′, with δ falling from 1 to this.
const LEAST_SMOOTHING: f64 = 1e-3;

#[derive(Clone)]
pub(crate) struct Solver<'a> {
    mdp: &'a Mdp,
    divergence: Divergence,
    /// δ, and δ·(w′ − 1).
    smoothing: f64,
    pub pulls: Vector,
    /// Centred, and in units of their range.
    pub rewards: Vector,
    pub old: Vector,
    /// A pair's term of the divergence is `old · stiffness · f(w)`.
    pub stiffness: Vector,
    pub multipliers: Vector,
    pub temperature: f64,
    constraint: Constraint,
    /// The latest solution that is within the bound.
    safe: Option<Box<Self>>,
}

/// One end of a bracket around the temperature that meets the bound.
#[derive(Clone, Copy)]
struct BracketEnd {
    /// The inverse of its temperature.
    inverse: f64,
    /// The root of its divergence, less that of the bound.
    error: f64,
}

impl<'a> Solver<'a> {
    pub fn new(mdp: &'a Mdp, old: &Evaluated, problem: &DualProblem, geometry: Geometry) -> Self {
        let range = mdp.reward_range();
        let distribution = Vector::from_column_slice(&old.distribution);
        let mut solver = Solver {
            mdp,
            divergence: problem.divergence,
            smoothing: 1.0,
            pulls: Vector::zeros(distribution.len()),
            rewards: mdp.rewards.add_scalar(-old.gain) / range,
            stiffness: distribution.map(|mass| match geometry {
                Geometry::Csiszar => 1.0,
                Geometry::Bregman(beta) => mass.max(1e-15).powf(beta - 1.0),
            }),
            old: distribution,
            multipliers: Vector::from_column_slice(&old.values).push(0.0) / range,
            temperature: 1.0,
            constraint: match problem.constraint {
                Constraint::Temperature(temperature) => Constraint::Temperature(temperature / range),
                bound => bound,
            },
            safe: None,
        };
        // Pearson's divergence at the old values and η = 1, which gives a start that is warm enough.
        let at_one = solver.total(|y| y * y / 2.0);
        let warm = |epsilon: f64| (at_one / epsilon).sqrt().max(COLDEST);
        solver.temperature = match solver.constraint {
            Constraint::Bound(epsilon) => warm(epsilon.min(0.1)),
            Constraint::Temperature(temperature) => warm(0.1).max(temperature),
        };
        solver
    }

    pub fn arguments(&self, multipliers: &Vector) -> Vector {
        (self.mdp.shifts(multipliers) + &self.rewards).component_div(&self.stiffness) / self.temperature + &self.pulls
    }

    fn weight(&self, y: f64) -> f64 {
        match self.divergence.family() {
            Family::TotalVariation => {
                (1.0 + (y - y.clamp(-0.5, 0.5)) / self.smoothing).clamp(0.0, self.divergence.max_weight())
            }
            _ => self.divergence.weight(y),
        }
    }

    fn weight_slope(&self, y: f64) -> f64 {
        match (self.divergence.family(), self.weight(y)) {
            (Family::TotalVariation, weight) => {
                f64::from(![0.0, 1.0, self.divergence.max_weight()].contains(&weight)) / self.smoothing
            }
            _ => self.divergence.weight_slope(y),
        }
    }

    /// Which is also the dual's gradient.
    fn violations(&self, multipliers: &Vector) -> Vector {
        self.mdp.violations(&self.arguments(multipliers).map(|y| self.weight(y)).component_mul(&self.old))
    }

    /// Σ ρ₀·stiffness·term(y)
    pub fn total(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.arguments(&self.multipliers).map(term).dot(&self.old.component_mul(&self.stiffness))
    }

    pub fn distance(&self) -> f64 {
        self.total(|y| self.divergence.generator(self.weight(y)))
    }

    /// How many rounds Newton's method gets. With total variation, one may do no more than move one pair across a kink.
    fn patience(&self) -> usize {
        MAX_ROUNDS + if self.divergence.family() == Family::TotalVariation { 4 * self.old.len() } else { 0 }
    }

    fn newton(&mut self) {
        let mut gradient = self.violations(&self.multipliers);
        let mut caution = 0.01;
        for _ in 0..self.patience() {
            let error = gradient.lp_norm(1);
            if error < TOLERANCE {
                return;
            }
            // Clamped weights have no slope, so a little of Pearson's is added.
            let slopes = self.arguments(&self.multipliers).map(|y| self.weight_slope(y) + caution * error);
            let curvature = slopes.component_mul(&self.old).component_div(&self.stiffness) / self.temperature;
            let direction = self.mdp.solve_normal_equations(&curvature, &-&gradient, error.sqrt().clamp(1e-4, 0.1));
            // The dual's own changes drown in rounding long before its gradient does, so the search goes by that.
            let Some((halvings, next, next_gradient)) = (0..60).find_map(|halvings| {
                let next = &self.multipliers + &direction * 0.5f64.powi(halvings);
                let gradient = self.violations(&next);
                (gradient.dot(&direction) <= 0.0 || gradient.lp_norm(1) < error / 2.0)
                    .then_some((halvings, next, gradient))
            }) else {
                return;
            };
            if error < ACCEPTABLE / 10.0 && next_gradient.lp_norm(1) >= error {
                return;
            }
            caution = (caution * 2f64.powi(2 * halvings - 2)).clamp(1e-8, 1e2);
            (self.multipliers, gradient) = (next, next_gradient);
        }
    }

    /// Solves for V and λ, and remembers the result if it is a step within the bound.
    fn solve_at(&mut self, temperature: f64) -> Result<(), ExactError> {
        self.temperature = temperature;
        self.newton();
        let violation = self.violations(&self.multipliers).lp_norm(1);
        if violation.is_nan() || violation > ACCEPTABLE {
            return Err(ExactError::Unsolved(violation));
        }
        if !matches!(self.constraint, Constraint::Bound(epsilon) if self.distance() > epsilon * (1.0 + 1e-8)) {
            self.safe = Some(Box::new(Self { safe: None, ..self.clone() }));
        }
        Ok(())
    }

    /// The root of the divergence is nearly proportional to 1/η. This is the Illinois method on those two.
    fn meet(&mut self, epsilon: f64) -> Result<(), ExactError> {
        let mut warm = BracketEnd { inverse: 0.0, error: -epsilon.sqrt() };
        let mut cold = None::<BracketEnd>;
        let mut was_cold = None;
        let mut inverse = self.temperature.recip();
        for _ in 0..MAX_ROUNDS {
            self.solve_at(inverse.recip())?;
            let root = self.distance().max(0.0).sqrt();
            let error = root - epsilon.sqrt();
            let pinned = match cold {
                Some(cold) => cold.inverse - warm.inverse < 1e-13 * cold.inverse,
                None => error < 0.0 && inverse >= COLDEST.recip(),
            };
            if error.abs() < 1e-9 * epsilon.sqrt() || pinned {
                break;
            }
            let relief = if was_cold.replace(error > 0.0) == Some(error > 0.0) { 0.5 } else { 1.0 };
            if error > 0.0 {
                warm.error *= relief;
                cold = Some(BracketEnd { inverse, error });
            } else {
                warm = BracketEnd { inverse, error };
                cold = cold.map(|cold| BracketEnd { error: cold.error * relief, ..cold });
            }
            inverse = match cold {
                Some(cold) => warm.inverse + (cold.inverse - warm.inverse) * warm.error / (warm.error - cold.error),
                None => (inverse * (epsilon.sqrt() / root).powf(1.5).clamp(1.05, 3.0)).min(COLDEST.recip()),
            };
        }
        Ok(())
    }

    fn cool(&mut self) -> Result<(), ExactError> {
        match self.constraint {
            Constraint::Bound(epsilon) => self.meet(epsilon),
            Constraint::Temperature(temperature) => {
                while self.temperature > 3.0 * temperature {
                    self.solve_at(self.temperature / 3.0)?;
                }
                self.solve_at(temperature)
            }
        }
    }

    pub fn weights(&self) -> Vector {
        self.arguments(&self.multipliers).map(|y| self.weight(y))
    }

    fn solve(&mut self) -> Result<(), ExactError> {
        self.cool()?;
        if self.divergence.family() == Family::TotalVariation {
            for _ in 0..self.patience() {
                let before = self.weights();
                self.smoothing = (self.smoothing / 10.0).max(LEAST_SMOOTHING);
                self.pulls = before.add_scalar(-1.0) * self.smoothing;
                self.cool()?;
                if (before - self.weights()).abs().dot(&self.old) < 1e-9 {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Where the masses span too many orders for Newton's method, a warmer step is still exact at its own η.
    pub fn solved(mut self) -> Result<Self, ExactError> {
        if self.divergence.family() == Family::TotalVariation {
            // Its warmer steps do not move at all, and its unfinished rounds are not exact.
            return self.solve().map(|()| self);
        }
        let mut failure = ExactError::Unsolved(f64::NAN);
        for _ in 0..8 {
            let mut attempt = self.clone();
            match (attempt.solve(), attempt.safe) {
                (_, Some(safe)) => return Ok(*safe),
                (result, None) => failure = result.err().unwrap_or(failure),
            }
            self.temperature *= 10.0;
        }
        Err(failure)
    }

    /// f′(0), below which the weight is 0.
    pub fn floor(&self) -> f64 {
        let mut bracket = [-1e6, 0.0];
        if self.divergence.weight(bracket[0]) > 0.0 {
            return f64::NEG_INFINITY;
        }
        for _ in 0..80 {
            let middle = f64::midpoint(bracket[0], bracket[1]);
            bracket[usize::from(self.divergence.weight(middle) > 0.0)] = middle;
        }
        bracket[0]
    }
}
