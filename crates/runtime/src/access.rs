//! Checks the loads and stores of a piece of work against the table of buffers.

use std::collections::HashMap;

use crate::error::PlanError;
use crate::memory::{Lifetime, Memory};
use crate::place::Place;

/// How many lanes and steps a piece of work has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub lanes: usize,
    pub steps: usize,
}

impl Span {
    /// So many lanes, with one step.
    pub fn lanes(lanes: usize) -> Self {
        Self { lanes, steps: 1 }
    }
}

/// Whether a piece of work takes its steps one after another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Steps {
    InOrder,
    Concurrent,
}

/// The places that a piece of work uses.
#[derive(Default)]
pub(crate) struct Accesses {
    pub loads: Vec<Place>,
    pub stores: Vec<Place>,
}

impl Accesses {
    /// Checks that each access stays within its buffer, and that no lane writes what another lane uses.
    pub fn check(&self, memory: &Memory, span: Span, steps: Steps) -> Result<(), PlanError> {
        let all = || self.loads.iter().chain(&self.stores).copied();
        let name = |place| memory.name(place).to_owned();
        if !all().all(|place| memory.has(place)) {
            return Err(PlanError::Foreign);
        } else if let Some(place) = all().find(|&place| !is_in_bounds(place, span)) {
            return Err(PlanError::Bounds(name(place)));
        } else if let Some(&place) = self.stores.iter().find(|&&place| memory.lifetime(place) == Lifetime::Given) {
            return Err(PlanError::ReadOnly(name(place)));
        }
        self.check_races(memory, span, steps)
    }

    /// The part of [`Accesses::check`] that looks for races.
    pub fn check_races(&self, memory: &Memory, span: Span, steps: Steps) -> Result<(), PlanError> {
        let field_of = |place: Place| (place.buffer.index, place.first_field);
        let stored = self.stores.iter().flat_map(|place| place.each_field());
        let writers: HashMap<_, Place> = stored.map(|place| (field_of(place), place)).collect();
        let mut all = self.loads.iter().chain(&self.stores).flat_map(|place| place.each_field());
        let races = |&place: &Place| {
            writers.get(&field_of(place)).is_some_and(|&writer| !have_one_owner(place, writer, span, steps))
        };
        all.find(races).map_or(Ok(()), |place| Err(PlanError::Race(memory.name(place).into())))
    }
}

/// Whether the work's lanes run on into later steps of the place's buffer.
fn runs_on(place: Place, span: Span) -> bool {
    place.shared_lane.is_none() && span.lanes > place.buffer.shape.lanes.unwrap_or(1)
}

fn is_in_bounds(place: Place, span: Span) -> bool {
    let shape = place.buffer.shape;
    let lanes = shape.lanes.unwrap_or(1);
    let steps = shape.steps.unwrap_or(1);
    let Some(steps_left) = steps.checked_sub(place.first_step).filter(|&left| left > 0) else { return false };
    if runs_on(place, span) {
        return span.steps == 1 && !shape.by_columns && span.lanes <= steps_left.saturating_mul(lanes);
    }
    let last_step = place.first_step.checked_add_signed(place.direction * (span.steps as isize - 1));
    place.shared_lane.is_none_or(|lane| lane < lanes) && last_step.is_some_and(|last| last < steps)
}

/// Whether two accesses to one field can meet only within a lane, which takes its turns in order.
fn have_one_owner(first: Place, second: Place, span: Span, steps: Steps) -> bool {
    let are_in_step = (first.first_step, first.direction) == (second.first_step, second.direction);
    let have_own_lanes = first.shared_lane.is_none() && second.shared_lane.is_none();
    let lanes_are_apart = span.lanes == 1 || (have_own_lanes && (are_in_step || !runs_on(first, span)));
    let steps_are_apart = span.steps == 1 || steps == Steps::InOrder || (are_in_step && first.direction != 0);
    lanes_are_apart && steps_are_apart
}
