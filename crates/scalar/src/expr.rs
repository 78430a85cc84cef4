//! The scalar that records a program and folds what it can.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::error::TraceError;
use crate::program::{Carry, Id, Merge, Op, Program, Statement};
use crate::scalar::{Mask, Scalar, derive_operators};
use crate::simplify::simplify;
use crate::tracer::{Handle, Tracer, is_current, record, with_tracer};

/// Records the formula in `body` as a program whose outputs are the values it returns.
pub fn try_trace(body: impl FnOnce() -> Vec<Expr>) -> Result<Program, TraceError> {
    let program = simplify(record(|| ids(&body()))?);
    program.verify()?;
    Ok(program)
}

/// Records a formula that is known to be sound, as [`try_trace`] does.
///
/// # Panics
/// If the formula makes one of the mistakes of [`TraceError`].
pub fn trace(body: impl FnOnce() -> Vec<Expr>) -> Program {
    try_trace(body).unwrap_or_else(|error| panic!("{error}"))
}

/// A float32 value of the program being recorded. It has a meaning only inside the [`trace`] that made it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expr(pub(crate) Form);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Constant(f64),
    /// The sign stays outside the program for as long as it can, so that `x·y` and `(−x)·y` are one product.
    Value {
        handle: Handle,
        negated: bool,
    },
}

use Form::{Constant, Value};

impl Expr {
    /// The program's input with this number.
    pub fn input(number: usize) -> Self {
        Self::value(with_tracer(|tracer| tracer.define(Op::Input(number), &[])))
    }

    /// The number that it is for every input, if it is one.
    pub fn constant(self) -> Option<f64> {
        if let Constant(value) = self.0 { Some(value) } else { None }
    }

    /// Whether it has a meaning now: it is a constant, or belongs to the recording in progress on this thread.
    pub fn is_current(self) -> bool {
        match self.0 {
            Constant(_) => true,
            Value { handle, .. } => is_current(handle),
        }
    }

    /// The quotient by a division. The operator multiplies by a constant's reciprocal instead, which is faster but may
    /// leave 41 / 41 just below 1.
    pub fn quotient(self, divisor: Self) -> Self {
        match divisor.0 {
            Constant(value) if value.abs().log2().fract() != 0.0 => self.binary(divisor, Op::Div, f64::div),
            _ => self / divisor,
        }
    }

    pub(crate) fn value(id: Id) -> Self {
        Self(Value { handle: with_tracer(|tracer| tracer.handle(id)), negated: false })
    }

    /// The value in the program, sign included.
    pub(crate) fn id(self) -> Id {
        with_tracer(|tracer| match self.0 {
            Constant(value) => tracer.define(Op::Constant((value as f32 + 0.0).to_bits()), &[]),
            Value { handle, negated } => {
                let id = tracer.resolve(handle);
                if negated { tracer.define(Op::Neg, &[id]) } else { id }
            }
        })
    }

    fn apply(op: Op, args: &[Self]) -> Self {
        let mut args = ids(args);
        if matches!(op, Op::Mul | Op::Min | Op::Max) {
            args.sort_unstable();
        }
        Self::value(with_tracer(|tracer| tracer.define(op, &args)))
    }

    fn unary(self, op: Op, fold: fn(f64) -> f64) -> Self {
        match self.0 {
            Constant(value) => fold(value).into(),
            Value { .. } => Self::apply(op, &[self]),
        }
    }

    fn binary(self, other: Self, op: Op, fold: fn(f64, f64) -> f64) -> Self {
        match (self.0, other.0) {
            (Constant(a), Constant(b)) => fold(a, b).into(),
            _ => Self::apply(op, &[self, other]),
        }
    }

    fn has_minus(self) -> bool {
        match self.0 {
            Constant(value) => value < 0.0,
            Value { negated, .. } => negated,
        }
    }

    fn negate_if(self, negate: bool) -> Self {
        if negate { -self } else { self }
    }

    fn without_minus(self) -> Self {
        self.negate_if(self.has_minus())
    }
}

fn ids(values: &[Expr]) -> Vec<Id> {
    values.iter().map(|value| value.id()).collect()
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self(Constant(value))
    }
}

