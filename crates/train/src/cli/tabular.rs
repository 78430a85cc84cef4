//! `train tabular`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};
use fdual_exact::{Fisher, Geometry, Mdp};
use fdual_objectives::Family;

use super::arguments::assignments;
use crate::{Config, Improvement, Tabular};

#[derive(Args)]
pub struct TabularRun {
    /// chain, grid or random, with a size as in chain:10, grid:8x8 or random:1000x10; or a CSV file of transitions
    #[arg(value_name = "WORLD | MDP.csv")]
    world: PathBuf,
    #[arg(long, value_enum, default_value_t = Algo::Reps)]
    algo: Algo,
    /// A name, or a number: α, or for bregman β
    #[arg(long, default_value = "kl", allow_hyphen_values = true)]
    divergence: Option<String>,
    /// The bound on each step's divergence [default: 0.1]
    #[arg(long, allow_hyphen_values = true)]
    epsilon: Option<String>,
    /// A fixed η in place of the bound
    #[arg(long, conflicts_with = "epsilon", allow_hyphen_values = true)]
    temperature: Option<String>,
    #[arg(long, default_value_t = 30)]
    iterations: u64,
    /// The run folder, which must be new or empty [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Algo {
    /// Stationary REPS under an f-divergence
    Reps,
    /// REPS under a Bregman divergence of the β family
    Bregman,
    /// The natural gradient under the Fisher matrix of ρ(s, a)
    NaturalGradient,
    /// The natural gradient under that of π(a|s)
    Kakade,
}

fn world(path: &Path) -> Result<Mdp> {
    if path.extension().is_some() || path.components().count() > 1 {
        return Mdp::read(path).map_err(|error| anyhow!("{}: {error}", path.display()));
    }
    let text = path.to_string_lossy();
    let (name, sizes) = text.split_once(':').unwrap_or((&text, ""));
    let sizes: Option<Vec<usize>> = sizes.split_terminator(['x', 'X', '×']).map(|size| size.parse().ok()).collect();
    Ok(match (name, sizes.as_deref()) {
        ("chain", Some([])) => Mdp::chain(5),
        ("chain", Some(&[length])) => Mdp::chain(length),
        ("grid", Some([])) => Mdp::grid(5, 5),
        ("grid", Some(&[width, height])) => Mdp::grid(width, height),
        ("random", Some([])) => Mdp::random(100, 4, 0),
        ("random", Some(&[states, actions])) => Mdp::random(states, actions, 0),
        _ => bail!("`{text}` is not chain[:LENGTH], grid[:WIDTHxHEIGHT], random[:STATESxACTIONS] or a .csv file"),
    }?)
}

pub fn run(run: &TabularRun) -> Result<()> {
    let mut changes = vec!["objective.max_weight=1000".into(), "objective.epsilon=0.1".into()];
    changes.extend(assignments([
        ("objective.divergence", &run.divergence),
        ("objective.epsilon", &run.epsilon),
        ("objective.temperature", &run.temperature),
    ]));
    let problem = Config::for_task("tabular", &changes)?.dual_problem()?;
    let improvement = match (run.algo, problem.divergence.family()) {
        (Algo::Reps, _) => Improvement::Reps(Geometry::Csiszar),
        (Algo::Bregman, Family::Alpha(beta)) if (0.0..=3.0).contains(&beta) => {
            Improvement::Reps(Geometry::Bregman(beta))
        }
        (Algo::Bregman, _) => bail!("`--algo bregman` takes a β from 0 to 3 for `--divergence`"),
        (Algo::NaturalGradient, _) => Improvement::NaturalGradient(Fisher::Joint),
        (Algo::Kakade, _) => Improvement::NaturalGradient(Fisher::Kakade),
    };
    let mdp = world(&run.world)?;
    let label = run.world.file_stem().unwrap_or_default().to_string_lossy();
    let show = |iteration: u64, gain| {
        if iteration.is_multiple_of(run.iterations.div_ceil(10)) {
            eprintln!("{iteration:>6} iterations: gain {gain:.6}");
        }
    };
    let (folder, last) =
        Tabular { improvement, problem, iterations: run.iterations }.run(&mdp, &label, run.out.as_deref(), show)?;
    Ok(writeln!(stdout(), "Gain {:.6} after {} iterations\nSaved in {}", last.gain, run.iterations, folder.display())?)
}
