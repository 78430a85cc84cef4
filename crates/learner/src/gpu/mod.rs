//! The work on a GPU, as CubeCL kernels. All agents share one buffer, and each has one row of every kernel's grid.

mod chain;
mod descent;
mod emit;
mod fit;
mod fold;
mod launcher;
mod minibatch;
mod mixed;
mod plain;
mod quad;
mod replay;
mod routine;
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
pub(crate) use self::mixed::MatrixUnits;
use crate::adapter::Gpu;
use crate::device::Device;
use crate::error::LearnerError;
use crate::memory::Allocator;
use crate::routine::Keyed;
use crate::work::{Arguments, Backend, Fit, Fold, Minibatch, Readback, Sweep};

/// The largest cube that every device allows.
const UNITS: usize = 256;
/// Shared memory that the kernels keep for other things than a tile.
const RESERVED_BYTES: usize = 512;
/// The shortest side of a grid that every device allows.
const MAX_CUBES: usize = 65_535;
/// Vulkan's offsets into a buffer count bytes in 32 bits.
const MAX_BYTES: u64 = 1 << 32;

pub(crate) struct GpuBackend {
    fitter: Option<Fitter>,
    launcher: Launcher,
    /// Small work that has been asked for and waits to share a launch.
    waiting: Chain,
    /// Whether the host has written since the weights were last rounded for the matrix units.
    stale: bool,
}

impl GpuBackend {
    pub fn new(gpu: &Gpu, mut memory: Allocator, agents: usize, fit: Option<&Fit>) -> Result<Self, LearnerError> {
        let client = gpu.client()?;
        let device = Device::Gpu(gpu.clone());
        let fitter = fit
            .map(|fit| Fitter::new(&mut memory, fit, &client, gpu.matrix_units()))
            .transpose()
            .map_err(|(units, limit)| LearnerError::Width { units, limit, device: device.to_string() })?;
        let available_bytes = client.properties().memory.max_page_size.min(MAX_BYTES);
        device.check_memory(memory.size as u128 * agents as u128, available_bytes)?;

        let plan = fitter.as_ref().and_then(Fitter::mixed).cloned();
        let half = ElemType::Float(if plan.is_some() { FloatKind::F16 } else { FloatKind::F32 });
        let launcher = Launcher::new(gpu, client, agents, memory.size, half);
        let mut backend = Self { launcher, fitter, waiting: Chain::default(), stale: false };
        if let Some((offset, values)) = plan.map(|plan| plan.constants()) {
            (0..agents).for_each(|agent| backend.write(agent, offset, &values));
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
    fn write(&mut self, agent: usize, offset: usize, values: &[f32]) {
        self.waiting.launch(&self.launcher);
        self.stale = true;
        let launcher = &self.launcher;
        launcher.client.write(&launcher.part(agent, offset..offset + values.len()), Bytes::from_elems(values.to_vec()));
    }

    fn read(&mut self, range: Range<usize>) -> Readback {
        self.waiting.launch(&self.launcher);
        let launcher = &self.launcher;
        let parts = (0..launcher.agents).map(|agent| launcher.part(agent, range.clone())).collect();
        let client = launcher.client.clone();
        let mut pending = Box::pin(async move { client.read_async(parts).await });
        // The first poll queues the copy, ahead of whatever is launched next.
        let first = pending.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        Box::new(move || {
            match if let Poll::Ready(result) = first { result } else { cubecl::future::block_on(pending) } {
                Ok(parts) => Ok(parts.iter().map(|bytes| f32::from_bytes(bytes).to_vec()).collect()),
                Err(error) => Err(LearnerError::Gpu(root_cause(&error.to_string()))),
            }
        })
    }

    fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments) {
        if let Some(link) = Link::of_sweep(sweep, arguments) {
            return self.waiting.push(link, &self.launcher);
        }
        self.prepare_networks();
        let networks = self.fitter.as_ref().and_then(Fitter::mixed).map(|plan| &plan.networks);
        sweep::launch(&mut self.launcher, sweep, networks, arguments);
    }

    fn fold(&mut self, fold: &Keyed<Fold>) {
        if let Some(link) = Link::of_fold(fold, &self.launcher) {
            return self.waiting.push(link, &self.launcher);
        }
        self.waiting.launch(&self.launcher);
        fold::launch(&self.launcher, fold);
    }

    fn fit(&mut self, _: &Fit, minibatches: &[Minibatch]) {
        self.prepare_networks();
        let fitter = self.fitter.as_mut().expect("the backend was made for this fit");
        fitter.fit(&mut self.launcher, minibatches);
        let summarise = fitter.summarise.clone();
        self.fold(&summarise);
    }
}
