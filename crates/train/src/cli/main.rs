//! The `train` command.

mod arguments;
mod tabular;
mod training;

use std::io::{self, Write, stdout};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use fdual_learner::{Device, Gpu};
use fdual_model::replace_file;
use fdual_train::{SavedRun, Trainer, confidence_interval, load_policy};

use crate::arguments::{Cli, Command, Policy, assignments};

fn main() -> ExitCode {
    let (started, cli) = (Instant::now(), Cli::parse());
    match dispatch(cli, started) {
        Ok(code) => code,
        Err(error) if error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", error.to_string().trim_end());
            ExitCode::FAILURE
        }
    }
}

fn dispatch(cli: Cli, started: Instant) -> Result<ExitCode> {
    let Some(command) = cli.command else {
        let new_run = cli.new_run.expect("clap requires a command or a task");
        return training::supervise(|| training::begin(&new_run), started);
    };
    match command {
        Command::Resume { run, steps, device } => {
            let changes = assignments([("steps", &steps), ("device", &device)]);
            return training::supervise(|| Trainer::resume(SavedRun::open_with(&run, &changes, None)?), started);
        }
        Command::Eval { policy, episodes, seed, device, json } => {
            evaluate(
                &policy,
                &assignments([("eval.episodes", &episodes), ("seed", &seed), ("device", &device)]),
                json,
            )?;
        }
        Command::Export { policy, onnx } => {
            write_output(&onnx, &load_policy(&policy.run, policy.which())?.to_onnx())?;
            writeln!(stdout(), "Saved {}", onnx.display())?;
        }
        Command::Render { policy, gif, seed, seconds } => {
            let (scenes, earned) = SavedRun::open_with(&policy.run, &assignments([("seed", &seed)]), None)?
                .play(policy.which(), seconds)?;
            write_output(&gif, &fdual_render::gif(&scenes))?;
            writeln!(stdout(), "Saved {}: {} steps with a return of {earned:.1}", gif.display(), scenes.len())?;
        }
        Command::Tabular(run) => tabular::run(&run)?,
        Command::Envs => list_envs()?,
        Command::Devices => list_devices()?,
    }
    Ok(ExitCode::SUCCESS)
}

/// An earlier export or picture is replaced, but a slip of the shell's completion must not cost a file of a run.
fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    let precious = path
        .extension()
        .is_some_and(|extension| ["safetensors", "toml", "json", "xml"].iter().any(|kind| extension == *kind));
    ensure!(
        !(precious && path.exists()),
        "{} exists and is not an earlier output; choose another name",
        path.display()
    );
    Ok(replace_file(path, bytes)?)
}

fn evaluate(policy: &Policy, changes: &[String], json: bool) -> Result<()> {
    let run = SavedRun::open_with(&policy.run, changes, None)?;
    let evaluation = run.evaluate(policy.which())?;
    let (mean_return, mean_length, episodes) =
        (evaluation.mean_return(), evaluation.mean_length(), evaluation.returns.len());
    let interval = confidence_interval(&evaluation.returns.iter().map(|&value| value.into()).collect::<Vec<_>>());
    if json {
        let report = serde_json::json!({
            "env": run.config.env.name,
            "episodes": episodes,
            "mean_return": mean_return,
            "confidence_interval": interval,
            "mean_length": mean_length,
        });
        writeln!(stdout(), "{report}")?;
    } else {
        let interval =
            interval.map(|[low, high]| format!(" (95% confidence: {low:.2} to {high:.2})")).unwrap_or_default();
        writeln!(
            stdout(),
            "Mean return {mean_return:.2}{interval} over {episodes} episodes of {mean_length:.1} steps on average"
        )?;
    }
    Ok(())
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
