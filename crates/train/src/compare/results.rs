//! What a comparison found. `results.json` is this, and docs/compare.md explains each field.

use serde::Serialize;

use super::curve::CurvePoint;
use super::scores::{Estimate, bootstrap, interquartile_mean, mean, p_value, probability_of_improvement};
use crate::summary::Summary;

/// A difference counts when chance alone gives it less often than this.
const SIGNIFICANCE: f64 = 0.05;

#[derive(Debug, Serialize)]
pub struct Results {
    pub version: &'static str,
    pub tasks: Vec<TaskResult>,
    pub algos: Vec<AlgoResult>,
    /// Each algorithm against each later one, over all tasks.
    pub pairs: Vec<Pair>,
}

#[derive(Debug, Serialize)]
pub struct TaskResult {
    pub task: String,
    /// The returns that score 0 and 1.
    pub scale: [f64; 2],
    pub cells: Vec<Cell>,
    pub pairs: Vec<Pair>,
}

/// One algorithm on one task.
#[derive(Debug, Serialize)]
pub struct Cell {
    pub algo: String,
    pub mean_return: f64,
    pub confidence_interval: Option<[f64; 2]>,
    /// That of the first seed.
    pub config: String,
    pub runs: Vec<Summary>,
    pub curve: Vec<CurvePoint>,
}

#[derive(Debug, Serialize)]
pub struct AlgoResult {
    pub algo: String,
    /// `[task][seed]`, normalised.
    pub scores: Vec<Vec<f64>>,
    pub interquartile_mean: Estimate,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    pub first: String,
    pub second: String,
    pub probability_of_improvement: Estimate,
    pub p_value: f64,
    /// None where the difference is within noise.
    pub ahead: Option<String>,
}

impl Cell {
    pub fn returns(&self) -> Vec<f64> {
        self.runs.iter().map(|run| run.eval_return).collect()
    }
}

fn pairs(algos: &[(&str, Vec<Vec<f64>>)], statistic: impl Fn(&[Vec<f64>]) -> f64) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (index, (first, own)) in algos.iter().enumerate() {
        for (second, other) in &algos[index + 1..] {
            let (p_value, leader) =
                (p_value(own, other, &statistic), if statistic(own) > statistic(other) { first } else { second });
            pairs.push(Pair {
                first: first.to_string(),
                second: second.to_string(),
                probability_of_improvement: bootstrap([own, other], |[a, b]| probability_of_improvement(a, b)),
                p_value,
                ahead: (p_value < SIGNIFICANCE).then(|| leader.to_string()),
            });
        }
    }
    pairs
}

impl TaskResult {
    pub(super) fn new(task: String, cells: Vec<Cell>) -> Self {
        let finals = cells.iter().flat_map(Cell::returns);
        let curves = cells.iter().flat_map(|cell| &cell.curve).map(|point| point.mean_return);
        let scale =
            [finals.clone().chain(curves).fold(f64::INFINITY, f64::min), finals.fold(f64::NEG_INFINITY, f64::max)];
        let returns: Vec<_> = cells.iter().map(|cell| (cell.algo.as_str(), vec![cell.returns()])).collect();
        Self { task, scale, pairs: pairs(&returns, |returns| mean(&returns[0])), cells }
    }

    fn scores(&self, algo: usize) -> Vec<f64> {
        let [low, high] = self.scale;
        let score = |earned: f64| if high > low { (earned - low) / (high - low) } else { 1.0 };
        self.cells[algo].returns().into_iter().map(score).collect()
    }
}

impl Results {
    /// All tasks have the same algorithms.
    pub(super) fn new(tasks: Vec<TaskResult>) -> Self {
        let names = tasks[0].cells.iter().map(|cell| cell.algo.as_str());
        let scores: Vec<(&str, Vec<Vec<f64>>)> = names
            .enumerate()
            .map(|(algo, name)| (name, tasks.iter().map(|task| task.scores(algo)).collect()))
            .collect();
        let result = |(algo, scores): &(&str, Vec<Vec<f64>>)| AlgoResult {
            algo: algo.to_string(),
            interquartile_mean: bootstrap([scores], |[scores]| interquartile_mean(scores)),
            scores: scores.clone(),
        };
        let (algos, pairs) = (scores.iter().map(result).collect(), pairs(&scores, interquartile_mean));
        Self { version: env!("CARGO_PKG_VERSION"), tasks, algos, pairs }
    }

    /// A row for each run.
    pub(super) fn to_csv(&self) -> Vec<u8> {
        const HEADER: [&str; 8] =
            ["task", "algo", "seed", "steps", "seconds", "eval_return", "best_eval_return", "score"];
        const IN_MEMORY: &str = "writing to memory cannot fail";
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(HEADER).expect(IN_MEMORY);
        for task in &self.tasks {
            for (index, cell) in task.cells.iter().enumerate() {
                for (run, score) in cell.runs.iter().zip(task.scores(index)) {
                    let Summary { seed, steps, seconds, eval_return, best_eval_return, .. } = run;
                    let row = (&task.task, &cell.algo, seed, steps, seconds, eval_return, best_eval_return, score);
                    writer.serialize(row).expect(IN_MEMORY);
                }
            }
        }
        writer.into_inner().expect(IN_MEMORY)
    }
}
