//! Recording formulas from Python, one operation at a time.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use fdual_envs::TaskRecord;
use fdual_scalar::lanes::Code;
use fdual_scalar::{CheckedProgram, Expr, Mask, Random, Scalar, recorded_values, try_trace};
use pyo3::prelude::*;

use crate::errors::{invalid, mistake};

thread_local! {
    /// A hash of all that the recording in progress has been given. Its constants count with all their digits, so it
    /// tells apart even two readings of a clock.
    static DIGEST: RefCell<DefaultHasher> = RefCell::default();
}

/// A value of a recording.
#[pyclass(frozen, from_py_object)]
#[derive(Clone, Copy)]
pub struct Value(Expr);

/// What Python holds for a scalar.
#[derive(Clone, Copy, FromPyObject, IntoPyObject)]
pub enum Operand {
    Recorded(Value),
    Constant(f64),
}

impl From<Expr> for Operand {
    fn from(expr: Expr) -> Self {
        expr.constant().map_or(Self::Recorded(Value(expr)), Self::Constant)
    }
}

impl From<f64> for Operand {
    fn from(constant: f64) -> Self {
        Self::Constant(constant)
    }
}

pub fn operands<S: Into<Operand>>(values: impl IntoIterator<Item = S>) -> Vec<Operand> {
    values.into_iter().map(Into::into).collect()
}

/// The operands as numbers, unless any is recorded.
pub fn constants(operands: &[Operand]) -> Option<Vec<f64>> {
    operands.iter().map(|operand| if let Operand::Constant(value) = operand { Some(*value) } else { None }).collect()
}

/// The operands as values of the recording in progress, which must have room for more.
pub fn exprs(operands: &[Operand]) -> PyResult<Vec<Expr>> {
    if recorded_values().is_some_and(|count| count > CheckedProgram::MAX_VALUES) {
        return Err(mistake(format!("the recording has passed the limit of {} values", CheckedProgram::MAX_VALUES)));
    }
    let expr = |operand: &Operand| match *operand {
        Operand::Constant(value) => {
            DIGEST.with_borrow_mut(|digest| value.to_bits().hash(digest));
            Ok(value.into())
        }
        Operand::Recorded(Value(expr)) if expr.is_current() => Ok(expr),
        Operand::Recorded(_) => Err(mistake(
            "this value was kept from another call; each call is recorded by itself, so pass values on in the state",
        )),
    };
    operands.iter().map(expr).collect()
}

#[pyfunction]
pub fn is_recording() -> bool {
    recorded_values().is_some()
}

/// Tells apart two recordings that have been given other operations or constants so far.
#[pyfunction]
pub fn digest() -> u64 {
    DIGEST.with_borrow(Hasher::finish)
}

/// Records the operation that NumPy has under this name.
#[pyfunction]
pub fn apply(name: &str, arguments: Vec<Operand>) -> PyResult<Operand> {
    DIGEST.with_borrow_mut(|digest| name.hash(digest));
    let result = match (name, &exprs(&arguments)?[..]) {
        ("negative", &[a]) => -a,
        ("absolute", &[a]) => a.abs(),
        ("sqrt", &[a]) => a.sqrt(),
        ("exp", &[a]) => a.exp(),
        ("log", &[a]) => a.ln(),
        ("floor", &[a]) => a.floor(),
        ("sin", &[a]) => a.sin_cos().0,
        ("cos", &[a]) => a.sin_cos().1,
        ("isfinite", &[a]) => a.finite().0,
        ("add", &[a, b]) => a + b,
        ("subtract", &[a, b]) => a - b,
        ("multiply", &[a, b]) => a * b,
        ("divide", &[a, b]) => a.quotient(b),
        ("minimum", &[a, b]) => a.min(b),
        ("maximum", &[a, b]) => a.max(b),
        ("less", &[a, b]) => a.below(b).0,
        ("select", &[mask, yes, no]) => Mask(mask).select(yes, no),
        _ => return Err(invalid(format!("there is no operation `{name}` of {} values", arguments.len()))),
    };
    Ok(result.into())
}

/// The random numbers of the recording in progress.
#[pyclass]
pub struct Draws {
    random: Random,
    /// One of the key's inputs, which tells whether the recording is still the same.
    key: Operand,
}

#[pymethods]
impl Draws {
    /// The key is the recording's inputs from this one on.
    #[new]
    fn new(first_input: usize) -> PyResult<Self> {
        recorded_values().ok_or_else(|| invalid("nothing is being recorded"))?;
        Ok(Self { random: TaskRecord::random_at(first_input), key: Expr::input(first_input).into() })
    }

    /// Uniform from 0 up to 1.
    fn uniform(&mut self) -> PyResult<Operand> {
        exprs(&[self.key]).map(|_| self.random.uniform(0.0, 1.0).into())
    }

    fn normal(&mut self) -> PyResult<Operand> {
        exprs(&[self.key]).map(|_| self.random.normal().into())
    }
}

/// A recorded function from so many numbers to so many.
#[pyclass(frozen)]
pub struct Formula {
    pub program: CheckedProgram,
    digest: u64,
    code: OnceLock<Code>,
}

impl From<CheckedProgram> for Formula {
    fn from(program: CheckedProgram) -> Self {
        Self { program, digest: 0, code: OnceLock::new() }
    }
}

#[pymethods]
impl Formula {
    /// Records a function that takes a list of so many values and returns a list.
    #[new]
    fn new(function: &Bound<PyAny>, inputs: usize) -> PyResult<Self> {
        let enclosing = DIGEST.take();
        let mut failure = None;
        let traced = try_trace(|| {
            let called = function.call1((operands((0..inputs).map(Expr::input)),));
            let outputs = called.and_then(|outputs| exprs(&outputs.extract::<Vec<Operand>>()?));
            outputs.map_err(|error| failure = Some(error)).unwrap_or_default()
        });
        let digest = DIGEST.replace(enclosing).finish();
        failure.map_or(Ok(()), Err)?;
        let program = CheckedProgram::try_from(traced.map_err(mistake)?).map_err(mistake)?;
        Ok(Self { digest, ..program.into() })
    }

    fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest && self.program == other.program
    }

    /// Replays it if any input is recorded, and otherwise runs it as training would on the CPU.
    fn __call__(&self, inputs: Vec<Operand>) -> PyResult<Vec<Operand>> {
        if inputs.len() < self.program.inputs {
            return Err(invalid(format!("it takes {} values, but got {}", self.program.inputs, inputs.len())));
        }
        let Some(numbers) = constants(&inputs) else { return Ok(operands(self.program.replay(&exprs(&inputs)?))) };
        let singles: Vec<f32> = numbers.into_iter().map(|number| number as f32).collect();
        let outputs = self.code.get_or_init(|| Code::new(&self.program)).run_once(&singles);
        Ok(operands(outputs.into_iter().map(f64::from)))
    }
}
