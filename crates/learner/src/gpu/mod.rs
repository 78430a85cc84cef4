//! The work on a GPU, as CubeCL kernels. All agents share one buffer, and each has one row of every kernel's grid.

mod descent;
mod emit;
mod fit;
mod fold;
mod minibatch;
mod mixed;
mod plain;
mod quad;
mod routine;
mod sums;
mod sweep;

use std::ops::Range;
use std::task::{Context, Poll, Waker};

use cubecl::bytes::Bytes;
use cubecl::ir::FloatKind;
use cubecl::prelude::*;
use cubecl::server::Handle;

use self::fit::Fitter;
pub(crate) use self::mixed::MatrixUnits;
use self::quad::QUAD;
use crate::device::{Device, Gpu};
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

/// The buffer, and what launching a kernel on it takes.
pub(crate) struct Launcher {
    client: Client,
    memory: Handle,
    agents: usize,
    /// Floats for each agent.
    size: usize,
    /// Float16 where the matrix units are in use. Elsewhere kernels must not so much as name it.
    half: ElemType,
}

pub(crate) struct GpuBackend {
    launcher: Launcher,
    fitter: Option<Fitter>,
    /// Whether the host has written since the weights were last rounded for the matrix units.
    stale: bool,
}

impl GpuBackend {
    pub fn new(gpu: &Gpu, mut memory: Allocator, agents: usize, fit: Option<&Fit>) -> Result<Self, LearnerError> {
        let (client, device) = (gpu.client(), Device::Gpu(gpu.clone()));
        let properties = client.properties();
        let fitter = fit
            .map(|fit| Fitter::new(&mut memory, fit, &client))
            .transpose()
            .map_err(|(units, limit)| LearnerError::Width { units, limit, device: device.to_string() })?;
        device.check_memory(memory.size as u128 * agents as u128, properties.memory.max_page_size)?;
        let plan = fitter.as_ref().and_then(Fitter::mixed).cloned();
        let half = ElemType::Float(if plan.is_some() { FloatKind::F16 } else { FloatKind::F32 });
        let (buffer, size) = (client.empty(4 * memory.size * agents), memory.size);
        let mut backend =
            Self { launcher: Launcher { memory: buffer, client, agents, size, half }, fitter, stale: false };
        backend.launcher.clear();
        if let Some((offset, values)) = plan.map(|plan| plan.constants()) {
            (0..agents).for_each(|agent| backend.write(agent, offset, &values));
        }
        Ok(backend)
    }

    fn refresh(&mut self) {
        if std::mem::take(&mut self.stale)
            && let Some(fitter) = self.fitter.as_ref().filter(|fitter| fitter.mixed().is_some())
        {
            fitter.descent.refresh(&self.launcher);
        }
    }
}

impl Launcher {
    fn floats(&self) -> BufferArg {
        // SAFETY: the buffer has this many floats.
        unsafe { BufferArg::from_raw_parts(self.memory.clone(), self.size * self.agents) }
    }

    /// The same buffer, for loads and stores of four floats.
    fn quads(&self) -> BufferArg {
        // SAFETY: the buffer has this many quads, since every region is a whole number of them.
        unsafe { BufferArg::from_raw_parts(self.memory.clone(), self.size * self.agents / QUAD) }
    }

    /// The same buffer, in vectors of so many of `half`.
    fn halves(&self, length: usize) -> BufferArg {
        // SAFETY: as for `quads`.
        unsafe { BufferArg::from_raw_parts(self.memory.clone(), self.size * self.agents / length) }
    }

    fn most_units(&self) -> usize {
        1 << self.client.properties().hardware.max_units_per_cube.min(1024).ilog2()
    }

    fn grid(&self, cubes: usize, layers: usize) -> CubeCount {
        CubeCount::Static(cubes as u32, self.agents as u32, layers as u32)
    }

    fn part(&self, agent: usize, range: Range<usize>) -> Handle {
        let (start, end) = (agent * self.size + range.start, agent * self.size + range.end);
        self.memory.clone().offset_start(4 * start as u64).offset_end(4 * (self.size * self.agents - end) as u64)
    }

    fn clear(&self) {
        let (grid, units) = (self.grid(CLEAR_CUBES, 1), CubeDim::new_1d(UNITS as u32));
        clear::launch(&self.client, grid, units, self.floats(), self.size);
    }
}

/// CubeCL lists every launch that it skipped after a failure, which buries the failure itself.
fn root_cause(report: &str) -> String {
    let lines = report.lines().map(str::trim).filter(|line| !line.contains("skip") && !line.is_empty());
    lines.take_while(|line| !line.starts_with("Backtrace")).take(12).collect::<Vec<_>>().join(" ")
}

const CLEAR_CUBES: usize = 1024;

#[cube(launch)]
fn clear(memory: &mut [f32], size: usize) {
    let base = CUBE_POS_Y as usize * size;
    for index in range_stepped(ABSOLUTE_POS_X as usize, size, CLEAR_CUBES * UNITS) {
        memory[base + index] = 0.0;
    }
}

impl Backend for GpuBackend {
    fn write(&mut self, agent: usize, offset: usize, values: &[f32]) {
        self.stale = true;
        let launcher = &self.launcher;
        launcher.client.write(&launcher.part(agent, offset..offset + values.len()), Bytes::from_elems(values.to_vec()));
    }

    fn read(&mut self, range: Range<usize>) -> Readback {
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
        self.refresh();
        let networks = self.fitter.as_ref().and_then(Fitter::mixed).map(|plan| &plan.networks);
        self.launcher.sweep(sweep, networks, arguments);
    }

    fn fold(&mut self, fold: &Keyed<Fold>) {
        self.launcher.fold(fold);
    }

    fn fit(&mut self, _: &Fit, minibatches: &[Minibatch]) {
        self.refresh();
        self.fitter.as_ref().expect("the backend was made for this fit").fit(&self.launcher, minibatches);
    }
}
