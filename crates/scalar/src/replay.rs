//! Using a finished program as a formula again: inside another recording, or on any scalar.

use std::collections::BTreeSet;

use crate::expr::Expr;
use crate::program::{Carry, Id, Merge, Op, Operation, Program, Statement};
use crate::scalar::{Mask, Scalar};
use crate::tracer::{Tracer, with_tracer};

impl Program {
    /// Records this program's statements in the recording that is in progress, and returns its outputs.
    ///
    /// # Panics
    /// If the program does not [verify](Program::verify), or is given too few inputs.
    pub fn replay(&self, inputs: &[Expr]) -> Vec<Expr> {
        let mut replay = with_tracer(|tracer| Replay {
            ids: vec![Id::MAX; self.values],
            constants: vec![None; self.values],
            tables: self.tables.iter().map(|table| tracer.table(table)).collect(),
            arrays: self.arrays.iter().map(|&rows| tracer.array(rows)).collect(),
        });
        for operation in self.leaves() {
            match operation.op {
                Op::Input(number) => replay.ids[operation.id] = inputs[number].id(),
                Op::Constant(bits) => replay.constants[operation.id] = Some(f32::from_bits(bits)),
                _ => {}
            }
        }
        with_tracer(|tracer| replay.block(tracer, &self.body));
        let output = |&id: &Id| match replay.constants[id] {
            Some(constant) => f64::from(constant).into(),
            None => Expr::value(replay.ids[id]),
        };
        self.outputs.iter().map(output).collect()
    }

    /// The numbers of the inputs that any output depends on.
    pub fn used_inputs(&self) -> BTreeSet<usize> {
        let number = |operation: &Operation| if let Op::Input(number) = operation.op { Some(number) } else { None };
        self.leaves().filter_map(number).collect()
    }

    /// The inputs and the constants.
    fn leaves(&self) -> impl Iterator<Item = &Operation> {
        self.body.iter().map_while(|statement| match statement {
            Statement::Define(operation) if operation.args.is_empty() => Some(operation),
            _ => None,
        })
    }

    /// The outputs on any scalar. There are none if the program has a loop, a branch, an index or random numbers.
    ///
    /// # Panics
    /// As [`Program::replay`] does.
    pub fn evaluate<S: Scalar>(&self, inputs: &[S]) -> Option<Vec<S>> {
        let mut values = vec![S::from(0.0); self.values];
        for statement in &self.body {
            let Statement::Define(Operation { id, op, args }) = statement else { return None };
            let [a, b, c] = [0, 1, 2].map(|index| args.get(index).map_or(S::from(0.0), |&arg| values[arg]));
            values[*id] = match *op {
                Op::Input(number) => inputs[number],
                Op::Constant(bits) => f64::from(f32::from_bits(bits)).into(),
                Op::Copy => a,
                Op::Detach => a.detach(),
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Sqrt => a.sqrt(),
                Op::Exp => a.exp(),
                Op::Ln => a.ln(),
                Op::Floor => a.floor(),
                Op::Finite => a.finite().0,
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Div => a / b,
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                Op::Less => a.below(b).0,
                Op::MulAdd => a * b + c,
                Op::MulSub => a * b - c,
                Op::NegMulAdd => c - a * b,
                Op::Select => Mask(a).select(b, c),
                Op::Word(_) | Op::WordAdd | Op::WordXor | Op::RotateXor(_) | Op::TopBits => return None,
                Op::TableRow(_) | Op::Load(_) | Op::ArrayRow(_) | Op::Read(_) | Op::Write(_) => return None,
            };
        }
        Some(self.outputs.iter().map(|&id| values[id]).collect())
    }
}

/// What each value of the replayed program has become.
struct Replay {
    /// Its value in the recording.
    ids: Vec<Id>,
    constants: Vec<Option<f32>>,
    /// The number in the recording of each of its tables, and of each of its arrays.
    tables: Vec<u32>,
    arrays: Vec<u32>,
}

impl Replay {
    fn all(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Id> {
        ids.into_iter().map(|id| self.ids[id]).collect()
    }

    /// Gives a value that control flow defines its place in the recording.
    fn fresh(&mut self, tracer: &mut Tracer, id: Id) -> Id {
        self.ids[id] = tracer.fresh();
        self.ids[id]
    }

    fn block(&mut self, tracer: &mut Tracer, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Define(Operation { op: Op::Input(_), .. }) => {}
                Statement::Define(Operation { id, op, args }) => {
                    self.ids[*id] =
                        tracer.define(op.renumbered(&self.tables, &self.arrays), &self.all(args.iter().copied()));
                }
                Statement::Skip { needed, body, merges } => self.branch(tracer, *needed, body, merges),
                Statement::Loop { carries, body, again, usual_rounds } => {
                    self.counted_loop(tracer, carries, body, *again, *usual_rounds);
                }
            }
        }
    }

    fn branch(&mut self, tracer: &mut Tracer, needed: Id, body: &[Statement], merges: &[Merge]) {
        tracer.open();
        self.block(tracer, body);
        let taken = tracer.distinct_and_local(&self.all(merges.iter().map(|merge| merge.taken)));
        let body = tracer.close();
        let replayed = |(merge, taken): (&Merge, Id)| Merge {
            otherwise: merge.otherwise.map(|id| self.ids[id]),
            taken,
            result: self.fresh(tracer, merge.result),
        };
        let merges = merges.iter().zip(taken).map(replayed).collect();
        tracer.push(Statement::Skip { needed: self.ids[needed], body, merges });
    }

    fn counted_loop(
        &mut self,
        tracer: &mut Tracer,
        carries: &[Carry],
        body: &[Statement],
        again: Id,
        usual_rounds: usize,
    ) {
        for carry in carries {
            self.fresh(tracer, carry.current);
        }
        tracer.open();
        self.block(tracer, body);
        let mut next = tracer.distinct_and_local(&self.all(carries.iter().map(|carry| carry.next).chain([again])));
        let again = next.pop().expect("the condition comes last");
        let body = tracer.close();
        let replayed = |(carry, next): (&Carry, Id)| Carry {
            initial: self.ids[carry.initial],
            current: self.ids[carry.current],
            next,
            result: self.fresh(tracer, carry.result),
        };
        let carries = carries.iter().zip(next).map(replayed).collect();
        tracer.push(Statement::Loop { carries, body, again, usual_rounds });
    }
}
