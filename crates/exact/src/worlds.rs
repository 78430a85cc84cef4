//! Built-in MDPs. Each is ergodic under every policy.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::error::ExactError;
use crate::mdp::{Mdp, Transition};

/// How often a move is replaced by a uniformly random one.
const SLIP: f64 = 0.2;
const RANDOM_SUCCESSORS: usize = 5;

impl Mdp {
    /// `on` leads along the chain, and pays 10 at its end. `back` leads to the start, and pays 2.
    pub fn chain(length: usize) -> Result<Self, ExactError> {
        Self::check_size(length, 2)?;
        Self::slippery((0..length).map(|state| state.to_string()).collect(), &["on", "back"], |state, action| {
            match action {
                0 if state + 1 == length => (state, 10.0),
                0 => (state + 1, 0.0),
                _ => (0, 2.0),
            }
        })
    }

    /// A grid world in which every move from the far corner pays 1 and leads back to `0,0`.
    pub fn grid(width: usize, height: usize) -> Result<Self, ExactError> {
        Self::check_size(width.saturating_mul(height), 4)?;
        let names = (0..width * height).map(|state| format!("{},{}", state % width, state / width)).collect();
        Self::slippery(names, &["left", "right", "down", "up"], |state, action| {
            let x = state % width;
            let y = state / width;
            let moves = [(x.saturating_sub(1), y), (x + 1, y), (x, y.saturating_sub(1)), (x, y + 1)];
            let x = moves[action].0.min(width - 1);
            let y = moves[action].1.min(height - 1);
            if state + 1 == width * height { (0, 1.0) } else { (y * width + x, 0.0) }
        })
    }

    fn slippery(
        states: Vec<String>,
        actions: &[&str],
        outcome: impl Fn(usize, usize) -> (usize, f64),
    ) -> Result<Self, ExactError> {
        let count = actions.len();
        let transitions = (0..states.len() * count * count).map(|index| {
            let state = index / (count * count);
            let action = index / count % count;
            let taken = index % count;
            let (next_state, reward) = outcome(state, taken);
            let probability = SLIP / count as f64 + if taken == action { 1.0 - SLIP } else { 0.0 };
            Transition { state, action, next_state, probability, reward }
        });
        Self::named(states, actions.iter().map(|&action| action.into()).collect(), transitions)
    }

    /// Each action has a reward from 0 to 1 and five successors, one of which is the next state of a ring.
    pub fn random(states: usize, actions: usize, seed: u64) -> Result<Self, ExactError> {
        Self::check_size(states, actions)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut transitions = Vec::new();
        for (state, action) in (0..states * actions).map(|pair| (pair / actions, pair % actions)) {
            let reward = rng.random();
            let shares = [(); RANDOM_SUCCESSORS].map(|()| rng.random_range(0.05..1.0));
            for (index, share) in shares.iter().enumerate() {
                let next_state = if index == 0 { (state + 1) % states } else { rng.random_range(0..states) };
                transitions.push(Transition {
                    state,
                    action,
                    next_state,
                    probability: share / shares.iter().sum::<f64>(),
                    reward,
                });
            }
        }
        Self::new(states, actions, transitions)
    }
}
