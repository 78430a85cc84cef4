//! Rollout and update, fused, on the CPU and on the GPU.
//!
//! A [`Learner`] turns its [`Settings`] into a *plan*: named buffers, and the sweeps, folds and fit over them that make
//! up an iteration. `fdual-runtime` runs that work, and knows nothing of what it means. Each algorithm is one file
//! under `plan/algorithm`.
//!
//! ```
//! use fdual_learner::{Device, Learner, Settings};
//!
//! let task = fdual_envs::make("Pendulum-v1")?;
//! let mut learner = Learner::new(task.as_ref(), &Settings::default(), &[1], &Device::Cpu)?;
//! for _ in 0..3 {
//!     learner.iterate(1e-3);
//! }
//! assert!(learner.evaluate()?[0].mean_return() < 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod controller;
mod device_envs;
mod episodes;
mod error;
mod estimate;
mod evaluation;
mod learner;
mod metrics;
mod plan;
mod population;
mod recording;
mod score;
mod settings;
mod simulation;
mod snapshot;
mod source;
#[cfg(test)]
mod tests;
mod threads;
mod timing;

pub use check::Verdict;
pub use controller::Controller;
pub use device_envs::DeviceEnvs;
pub use error::LearnerError;
pub use estimate::Workload;
pub use evaluation::{BlowUps, Evaluation, Measured, PlayedEpisode};
pub use fdual_runtime::{Device, Gpu, Precision, RuntimeError, check_host_memory};
pub use learner::{Learner, PendingMetrics};
pub use metrics::{DualMetrics, EpisodeMeans, EpisodeSums, Metrics, WEIGHT_BINS, is_unstaggered};
pub use population::Population;
pub use recording::{RecordedStep, Recording};
pub use settings::{ActionValues, Algorithm, Criterion, CriticForm, Settings};
pub use simulation::Simulation;
pub use source::{Observations, Source};
pub use timing::{Timing, simulation_rate, update_rate};
