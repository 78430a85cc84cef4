//! Which slot each vector register holds. When none is free, the value needed furthest ahead makes room (Belady 1966).

use super::assembler::{Assembler, Source, Vector};
use super::liveness::{Assignment, BasicBlock, LATER, NEVER};

/// An operand in memory is loaded into a register only if it is read again within so many assignments.
const WORTH_LOADING: usize = 24;

#[derive(Clone, Copy)]
struct Entry {
    slot: usize,
    next_read: usize,
    /// The slot in memory is out of date.
    dirty: bool,
}

pub(super) struct Cache {
    pub assembler: Assembler,
    entries: Vec<Option<Entry>>,
    homes: Vec<Option<Vector>>,
    position: usize,
    /// The current assignment's destination, and its arguments, each with its next read.
    result: (usize, usize),
    args: Vec<(usize, usize)>,
}

impl Cache {
    pub fn new(assembler: Assembler, slots: usize) -> Self {
        let entries = vec![None; assembler.scratch()];
        Self { assembler, entries, homes: vec![None; slots], position: 0, result: (0, NEVER), args: Vec::new() }
    }

    /// What is cached stays so if this basic block can be reached only from the one before.
    pub fn begin(&mut self, block: &BasicBlock) {
        for register in 0..self.entries.len() {
            match &mut self.entries[register] {
                Some(entry) if !block.is_target && block.reads_on_entry.contains(entry.slot) => {
                    let reads =
                        |assignment: &Assignment| assignment.args[..assignment.op.arity()].contains(&entry.slot);
                    entry.next_read = block.assignments.iter().position(reads).unwrap_or(LATER);
                }
                _ => self.forget(register),
            }
        }
    }

    pub fn advance(&mut self, position: usize, assignment: &Assignment) {
        (self.position, self.result) = (position, (assignment.to, assignment.next_reads[0]));
        self.args = (0..assignment.op.arity())
            .map(|index| (assignment.args[index], assignment.next_reads[1 + index]))
            .collect();
    }

    fn next_read(&self, slot: usize) -> Option<usize> {
        self.args.iter().find(|(arg, _)| *arg == slot).map(|&(_, next_read)| next_read)
    }

    pub fn holds(&self, slot: usize) -> bool {
        self.homes[slot].is_some()
    }

    /// Whether an argument is in a register that this assignment may overwrite.
    pub fn expires(&self, slot: usize) -> bool {
        self.holds(slot) && self.next_read(slot) == Some(NEVER)
    }

    pub fn register(&mut self, slot: usize) -> Vector {
        self.homes[slot].unwrap_or_else(|| {
            let register = self.vacant();
            self.assembler.copy(register, Source::Slot(slot));
            self.hold(register, Entry { slot, next_read: self.position, dirty: false });
            register
        })
    }

    pub fn source(&mut self, slot: usize) -> Source {
        let soon = self.next_read(slot).is_some_and(|next_read| next_read <= self.position + WORTH_LOADING);
        if soon || self.holds(slot) { Source::Register(self.register(slot)) } else { Source::Slot(slot) }
    }

    /// A register that holds nothing, and held none of this assignment's arguments.
    pub fn vacant(&mut self) -> Vector {
        let urgency = |entry: &Option<Entry>| match entry {
            None => Some((NEVER, true)),
            Some(entry) => self.next_read(entry.slot).is_none().then_some((entry.next_read, !entry.dirty)),
        };
        let register =
            (0..self.entries.len()).max_by_key(|&register| urgency(&self.entries[register])).unwrap_or_default();
        self.save(register);
        self.forget(register);
        register
    }

    /// Ends an assignment whose instruction reads all its operands before it writes, and gives the register for its
    /// result.
    pub fn result(&mut self) -> Vector {
        let expiring = self.args.iter().find(|&&(slot, _)| self.expires(slot)).and_then(|&(slot, _)| self.homes[slot]);
        let register = expiring.unwrap_or_else(|| self.vacant());
        self.result_in(register);
        register
    }

    /// Ends an assignment that leaves its result in `register`.
    pub fn result_in(&mut self, register: Vector) {
        self.retire_arguments();
        let (slot, next_read) = self.result;
        self.homes[slot].into_iter().chain([register]).for_each(|register| self.forget(register));
        self.hold(register, Entry { slot, next_read, dirty: true });
    }

    /// Ends an assignment that has no result.
    pub fn retire_arguments(&mut self) {
        for (slot, next_read) in std::mem::take(&mut self.args) {
            match self.homes[slot] {
                Some(register) if next_read == NEVER => self.forget(register),
                Some(register) => self.entries[register].iter_mut().for_each(|entry| entry.next_read = next_read),
                None => {}
            }
        }
    }

    /// Brings every slot that is still needed up to date.
    pub fn write_back(&mut self) {
        (0..self.entries.len()).for_each(|register| self.save(register));
    }

    /// Ends an assignment that works on memory and keeps no register.
    pub fn spill_for_call(&mut self) {
        self.write_back();
        self.args.clear();
        (0..self.entries.len()).for_each(|register| self.forget(register));
    }

    fn hold(&mut self, register: Vector, entry: Entry) {
        (self.entries[register], self.homes[entry.slot]) = (Some(entry), Some(register));
    }

    fn save(&mut self, register: Vector) {
        if let Some(entry) = self.entries[register].as_mut().filter(|entry| entry.dirty && entry.next_read != NEVER) {
            self.assembler.store(entry.slot, register);
            entry.dirty = false;
        }
    }

    fn forget(&mut self, register: Vector) {
        if let Some(entry) = self.entries[register].take() {
            self.homes[entry.slot] = None;
        }
    }
}
