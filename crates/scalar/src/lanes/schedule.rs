//! Reorders straight-line code into runs of one operation, so that the interpreter decodes once per run.

use std::collections::HashSet;

use crate::program::{Id, Op, Operation, Statement};

/// How far ahead an operation may be taken from. A longer reach gives longer runs but more live registers.
const REACH: usize = 128;

pub(super) fn group_by_operation(body: &mut Vec<Statement>) {
    let mut straight = Vec::new();
    for mut statement in std::mem::take(body) {
        match statement {
            // No read may pass a write.
            Statement::Define(Operation { op: Op::Write(_), .. }) => {
                reorder(std::mem::take(&mut straight), body);
                body.push(statement);
            }
            Statement::Define(operation) => straight.push(operation),
            Statement::Skip { body: ref mut inner, .. } | Statement::Loop { body: ref mut inner, .. } => {
                group_by_operation(inner);
                reorder(std::mem::take(&mut straight), body);
                body.push(statement);
            }
        }
    }
    reorder(straight, body);
}

/// Takes the oldest waiting operation, and with it each of its kind within reach whose arguments are ready.
fn reorder(operations: Vec<Operation>, ordered: &mut Vec<Statement>) {
    let mut undefined: HashSet<Id> = operations.iter().map(|operation| operation.id).collect();
    let mut later = operations.into_iter();
    let mut window: Vec<Operation> = later.by_ref().take(REACH).collect();
    while let Some(op) = window.first().map(|oldest| oldest.op) {
        let start = ordered.len();
        // Sweeping repeatedly keeps an operation away from the one that it waits for.
        loop {
            let ready = |next: &mut Operation| next.op == op && !next.args.iter().any(|arg| undefined.contains(arg));
            let sweep: Vec<Operation> = window.extract_if(.., ready).collect();
            if sweep.is_empty() {
                break;
            }
            for operation in sweep {
                undefined.remove(&operation.id);
                ordered.push(Statement::Define(operation));
            }
        }
        window.extend(later.by_ref().take(ordered.len() - start));
    }
}
