//! Several algorithms on several tasks, each over the same seeds, and what the runs show.

mod chart;
mod curve;
mod report;
mod results;
mod scores;
mod table;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fdual_model::replace_file;

pub use self::results::Results;
use self::results::{Cell, FailedRun, TaskResult};
use crate::config::{Config, ConfigError, Count, check_heeded, is_path};
use crate::error::{TrainError, writing};
use crate::folder::{self, RunFolder, safe_name};
use crate::grid::{Grid, GridEvent};
use crate::host::Host;
use crate::start;

/// Tells a comparison's folder from one whose files are someone else's.
const MARK: &str = ".comparison";

/// A study of several algorithms on several tasks and seeds. Its runs are in `out/TASK/ALGO/seed-N`. Finished ones are
/// skipped, and the others carried on.
pub struct Comparison {
    /// Names or config files. `@STEPS` after one overrides the assignments' steps.
    pub tasks: Vec<String>,
    /// Names or config files. A file that names another task is taken without that task and its options.
    pub algos: Vec<String>,
    pub seeds: u64,
    /// They apply to every run. `seed` is the first seed, as it is in a config file.
    pub assignments: Vec<String>,
    pub out: PathBuf,
    pub host: Option<Arc<dyn Host>>,
}

/// An entry's name in tables and folders. It cannot start a spreadsheet's formula.
fn label(entry: &str) -> String {
    let path = Path::new(entry);
    let name = match path.file_name() {
        Some(name) if name == folder::CONFIG => path.parent().and_then(Path::file_name).or(path.file_stem()),
        _ if path.is_file() => path.file_stem(),
        _ => Some(path.as_os_str()),
    };
    let parts: Vec<String> = name.unwrap_or_default().to_string_lossy().split('.').map(safe_name).collect();
    let name = parts.join(".");
    let trimmed = name.trim_start_matches(['-', '.']).trim_end_matches('.');
    if trimmed.is_empty() { "unnamed" } else { trimmed }.into()
}

/// The folder of an entry with this label. A stored comparison may have dashes for the label's dots.
fn entry_folder(parent: &Path, label: &str, labels: &[String]) -> PathBuf {
    let dashed = safe_name(label);
    let is_stored = !labels.contains(&dashed) && parent.join(&dashed).exists() && !parent.join(label).exists();
    parent.join(if is_stored { &dashed } else { label })
}

/// Some file systems ignore case.
fn labels<'a>(entries: impl Iterator<Item = &'a str>, key: &str) -> Result<Vec<String>, ConfigError> {
    let labels: Vec<String> = entries.map(label).collect();
    let repeats = |index: &usize| labels[..*index].iter().any(|other| other.eq_ignore_ascii_case(&labels[*index]));
    let reason = match (0..labels.len()).find(repeats) {
        Some(index) => format!("two entries are both named `{}`", labels[index]),
        None if labels.is_empty() => "there must be at least one".into(),
        None => return Ok(labels),
    };
    Err(ConfigError::Value { key: key.into(), reason })
}

fn split_steps(entry: &str) -> (&str, Option<String>) {
    let split = entry.rsplit_once('@').filter(|(_, steps)| Count::try_from(toml::Value::from(*steps)).is_ok());
    split.map_or((entry, None), |(task, steps)| (task, Some(format!("steps={steps}"))))
}

impl Comparison {
    /// Returns nothing if `observe` broke, as [`Grid::run`] does. Nothing is written unless every entry is sound.
    pub fn run(&self, mut observe: impl FnMut(GridEvent) -> ControlFlow<()>) -> Result<Option<Results>, TrainError> {
        let tasks = labels(self.tasks.iter().map(|entry| split_steps(entry).0), "tasks")?;
        let algos = labels(self.algos.iter().map(String::as_str), "algos")?;
        let mut grids = Vec::new();
        for (entry, task) in self.tasks.iter().zip(&tasks) {
            let task_folder = entry_folder(&self.out, task, &tasks);
            let folders = algos.iter().map(|algo| entry_folder(&task_folder, algo, &algos));
            let row = self.algos.iter().zip(folders).map(|(algo, folder)| self.grid(entry, algo, &folder));
            grids.push(row.collect::<Result<Vec<_>, _>>()?);
        }
        let configs: Vec<&Config> = grids.iter().flatten().map(|grid| &grid.runs[0].0).collect();
        check_heeded(&configs, &self.assignments)?;
        if !self.out.join(MARK).exists() {
            RunFolder::vacant(Some(&self.out), "", "")?;
            std::fs::create_dir_all(&self.out)
                .and_then(|()| std::fs::write(self.out.join(MARK), ""))
                .map_err(writing(&self.out))?;
        }
        let _lock = RunFolder::lock(&self.out)?;

        let mut results = Vec::new();
        for (task, row) in tasks.into_iter().zip(grids) {
            let mut cells = Vec::new();
            // Each cell trains apart, so that its seconds are its own.
            for (algo, grid) in algos.iter().zip(row) {
                let Some(outcomes) = grid.run_each(&mut observe)? else { return Ok(None) };
                let mut cell = Cell { algo: algo.clone(), config: grid.runs[0].0.to_toml(), ..Cell::default() };
                let mut finished = Vec::new();
                for ((config, path), outcome) in grid.runs.into_iter().zip(outcomes) {
                    match outcome {
                        Ok(summary) => {
                            cell.runs.push(summary);
                            finished.push(path);
                        }
                        Err(error) => cell.failed.push(FailedRun { seed: config.seed, reason: error.to_string() }),
                    }
                }
                cell.curve = curve::read(&finished)?;
                cells.push(cell);
            }
            results.push(TaskResult::new(task, cells));
        }
        let results = Results::new(results);
        let json = serde_json::to_string_pretty(&results).expect("results are plain data") + "\n";
        replace_file(&self.out.join("results.json"), json.as_bytes())?;
        replace_file(&self.out.join("results.csv"), &results.to_csv())?;
        replace_file(&self.out.join("report.html"), results.to_html().as_bytes())?;
        Ok(Some(results))
    }

    fn grid(&self, task: &str, algo: &str, folder: &Path) -> Result<Grid, TrainError> {
        let (task, steps) = split_steps(task);
        let file = Some(Path::new(algo)).filter(|path| is_path(path));
        let choice = file.is_none().then(|| format!("algo={algo}"));
        let changes: Vec<String> = self.assignments.iter().cloned().chain(choice).chain(steps).collect();
        let mut config = Config::for_entry(Path::new(task), file, &changes, self.host.as_deref())?;
        start::check(&mut config, self.host.as_deref())?;
        let mut grid = Grid { host: self.host.clone(), ..Grid::default() };
        grid.add_seeds(&config, self.seeds.max(1), folder);
        for (config, path) in grid.runs.iter().filter(|(_, path)| path.join(folder::CONFIG).exists()) {
            if let Some(key) = folder::changed_key(path, config)? {
                return Err(TrainError::OtherRun { path: path.clone(), key });
            }
        }
        Ok(grid)
    }
}
