//! Checks all that the compilers assume of a program.

use std::collections::HashSet;

use crate::error::ProgramError;
use crate::program::{Carry, Id, Merge, Op, Operation, Program, Statement};

/// Float32 counts no further than this.
const MAX_ROUNDS: f32 = (1 << 24) as f32;
/// The most rows of a table or an array, which are counted in float32 too.
const MAX_ROWS: u32 = 1 << 24;

impl Program {
    /// Checks that each value is defined once and is used only in its scope, that each operation has its arguments,
    /// that each address lies within its table or array, and that each loop counts its rounds up to a limit.
    /// [`trace`](crate::trace) does this for every program.
    pub fn verify(&self) -> Result<(), ProgramError> {
        self.most_operations().map(drop)
    }

    /// Verifies the program, and counts its operations if every branch is taken and every loop goes to its limit.
    pub(crate) fn most_operations(&self) -> Result<f64, ProgramError> {
        let mut verifier = Verifier {
            program: self,
            status: vec![Status::Undefined; self.values],
            operations: vec![None; self.values],
            in_scope: Vec::new(),
            is_past_leaves: false,
            work: 0.0,
        };
        verifier.block(&self.body)?;
        self.outputs.iter().try_for_each(|&output| verifier.read(output))?;
        Ok(verifier.work)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Undefined,
    InScope,
    /// The body that defined the value has ended.
    Expired,
}

struct Verifier<'a> {
    program: &'a Program,
    /// The status of each value.
    status: Vec<Status>,
    /// The operation that defines each value, past any copies, unless control flow does.
    operations: Vec<Option<&'a Operation>>,
    /// The values in scope, in the order of their definitions.
    in_scope: Vec<Id>,
    is_past_leaves: bool,
    /// The most operations that the statements so far perform.
    work: f64,
}

impl<'a> Verifier<'a> {
    fn read(&self, id: Id) -> Result<(), ProgramError> {
        if self.status.get(id) == Some(&Status::InScope) { Ok(()) } else { Err(ProgramError::OutOfScope(id)) }
    }

    fn define(&mut self, id: Id) -> Result<(), ProgramError> {
        if self.status.get(id) != Some(&Status::Undefined) {
            return Err(ProgramError::BadDefinition(id));
        }
        self.status[id] = Status::InScope;
        self.in_scope.push(id);
        Ok(())
    }

    /// Ends the scope of all values but the first `kept`.
    fn expire(&mut self, kept: usize) {
        self.in_scope.drain(kept..).for_each(|id| self.status[id] = Status::Expired);
    }

    fn block(&mut self, body: &'a [Statement]) -> Result<(), ProgramError> {
        body.iter().try_for_each(|statement| match statement {
            Statement::Define(operation) => self.operation(operation),
            Statement::Skip { needed, body, merges } => self.branch(*needed, body, merges),
            Statement::Loop { carries, body, again, .. } => self.counted_loop(carries, body, *again),
        })
    }

    fn operation(&mut self, operation: &'a Operation) -> Result<(), ProgramError> {
        let Operation { id, op, args } = operation;
        let is_in_range = match *op {
            Op::Input(number) => number < self.program.inputs,
            Op::TableRow(rows) | Op::ArrayRow(rows) => (1..=MAX_ROWS).contains(&rows),
            Op::RotateXor(bits) => (1..u32::BITS).contains(&bits),
            _ => true,
        };
        if !is_in_range || args.len() != op.arity() {
            return Err(ProgramError::BadOperation(*id));
        } else if args.is_empty() && self.is_past_leaves {
            return Err(ProgramError::MisplacedLeaf(*id));
        }
        self.is_past_leaves |= !args.is_empty();
        args.iter().try_for_each(|&arg| self.read(arg))?;
        if !self.is_in_bounds(operation) {
            return Err(ProgramError::UncheckedAddress(*id));
        }
        self.define(*id)?;
        self.operations[*id] = if *op == Op::Copy { self.operations[args[0]] } else { Some(operation) };
        self.work += 1.0;
        Ok(())
    }

