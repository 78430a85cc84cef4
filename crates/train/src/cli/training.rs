//! Training in a terminal: the progress bar, and stopping on a signal.

use std::io::{Write, stdout};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use fdual_train::{Config, Progress, Setup, TrainError, Trainer, Which, load_policy};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::arguments::{NewRun, assignments};

/// What shells report for a program that SIGINT ended.
const INTERRUPTED: u8 = 130;

static STOP: AtomicBool = AtomicBool::new(false);

pub fn begin(run: &NewRun) -> Result<Trainer, TrainError> {
    let mut changes = Vec::new();
    if let Some(source) = &run.init {
        let widths = load_policy(source, Which::Last)?.policy.mean.widths();
        changes.push(format!("model.hidden={:?}", &widths[1..widths.len() - 1]));
    }
    changes.extend(run.set.iter().cloned());
    changes.extend(assignments([
        ("algo", &run.algo),
        ("steps", &run.steps),
        ("seed", &run.seed),
        ("device", &run.device),
    ]));
    let is_path = run.target.extension().is_some() || run.target.components().count() > 1;
    let config = match run.target.to_str() {
        Some(name) if !is_path => Config::for_task(name, &changes)?,
        _ => Config::from_file(&run.target, &changes)?,
    };
    Trainer::new(config, Setup { out: run.out.as_deref(), init: run.init.as_deref(), task: None })
}

/// A first signal stops the run at a checkpoint, and a second stops it at once.
pub fn supervise(prepare: impl FnOnce() -> Result<Trainer, TrainError>, started: Instant) -> Result<ExitCode> {
    let already_stopping = || STOP.swap(true, Ordering::Relaxed);
    ctrlc::set_handler(move || {
        if already_stopping() {
            std::process::exit(INTERRUPTED.into())
        }
    })?;
    let trainer = prepare()?.timed_from(started);
    let (config, progress, folder) = (trainer.config(), *trainer.progress(), trainer.folder().to_owned());
    let title =
        format!("{} with {}, seed {}, on {}", config.env.name, config.algo.name(), config.seed, trainer.device());
    match progress.steps {
        0 => eprintln!("Training {title}"),
        steps if steps == progress.total_steps => eprintln!("This run has finished; `--steps` extends it"),
        steps => eprintln!("Resuming {title}, from {} steps", HumanCount(steps)),
    }

    let style = ProgressStyle::with_template("{bar:30.cyan/blue} {percent:>3}%  {msg}  eta {eta}")?;
    let bar = ProgressBar::new(progress.total_steps)
        .with_position(progress.steps)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let ended = trainer.run_with(move |progress| {
        show(&bar, progress);
        if STOP.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let Some(summary) = ended else {
        eprintln!("Stopped at a checkpoint. To carry on: train resume {folder:?}");
        return Ok(INTERRUPTED.into());
    };
    writeln!(
        stdout(),
        "Return {:.1} over {} episodes, after {} steps in {:.1} s ({} steps/s)\nSaved in {}",
        summary.eval_return,
        summary.eval_episodes,
        HumanCount(summary.steps),
        summary.seconds,
        HumanCount(summary.steps_per_second as u64),
        folder.display(),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn show(bar: &ProgressBar, progress: &Progress) {
    if let Some(eval_return) = progress.eval_return {
        bar.suspend(|| {
            eprintln!("{:>13} steps: evaluation return {eval_return:.1}", HumanCount(progress.steps).to_string())
        });
    }
    let episode_return = progress.episode_return.map_or("-".into(), |mean| format!("{mean:.0}"));
    bar.set_position(progress.steps);
    bar.set_message(format!("return {episode_return}  {} steps/s", HumanCount(progress.steps_per_second as u64)));
}
