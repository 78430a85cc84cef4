//! What the two papers derive, solved exactly in float64. Equation numbers are those of Belousov & Peters (2018).
//!
//! ```
//! use fdual_exact::{Geometry, Mdp, reps};
//! use fdual_objectives::{Constraint, Divergence, DualProblem};
//!
//! let mdp = Mdp::chain(5)?;
//! let problem = DualProblem { divergence: Divergence::new(1.0, 1000.0)?, constraint: Constraint::Bound(0.1) };
//! let old = mdp.evaluate(&mdp.uniform_policy())?;
//! let step = reps(&mdp, &old, &problem, Geometry::Csiszar)?;
//! assert!(mdp.evaluate(&step.policy)?.gain > old.gain);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dual;
mod episodic;
mod error;
mod file;
mod flow;
mod mdp;
mod natural;
mod poisson;
mod problem;
mod reps;
mod squared_errors;
mod total_variation;
mod worlds;

pub use episodic::EpisodicReps;
pub use error::ExactError;
pub use mdp::{Mdp, Policy, Transition};
pub use natural::{Fisher, natural_gradient, natural_step};
pub use poisson::Evaluated;
pub use problem::Geometry;
pub use reps::{RepsStep, reps};
pub use squared_errors::{Estimate, SquaredErrors};
