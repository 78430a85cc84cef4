//! What a comparison found. `results.json` is this, and docs/compare.md explains each field.

use serde::Serialize;

use super::curve::CurvePoint;
use super::scores::{Estimate, bootstrap, interquartile_mean, mean, p_value, probability_of_improvement};
use crate::statistics::confidence_interval;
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
#[derive(Debug, Default, Serialize)]
pub struct Cell {
    pub algo: String,
    pub mean_return: f64,
    pub confidence_interval: Option<[f64; 2]>,
    /// The config of the first seed.
    pub config: String,
    /// The runs that finished. The curve is of these alone.
    pub runs: Vec<Summary>,
    /// The runs that failed. In the mean and in the statistics, each counts as the task's lowest return.
    pub failed: Vec<FailedRun>,
    pub curve: Vec<CurvePoint>,
}

/// A run whose update stopped being finite, or whose episodes blew up.
#[derive(Debug, Serialize)]
pub struct FailedRun {
    pub seed: u64,
    pub reason: String,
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
    /// The algorithm that is ahead, unless the difference is within noise.
    pub ahead: Option<String>,
}

impl Cell {
    pub fn returns(&self) -> Vec<f64> {
        self.runs.iter().map(|run| run.eval_return).collect()
    }

    /// The returns, and then `lowest` for each run that failed.
    fn returns_of_all(&self, lowest: f64) -> Vec<f64> {
        [self.returns(), vec![lowest; self.failed.len()]].concat()
    }
}

fn pairs(algos: &[(&str, Vec<Vec<f64>>)], statistic: impl Fn(&[Vec<f64>]) -> f64) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (index, (first, own)) in algos.iter().enumerate() {
        for (second, other) in &algos[index + 1..] {
            let p_value = p_value(own, other, &statistic);
            let leader = if statistic(own) > statistic(other) { first } else { second };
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
    /// It fills in the cells' means.
    pub(super) fn new(task: String, mut cells: Vec<Cell>) -> Self {
        let finals = cells.iter().flat_map(Cell::returns);
        let curves = cells.iter().flat_map(|cell| &cell.curve).map(|point| point.mean_return);
        let low = finals.clone().chain(curves).reduce(f64::min).unwrap_or(0.0);
        let high = finals.reduce(f64::max).unwrap_or(0.0);
        for cell in &mut cells {
            let returns = cell.returns_of_all(low);
            cell.mean_return = mean(&returns);
            cell.confidence_interval = confidence_interval(&returns);
        }
        let returns: Vec<_> = cells.iter().map(|cell| (cell.algo.as_str(), vec![cell.returns_of_all(low)])).collect();
        Self { task, scale: [low, high], pairs: pairs(&returns, |returns| mean(&returns[0])), cells }
    }

    /// The scores of an algorithm's runs that finished, and then a 0 for each that failed.
    fn scores(&self, algo: usize) -> Vec<f64> {
        let [low, high] = self.scale;
        let cell = &self.cells[algo];
        let score = |earned: f64| if high > low { (earned - low) / (high - low) } else { 1.0 };
        cell.returns().into_iter().map(score).chain(cell.failed.iter().map(|_| 0.0)).collect()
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
        let algos = scores.iter().map(result).collect();
        // One task has one verdict, which is that of its row.
        let pairs = match tasks.len() {
            1 => pairs(&scores, |scores| mean(&scores[0])),
            _ => pairs(&scores, interquartile_mean),
        };
        Self { version: env!("CARGO_PKG_VERSION"), tasks, algos, pairs }
    }

    /// Whether no run at all has finished.
    pub fn all_failed(&self) -> bool {
        self.tasks.iter().flat_map(|task| &task.cells).all(|cell| cell.runs.is_empty())
    }

    /// A row for each run.
    pub(super) fn to_csv(&self) -> Vec<u8> {
        const HEADER: &str = "task,algo,seed,steps,seconds,eval_return,best_eval_return,score,eval_diverged,failed";
        const IN_MEMORY: &str = "writing to memory cannot fail";
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(HEADER.split(',')).expect(IN_MEMORY);
        for task in &self.tasks {
            for (index, cell) in task.cells.iter().enumerate() {
                for (run, score) in cell.runs.iter().zip(task.scores(index)) {
                    let Summary { seed, steps, seconds, eval_return, best_eval_return, .. } = run;
                    let row = (&task.task, &cell.algo, seed, steps, seconds, eval_return, best_eval_return, score);
                    writer.serialize((row, run.eval_diverged_episodes, false)).expect(IN_MEMORY);
                }
                for run in &cell.failed {
                    writer.serialize((&task.task, &cell.algo, run.seed, [""; 4], 0.0, "", true)).expect(IN_MEMORY);
                }
            }
        }
        writer.into_inner().expect(IN_MEMORY)
    }
}
