//! Keeps environments out of step. Where all episodes have one length and start together, a batch holds only one slice
//! of the episode, and the networks forget the rest.

use fdual_learner::is_unstaggered;
use rand::{Rng, RngExt};

/// Cuts most environments' episodes short once, each at a random step.
pub(super) struct Stagger {
    /// The length at which each environment's episode in progress is cut, if it is.
    cuts: Vec<Option<u64>>,
    /// Whether there will be no further cuts than those.
    is_done: bool,
}

impl Stagger {
    /// Plans the cuts of environments that have all just been reset. Those that can only restart all at once are never
    /// cut.
    pub fn new(envs: usize, restarts_some: bool, time_limit: Option<u64>, rng: &mut impl Rng) -> Self {
        let mut stagger = Self { cuts: vec![None; envs], is_done: !restarts_some };
        if let Some(length) = time_limit.filter(|_| restarts_some) {
            stagger.spread(0..envs, length, rng);
        }
        stagger
    }

    fn spread(&mut self, envs: impl Iterator<Item = usize>, length: u64, rng: &mut impl Rng) {
        for env in envs.filter(|&env| !is_unstaggered(env)) {
            self.cuts[env] = Some(rng.random_range(1..=length));
        }
    }

    pub fn cuts(&self, env: usize, length: u64) -> bool {
        self.cuts[env] == Some(length)
    }

    /// Call this after each step, with each environment whose episode ended in it and that episode's length, if it
    /// was whole. Where many ended together, their length is a limit that was not declared, or not the declared one.
    pub fn note_ends(&mut self, ends: &[(usize, Option<u64>)], rng: &mut impl Rng) {
        ends.iter().for_each(|&(env, _)| self.cuts[env] = None);
        let Some(length) = ends.iter().filter_map(|&(_, length)| length).max() else { return };
        let together = ends.iter().filter(|(_, own)| *own == Some(length)).map(|&(env, _)| env);
        if !self.is_done && together.clone().count() > 1.max(self.cuts.len() / 4) {
            self.spread(together, length, rng);
            self.is_done = true;
        }
    }
}
