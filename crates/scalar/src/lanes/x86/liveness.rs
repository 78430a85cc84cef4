//! Cuts a listing into stretches of straight-line code, and finds when each value is next read.

use std::collections::BTreeSet;

use crate::lanes::{Instruction, Listing};
use crate::program::Op;

/// Positions of a next read that lie beyond any stretch.
pub(super) const LATER: usize = usize::MAX - 1;
pub(super) const NEVER: usize = usize::MAX;

pub(super) struct Step {
    pub op: Op,
    pub to: usize,
    /// The first `op.arity()` count.
    pub args: [usize; 3],
    /// For the result, and then for each argument.
    pub next_reads: [usize; 4],
}

pub(super) struct Jump {
    pub mask: usize,
    pub if_any: bool,
    /// A stretch.
    pub target: usize,
}

pub(super) struct Stretch {
    pub steps: Vec<Step>,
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

/// The last stretch is empty, and reads the outputs.
pub(super) fn stretches(listing: &Listing) -> Vec<Stretch> {
    let mut stretches = cut(listing);
    let last = stretches.len() - 1;
    listing.outputs.iter().for_each(|&output| stretches[last].reads_on_entry.set(output.into(), true));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..last).rev() {
            let mut live = live_at_end(&stretches, index);
            for step in stretches[index].steps.iter().rev() {
                live.set(step.to, false);
                step.args[..step.op.arity()].iter().for_each(|&arg| live.set(arg, true));
            }
            changed |= live != stretches[index].reads_on_entry;
            stretches[index].reads_on_entry = live;
        }
    }
    for index in 0..last {
        let live = live_at_end(&stretches, index);
        let mut next: Vec<usize> =
            (0..listing.registers).map(|slot| if live.contains(slot) { LATER } else { NEVER }).collect();
        for (position, step) in stretches[index].steps.iter_mut().enumerate().rev() {
            step.next_reads[0] = std::mem::replace(&mut next[step.to], NEVER);
            let args = &step.args[..step.op.arity()];
            args.iter().enumerate().for_each(|(index, &arg)| step.next_reads[1 + index] = next[arg]);
            args.iter().for_each(|&arg| next[arg] = position);
        }
    }
    stretches
}

fn live_at_end(stretches: &[Stretch], index: usize) -> Slots {
    let mut live = stretches[index + 1].reads_on_entry.clone();
    if let Some(jump) = &stretches[index].jump {
        live.0.iter_mut().zip(&stretches[jump.target].reads_on_entry.0).for_each(|(word, other)| *word |= other);
        live.set(jump.mask, true);
    }
    live
}

fn cut(listing: &Listing) -> Vec<Stretch> {
    let count = listing.instructions.len();
    let (mut starts, mut targets) = (BTreeSet::from([0, count]), BTreeSet::new());
    for (index, instruction) in listing.instructions.iter().enumerate() {
        if let Instruction::Jump { target, .. } = *instruction {
            starts.extend([index + 1, target as usize]);
            targets.insert(target as usize);
        }
    }
    let starts: Vec<usize> = starts.into_iter().collect();
    let stretch = |(index, &start): (usize, &usize)| {
        let (mut steps, mut jump) = (Vec::new(), None);
        for instruction in &listing.instructions[start..starts.get(index + 1).copied().unwrap_or(count)] {
            match *instruction {
                Instruction::Run(op, ref range) => {
                    let operands = listing.operands[range.start as usize..range.end as usize]
                        .iter()
                        .map(|slots| slots.map(usize::from));
                    steps.extend(operands.map(|[to, args @ ..]| Step { op, to, args, next_reads: [NEVER; 4] }));
                }
                Instruction::Jump { mask, if_any, target } => {
                    jump = Some(Jump {
                        mask: mask.into(),
                        if_any,
                        target: starts.partition_point(|&start| start < target as usize),
                    });
                }
            }
        }
        let reads_on_entry = Slots(vec![0; listing.registers.div_ceil(64)]);
        Stretch { steps, jump, is_target: targets.contains(&start), reads_on_entry }
    };
    starts.iter().enumerate().map(stretch).collect()
}
