//! The training return of several seeds, read back from their event files.

use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use crate::error::TrainError;
use crate::events::read_scalars;
use crate::logger::{EPISODE_RETURN, SPEED};
use crate::statistics::{mean_and_error, t_quantile};

const MAX_POINTS: usize = 100;

/// Means over the seeds. `margin` is half the width of the return's 95% interval, or 0 with one seed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CurvePoint {
    pub steps: u64,
    pub seconds: f64,
    pub mean_return: f64,
    pub margin: f64,
}

/// It has those steps at which every run logged a return, thinned evenly.
pub(super) fn read(runs: &[PathBuf]) -> Result<Vec<CurvePoint>, TrainError> {
    let logs = runs.par_iter().map(|run| read_scalars(run, [EPISODE_RETURN, SPEED])).collect::<Result<Vec<_>, _>>()?;
    let factor = if runs.len() > 1 { t_quantile(runs.len() - 1) } else { 0.0 };
    let point = |steps: &u64| {
        let (returns, seconds): (Vec<f64>, Vec<f64>) = logs
            .iter()
            .map(|log| log.get(steps).map(|[earned, speed]| (*earned, *steps as f64 / speed)))
            .collect::<Option<_>>()?;
        let (mean_return, error) = mean_and_error(&returns);
        Some(CurvePoint { steps: *steps, seconds: mean_and_error(&seconds).0, mean_return, margin: factor * error })
    };
    let points: Vec<CurvePoint> = logs.first().into_iter().flat_map(|log| log.keys()).filter_map(point).collect();
    let count = points.len().min(MAX_POINTS);
    Ok((0..count).map(|index| points[index * (points.len() - 1) / (count - 1).max(1)]).collect())
}
