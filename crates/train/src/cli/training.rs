//! `train ENV` and `train resume`, for one run or for several seeds.

use std::io::{Write, stdout};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use fdual_envs::Measure;
use fdual_learner::Measured;
use indicatif::HumanCount;

use super::MaybeHost;
use super::arguments::{Changes, NewRun, assignments};
use super::terminal::{Interrupted, Terminal};
use crate::{Config, Grid, GridEvent, SavedRun, Setup, TrainError, Trainer, confidence_interval};

pub fn begin(run: &NewRun, flags: &Changes, host: MaybeHost, started: Instant) -> Result<()> {
    let terminal = Terminal::open(true)?;
    let mut changes = Config::inherited(run.init.as_deref())?;
    changes.extend(flags.assignments().into_iter().chain(assignments([("algo", &run.algo), ("seed", &run.seed)])));
    changes.extend(run.init.iter().map(|run| format!("init={}", toml::Value::from(run.display().to_string()))));
    let config = Config::for_target(&run.target, &changes, host.as_deref())?;
    let Some(seeds) = run.seeds else {
        let setup = Setup { out: run.out.as_deref(), host: host.as_deref(), ..Setup::default() };
        return train_one(Trainer::new(config, setup)?.timed_from(started), terminal);
    };
    let mut grid = Grid { host, ..Grid::default() };
    let parent = Grid::new_parent(run.out.as_deref(), &config)?;
    grid.add_seeds(&config, seeds, &parent);
    train_seeds(&grid, &parent, terminal, started)
}

pub fn resume(folder: &Path, changes: &[String], host: MaybeHost, started: Instant) -> Result<()> {
    let terminal = Terminal::open(true)?;
    match SavedRun::open_hosted(folder, changes, host.clone()) {
        Err(TrainError::NotARun(_)) => train_seeds(&Grid::of_seeds(folder, changes, host)?, folder, terminal, started),
        run => train_one(Trainer::resume(run?)?.timed_from(started), terminal),
    }
}

fn interrupted(folder: &Path) -> Interrupted {
    Interrupted(format!("train resume {folder:?}"))
}

fn in_brackets(note: Option<String>) -> String {
    note.map(|note| format!(" ({note})")).unwrap_or_default()
}

/// Prints an evaluation's measures as one line, if it has any.
pub fn print_measures(measured: &[Measured]) -> Result<()> {
    if !measured.is_empty() {
        writeln!(stdout(), "Mean {}", measured.iter().map(Measured::to_string).collect::<Vec<_>>().join(", "))?;
    }
    Ok(())
}

fn train_one(trainer: Trainer, mut terminal: Terminal) -> Result<()> {
    let folder = trainer.folder().to_owned();
    let measures = trainer.config().env.briefing.measures.clone();
    let starting = GridEvent::Starting {
        configs: &[trainer.config()],
        progress: trainer.progress(),
        placement: trainer.placement(),
    };
    // A signal that has come already stops the run after its first iteration.
    let _ = terminal.show(starting);
    let ended = trainer.run_with(move |progress| terminal.show(GridEvent::Advanced(&[*progress])))?;
    let summary = ended.ok_or_else(|| interrupted(&folder))?;
    writeln!(
        stdout(),
        "Return {:.1} over {} episodes{}, after {} steps in {:.1} s ({} steps/s)",
        summary.eval_return,
        summary.eval_episodes,
        in_brackets(summary.blow_up_note()),
        HumanCount(summary.steps),
        summary.seconds,
        HumanCount(summary.steps_per_second as u64),
    )?;
    let measured = |measure: Measure| Some(Measured { measure, value: *summary.eval_measures.get(measure.name)? });
    print_measures(&measures.into_iter().filter_map(measured).collect::<Vec<_>>())?;
    Ok(writeln!(stdout(), "Saved in {}", folder.display())?)
}

fn train_seeds(grid: &Grid, parent: &Path, mut terminal: Terminal, started: Instant) -> Result<()> {
    let outcomes = grid.run_each(move |event| terminal.show(event))?.ok_or_else(|| interrupted(parent))?;
    for ((config, _), outcome) in grid.runs.iter().zip(&outcomes) {
        let result = match outcome {
            Ok(summary) => format!("return {:.1}{}", summary.eval_return, in_brackets(summary.blow_up_note())),
            Err(error) => format!("failed: {error}"),
        };
        writeln!(stdout(), "Seed {}: {result}", config.seed)?;
    }
    let summaries: Vec<_> = outcomes.into_iter().flatten().collect();
    let failed = grid.runs.len() - summaries.len();
    ensure!(failed == 0, "{failed} of {} seeds failed, so there is no mean; see {}", grid.runs.len(), parent.display());
    let returns: Vec<f64> = summaries.iter().map(|summary| summary.eval_return).collect();
    let interval = confidence_interval(&returns).map(|[low, high]| format!(" (95% confidence: {low:.1} to {high:.1})"));
    Ok(writeln!(
        stdout(),
        "Mean return {:.1}{} after {} steps each, in {:.1} s\nSaved in {}",
        returns.iter().sum::<f64>() / returns.len() as f64,
        interval.unwrap_or_default(),
        HumanCount(summaries[0].steps),
        started.elapsed().as_secs_f64(),
        parent.display(),
    )?)
}
