//! Finite MDPs with sparse transitions.

use nalgebra::DVector;

use crate::error::ExactError;

pub(crate) type Vector = DVector<f64>;

/// π(a|s) at `s · actions + a`, which is how everything about a pair is indexed.
pub type Policy = Vec<f64>;

/// Admits thirds that were typed with six digits. Rows are then rescaled to sum to 1.
const ROW_TOLERANCE: f64 = 1e-5;

/// One outcome of an action. Outcomes that repeat a state add up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    pub state: usize,
    pub action: usize,
    pub next_state: usize,
    pub probability: f64,
    pub reward: f64,
}

/// Every state has the same actions, and can reach every other.
#[derive(Clone, Debug, PartialEq)]
pub struct Mdp {
    states: Vec<String>,
    actions: Vec<String>,
    /// R(s, a), the expected reward.
    pub(crate) rewards: Vector,
    /// The next states of each state-action pair, with their probabilities.
    pub(crate) successors: Vec<Vec<(usize, f64)>>,
}

impl Mdp {
    /// Evaluating a policy factors a dense matrix of this size squared.
    pub const MAX_STATES: usize = 4096;
    pub const MAX_PAIRS: usize = 1 << 20;

    pub(crate) fn check_size(states: usize, actions: usize) -> Result<(), ExactError> {
        let fits = states <= Self::MAX_STATES && (1..=Self::MAX_PAIRS).contains(&states.saturating_mul(actions));
        if fits { Ok(()) } else { Err(ExactError::Size) }
    }

    /// An MDP whose states and actions are named by their numbers.
    pub fn new(
        states: usize,
        actions: usize,
        transitions: impl IntoIterator<Item = Transition>,
    ) -> Result<Self, ExactError> {
        Self::check_size(states, actions)?;
        let [states, actions] = [states, actions].map(|count| (0..count).map(|index| index.to_string()).collect());
        Self::named(states, actions, transitions)
    }

    pub fn named(
        states: Vec<String>,
        actions: Vec<String>,
        transitions: impl IntoIterator<Item = Transition>,
    ) -> Result<Self, ExactError> {
        Self::check_size(states.len(), actions.len())?;
        let name = |names: &[String], index: usize| names.get(index).cloned().unwrap_or_else(|| index.to_string());
        let fault = |state, action, reason| ExactError::Row {
            state: name(&states, state),
            action: name(&actions, action),
            reason,
        };
        let pairs = states.len() * actions.len();
        let mut rewards = Vector::zeros(pairs);
        let mut successors = vec![Vec::new(); pairs];
        for Transition { state, action, next_state, probability, reward } in transitions {
            if state.max(next_state) >= states.len() || action >= actions.len() {
                return Err(fault(state, action, format!("it or its next state {next_state} does not exist")));
            } else if !(0.0..=1.0 + ROW_TOLERANCE).contains(&probability) {
                return Err(fault(state, action, format!("{probability} is not a probability")));
            } else if !(-1e100..=1e100).contains(&reward) {
                return Err(fault(state, action, format!("a reward must be within ±1e100, but is {reward:e}")));
            } else if probability > 0.0 {
                rewards[state * actions.len() + action] += probability * reward;
                successors[state * actions.len() + action].push((next_state, probability));
            }
        }
        for (pair, row) in successors.iter_mut().enumerate() {
            let total = row.iter().fold(0.0, |total, (_, probability)| total + probability);
            if (total - 1.0).abs() > ROW_TOLERANCE {
                let reason = format!("its probabilities sum to {}, not 1", total as f32);
                return Err(fault(pair / actions.len(), pair % actions.len(), reason));
            }
            row.iter_mut().for_each(|(_, probability)| *probability /= total);
            rewards[pair] /= total;
        }
        let mdp = Self { states, actions, rewards, successors };
        mdp.check_communicating().map(|()| mdp)
    }

    fn check_communicating(&self) -> Result<(), ExactError> {
        for backward in [false, true] {
            let mut edges = vec![Vec::new(); self.states.len()];
            for (pair, row) in self.successors.iter().enumerate() {
                for &(next, _) in row {
                    let [from, to] = if backward { [next, self.state_of(pair)] } else { [self.state_of(pair), next] };
                    edges[from].push(to);
                }
            }
            let mut reached = vec![false; edges.len()];
            let mut frontier = vec![0];
            while let Some(state) = frontier.pop() {
                reached[state] = true;
                frontier.append(&mut edges[state]);
            }
            if let Some(missed) = reached.iter().position(|&reached| !reached) {
                let [from, to] =
                    if backward { [missed, 0] } else { [0, missed] }.map(|state| self.states[state].clone());
                return Err(ExactError::Disconnected { from, to });
            }
        }
        Ok(())
    }

    pub fn states(&self) -> &[String] {
        &self.states
    }

    pub fn actions(&self) -> &[String] {
        &self.actions
    }

    /// R(s, a)
    pub fn rewards(&self) -> &[f64] {
        self.rewards.as_slice()
    }

    pub fn uniform_policy(&self) -> Policy {
        vec![(self.actions.len() as f64).recip(); self.rewards.len()]
    }

    pub(crate) fn state_of(&self, pair: usize) -> usize {
        pair / self.actions.len()
    }

    /// γ·E V(s′) − V(s) for each pair. With the reward added, this is the advantage (11).
    pub(crate) fn value_changes(&self, values: &[f64], discount: f64) -> Vector {
        Vector::from_fn(self.successors.len(), |pair, _| {
            let expected: f64 =
                self.successors[pair].iter().map(|&(next, probability)| probability * values[next]).sum();
            discount * expected - values[self.state_of(pair)]
        })
    }

    /// The gap between the rewards' extremes, or 1 if they are all equal.
    pub(crate) fn reward_range(&self) -> f64 {
        Some(self.rewards.max() - self.rewards.min()).filter(|&range| range > 0.0).unwrap_or(1.0)
    }

    /// The policy whose probabilities are those of `old` times the weights. Where none is left, `old` stays.
    pub(crate) fn reweighted(&self, old: &[f64], weights: &[f64]) -> Policy {
        let rows = old.chunks(self.actions.len()).zip(weights.chunks(self.actions.len()));
        rows.flat_map(|(old, weights)| {
            let total: f64 = old.iter().zip(weights).map(|(old, weight)| old * weight).sum();
            old.iter().zip(weights).map(move |(old, weight)| if total > 0.0 { old * weight / total } else { *old })
        })
        .collect()
    }
}
