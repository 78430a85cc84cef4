//! A fold as one cube for each step, which loops on the device until the fold is done.
//!
//! One cube is too slow for a long fold. Its first rounds are two launches each: many cubes leave partial sums, and one
//! cube finishes from those. The host cannot know how many rounds are needed, so a flag turns the spare ones off.

use cubecl::prelude::*;

use super::launcher::{Launcher, most_units};
use super::limits::UNITS;
use super::routine::{Cursor, run};
use super::sums::{ADDERS, contribute, room, total};
use crate::keyed::Keyed;
use crate::work::Fold;

const MAX_LANES_IN_ONE_CUBE: usize = 1 << 15;
const LANES_PER_UNIT: usize = 8;
/// Enough for most searches of the dual.
const SPREAD_ROUNDS: usize = 10;

/// What one launch does of a fold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    /// One cube does all rounds that are left.
    Whole,
    /// Many cubes leave the partial sums of one round.
    Spread,
    /// One cube ends that round.
    Finish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct FoldLaunch {
    phase: Phase,
    units: usize,
    /// How many cubes leave partial sums, or 0.
    spread: usize,
}

pub(super) fn fits_one_cube(fold: &Fold) -> bool {
    fold.lanes <= MAX_LANES_IN_ONE_CUBE
}

/// How many units share the lanes where one cube does the whole fold.
pub(super) fn units(fold: &Fold, client: &Client) -> usize {
    fold.lanes.div_ceil(LANES_PER_UNIT).next_power_of_two().clamp(ADDERS, most_units(client))
}

pub(super) fn launch(launcher: &Launcher, fold: &Keyed<Fold>) {
    let spread = if fits_one_cube(fold) { 0 } else { (fold.lanes / (UNITS * LANES_PER_UNIT)).min(UNITS) };
    let floats = launcher.instances * fold.steps * (1 + spread * fold.terms.returned());
    let scratch = launcher.client.empty(4 * floats);
    let launch = |phase, cubes, units: usize, round: usize| {
        // SAFETY: the kernel keeps to the fold's lanes and steps, whose places lie in the memory, and to the floats
        // of scratch that were counted above.
        unsafe {
            fold_kernel::launch_unchecked(
                &launcher.client,
                launcher.grid(cubes, fold.steps),
                CubeDim::new_1d(units as u32),
                launcher.floats(),
                BufferArg::from_raw_parts(scratch.clone(), floats),
                launcher.size,
                u32::from(round > 0),
                fold.clone(),
                FoldLaunch { phase, units, spread },
            );
        }
    };
    let rounds = match (spread, fold.repeats()) {
        (0, _) => 0,
        (_, false) => 1,
        (_, true) => SPREAD_ROUNDS,
    };
    for round in 0..rounds {
        launch(Phase::Spread, spread, UNITS, round);
        launch(Phase::Finish, 1, UNITS, round);
    }
    if fold.repeats() || rounds == 0 {
        launch(Phase::Whole, 1, units(fold, &launcher.client), rounds);
    }
}

/// One phase of a fold. For each instance and step, `scratch` has the flag and then each term's partial sums.
#[cube(launch_unchecked)]
fn fold_kernel(
    memory: &mut [f32],
    scratch: &mut [f32],
    size: usize,
    heeds_flag: u32,
    #[comptime] fold: Keyed<Fold>,
    #[comptime] shape: FoldLaunch,
) {
    let count = comptime![fold.terms.returned()];
    let at = Cursor { base: CUBE_POS_Y as usize * size, lane: 0, step: CUBE_POS_Z as usize };
    let flag = (CUBE_POS_Y as usize * comptime![fold.steps] + at.step) * comptime![1 + shape.spread * count];
    let partials = flag + 1;
    let mut shared = Shared::<[f32]>::new_slice(comptime![room(count, shape.units)]);
    if heeds_flag == 1 && scratch[flag] == 0.0 {
        terminate!();
    }
    if comptime![shape.phase == Phase::Whole] {
        let mut again = Shared::<[f32]>::new_slice(1usize);
        in_one_cube(memory, &mut shared, &mut again, at, fold, shape.units);
    } else if comptime![shape.phase == Phase::Spread] {
        let stride = comptime![shape.units * shape.spread];
        sum_terms(memory, &mut shared, at, ABSOLUTE_POS_X as usize, stride, fold, shape.units);
        if UNIT_POS == 0 {
            #[unroll]
            for index in 0..count {
                let own = partials + comptime![index * shape.spread] + CUBE_POS_X as usize;
                scratch[own] = total(&shared, index, shape.units);
            }
        }
    } else {
        #[unroll]
        for index in 0..count {
            let mut partial = 0.0f32;
            if (UNIT_POS as usize) < shape.spread {
                partial = scratch[partials + comptime![index * shape.spread] + UNIT_POS as usize];
            }
            contribute(&mut shared, partial, index, shape.units);
        }
        // Every unit has read the flag before it changes.
        sync_storage();
        if UNIT_POS == 0 {
            scratch[flag] = finish(memory, &shared, at, fold, shape.units);
        }
    }
}

/// All rounds of one step of a fold. Every unit of the cube calls this, and afterwards sees all that it stored.
#[cube]
pub(super) fn in_one_cube(
    memory: &mut [f32],
    shared: &mut [f32],
    again: &mut [f32],
    at: Cursor,
    #[comptime] fold: Keyed<Fold>,
    #[comptime] units: usize,
) {
    let first_lane = select((UNIT_POS as usize) < units, UNIT_POS as usize, comptime![fold.lanes]);
    loop {
        sum_terms(memory, shared, at, first_lane, units, comptime![fold.clone()], units);
        // The finish may replace what the terms have read.
        sync_storage();
        if UNIT_POS == 0 {
            again[0] = finish(memory, &*shared, at, comptime![fold.clone()], units);
        }
        sync_storage();
        sync_cube();
        if again[0] == 0.0 {
            break;
        }
    }
}

/// Leaves each term's sum over a cube's lanes in `shared`. A unit takes every `stride`-th lane from its `first_lane`
/// on.
#[cube]
fn sum_terms(
    memory: &mut [f32],
    shared: &mut [f32],
    at: Cursor,
    first_lane: usize,
    #[comptime] stride: usize,
    #[comptime] fold: Keyed<Fold>,
    #[comptime] units: usize,
) {
    let count = comptime![fold.terms.returned()];
    let mut sums = Array::<f32>::new(count);
    #[unroll]
    for index in 0..count {
        sums[index] = 0.0;
    }
    for lane in range_stepped(first_lane, comptime![fold.lanes], stride) {
        let own = Cursor { base: at.base, lane, step: at.step };
        let terms = run(memory, own, Sequence::new(), comptime![fold.terms.clone()]);
        #[unroll]
        for index in 0..count {
            sums[index] += terms[index];
        }
    }
    #[unroll]
    for index in 0..count {
        contribute(shared, sums[index], index, units);
    }
}

/// Gives the sums in `shared` to the fold's finish, and returns 1 if that asks for another round.
#[cube]
fn finish(
    memory: &mut [f32],
    shared: &[f32],
    at: Cursor,
    #[comptime] fold: Keyed<Fold>,
    #[comptime] units: usize,
) -> f32 {
    let mut totals = Sequence::<f32>::new();
    #[unroll]
    for index in 0..comptime![fold.terms.returned()] {
        totals.push(total(shared, index, units));
    }
    let returned = run(memory, at, totals, comptime![fold.finish.clone()]);
    if comptime![fold.repeats()] { returned[0] } else { 0.0f32.runtime() }
}
