//! MuJoCo's Newton solver under a limit on its iterations, for policies that are to run where it has one.
//!
//! It starts from the last accelerations, or from those with no constraints if they cost less. Each step ends at the
//! least cost along it, which MuJoCo only comes near if its `ls_iterations` are few.

use fdual_scalar::{Indexing, repeat, sum};

use super::{Histories, Problem, Solution};
use crate::constraint::{Fit, Round};
use crate::dynamics::System;

/// See [`Line::flat_enough`](crate::line_search::Line::flat_enough).
const FLAT_ENOUGH: f64 = 1e-4;

impl<S: Indexing> Problem<'_, S> {
    pub(super) fn solve_early(&self, solution: &mut Solution<S>, histories: &Histories<S>, iterations: usize) {
        let start = self.cheaper_start(&solution.qacc);
        for (listed, history) in self.listed().into_iter().zip(histories) {
            listed.start_at(&start, history, S::from(0.0));
        }
        let mut carried = (Solution { qacc: start, ..solution.clone() }, S::from(0.0));
        repeat(iterations, &mut carried, |round: S, (solution, share)| {
            self.revise(solution, solution.qacc.clone(), round, 0.0);
            let position = Round { is_first: false.into(), share: *share, is_relative: true };
            let System { matrix, force } = self.linear_system(solution, position);
            let step = matrix.factor().solve(force);
            let mut fit = Fit::perfect();
            self.listed().iter().for_each(|listed| listed.aim(&step, &mut fit));
            *share = self.search(solution, &step, &fit, true.into(), FLAT_ENOUGH);
            solution.qacc.iter_mut().zip(step).for_each(|(acceleration, change)| *acceleration += change * *share);
        });
        solution.qacc = carried.0.qacc;
    }

    fn cheaper_start(&self, warm: &[S]) -> Vec<S> {
        let System { matrix, force } = self.unconstrained(self.dynamics.clone());
        let smooth = matrix.factor().solve(force);
        let change: Vec<S> = warm.iter().zip(&smooth).map(|(&warm, &smooth)| warm - smooth).collect();
        let of_contacts = sum(self.listed().map(|listed| listed.cost_difference([warm, &smooth])));
        let further_cost =
            self.inertia_of(&change) * 0.5 + of_contacts + self.joint_cost(warm) - self.joint_cost(&smooth);
        further_cost.above(0.0).choose(&smooth, &warm.into())
    }

    /// The cost of all constraints but contacts.
    fn joint_cost(&self, qacc: &[S]) -> S {
        let of_equalities = self.equalities.iter().map(|own| own.row.cost(qacc, own.row.holding(qacc)));
        let of_limits = self.limits.iter().map(|own| own.row.cost(qacc, own.force(qacc)));
        let of_friction = self.dry_friction.iter().map(|own| own.row.cost(qacc, own.force(qacc)));
        sum(of_equalities.chain(of_limits).chain(of_friction))
    }
}