impl Neg for Expr {
    type Output = Self;
    fn neg(self) -> Self {
        Self(match self.0 {
            Constant(value) => Constant(-value),
            Value { handle, negated } => Value { handle, negated: !negated },
        })
    }
}

impl Add for Expr {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        match (self.0, other.0) {
            // Constants that cancel but for rounding should fold as zero does.
            (Constant(a), Constant(b)) => if (a + b).abs() < 1e-14 * a.abs() { 0.0 } else { a + b }.into(),
            (_, Constant(0.0)) => self,
            (Constant(_), _) => other + self,
            (Value { handle: a, .. }, Value { handle: b, .. }) if b < a => other + self,
            _ if self == -other => 0.0.into(),
            _ => {
                let op = if self.has_minus() == other.has_minus() { Op::Add } else { Op::Sub };
                Self::apply(op, &[self.without_minus(), other.without_minus()]).negate_if(self.has_minus())
            }
        }
    }
}

impl Sub for Expr {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Expr {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let a = self.without_minus();
        let b = other.without_minus();
        let product = match (a.0, b.0) {
            (Constant(0.0), _) | (_, Constant(0.0)) => 0.0.into(),
            (Constant(1.0), _) => b,
            (_, Constant(1.0)) => a,
            _ => a.binary(b, Op::Mul, f64::mul),
        };
        product.negate_if(self.has_minus() != other.has_minus())
    }
}

impl Div for Expr {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        match (self.0, other.0) {
            (_, Constant(divisor)) => self * divisor.recip(),
            (Constant(0.0), _) => self,
            _ => Self::apply(Op::Div, &[self.without_minus(), other.without_minus()])
                .negate_if(self.has_minus() != other.has_minus()),
        }
    }
}

derive_operators!([] Expr);

impl Scalar for Expr {
    const EPSILON: f64 = f32::EPSILON as f64;

    fn abs(self) -> Self {
        self.without_minus().unary(Op::Abs, f64::abs)
    }

    fn sqrt(self) -> Self {
        self.unary(Op::Sqrt, f64::sqrt)
    }

    fn exp(self) -> Self {
        self.unary(Op::Exp, f64::exp)
    }

    fn ln(self) -> Self {
        self.unary(Op::Ln, f64::ln)
    }

    fn floor(self) -> Self {
        self.unary(Op::Floor, f64::floor)
    }

    /// Sums Taylor series over half a turn, since Vulkan promises only 11 bits from its own sine.
    fn sin_cos(self) -> (Self, Self) {
        /// The leading bits of π, whose multiples are exact in float32.
        const PI_HEAD: f64 = 3.140625;
        if let Constant(angle) = self.0 {
            return (angle.sin().into(), angle.cos().into());
        }
        let half_turns = (self / PI + 0.5).floor();
        let angle = self - half_turns * PI_HEAD - half_turns * (PI - PI_HEAD);
        let sign = (half_turns * 0.5).floor() * 4.0 - half_turns * 2.0 + 1.0;
        let series = |highest: u32| {
            let coefficient = |power| (1..=power).map(f64::from).product::<f64>().recip();
            let powers = (0..=highest).rev().step_by(2);
            powers.fold(Self::from(0.0), |total, power| -total * angle.square() + coefficient(power))
        };
        (series(11) * (angle * sign), series(12) * sign)
    }

    fn min(self, other: impl Into<Self>) -> Self {
        self.binary(other.into(), Op::Min, f64::min)
    }

    fn max(self, other: impl Into<Self>) -> Self {
        self.binary(other.into(), Op::Max, f64::max)
    }

    fn below(self, other: impl Into<Self>) -> Mask<Self> {
        let other = other.into();
        let (a, b) = if matches!(self.0, Value { negated: true, .. }) { (-other, -self) } else { (self, other) };
        Mask(a.binary(b, Op::Less, |a, b| f64::from(a < b)))
    }

    fn finite(self) -> Mask<Self> {
        Mask(self.without_minus().unary(Op::Finite, |value| f64::from(value.is_finite())))
    }

