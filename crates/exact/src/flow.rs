//! The constraints of equation (3) as a linear map, and least squares through it.
//!
//! Their multipliers are one vector: V for each state, and then λ.

use crate::mdp::{Mdp, Vector};

impl Mdp {
    /// What the multipliers add to each reward: E V(s′) − V(s) − λ.
    pub(crate) fn shifts(&self, multipliers: &Vector) -> Vector {
        self.value_changes(multipliers.as_slice(), 1.0).add_scalar(-multipliers[self.states().len()])
    }

    /// The transpose of [`Mdp::shifts`]: the flow into each state less that out of it, and then minus the total mass.
    pub(crate) fn flows(&self, mass: &Vector) -> Vector {
        let mut flows = Vector::zeros(self.states().len() + 1);
        for (pair, &mass) in mass.iter().enumerate() {
            flows[self.state_of(pair)] -= mass;
            self.successors[pair].iter().for_each(|&(next, probability)| flows[next] += mass * probability);
        }
        flows[self.states().len()] = -mass.sum();
        flows
    }

    /// How far a distribution over pairs is from stationary, state by state, and then from a total of 1.
    pub(crate) fn violations(&self, distribution: &Vector) -> Vector {
        let mut violations = self.flows(distribution);
        violations[self.states().len()] += 1.0;
        violations
    }

    /// Solves `flows(curvature · shifts(x)) = right` by conjugate gradients, to a relative `tolerance`.
    pub(crate) fn solve_normal_equations(&self, curvature: &Vector, right: &Vector, tolerance: f64) -> Vector {
        // What passes through a state stands in for the diagonal. Its floor keeps rounding in the rarest states small.
        let states = self.states().len();
        let total = curvature.sum();
        let mut diagonal = Vector::repeat(states + 1, total * 1e-13);
        for (pair, &curvature) in curvature.iter().enumerate() {
            diagonal[self.state_of(pair)] += curvature;
            self.successors[pair]
                .iter()
                .for_each(|&(next, probability)| diagonal[next] += curvature * probability.powi(2));
        }
        diagonal[states] = total;

        let mut solution = Vector::zeros(states + 1);
        let mut residual = right.clone();
        // A constant added to V changes nothing, so only rounding gives the right side a part in that direction.
        let stray = residual.rows(0, states).sum() / diagonal.rows(0, states).sum();
        residual.rows_mut(0, states).axpy(-stray, &diagonal.rows(0, states), 1.0);
        let mut direction = residual.component_div(&diagonal);
        let mut size = residual.dot(&direction);
        let goal = size * tolerance.powi(2);
        for _ in 0..10 * states + 100 {
            let image = self.flows(&self.shifts(&direction).component_mul(curvature));
            let length = size / direction.dot(&image);
            if size <= goal || !(length > 0.0 && length.is_finite()) {
                break;
            }
            solution.axpy(length, &direction, 1.0);
            residual.axpy(-length, &image, 1.0);
            let scaled = residual.component_div(&diagonal);
            let previous = std::mem::replace(&mut size, residual.dot(&scaled));
            direction = scaled + direction * (size / previous);
        }
        solution
    }
}
