//! Buffers that have been read back from a device.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::Readback;
use crate::error::RuntimeError;
use crate::memory::Memory;
use crate::place::Place;

/// Buffers on their way from a device, as they were when they were asked for.
pub struct Reading {
    pub(crate) memory: Arc<Memory>,
    /// The addresses that are being read, in order.
    pub(crate) ranges: Vec<Range<usize>>,
    pub(crate) readback: Readback,
}

impl Reading {
    /// The contents of each instance. It fails if any work before it has failed.
    pub fn wait(self) -> Result<Vec<Contents>, RuntimeError> {
        let mut floats = (self.readback)()?.into_iter();
        let mut instances = Vec::new();
        while floats.len() > 0 {
            let parts = self.ranges.iter().map(|range| range.start).zip(floats.by_ref());
            let parts = parts.map(|(start, floats)| Part { start, floats }).collect();
            instances.push(Contents { memory: Arc::clone(&self.memory), parts });
        }
        Ok(instances)
    }
}

/// Neighbouring buffers.
struct Part {
    start: usize,
    floats: Vec<f32>,
}

/// Some buffers of one instance. Its methods panic for a place in any other buffer.
pub struct Contents {
    memory: Arc<Memory>,
    parts: Vec<Part>,
}

impl Contents {
    /// The whole buffer that a place lies in, with its padding.
    fn buffer(&self, place: Place) -> &[f32] {
        let extent = self.memory.extent(place);
        let part = self.parts.iter().rfind(|part| part.start <= extent.start).expect("the buffer was read");
        &part.floats[extent.start - part.start..extent.end - part.start]
    }

    /// All of a place's values, in the order of its [`Shape`](crate::Shape), with no padding.
    pub fn values(&self, place: Place) -> Vec<f32> {
        if place.field_count() == 0 {
            return Vec::new();
        }
        let buffer = self.buffer(place);
        let runs = self.memory.runs(place);
        let mut values = Vec::with_capacity(runs.iter().map(Range::len).sum());
        runs.into_iter().for_each(|run| values.extend_from_slice(&buffer[run]));
        values
    }

    /// A place's first value.
    pub fn value(&self, place: Place) -> f64 {
        self.buffer(place)[place.offset() - place.buffer.offset].into()
    }

    /// The name of the buffer that a place lies in.
    pub fn name(&self, place: Place) -> &str {
        self.memory.name(place)
    }
}
