//! Minimises the dual (5) of a smooth divergence. Newton's method finds V and λ at a given η, and a bracketed secant
//! search around it finds the η that meets ε.

use fdual_objectives::Constraint;

use crate::error::ExactError;
use crate::mdp::Vector;
use crate::problem::{ACCEPTABLE, COLDEST, DualPoint, Problem, Solution};

/// The wanted sum of the constraints' violations. Rounding may stop Newton's method between this and [`ACCEPTABLE`].
const TOLERANCE: f64 = 1e-12;
const MAX_ROUNDS: usize = 80;
/// How many starts are tried, each ten times as warm as the one before.
const MAX_STARTS: usize = 8;

struct Solver<'a> {
    problem: &'a Problem<'a>,
    dual: DualPoint,
    /// The latest solution that is within the bound.
    safe: Option<DualPoint>,
}

/// One end of a bracket around the temperature that meets the bound.
#[derive(Clone, Copy)]
struct BracketEnd {
    /// The inverse of its temperature.
    inverse: f64,
    /// The root of its divergence, less that of the bound.
    error: f64,
}

/// Where the masses span too many orders for Newton's method, a warmer step is still exact at its own η.
pub(crate) fn solve(problem: &Problem) -> Result<Solution, ExactError> {
    let mut start = warm_start(problem);
    let mut failure = ExactError::Unsolved(f64::NAN);
    for _ in 0..MAX_STARTS {
        let mut solver = Solver { problem, dual: start.clone(), safe: None };
        match (solver.cool(), solver.safe) {
            (_, Some(dual)) => return Ok(Solution { weights: problem.weights(&dual), dual }),
            (result, None) => failure = result.err().unwrap_or(failure),
        }
        start.temperature *= 10.0;
    }
    Err(failure)
}

/// The old values, at a temperature at which Pearson's divergence of them is small.
fn warm_start(problem: &Problem) -> DualPoint {
    let at_one = DualPoint { multipliers: problem.old_multipliers.clone(), temperature: 1.0 };
    let pearson = problem.total(&problem.arguments(&at_one).map(|y| y * y / 2.0));
    let meeting = |epsilon: f64| (pearson / epsilon).sqrt().max(COLDEST);
    let temperature = match problem.constraint {
        Constraint::Bound(epsilon) => meeting(epsilon.min(0.1)),
        Constraint::Temperature(temperature) => meeting(0.1).max(temperature),
    };
    DualPoint { temperature, ..at_one }
}

impl Solver<'_> {
    /// The dual's gradient by V and λ.
    fn gradient(&self, dual: &DualPoint) -> Vector {
        self.problem.violations(&self.problem.weights(dual))
    }

    fn distance(&self) -> f64 {
        self.problem.distance(&self.problem.weights(&self.dual))
    }

    fn newton(&mut self) {
        let Problem { mdp, divergence, old, stiffness, .. } = self.problem;
        let temperature = self.dual.temperature;
        let mut gradient = self.gradient(&self.dual);
        let mut caution = 0.01;
        for _ in 0..MAX_ROUNDS {
            let error = gradient.lp_norm(1);
            if error < TOLERANCE {
                return;
            }
            // Clamped weights have no slope, so a little of Pearson's is added.
            let slopes = self.problem.arguments(&self.dual).map(|y| divergence.weight_slope(y) + caution * error);
            let curvature = slopes.component_mul(old).component_div(stiffness) / temperature;
            let direction = mdp.solve_normal_equations(&curvature, &-&gradient, error.sqrt().clamp(1e-4, 0.1));
            // The dual's own changes drown in rounding long before its gradient does, so the search goes by that.
            let Some((halvings, next, next_gradient)) = (0..60).find_map(|halvings| {
                let multipliers = &self.dual.multipliers + &direction * 0.5f64.powi(halvings);
                let next = DualPoint { multipliers, temperature };
                let gradient = self.gradient(&next);
                (gradient.dot(&direction) <= 0.0 || gradient.lp_norm(1) < error / 2.0)
                    .then_some((halvings, next, gradient))
            }) else {
                return;
            };
            if error < ACCEPTABLE / 10.0 && next_gradient.lp_norm(1) >= error {
                return;
            }
            caution = (caution * 2f64.powi(2 * halvings - 2)).clamp(1e-8, 1e2);
            self.dual = next;
            gradient = next_gradient;
        }
    }

    /// Solves for V and λ, and remembers the result if it is a step within the bound.
    fn solve_at(&mut self, temperature: f64) -> Result<(), ExactError> {
        self.dual.temperature = temperature;
        self.newton();
        self.problem.check(&self.problem.weights(&self.dual))?;
        if !matches!(self.problem.constraint, Constraint::Bound(epsilon) if self.distance() > epsilon * (1.0 + 1e-8)) {
            self.safe = Some(self.dual.clone());
        }
        Ok(())
    }

    /// The root of the divergence is nearly proportional to 1/η. This is the Illinois method on those two.
    fn meet(&mut self, epsilon: f64) -> Result<(), ExactError> {
        let mut warm = BracketEnd { inverse: 0.0, error: -epsilon.sqrt() };
        let mut cold = None::<BracketEnd>;
        let mut was_cold = None;
        let mut inverse = self.dual.temperature.recip();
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
        match self.problem.constraint {
            Constraint::Bound(epsilon) => self.meet(epsilon),
            Constraint::Temperature(temperature) => {
                while self.dual.temperature > 3.0 * temperature {
                    self.solve_at(self.dual.temperature / 3.0)?;
                }
                self.solve_at(temperature)
            }
        }
    }
}
