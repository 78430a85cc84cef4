//! Takes the measurements that the Python scripts beside it ask for. Each line of input is a job, and gets a line of JSON.
//!
//!     echo "loop Hopper-v5 device=cpu rollout.envs=128" | cargo bench --bench measure
//!
//! | Job | Gives |
//! |---|---|
//! | `update TASK key=value…` | `seconds` for one minibatch of both networks, and `start_up` |
//! | `loop TASK key=value…` | `seconds` for one environment step of the whole training loop, and `start_up` |
//! | `simulate TASK key=value…` | `seconds` for one step of one environment under random actions, and `start_up` |
//! | `return TASK key=value…` | The final `return`. Neighbouring jobs of this kind share launches. |
//!
//! Besides the config's keys, `agents=K` trains so many seeds at once, and `timed=S` sets how long to measure.

use std::io::stdin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fdual_learner::{Learner, Simulation};
use fdual_train::{Config, final_returns};
use serde_json::{Value, json};

/// Figures are the median of so many equal stretches of time.
const STRETCHES: u32 = 5;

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
        let (mut agents, mut timed, mut changes) = (1, 1.0, Vec::new());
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

    /// `work` does something so many times and waits for it, and each time counts for `units`. The first stretch is not
    /// timed: robots fall or learn to move in it, and then meet the floor as often as they will.
    fn time(&self, created: Instant, units: u64, mut work: impl FnMut(u32) -> Result<()>) -> Result<Value> {
        work(1)?;
        let (start_up, stretch) = (created.elapsed().as_secs_f64(), self.timed / STRETCHES);
        let (warming, mut times) = (Instant::now(), 0);
        while warming.elapsed() < stretch {
            work(1)?;
            times += 1;
        }
        let mut seconds = Vec::new();
        for _ in 0..STRETCHES {
            let start = Instant::now();
            work(times)?;
            seconds.push(start.elapsed().as_secs_f64() / (u64::from(times) * units) as f64);
        }
        seconds.sort_by(f64::total_cmp);
        Ok(json!({ "seconds": seconds[seconds.len() / 2], "start_up": start_up, "peak_megabytes": peak_megabytes() }))
    }

    fn measure(mut self) -> Result<Value> {
        let (created, env) = (Instant::now(), &mut self.config.env);
        let (task, config) = (fdual_envs::make_with(&env.name, &mut env.options)?, &self.config);
        let (settings, device) = (config.settings()?, config.device.open()?);
        let seeds: Vec<u64> = (0..self.agents).map(|index| config.seed + index).collect();
        let (learner, rate) = (|| Learner::new(task.as_ref(), &settings, &seeds, &device), config.learning_rate(0));
        let repeat = |learner: &mut Learner, times, step: &dyn Fn(&mut Learner)| {
            (0..times).for_each(|_| step(learner));
            Ok(learner.metrics().wait().map(drop)?)
        };
        let mut result = match self.kind.as_str() {
            "simulate" => {
                let mut simulation = Simulation::new(task.as_ref(), settings.envs, &device)?;
                let steps = (settings.envs * Simulation::STEPS) as u64;
                let mut result = self.time(created, steps, |times| Ok(simulation.run(times as usize).map(drop)?))?;
                result["operations"] = json!(simulation.certain_operations());
                Ok(result)
            }
            "loop" => {
                let mut learner = learner()?;
                let steps = config.batch() * self.agents;
                self.time(created, steps, |times| repeat(&mut learner, times, &|learner| learner.iterate(rate)))
            }
            // The rate is tiny because thousands of epochs on one batch would otherwise blow up.
            "update" => {
                let mut learner = learner()?;
                learner.iterate(rate);
                let updates = (settings.epochs * settings.minibatches) as u64;
                self.time(created, updates, |times| repeat(&mut learner, times, &|learner| learner.fit(1e-7)))
            }
            other => bail!("there is no job `{other}`"),
        }?;
        result["device"] = device.to_string().into();
        result["sizes"] = json!([task.observation_space().size(), task.action_space().size()]);
        Ok(result)
    }
}

/// Of this process so far, where the system tells.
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
            println!("{}", job.measure().unwrap_or_else(|error| json!({ "error": error.to_string() })));
        }
    }
    Ok(())
}
