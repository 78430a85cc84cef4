//! A training run: its config, its loop and the folder that it leaves. The `train` binary is a thin shell around this.
//!
//! ```
//! use fdual_train::{Config, SavedRun, Setup, Trainer, Which};
//!
//! let folder = tempfile::tempdir()?;
//! let config = Config::for_task("Pendulum-v1", &["steps=10k", "device=cpu"])?;
//! let summary = Trainer::new(config, Setup { out: Some(folder.path()), ..Setup::default() })?.run()?;
//!
//! let run = SavedRun::open(folder.path())?;
//! assert_eq!(run.evaluate(Which::Last)?.mean_return(), summary.eval_return);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
pub mod cli;
mod cohort;
mod compare;
mod config;
mod episodic;
mod error;
mod events;
mod folder;
mod grid;
mod host;
mod logger;
mod member;
mod method;
mod placement;
mod saved;
mod start;
mod statistics;
mod summary;
mod tabular;
mod trainer;
mod trials;
mod tune;

pub use compare::{Comparison, Results};
pub use config::{
    Algo, Checkpoint, Config, ConfigError, Count, DeviceChoice, DivergenceChoice, Env, Eval, Model, Objective, Plan,
    Preset, Rollout, Schedule, Update,
};
pub use error::TrainError;
pub use grid::{Grid, GridEvent};
pub use host::{Host, HostEnvs, HostError, HostShape, HostStep, InfoEntry, ObservationKeys, Picture};
pub use member::Progress;
pub use placement::Placement;
pub use saved::{SavedRun, Which, deployment, load_policy};
pub use statistics::confidence_interval;
pub use summary::Summary;
pub use tabular::{Improvement, Tabular};
pub use trainer::{Setup, Trainer};
pub use trials::final_returns;
pub use tune::{Tuned, Tuning};
