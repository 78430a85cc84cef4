//! The results in words, for the terminal and the report alike.

use std::fmt;

use indicatif::HumanCount;

use super::results::{Cell, Pair, Results};
use super::scores::Estimate;

impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.3}", self.value)?;
        // One seed gives no interval.
        if self.low < self.high { write!(formatter, " ({:.3} to {:.3})", self.low, self.high) } else { Ok(()) }
    }
}

/// A cell's final return as text, with about four digits and with whatever went wrong.
fn final_return(cell: &Cell) -> String {
    if cell.runs.is_empty() {
        return "failed".into();
    }
    let blown: u64 = cell.runs.iter().map(|run| run.eval_diverged_episodes).sum();
    let notes = [(cell.failed.len() as u64, "runs failed"), (blown, "episodes blown up")];
    let notes = notes.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(" ({what}: {count})"));
    let decimals = (3.0 - cell.mean_return.abs().log10().floor()).clamp(0.0, 3.0) as usize;
    let margin = cell.confidence_interval.map(|[low, high]| format!(" ± {:.decimals$}", (high - low) / 2.0));
    format!("{:.decimals$}{}{}", cell.mean_return, margin.unwrap_or_default(), notes.collect::<String>())
}

/// The distinct values, in order.
pub(super) fn listed(values: impl Iterator<Item = String>) -> String {
    let mut distinct = Vec::new();
    for value in values {
        if !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    distinct.join(" / ")
}

impl Pair {
    fn verdict(&self, only_pair: bool) -> String {
        let Self { first, second, .. } = self;
        match (&self.ahead, only_pair) {
            (Some(leader), true) => format!("{leader} is ahead"),
            (Some(leader), false) => format!("{leader} is ahead of {}", if leader == first { second } else { first }),
            (None, true) => "within noise".into(),
            (None, false) => format!("{first} and {second} are within noise"),
        }
    }
}

impl Results {
    /// The header and then a row for each task.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let verdict = |text: String| Some(text).filter(|_| !self.pairs.is_empty());
        let algos = self.algos.iter().map(|algo| algo.algo.clone());
        let mut rows =
            vec![["Task".into(), "Steps".into()].into_iter().chain(algos).chain(verdict("Verdict".into())).collect()];
        for task in &self.tasks {
            let steps =
                listed(task.cells.iter().filter_map(|cell| Some(HumanCount(cell.runs.first()?.steps).to_string())));
            let verdicts: Vec<String> = task.pairs.iter().map(|pair| pair.verdict(self.pairs.len() == 1)).collect();
            let returns = task.cells.iter().map(final_return);
            rows.push(
                [task.task.clone(), steps].into_iter().chain(returns).chain(verdict(verdicts.join("; "))).collect(),
            );
        }
        rows
    }

    pub(super) fn caption(&self) -> String {
        let cell = &self.tasks[0].cells[0];
        match cell.runs.len() + cell.failed.len() {
            1 => "The final return of one seed, which cannot tell a difference from noise.".into(),
            seeds => format!("Final returns: the mean of {seeds} seeds ± its 95% interval."),
        }
    }

    /// Over all tasks.
    pub(super) fn findings(&self) -> Vec<String> {
        let means = self
            .algos
            .iter()
            .map(|algo| format!("{} has a normalised interquartile mean of {}.", algo.algo, algo.interquartile_mean));
        let pairs = self.pairs.iter().map(|pair| {
            let Pair { first, second, probability_of_improvement: chance, p_value, .. } = pair;
            let verdict = pair.verdict(false);
            format!("A run of {first} beats one of {second} with probability {chance}. Overall, {verdict} (p = {p_value:.4}).")
        });
        let cells = self.tasks.iter().flat_map(|task| task.cells.iter().map(move |cell| (&task.task, cell)));
        let failures = cells.filter_map(|(task, cell)| {
            let seeds: Vec<String> = cell.failed.iter().map(|run| run.seed.to_string()).collect();
            let algo = &cell.algo;
            let reason = &cell.failed.first()?.reason;
            Some(format!("Runs of {algo} on {task} failed, and score 0 (seeds: {}): {reason}.", seeds.join(", ")))
        });
        failures.chain(means).chain(pairs).collect()
    }
}

/// The table is Markdown.
impl fmt::Display for Results {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = self.rows();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        writeln!(formatter, "{}\n", self.caption())?;
        for row in rows {
            let cells: Vec<String> = row.iter().zip(&widths).map(|(text, &width)| format!("{text:width$}")).collect();
            writeln!(formatter, "| {} |", cells.join(" | "))?;
        }
        write!(formatter, "\n{}", self.findings().join("\n"))
    }
}
