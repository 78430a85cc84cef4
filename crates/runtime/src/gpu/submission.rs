//! Keeps short what the driver is given at once. A desktop's watchdog resets a GPU that one submission occupies for
//! about two seconds.
//!
//! Work is measured in operations in sequence: those of one lane, times the turns that its lanes take on the device.

use cubecl::prelude::Client;

use crate::adapter::Gpu;

/// The work that has been launched since the last submission that this type made.
pub(super) struct Submission {
    concurrent_lanes: usize,
    limit: usize,
    launched: usize,
}

/// How much of a sweep one launch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Portion {
    /// The lanes of each instance.
    pub lanes: usize,
    pub steps: usize,
}

impl Submission {
    pub fn new(gpu: &Gpu) -> Self {
        Self { concurrent_lanes: gpu.concurrent_lanes(), limit: gpu.submission_limit, launched: 0 }
    }

    /// The work of so many lanes, of all instances together, that each perform `operations`.
    pub fn work(&self, lanes: usize, operations: usize) -> usize {
        lanes.div_ceil(self.concurrent_lanes).saturating_mul(operations)
    }

    pub fn allows(&self, work: usize) -> bool {
        work <= self.limit
    }

    /// The most of a sweep that keeps within the limit, but at least one step of as many lanes as run at once.
    pub fn portion(&self, lanes: usize, instances: usize, step_operations: usize) -> Portion {
        let turns = (self.limit / step_operations.max(1)).max(1);
        let lanes = lanes.min((turns * self.concurrent_lanes).div_ceil(instances));
        let step_work = self.work(lanes * instances, step_operations.max(1));
        Portion { lanes, steps: (self.limit / step_work).max(1) }
    }

    /// Call this before launching `work`. It submits the earlier launches if they would pass the limit with it.
    pub fn make_room(&mut self, client: &Client, work: usize) {
        self.launched = self.launched.saturating_add(work);
        if !self.allows(self.launched) {
            // A failure of the device comes with the next read.
            let _ = client.flush();
            self.launched = work;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Portion, Submission};

    #[test]
    fn a_portion_shrinks_with_the_program_first_in_steps_and_then_in_lanes() {
        let submission = Submission { concurrent_lanes: 100, limit: 6000, launched: 0 };
        assert_eq!(submission.portion(50, 1, 10), Portion { lanes: 50, steps: 600 });
        assert_eq!(submission.portion(250, 2, 10), Portion { lanes: 250, steps: 120 });
        assert_eq!(submission.portion(250, 2, 2000), Portion { lanes: 150, steps: 1 });
        assert_eq!(submission.portion(250, 2, 9000), Portion { lanes: 50, steps: 1 });
    }
}
