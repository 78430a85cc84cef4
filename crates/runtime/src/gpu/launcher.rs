//! The buffer that all instances share, and what launching a kernel on it takes.

use std::ops::Range;

use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::limits::UNITS;
use super::quad::QUAD;
use super::submission::Submission;
use crate::adapter::Gpu;

const CLEAR_CUBES: usize = 1024;

pub(super) struct Launcher {
    pub client: Client,
    pub memory: Handle,
    pub instances: usize,
    /// The floats of one instance.
    pub size: usize,
    /// The floats of all instances and of the tables after them.
    floats: usize,
    /// Float16 where the matrix units are in use. Elsewhere kernels must not so much as name it.
    pub half: ElemType,
    pub submission: Submission,
}

impl Launcher {
    /// The buffer starts as zeros, and ends in the `tables`.
    pub fn new(gpu: &Gpu, mut client: Client, instances: usize, size: usize, tables: Vec<f32>, half: ElemType) -> Self {
        let floats = size * instances + tables.len();
        let memory = client.empty(4 * floats);
        // SAFETY: this only keeps all work in the order of one stream, whichever thread asks for it. A replay needs
        // that.
        unsafe { client.set_stream(memory.stream) };
        let launcher = Self { client, memory, instances, size, floats, half, submission: Submission::new(gpu) };
        let units = CubeDim::new_1d(UNITS as u32);
        clear::launch(&launcher.client, launcher.grid(CLEAR_CUBES, 1), units, launcher.floats(), size);
        if !tables.is_empty() {
            launcher.client.write(&launcher.part(instances, 0..tables.len()), Bytes::from_elems(tables));
        }
        launcher
    }

    pub fn floats(&self) -> BufferArg {
        // SAFETY: the buffer has this many floats.
        unsafe { BufferArg::from_raw_parts(self.memory.clone(), self.floats) }
    }

    /// The buffer, for loads and stores of four floats.
    pub fn quads(&self) -> BufferArg {
        // SAFETY: the buffer has this many quads, since every region is a whole number of them.
        unsafe { BufferArg::from_raw_parts(self.memory.clone(), self.floats / QUAD) }
    }

    /// The buffer, in vectors of `length` values of the type `half`.
    pub fn halves(&self, length: usize) -> BufferArg {
        // SAFETY: as for `quads`.
        unsafe { BufferArg::from_raw_parts(self.memory.clone(), self.floats / length) }
    }

    /// A grid with a row for each instance.
    pub fn grid(&self, cubes: usize, layers: usize) -> CubeCount {
        CubeCount::Static(cubes as u32, self.instances as u32, layers as u32)
    }

    /// A range of one instance's floats.
    pub fn part(&self, instance: usize, range: Range<usize>) -> Handle {
        let start = instance * self.size + range.start;
        let after_end = self.floats - start - range.len();
        self.memory.clone().offset_start(4 * start as u64).offset_end(4 * after_end as u64)
    }
}

/// The largest cube that this device allows, as a power of two.
pub(super) fn most_units(client: &Client) -> usize {
    1 << client.properties().hardware.max_units_per_cube.min(1024).ilog2()
}

#[cube(launch)]
fn clear(memory: &mut [f32], size: usize) {
    let base = CUBE_POS_Y as usize * size;
    for index in range_stepped(ABSOLUTE_POS_X as usize, size, CLEAR_CUBES * UNITS) {
        memory[base + index] = 0.0;
    }
}
