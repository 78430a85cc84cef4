//! A fold as one cube for each step, which loops on the device until the fold is done.

use cubecl::prelude::*;

use super::routine::{Cursor, run};
use crate::routine::Keyed;
use crate::work::Fold;

/// `units` is a power of two.
#[cube(launch_unchecked)]
pub(super) fn kernel(memory: &mut [f32], size: usize, #[comptime] fold: Keyed<Fold>, #[comptime] units: usize) {
    let count = comptime![fold.terms.returned()];
    let (base, step, unit) = (CUBE_POS_Y as usize * size, CUBE_POS_X as usize, UNIT_POS as usize);
    let mut partial = Shared::<[f32]>::new_slice(units);
    let mut again = Shared::<[f32]>::new_slice(1usize);
    let mut sums = Array::<f32>::new(count);
    loop {
        #[unroll]
        for index in 0..count {
            sums[index] = 0.0;
        }
        for lane in range_stepped(unit, comptime![fold.lanes], units) {
            let terms = run(memory, Cursor { base, lane, step }, Sequence::new(), comptime![fold.terms.clone()]);
            #[unroll]
            for index in 0..count {
                sums[index] += terms[index];
            }
        }
        let mut totals = Sequence::new();
        #[unroll]
        for index in 0..count {
            totals.push(sum_over_units(&mut partial, sums[index], units));
        }
        if unit == 0 {
            let returned = run(memory, Cursor { base, lane: 0, step }, totals, comptime![fold.finish.clone()]);
            again[0] = returned[0];
        }
        sync_storage();
        sync_cube();
        if again[0] == 0.0 {
            break;
        }
    }
}

/// A tree of additions in a fixed order. Only unit 0 gets the total.
#[cube]
fn sum_over_units(partial: &mut [f32], value: f32, #[comptime] units: usize) -> f32 {
    let unit = UNIT_POS as usize;
    partial[unit] = value;
    let mut half = comptime![units / 2].runtime();
    while half > 0 {
        sync_cube();
        if unit < half {
            partial[unit] += partial[unit + half];
        }
        half /= 2;
    }
    sync_cube();
    partial[unit]
}
