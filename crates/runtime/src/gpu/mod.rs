//! The work on a GPU, as CubeCL kernels. All instances share one buffer, and each has one row of every kernel's grid.
//!
//! In CubeCL's words, a *unit* is a thread, a *cube* is a workgroup of units that share memory and barriers, and a
//! *plane* is the subgroup of a cube's units that run in step.

mod chain;
mod descent;
mod emit;
mod fit;
mod fold;
mod launcher;
mod layer_function;
mod limits;
mod minibatch;
mod mixed;
mod plain;
mod quad;
mod replay;
mod routine;
mod row_copy;
mod submission;
mod sums;
mod sweep;

use std::ops::Range;
use std::task::{Context, Poll, Waker};

use cubecl::bytes::Bytes;
use cubecl::ir::FloatKind;
use cubecl::prelude::*;

use self::chain::{Chain, Link};
use self::fit::Fitter;
use self::launcher::Launcher;
use self::limits::{MAX_BYTES, MAX_CUBES, TooWide};
use crate::adapter::Gpu;
use crate::backend::{Backend, Readback};
use crate::device::Device;
use crate::error::RuntimeError;
use crate::fit::{Fit, Minibatch};
use crate::keyed::Keyed;
use crate::memory::Memory;
use crate::work::{Arguments, Fold, Sweep};

pub(crate) struct GpuBackend {
    device: Device,
    fitter: Option<Fitter>,
    launcher: Launcher,
    /// Small work that has been asked for and waits to share a launch.
    waiting: Chain,
    /// Whether the host has written since the weights were last rounded for the matrix units.
    stale: bool,
    /// Why some work could not be launched. Every later read reports it.
    failure: Option<RuntimeError>,
}

fn too_wide(TooWide { floats, limit }: TooWide, device: &Device) -> RuntimeError {
    RuntimeError::Width { units: floats, limit, device: device.to_string() }
}

impl GpuBackend {
    /// Adds the buffers that its kernels need to `memory`.
    pub fn new(gpu: &Gpu, memory: &mut Memory, instances: usize, fit: Option<&Fit>) -> Result<Self, RuntimeError> {
        let client = gpu.client()?;
        let device = Device::Gpu(gpu.clone());
        let available_bytes = client.properties().memory.max_page_size.min(MAX_BYTES);
        let check_size = |memory: &Memory| {
            let floats = memory.floats() as u128 * instances as u128 + memory.tables.floats().len() as u128;
            RuntimeError::check_memory(floats, available_bytes, || device.to_string())
        };
        check_size(memory)?;
        if instances > MAX_CUBES {
            return Err(RuntimeError::Gpu(format!("a grid has no room for more than {MAX_CUBES} instances")));
        }
        let fitter = fit.map(|fit| Fitter::new(memory, fit, &client, gpu.matrix_units())).transpose();
        let fitter = fitter.map_err(|width| too_wide(width, &device))?;
        check_size(memory)?;

        let mixed = fitter.as_ref().and_then(Fitter::mixed).cloned();
        let half = ElemType::Float(if mixed.is_some() { FloatKind::F16 } else { FloatKind::F32 });
        let launcher = Launcher::new(gpu, client, instances, memory.floats(), memory.tables.floats(), half);
        let mut backend = Self { device, launcher, fitter, waiting: Chain::default(), stale: false, failure: None };
        if let Some(mixed) = mixed {
            (0..instances).for_each(|instance| backend.write(instance, 2 * mixed.ones, &mixed.block_of_ones()));
        }
        Ok(backend)
    }

    /// Launches what must come before a kernel that runs networks.
    fn prepare_networks(&mut self) {
        self.waiting.launch(&self.launcher);
        if std::mem::take(&mut self.stale)
            && let Some(fitter) = &self.fitter
        {
            fitter.round_weights(&self.launcher);
        }
    }
}

/// CubeCL lists every launch that it skipped after a failure, which buries the failure itself.
fn root_cause(report: &str) -> String {
    let lines = report.lines().map(str::trim).filter(|line| !line.contains("skip") && !line.is_empty());
    lines.take_while(|line| !line.starts_with("Backtrace")).take(12).collect::<Vec<_>>().join(" ")
}

impl Backend for GpuBackend {
    fn write(&mut self, instance: usize, offset: usize, values: &[f32]) {
        self.waiting.launch(&self.launcher);
        self.stale = true;
        let part = self.launcher.part(instance, offset..offset + values.len());
        self.launcher.client.write(&part, Bytes::from_elems(values.to_vec()));
    }

    fn read(&mut self, ranges: &[Range<usize>]) -> Readback {
        if let Some(failure) = self.failure.clone() {
            return Box::new(|| Err(failure));
        }
        self.waiting.launch(&self.launcher);
        let launcher = &self.launcher;
        let parts_of = |instance| ranges.iter().map(move |range| launcher.part(instance, range.clone()));
        let parts = (0..launcher.instances).flat_map(parts_of).collect();
        let client = launcher.client.clone();
        let mut pending = Box::pin(async move { client.read_async(parts).await });
        // The first poll queues the copy, ahead of whatever is launched next.
        let first = pending.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        Box::new(move || {
            let result = if let Poll::Ready(result) = first { result } else { cubecl::future::block_on(pending) };
            let parts = result.map_err(|error| RuntimeError::Gpu(root_cause(&error.to_string())))?;
            Ok(parts.iter().map(|bytes| f32::from_bytes(bytes).to_vec()).collect())
        })
    }

    fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments) {
        if let Some(link) = Link::of_sweep(sweep, arguments) {
            return self.waiting.push(link, &self.launcher);
        }
        self.prepare_networks();
        let networks = self.fitter.as_ref().and_then(Fitter::mixed).map(|mixed| &mixed.networks);
        if let Err(width) = sweep::launch(&mut self.launcher, sweep, networks, arguments) {
            self.failure.get_or_insert(too_wide(width, &self.device));
        }
    }

    fn fold(&mut self, fold: &Keyed<Fold>) {
        if let Some(link) = Link::of_fold(fold, &self.launcher) {
            return self.waiting.push(link, &self.launcher);
        }
        self.waiting.launch(&self.launcher);
        fold::launch(&self.launcher, fold);
    }

    fn fit(&mut self, fit: &Fit, minibatches: &[Minibatch]) {
        self.prepare_networks();
        let fitter = self.fitter.as_mut().expect("the backend was made for this fit");
        fitter.fit(&mut self.launcher, minibatches);
        if !fit.options.tallies_each_minibatch {
            let tally = fitter.tally.clone();
            self.fold(&tally);
        }
    }
}
