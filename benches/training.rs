//! The speed of the whole training loop, on the CPU and on each hardware GPU, and what a run folder adds to it.
//!
//!     cargo bench --bench training

use std::time::{Duration, Instant};

use anyhow::Result;
use fdual_learner::{Algorithm, Device, Gpu, Learner, Settings};
use fdual_train::{Config, Setup, Trainer};

const WARM_UP: usize = 50;
const TIMED: Duration = Duration::from_secs(3);

/// It learns as it goes, since a robot that has learnt to move meets the floor more often than one that falls at once.
fn steps_per_second(task: &str, settings: &Settings, device: &Device) -> Result<f64> {
    let mut learner = Learner::new(fdual_envs::make(task)?.as_ref(), settings, &[1], device)?;
    let mut iterate = |times| {
        (0..times).for_each(|_| learner.iterate(1e-3));
        learner.metrics().wait().map(|_| learner.steps())
    };
    let (before, start) = (iterate(WARM_UP)?, Instant::now());
    loop {
        let steps = iterate(10)? - before;
        if start.elapsed() > TIMED {
            return Ok(steps as f64 / start.elapsed().as_secs_f64());
        }
    }
}

/// The same run of Hopper's preset, bare and then with its logging and checkpoints. Each is the fastest of several.
fn seconds_without_and_with_a_folder() -> Result<[f64; 2]> {
    let config = Config::for_task("Hopper-v5", &["device=cpu", "eval.times=1", "eval.episodes=1"])?;
    let mut fastest = [f64::INFINITY; 2];
    for _ in 0..10 {
        let (folder, start) = (tempfile::tempdir()?, Instant::now());
        let mut learner =
            Learner::new(fdual_envs::make("Hopper-v5")?.as_ref(), &config.settings()?, &[config.seed], &Device::Cpu)?;
        (0..config.iterations()).for_each(|iteration| learner.iterate(config.learning_rate(iteration)));
        learner.evaluate()?;
        let bare = start.elapsed();
        Trainer::new(config.clone(), Setup { out: Some(folder.path()), ..Setup::default() })?.run()?;
        fastest = [fastest[0].min(bare.as_secs_f64()), fastest[1].min((start.elapsed() - bare).as_secs_f64())];
    }
    Ok(fastest)
}

/// In MB, where the system tells.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

fn main() -> Result<()> {
    let gpus = std::iter::once_with(Gpu::all).flatten().filter(|gpu| !gpu.is_software());
    let large = Settings { envs: 8192, steps: 32, ..Settings::default() };
    let mut rows = 0;
    println!("| Device | Batch | Algorithm | Hopper steps/s | Peak memory so far |\n|---|---|---|---|---|");
    for (device, settings) in
        [(Device::Cpu, Settings::default())].into_iter().chain(gpus.map(|gpu| (Device::Gpu(gpu), large.clone())))
    {
        for (name, algorithm) in [("fdual", settings.algorithm), ("ppo", Algorithm::Ppo { clip: 0.2 })] {
            let speed = steps_per_second("Hopper-v5", &Settings { algorithm, ..settings.clone() }, &device)?;
            let memory = peak_memory().map_or("unknown".into(), |megabytes| format!("{megabytes} MB"));
            println!("| {device} | {} × {} | {name} | {speed:.0} | {memory} |", settings.envs, settings.steps);
        }
        rows += 1;
    }
    if rows == 1 {
        println!("\nNo hardware GPU: its rows are not measured.");
    }
    let [bare, whole] = seconds_without_and_with_a_folder()?;
    println!("\nLogging and checkpoints add {:.1}% to {bare:.2} s.", 100.0 * (whole / bare - 1.0));
    Ok(())
}
