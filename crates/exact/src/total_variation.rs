//! Problem (3) under total variation, which is a linear program. Clarabel solves it, by an interior-point method.
//!
//! Each pair has two unknowns, by which its weight rises above 1 and falls below it. The rows are the flow constraints,
//! the bound, and the range of each unknown.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT, SolverStatus, ZeroConeT};
use fdual_objectives::Constraint;

use crate::error::ExactError;
use crate::mdp::Vector;
use crate::problem::{COLDEST, DualPoint, Problem, Solution};

/// The accuracy that is asked of the solver. Rounding may stop it between this and the next.
const TOLERANCE: f64 = 1e-13;
const ACCEPTABLE_TOLERANCE: f64 = 1e-8;
/// What the solver adds to its matrix's diagonal. Its default would drown the masses of rare states.
const REGULARISATION: f64 = 1e-12;
/// An interior point only comes near the weights 0, 1 and the cap. It takes them where that moves so little mass.
const NEGLIGIBLE_MASS: f64 = 1e-11;

/// The least `costs · x` for which `matrix · x` is at most `limits`, and equal to them in the first `equalities` rows.
#[derive(Default)]
struct LinearProgram {
    costs: Vec<f64>,
    limits: Vec<f64>,
    equalities: usize,
    /// The row, the column and the value of each entry of the matrix. Those in one place add up.
    rows: Vec<usize>,
    columns: Vec<usize>,
    entries: Vec<f64>,
}

pub(crate) fn solve(problem: &Problem) -> Result<Solution, ExactError> {
    let (least_temperature, epsilon) = match problem.constraint {
        Constraint::Bound(epsilon) => (COLDEST, Some(epsilon)),
        Constraint::Temperature(temperature) => (temperature, None),
    };
    let program = LinearProgram::of(problem, least_temperature, epsilon);
    let flows = program.equalities;
    let solved = program.solve()?.solution;
    let dual = DualPoint {
        multipliers: &problem.old_multipliers - Vector::from_column_slice(&solved.z[..flows]),
        temperature: least_temperature + epsilon.map_or(0.0, |_| solved.z[flows]),
    };

    let mut weights = problem.weights(&dual);
    for ((weight, [rise, fall]), mass) in weights.iter_mut().zip(solved.x.as_chunks().0).zip(&problem.old) {
        let interior = (1.0 + rise - fall).clamp(0.0, problem.divergence.max_weight());
        if (interior - *weight).abs() * mass > NEGLIGIBLE_MASS {
            *weight = interior;
        }
    }
    problem.check(&weights)?;
    Ok(Solution { dual, weights })
}

impl LinearProgram {
    /// Advantages stand for rewards, so that the multipliers are changes of V, and are 0 in states with no mass.
    fn of(problem: &Problem, temperature: f64, epsilon: Option<f64>) -> Self {
        let Problem { mdp, divergence, .. } = problem;
        let advantages = problem.advantages(&problem.old_multipliers);
        // Masses are in units of their mean, so that the entries are near 1.
        let pairs = advantages.len() as f64;
        // Any one state's flow follows from the others'. Its row stays empty, which fixes the level of V.
        let implied_row = mdp.state_of(problem.old.imax());
        let total_row = mdp.states().len();
        let bound_row = total_row + 1;
        let mut program = Self { limits: vec![0.0; bound_row], equalities: bound_row, ..Self::default() };
        program.limits.extend(epsilon.map(|epsilon| epsilon * pairs));

        for (pair, advantage) in advantages.iter().enumerate() {
            let mass = problem.old[pair] * pairs;
            let distance = mass * problem.stiffness[pair] / 2.0;
            for (change, most) in [(mass, divergence.max_weight() - 1.0), (-mass, 1.0)] {
                program.costs.push(temperature * distance - advantage * change);
                let flows = mdp.successors[pair].iter().copied().chain([(mdp.state_of(pair), -1.0)]);
                for (state, share) in flows.filter(|&(state, _)| state != implied_row) {
                    program.enter(state, change * share);
                }
                program.enter(total_row, -change);
                if epsilon.is_some() {
                    program.enter(bound_row, distance);
                }
                program.confine(most);
            }
        }
        program
    }

    /// Adds an entry to the column of the latest unknown.
    fn enter(&mut self, row: usize, entry: f64) {
        self.rows.push(row);
        self.columns.push(self.costs.len() - 1);
        self.entries.push(entry);
    }

    /// Keeps the latest unknown from 0 to `most`.
    fn confine(&mut self, most: f64) {
        for (entry, limit) in [(-1.0, 0.0), (most.recip(), 1.0)] {
            self.enter(self.limits.len(), entry);
            self.limits.push(limit);
        }
    }

    fn solve(self) -> Result<DefaultSolver<f64>, ExactError> {
        let unknowns = self.costs.len();
        let matrix = CscMatrix::new_from_triplets(self.limits.len(), unknowns, self.rows, self.columns, self.entries);
        let cones = [ZeroConeT(self.equalities), NonnegativeConeT(self.limits.len() - self.equalities)];
        let settings = DefaultSettings {
            verbose: false,
            // Rescaling would make as much of the pairs with no mass as of the others.
            equilibrate_enable: false,
            static_regularization_constant: REGULARISATION,
            tol_gap_abs: TOLERANCE,
            tol_gap_rel: TOLERANCE,
            tol_feas: TOLERANCE,
            reduced_tol_gap_abs: ACCEPTABLE_TOLERANCE,
            reduced_tol_gap_rel: ACCEPTABLE_TOLERANCE,
            reduced_tol_feas: ACCEPTABLE_TOLERANCE,
            ..DefaultSettings::default()
        };
        let no_squares = CscMatrix::zeros((unknowns, unknowns));
        let mut solver = DefaultSolver::new(&no_squares, &self.costs, &matrix, &self.limits, &cones, settings)
            .map_err(|cause| ExactError::LinearProgram(cause.to_string()))?;
        solver.solve();
        match solver.solution.status {
            SolverStatus::Solved | SolverStatus::AlmostSolved => Ok(solver),
            status => Err(ExactError::LinearProgram(status.to_string())),
        }
    }
}
