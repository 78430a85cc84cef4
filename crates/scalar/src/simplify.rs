//! Removes what no output depends on, and fuses products into the sums that use them.

use crate::program::{Id, Op, Operation, Program, Statement};

pub(crate) fn simplify(mut program: Program) -> Program {
    let mut sources = sources_of(&program);
    let uses = count_uses(&program, &sources);
    retain_used(&mut program.body, &uses);

    // A product is fused if it has one use. Uses that lead only to detached values do not count against that.
    for statement in &program.body {
        forget_detached(statement, &mut sources);
    }
    let attached_uses = count_uses(&program, &sources);
    let deciding = |(&attached, &all): (&usize, &usize)| if attached > 0 { attached } else { all };
    let deciding_uses: Vec<usize> = attached_uses.iter().zip(&uses).map(deciding).collect();
    fuse(&mut program.body, &deciding_uses);

    let uses = count_uses(&program, &sources_of(&program));
    retain_used(&mut program.body, &uses);
    program
}

/// The values that each value is computed from.
fn sources_of(program: &Program) -> Vec<Vec<Id>> {
    let mut sources = vec![Vec::new(); program.values];
    note_sources(&program.body, &mut sources);
    sources
}

/// How often the outputs, and the statements that they need, use each value.
fn count_uses(program: &Program, sources: &[Vec<Id>]) -> Vec<usize> {
    let mut uses = vec![0; program.values];
    let mut pending = program.outputs.clone();
    while let Some(id) = pending.pop() {
        uses[id] += 1;
        if uses[id] == 1 {
            pending.extend(&sources[id]);
        }
    }
    uses
}

fn forget_detached(statement: &Statement, sources: &mut [Vec<Id>]) {
    match statement {
        Statement::Define(Operation { id, op: Op::Detach, .. }) => sources[*id].clear(),
        Statement::Define(_) => {}
        Statement::Skip { body, .. } | Statement::Loop { body, .. } => {
            body.iter().for_each(|inner| forget_detached(inner, sources));
        }
    }
}

fn note_sources(body: &[Statement], sources: &mut [Vec<Id>]) {
    for statement in body {
        match statement {
            Statement::Define(operation) => sources[operation.id] = operation.args.clone(),
            Statement::Skip { needed, body, merges } => {
                note_sources(body, sources);
                for merge in merges {
                    sources[merge.result] = merge.otherwise.into_iter().chain([*needed, merge.taken]).collect();
                }
            }
            Statement::Loop { carries, body, again, .. } => {
                note_sources(body, sources);
                for carry in carries {
                    sources[carry.current] = vec![carry.initial, carry.next];
                    sources[carry.result] = vec![carry.current, *again];
                }
            }
        }
    }
}

fn retain_used(body: &mut Vec<Statement>, uses: &[usize]) {
    body.retain_mut(|statement| match statement {
        Statement::Define(operation) => uses[operation.id] > 0,
        Statement::Skip { body, merges, .. } => {
            retain_used(body, uses);
            merges.retain(|merge| uses[merge.result] > 0);
            !merges.is_empty()
        }
        Statement::Loop { carries, body, .. } => {
            retain_used(body, uses);
            carries.retain(|carry| uses[carry.current] > 0);
            !carries.is_empty()
        }
    });
}

/// Fuses within a block only, so that no product moves into a loop.
fn fuse(body: &mut [Statement], uses: &[usize]) {
    let mut products = std::collections::HashMap::new();
    for statement in body {
        match statement {
            Statement::Define(Operation { id, op: Op::Mul, args }) if uses[*id] == 1 => {
                products.insert(*id, [args[0], args[1]]);
            }
            Statement::Define(Operation { op: op @ (Op::Add | Op::Sub), args, .. }) => {
                let adds = *op == Op::Add;
                if let Some(&[a, b]) = products.get(&args[1]) {
                    (*op, *args) = (if adds { Op::MulAdd } else { Op::NegMulAdd }, vec![a, b, args[0]]);
                } else if let Some(&[a, b]) = products.get(&args[0]) {
                    (*op, *args) = (if adds { Op::MulAdd } else { Op::MulSub }, vec![a, b, args[1]]);
                }
            }
            Statement::Define(_) => {}
            Statement::Skip { body, .. } | Statement::Loop { body, .. } => fuse(body, uses),
        }
    }
}
