//! Reverse-mode differentiation of the formula being recorded.

use crate::error::TraceError;
use crate::expr::{Expr, Form};
use crate::program::Op;
use crate::scalar::{Mask, Scalar};
use crate::tracer::with_tracer;

/// The derivatives of `output` with respect to `inputs`, each of which comes from [`Expr::input`].
///
/// If `output` depends on a loop, a branch or an array, the recording fails with [`TraceError::ControlFlowInGradient`].
pub fn gradient(output: Expr, inputs: &[Expr]) -> Vec<Expr> {
    let zero = Expr::from(0.0);
    let Form::Value { handle, negated } = output.0 else { return vec![zero; inputs.len()] };
    let last = with_tracer(|tracer| tracer.resolve(handle));
    let mut adjoints = vec![zero; last + 1];
    adjoints[last] = Expr::from(if negated { -1.0 } else { 1.0 });
    for id in (0..=last).rev() {
        let adjoint = adjoints[id];
        if adjoint.always_zero() {
            continue;
        }
        let Some(operation) = with_tracer(|tracer| tracer.definitions[id].clone()) else {
            with_tracer(|tracer| tracer.fail(TraceError::ControlFlowInGradient));
            continue;
        };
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
    match op {
        Op::Copy => vec![adjoint],
        Op::Neg => vec![-adjoint],
        Op::Abs => vec![adjoint * (args[0].above(0.0).0 - args[0].below(0.0).0)],
        Op::Sqrt => vec![adjoint * 0.5 / result],
        Op::Exp => vec![adjoint * result],
        Op::Ln => vec![adjoint / args[0]],
        Op::Add => vec![adjoint, adjoint],
        Op::Sub => vec![adjoint, -adjoint],
        Op::Mul => vec![adjoint * args[1], adjoint * args[0]],
        Op::Div => vec![adjoint / args[1], -adjoint / args[1] * result],
        Op::Min => either(args[1].below(args[0])),
        Op::Max => either(args[1].above(args[0])),
        Op::Select => vec![0.0.into(), Mask(args[0]).select(adjoint, 0.0), Mask(args[0]).select(0.0, adjoint)],
        Op::MulAdd | Op::MulSub | Op::NegMulAdd => unreachable!("products are fused only after recording"),
        // Leaves, steps, masks and integers are flat.
        Op::Input(_) | Op::Constant(_) | Op::Detach | Op::Floor | Op::Finite | Op::Less => Vec::new(),
        Op::TableRow(_) | Op::Load(_) | Op::ArrayRow(_) | Op::Write(_) => Vec::new(),
        Op::Read(_) => {
            with_tracer(|tracer| tracer.fail(TraceError::ControlFlowInGradient));
            Vec::new()
        }
        Op::Word(_) | Op::WordAdd | Op::WordXor | Op::RotateXor(_) | Op::TopBits => Vec::new(),
    }
}
