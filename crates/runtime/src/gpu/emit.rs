//! Walks a traced program while CubeCL builds a kernel, and emits each statement into it.

use cubecl::prelude::*;
use fdual_scalar::{Id, Op, Operation, Program, Statement};

type Float = NativeExpand<f32>;

/// A value, in the type that its operation gave it. Uses convert on demand.
#[derive(Clone, Copy)]
enum Value {
    Float(Float),
    Word(NativeExpand<u32>),
    Truth(NativeExpand<bool>),
}

/// Emits the load of a row from the table with some number.
type Load<'a> = &'a dyn Fn(&Scope, usize, NativeExpand<u32>) -> Float;

/// Emits `program` and returns its outputs. `even` is any even number that the driver's compiler cannot know.
pub(super) fn emit(
    scope: &Scope,
    program: &Program,
    inputs: SequenceExpand<f32>,
    even: NativeExpand<u32>,
    load: Load,
) -> SequenceExpand<f32> {
    let mut emitter = Emitter {
        inputs: inputs.into_iter().collect(),
        even,
        load,
        arrays: program.arrays.iter().map(|&rows| Array::<f32>::__expand_new(scope, rows)).collect(),
        values: vec![None; program.values],
    };
    emitter.block(scope, &program.body);
    let mut outputs = Sequence::<f32>::__expand_new(scope);
    program.outputs.iter().for_each(|&id| outputs.__expand_push_method(scope, emitter.float(scope, id)));
    outputs
}

struct Emitter<'a> {
    inputs: Vec<Float>,
    even: NativeExpand<u32>,
    load: Load<'a>,
    arrays: Vec<NativeExpand<Array<f32>>>,
    values: Vec<Option<Value>>,
}

