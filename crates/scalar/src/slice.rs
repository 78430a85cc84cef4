//! The parts of a program that some of its outputs need.

use crate::program::{Id, Op, Operation, Program, Statement};
use crate::simplify::drop_unused;

/// One output of a program as a program of its own. Outputs that have the same formula give equal programs.
pub struct Slice {
    pub program: Program,
    /// The number in the whole program of each of its inputs.
    pub inputs: Vec<usize>,
}

impl Program {
    /// This program with only these of its outputs. They keep every bit, and the inputs keep their numbers.
    pub fn with_outputs(&self, kept: impl IntoIterator<Item = usize>) -> Self {
        let mut program =
            Self { outputs: kept.into_iter().map(|output| self.outputs[output]).collect(), ..self.clone() };
        drop_unused(&mut program);
        program
    }

    /// The slice of each output that takes at most so many values, and no loop, branch, table or array.
    pub fn slices(&self, most_values: usize) -> Vec<Option<Slice>> {
        let mut definitions = vec![None; self.values];
        for statement in &self.body {
            if let Statement::Define(operation) = statement {
                definitions[operation.id] = Some(operation);
            }
        }
        self.outputs.iter().map(|&output| Some(Slice::of(&needed_by(output, &definitions, most_values)?))).collect()
    }
}

/// The operations that a value needs, each after its arguments, and its own last.
fn needed_by<'a>(output: Id, definitions: &[Option<&'a Operation>], most_values: usize) -> Option<Vec<&'a Operation>> {
    let mut needed: Vec<&Operation> = Vec::new();
    let mut pending = vec![output];
    while let Some(&id) = pending.last() {
        let operation = definitions[id].filter(|operation| !matches!(operation.op, Op::Load(_) | Op::Read(_)))?;
        match operation.args.iter().find(|&&arg| needed.iter().all(|done| done.id != arg)) {
            Some(&arg) => pending.push(arg),
            None => {
                needed.push(operation);
                pending.pop();
            }
        }
        if needed.len() + pending.len() > most_values {
            return None;
        }
    }
    Some(needed)
}

impl Slice {
    /// Numbers the values and the inputs of these operations anew, in their order.
    fn of(operations: &[&Operation]) -> Self {
        let position = |id: &Id| operations.iter().position(|operation| operation.id == *id).expect("it is needed");
        let mut inputs = Vec::new();
        let mut body = Vec::new();
        for (id, operation) in operations.iter().enumerate() {
            let mut op = operation.op;
            if let Op::Input(number) = op {
                op = Op::Input(inputs.len());
                inputs.push(number);
            }
            body.push(Operation { id, op, args: operation.args.iter().map(position).collect() });
        }
        body.sort_by_key(|operation| !operation.args.is_empty());
        let program = Program {
            inputs: inputs.len(),
            values: body.len(),
            outputs: vec![body.len() - 1],
            body: body.into_iter().map(Statement::Define).collect(),
            tables: Vec::new(),
            arrays: Vec::new(),
        };
        Self { program, inputs }
    }
}
