//! A fold. Its lanes are summed in chunks of a fixed size, so the number of threads changes no bit.

use fdual_scalar::lanes::LANES;
use rayon::prelude::*;

use super::memory::{Lanes, SharedFloats};
use crate::work::Fold;

/// How many lanes one task sums.
const CHUNK: usize = 1 << 14;

pub(super) fn run(memory: SharedFloats, fold: &Fold) {
    for step in 0..fold.steps {
        while memory.run_once(&fold.finish, &sum_terms(memory, fold, step), step).is_some_and(|again| again != 0.0) {}
    }
}

fn sum_terms(memory: SharedFloats, fold: &Fold, step: usize) -> Vec<f64> {
    let chunk_sums = |chunk: usize| {
        let mut machine = fold.terms.code().machine();
        let mut sums = vec![[0.0; LANES]; fold.terms.returned()];
        for first in (chunk * CHUNK..fold.lanes.min((chunk + 1) * CHUNK)).step_by(LANES) {
            let lanes = Lanes::consecutive(first..fold.lanes);
            memory.run(&fold.terms, &mut machine, &lanes, step);
            for (index, sums) in sums.iter_mut().enumerate() {
                let terms = machine.output(fold.terms.stores.len() + index);
                sums[..lanes.count].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
        sums.into_iter().map(|sums| sums.into_iter().map(f64::from).sum()).collect()
    };
    let chunks: Vec<Vec<f64>> = (0..fold.lanes.div_ceil(CHUNK)).into_par_iter().map(chunk_sums).collect();
    (0..fold.terms.returned()).map(|index| chunks.iter().map(|sums| sums[index]).sum()).collect()
}
