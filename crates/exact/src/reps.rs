//! Stationary REPS for any divergence: the dual (5), and from it the new distribution (4).
//!
//! Newton's method finds V and λ at a given η, and a bracketed secant search around it finds the η that meets ε.

use fdual_objectives::{Constraint, Divergence, DualProblem, Family};

use crate::error::ExactError;
use crate::mdp::{Mdp, Policy, Vector};
use crate::poisson::Evaluated;

/// As a share of the rewards' range. Near the optimum the bound stops binding, and η would fall to 0.
pub(crate) const COLDEST: f64 = 1e-4;
/// On the sum of the constraints' violations. Rounding may stop Newton's method between the two.
const TOLERANCE: f64 = 1e-12;
const ACCEPTABLE: f64 = 1e-7;
const MAX_ROUNDS: usize = 200;
/// Total variation makes a linear program, which the proximal point method solves in finitely many rounds. Each adds
/// δ·(w − w′)²/2 around the last round's weights w′, with δ falling from 1 to this.
const LEAST_SMOOTHING: f64 = 1e-3;

/// How a generator f measures the step from ρ₀ to ρ = w·ρ₀.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Geometry {
    /// The f-divergence, Σ ρ₀·f(w).
    Csiszar,
    /// Σ ρ₀^β·f(w). With α = β this is the Bregman divergence of the β family: KL at 1, half the squared distance at 2.
    Bregman(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepsStep {
    pub policy: Policy,
    /// ρ(s, a)
    pub distribution: Vec<f64>,
    /// ρ / ρ₀
    pub weights: Vec<f64>,
    /// V, with a mean of 0 under ρ₀.
    pub values: Vec<f64>,
    /// λ
    pub baseline: f64,
    /// η
    pub temperature: f64,
    /// κ(s, a), the multiplier of ρ ≥ 0.
    pub slack: Vec<f64>,
    /// It is ε unless η is fixed or at its floor.
    pub divergence: f64,
    /// The dual (5) less the objective (3), both at this η.
    pub duality_gap: f64,
}

struct Solver<'a> {
    mdp: &'a Mdp,
    divergence: Divergence,
    /// δ, and δ·(w′ − 1).
    smoothing: f64,
    pulls: Vector,
    /// Centred, and in units of their range.
    rewards: Vector,
    old: Vector,
    /// A pair's term of the divergence is `old · stiffness · f(w)`.
    stiffness: Vector,
    multipliers: Vector,
    temperature: f64,
}

