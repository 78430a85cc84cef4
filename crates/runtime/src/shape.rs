//! The axes of a buffer, and how its values lie in memory.

use fdual_scalar::lanes::LANES;

/// A buffer has one or more *fields*, and may have them for each lane and for each step. Where it has no lanes, all
/// lanes share its values, and where it has no steps, all steps do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(crate) steps: Option<usize>,
    pub(crate) lanes: Option<usize>,
    pub(crate) fields: usize,
    /// Whether it lies as `[steps][fields][lanes]` and not as `[steps][lanes][fields]`.
    pub(crate) by_columns: bool,
}

impl Shape {
    /// A single field.
    pub const ONE: Self = Self::row(1);

    /// Fields that lie side by side, as a network needs its inputs.
    pub const fn row(fields: usize) -> Self {
        Self { steps: None, lanes: None, fields, by_columns: false }
    }

    /// Fields that each have their lanes side by side, which is the fastest for a routine to load.
    pub const fn columns(fields: usize) -> Self {
        Self { by_columns: true, ..Self::row(fields) }
    }

    pub const fn for_lanes(self, lanes: usize) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    pub const fn for_steps(self, steps: usize) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// The floats from one field to the next. A column starts on a block of lanes, so that threads share no cache
    /// lines.
    pub(crate) fn field_stride(self) -> usize {
        if self.by_columns { self.lanes.map_or(1, |lanes| lanes.next_multiple_of(LANES)) } else { 1 }
    }

    pub(crate) fn lane_stride(self) -> usize {
        if self.by_columns { 1 } else { self.fields }
    }

    pub(crate) fn step_stride(self) -> usize {
        self.fields * if self.by_columns { self.field_stride() } else { self.lanes.unwrap_or(1) }
    }

    /// The floats that the buffer takes, with the padding between its columns.
    pub(crate) fn floats(self) -> usize {
        self.step_stride().saturating_mul(self.steps.unwrap_or(1))
    }
}
