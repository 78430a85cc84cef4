//! The speed of the simulator alone under random actions: on one CPU core, and at 8,192 environments on the first
//! hardware GPU. `simulation.py` puts it beside MuJoCo's.
//!
//!     cargo bench --bench simulation

use std::time::{Duration, Instant};

use anyhow::Result;
use fdual_learner::{Device, Simulation};

/// Enough for most robots to fall, so that contacts are as common as they will get.
const WARM_UP_RUNS: usize = 4;
const TIMED: Duration = Duration::from_secs(1);

fn steps_per_second(task: &str, envs: usize, device: &Device) -> Result<f64> {
    let mut simulation = Simulation::new(fdual_envs::make(task)?.as_ref(), envs, device)?;
    (0..WARM_UP_RUNS).try_for_each(|_| simulation.run().map(drop))?;
    let (start, mut steps) = (Instant::now(), 0);
    while start.elapsed() < TIMED {
        simulation.run()?;
        steps += envs * Simulation::STEPS;
    }
    Ok(steps as f64 / start.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let gpu = Some(Device::auto()).filter(|device| matches!(device, Device::Gpu(_)));
    for task in fdual_envs::names().filter(|name| name.ends_with("-v5")) {
        let on_gpu = gpu.as_ref().map(|gpu| steps_per_second(task, 8192, gpu)).transpose()?;
        let on_gpu = on_gpu.map_or("not measured".into(), |speed| format!("{speed:.0}"));
        println!("{task}\t{:.0}\t{on_gpu}", steps_per_second(task, 64, &Device::Cpu)?);
    }
    Ok(())
}
