//! The three mean squared errors of a value function, equations (13) to (15).

use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use crate::mdp::Mdp;
use crate::poisson::Evaluated;

/// An estimate of values, whose TD error is R(s, a) − `gain` + `discount`·V(s′) − V(s). Equation (10) has no gain.
#[derive(Clone, Copy, Debug)]
pub struct Estimate<'a> {
    /// One for each state.
    pub values: &'a [f64],
    pub discount: f64,
    pub gain: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SquaredErrors {
    /// MSTDE
    pub td_error: f64,
    /// MSA
    pub advantage: f64,
    /// MSBE
    pub bellman_error: f64,
}

impl Estimate<'_> {
    fn td_error(&self, mdp: &Mdp, pair: usize, next: usize) -> f64 {
        mdp.rewards[pair] - self.gain + self.discount * self.values[next] - self.values[mdp.state_of(pair)]
    }

    /// Under the policy's stationary distribution.
    pub fn errors(&self, mdp: &Mdp, policy: &Evaluated) -> SquaredErrors {
        let mut errors = SquaredErrors::default();
        let actions = mdp.actions().len();
        let advantages = (mdp.value_changes(self.values, self.discount) + &mdp.rewards).add_scalar(-self.gain);
        for (state, masses) in policy.distribution.chunks(actions).enumerate() {
            let mut bellman_error = 0.0;
            for (pair, mass) in (state * actions..).zip(masses) {
                let square = |&(next, probability): &(usize, f64)| probability * self.td_error(mdp, pair, next).powi(2);
                errors.td_error += mass * mdp.successors[pair].iter().map(square).sum::<f64>();
                errors.advantage += mass * advantages[pair].powi(2);
                bellman_error += policy.policy[pair] * advantages[pair];
            }
            errors.bellman_error += masses.iter().sum::<f64>() * bellman_error.powi(2);
        }
        errors
    }

    /// Unbiased, by double sampling: MSA multiplies the TD errors of two next states, and MSBE those of two actions.
    pub fn sampled_errors(&self, mdp: &Mdp, policy: &Evaluated, samples: usize, rng: &mut impl Rng) -> SquaredErrors {
        fn among(weights: impl IntoIterator<Item = f64>) -> WeightedIndex<f64> {
            WeightedIndex::new(weights).expect("an MDP and an evaluated policy hold distributions")
        }
        let pairs = among(policy.distribution.iter().copied());
        let actions = mdp.actions().len();
        let choices: Vec<_> = policy.policy.chunks(actions).map(|row| among(row.iter().copied())).collect();
        let outcomes: Vec<_> = mdp.successors.iter().map(|row| among(row.iter().map(|outcome| outcome.1))).collect();
        let mut errors = SquaredErrors::default();
        for _ in 0..samples {
            let pair = pairs.sample(rng);
            let other = mdp.state_of(pair) * actions + choices[mdp.state_of(pair)].sample(rng);
            let [first, same_action, same_state] = [pair, pair, other]
                .map(|pair| self.td_error(mdp, pair, mdp.successors[pair][outcomes[pair].sample(rng)].0));
            errors.td_error += first * first / samples as f64;
            errors.advantage += first * same_action / samples as f64;
            errors.bellman_error += first * same_state / samples as f64;
        }
        errors
    }
}
