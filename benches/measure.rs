//! Takes the measurements that the Python scripts beside it ask for. Each line of input is a job, and gets a line of
//! JSON.
//!
//!     echo "loop Hopper-v5 device=cpu rollout.envs=128" | cargo bench --bench measure
//!
//! | Job | Gives |
//! |---|---|
//! | `update TASK key=value…` | `seconds` for one minibatch of both networks, and `start_up` |
//! | `loop TASK key=value…` | `seconds` for one environment step of the whole training loop, and `start_up` |
//! | `simulate TASK key=value…` | `seconds` for one step of one environment under random actions, and `start_up` |
//! | `run TASK key=value…` | The seconds of a whole run's `training`, and of the `evaluation` of its folder |
//! | `return TASK key=value…` | The final `return`. Neighbouring jobs of this kind share launches. |
//!
//! Besides the config's keys, `agents=K` trains so many seeds at once, and `timed=S` sets how long to measure.

use std::io::stdin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fdual_learner::{Learner, Simulation, Source, Timing, Workload};
use fdual_train::{Config, SavedRun, Setup, Trainer, Which, final_returns};
use serde_json::{Value, json};

struct Job {
    kind: String,
    config: Config,
    agents: u64,
    timed: Duration,
}

impl Job {
    fn parse(line: &str) -> Result<Self> {
        let mut words = line.split_whitespace();
        let (kind, task) = words.next().zip(words.next()).context("a job has a kind and a task")?;
        let mut agents = 1;
        let mut timed = 1.0;
        let mut changes = Vec::new();
        for word in words {
            match word.split_once('=') {
                Some(("agents", count)) => agents = count.parse()?,
                Some(("timed", seconds)) => timed = seconds.parse()?,
                _ => changes.push(word),
            }
        }
        let config = Config::for_task(task, &changes)?;
        Ok(Self { kind: kind.into(), config, agents, timed: Duration::from_secs_f64(timed) })
    }

    fn run(self) -> Result<Value> {
        let folder = tempfile::tempdir()?;
        let start = Instant::now();
        Trainer::new(self.config, Setup { out: Some(folder.path()), ..Setup::default() })?.run()?;
        let trained = Instant::now();
        SavedRun::open(folder.path())?.evaluate(Which::Last)?;
        Ok(json!({ "training": (trained - start).as_secs_f64(), "evaluation": trained.elapsed().as_secs_f64() }))
    }

    fn measure(mut self) -> Result<Value> {
        let created = Instant::now();
        let env = &mut self.config.env;
        let task = fdual_envs::make_with(&env.name, &mut env.options)?;
        let config = &self.config;
        let settings = config.settings()?;
        let seeds: Vec<u64> = (0..self.agents).map(|index| config.seed + index).collect();
        let source = Source::Task(task.as_ref());
        let workload = Workload::training(source, &settings, seeds.len(), config.iterations(), config.eval.times.0);
        let device = config.device.place(settings.precision, || workload.clone())?.device;
        let learner = || Learner::new(task.as_ref(), &settings, &seeds, &device);

        let mut operations = None;
        let timing = match self.kind.as_str() {
            "simulate" => {
                let mut simulation = Simulation::new(task.as_ref(), settings.envs, &device)?;
                operations = Some(simulation.program().certain_operations());
                Timing::of_simulation(&mut simulation, self.timed)?
            }
            "loop" => Timing::of_training(&mut learner()?, config.learning_rate(0), self.timed)?,
            "update" => Timing::of_update(&mut learner()?, self.timed)?,
            other => bail!("there is no job `{other}`"),
        };
        Ok(json!({
            "seconds": timing.seconds,
            "start_up": (timing.ready - created).as_secs_f64(),
            "estimated_run_seconds": workload.seconds_on(&device),
            "peak_megabytes": peak_megabytes(),
            "operations": operations,
            "device": device.to_string(),
            "sizes": [task.observation_space().size(), task.action_space().size()],
        }))
    }
}

/// The most memory that this process has held so far, where the system tells.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

fn main() -> Result<()> {
    let mut jobs = stdin().lines().map(|line| Job::parse(&line?)).collect::<Result<Vec<_>>>()?.into_iter().peekable();
    while let Some(job) = jobs.next() {
        if job.kind == "return" {
            let alike = std::iter::from_fn(|| jobs.next_if(|job| job.kind == "return"));
            let configs: Vec<Config> = [job].into_iter().chain(alike).map(|job| job.config).collect();
            final_returns(&configs, None)?.into_iter().for_each(|earned| println!("{}", json!({ "return": earned })));
        } else {
            let result = if job.kind == "run" { job.run() } else { job.measure() };
            println!("{}", result.unwrap_or_else(|error| json!({ "error": error.to_string() })));
        }
    }
    Ok(())
}
