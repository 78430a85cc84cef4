//! Maths written once and run anywhere.
//!
//! A formula is ordinary Rust, generic over [`Scalar`]. On `f64` it computes a number. On [`Expr`] it records a
//! [`Program`], with constants folded and repeats shared, which can be verified and printed. [`lanes`] runs a
//! program over SIMD lanes, `tensor` runs it on Burn tensors, and `fdual-runtime` turns it into a GPU kernel.
//!
//! ```
//! use fdual_scalar::{Expr, Scalar, lanes, trace};
//!
//! fn hypotenuse<S: Scalar>(a: S, b: S) -> S {
//!     (a * a + b * b).sqrt()
//! }
//!
//! assert_eq!(hypotenuse(3.0, 4.0), 5.0);
//!
//! let program = trace(|| vec![hypotenuse(Expr::input(0), Expr::input(1))]);
//! let code = lanes::Code::new(&program);
//! let mut machine = code.machine();
//! machine.input(0).fill(3.0);
//! machine.input(1).fill(4.0);
//! machine.run();
//! assert_eq!(machine.output(0), &[5.0; lanes::LANES]);
//! ```

mod elementwise;
mod error;
mod expr;
mod flow;
mod gradient;
mod indexed;
pub mod lanes;
mod native;
mod print;
mod program;
mod random;
mod replay;
mod scalar;
mod simplify;
mod slice;
mod sloped;
mod stored;
#[cfg(feature = "tensor")]
pub mod tensor;
mod tracer;
mod verify;

pub use elementwise::Elementwise;
pub use error::{ProgramError, TraceError};
pub use expr::{Expr, trace, try_trace};
pub use flow::{State, for_each_below, only_if, repeat, repeat_while, when};
pub use gradient::gradient;
pub use indexed::{Array, Indexing, Table};
pub use native::Single;
pub use program::{Carry, Constants, Id, Merge, Op, Operation, Program, Statement};
pub use random::{Key, Random, Word};
pub use scalar::{Mask, Scalar, sum};
pub use slice::Slice;
pub use sloped::Sloped;
pub use stored::CheckedProgram;
pub use tracer::recorded_values;
