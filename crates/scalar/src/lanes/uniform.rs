//! Finds the values that are the same in all lanes. Memory at such an index is one load, where others need a gather.

use crate::program::{Carry, Op, Operation, Program, Statement};

/// For each value, whether it follows from constants and the counters of loops alone. Lanes go round a loop together.
pub(super) fn uniform_values(program: &Program) -> Vec<bool> {
    let mut is_uniform = vec![false; program.values];
    mark(&program.body, &mut is_uniform);
    is_uniform
}

fn mark(body: &[Statement], is_uniform: &mut [bool]) {
    for statement in body {
        match statement {
            Statement::Define(Operation { op: Op::Input(_) | Op::Read(_), .. }) => {}
            Statement::Define(Operation { id, args, .. }) => is_uniform[*id] = args.iter().all(|&arg| is_uniform[arg]),
            Statement::Skip { body, .. } => mark(body, is_uniform),
            Statement::Loop { carries, body, .. } => {
                // A loop's counter is its first carry.
                if let Some(counter) = carries.first().filter(|carry| counts(carry, body, is_uniform)) {
                    is_uniform[counter.current] = true;
                }
                mark(body, is_uniform);
            }
        }
    }
}

/// Whether a carry starts uniform, and each round adds a uniform value from outside the loop to it.
fn counts(carry: &Carry, body: &[Statement], is_uniform: &[bool]) -> bool {
    let is_step = |statement: &Statement| match statement {
        Statement::Define(Operation { id, op: Op::Add, args }) => {
            *id == carry.next && args[0] == carry.current && is_uniform[args[1]]
        }
        _ => false,
    };
    is_uniform[carry.initial] && body.iter().any(is_step)
}
