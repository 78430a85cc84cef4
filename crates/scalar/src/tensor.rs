//! Runs a formula on Burn tensors, element by element, so that Burn can differentiate it.

use burn::tensor::Tensor;

use crate::expr::{Expr, trace};
use crate::program::{Op, Statement};

/// Applies `formula` to corresponding elements of tensors that have one shape and are on one device.
///
/// # Panics
/// If the shapes differ, or if the formula has a loop, a branch, an index or random numbers.
pub fn map<const D: usize, const N: usize>(
    inputs: [Tensor<D>; N],
    formula: impl FnOnce([Expr; N]) -> Expr,
) -> Tensor<D> {
    let shapes = inputs.each_ref().map(Tensor::dims);
    assert!(shapes.iter().all(|shape| *shape == shapes[0]), "the tensors must have one shape, but have {shapes:?}");
    let program = trace(|| vec![formula(std::array::from_fn(Expr::input))]);
    let mut values: Vec<Option<Tensor<D>>> = vec![None; program.values];
    let read = |values: &[Option<Tensor<D>>], id: usize| values[id].clone().expect("definitions precede uses");
    for statement in &program.body {
        let Statement::Define(operation) = statement else { panic!("tensors cannot run loops or branches") };
        let [a, b, c] = [0, 1, 2].map(|index| move |values: &[_]| read(values, operation.args[index]));
        let known = &values[..];
        let result = match operation.op {
            Op::Input(number) => inputs[number].clone(),
            Op::Constant(bits) => inputs[0].full_like(f32::from_bits(bits)),
            Op::Copy => a(known),
            Op::Detach => a(known).detach(),
            Op::Neg => -a(known),
            Op::Abs => a(known).abs(),
            Op::Sqrt => a(known).sqrt(),
            Op::Exp => a(known).exp(),
            Op::Ln => a(known).log(),
            Op::Floor => a(known).floor(),
            Op::Finite => a(known).zeros_like().mask_fill(a(known).is_finite(), 1.0),
            Op::Add => a(known) + b(known),
            Op::Sub => a(known) - b(known),
            Op::Mul => a(known) * b(known),
            Op::Div => a(known) / b(known),
            Op::Min => a(known).mask_where(b(known).lower(a(known)), b(known)),
            Op::Max => a(known).mask_where(b(known).greater(a(known)), b(known)),
            Op::Less => a(known).zeros_like().mask_fill(a(known).lower(b(known)), 1.0),
            Op::MulAdd => a(known) * b(known) + c(known),
            Op::MulSub => a(known) * b(known) - c(known),
            Op::NegMulAdd => c(known) - a(known) * b(known),
            Op::Select => b(known).mask_where(a(known).equal_elem(0.0), c(known)),
            Op::TableRow(_) | Op::Load(_) | Op::ArrayRow(_) | Op::Read(_) | Op::Write(_) => {
                panic!("tensors cannot index a program's tables or arrays")
            }
            Op::Word(_) | Op::WordAdd | Op::WordXor | Op::RotateXor(_) | Op::TopBits => {
                panic!("tensors cannot draw a program's random numbers")
            }
        };
        values[operation.id] = Some(result);
    }
    read(&values, program.outputs[0])
}

/// A tensor's elements in row-major order.
pub fn to_vec<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter::<f32>().collect()
}
