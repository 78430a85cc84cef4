//! The `train` command, as a function that the binary and the Python package both call.

mod arguments;
mod devices;
mod output;
mod render;
mod studies;
mod tabular;
mod terminal;
mod training;

use std::ffi::OsString;
use std::io::{self, Write, stdout};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;

use self::arguments::{Cli, Command, Policy, assignments};
pub use self::output::{OutputKind, write_output};
use self::terminal::say;
use crate::{Host, SavedRun, confidence_interval, deployment, load_policy};

type MaybeHost = Option<Arc<dyn Host>>;

/// Runs a command line, whose first word is the program, and returns its exit status. Call it once in a process.
pub fn main(arguments: impl IntoIterator<Item = OsString>, host: MaybeHost) -> u8 {
    match dispatch(Instant::now(), Cli::parse_from(arguments), host) {
        Ok(()) => 0,
        Err(error) if error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) => 0,
        Err(error) if error.is::<terminal::Interrupted>() => {
            say(error);
            terminal::Interrupted::STATUS
        }
        Err(error) => {
            say(format_args!("error: {}", error.to_string().trim_end()));
            1
        }
    }
}

fn dispatch(started: Instant, cli: Cli, host: MaybeHost) -> Result<()> {
    let Some(command) = cli.command else {
        return training::begin(&cli.new_run.expect("clap requires a command or a task"), &cli.changes, host, started);
    };
    match command {
        Command::Resume { run, steps, device } => {
            training::resume(&run, &assignments([("steps", &steps), ("device", &device)]), host, started)
        }
        Command::Eval { policy, episodes, seed, device, set, json } => {
            let changes = assignments([("eval.episodes", &episodes), ("seed", &seed), ("device", &device)]);
            evaluate(&SavedRun::open_hosted(&policy.run, &[set, changes].concat(), host)?, &policy, json)
        }
        Command::Export { policy, onnx } => {
            let graph = load_policy(&policy.run, policy.which())?.to_onnx_with(&deployment(&policy.run)?);
            write_output(&onnx, OutputKind::Onnx, &graph)?;
            Ok(writeln!(stdout(), "Saved {}", onnx.display())?)
        }
        Command::Render(flags) => render::render(flags, host),
        Command::Compare(flags) => studies::compare(flags, host),
        Command::Tune(flags) => studies::tune(flags, host),
        Command::Tabular(run) => tabular::run(&run),
        Command::Envs => list_envs(),
        Command::Devices { check: false } => devices::list(),
        Command::Devices { check: true } => devices::check(),
    }
}

fn evaluate(run: &SavedRun, policy: &Policy, json: bool) -> Result<()> {
    let evaluation = run.evaluate(policy.which())?;
    let mean_return = evaluation.mean_return();
    let mean_length = evaluation.mean_length();
    let episodes = evaluation.returns.len();
    let interval = confidence_interval(&evaluation.returns.iter().map(|&value| value.into()).collect::<Vec<_>>());
    if json {
        let mut report = serde_json::json!({
            "env": run.config.env.name,
            "episodes": episodes,
            "mean_return": mean_return,
            "confidence_interval": interval,
            "mean_length": mean_length,
            "diverged_episodes": evaluation.blow_ups.blown,
        });
        evaluation.measured.iter().for_each(|measured| report[measured.measure.name] = measured.value.into());
        writeln!(stdout(), "{report}")?;
    } else {
        let interval =
            interval.map(|[low, high]| format!(" (95% confidence: {low:.2} to {high:.2})")).unwrap_or_default();
        writeln!(
            stdout(),
            "Mean return {mean_return:.2}{interval} over {episodes} episodes of {mean_length:.1} steps on average"
        )?;
        training::print_measures(&evaluation.measured)?;
        if evaluation.blow_ups.blown > 0 {
            writeln!(stdout(), "{}", evaluation.blow_ups)?;
        }
    }
    Ok(())
}

fn list_envs() -> Result<()> {
    writeln!(stdout(), "{:<28}{:>12}{:>9}{:>12}", "task", "observations", "actions", "time limit")?;
    for name in fdual_envs::names() {
        let task = fdual_envs::make(name)?;
        let observations = task.observation_space().size();
        let actions = task.action_space().size();
        writeln!(stdout(), "{name:<28}{observations:>12}{actions:>9}{:>12}", task.max_episode_steps())?;
    }
    for name in fdual_envs::names_needing_a_file() {
        writeln!(stdout(), "{name:<28}  for the robot of env.xml_file")?;
    }
    Ok(())
}
