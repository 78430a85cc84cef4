//! The objectives of the f-dual actor-critic (Belousov & Peters 2018) and of PPO.
//!
//! The functions at the top level are per-sample formulas over any [`Scalar`](fdual_scalar::Scalar); the fused kernels
//! are compiled from them. [`tensor`] applies the same formulas to Burn tensors, on any device, with gradients.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use fdual_objectives::{Constraint, Divergence, DualProblem, tensor};
//!
//! let device = Device::flex().autodiff();
//! let advantages = Tensor::<1>::from_floats([-1.0, 0.0, 1.0], &device);
//! let problem = DualProblem { divergence: Divergence::new(2.0, 20.0)?, constraint: Constraint::Bound(0.1) };
//! let solution = tensor::solve_dual(&problem, advantages);
//!
//! let old_log_probs = Tensor::<1>::from_floats([-0.9, -1.2, -1.0], &device);
//! let log_probs = old_log_probs.clone().require_grad();
//! let gradients = tensor::actor_loss(log_probs.clone(), old_log_probs, solution.weights).backward();
//! let gradient = fdual_scalar::tensor::to_vec(log_probs.grad(&gradients).unwrap());
//! assert!(gradient[0] > 0.0 && gradient[2] < 0.0);
//! # Ok::<(), fdual_objectives::DivergenceError>(())
//! ```

mod advantage;
mod alpha;
mod bisection;
mod bracket;
mod custom;
mod divergence;
mod dual;
mod error;
mod limits;
mod losses;
mod newton;
mod problem;
mod recorded;
pub mod tensor;

pub use advantage::{Gae, Step};
pub use custom::{Custom, Generator};
pub use divergence::{Divergence, Family};
pub use dual::Search;
pub use error::DivergenceError;
pub use losses::{actor_loss, clipped_surrogate_loss, critic_loss, log_likelihood_loss, squared_error_loss};
pub use problem::{Constraint, Dual, DualProblem, Solution};
pub use recorded::RecordedGenerator;
