//! A training run: its config, its loop and the folder that it leaves. The `train` binary is a thin shell around this.
//!
//! ```
//! use fdual_train::{Config, Trainer};
//!
//! let folder = tempfile::tempdir()?;
//! let config = Config::for_task("Pendulum-v1", &["steps=10k", "device=cpu"])?;
//! let summary = Trainer::new(config, Some(folder.path()))?.run(|_progress| {})?;
//! assert!(summary.steps >= 10_000 && folder.path().join("policy.safetensors").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod error;
mod events;
mod folder;
mod logger;
mod trainer;

pub use config::{
    Algo, Config, ConfigError, Count, DeviceChoice, DivergenceChoice, Env, Eval, Model, Objective, Rollout, Schedule,
    Update,
};
pub use error::TrainError;
pub use trainer::{Progress, Summary, Trainer};
