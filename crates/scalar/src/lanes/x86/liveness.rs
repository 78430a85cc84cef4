//! Cuts a listing into basic blocks, which are straight-line code, and finds when each value is next read.

use std::collections::BTreeSet;

use crate::lanes::{Instruction, Listing};
use crate::program::Op;

/// Positions of a next read that lie beyond any basic block.
pub(super) const LATER: usize = usize::MAX - 1;
pub(super) const NEVER: usize = usize::MAX;

/// An operation on slots of the frame.
pub(super) struct Assignment {
    pub op: Op,
    pub to: usize,
    /// The first `op.arity()` count.
    pub args: [usize; 3],
    /// Where the result is next read, and then where each argument is.
    pub next_reads: [usize; 4],
    /// Whether it reaches a table or an array at one address in all lanes.
    pub is_uniform: bool,
}

pub(super) struct Jump {
    pub mask: usize,
    pub if_any: bool,
    /// The basic block that it leads to.
    pub target: usize,
}

pub(super) struct BasicBlock {
    pub assignments: Vec<Assignment>,
    pub jump: Option<Jump>,
    pub is_target: bool,
    pub reads_on_entry: Slots,
}

#[derive(Clone, PartialEq)]
pub(super) struct Slots(Vec<u64>);

impl Slots {
    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }

    fn set(&mut self, slot: usize, member: bool) {
        self.0[slot / 64] = self.0[slot / 64] & !(1 << (slot % 64)) | u64::from(member) << (slot % 64);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..64 * self.0.len()).filter(|&slot| self.contains(slot))
    }
}

/// The basic blocks of a listing. The last is empty, and reads the outputs.
pub(super) fn basic_blocks(listing: &Listing) -> Vec<BasicBlock> {
    let mut blocks = cut(listing);
    let last = blocks.len() - 1;
    listing.outputs.iter().for_each(|&output| blocks[last].reads_on_entry.set(output as usize, true));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..last).rev() {
            let mut live = live_at_end(&blocks, index);
            for assignment in blocks[index].assignments.iter().rev() {
                live.set(assignment.to, false);
                assignment.args[..assignment.op.arity()].iter().for_each(|&arg| live.set(arg, true));
            }
            changed |= live != blocks[index].reads_on_entry;
            blocks[index].reads_on_entry = live;
        }
    }
    for index in 0..last {
        let live = live_at_end(&blocks, index);
        let mut next: Vec<usize> =
            (0..listing.registers).map(|slot| if live.contains(slot) { LATER } else { NEVER }).collect();
        for (position, assignment) in blocks[index].assignments.iter_mut().enumerate().rev() {
            assignment.next_reads[0] = std::mem::replace(&mut next[assignment.to], NEVER);
            let args = &assignment.args[..assignment.op.arity()];
            args.iter().enumerate().for_each(|(index, &arg)| assignment.next_reads[1 + index] = next[arg]);
            args.iter().for_each(|&arg| next[arg] = position);
        }
    }
    blocks
}

fn live_at_end(blocks: &[BasicBlock], index: usize) -> Slots {
    let mut live = blocks[index + 1].reads_on_entry.clone();
    if let Some(jump) = &blocks[index].jump {
        live.0.iter_mut().zip(&blocks[jump.target].reads_on_entry.0).for_each(|(word, other)| *word |= other);
        live.set(jump.mask, true);
    }
    live
}

fn cut(listing: &Listing) -> Vec<BasicBlock> {
    let count = listing.instructions.len();
    let mut starts = BTreeSet::from([0, count]);
    let mut targets = BTreeSet::new();
    for (index, instruction) in listing.instructions.iter().enumerate() {
        if let Instruction::Jump { target, .. } = *instruction {
            starts.extend([index + 1, target as usize]);
            targets.insert(target as usize);
        }
    }
    let starts: Vec<usize> = starts.into_iter().collect();
    let block = |(index, &start): (usize, &usize)| {
        let mut assignments = Vec::new();
        let mut jump = None;
        for instruction in &listing.instructions[start..starts.get(index + 1).copied().unwrap_or(count)] {
            match *instruction {
                Instruction::Run(op, ref range) => {
                    assignments.extend((range.start as usize..range.end as usize).map(|position| {
                        let [to, args @ ..] = listing.operands[position].map(|slot| slot as usize);
                        let is_uniform = listing.uniform_accesses.contains(&position);
                        Assignment { op, to, args, next_reads: [NEVER; 4], is_uniform }
                    }));
                }
                Instruction::Jump { mask, if_any, target } => {
                    jump = Some(Jump {
                        mask: mask as usize,
                        if_any,
                        target: starts.partition_point(|&start| start < target as usize),
                    });
                }
            }
        }
        let reads_on_entry = Slots(vec![0; listing.registers.div_ceil(64)]);
        BasicBlock { assignments, jump, is_target: targets.contains(&start), reads_on_entry }
    };
    starts.iter().enumerate().map(block).collect()
}
