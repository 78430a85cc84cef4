//! `train compare` and `train tune`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::MaybeHost;
use super::arguments::{Changes, assignments, path, seed_count};
use super::terminal::{Interrupted, Terminal, say};
use crate::{Comparison, Tuning};

#[derive(Args)]
pub struct Compare {
    /// Tasks or config files. ENV@10M gives one its own number of steps
    #[arg(value_name = "ENV", required = true)]
    tasks: Vec<String>,
    /// Algorithms or config files
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "fdual,ppo")]
    algos: Vec<String>,
    #[arg(long, value_name = "K", default_value_t = 10, value_parser = seed_count)]
    seeds: u64,
    /// The first seed [default: 1]
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    seed: Option<String>,
    /// A new or empty folder, or that of an earlier comparison
    #[arg(long, value_name = "DIR", value_parser = path())]
    out: PathBuf,
    #[command(flatten)]
    changes: Changes,
}

#[derive(Args)]
pub struct Tune {
    /// The task, or a config file to start from
    #[arg(value_name = "ENV | CONFIG.toml")]
    target: PathBuf,
    /// fdual, fdual-q, ppo, msa, a2c or episodic-reps [default: fdual]
    #[arg(long)]
    algo: Option<String>,
    /// Runs of the search, each with a seed of its own
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = seed_count)]
    trials: u64,
    /// Further seeds, on which the result must beat the start
    #[arg(long, value_name = "K", default_value_t = 8, value_parser = seed_count)]
    seeds: u64,
    /// The first trial's seed. Seeds below it stay fit for reports
    #[arg(long, value_name = "S", default_value_t = 101)]
    seed: u64,
    /// The keys to search and their ranges [default: as in configs/search.toml]
    #[arg(long, value_name = "FILE", value_parser = path())]
    space: Option<PathBuf>,
    /// A new or empty folder, or that of the same search [default: a new one under runs/]
    #[arg(long, value_name = "DIR", value_parser = path())]
    out: Option<PathBuf>,
    #[command(flatten)]
    changes: Changes,
}

pub fn compare(Compare { tasks, algos, seeds, seed, out, changes }: Compare, host: MaybeHost) -> Result<()> {
    let assignments = [changes.assignments(), assignments([("seed", &seed)])].concat();
    let algos = algos.iter().map(|entry| entry.trim().to_owned()).filter(|entry| !entry.is_empty()).collect();
    let comparison = Comparison { tasks, algos, seeds, assignments, out, host };
    let mut terminal = Terminal::open(false)?;
    let results = comparison.run(move |event| terminal.show(event))?;
    let results = results.ok_or_else(|| Interrupted("give the same command again".into()))?;
    writeln!(stdout(), "{results}\n\nSaved in {}", comparison.out.join("report.html").display())?;
    ensure!(!results.all_failed(), "every run failed");
    Ok(())
}

pub fn tune(Tune { target, algo, trials, seeds, seed, space, out, changes }: Tune, host: MaybeHost) -> Result<()> {
    let assignments = [changes.assignments(), assignments([("algo", &algo)])].concat();
    let trials = trials as usize;
    let check_seeds = seeds as usize;
    let tuning = Tuning { target, assignments, space, trials, first_seed: seed, check_seeds, out, host };
    let mut done = 0;
    let words = |earned: Option<f64>| earned.map_or("none".into(), |earned| format!("{earned:.1}"));
    let tuned = tuning.run(|returns| {
        let mut sorted = returns.to_vec();
        sorted.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        done += sorted.len();
        let [median, best] = [sorted.len() / 2, sorted.len() - 1].map(|index| words(sorted[index]));
        say(format_args!("{done} of {trials} trials: median return {median}, best {best}"));
    })?;
    let kept =
        if tuned.found_return > tuned.start_return { "what was found" } else { "the start, which was no worse," };
    Ok(writeln!(
        stdout(),
        "Found {}\nMean return on {seeds} further seeds: {}, against {} at the start\nSaved {kept} in {}",
        tuned.found.join(" "),
        words(tuned.found_return),
        words(tuned.start_return),
        tuned.file.display(),
    )?)
}
