//! A sweep as one kernel. A unit owns a lane, and the units of a cube share the work of their networks.

use cubecl::prelude::*;

use super::network::{QUAD, Quad, TileShape, forward, level, unpack};
use super::routine::{Cursor, address, run};
use crate::routine::Keyed;
use crate::work::{Forward, Stage, Sweep};

/// What one launch does of a sweep.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Part {
    first_lane: usize,
    first_step: usize,
    end_step: usize,
    first_argument: u32,
    second_argument: u32,
    third_argument: u32,
}

/// `quads` is `memory` again. It is read only where this kernel writes nothing, since compilers may assume that the two
/// do not overlap.
#[cube(launch_unchecked)]
pub(super) fn kernel(
    memory: &mut [f32],
    quads: &[Quad],
    size: usize,
    part: &Part,
    #[comptime] sweep: Keyed<Sweep>,
    #[comptime] shape: TileShape,
) {
    let (base, unit) = (CUBE_POS_Y as usize * size, UNIT_POS as usize);
    let lane = part.first_lane + CUBE_POS_X as usize * shape.samples + unit;
    let has_lane = unit < shape.samples && lane < comptime![sweep.lanes];
    let mut tile = Shared::<[Quad]>::new_slice(comptime![shape.samples * shape.row]);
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
                        forward_stage(memory, quads, &mut tile, at, has_lane, stage, shape);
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

/// Rows of the tile that no lane owns hold arbitrary numbers, which no other row sees.
#[cube]
fn forward_stage(
    memory: &mut [f32],
    quads: &[Quad],
    tile: &mut [Quad],
    at: Cursor,
    has_lane: bool,
    #[comptime] stage: Forward,
    #[comptime] shape: TileShape,
) {
    let network = comptime![stage.network.clone()];
    let row = UNIT_POS as usize * shape.row;
    if has_lane {
        let first = address(at, stage.inputs);
        for quad in 0..comptime![level(&network, 1)] {
            let mut inputs = Quad::new(0.0);
            #[unroll]
            for index in 0..QUAD {
                inputs.insert(index, memory[first + quad * QUAD + index]);
            }
            tile[row + quad] = inputs;
        }
    }
    sync_cube();
    forward(quads, (at.base + comptime![network.offset]) / QUAD, tile, comptime![network.clone()], shape);
    if has_lane {
        let outputs =
            unpack(&*tile, row + comptime![level(&network, network.layers.len())], comptime![network.outputs()]);
        #[unroll]
        for index in 0..outputs.len() {
            memory[address(at, stage.outputs) + index] = outputs[index];
        }
    }
}
