//! Final returns from the presets, over seeds 1 to N. The runs stay in the output folder, and finished ones are reused.
//!
//!     cargo bench --bench returns -- Hopper-v5 Walker2d-v5 --algos fdual,ppo --seeds 10

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use fdual_train::{Config, SavedRun, Setup, Summary, Trainer};

#[derive(Parser)]
struct Arguments {
    #[arg(required = true)]
    tasks: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "fdual")]
    algos: Vec<String>,
    #[arg(long, default_value_t = 3)]
    seeds: u64,
    /// From the workspace's root
    #[arg(long, default_value = "runs/returns")]
    out: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn train(task: &str, algo: &str, seed: u64, out: &Path) -> Result<Summary> {
    let folder = out.join(format!("{task}_{algo}_{seed}"));
    let config = Config::for_task(task, &[format!("algo={algo}"), format!("seed={seed}")])?;
    let trainer = match SavedRun::open(&folder) {
        Ok(run) => Trainer::resume(run)?,
        Err(_) => Trainer::new(config, Setup { out: Some(&folder), ..Setup::default() })?,
    };
    Ok(trainer.run()?)
}

fn main() -> Result<()> {
    let Arguments { tasks, algos, seeds, out, .. } = Arguments::parse();
    let out = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(out);
    println!("| Task | Algorithm | Steps | Return | Worst seed | Seconds a run |\n|---|---|---|---|---|---|");
    for (task, algo) in tasks.iter().flat_map(|task| algos.iter().map(move |algo| (task, algo))) {
        let runs = (1..=seeds).map(|seed| train(task, algo, seed, &out)).collect::<Result<Vec<_>>>()?;
        let mean = |of: &dyn Fn(&Summary) -> f64| runs.iter().map(of).sum::<f64>() / seeds as f64;
        let (steps, seconds, average) = (runs[0].steps, mean(&|run| run.seconds), mean(&|run| run.eval_return));
        let error = (mean(&|run| (run.eval_return - average).powi(2)) / (seeds - 1) as f64).sqrt();
        let worst = runs.iter().map(|run| run.eval_return).fold(f64::INFINITY, f64::min);
        println!("| {task} | {algo} | {steps} | {average:.1} ± {error:.1} | {worst:.1} | {seconds:.1} |");
    }
    Ok(())
}