impl Emitter<'_> {
    fn value(&self, id: Id) -> Value {
        self.values[id].expect("definitions precede uses")
    }

    fn float(&self, scope: &Scope, id: Id) -> Float {
        match self.value(id) {
            Value::Float(float) => float,
            Value::Word(word) => f32::__expand_reinterpret(scope, word),
            Value::Truth(truth) => select::expand(scope, truth, 1f32.into(), 0f32.into()),
        }
    }

    fn word(&self, scope: &Scope, id: Id) -> NativeExpand<u32> {
        match self.value(id) {
            Value::Word(word) => word,
            _ => u32::__expand_reinterpret(scope, self.float(scope, id)),
        }
    }

    fn truth(&self, scope: &Scope, id: Id) -> NativeExpand<bool> {
        match self.value(id) {
            Value::Truth(truth) => truth,
            _ => self.float(scope, id).__expand_ne_method(scope, &0f32.into()),
        }
    }

    /// A variable that starts with a value, or with zero.
    fn variable(&self, scope: &Scope, initial: Option<Id>) -> RuntimeCellExpand<f32> {
        RuntimeCell::__expand_new(scope, initial.map_or(0f32.into(), |id| self.float(scope, id)))
    }

    fn assign(&self, scope: &Scope, variables: &[RuntimeCellExpand<f32>], values: impl Iterator<Item = Id>) {
        variables
            .iter()
            .zip(values)
            .for_each(|(variable, id)| variable.__expand_store_method(scope, self.float(scope, id)));
    }

    fn read(&mut self, scope: &Scope, variables: &[RuntimeCellExpand<f32>], into: impl Iterator<Item = Id>) {
        for (variable, id) in variables.iter().zip(into) {
            self.values[id] = Some(Value::Float(variable.__expand_read_method(scope)));
        }
    }

    fn block(&mut self, scope: &Scope, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Define(Operation { op: Op::Write(array), args, .. }) => {
                    let [row, value] = [args[0], args[1]];
                    let (row, value) = (self.word(scope, row), self.float(scope, value));
                    write::expand(scope, &mut self.arrays[*array as usize], row, value);
                }
                Statement::Define(operation) => self.values[operation.id] = Some(self.operation(scope, operation)),
                Statement::Skip { needed, body, merges } => {
                    let variables: Vec<_> = merges.iter().map(|merge| self.variable(scope, merge.otherwise)).collect();
                    if_expand(scope, self.truth(scope, *needed), |scope| {
                        self.block(scope, body);
                        self.assign(scope, &variables, merges.iter().map(|merge| merge.taken));
                    });
                    self.read(scope, &variables, merges.iter().map(|merge| merge.result));
                }
                Statement::Loop { carries, body, again, .. } => {
                    let variables: Vec<_> =
                        carries.iter().map(|carry| self.variable(scope, Some(carry.initial))).collect();
                    let running = RuntimeCell::<bool>::__expand_new(scope, true.into());
                    WhileBuilder::new(scope, |scope| running.__expand_read_method(scope)).with_body(scope, |scope| {
                        self.read(scope, &variables, carries.iter().map(|carry| carry.current));
                        self.block(scope, body);
                        self.assign(scope, &variables, carries.iter().map(|carry| carry.next));
                        running.__expand_store_method(scope, self.truth(scope, *again));
                    });
                    self.read(scope, &variables, carries.iter().map(|carry| carry.result));
                }
            }
        }
    }

    fn operation(&self, scope: &Scope, Operation { op, args, .. }: &Operation) -> Value {
        let float = |index: usize| self.float(scope, args[index]);
        let word = |index: usize| self.word(scope, args[index]);
        let negated = |index: usize| float(index).__expand_neg_method(scope);
        let truths = || match args[..] {
            [a, b] => match (self.value(a), self.value(b)) {
                (Value::Truth(a), Value::Truth(b)) => Some((a, b)),
                _ => None,
            },
            _ => None,
        };
        Value::Float(match *op {
            Op::Mul if let Some((a, b)) = truths() => return Value::Truth(both::expand(scope, a, b)),
            Op::Max if let Some((a, b)) = truths() => return Value::Truth(either::expand(scope, a, b)),
            Op::Copy | Op::Detach => return self.value(args[0]),
            Op::Less => return Value::Truth(float(0).__expand_lt_method(scope, &float(1))),
            Op::Finite => return Value::Truth(finite::expand(scope, word(0), self.even)),
            Op::Word(value) => return Value::Word(value.into()),
            Op::WordAdd => return Value::Word(word(0).__expand_add_method(scope, word(1))),
            Op::WordXor => return Value::Word(word(0).__expand_bitxor_method(scope, word(1))),
            Op::RotateXor(by) => return Value::Word(rotate_xor::expand(scope, word(0), word(1), by)),
            Op::TopBits => f32::__expand_cast_from(scope, word(0).__expand_shr_method(scope, 8u32.into())),
            Op::TableRow(rows) | Op::ArrayRow(rows) => return Value::Word(bounded_row::expand(scope, float(0), rows)),
            Op::Load(table) => (self.load)(scope, table as usize, word(0)),
            Op::Read(array) => read::expand(scope, &self.arrays[array as usize], word(0)),
            Op::Write(_) => unreachable!("a write is a statement, and has no value"),
            Op::Input(number) => self.inputs[number],
            // WGSL has no way to write these, and refuses a constant expression that gives one.
            Op::Constant(bits) if !f32::from_bits(bits).is_finite() => hidden::expand(scope, bits.into(), self.even),
            Op::Constant(bits) => f32::from_bits(bits).into(),
            Op::Neg => negated(0),
            Op::Abs => float(0).__expand_abs_method(scope),
            Op::Sqrt => float(0).__expand_sqrt_method(scope),
            Op::Exp => float(0).__expand_exp_method(scope),
            Op::Ln => float(0).__expand_ln_method(scope),
            Op::Floor => float(0).__expand_floor_method(scope),
            Op::Add => float(0).__expand_add_method(scope, float(1)),
            Op::Sub => float(0).__expand_sub_method(scope, float(1)),
            Op::Mul => float(0).__expand_mul_method(scope, float(1)),
            Op::Div => float(0).__expand_div_method(scope, float(1)),
            Op::Min => min::expand::<f32>(scope, float(0), float(1)),
            Op::Max => max::expand::<f32>(scope, float(0), float(1)),
            Op::MulAdd => fma::expand(scope, float(0), float(1), float(2)),
            Op::MulSub => fma::expand(scope, float(0), float(1), negated(2)),
            Op::NegMulAdd => fma::expand(scope, negated(0), float(1), float(2)),
            Op::Select => select::expand(scope, self.truth(scope, args[0]), float(1), float(2)),
        })
    }
}

/// The bound comes last, so that it holds whatever a driver makes of NaN.
#[cube]
pub(super) fn bounded_row(index: f32, #[comptime] rows: u32) -> u32 {
    min(u32::cast_from(max(index, 0.0)), comptime![rows - 1])
}

#[cube]
fn read(array: &Array<f32>, row: u32) -> f32 {
    array[row as usize]
}

#[cube]
fn write(array: &mut Array<f32>, row: u32, value: f32) {
    array[row as usize] = value;
}

#[cube]
fn both(a: bool, b: bool) -> bool {
    select(a, b, false)
}

#[cube]
fn either(a: bool, b: bool) -> bool {
    select(a, true, b)
}

/// Whether a float's exponent is not all ones. Under fast math a compiler takes every float to be finite, and drops a
/// test that it recognises. So the exponent first passes through a zero that the compiler cannot see to be one.
#[cube]
fn finite(bits: u32, even: u32) -> bool {
    let hidden_zero = (even & 1) << 23;
    ((bits ^ hidden_zero) & 0x7f80_0000) != 0x7f80_0000
}

/// The float with these bits, which the compiler cannot see to be a constant.
#[cube]
fn hidden(bits: u32, even: u32) -> f32 {
    f32::reinterpret((even & 1) ^ bits)
}

#[cube]
fn rotate_xor(value: u32, other: u32, #[comptime] by: u32) -> u32 {
    ((value << by) | (value >> comptime![32 - by])) ^ other
}
