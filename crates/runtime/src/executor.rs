//! Memories on a device, and the work on them.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::Backend;
use crate::contents::Reading;
use crate::cpu::CpuBackend;
use crate::device::Device;
use crate::error::{PlanError, RuntimeError};
use crate::fit::{Fit, Minibatch};
use crate::gpu::GpuBackend;
use crate::keyed::Keyed;
use crate::memory::{Memory, spread};
use crate::place::Place;
use crate::work::{Arguments, Sweep, Work};

/// Holds several instances of a memory on a device, and does each piece of work for all of them.
///
/// On a GPU, calls only queue work, and a failure comes with the next read. Its methods panic if they are given a place
/// or work of another memory.
pub struct Executor {
    memory: Arc<Memory>,
    instances: usize,
    fit: Option<Fit>,
    backend: Box<dyn Backend>,
}

impl Executor {
    /// Allocates the instances on a device, as zeros. With no `fit`, it does only sweeps and folds.
    pub fn new(device: &Device, mut memory: Memory, instances: usize, fit: Option<Fit>) -> Result<Self, RuntimeError> {
        if fit.as_ref().is_some_and(|fit| fit.memory != memory.identity()) {
            return Err(PlanError::Foreign.into());
        }
        let backend: Box<dyn Backend> = match device {
            Device::Cpu => Box::new(CpuBackend::new(&memory, instances, fit.as_ref())?),
            Device::Gpu(gpu) => Box::new(GpuBackend::new(gpu, &mut memory, instances, fit.as_ref())?),
        };
        Ok(Self { memory: Arc::new(memory), instances, fit, backend })
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn instances(&self) -> usize {
        self.instances
    }

    /// Replaces one instance's buffer, by values in the order that [`Contents::values`](crate::Contents::values) gives.
    ///
    /// # Panics
    /// If the place is not a whole buffer, or the values do not fill it.
    pub fn write(&mut self, instance: usize, place: Place, values: &[f32]) {
        assert!(instance < self.instances && place == Place::whole(place.buffer), "only a whole buffer can be written");
        let runs = self.memory.runs(place);
        let floats = runs.last().map_or(0, |last| last.end);
        assert_eq!(
            values.len(),
            runs.iter().map(Range::len).sum::<usize>(),
            "the size of `{}`",
            self.memory.name(place)
        );
        if values.len() < floats {
            let mut padded = vec![0.0; floats];
            spread(values, &runs, &mut padded);
            self.backend.write(instance, place.offset(), &padded);
        } else if floats > 0 {
            self.backend.write(instance, place.offset(), values);
        }
    }

    /// Starts to read the buffers that these places lie in. Neighbouring buffers travel together.
    pub fn read(&mut self, places: &[Place]) -> Reading {
        let mut extents: Vec<Range<usize>> = places.iter().map(|&place| self.memory.extent(place)).collect();
        extents.retain(|extent| !extent.is_empty());
        extents.sort_by_key(|extent| extent.start);
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for extent in extents {
            match ranges.last_mut() {
                Some(last) if last.end >= extent.start => last.end = extent.end,
                _ => ranges.push(extent),
            }
        }
        Reading { memory: Arc::clone(&self.memory), readback: self.backend.read(&ranges), ranges }
    }

    pub fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments) {
        assert_eq!(sweep.memory, self.memory.identity(), "the sweep is of another memory");
        self.backend.sweep(sweep, arguments);
    }

    /// Does each piece of work in turn. A sweep's arguments are zeros.
    pub fn run(&mut self, pieces: &[Work]) {
        for work in pieces {
            match work {
                Work::Sweep(sweep) => self.sweep(sweep, Arguments::default()),
                Work::Fold(fold) => {
                    assert_eq!(fold.memory, self.memory.identity(), "the fold is of another memory");
                    self.backend.fold(fold);
                }
            }
        }
    }

    /// Takes a step of the fit for each minibatch.
    ///
    /// # Panics
    /// If there is no fit, or a minibatch is empty or has more than the fit's samples or its largest minibatch.
    pub fn fit(&mut self, minibatches: &[Minibatch]) {
        let fit = self.fit.as_ref().expect("the executor was made with a fit");
        for Minibatch { positions, .. } in minibatches {
            assert!((1..=fit.options.largest_minibatch).contains(&positions.len()));
            assert!(positions.end <= fit.options.samples);
        }
        if !minibatches.is_empty() {
            self.backend.fit(fit, minibatches);
        }
    }
}
