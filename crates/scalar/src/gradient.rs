//! Reverse-mode differentiation of the formula being recorded.

use crate::expr::{Expr, Form};
use crate::program::Op;
use crate::scalar::{Mask, Scalar};
use crate::tracer::with_tracer;

/// The derivatives of `output` with respect to `inputs`, each of which comes from [`Expr::input`].
///
/// # Panics
/// If `output` depends on a loop or a branch.
pub fn gradient(output: Expr, inputs: &[Expr]) -> Vec<Expr> {
    let zero = Expr::from(0.0);
    let Form::Value { id: last, negated } = output.0 else { return vec![zero; inputs.len()] };
    let mut adjoints = vec![zero; last + 1];
    adjoints[last] = Expr::from(if negated { -1.0 } else { 1.0 });
    for id in (0..=last).rev() {
        let adjoint = adjoints[id];
        if adjoint.always_zero() {
            continue;
        }
        let operation = with_tracer(|tracer| tracer.definitions[id].clone()).expect("control flow has no derivative");
        let args: Vec<Expr> = operation.args.iter().map(|&arg| Expr::value(arg)).collect();
        for (&arg, share) in operation.args.iter().zip(pull_back(operation.op, &args, Expr::value(id), adjoint)) {
            adjoints[arg] += share;
        }
    }
    inputs.iter().map(|input| adjoints.get(input.id()).copied().unwrap_or(zero)).collect()
}

/// Each argument's share of `adjoint`. A tie in `min` or `max` goes to the first argument.
fn pull_back(op: Op, args: &[Expr], result: Expr, adjoint: Expr) -> Vec<Expr> {
    let either = |second: Mask<Expr>| vec![second.select(0.0, adjoint), second.select(adjoint, 0.0)];
    match (op, args) {
        (Op::Neg, _) => vec![-adjoint],
        (Op::Abs, &[a]) => vec![adjoint * (a.above(0.0).0 - a.below(0.0).0)],
        (Op::Sqrt, _) => vec![adjoint * 0.5 / result],
        (Op::Exp, _) => vec![adjoint * result],
        (Op::Ln, &[a]) => vec![adjoint / a],
        (Op::Add, _) => vec![adjoint, adjoint],
        (Op::Sub, _) => vec![adjoint, -adjoint],
        (Op::Mul, &[a, b]) => vec![adjoint * b, adjoint * a],
        (Op::Div, &[_, b]) => vec![adjoint / b, -adjoint / b * result],
        (Op::Min, &[a, b]) => either(b.below(a)),
        (Op::Max, &[a, b]) => either(b.above(a)),
        (Op::Select, &[mask, ..]) => vec![0.0.into(), Mask(mask).select(adjoint, 0.0), Mask(mask).select(0.0, adjoint)],
        // Leaves, masks, integers and steps are flat. Copies and fused products appear only after recording.
        _ => Vec::new(),
    }
}
