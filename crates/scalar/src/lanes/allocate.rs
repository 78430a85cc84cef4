//! Gives each value a register by linear scan, and lays out the instructions.
//!
//! Both passes count positions alike: one for each operation, and one each for entering and leaving a branch or a loop.
//! A value that passes through control flow keeps its register where it can, so a skipped branch costs no copies.

use super::uniform::uniform_values;
use super::{Instruction, Listing, Register};
use crate::program::{Id, Op, Operation, Program, Statement};

pub(super) fn compile(program: &Program) -> Listing {
    let mut lifetimes = Lifetimes::new(program.values);
    lifetimes.scan(&program.body);
    for &output in &program.outputs {
        lifetimes.last_read[output] = usize::MAX;
    }
    let mut allocator = Allocator {
        last_read: lifetimes.last_read,
        home: vec![0; program.values],
        preferred: vec![None; program.values],
        slots: vec![Slot::default(); program.inputs],
        is_uniform: uniform_values(program),
        ..Allocator::default()
    };
    allocator.place_leaves(&program.body);
    allocator.emit(&program.body);
    let outputs = program.outputs.iter().map(|&output| allocator.home[output]).collect();
    let arrays = program.arrays.iter().scan(0, |end, rows| Some(std::mem::replace(end, *end + rows)..*end));
    Listing {
        registers: allocator.slots.len().max(1),
        inputs: program.inputs,
        outputs,
        tables: program.tables.clone(),
        arrays: arrays.collect(),
        ..allocator.code
    }
}

struct Lifetimes {
    position: usize,
    /// How many loops enclose each value's definition.
    depth: Vec<usize>,
    last_read: Vec<usize>,
    /// The values that each open loop reads from just outside it. They must survive all its rounds.
    captured: Vec<Vec<Id>>,
}

impl Lifetimes {
    fn new(values: usize) -> Self {
        Self { position: 0, depth: vec![0; values], last_read: vec![0; values], captured: Vec::new() }
    }

    /// Moves on by one position, which reads and then defines values.
    fn advance(&mut self, reads: impl IntoIterator<Item = Id>, defines: impl IntoIterator<Item = Id>) {
        self.position += 1;
        for id in reads {
            self.last_read[id] = self.position;
            if let Some(captured) = self.captured.get_mut(self.depth[id]) {
                captured.push(id);
            }
        }
        for id in defines {
            self.define(id);
        }
    }

    fn define(&mut self, id: Id) {
        self.depth[id] = self.captured.len();
        self.last_read[id] = self.position;
    }

    fn scan(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Define(operation) => self.advance(operation.args.iter().copied(), [operation.id]),
                Statement::Skip { needed, body, merges } => {
                    self.advance(merges.iter().filter_map(|merge| merge.otherwise).chain([*needed]), []);
                    self.scan(body);
                    self.advance(merges.iter().map(|merge| merge.taken), merges.iter().map(|merge| merge.result));
                }
                Statement::Loop { carries, body, again, .. } => {
                    self.advance(carries.iter().map(|carry| carry.initial), []);
                    self.captured.push(Vec::new());
                    carries.iter().for_each(|carry| self.define(carry.current));
                    self.scan(body);
                    self.advance(carries.iter().map(|carry| carry.next).chain([*again]), []);
                    for id in self.captured.pop().unwrap_or_default() {
                        self.last_read[id] = self.position;
                    }
                    carries.iter().for_each(|carry| self.define(carry.result));
                }
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// The position of the last read of what the register holds.
    busy_until: usize,
    /// How many open branches and loops will leave a result in it.
    reservations: usize,
}

/// A value's ids on entering a branch or a loop, at the end of its body, and after it.
type Passing = (Option<Id>, Id, Id);

#[derive(Default)]
struct Allocator {
    code: Listing,
    position: usize,
    last_read: Vec<usize>,
    home: Vec<Register>,
    is_uniform: Vec<bool>,
    /// The register that a value would have to be copied to at the end of its block.
    preferred: Vec<Option<Register>>,
    slots: Vec<Slot>,
    /// A run may not grow across a jump's target.
    last_target: usize,
}

impl Allocator {
    fn slot(&mut self, register: Register) -> &mut Slot {
        &mut self.slots[register as usize]
    }

    fn new_register(&mut self) -> Register {
        self.slots.push(Slot::default());
        Register::try_from(self.slots.len() - 1).expect("the program keeps too many values at once")
    }

    /// A register that nothing reads at `position` or later.
    fn free_from(&mut self, position: usize) -> Register {
        let free = self.slots.iter().position(|slot| slot.busy_until < position && slot.reservations == 0);
        free.map_or_else(|| self.new_register(), |register| register as Register)
    }

    /// A register for a value: its preferred one if that is free, and else what `free_from` gives.
    fn choose(&mut self, id: Id, position: usize) -> Register {
        match self.preferred[id] {
            Some(register) if self.slots[register as usize].busy_until < position => register,
            _ => self.free_from(position),
        }
    }

    fn settle(&mut self, id: Id, register: Register) {
        self.home[id] = register;
        self.slot(register).busy_until = self.last_read[id];
    }

