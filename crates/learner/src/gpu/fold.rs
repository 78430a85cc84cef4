//! A fold as one cube for each step, which loops on the device until the fold is done.
//!
//! One cube is too slow for a long fold. Its first rounds are two launches each: many cubes leave partial sums, and one
//! cube finishes from those. The host cannot know how many rounds are needed, so a flag turns the spare ones off.

use cubecl::prelude::*;

use super::routine::{Cursor, run};
use super::sums::{ADDERS, contribute, room, total};
use super::{Launcher, UNITS};
use crate::routine::Keyed;
use crate::work::Fold;

const MAX_LANES_IN_ONE_CUBE: usize = 1 << 15;
const LANES_PER_UNIT: usize = 8;
/// Enough for most searches of the dual.
const SPREAD_ROUNDS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Whole,
    Spread,
    Finish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Shape {
    phase: Phase,
    units: usize,
    /// How many cubes leave partial sums, or 0.
    spread: usize,
}

impl Launcher {
    pub(super) fn fold(&self, fold: &Keyed<Fold>) {
        let spread =
            if fold.lanes > MAX_LANES_IN_ONE_CUBE { (fold.lanes / (UNITS * LANES_PER_UNIT)).min(UNITS) } else { 0 };
        let floats = self.agents * fold.steps * (1 + spread * fold.terms.returned());
        let scratch = self.client.empty(4 * floats);
        let launch = |phase, cubes, units: usize, round: usize| {
            // SAFETY: the kernel keeps to the fold's lanes and steps, whose places lie in the memory, and to the floats
            // of scratch that were counted above.
            unsafe {
                kernel::launch_unchecked(
                    &self.client,
                    self.grid(cubes, fold.steps),
                    CubeDim::new_1d(units as u32),
                    self.floats(),
                    BufferArg::from_raw_parts(scratch.clone(), floats),
                    self.size,
                    u32::from(round > 0),
                    fold.clone(),
                    Shape { phase, units, spread },
                );
            }
        };
        let rounds = match (spread, fold.repeats) {
            (0, _) => 0,
            (_, false) => 1,
            (_, true) => SPREAD_ROUNDS,
        };
        for round in 0..rounds {
            launch(Phase::Spread, spread, UNITS, round);
            launch(Phase::Finish, 1, UNITS, round);
        }
        if fold.repeats || rounds == 0 {
            let units = fold.lanes.div_ceil(LANES_PER_UNIT).next_power_of_two().clamp(ADDERS, self.most_units());
            launch(Phase::Whole, 1, units, rounds);
        }
    }
}

/// For each agent and step, `scratch` has the flag and then each term's partial sums.
#[cube(launch_unchecked)]
fn kernel(
    memory: &mut [f32],
    scratch: &mut [f32],
    size: usize,
    heeds_flag: u32,
    #[comptime] fold: Keyed<Fold>,
    #[comptime] shape: Shape,
) {
    let count = comptime![fold.terms.returned()];
    let (base, step) = (CUBE_POS_Y as usize * size, CUBE_POS_Z as usize);
    let flag = (CUBE_POS_Y as usize * comptime![fold.steps] + step) * comptime![1 + shape.spread * count];
    let mut shared = Shared::<[f32]>::new_slice(comptime![room(count, shape.units)]);
    let mut again = Shared::<[f32]>::new_slice(1usize);
    if heeds_flag == 1 && scratch[flag] == 0.0 {
        terminate!();
    }
    loop {
        let at = Cursor { base, lane: 0, step };
        let sums = own_sums(memory, &*scratch, at, flag + 1, comptime![fold.clone()], shape);
        #[unroll]
        for index in 0..count {
            contribute(&mut shared, sums[index], index, shape.units);
        }
        if UNIT_POS == 0 {
            let mut totals = Sequence::<f32>::new();
            #[unroll]
            for index in 0..count {
                totals.push(total(&shared, index, shape.units));
            }
            again[0] = 0.0;
            if comptime![shape.phase == Phase::Spread] {
                #[unroll]
                for index in 0..count {
                    scratch[flag + comptime![1 + index * shape.spread] + CUBE_POS_X as usize] = totals[index];
                }
            } else {
                let returned = run(memory, at, totals, comptime![fold.finish.clone()]);
                if comptime![shape.phase == Phase::Finish] {
                    scratch[flag] = returned[0];
                } else {
                    again[0] = returned[0];
                }
            }
        }
        if comptime![shape.phase == Phase::Whole && fold.repeats] {
            sync_storage();
        }
        sync_cube();
        if again[0] == 0.0 {
            break;
        }
    }
}

/// A unit's share of each term's sum: of its lanes, or of the partial sums from `partials` on.
#[cube]
fn own_sums(
    memory: &mut [f32],
    scratch: &[f32],
    at: Cursor,
    partials: usize,
    #[comptime] fold: Keyed<Fold>,
    #[comptime] shape: Shape,
) -> Array<f32> {
    let (count, unit) = (comptime![fold.terms.returned()], UNIT_POS as usize);
    let mut sums = Array::<f32>::new(count);
    #[unroll]
    for index in 0..count {
        sums[index] = 0.0;
    }
    if comptime![shape.phase == Phase::Finish] {
        if unit < shape.spread {
            #[unroll]
            for index in 0..count {
                sums[index] = scratch[partials + comptime![index * shape.spread] + unit];
            }
        }
    } else {
        let stride = comptime![shape.units * if shape.phase == Phase::Spread { shape.spread } else { 1 }];
        for lane in range_stepped(ABSOLUTE_POS_X as usize, comptime![fold.lanes], stride) {
            let own = Cursor { base: at.base, lane, step: at.step };
            let terms = run(memory, own, Sequence::new(), comptime![fold.terms.clone()]);
            #[unroll]
            for index in 0..count {
                sums[index] += terms[index];
            }
        }
    }
    sums
}
