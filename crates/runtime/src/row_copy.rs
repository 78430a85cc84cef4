//! A stage that moves rows between buffers, which may be rows that the work has computed.

use std::hash::{Hash, Hasher};

use crate::access::{Accesses, Span};
use crate::error::PlanError;
use crate::memory::Memory;
use crate::place::{Place, Strides};

/// Copies each lane's fields from one place to another. They must lie side by side in both.
///
/// The lanes may choose any row to read, but write only to their own lane, so that no two write the same row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowCopy {
    pub(crate) from: RowEnd,
    pub(crate) to: RowEnd,
}

/// The source or the destination of a [`RowCopy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RowEnd {
    /// Its place in the first step or lane, where those are chosen.
    pub place: Place,
    pub step: Option<Choice>,
    pub lane: Option<Choice>,
}

/// One of a buffer's steps or lanes, which each lane of the work chooses by a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    /// Holds the number. One that is out of range stands for the nearest in range.
    number: Place,
    pub last: usize,
    /// The floats from one step or lane to the next.
    pub stride: usize,
}

impl Choice {
    pub fn number(self) -> Strides {
        self.number.strides()
    }
}

impl Hash for Choice {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.number(), self.last, self.stride).hash(state);
    }
}

impl RowEnd {
    pub fn choices(self) -> Vec<Choice> {
        self.step.into_iter().chain(self.lane).collect()
    }

    fn at_chosen_step(self, number: Place) -> Self {
        let shape = self.place.buffer.shape;
        let last = shape.steps.unwrap_or(1).saturating_sub(self.place.first_step + 1);
        Self { place: self.place.at(0), step: Some(Choice { number, last, stride: shape.step_stride() }), ..self }
    }

    fn check(self, memory: &Memory, span: Span) -> Result<(), PlanError> {
        let shape = self.place.buffer.shape;
        let name = || memory.name(self.place).into();
        let runs_on = self.place.shared_lane.is_none() && span.lanes > shape.lanes.unwrap_or(1);
        match self.choices().into_iter().find(|choice| choice.number.field_count() != 1) {
            _ if !memory.has(self.place) => Err(PlanError::Foreign),
            _ if shape.by_columns => Err(PlanError::Rows(name())),
            _ if runs_on && self.step.is_some() => Err(PlanError::Bounds(name())),
            Some(wide) => Err(PlanError::Size { buffer: name(), room: wide.number.field_count(), count: 1 }),
            None => Ok(()),
        }
    }
}

impl RowCopy {
    pub fn new(from: Place, to: Place) -> Self {
        let end = |place| RowEnd { place, step: None, lane: None };
        Self { from: end(from), to: end(to) }
    }

    /// Reads from the step whose number the lane has at this place.
    pub fn reading_step(self, number: Place) -> Self {
        Self { from: self.from.at_chosen_step(number), ..self }
    }

    /// Reads from the lane whose number the lane has at this place.
    pub fn reading_lane(self, number: Place) -> Self {
        let shape = self.from.place.buffer.shape;
        let lane = Choice { number, last: shape.lanes.unwrap_or(1) - 1, stride: shape.lane_stride() };
        Self { from: RowEnd { place: self.from.place.in_lane(0), lane: Some(lane), ..self.from }, ..self }
    }

    /// Writes to the step whose number the lane has at this place.
    pub fn writing_step(self, number: Place) -> Self {
        Self { to: self.to.at_chosen_step(number), ..self }
    }

    pub(crate) fn fields(&self) -> usize {
        self.from.place.field_count()
    }

    pub(crate) fn accesses(&self, memory: &Memory, span: Span) -> Result<Accesses, PlanError> {
        let Self { from, to } = *self;
        from.check(memory, span)?;
        to.check(memory, span)?;
        let name = || memory.name(to.place).into();
        if to.place.field_count() != self.fields() {
            return Err(PlanError::Size { buffer: name(), room: to.place.field_count(), count: self.fields() });
        } else if from.place.buffer == to.place.buffer && from.place.first_field != to.place.first_field {
            return Err(PlanError::Race(name()));
        }
        let numbers = from.choices().into_iter().chain(to.choices()).map(|choice| choice.number);
        Ok(Accesses { loads: numbers.chain([from.place]).collect(), stores: vec![to.place] })
    }
}