    fn place_leaves(&mut self, body: &[Statement]) {
        for statement in body {
            match *statement {
                Statement::Define(Operation { id, op: Op::Input(number), .. }) => self.settle(id, number as Register),
                Statement::Define(Operation { id, op: Op::Constant(bits) | Op::Word(bits), .. }) => {
                    let register = self.new_register();
                    self.last_read[id] = usize::MAX;
                    self.settle(id, register);
                    self.code.constants.push((register, bits));
                }
                _ => {}
            }
        }
    }

    fn push(&mut self, op: Op, operands: [Register; 4]) {
        let index = self.code.operands.len() as u32;
        self.code.operands.push(operands);
        match self.code.instructions[self.last_target..].last_mut() {
            Some(Instruction::Run(last, range)) if *last == op => range.end += 1,
            _ => self.code.instructions.push(Instruction::Run(op, index..index + 1)),
        }
    }

    fn copy(&mut self, to: Register, from: Register) {
        if to != from {
            self.push(Op::Copy, [to, from, 0, 0]);
        }
    }

    fn target_here(&mut self) -> u32 {
        self.last_target = self.code.instructions.len();
        self.last_target as u32
    }

    /// Reserves a register for each passing value, holding the entering one. It takes over that value's own
    /// register if nothing reads the value after `dead_by`.
    fn enter(&mut self, passing: &[Passing], dead_by: usize) -> Vec<Register> {
        let mut registers = Vec::new();
        for &(entering, leaving, result) in passing {
            let dying = entering.filter(|&id| self.last_read[id] <= dead_by).map(|id| self.home[id]);
            let inherited = dying.filter(|own| !registers.contains(own));
            let register = inherited.unwrap_or_else(|| self.choose(result, self.position));
            if let Some(entering) = entering {
                self.copy(register, self.home[entering]);
            }
            let position = self.position;
            let slot = self.slot(register);
            slot.reservations += 1;
            slot.busy_until = slot.busy_until.max(position);
            self.preferred[leaving] = Some(register);
            registers.push(register);
        }
        registers
    }

    /// Copies each leaving value to its reserved register, as if all at once.
    fn leave(&mut self, passing: &[Passing], registers: &[Register]) {
        self.position += 1;
        for (&(_, leaving, _), &register) in passing.iter().zip(registers) {
            let home = self.home[leaving];
            if home != register && registers.contains(&home) {
                let spare = self.free_from(self.position);
                self.copy(spare, home);
                self.settle(leaving, spare);
            }
        }
        for (&(_, leaving, result), &register) in passing.iter().zip(registers) {
            self.copy(register, self.home[leaving]);
            self.slot(register).reservations -= 1;
            self.settle(result, register);
        }
    }

    fn emit(&mut self, body: &[Statement]) {
        for statement in body {
            self.position += 1;
            match statement {
                Statement::Define(Operation { args, .. }) if args.is_empty() => {}
                Statement::Define(Operation { id, op, args }) => {
                    let register = self.choose(*id, self.position + 1);
                    if matches!(op, Op::Load(_) | Op::Read(_) | Op::Write(_)) && self.is_uniform[args[0]] {
                        self.code.uniform_accesses.insert(self.code.operands.len());
                    }
                    let arg = |i: usize| args.get(i).map_or(0, |&arg| self.home[arg]);
                    self.push(*op, [register, arg(0), arg(1), arg(2)]);
                    self.settle(*id, register);
                }
                Statement::Skip { needed, body, merges } => {
                    let passing: Vec<_> = merges.iter().map(|m| (m.otherwise, m.taken, m.result)).collect();
                    let registers = self.enter(&passing, self.position + positions(body));
                    let jump = self.code.instructions.len();
                    let mask = self.home[*needed];
                    self.code.instructions.push(Instruction::Jump { mask, if_any: false, target: 0 });
                    self.emit(body);
                    self.leave(&passing, &registers);
                    self.code.instructions[jump] =
                        Instruction::Jump { mask, if_any: false, target: self.target_here() };
                }
                Statement::Loop { carries, body, again, .. } => {
                    let passing: Vec<_> = carries.iter().map(|c| (Some(c.initial), c.next, c.result)).collect();
                    let registers = self.enter(&passing, self.position);
                    for (carry, &register) in carries.iter().zip(&registers) {
                        self.settle(carry.current, register);
                    }
                    let target = self.target_here();
                    self.emit(body);
                    if registers.contains(&self.home[*again]) {
                        let spare = self.free_from(self.position + 1);
                        self.copy(spare, self.home[*again]);
                        self.settle(*again, spare);
                    }
                    self.leave(&passing, &registers);
                    self.code.instructions.push(Instruction::Jump { mask: self.home[*again], if_any: true, target });
                }
            }
        }
    }
}

fn positions(body: &[Statement]) -> usize {
    let size = |statement: &Statement| match statement {
        Statement::Define(_) => 1,
        Statement::Skip { body, .. } | Statement::Loop { body, .. } => positions(body) + 2,
    };
    body.iter().map(size).sum()
}