impl Solver<'_> {
    fn arguments(&self, multipliers: &Vector) -> Vector {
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
    fn total(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.arguments(&self.multipliers).map(term).dot(&self.old.component_mul(&self.stiffness))
    }

    fn distance(&self) -> f64 {
        self.total(|y| self.divergence.generator(self.weight(y)))
    }

    fn solve_at(&mut self, temperature: f64) {
        self.temperature = temperature;
        let (mut gradient, mut caution) = (self.violations(&self.multipliers), 0.01);
        for _ in 0..MAX_ROUNDS {
            let error = gradient.lp_norm(1);
            if error < TOLERANCE {
                return;
            }
            // Clamped weights have no slope, so a little of Pearson's is added.
            let slopes = self.arguments(&self.multipliers).map(|y| self.weight_slope(y) + caution * error);
            let curvature = slopes.component_mul(&self.old).component_div(&self.stiffness) / temperature;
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
            if error < ACCEPTABLE / 100.0 && next_gradient.lp_norm(1) >= error && halvings == 0 {
                return;
            }
            caution = (caution * 2f64.powi(2 * halvings - 2)).clamp(1e-8, 1e2);
            (self.multipliers, gradient) = (next, next_gradient);
        }
    }

    /// The root of the divergence is nearly proportional to 1/η. This is the Illinois method on those two.
    fn meet(&mut self, epsilon: f64) {
        let (mut warm, mut cold, mut was_cold) = ((0.0, -epsilon.sqrt()), None::<(f64, f64)>, None);
        let mut inverse = self.temperature.recip();
        for _ in 0..MAX_ROUNDS {
            self.solve_at(inverse.recip());
            let root = self.distance().max(0.0).sqrt();
            let error = root - epsilon.sqrt();
            let pinned =
                cold.map_or(error < 0.0 && inverse >= COLDEST.recip(), |cold| cold.0 - warm.0 < 1e-13 * cold.0);
            if error.abs() < 1e-9 * epsilon.sqrt() || pinned {
                return;
            }
            let relief = if was_cold.replace(error > 0.0) == Some(error > 0.0) { 0.5 } else { 1.0 };
            (warm, cold) = if error > 0.0 {
                ((warm.0, warm.1 * relief), Some((inverse, error)))
            } else {
                ((inverse, error), cold.map(|cold| (cold.0, cold.1 * relief)))
            };
            inverse = match cold {
                Some(cold) => warm.0 + (cold.0 - warm.0) * warm.1 / (warm.1 - cold.1),
                None => (inverse * (epsilon.sqrt() / root).powf(1.5).clamp(1.05, 3.0)).min(COLDEST.recip()),
            };
        }
    }

    /// Returns the weights.
    fn solve(&mut self, constraint: Constraint, range: f64) -> Vector {
        match constraint {
            Constraint::Bound(epsilon) => self.meet(epsilon),
            Constraint::Temperature(temperature) => {
                while self.temperature > 3.0 * temperature / range {
                    self.solve_at(self.temperature / 3.0);
                }
                self.solve_at(temperature / range);
            }
        }
        self.arguments(&self.multipliers).map(|y| self.weight(y))
    }

    /// f′(0), below which the weight is 0.
    fn floor(&self) -> f64 {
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

/// One step of policy iteration.
pub fn reps(mdp: &Mdp, old: &Evaluated, problem: &DualProblem, geometry: Geometry) -> Result<RepsStep, ExactError> {
    let (range, distribution) = (mdp.reward_range(), Vector::from_column_slice(&old.distribution));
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
    };
    // Pearson's divergence at the old values and η = 1, which gives a start that is warm enough.
    let at_one = solver.total(|y| y * y / 2.0);
    let warm = |epsilon: f64| (at_one / epsilon).sqrt().max(COLDEST);
    solver.temperature = match problem.constraint {
        Constraint::Bound(epsilon) => warm(epsilon.min(0.1)),
        Constraint::Temperature(temperature) => warm(0.1).max(temperature / range),
    };
    let mut weights = solver.solve(problem.constraint, range);
    if problem.divergence.family() == Family::TotalVariation {
        for _ in 0..MAX_ROUNDS {
            solver.smoothing = (solver.smoothing / 10.0).max(LEAST_SMOOTHING);
            solver.pulls = weights.add_scalar(-1.0) * solver.smoothing;
            let before = std::mem::replace(&mut weights, solver.solve(problem.constraint, range));
            if (before - &weights).abs().dot(&solver.old) < 1e-9 {
                break;
            }
        }
    }
    let violation = solver.violations(&solver.multipliers).lp_norm(1);
    if violation.is_nan() || violation > ACCEPTABLE {
        return Err(ExactError::Unsolved(violation));
    }

    let divergence = solver.distance();
    solver.pulls.fill(0.0);
    let (arguments, floor, temperature) = (solver.arguments(&solver.multipliers), solver.floor(), solver.temperature);
    let (distribution, (baseline, values)) =
        (weights.component_mul(&solver.old), solver.multipliers.as_slice().split_last().expect("λ is last"));
    let dual = temperature * solver.total(|y| problem.divergence.conjugate(y)) + baseline;
    let level: f64 = solver.old.iter().enumerate().map(|(pair, mass)| mass * values[mdp.state_of(pair)]).sum();
    Ok(RepsStep {
        policy: mdp.reweighted(&old.policy, weights.as_slice()),
        values: values.iter().map(|value| (value - level) * range).collect(),
        baseline: baseline * range + old.gain,
        temperature: temperature * range,
        slack: arguments
            .zip_map(&solver.stiffness, |y, stiffness| (floor - y).max(0.0) * stiffness * temperature * range)
            .data
            .into(),
        divergence,
        duality_gap: (dual - distribution.dot(&solver.rewards) + temperature * divergence) * range,
        weights: weights.data.into(),
        distribution: distribution.data.into(),
    })
}
