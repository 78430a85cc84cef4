//! Statistics of scores over tasks and seeds, after Agarwal et al. (2021), "Deep RL at the edge of the statistical
//! precipice". An algorithm's scores are `[task][seed]`.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde::Serialize;

const RESAMPLES: usize = 10_000;

/// A statistic with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean of the middle half of all runs.
pub(super) fn interquartile_mean(scores: &[Vec<f64>]) -> f64 {
    let all = sorted(scores.concat());
    mean(&all[all.len() / 4..all.len() - all.len() / 4])
}

/// The chance that a run of the first algorithm beats one of the second on a random task. A tie counts half.
pub(super) fn probability_of_improvement(first: &[Vec<f64>], second: &[Vec<f64>]) -> f64 {
    let on_task = |(first, second): (&Vec<f64>, &Vec<f64>)| {
        let second = sorted(second.clone());
        let wins =
            |own: &f64| second.partition_point(|other| other < own) + second.partition_point(|other| other <= own);
        first.iter().map(wins).sum::<usize>() as f64 / (2 * first.len() * second.len()) as f64
    };
    mean(&first.iter().zip(second).map(on_task).collect::<Vec<_>>())
}

/// The stratified percentile bootstrap: each algorithm's seeds are drawn anew within each task.
pub(super) fn bootstrap<const N: usize>(
    algorithms: [&[Vec<f64>]; N],
    statistic: impl Fn([&[Vec<f64>]; N]) -> f64,
) -> Estimate {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let mut redraw = |task: &Vec<f64>| task.iter().filter_map(|_| task.choose(rng).copied()).collect::<Vec<_>>();
    let resample = |_| {
        let drawn = algorithms.map(|scores| scores.iter().map(&mut redraw).collect::<Vec<_>>());
        statistic(drawn.each_ref().map(Vec::as_slice))
    };
    let values = sorted((0..RESAMPLES).map(resample).collect());
    Estimate { value: statistic(algorithms), low: values[RESAMPLES / 40], high: values[RESAMPLES - 1 - RESAMPLES / 40] }
}

/// How often the two algorithms differ by as much once each task's runs are dealt out between them at random. Unlike
/// the bootstrap, this stays honest with very few seeds.
pub(super) fn p_value(first: &[Vec<f64>], second: &[Vec<f64>], statistic: impl Fn(&[Vec<f64>]) -> f64) -> f64 {
    fn deal(first: &[f64], second: &[f64], rng: &mut impl Rng) -> (Vec<f64>, Vec<f64>) {
        let mut runs = [first, second].concat();
        runs.shuffle(rng);
        let rest = runs.split_off(first.len());
        (runs, rest)
    }
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    // The same runs in another order may round differently.
    let observed = (statistic(first) - statistic(second)).abs() * (1.0 - 1e-9);
    let as_large = |_: &usize| {
        let (one, other): (Vec<_>, Vec<_>) = first.iter().zip(second).map(|(a, b)| deal(a, b, rng)).unzip();
        (statistic(&one) - statistic(&other)).abs() >= observed
    };
    (1 + (0..RESAMPLES).filter(as_large).count()) as f64 / (1 + RESAMPLES) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_cases_come_out_as_by_hand() {
        assert_eq!(interquartile_mean(&[vec![100.0, 1.0, 2.0, 3.0], vec![4.0, -50.0, 0.0, 9.0]]), 2.5);
        let first = [vec![1.0, 3.0], vec![5.0, 5.0]];
        let second = [vec![1.0, 2.0], vec![0.0, 9.0]];
        assert_eq!(probability_of_improvement(&first, &second), (2.5 / 4.0 + 0.5) / 2.0);
    }

    /// Of the 20 ways to deal six runs in two threes, two are this uneven; of the 70 ways for eight, two.
    #[test]
    fn three_seeds_never_settle_one_task_but_four_can() {
        let p = |count: usize| {
            let runs = |first: f64| [(0..count).map(|seed| first + seed as f64).collect::<Vec<_>>()];
            p_value(&runs(100.0), &runs(0.0), |scores| mean(&scores[0]))
        };
        assert!((p(3) - 0.1).abs() < 0.01 && (p(4) - 2.0 / 70.0).abs() < 0.005 && p(1) == 1.0);
    }
}
