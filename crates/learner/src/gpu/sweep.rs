//! A sweep as one kernel. A unit owns a lane, and the units of a cube share the work of their networks.

use cubecl::prelude::*;

use super::mixed::{Blocked, Halves, Networks, Tiling};
use super::plain::TileShape;
use super::quad::{QUAD, Quad};
use super::routine::{Cursor, address, run};
use super::{Launcher, MAX_CUBES, mixed, plain};
use crate::routine::Keyed;
use crate::work::{Arguments, Forward, Stage, Sweep};

/// Desktop drivers reset a GPU that one launch keeps busy for seconds. These keep a sweep's launches far shorter.
const MAX_STEPS_PER_LAUNCH: usize = 64;
const MAX_LANE_STEPS_PER_LAUNCH: usize = 1 << 18;
/// Small cubes, since a simulation takes so many registers that few units fit on a core. Every vendor's cube runs at
/// least this many units in lockstep, or a small multiple.
const LANES: usize = 32;

/// How a cube runs the sweep's networks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tile {
    Plain(TileShape),
    Mixed(Tiling, [Keyed<Blocked>; 2]),
}

impl Tile {
    fn new(sweep: &Sweep, networks: Option<&Networks>, shared_bytes: usize) -> Self {
        const CHECKED: &str = "the fit's tile is larger and was checked";
        let Some(Networks { hardware, blocked }) = networks.filter(|_| sweep.networks().next().is_some()) else {
            let quads = sweep.networks().map(|network| plain::row_end(network)).max().unwrap_or(0);
            return Self::Plain(TileShape::new(quads, LANES, LANES, shared_bytes).expect(CHECKED));
        };
        let tiling = match sweep.stages.len() {
            1 => Tiling::spread(*hardware, &blocked[0].widths, sweep.lanes),
            _ => Tiling::new(*hardware, &blocked[0].widths, LANES, LANES),
        };
        Self::Mixed(tiling.expect(CHECKED), blocked.clone())
    }

    /// The lanes and the units of a cube.
    fn cube(&self) -> (usize, usize) {
        match self {
            Self::Plain(TileShape { samples, units, .. }) | Self::Mixed(Tiling { samples, units, .. }, _) => {
                (*samples, *units)
            }
        }
    }

    /// The quads of shared memory that it needs, of float32 and of float16.
    fn room(&self) -> (usize, usize) {
        match self {
            Self::Plain(shape) => (shape.samples * shape.row, 1),
            Self::Mixed(tiling, _) => (tiling.staging, tiling.samples * tiling.row),
        }
    }
}

impl Launcher {
    pub(super) fn sweep(&self, sweep: &Keyed<Sweep>, networks: Option<&Networks>, [first, second, third]: Arguments) {
        let tile = Tile::new(sweep, networks, self.client.properties().hardware.max_shared_memory_size);
        let (lanes, units) = tile.cube();
        let lanes_per_launch = MAX_CUBES * lanes;
        let steps_per_launch = (MAX_LANE_STEPS_PER_LAUNCH / (sweep.lanes * self.agents)).clamp(1, MAX_STEPS_PER_LAUNCH);
        for step in (0..sweep.steps).step_by(steps_per_launch) {
            for lane in (0..sweep.lanes).step_by(lanes_per_launch) {
                let end = sweep.steps.min(step + steps_per_launch);
                // SAFETY: the kernel keeps to the sweep's lanes and steps, whose places lie in the memory.
                unsafe {
                    kernel::launch_unchecked(
                        &self.client,
                        self.grid((sweep.lanes - lane).min(lanes_per_launch).div_ceil(lanes), 1),
                        CubeDim::new_1d(units as u32),
                        self.floats(),
                        self.quads(),
                        self.halves(QUAD),
                        self.size,
                        PartLaunch::new(lane, step, end, first, second, third),
                        (sweep.clone(), tile.clone()),
                        self.half,
                    );
                }
            }
        }
    }
}

/// What one launch does of a sweep.
#[derive(CubeLaunch, CubeType)]
struct Part {
    first_lane: usize,
    first_step: usize,
    end_step: usize,
    first_argument: u32,
    second_argument: u32,
    third_argument: u32,
}

/// `quads` and `halves` are `memory` again. They are read only where this kernel writes nothing, since compilers may
/// assume that they do not overlap.
#[cube(launch_unchecked)]
fn kernel<H: Float>(
    memory: &mut [f32],
    quads: &[Quad],
    halves: &mut [Halves<H>],
    size: usize,
    part: &Part,
    #[comptime] plan: (Keyed<Sweep>, Tile),
    #[define(H)] _half: ElemType,
) {
    let (sweep, tile) = comptime![plan];
    let (base, unit, lanes) = (CUBE_POS_Y as usize * size, UNIT_POS as usize, comptime![tile.cube().0]);
    let lane = part.first_lane + CUBE_POS_X as usize * lanes + unit;
    let has_lane = unit < lanes && lane < comptime![sweep.lanes];
    let mut singles = Shared::<[Quad]>::new_slice(comptime![tile.room().0]);
    let mut rounded = Shared::<[Halves<H>]>::new_aligned_slice(comptime![tile.room().1], 16usize);
    let mut wanted = Shared::<[u32]>::new_slice(1usize);
    for step in part.first_step..part.end_step {
        let at = Cursor { base, lane, step };
        #[unroll]
        for index in 0..comptime![sweep.stages.len()] {
            match comptime![sweep.stages[index].clone()] {
                Stage::Routine(routine) => {
                    if has_lane {
                        let mut given = Sequence::new();
                        given.push(f32::reinterpret(lane as u32));
                        given.push(f32::reinterpret(step as u32));
                        given.push(f32::reinterpret(part.first_argument));
                        given.push(f32::reinterpret(part.second_argument));
                        given.push(f32::reinterpret(part.third_argument));
                        run(memory, at, given, routine);
                    }
                }
                Stage::Forward(stage) => {
                    if any_lane_wants(&*memory, &mut wanted, at, has_lane, comptime![stage.clone()]) {
                        match comptime![tile.clone()] {
                            Tile::Plain(shape) => plain::infer(memory, quads, &mut singles, at, has_lane, stage, shape),
                            Tile::Mixed(tiling, blocked) => {
                                let own = comptime![blocked[usize::from(blocked[1].network == stage.network)].clone()];
                                let plan = comptime![(stage.clone(), own, tiling)];
                                mixed::infer(memory, quads, halves, &mut rounded, &mut singles, at, has_lane, plan);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The same answer in every unit, as the barriers that follow require.
#[cube]
fn any_lane_wants(memory: &[f32], wanted: &mut [u32], at: Cursor, has_lane: bool, #[comptime] stage: Forward) -> bool {
    if comptime![stage.only_if.is_some()] {
        sync_cube();
        if UNIT_POS == 0 {
            wanted[0] = 0;
        }
        sync_cube();
        if has_lane && memory[address(at, comptime![stage.only_if.expect("checked above")])] != 0.0 {
            wanted[0] = 1;
        }
        sync_cube();
        wanted[0] != 0
    } else {
        true.runtime()
    }
}