    fn select(Mask(mask): Mask<Self>, yes: Self, no: Self) -> Self {
        match mask.0 {
            Constant(0.0) => no,
            Constant(_) => yes,
            Value { .. } if yes == no => yes,
            Value { .. } => Self::apply(Op::Select, &[mask.without_minus(), yes, no]),
        }
    }

    fn detach(self) -> Self {
        self.unary(Op::Detach, |value| value)
    }

    fn always_zero(self) -> bool {
        self.0 == Constant(0.0)
    }

    fn evident(Mask(mask): Mask<Self>) -> Mask<Self> {
        match mask.0 {
            Value { handle, negated: false } if with_tracer(|tracer| tracer.is_comparison(handle)) => Mask(mask),
            _ => mask.abs().above(0.0),
        }
    }

    fn branch(
        Mask(needed): Mask<Self>,
        otherwise: Option<&[Self]>,
        body: impl FnOnce() -> Vec<Self>,
    ) -> Option<Vec<Self>> {
        if let Constant(needed) = needed.0 {
            return (needed != 0.0).then(body);
        }
        let first_inside = with_tracer(Tracer::open);
        let mut values = body();
        let differs = |&i: &usize| match otherwise {
            Some(otherwise) => values[i] != otherwise[i],
            None => matches!(values[i].0, Value { handle, .. } if handle.id >= first_inside),
        };
        let merged: Vec<usize> = (0..values.len()).filter(differs).collect();
        // A merge takes the sign of a side that is not a constant, so that neither side needs a negation.
        let minus = |i: usize| match otherwise.map(|otherwise| otherwise[i].0) {
            Some(Value { negated, .. }) => negated,
            _ => values[i].has_minus(),
        };
        let merged: Vec<(usize, bool)> = merged.into_iter().map(|i| (i, minus(i))).collect();
        let taken: Vec<Id> = merged.iter().map(|&(i, minus)| values[i].negate_if(minus).id()).collect();
        let (taken, body) = with_tracer(|tracer| (tracer.distinct_and_local(&taken), tracer.close()));

        let mut merges = Vec::new();
        for ((i, minus), taken) in merged.into_iter().zip(taken) {
            let otherwise = otherwise.map(|otherwise| otherwise[i].negate_if(minus).id());
            let result = with_tracer(Tracer::fresh);
            merges.push(Merge { otherwise, taken, result });
            values[i] = Self::value(result).negate_if(minus);
        }
        let needed = needed.without_minus().id();
        with_tracer(|tracer| tracer.push(Statement::Skip { needed, body, merges }));
        Some(values)
    }

    fn iterate(
        state: &[Self],
        usual_rounds: usize,
        mut body: impl FnMut(&[Self]) -> (Vec<Self>, Mask<Self>),
    ) -> Vec<Self> {
        let initial = ids(state);
        let current: Vec<Self> = state.iter().map(|_| Self::value(with_tracer(Tracer::fresh))).collect();
        with_tracer(|tracer| {
            let first_inside = tracer.open();
            tracer.open_loops.push(first_inside - state.len()..first_inside);
        });
        let (next, Mask(again)) = body(&current);
        assert_eq!(next.len(), state.len(), "a loop must keep the size of its state");
        let is_kept: Vec<bool> = current.iter().zip(&next).map(|(current, next)| current == next).collect();
        let current = ids(&current);
        let next = ids(&next);
        let again = again.without_minus().id();
        let results: Vec<Id> = with_tracer(|tracer| {
            let next = tracer.distinct_and_local(&[&next[..], &[again]].concat());
            let body = tracer.close();
            tracer.open_loops.pop();
            let carry = |i| Carry { initial: initial[i], current: current[i], next: next[i], result: tracer.fresh() };
            let carries: Vec<Carry> = (0..state.len()).map(carry).collect();
            let results = carries.iter().map(|carry| carry.result).collect();
            tracer.push(Statement::Loop { carries, body, again: next[state.len()], usual_rounds });
            results
        });
        // What no round changes stays as it was, so a constant still folds after the loop.
        (0..state.len()).map(|i| if is_kept[i] { state[i] } else { Self::value(results[i]) }).collect()
    }
}
