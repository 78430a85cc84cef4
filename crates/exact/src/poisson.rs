//! The Bellman-Poisson equations: V(s) + λ = Σₐ π(a|s)·(R(s, a) + E V(s′)).

use nalgebra::DMatrix;

use crate::error::ExactError;
use crate::mdp::{Mdp, Policy, Vector};

/// A policy with all that follows from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluated {
    pub policy: Policy,
    /// λ, the reward per step.
    pub gain: f64,
    /// V, with a stationary mean of 0.
    pub values: Vec<f64>,
    /// ρ(s, a) = μ(s)·π(a|s)
    pub distribution: Vec<f64>,
}

impl Mdp {
    /// V is fixed only up to a constant, so λ takes the place of V(0) among the unknowns. The same matrix, transposed,
    /// gives the stationary distribution μ.
    pub fn evaluate(&self, policy: &[f64]) -> Result<Evaluated, ExactError> {
        let is_distribution =
            |row: &[f64]| row.iter().all(|&p| p >= 0.0) && (row.iter().sum::<f64>() - 1.0).abs() < 1e-9;
        if policy.len() != self.rewards.len() || !policy.chunks(self.actions().len()).all(is_distribution) {
            return Err(ExactError::Policy);
        }
        let states = self.states().len();
        let mut matrix = DMatrix::<f64>::identity(states, states);
        let mut rewards = Vector::zeros(states);
        for (pair, &chosen) in policy.iter().enumerate() {
            let state = self.state_of(pair);
            rewards[state] += chosen * self.rewards[pair];
            self.successors[pair].iter().for_each(|&(next, probability)| matrix[(state, next)] -= chosen * probability);
        }
        matrix.column_mut(0).fill(1.0);
        let factors = matrix.lu();
        let mut values = factors.solve(&rewards).ok_or(ExactError::Multichain)?;
        let gain = std::mem::take(&mut values[0]);

        let (order, lower, upper) = factors.unpack();
        let mut stationary = upper
            .tr_solve_upper_triangular(&Vector::from_fn(states, |state, _| f64::from(state == 0)))
            .and_then(|partial| lower.tr_solve_lower_triangular(&partial))
            .filter(|stationary| stationary.iter().all(|&share| share > -1e-6))
            .ok_or(ExactError::Multichain)?;
        order.inv_permute_rows(&mut stationary);
        // Rounding can take the rarest states below zero.
        let stationary = stationary.abs();
        Ok(Evaluated {
            policy: policy.into(),
            gain,
            values: values.add_scalar(-values.dot(&stationary)).data.into(),
            distribution: policy
                .iter()
                .enumerate()
                .map(|(pair, chosen)| stationary[self.state_of(pair)] * chosen)
                .collect(),
        })
    }
}
