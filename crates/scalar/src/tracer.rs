//! The recorder behind [`Expr`](crate::Expr): it appends statements and shares repeated ones.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::TraceError;
use crate::program::{Constants, Id, Op, Operation, Program, Statement};

thread_local! {
    static TRACER: RefCell<Option<Tracer>> = const { RefCell::new(None) };
}

/// Gives access to the recording in progress on this thread.
pub(crate) fn with_tracer<T>(action: impl FnOnce(&mut Tracer) -> T) -> T {
    TRACER.with_borrow_mut(|tracer| action(tracer.as_mut().expect("an Expr was used outside `trace`")))
}

/// How many values the recording in progress on this thread has made, if there is one.
pub fn recorded_values() -> Option<usize> {
    TRACER.with_borrow(|tracer| Some(tracer.as_ref()?.definitions.len()))
}

pub(crate) fn is_current(handle: Handle) -> bool {
    TRACER.with_borrow(|tracer| tracer.as_ref().is_some_and(|tracer| tracer.recording == handle.recording))
}

/// Puts the recording that was in progress before back in place, also when a formula panics.
struct Interrupted(Option<Tracer>);

impl Drop for Interrupted {
    fn drop(&mut self) {
        TRACER.set(self.0.take());
    }
}

/// Records all that `body` does. `body` returns the program's outputs.
pub(crate) fn record(body: impl FnOnce() -> Vec<Id>) -> Result<Program, TraceError> {
    static RECORDINGS: AtomicU64 = AtomicU64::new(0);
    let recording = RECORDINGS.fetch_add(1, Ordering::Relaxed);
    let fresh = Tracer { recording, blocks: vec![Block::default()], ..Tracer::default() };
    let _interrupted = Interrupted(TRACER.replace(Some(fresh)));
    let outputs = body();
    let mut tracer = TRACER.take().expect("the tracer was installed above");
    let mut body = std::mem::take(&mut tracer.leaves.statements);
    body.extend(tracer.close());
    let Tracer { inputs, definitions, tables, arrays, fault, .. } = tracer;
    fault.map_or(Ok(Program { inputs, values: definitions.len(), body, outputs, tables, arrays }), Err)
}

/// A value of one particular recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle {
    recording: u64,
    pub id: Id,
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
    /// Tells this recording from all others of the process.
    recording: u64,
    /// The first mistake of the formula. Recording goes on past it, but gives no program.
    fault: Option<TraceError>,
    /// The values that each open loop carries from round to round.
    pub open_loops: Vec<Range<Id>>,
    /// The operation that defines each value. Values made by control flow have none.
    pub definitions: Vec<Option<Operation>>,
    /// Inputs and constants, which every block sees.
    leaves: Block,
    /// The open blocks, outermost first.
    blocks: Vec<Block>,
    inputs: usize,
    tables: Vec<Constants>,
    arrays: Vec<usize>,
}

impl Tracer {
    pub fn fail(&mut self, fault: TraceError) {
        self.fault.get_or_insert(fault);
    }

    pub fn handle(&self, id: Id) -> Handle {
        Handle { recording: self.recording, id }
    }

    /// The value that a handle names. One of another recording is a fault, and zero stands in for it.
    pub fn resolve(&mut self, handle: Handle) -> Id {
        if handle.recording == self.recording {
            return handle.id;
        }
        self.fail(TraceError::StaleValue);
        self.define(Op::Constant(0), &[])
    }

    /// The number of the table with these constants.
    pub fn table(&mut self, constants: &Constants) -> u32 {
        let is_same = |known: &Constants| known.as_ptr() == constants.as_ptr();
        let known =
            self.tables.iter().position(is_same).or_else(|| self.tables.iter().position(|own| own == constants));
        known.unwrap_or_else(|| {
            self.tables.push(constants.clone());
            self.tables.len() - 1
        }) as u32
    }

    /// The number of a new array.
    pub fn array(&mut self, rows: usize) -> u32 {
        self.arrays.push(rows);
        self.arrays.len() as u32 - 1
    }

    /// The number of the array that a handle names. One of another recording is a fault.
    pub fn resolve_array(&mut self, handle: Handle) -> u32 {
        self.resolve(handle) as u32
    }

    /// Whether a value comes straight from a comparison, and so is 0 or 1.
    pub fn is_comparison(&mut self, handle: Handle) -> bool {
        let id = self.resolve(handle);
        self.definitions[id].as_ref().is_some_and(|operation| matches!(operation.op, Op::Less | Op::Finite))
    }

    /// Whether, for each open loop, some of `values` follow from what that loop carries.
    pub fn change_in_every_loop(&self, values: &[Id]) -> bool {
        let Some(outermost) = self.open_loops.first() else { return true };
        let mut sources = HashSet::new();
        let mut pending = values.to_vec();
        while let Some(id) = pending.pop() {
            if id >= outermost.start && sources.insert(id) {
                pending.extend(self.definitions[id].iter().flat_map(|operation| &operation.args));
            }
        }
        self.open_loops.iter().all(|carried| carried.clone().any(|id| sources.contains(&id)))
    }

    /// The value of `op(args)`: an earlier one that is in scope, or else a new one.
    pub fn define(&mut self, op: Op, args: &[Id]) -> Id {
        // What an array holds changes, so no access stands for another.
        if matches!(op, Op::Read(_) | Op::Write(_)) {
            return self.append(op, args);
        }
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
        let mut seen = HashSet::new();
        for &id in values {
            let leaf = self.definitions[id].as_ref().is_some_and(|operation| operation.args.is_empty());
            let usable = id >= self.innermost().first && !leaf && seen.insert(id);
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