    /// Whether an access takes its address straight from the operation that keeps one within its table or array.
    fn is_in_bounds(&self, Operation { op, args, .. }: &Operation) -> bool {
        let Program { tables, arrays, .. } = self.program;
        let address = args.first().and_then(|&arg| self.operations[arg].filter(|address| address.id == arg));
        match (*op, address.map(|address| address.op)) {
            (Op::Load(table), Some(Op::TableRow(rows))) => {
                tables.get(table as usize).is_some_and(|table| table.len() == rows as usize)
            }
            (Op::Read(array) | Op::Write(array), Some(Op::ArrayRow(rows))) => {
                arrays.get(array as usize) == Some(&(rows as usize))
            }
            (Op::Load(_) | Op::Read(_) | Op::Write(_), _) => false,
            _ => true,
        }
    }

    /// Checks a body, which must define each of the values that it passes on, and pass none of them on twice.
    fn inner_block(&mut self, body: &'a [Statement], passed_on: impl Iterator<Item = Id>) -> Result<(), ProgramError> {
        self.is_past_leaves = true;
        let outer = self.in_scope.len();
        self.block(body)?;
        let mut unclaimed: HashSet<Id> = self.in_scope[outer..].iter().copied().collect();
        for id in passed_on {
            self.read(id)?;
            if !unclaimed.remove(&id) {
                return Err(ProgramError::NotLocal(id));
            }
        }
        self.expire(outer);
        Ok(())
    }

    fn branch(&mut self, needed: Id, body: &'a [Statement], merges: &[Merge]) -> Result<(), ProgramError> {
        self.read(needed)?;
        merges.iter().filter_map(|merge| merge.otherwise).try_for_each(|id| self.read(id))?;
        self.inner_block(body, merges.iter().map(|merge| merge.taken))?;
        merges.iter().try_for_each(|merge| self.define(merge.result))
    }

    fn counted_loop(&mut self, carries: &[Carry], body: &'a [Statement], again: Id) -> Result<(), ProgramError> {
        let work_before = self.work;
        carries.iter().try_for_each(|carry| self.read(carry.initial))?;
        let outer = self.in_scope.len();
        carries.iter().try_for_each(|carry| self.define(carry.current))?;
        self.inner_block(body, carries.iter().map(|carry| carry.next).chain([again]))?;
        self.expire(outer);
        let rounds = f64::from(self.limit(again, carries).ok_or(ProgramError::Unbounded(again))?.max(1.0));
        self.work += (self.work - work_before) * (rounds - 1.0);
        carries.iter().try_for_each(|carry| self.define(carry.result))
    }

    fn constant(&self, id: Id) -> Option<f32> {
        if let Op::Constant(bits) = self.operations[id]?.op { Some(f32::from_bits(bits)) } else { None }
    }

    /// The most rounds of a loop whose condition is false, is a test of a counter, or is a conjunction with such a
    /// test.
    fn limit(&self, again: Id, carries: &[Carry]) -> Option<f32> {
        let condition = self.operations[again]?;
        let tested_limit = |id: &Id| carries.iter().find_map(|carry| self.counter_limit(*id, carry));
        match condition.op {
            // A factor that could be infinite would keep the product from being zero.
            Op::Mul if condition.args.iter().all(|&factor| self.is_mask(factor)) => {
                condition.args.iter().find_map(tested_limit)
            }
            // Lanes test a mask by its bits, so −0 would not end the loop.
            Op::Constant(0) => Some(1.0),
            _ => tested_limit(&again),
        }
    }

    /// Whether a value is 0 or 1 whatever the inputs are.
    fn is_mask(&self, id: Id) -> bool {
        self.operations[id].is_some_and(|operation| matches!(operation.op, Op::Less | Op::Finite))
    }

    /// The constant, if a value says that `carry`, which rises from 0 by 1 in each round, is below a constant.
    fn counter_limit(&self, id: Id, carry: &Carry) -> Option<f32> {
        let test = self.operations[id].filter(|test| test.op == Op::Less)?;
        let step = self.operations[carry.next].filter(|step| step.op == Op::Add)?;
        let counts = step.args[0] == carry.current && self.constant(step.args[1])? == 1.0;
        let is_tested = self.operations[test.args[0]]?.id == step.id;
        let limit = self.constant(test.args[1])?;
        (counts && is_tested && limit <= MAX_ROUNDS && self.constant(carry.initial)? == 0.0).then_some(limit)
    }
}
