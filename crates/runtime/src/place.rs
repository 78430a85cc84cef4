//! Which values of a buffer a piece of work means.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use crate::shape::Shape;

/// An entry of a [`Memory`](crate::Memory)'s table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Buffer {
    /// Tells the memory from all others of the process.
    pub memory: u64,
    /// The entry's position in the table.
    pub index: usize,
    /// The floats before the buffer in an instance's memory.
    pub offset: usize,
    pub shape: Shape,
}

/// Some neighbouring fields of a buffer. Unless it is told otherwise, each lane of a piece of work finds them in its
/// own lane of the buffer, at the step that it has come to.
///
/// Work with one step may have more lanes than the buffer, and then runs on into the buffer's later steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) buffer: Buffer,
    pub(crate) first_field: usize,
    field_count: usize,
    /// The buffer's step at the work's first.
    pub(crate) first_step: usize,
    /// How many of the buffer's steps it moves on by with each of the work's: 1, 0 or −1.
    pub(crate) direction: isize,
    /// The one lane of the buffer that all lanes use, if they do not each use their own.
    pub(crate) shared_lane: Option<usize>,
}

/// A place's first field as arithmetic. Its value for a lane and a step is at `offset + lane·per_lane + step·per_step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Strides {
    pub offset: usize,
    pub per_lane: usize,
    pub per_step: isize,
}

impl Strides {
    #[inline(always)]
    pub fn address(self, lane: usize, step: usize) -> usize {
        (self.offset + lane * self.per_lane).wrapping_add_signed(step as isize * self.per_step)
    }
}

impl Place {
    pub(crate) fn whole(buffer: Buffer) -> Self {
        let Shape { steps, lanes, fields, .. } = buffer.shape;
        let direction = isize::from(steps.is_some());
        let shared_lane = lanes.is_none().then_some(0);
        Self { buffer, first_field: 0, field_count: fields, first_step: 0, direction, shared_lane }
    }

    pub fn field_count(self) -> usize {
        self.field_count
    }

    /// Some of its fields, counted from its own first.
    ///
    /// # Panics
    /// If it does not have them all.
    pub fn fields(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.field_count, "the fields {range:?} are not among {}", self.field_count);
        Self { first_field: self.first_field + range.start, field_count: range.len(), ..self }
    }

    /// One of its fields. See [`Place::fields`].
    pub fn field(self, index: usize) -> Self {
        self.fields(index..index + 1)
    }

    /// All fields of its buffer, at its own steps and lanes.
    pub fn all_fields(self) -> Self {
        Self { first_field: 0, field_count: self.buffer.shape.fields, ..self }
    }

    pub fn each_field(self) -> impl Iterator<Item = Self> {
        (0..self.field_count).map(move |index| self.field(index))
    }

    /// These fields, so many of the buffer's steps later.
    pub fn later(self, steps: usize) -> Self {
        Self { first_step: self.first_step + steps, ..self }
    }

    /// These fields at one step of the buffer, whatever the work's step.
    pub fn at(self, step: usize) -> Self {
        Self { direction: 0, ..self.later(step) }
    }

    /// These fields in their first `steps` steps, last first.
    pub fn reversed(self, steps: usize) -> Self {
        Self { direction: -1, ..self.later(steps - 1) }
    }

    /// These fields in one lane of the buffer, whatever the work's lane.
    pub fn in_lane(self, lane: usize) -> Self {
        Self { shared_lane: Some(lane), ..self }
    }

    /// So many fields from its first on. The buffer must have them.
    pub(crate) fn widened(self, field_count: usize) -> Self {
        Self { field_count, ..self }
    }

    pub(crate) fn strides(self) -> Strides {
        let shape = self.buffer.shape;
        let within_step = self.first_field * shape.field_stride() + self.shared_lane.unwrap_or(0) * shape.lane_stride();
        Strides {
            offset: self.buffer.offset + self.first_step * shape.step_stride() + within_step,
            per_lane: if self.shared_lane.is_some() { 0 } else { shape.lane_stride() },
            per_step: self.direction * shape.step_stride() as isize,
        }
    }

    /// The address of its first value.
    pub(crate) fn offset(self) -> usize {
        self.strides().offset
    }
}

/// Only addresses reach a kernel, so equal work on two memories shares one.
impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.strides(), self.field_count).hash(state);
    }
}
