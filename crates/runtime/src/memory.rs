//! The table of an instance's buffers. They lie in one array of float32, laid out alike on every device.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fdual_scalar::lanes::LANES;

use crate::place::{Buffer, Place};
use crate::shape::Shape;
use crate::tables::Tables;

/// How long a buffer's values matter, and to whom. Every buffer starts as zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// The host writes the values, and work only reads them.
    Given,
    /// The values last, so a snapshot holds them.
    Saved,
    /// Work writes the values for the host to read.
    Reported,
    /// Work writes the values for other work to read.
    Scratch,
}

#[derive(Debug)]
struct Entry {
    name: String,
    buffer: Buffer,
    lifetime: Lifetime,
    /// Where the buffer has padding of its own, the ranges of it that hold values.
    packing: Option<Arc<[Range<usize>]>>,
}

/// The buffers that some work is going to use. An [`Executor`](crate::Executor) gives them room on a device.
#[derive(Debug)]
pub struct Memory {
    identity: u64,
    entries: Vec<Entry>,
    floats: usize,
    pub(crate) tables: Tables,
}

impl Default for Memory {
    fn default() -> Self {
        static MEMORIES: AtomicU64 = AtomicU64::new(0);
        Self {
            identity: MEMORIES.fetch_add(1, Ordering::Relaxed),
            entries: Vec::new(),
            floats: 0,
            tables: Tables::default(),
        }
    }
}

impl Memory {
    /// Adds a buffer, and returns all its fields. Snapshots and errors know it by its name.
    pub fn declare(&mut self, name: impl Into<String>, shape: Shape, lifetime: Lifetime) -> Place {
        let buffer = Buffer { memory: self.identity, index: self.entries.len(), offset: self.floats, shape };
        self.floats = self.floats.saturating_add(padded(shape));
        self.entries.push(Entry { name: name.into(), buffer, lifetime, packing: None });
        Place::whole(buffer)
    }

    /// Adds a saved buffer with a lane for each of `floats`, of which the host sees only those in `packing`.
    pub(crate) fn declare_packed(&mut self, name: String, floats: usize, packing: Arc<[Range<usize>]>) -> Place {
        let place = self.declare(name, Shape::ONE.for_lanes(floats), Lifetime::Saved);
        self.entries[place.buffer.index].packing = Some(packing);
        place
    }

    /// All buffers with this lifetime, in the order of their declarations.
    pub fn buffers(&self, lifetime: Lifetime) -> Vec<Place> {
        let entries = self.entries.iter().filter(|entry| entry.lifetime == lifetime);
        entries.map(|entry| Place::whole(entry.buffer)).collect()
    }

    /// The name of the buffer that a place lies in.
    ///
    /// # Panics
    /// If the place is of another memory.
    pub fn name(&self, place: Place) -> &str {
        &self.entry(place).name
    }

    /// How many values the host reads or writes at a place.
    pub fn count(&self, place: Place) -> usize {
        self.runs(place).iter().map(Range::len).sum()
    }

    fn entry(&self, place: Place) -> &Entry {
        assert!(self.has(place), "the place is of another memory");
        &self.entries[place.buffer.index]
    }

    pub(crate) fn identity(&self) -> u64 {
        self.identity
    }

    pub(crate) fn has(&self, place: Place) -> bool {
        place.buffer.memory == self.identity
    }

    pub(crate) fn lifetime(&self, place: Place) -> Lifetime {
        self.entry(place).lifetime
    }

    /// The floats of one instance.
    pub(crate) fn floats(&self) -> usize {
        self.floats
    }

    /// The floats that a snapshot of one instance reads.
    pub(crate) fn saved_floats(&self) -> usize {
        self.buffers(Lifetime::Saved).into_iter().map(|place| self.extent(place).len()).sum()
    }

    /// The addresses of the whole buffer that a place lies in, with its padding.
    pub(crate) fn extent(&self, place: Place) -> Range<usize> {
        let Buffer { offset, shape, .. } = self.entry(place).buffer;
        offset..offset.saturating_add(padded(shape))
    }

    /// The ranges of a place's buffer that hold the place's values, in the order of the memory.
    pub(crate) fn runs(&self, place: Place) -> Vec<Range<usize>> {
        let shape = place.buffer.shape;
        if let Some(packing) = self.entry(place).packing.as_ref().filter(|_| place.shared_lane.is_none()) {
            return packing.to_vec();
        }
        let steps = if place.direction == 0 { 1 } else { shape.steps.unwrap_or(1) - place.first_step };
        let lanes = shape.lanes.filter(|_| place.shared_lane.is_none()).unwrap_or(1);
        let mut runs = Vec::new();
        for step in 0..steps {
            let first = place.offset() - place.buffer.offset + step * shape.step_stride();
            let run = |start: usize, length: usize| first + start..first + start + length;
            if shape.by_columns {
                runs.extend((0..place.field_count()).map(|field| run(field * shape.field_stride(), lanes)));
            } else if place.field_count() == shape.fields {
                runs.push(run(0, lanes * shape.fields));
            } else {
                runs.extend((0..lanes).map(|lane| run(lane * shape.fields, place.field_count())));
            }
        }
        runs
    }
}

/// Each buffer starts on a block of lanes, so that threads share no cache lines.
fn padded(shape: Shape) -> usize {
    shape.floats().div_ceil(LANES).saturating_mul(LANES)
}

/// Puts `values` into these ranges of an array that is zero elsewhere.
pub(crate) fn spread(mut values: &[f32], runs: &[Range<usize>], array: &mut [f32]) {
    for run in runs {
        array[run.clone()].copy_from_slice(values.split_off(..run.len()).expect("each place has a value"));
    }
    assert!(values.is_empty(), "there are more values than places");
}
