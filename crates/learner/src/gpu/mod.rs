//! The work on a GPU, as CubeCL kernels. All agents share one buffer, and each has one row of every kernel's grid.

mod emit;
mod fit;
mod fold;
mod network;
mod routine;
mod sweep;

use std::ops::Range;
use std::task::{Context, Poll, Waker};

use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;

use self::fit::Fitter;
use self::network::{QUAD, TileShape};
use crate::device::{Device, Gpu};
use crate::error::LearnerError;
use crate::memory::Allocator;
use crate::routine::Keyed;
use crate::work::{Arguments, Backend, Fit, Fold, Minibatch, Readback, Sweep};

/// Desktop drivers reset a GPU that one launch keeps busy for seconds. These keep a sweep's launches far shorter.
const MAX_STEPS_PER_LAUNCH: usize = 64;
const MAX_LANE_STEPS_PER_LAUNCH: usize = 1 << 18;
/// The shortest side of a grid that every device allows.
const MAX_CUBES: usize = 65_535;

/// The buffer, and what launching a kernel on it takes.
pub(crate) struct Launcher {
    client: Client,
    memory: Handle,
    agents: usize,
    /// Floats for each agent.
    size: usize,
}

pub(crate) struct GpuBackend {
    launcher: Launcher,
    fitter: Option<Fitter>,
}

impl GpuBackend {
    pub fn new(gpu: &Gpu, mut memory: Allocator, agents: usize, fit: Option<&Fit>) -> Result<Self, LearnerError> {
        let (client, device) = (gpu.client(), Device::Gpu(gpu.clone()));
        let properties = client.properties();
        let fitter = fit
            .map(|fit| Fitter::new(&mut memory, fit, properties.hardware.max_shared_memory_size))
            .transpose()
            .map_err(|(units, limit)| LearnerError::Width { units, limit, device: device.to_string() })?;
        device.check_memory(memory.size as u128 * agents as u128, properties.memory.max_page_size)?;
        let launcher = Launcher { memory: client.empty(4 * memory.size * agents), client, agents, size: memory.size };
        launcher.clear();
        Ok(Self { launcher, fitter })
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

    fn grid(&self, cubes: usize, layers: usize) -> CubeCount {
        CubeCount::Static(cubes as u32, self.agents as u32, layers as u32)
    }

    fn part(&self, agent: usize, range: Range<usize>) -> Handle {
        let (start, end) = (agent * self.size + range.start, agent * self.size + range.end);
        self.memory.clone().offset_start(4 * start as u64).offset_end(4 * (self.size * self.agents - end) as u64)
    }

    fn clear(&self) {
        let (grid, units) = (self.grid(CLEAR_CUBES, 1), CubeDim::new_1d(CLEAR_UNITS as u32));
        clear::launch(&self.client, grid, units, self.floats(), self.size);
    }

    fn sweep(&self, sweep: &Keyed<Sweep>, [first, second, third]: Arguments) {
        let shared_bytes = self.client.properties().hardware.max_shared_memory_size;
        let shape = TileShape::for_sweep(sweep, shared_bytes);
        let lanes_per_launch = MAX_CUBES * shape.samples;
        let steps_per_launch = (MAX_LANE_STEPS_PER_LAUNCH / (sweep.lanes * self.agents)).clamp(1, MAX_STEPS_PER_LAUNCH);
        for step in (0..sweep.steps).step_by(steps_per_launch) {
            for lane in (0..sweep.lanes).step_by(lanes_per_launch) {
                let grid = self.grid((sweep.lanes - lane).min(lanes_per_launch).div_ceil(shape.samples), 1);
                let end = sweep.steps.min(step + steps_per_launch);
                // SAFETY: the kernel keeps to the sweep's lanes and steps, whose places lie in the memory.
                unsafe {
                    sweep::kernel::launch_unchecked(
                        &self.client,
                        grid,
                        CubeDim::new_1d(shape.units as u32),
                        self.floats(),
                        self.quads(),
                        self.size,
                        sweep::PartLaunch::new(lane, step, end, first, second, third),
                        sweep.clone(),
                        shape,
                    );
                }
            }
        }
    }

    fn fold(&self, fold: &Keyed<Fold>) {
        let most = self.client.properties().hardware.max_units_per_cube as usize;
        let units = fold.lanes.div_ceil(16).next_power_of_two().clamp(32, 1 << most.min(1024).ilog2());
        let (grid, dimensions) = (self.grid(fold.steps, 1), CubeDim::new_1d(units as u32));
        // SAFETY: the kernel keeps to the fold's lanes and steps, whose places lie in the memory.
        unsafe {
            fold::kernel::launch_unchecked(
                &self.client,
                grid,
                dimensions,
                self.floats(),
                self.size,
                fold.clone(),
                units,
            )
        };
    }
}

/// CubeCL lists every launch that it skipped after a failure, which buries the failure itself.
fn root_cause(report: &str) -> String {
    let lines = report.lines().map(str::trim).filter(|line| !line.contains("skip") && !line.is_empty());
    lines.take_while(|line| !line.starts_with("Backtrace")).take(12).collect::<Vec<_>>().join(" ")
}

const CLEAR_CUBES: usize = 1024;
const CLEAR_UNITS: usize = 256;

#[cube(launch)]
fn clear(memory: &mut [f32], size: usize) {
    let base = CUBE_POS_Y as usize * size;
    for index in range_stepped(ABSOLUTE_POS_X as usize, size, CLEAR_CUBES * CLEAR_UNITS) {
        memory[base + index] = 0.0;
    }
}

impl Backend for GpuBackend {
    fn write(&mut self, agent: usize, offset: usize, values: &[f32]) {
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
        self.launcher.sweep(sweep, arguments);
    }

    fn fold(&mut self, fold: &Keyed<Fold>) {
        self.launcher.fold(fold);
    }

    fn fit(&mut self, _: &Fit, minibatches: &[Minibatch]) {
        self.fitter.as_ref().expect("the backend was made for this fit").fit(&self.launcher, minibatches);
    }
}
