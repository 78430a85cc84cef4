//! Environments in Gymnasium's shape, written once for every device.
//!
//! A [`Task`] gives the formulas of an environment. The learner compiles them into its rollout, on the CPU or the GPU.
//! [`Env`] and [`VectorEnv`] run them on the CPU for direct use. A [`Robot`] with [`Rules`] is a task too.
//!
//! ```
//! let mut env = fdual_envs::Env::new(fdual_envs::make("Hopper-v5")?.as_ref());
//! assert_eq!(env.reset(Some(1)).len(), 11);
//! let step = env.step(&[0.0, 0.5, -0.5])?;
//! assert!(step.reward > 0.0 && !step.terminated && !step.truncated);
//! # Ok::<(), fdual_envs::EnvError>(())
//! ```

mod briefing;
mod call;
mod env;
mod episode;
mod error;
mod looks;
mod options;
mod ranges;
mod recorded;
mod registry;
mod robot;
mod robots;
mod rules;
mod scene;
mod shape;
mod simulated;
mod space;
mod spelling;
mod task;
mod tasks;
mod terms;
mod vector;

pub use briefing::{Briefing, Measure};
pub use call::{Call, CallResults, SavedEpisodes, VectorStep};
pub use env::{Env, Step};
pub use episode::{DIVERGED, Episode, Transition};
pub use error::EnvError;
pub use fdual_physics::{Data, Delay, Derived, Drive, State as RobotState, Variation};
pub use recorded::{Drawing, DrawnSolid, RecordedTask, ShapeKind, TaskRecord};
pub use registry::{make, make_stored, make_with, names, names_needing_a_file};
pub use robot::Robot;
pub use rules::{ResetNoise, RobotStep, Rules};
pub use scene::{Scene, Solid};
pub use shape::TaskShape;
pub use space::BoxSpace;
pub use spelling::nearest;
pub use task::{Outcome, Task};
pub use terms::{TermKind, TermName, metric, reward_term};
pub use vector::VectorEnv;
