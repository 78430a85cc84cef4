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

    drop_unused(&mut program);
    drop_unused_memory(&mut program);
    program
}

/// Removes the statements that no output depends on.
pub(crate) fn drop_unused(program: &mut Program) {
    let uses = count_uses(program, &sources_of(program));
    retain_used(&mut program.body, &uses);
}

fn for_each_op(body: &mut [Statement], action: &mut impl FnMut(&mut Op)) {
    for statement in body {
        match statement {
            Statement::Define(operation) => action(&mut operation.op),
            Statement::Skip { body, .. } | Statement::Loop { body, .. } => for_each_op(body, action),
        }
    }
}

/// Drops the tables and arrays that nothing reads, and numbers the others anew.
fn drop_unused_memory(program: &mut Program) {
    /// Keeps the items that are used, and returns the new number of each.
    fn retain<T>(items: &mut Vec<T>, is_used: &[bool]) -> Vec<u32> {
        let mut kept = is_used.iter();
        items.retain(|_| kept.next() == Some(&true));
        is_used.iter().scan(0, |count, &is_used| Some(std::mem::replace(count, *count + u32::from(is_used)))).collect()
    }
    let mut is_loaded = vec![false; program.tables.len()];
    let mut is_read = vec![false; program.arrays.len()];
    for_each_op(&mut program.body, &mut |op| match *op {
        Op::Load(table) => is_loaded[table as usize] = true,
        Op::Read(array) => is_read[array as usize] = true,
        _ => {}
    });
    let tables = retain(&mut program.tables, &is_loaded);
    let arrays = retain(&mut program.arrays, &is_read);
    for_each_op(&mut program.body, &mut |op| *op = op.renumbered(&tables, &arrays));
}

/// The values that each value is computed from. Each array follows as one more value, whose sources are its writes.
fn sources_of(program: &Program) -> Vec<Vec<Id>> {
    let mut sources = vec![Vec::new(); program.values + program.arrays.len()];
    note_sources(&program.body, program.values, &[], &mut sources);
    sources
}

/// How often the outputs, and the statements that they need, use each value.
fn count_uses(program: &Program, sources: &[Vec<Id>]) -> Vec<usize> {
    let mut uses = vec![0; sources.len()];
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

/// `conditions` decide whether and how often the body runs, so a write in it depends on them.
fn note_sources(body: &[Statement], first_array: Id, conditions: &[Id], sources: &mut [Vec<Id>]) {
    for statement in body {
        match statement {
            Statement::Define(Operation { id, op: Op::Read(array), args }) => {
                sources[*id] = vec![args[0], first_array + *array as Id];
            }
            Statement::Define(Operation { id, op: Op::Write(array), args }) => {
                sources[*id] = [args, conditions].concat();
                sources[first_array + *array as Id].push(*id);
            }
            Statement::Define(operation) => sources[operation.id] = operation.args.clone(),
            Statement::Skip { needed, body, merges } => {
                note_sources(body, first_array, &[conditions, &[*needed]].concat(), sources);
                for merge in merges {
                    sources[merge.result] = merge.otherwise.into_iter().chain([*needed, merge.taken]).collect();
                }
            }
            Statement::Loop { carries, body, again, .. } => {
                note_sources(body, first_array, &[conditions, &[*again]].concat(), sources);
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
            !body.is_empty()
        }
        Statement::Loop { carries, body, .. } => {
            retain_used(body, uses);
            carries.retain(|carry| uses[carry.current] > 0);
            !body.is_empty()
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
