//! Addresses in an agent's memory, which is one array of float32 with the same layout on every device.

use fdual_scalar::lanes::LANES;

/// A value for each lane and step, at `offset + lane·lane_stride + step·step_stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub offset: usize,
    pub lane_stride: usize,
    pub step_stride: isize,
}

impl Place {
    pub fn address(self, lane: usize, step: usize) -> usize {
        (self.offset + lane * self.lane_stride).wrapping_add_signed(step as isize * self.step_stride)
    }

    /// The place `by` floats further on: another field of the same rows.
    pub fn plus(self, by: usize) -> Self {
        Self { offset: self.offset + by, ..self }
    }

    /// What this place is `steps` steps later.
    pub fn later(self, steps: usize) -> Self {
        Self { offset: self.address(0, steps), ..self }
    }

    /// The values of one step, at every step.
    pub fn at(self, step: usize) -> Self {
        Self { step_stride: 0, ..self.later(step) }
    }

    /// The first `steps` steps, last first.
    pub fn reversed(self, steps: usize) -> Self {
        Self { step_stride: -self.step_stride, ..self.later(steps - 1) }
    }
}

/// Hands out memory. Regions start on a block of lanes, so that threads share no cache lines.
#[derive(Debug, Default)]
pub(crate) struct Allocator {
    pub size: usize,
    /// How much of that a checkpoint holds.
    pub saved: usize,
}

impl Allocator {
    /// Marks all that has been taken so far as saved, and returns its size.
    pub fn end_saved(&mut self) -> usize {
        self.saved = self.size;
        self.saved
    }

    fn take(&mut self, floats: usize) -> usize {
        let offset = self.size;
        self.size += floats.next_multiple_of(LANES);
        offset
    }

    /// `[steps][lanes][width]`. Lanes past the last run on into the next step, so all samples can be taken as lanes.
    pub fn rows(&mut self, steps: usize, lanes: usize, width: usize) -> Place {
        Place { offset: self.take(steps * lanes * width), lane_stride: width, step_stride: (lanes * width) as isize }
    }

    /// `[steps][lanes]`
    pub fn table(&mut self, steps: usize, lanes: usize) -> Place {
        self.rows(steps, lanes, 1)
    }

    /// One value for each lane, the same at every step.
    pub fn column(&mut self, lanes: usize) -> Place {
        self.table(1, lanes).at(0)
    }

    pub fn columns(&mut self, count: usize, lanes: usize) -> Vec<Place> {
        (0..count).map(|_| self.column(lanes)).collect()
    }

    /// One value for each step, the same in every lane.
    pub fn list(&mut self, steps: usize) -> Place {
        Place { lane_stride: 0, ..self.table(steps, 1) }
    }
}
