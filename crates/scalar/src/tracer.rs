//! The recorder behind [`Expr`](crate::Expr): it appends statements and shares repeated ones.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::program::{Id, Op, Operation, Program, Statement};

thread_local! {
    static TRACER: RefCell<Option<Tracer>> = const { RefCell::new(None) };
}

/// Gives access to the recording in progress on this thread.
pub(crate) fn with_tracer<T>(action: impl FnOnce(&mut Tracer) -> T) -> T {
    TRACER.with_borrow_mut(|tracer| action(tracer.as_mut().expect("an Expr was used outside `trace`")))
}

/// Records all that `body` does. It returns the program's outputs.
pub(crate) fn record(body: impl FnOnce() -> Vec<Id>) -> Program {
    let outer = TRACER.replace(Some(Tracer { blocks: vec![Block::default()], ..Tracer::default() }));
    let outputs = body();
    let mut tracer = TRACER.replace(outer).expect("the tracer was installed above");
    let mut body = std::mem::take(&mut tracer.leaves.statements);
    body.extend(tracer.close());
    Program { inputs: tracer.inputs, values: tracer.definitions.len(), body, outputs }
}

#[derive(Default)]
struct Block {
    statements: Vec<Statement>,
    known: HashMap<(Op, Vec<Id>), Id>,
    /// The first value that the block's own statements could define.
    first: Id,
}

#[derive(Default)]
pub(crate) struct Tracer {
    /// By id. Values made by control flow have no operation.
    pub definitions: Vec<Option<Operation>>,
    /// Inputs and constants, which every block sees.
    leaves: Block,
    /// The open blocks, outermost first.
    blocks: Vec<Block>,
    inputs: usize,
}

impl Tracer {
    /// The value of `op(args)`: an earlier one that is in scope, or else a new one.
    pub fn define(&mut self, op: Op, args: &[Id]) -> Id {
        let key = (op, args.to_vec());
        if let Some(&id) = self.blocks.iter().chain([&self.leaves]).find_map(|block| block.known.get(&key)) {
            return id;
        }
        if let Op::Input(number) = op {
            self.inputs = self.inputs.max(number + 1);
        }
        let id = self.append(op, args);
        self.block_for(args).known.insert(key, id);
        id
    }

    fn append(&mut self, op: Op, args: &[Id]) -> Id {
        let operation = Operation { id: self.definitions.len(), op, args: args.to_vec() };
        self.definitions.push(Some(operation.clone()));
        self.block_for(args).statements.push(Statement::Define(operation));
        self.definitions.len() - 1
    }

    fn block_for(&mut self, args: &[Id]) -> &mut Block {
        if args.is_empty() { &mut self.leaves } else { self.innermost() }
    }

    fn innermost(&mut self) -> &mut Block {
        self.blocks.last_mut().expect("the outermost block stays open")
    }

    /// A value for control flow to define.
    pub fn fresh(&mut self) -> Id {
        self.definitions.push(None);
        self.definitions.len() - 1
    }

    /// Copies any of `values` that the innermost block did not define, or that occurs twice.
    pub fn distinct_and_local(&mut self, values: &[Id]) -> Vec<Id> {
        let mut distinct = Vec::new();
        for &id in values {
            let leaf = self.definitions[id].as_ref().is_some_and(|operation| operation.args.is_empty());
            let usable = id >= self.innermost().first && !leaf && !distinct.contains(&id);
            distinct.push(if usable { id } else { self.append(Op::Copy, &[id]) });
        }
        distinct
    }

    /// Starts a block, and returns the first value that it could define.
    pub fn open(&mut self) -> Id {
        self.blocks.push(Block { first: self.definitions.len(), ..Block::default() });
        self.definitions.len()
    }

    pub fn close(&mut self) -> Vec<Statement> {
        self.blocks.pop().expect("each close follows an open").statements
    }

    pub fn push(&mut self, statement: Statement) {
        self.innermost().statements.push(statement);
    }
}
