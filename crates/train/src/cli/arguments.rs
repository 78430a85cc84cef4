//! The command line.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use super::render::Render;
use super::studies::{Compare, Tune};
use super::tabular::TabularRun;
use crate::Which;
use crate::config::{in_home, key_of};

/// Trains a continuous-control policy with the f-dual actor-critic or PPO.
#[derive(Parser)]
#[command(name = "train", version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub new_run: Option<NewRun>,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Args)]
pub struct NewRun {
    /// A built-in task such as Hopper-v5, or a config file
    #[arg(value_name = "ENV | CONFIG.toml")]
    pub target: PathBuf,
    /// fdual, fdual-q, ppo, msa, a2c or episodic-reps [default: fdual]
    #[arg(long)]
    pub algo: Option<String>,
    /// [default: 1]
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    pub seed: Option<String>,
    /// Train so many seeds at once, from --seed on, in seed-N under the run folder
    #[arg(long, value_name = "K", value_parser = seed_count)]
    pub seeds: Option<u64>,
    /// The run folder, which must be new or empty [default: a new one under runs/]
    #[arg(long, value_name = "DIR", value_parser = path())]
    pub out: Option<PathBuf>,
    /// Start from the last policy of this run
    #[arg(long, value_name = "RUN", value_parser = path())]
    pub init: Option<PathBuf>,
}

/// The flags of every command that starts runs.
#[derive(Args)]
pub struct Changes {
    /// Environment steps to train for, such as 1e6, 1_000_000 or 1M [default: the task's preset]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    steps: Option<String>,
    /// cpu, gpu, gpu:N, or auto for whichever is estimated to finish sooner [default: auto]
    #[arg(long)]
    device: Option<String>,
    /// The task's settings: cpu for small batches, gpu for large ones, or none [default: cpu]
    #[arg(long)]
    preset: Option<String>,
    /// Change a config key, such as rollout.envs=512; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Changes {
    pub fn assignments(&self) -> Vec<String> {
        let flags = assignments([("steps", &self.steps), ("device", &self.device), ("preset", &self.preset)]);
        [self.set.clone(), flags].concat()
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Carry a run on from its last checkpoint, or all runs of --seeds
    Resume {
        run: PathBuf,
        /// A new total, as if it had been planned from the start
        #[arg(long, value_name = "N", allow_hyphen_values = true)]
        steps: Option<String>,
        /// auto, cpu, gpu or gpu:N [default: the run's]
        #[arg(long)]
        device: Option<String>,
    },
    /// Play a run's policy under its mean action, and print the mean return
    Eval {
        #[command(flatten)]
        policy: Policy,
        /// [default: the run's eval.episodes]
        #[arg(long, value_name = "N", allow_hyphen_values = true)]
        episodes: Option<String>,
        /// The seed of the episodes' starts [default: the run's]
        #[arg(long, value_name = "S", allow_hyphen_values = true)]
        seed: Option<String>,
        /// auto, cpu, gpu or gpu:N
        #[arg(long, default_value = "cpu")]
        device: Option<String>,
        /// Change an option of the task, such as env.friction_range=0.5,0.5; may be repeated
        #[arg(long, value_name = "env.KEY=VALUE", value_parser = task_option)]
        set: Vec<String>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Write a run's policy, with its normaliser and action bounds, as one ONNX graph
    Export {
        #[command(flatten)]
        policy: Policy,
        #[arg(long, value_name = "FILE", value_parser = path())]
        onnx: PathBuf,
    },
    /// Draw an episode of a run's policy
    Render(Render),
    /// Train algorithms on tasks over several seeds, and report which is ahead
    Compare(Compare),
    /// Search for a task's settings, and write them as a config
    Tune(Tune),
    /// Run exact policy iteration on a finite MDP
    Tabular(TabularRun),
    /// List the built-in tasks
    Envs,
    /// List the devices that can train
    Devices {
        /// Check each GPU against the CPU, and measure how fast each device simulates and learns
        #[arg(long)]
        check: bool,
    },
}

#[derive(Args)]
pub struct Policy {
    pub run: PathBuf,
    /// Take the policy with the best evaluation, not the last
    #[arg(long)]
    best: bool,
}

impl Policy {
    pub fn which(&self) -> Which {
        if self.best { Which::Best } else { Which::Last }
    }
}

/// A shell leaves the `~` of `--out=~/run` as it is.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| in_home(&path))
}

pub fn seed_count(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|count| (1..=10_000).contains(count)).ok_or("must be from 1 to 10000")
}

pub fn task_option(text: &str) -> Result<String, &'static str> {
    let is_option = key_of(text).strip_prefix("env.").is_some_and(|option| option != "name");
    is_option.then(|| text.into()).ok_or("only the task's options, whose keys start with `env.`, have an effect here")
}

/// The flags that were given, as `key=value`.
pub fn assignments<const N: usize>(flags: [(&str, &Option<String>); N]) -> Vec<String> {
    flags.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_ref()?))).collect()
}
