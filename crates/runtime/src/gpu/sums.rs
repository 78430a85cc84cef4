//! Sums over the units of a cube, in a fixed order and with two barriers each.

use cubecl::prelude::*;

/// So many units add up the others' values. A cube has a whole multiple of this.
pub(super) const ADDERS: usize = 32;

/// The floats of shared memory for `count` sums.
pub(super) fn room(count: usize, units: usize) -> usize {
    units + count * ADDERS
}

/// Sums the values of a cube's first `units` units. All its units call this, and then any may call [`total`] with the
/// same `index`.
#[cube]
pub(super) fn contribute(shared: &mut [f32], value: f32, #[comptime] index: usize, #[comptime] units: usize) {
    let unit = UNIT_POS as usize;
    if unit < units {
        shared[unit] = value;
    }
    sync_cube();
    if unit < ADDERS {
        let mut sum = 0.0f32;
        for group in 0..comptime![units / ADDERS] {
            sum += shared[group * ADDERS + unit];
        }
        shared[comptime![room(index, units)] + unit] = sum;
    }
    sync_cube();
}

#[cube]
pub(super) fn total(shared: &[f32], #[comptime] index: usize, #[comptime] units: usize) -> f32 {
    let mut sum = 0.0f32;
    for adder in 0..ADDERS {
        sum += shared[comptime![room(index, units)] + adder];
    }
    sum
}
