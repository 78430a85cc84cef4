//! Runs recorded formulas and small networks over named buffers, on a CPU or a GPU. It knows nothing of learning.
//!
//! A [`Memory`] is a table of buffers, each with a name, a [`Shape`] and a [`Lifetime`]. Work on it is of three kinds:
//!
//! - A [`Sweep`] takes each of many independent *lanes* through a number of *steps*.
//! - A [`Fold`] sums terms over the lanes, and does something with the sums.
//! - A [`Fit`] takes steps of Adam on minibatches, for any number of networks.
//!
//! Each piece of work is checked against the table when it is built, so none reaches outside a buffer or races with
//! itself. An [`Executor`] then runs it for several independent *instances* of the memory at once.
//!
//! ```
//! use fdual_runtime::{Device, Executor, Fold, Lifetime, Memory, Shape, Span};
//! use fdual_scalar::Scalar;
//!
//! let mut memory = Memory::default();
//! let sides = memory.declare("sides", Shape::ONE.for_lanes(2), Lifetime::Given);
//! let length = memory.declare("length", Shape::ONE, Lifetime::Reported);
//! let hypotenuse = Fold::once(
//!     &memory,
//!     Span::lanes(2),
//!     |io| vec![io.load(sides).square()],
//!     |io, sums| io.store(length, sums[0].sqrt()),
//! )?;
//!
//! let mut executor = Executor::new(&Device::Cpu, memory, 1, None)?;
//! executor.write(0, sides, &[3.0, 4.0]);
//! executor.run(&[hypotenuse.into()]);
//! assert_eq!(executor.read(&[length]).wait()?[0].value(length), 5.0);
//! # Ok::<(), fdual_runtime::RuntimeError>(())
//! ```

mod access;
mod adam;
mod adapter;
mod backend;
mod bfloat;
mod contents;
mod cpu;
mod device;
mod error;
mod executor;
mod fit;
mod gpu;
mod keyed;
mod layer_function;
mod matrix_units;
mod memory;
mod network;
mod place;
mod product;
mod rolling;
mod routine;
mod row_copy;
mod shape;
mod shuffle;
mod tables;
mod work;

pub use access::Span;
pub use adam::AdamSchedule;
pub use adapter::{Gpu, cache_folder};
pub use contents::{Contents, Reading};
pub use cpu::{HostNetwork, check_host_memory, fit_threads};
pub use device::Device;
pub use error::{PlanError, RuntimeError};
pub use executor::Executor;
pub use fit::{Fit, FitOptions, Loss, Minibatch, Objective, Precision};
pub use keyed::Keyed;
pub use layer_function::LayerFunction;
pub use memory::{Lifetime, Memory};
pub use network::Network;
pub use place::Place;
pub use routine::Io;
pub use row_copy::RowCopy;
pub use shape::Shape;
pub use work::{Arguments, Fold, Forward, Position, Stage, Sweep, Work};
