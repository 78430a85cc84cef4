//! Training in a terminal: the progress bar, and stopping on a signal.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Algo, GridEvent, Preset, Progress};

static STOP: AtomicBool = AtomicBool::new(false);

/// Holds how to carry on.
#[derive(Debug, thiserror::Error)]
#[error("Stopped at a checkpoint. To carry on: {0}")]
pub struct Interrupted(pub String);

impl Interrupted {
    /// What shells report for a program that SIGINT ended.
    pub const STATUS: u8 = 130;
}

/// Prints a line of progress. Nobody may be reading them any more, which is no reason to stop.
pub fn say(line: impl Display) {
    writeln!(stderr(), "{line}").ok();
}

/// Runs `install`, which takes SIGHUP too, but leaves that signal ignored where `nohup` has made it so.
#[cfg(unix)]
fn sparing_nohup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: ignoring a signal runs no code.
    let ignore = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore() == libc::SIG_IGN;
    let installed = install();
    if was_ignored {
        ignore();
    }
    installed
}

#[cfg(not(unix))]
fn sparing_nohup<T>(install: impl FnOnce() -> T) -> T {
    install()
}

pub struct Terminal {
    bar: ProgressBar,
    /// Whether each evaluation gets a line.
    verbose: bool,
}

impl Terminal {
    /// Takes over the terminal. From then on, a first signal stops training at a checkpoint, and a second stops it at
    /// once.
    pub fn open(verbose: bool) -> Result<Self> {
        let on_signal = || {
            if STOP.swap(true, Ordering::Relaxed) {
                std::process::exit(Interrupted::STATUS.into())
            }
        };
        sparing_nohup(|| ctrlc::set_handler(on_signal))?;
        Ok(Self { bar: ProgressBar::hidden(), verbose })
    }

    pub fn show(&mut self, event: GridEvent) -> ControlFlow<()> {
        match event {
            GridEvent::Starting { configs, progress, placement } => {
                self.bar.finish_and_clear();
                let first = configs[0];
                let last = configs[configs.len() - 1];
                let seeds = if configs.len() > 1 {
                    format!("seeds {} to {}", first.seed, last.seed)
                } else {
                    format!("seed {}", first.seed)
                };
                let title = format!("{} with {}, {seeds}", first.env.name, first.algo.name());
                let has_networks = first.algo != Algo::EpisodicReps;
                let hint = match placement.gpu_is_idle && has_networks && first.preset != Preset::Gpu {
                    true => "; `--preset gpu` has the large batches that a GPU needs",
                    false => "",
                };
                match progress.steps {
                    0 => say(format_args!("Training {title}, on {placement}{hint}")),
                    steps if steps == progress.total_steps => say("This run has finished; `--steps` extends it"),
                    steps => say(format_args!("Resuming {title}, from {} steps, on {placement}", HumanCount(steps))),
                }
                first.env.briefing.choices.iter().filter(|_| self.verbose).for_each(say);
                let style = ProgressStyle::with_template("{bar:30.cyan/blue} {percent:>3}%  {msg}  eta {eta}");
                self.bar = ProgressBar::new(progress.total_steps)
                    .with_position(progress.steps)
                    .with_style(style.expect("the template is sound"))
                    .with_finish(ProgressFinish::AndClear);
            }
            GridEvent::Advanced(runs) => self.advance(runs),
        }
        if STOP.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Returns are means over the runs, and the speed is their sum.
    fn advance(&self, runs: &[Progress]) {
        let mean = |field: fn(&Progress) -> Option<f64>| {
            Some(runs.iter().map(field).sum::<Option<f64>>()? / runs.len() as f64)
        };
        if let Some(eval_return) = mean(|run| run.eval_return).filter(|_| self.verbose) {
            let steps = HumanCount(runs[0].steps).to_string();
            self.bar.suspend(|| say(format_args!("{steps:>13} steps: evaluation return {eval_return:.1}")));
        }
        let episode_return = mean(|run| run.episode_return).map_or("-".into(), |mean| format!("{mean:.0}"));
        let speed = HumanCount((runs[0].steps_per_second * runs.len() as f64) as u64);
        self.bar.set_position(runs[0].steps);
        self.bar.set_message(format!("return {episode_return}  {speed} steps/s"));
    }
}
