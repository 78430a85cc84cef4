//! Rollout and update, fused, on the CPU and on the GPU. This is the only crate that knows about speed.
//!
//! The algorithm is written once, in `plan`, as a few kinds of `work` over one flat memory for each agent. The `cpu` and
//! `gpu` backends run that work and know nothing of what it means.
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

mod adam;
mod adapter;
mod check;
mod controller;
mod cpu;
mod device;
mod device_envs;
mod error;
mod estimate;
mod evaluation;
mod gpu;
mod learner;
mod memory;
mod metrics;
mod network;
mod plan;
mod population;
mod recording;
mod routine;
mod settings;
mod shuffle;
mod simulation;
mod snapshot;
#[cfg(test)]
mod tests;
mod timing;
mod work;

pub use adapter::Gpu;
pub use check::Verdict;
pub use controller::Controller;
pub use device::Device;
pub use device_envs::DeviceEnvs;
pub use error::LearnerError;
pub use estimate::Workload;
pub use evaluation::{BlowUps, Evaluation, PlayedEpisode};
pub use learner::{Learner, PendingMetrics};
pub use metrics::{DualMetrics, EpisodeSums, Metrics, WEIGHT_BINS};
pub use plan::Source;
pub use population::Population;
pub use recording::{RecordedStep, Recording};
pub use settings::{Algorithm, CriticForm, Precision, Setting, Settings};
pub use simulation::Simulation;
pub use timing::Timing;
