//! A sweep as one kernel. A unit owns a lane, and the units of a cube share the work of their networks.

#![expect(clippy::needless_range_loop, reason = "a kernel has no iterators")]

use cubecl::ir::FloatKind;
use cubecl::prelude::*;

use super::launcher::Launcher;
use super::mixed::{Blocked, Halves, Networks, Plane, Tiling};
use super::plain::TileShape;
use super::quad::{QUAD, Quad};
use super::routine::{Cursor, address, position, run};
use super::{MAX_CUBES, mixed, plain};
use crate::memory::Place;
use crate::routine::Keyed;
use crate::work::{Arguments, Stage, Sweep};

/// A cube has the lanes of one plane, within these bounds. A simulation takes so many registers that few units fit on
/// a core, so cubes are small, but a cube smaller than a plane would leave part of it idle.
const MIN_LANES: usize = 32;
const MAX_LANES: usize = 64;

/// How a cube runs the sweep's networks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tile {
    Plain(TileShape),
    Mixed(Tiling, [Keyed<Blocked>; 2]),
}

impl Tile {
    fn new(sweep: &Sweep, networks: Option<&Networks>, client: &Client) -> Self {
        const CHECKED: &str = "the fit's tile is larger and was checked";
        let shared_bytes = client.properties().hardware.max_shared_memory_size;
        let lanes = (client.properties().hardware.plane_size_max as usize).clamp(MIN_LANES, MAX_LANES);
        let Some(Networks { hardware, blocked }) = networks.filter(|_| sweep.networks().next().is_some()) else {
            let quads = sweep.networks().map(|network| plain::row_end(network)).max().unwrap_or(0);
            return Self::Plain(TileShape::new(quads, lanes, lanes, shared_bytes).expect(CHECKED));
        };
        let tiling = match sweep.stages.len() {
            1 => Tiling::spread(*hardware, &blocked[0].widths, sweep.lanes),
            _ => Tiling::new(*hardware, &blocked[0].widths, lanes, lanes),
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

    /// Where the networks run on matrix units, their tiling.
    fn tiling(&self) -> Option<Tiling> {
        if let Self::Mixed(tiling, _) = self { Some(*tiling) } else { None }
    }

    /// The quads of shared memory that it needs, of float32 and of float16.
    fn room(&self) -> (usize, usize) {
        match self {
            Self::Plain(shape) => (shape.samples * shape.row, 1),
            Self::Mixed(tiling, _) => (tiling.staging, tiling.samples * tiling.row),
        }
    }
}

pub(super) fn launch(launcher: &mut Launcher, sweep: &Keyed<Sweep>, networks: Option<&Networks>, arguments: Arguments) {
    let tile = Tile::new(sweep, networks, &launcher.client);
    let (cube_lanes, units) = tile.cube();
    let step_operations = sweep.stages.iter().map(Stage::expected_operations).sum();
    let portion = launcher.submission.portion(sweep.lanes, launcher.agents, step_operations);
    let lanes_per_launch = portion.lanes.div_ceil(cube_lanes).min(MAX_CUBES) * cube_lanes;
    let [first, second, third] = arguments;
    // A sweep with no networks is then the same kernel in both precisions.
    let half = if tile.tiling().is_some() { launcher.half } else { ElemType::Float(FloatKind::F32) };
    for first_step in (0..sweep.steps).step_by(portion.steps) {
        let steps = portion.steps.min(sweep.steps - first_step);
        for first_lane in (0..sweep.lanes).step_by(lanes_per_launch) {
            let lanes = lanes_per_launch.min(sweep.lanes - first_lane);
            let work = launcher.submission.work(lanes * launcher.agents, steps * step_operations);
            launcher.submission.make_room(&launcher.client, work);
            // SAFETY: the kernel keeps to the sweep's lanes and steps, whose places lie in the memory.
            unsafe {
                sweep_kernel::launch_unchecked(
                    &launcher.client,
                    launcher.grid(lanes.div_ceil(cube_lanes), 1),
                    CubeDim::new_1d(units as u32),
                    launcher.floats(),
                    launcher.quads(),
                    launcher.halves(QUAD),
                    launcher.size,
                    PartLaunch::new(first_lane, first_step, first_step + steps, first, second, third),
                    (sweep.clone(), tile.clone()),
                    half,
                );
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
fn sweep_kernel<H: Float>(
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
    let mut wanted = Shared::<[u32]>::new_slice(lanes);
    let plane = Plane::of_tiling(comptime![tile.tiling()]);
    for step in part.first_step..part.end_step {
        let at = Cursor { base, lane, step };
        #[unroll]
        for index in 0..comptime![sweep.stages.len()] {
            match comptime![sweep.stages[index].clone()] {
                Stage::Routine(routine) => {
                    if has_lane {
                        let given = position(at, (part.first_argument, part.second_argument, part.third_argument));
                        run(memory, at, given, routine);
                    }
                }
                Stage::Forward(stage) => {
                    if any_lane_wants(&*memory, &mut wanted, at, has_lane, comptime![stage.only_if], lanes) {
                        match comptime![tile.clone()] {
                            Tile::Plain(shape) => plain::infer(memory, quads, &mut singles, at, has_lane, stage, shape),
                            Tile::Mixed(tiling, blocked) => {
                                let own = comptime![blocked[usize::from(blocked[1].network == stage.network)].clone()];
                                let plan = comptime![(stage.clone(), own, tiling)];
                                mixed::infer(
                                    memory,
                                    quads,
                                    halves,
                                    &mut rounded,
                                    &mut singles,
                                    at,
                                    has_lane,
                                    plane,
                                    plan,
                                );
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Whether the flag at `only_if` is set in any of a cube's `lanes`. Every unit gets the same answer, as the barriers
/// that follow require.
#[cube]
fn any_lane_wants(
    memory: &[f32],
    wanted: &mut [u32],
    at: Cursor,
    has_lane: bool,
    #[comptime] only_if: Option<Place>,
    #[comptime] lanes: usize,
) -> bool {
    if comptime![only_if.is_some()] {
        let mut own = 0u32;
        if has_lane && memory[address(at, comptime![only_if.expect("checked above")])] != 0.0 {
            own = 1;
        }
        sync_cube();
        if (UNIT_POS as usize) < lanes {
            wanted[UNIT_POS as usize] = own;
        }
        sync_cube();
        let mut any = 0u32;
        #[unroll]
        for lane in 0..lanes {
            any |= wanted[lane];
        }
        any != 0
    } else {
        true.runtime()
    }
}
