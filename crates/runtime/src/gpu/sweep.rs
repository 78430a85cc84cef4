//! Each part of a sweep as one kernel. A unit owns a lane, and the units of a cube share the work of their networks.

#![expect(clippy::needless_range_loop, reason = "a kernel has no iterators")]

use std::ops::Range;

use cubecl::ir::FloatKind;
use cubecl::prelude::*;

use super::launcher::Launcher;
use super::limits::{MAX_CUBES, TooWide};
use super::mixed::{Blocked, Halves, Networks, Plane, Tiling};
use super::plain::TileShape;
use super::quad::{QUAD, Quad};
use super::routine::{Cursor, address, position, run};
use super::row_copy::copy_row;
use super::{mixed, plain};
use crate::keyed::Keyed;
use crate::network::Network;
use crate::place::Place;
use crate::work::{Arguments, Stage, Sweep};

/// A cube has the lanes of one plane, within these bounds. A simulation takes so many registers that few units fit on
/// a core, so cubes are small, but a cube smaller than a plane would leave part of it idle.
const MIN_LANES: usize = 32;
const MAX_LANES: usize = 64;

/// How a cube runs the sweep's networks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tile {
    Plain(TileShape),
    /// The tiling, and the sweep's networks.
    Mixed(Tiling, Vec<Keyed<Blocked>>),
}

fn find(blocked: &[Keyed<Blocked>], network: &Keyed<Network>) -> Option<Keyed<Blocked>> {
    blocked.iter().find(|own| own.network == *network).cloned()
}

impl Tile {
    /// The matrix units take stages whose networks all have float16 copies in `rounded`.
    fn new(stages: &[Stage], all_lanes: usize, rounded: Option<&Networks>, client: &Client) -> Result<Self, TooWide> {
        let hardware = &client.properties().hardware;
        let lanes = (hardware.plane_size_max as usize).clamp(MIN_LANES, MAX_LANES);
        if let Some(mixed) = rounded.and_then(|rounded| Self::mixed(stages, all_lanes, rounded, lanes)) {
            return Ok(mixed);
        }
        let quads = stages.iter().filter_map(Stage::network).map(|network| plain::row_end(network)).max().unwrap_or(0);
        TileShape::new(quads, lanes, lanes, hardware.max_shared_memory_size).map(Self::Plain)
    }

    fn mixed(stages: &[Stage], all_lanes: usize, rounded: &Networks, lanes: usize) -> Option<Self> {
        let blocked: Vec<_> = stages
            .iter()
            .filter_map(Stage::network)
            .map(|network| find(&rounded.blocked, network))
            .collect::<Option<_>>()?;
        let widths: Vec<&[usize]> = blocked.iter().map(|own| &own.widths[..]).collect();
        let tiling = match stages.len() {
            _ if blocked.is_empty() => None,
            1 => Tiling::spread(rounded.hardware, &widths, all_lanes),
            _ => Tiling::new(rounded.hardware, &widths, lanes, lanes),
        };
        Some(Self::Mixed(tiling?, blocked))
    }

    /// The lanes of a cube.
    fn lanes(&self) -> usize {
        let (Self::Plain(TileShape { samples, .. }) | Self::Mixed(Tiling { samples, .. }, _)) = self;
        *samples
    }

    /// The units of a cube.
    fn units(&self) -> usize {
        let (Self::Plain(TileShape { units, .. }) | Self::Mixed(Tiling { units, .. }, _)) = self;
        *units
    }

    /// Where the networks run on matrix units, their tiling.
    fn tiling(&self) -> Option<Tiling> {
        if let Self::Mixed(tiling, _) = self { Some(*tiling) } else { None }
    }

    /// The quads of float32 that it needs in shared memory.
    fn single_quads(&self) -> usize {
        match self {
            Self::Plain(shape) => shape.samples * shape.row,
            Self::Mixed(tiling, _) => tiling.staging,
        }
    }

    /// The quads of float16 that it needs in shared memory.
    fn half_quads(&self) -> usize {
        self.tiling().map_or(1, |tiling| tiling.samples * tiling.row)
    }
}

pub(super) fn launch(
    launcher: &mut Launcher,
    sweep: &Keyed<Sweep>,
    rounded: Option<&Networks>,
    arguments: Arguments,
) -> Result<(), TooWide> {
    let tile = |stages: &Keyed<Vec<Stage>>| Tile::new(stages, sweep.lanes, rounded, &launcher.client);
    let tiles = sweep.parts.iter().map(tile).collect::<Result<Vec<_>, _>>()?;
    let step_operations = sweep.stages.iter().map(Stage::expected_operations).sum();
    let portion = launcher.submission.portion(sweep.lanes, launcher.instances, step_operations);
    let steps_per_launch = if tiles.len() == 1 { portion.steps } else { 1 };
    for first_step in (0..sweep.steps).step_by(steps_per_launch) {
        let steps = first_step..sweep.steps.min(first_step + steps_per_launch);
        for (stages, tile) in sweep.parts.iter().zip(&tiles) {
            let lanes_per_launch = portion.lanes.div_ceil(tile.lanes()).clamp(1, MAX_CUBES) * tile.lanes();
            for first_lane in (0..sweep.lanes).step_by(lanes_per_launch) {
                let lanes = first_lane..sweep.lanes.min(first_lane + lanes_per_launch);
                launch_once(launcher, stages, tile, Extent { lanes, steps: steps.clone(), arguments });
            }
        }
    }
    Ok(())
}

