//! The CPU threads among which an iteration's work is shared.

use fdual_runtime::Fit;
use fdual_scalar::lanes::LANES;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The threads of one learner. Any more than it can keep busy would only pass its work from one core's cache to
/// another's, so on a large machine a small run has a smaller pool of its own.
pub(crate) struct Threads {
    own_pool: Option<ThreadPool>,
}

impl Threads {
    /// As many threads as these agents' rollouts or their fits can use at once.
    pub fn for_agents(agents: usize, envs: usize, fit: &Fit) -> Self {
        Self::at_most(agents * fit.cpu_threads().max(envs.div_ceil(LANES)))
    }

    fn at_most(threads: usize) -> Self {
        let is_wanted = threads < rayon::current_num_threads() && !is_in_pool();
        // If the system grants no more threads, the common pool still does the work.
        Self { own_pool: is_wanted.then(|| ThreadPoolBuilder::new().num_threads(threads).build().ok()).flatten() }
    }

    /// Runs `work` on a thread of a pool, which hands out work far sooner than one that must sleep until each piece is
    /// done. A caller that is already in a pool stays there.
    pub fn run(&self, work: impl FnOnce() + Send) {
        match &self.own_pool {
            Some(pool) if !is_in_pool() => pool.install(work),
            _ => rayon::scope(|_| work()),
        }
    }
}

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(threads: &Threads) -> usize {
        let mut count = 0;
        threads.run(|| count = rayon::current_num_threads());
        count
    }

    #[test]
    fn work_gets_no_more_threads_than_it_can_use_or_than_there_are_and_keeps_its_callers_pool() {
        let one = Threads::at_most(1);
        assert_eq!(count(&one), 1);
        assert_eq!(count(&Threads::at_most(usize::MAX)), rayon::current_num_threads());
        let callers = ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        assert_eq!(callers.install(|| count(&one)), 3);
    }
}
