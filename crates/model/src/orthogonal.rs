//! Random matrices with orthogonal rows or columns, from which networks start (Saxe et al. 2014).

use std::f64::consts::TAU;

use nalgebra::DMatrix;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

/// A factorisation of more multiply-adds than this would hold up the start of a run.
const MAX_FACTORED_WORK: usize = 512 * 512 * 512;

/// `[rows][columns]`. Its rows or its columns, whichever are fewer, are orthogonal and have the length `gain`.
pub(crate) fn orthogonal(rows: usize, columns: usize, gain: f64, rng: &mut impl Rng) -> Vec<f32> {
    let count = rows.min(columns);
    let length = rows.max(columns);
    if count * count * length > MAX_FACTORED_WORK {
        return scrambled_hartley(rows, columns, gain, rng);
    }
    let drawn = DMatrix::<f64>::from_fn(length, count, |_, _| rng.random_range(-1.0..1.0));
    let basis = drawn.qr().q();
    let by_rows = if rows < columns { basis } else { basis.transpose() };
    by_rows.iter().map(|entry| (gain * entry) as f32).collect()
}

/// Part of the matrix of the Hartley transform, which is orthogonal at any size, with its rows and its columns in
/// random orders and with random signs.
fn scrambled_hartley(rows: usize, columns: usize, gain: f64, rng: &mut impl Rng) -> Vec<f32> {
    let size = rows.max(columns);
    let entry = |phase: usize| {
        let (sine, cosine) = (TAU * phase as f64 / size as f64).sin_cos();
        ((sine + cosine) * gain / (size as f64).sqrt()) as f32
    };
    let by_phase: Vec<f32> = (0..size).map(entry).collect();
    let mut pick = |count: usize| -> Vec<(u32, f32)> {
        let mut indices: Vec<u32> = (0..size as u32).collect();
        indices.shuffle(rng);
        indices[..count].iter().map(|&index| (index, if rng.random() { 1.0 } else { -1.0 })).collect()
    };
    let picked_rows = pick(rows);
    let picked_columns = pick(columns);
    let mut matrix = Vec::with_capacity(rows * columns);
    for &(row, row_sign) in &picked_rows {
        let entry = |&(column, sign): &(u32, f32)| by_phase[(row * column % size as u32) as usize] * row_sign * sign;
        matrix.extend(picked_columns.iter().map(entry));
    }
    matrix
}