/// The lanes and steps of one launch.
struct Extent {
    lanes: Range<usize>,
    steps: Range<usize>,
    arguments: Arguments,
}

fn launch_once(launcher: &mut Launcher, stages: &Keyed<Vec<Stage>>, tile: &Tile, extent: Extent) {
    let Extent { lanes, steps, arguments: [first, second, third] } = extent;
    let step_operations: usize = stages.iter().map(Stage::expected_operations).sum();
    let work = launcher.submission.work(lanes.len() * launcher.instances, steps.len() * step_operations);
    launcher.submission.make_room(&launcher.client, work);
    // Stages with no networks are then the same kernel in both precisions.
    let half = if tile.tiling().is_some() { launcher.half } else { ElemType::Float(FloatKind::F32) };
    // SAFETY: the kernel keeps to the sweep's lanes and steps, whose places lie in the memory.
    unsafe {
        sweep_kernel::launch_unchecked(
            &launcher.client,
            launcher.grid(lanes.len().div_ceil(tile.lanes()), 1),
            CubeDim::new_1d(tile.units() as u32),
            launcher.floats(),
            launcher.quads(),
            launcher.halves(QUAD),
            launcher.size,
            PartLaunch::new(lanes.start, lanes.end, steps.start, steps.end, first, second, third),
            stages.clone(),
            tile.clone(),
            half,
        );
    }
}

/// What one launch does of a sweep.
#[derive(CubeLaunch, CubeType)]
struct Part {
    first_lane: usize,
    end_lane: usize,
    first_step: usize,
    end_step: usize,
    first_argument: u32,
    second_argument: u32,
    third_argument: u32,
}

/// `quads` and `halves` are `memory` again. They are read only where this kernel writes nothing, since compilers may
/// assume that they do not overlap.
#[cube(launch_unchecked)]
#[expect(clippy::too_many_arguments, reason = "each buffer and scalar of a kernel is an argument")]
fn sweep_kernel<H: Float>(
    memory: &mut [f32],
    quads: &[Quad],
    halves: &mut [Halves<H>],
    size: usize,
    part: &Part,
    #[comptime] stages: Keyed<Vec<Stage>>,
    #[comptime] tile: Tile,
    #[define(H)] _half: ElemType,
) {
    let base = CUBE_POS_Y as usize * size;
    let unit = UNIT_POS as usize;
    let lanes = comptime![tile.lanes()];
    let lane = part.first_lane + CUBE_POS_X as usize * lanes + unit;
    let has_lane = unit < lanes && lane < part.end_lane;
    let mut singles = Shared::<[Quad]>::new_slice(comptime![tile.single_quads()]);
    let mut rounded = Shared::<[Halves<H>]>::new_aligned_slice(comptime![tile.half_quads()], 16usize);
    let mut wanted = Shared::<[u32]>::new_slice(lanes);
    let plane = Plane::of_tiling(comptime![tile.tiling()]);
    for step in part.first_step..part.end_step {
        let at = Cursor { base, lane, step };
        #[unroll]
        for index in 0..comptime![stages.len()] {
            match comptime![stages[index].clone()] {
                Stage::Routine(routine) => {
                    if has_lane {
                        let given = position(at, (part.first_argument, part.second_argument, part.third_argument));
                        run(memory, at, given, routine);
                    }
                }
                Stage::Copy(copy) => {
                    if has_lane {
                        copy_row(memory, at, copy);
                    }
                }
                Stage::Forward(stage) => {
                    if any_lane_wants(&*memory, &mut wanted, at, has_lane, comptime![stage.only_if], lanes) {
                        match comptime![tile.clone()] {
                            Tile::Plain(shape) => plain::infer(memory, quads, &mut singles, at, has_lane, stage, shape),
                            Tile::Mixed(tiling, blocked) => {
                                let own = comptime![find(&blocked, &stage.network).expect("the tile has each network")];
                                mixed::infer(
                                    memory,
                                    quads,
                                    halves,
                                    &mut rounded,
                                    &mut singles,
                                    at,
                                    has_lane,
                                    plane,
                                    stage,
                                    own,
                                    tiling,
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
        if has_lane && memory[address(at, comptime![only_if.expect("checked above").strides()])] != 0.0 {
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
