//! The `train` command.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use fdual_learner::{Device, Gpu};
use fdual_train::{Config, Progress, Trainer};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

/// Trains a continuous-control policy with the f-dual actor-critic or PPO.
#[derive(Parser)]
#[command(name = "train", version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: Option<Run>,
}

#[derive(Subcommand)]
enum Command {
    /// List the built-in tasks
    Envs,
    /// List the devices that can train
    Devices,
}

#[derive(Args)]
struct Run {
    /// A built-in task such as Hopper-v5, or a config file
    #[arg(value_name = "ENV | CONFIG.toml")]
    target: PathBuf,
    /// fdual or ppo [default: fdual]
    #[arg(long)]
    algo: Option<String>,
    /// Environment steps to train for, such as 1e6, 1_000_000 or 1M [default: the task's preset]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    steps: Option<String>,
    /// [default: 1]
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    seed: Option<String>,
    /// auto, cpu, gpu or gpu:N [default: auto]
    #[arg(long)]
    device: Option<String>,
    /// The run folder, which must be new or empty [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Change a config key, such as rollout.envs=512; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn main() -> ExitCode {
    let (started, cli) = (Instant::now(), Cli::parse());
    let result = match (cli.command, cli.run) {
        (Some(Command::Envs), _) => list_envs(),
        (Some(Command::Devices), _) => list_devices(),
        (None, Some(run)) => train(run, started),
        (None, None) => unreachable!("clap requires one or the other"),
    };
    let closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|io: &std::io::Error| io.kind() == std::io::ErrorKind::BrokenPipe)
    };
    match result {
        Err(error) if !closed_pipe(&error) => {
            eprintln!("error: {}", error.to_string().trim_end());
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn list_envs() -> Result<()> {
    writeln!(stdout(), "{:<28}{:>12}{:>9}{:>12}", "task", "observations", "actions", "time limit")?;
    for name in fdual_envs::names() {
        let task = fdual_envs::make(name)?;
        let (observations, actions) = (task.observation_space().size(), task.action_space().size());
        writeln!(stdout(), "{name:<28}{observations:>12}{actions:>9}{:>12}", task.max_episode_steps())?;
    }
    Ok(())
}

fn list_devices() -> Result<()> {
    let auto = Device::auto().id();
    for device in [Device::Cpu].into_iter().chain(Gpu::all().into_iter().map(Device::Gpu)) {
        writeln!(
            stdout(),
            "{:<7}{}{}",
            device.id(),
            device.description(),
            if device.id() == auto { "  (auto)" } else { "" }
        )?;
    }
    Ok(())
}

impl Run {
    fn config(&self) -> Result<Config> {
        let flags = [("algo", &self.algo), ("steps", &self.steps), ("seed", &self.seed), ("device", &self.device)];
        let flags = flags.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_ref()?)));
        let assignments: Vec<String> = self.set.iter().cloned().chain(flags).collect();
        Ok(match self.target.to_str() {
            Some(name) if !is_path(&self.target) => Config::for_task(name, &assignments)?,
            _ => Config::from_file(&self.target, &assignments)?,
        })
    }
}

fn is_path(target: &Path) -> bool {
    target.extension().is_some() || target.components().count() > 1
}

fn train(run: Run, started: Instant) -> Result<()> {
    let config = run.config()?;
    let title = format!("{} with {}, seed {}", config.env.name, config.algo.name(), config.seed);
    let trainer = Trainer::new(config, run.out.as_deref())?.timed_from(started);
    let folder = trainer.folder().to_owned();
    eprintln!("Training {title}, on {}", trainer.device());

    let style = ProgressStyle::with_template("{bar:30.cyan/blue} {percent:>3}%  {msg}  eta {eta}")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let summary = trainer.run(move |progress| show(&bar, progress))?;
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
    Ok(())
}

fn show(bar: &ProgressBar, progress: &Progress) {
    if let Some(eval_return) = progress.eval_return {
        bar.suspend(|| {
            eprintln!("{:>13} steps: evaluation return {eval_return:.1}", HumanCount(progress.steps).to_string())
        });
    }
    let episode_return = progress.episode_return.map_or("-".into(), |mean| format!("{mean:.0}"));
    bar.set_length(progress.total_steps);
    bar.set_position(progress.steps);
    bar.set_message(format!("return {episode_return}  {} steps/s", HumanCount(progress.steps_per_second as u64)));
}
