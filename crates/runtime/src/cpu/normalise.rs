//! The normalisation of a layer's sums, and the way back through it. Each sample has a padded row.

use fearless_simd::{Level, dispatch};

use crate::network::Dense;
use crate::product::ROW_ALIGN;

/// The sum of `term` over the entries of two rows, in an order that vectors can keep.
#[inline(always)]
fn sum_over(first: &[f32], second: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let mut sums = [0.0; ROW_ALIGN];
    for (first, second) in first.as_chunks::<ROW_ALIGN>().0.iter().zip(second.as_chunks::<ROW_ALIGN>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + term(first[lane], second[lane]));
    }
    let halves: [f32; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
    let quarters: [f32; 4] = std::array::from_fn(|lane| halves[lane] + halves[lane + 4]);
    (quarters[0] + quarters[2]) + (quarters[1] + quarters[3])
}

/// Gives each row a mean of 0 and a variance of 1, and notes in `scales` what its centred values were multiplied by.
pub(super) fn standardise(rows: &mut [f32], layer: &Dense, epsilon: f32, scales: &mut [f32]) {
    let share = (layer.outputs as f32).recip();
    dispatch!(Level::new(), _simd => {
        for (row, scale) in rows.chunks_exact_mut(layer.row).zip(scales) {
            let mean = sum_over(row, row, |value, _| value) * share;
            row[..layer.outputs].iter_mut().for_each(|value| *value -= mean);
            let factor = (sum_over(row, row, |value, _| value * value) * share + epsilon).sqrt().recip();
            row.iter_mut().for_each(|value| *value *= factor);
            *scale = factor;
        }
    });
}

/// Turns derivatives by the `normalised` values into those by the sums that [`standardise`] was given.
pub(super) fn go_back_through_norm(derivatives: &mut [f32], normalised: &[f32], layer: &Dense, scales: &[f32]) {
    let share = (layer.outputs as f32).recip();
    let rows = derivatives.chunks_exact_mut(layer.row).zip(normalised.chunks_exact(layer.row));
    dispatch!(Level::new(), _simd => {
        for ((row, normalised), scale) in rows.zip(scales) {
            let mean = sum_over(row, row, |derivative, _| derivative) * share;
            let along = sum_over(row, normalised, |derivative, value| derivative * value) * share;
            for (derivative, value) in row[..layer.outputs].iter_mut().zip(normalised) {
                *derivative = (*derivative - mean - value * along) * scale;
            }
        }
    });
}
