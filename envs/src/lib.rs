//! Environments in Gymnasium's shape, written once for every device.
//!
//! A [`Task`] gives the formulas of an environment. The learner compiles them into its rollout, on the CPU or the GPU.
//! [`Env`] and [`VectorEnv`] run them on the CPU for direct use.
//!
//! ```
//! let mut env = fdual_envs::Env::new(fdual_envs::make("Hopper-v5")?.as_ref());
//! assert_eq!(env.reset(Some(1)).len(), 11);
//! let step = env.step(&[0.0, 0.5, -0.5])?;
//! assert!(step.reward > 0.0 && !step.terminated && !step.truncated);
//! # Ok::<(), fdual_envs::EnvError>(())
//! ```

mod env;
mod episode;
mod error;
mod options;
mod registry;
mod robots;
mod scene;
mod simulated;
mod space;
mod task;
mod tasks;
mod vector;

pub use env::{Env, Step};
pub use episode::{DIVERGED, Episode, Transition, ValueNames};
pub use error::EnvError;
pub use registry::{make, make_stored, make_with, names, nearest};
pub use scene::{Scene, Solid};
pub use space::BoxSpace;
pub use task::{Outcome, Task};
pub use vector::{SavedEpisodes, VectorEnv, VectorStep};
