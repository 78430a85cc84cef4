//! The normalisation of a layer's sums, and the way back through it. Each sample has a padded row.

use fearless_simd::{Level, dispatch};

use super::row_sums::{dot, sum};
use crate::network::Dense;

/// Gives each row a mean of 0 and a variance of 1, and notes in `scales` what its centred values were multiplied by.
/// Each pass takes all rows, so that none waits for the sum or the root of the row before.
pub(super) fn standardise(rows: &mut [f32], layer: &Dense, epsilon: f32, scales: &mut [f32]) {
    let share = (layer.outputs as f32).recip();
    let scales = &mut scales[..rows.len() / layer.row];
    dispatch!(Level::new(), simd => {
        for (row, mean) in rows.chunks_exact(layer.row).zip(&mut *scales) {
            *mean = sum(simd, row) * share;
        }
        for (row, mean) in rows.chunks_exact_mut(layer.row).zip(&*scales) {
            row[..layer.outputs].iter_mut().for_each(|value| *value -= mean);
        }
        for (row, variance) in rows.chunks_exact(layer.row).zip(&mut *scales) {
            *variance = dot(simd, row, row) * share;
        }
        scales.iter_mut().for_each(|variance| *variance = (*variance + epsilon).sqrt().recip());
        for (row, scale) in rows.chunks_exact_mut(layer.row).zip(&*scales) {
            row.iter_mut().for_each(|value| *value *= scale);
        }
    });
}

/// Turns derivatives by the `normalised` values into those by the sums that [`standardise`] was given.
pub(super) fn go_back_through_norm(derivatives: &mut [f32], normalised: &[f32], layer: &Dense, scales: &[f32]) {
    let share = (layer.outputs as f32).recip();
    let rows = derivatives.chunks_exact_mut(layer.row).zip(normalised.chunks_exact(layer.row));
    dispatch!(Level::new(), simd => {
        for ((row, normalised), scale) in rows.zip(scales) {
            let mean = sum(simd, row) * share;
            let along = dot(simd, row, normalised) * share;
            for (derivative, value) in row[..layer.outputs].iter_mut().zip(normalised) {
                *derivative = (*derivative - mean - value * along) * scale;
            }
        }
    });
}
