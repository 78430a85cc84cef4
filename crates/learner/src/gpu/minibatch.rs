//! A minibatch as kernels see it: which samples it has, and their losses.
//!
//! A fit's minibatches go to the device as one table. Launches then name a row of it, and so have the same arguments in
//! every iteration, which lets them be replayed.

use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::routine::{Cursor, address, remainder, run};
use crate::memory::Place;
use crate::routine::Keyed;
use crate::shuffle::{index_bits, shuffled};
use crate::work::{Minibatch, Objective, STATISTICS};

const WORDS: usize = 5;

/// One network's part of a fit.
#[derive(Debug, Hash)]
pub(super) struct Loss {
    pub objective: Objective,
    pub samples: usize,
    /// Running sums, with a lane for each place in a minibatch.
    pub statistics: [Place; STATISTICS],
}

/// A fit's minibatches on the device.
pub(super) struct Table {
    words: Handle,
    rows: usize,
}

/// One minibatch of a [`Table`].
pub(super) struct Row<'a> {
    table: &'a Table,
    pub number: usize,
}

impl Table {
    pub fn new(client: &Client, rows: usize) -> Self {
        Self { words: client.empty(4 * WORDS * rows), rows }
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// Launches that were made before still see the earlier minibatches.
    pub fn write(&self, client: &Client, minibatches: &[Minibatch]) {
        client.write(&self.words, Bytes::from_elems(minibatches.iter().flat_map(words).collect()));
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows).map(|number| Row { table: self, number })
    }
}

impl Row<'_> {
    pub fn table(&self) -> BufferArg {
        // SAFETY: the buffer has this many words.
        unsafe { BufferArg::from_raw_parts(self.table.words.clone(), WORDS * self.table.rows) }
    }
}

fn words(Minibatch { positions, shuffle_key, schedule }: &Minibatch) -> [u32; WORDS] {
    [positions.start as u32, positions.len() as u32, *shuffle_key, schedule[0].to_bits(), schedule[1].to_bits()]
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Work {
    /// Where the agent's memory starts.
    pub base: usize,
    pub start: usize,
    pub count: usize,
    pub shuffle_key: u32,
    pub step_size: f32,
    pub correction: f32,
}

#[cube]
pub(super) fn read_work(table: &[u32], number: usize, size: usize) -> Work {
    let row = number * WORDS;
    Work {
        base: CUBE_POS_Y as usize * size,
        start: table[row] as usize,
        count: table[row + 1] as usize,
        shuffle_key: table[row + 2],
        step_size: f32::reinterpret(table[row + 3]),
        correction: f32::reinterpret(table[row + 4]),
    }
}

/// A sample has a row for each view. Rows past the minibatch's end repeat its last sample.
#[cube]
pub(super) fn sample_of(work: Work, row: usize, #[comptime] loss: Keyed<Loss>) -> Cursor {
    let position = work.start + min(row / comptime![loss.objective.views.len()], work.count - 1);
    let (count, bits) = comptime![(loss.samples as u32, index_bits(loss.samples))];
    Cursor { base: work.base, lane: shuffled(position as u32, work.shuffle_key, count, bits) as usize, step: 0 }
}

/// The address of a row's inputs.
#[cube]
pub(super) fn inputs_of(sample: Cursor, row: usize, #[comptime] loss: Keyed<Loss>) -> usize {
    let views = comptime![loss.objective.views.len()];
    let mut inputs = 0usize;
    #[unroll]
    for view in 0..views {
        inputs = select(remainder(row, views) == view, address(sample, comptime![loss.objective.views[view]]), inputs);
    }
    inputs
}

/// Takes the outputs of all views of the sample whose first row this is, and adds to the statistics. For each view in
/// turn, it gives the derivatives by the outputs and then by the extra parameters. They are zero past the minibatch's end.
#[cube]
pub(super) fn derivatives(
    memory: &mut [f32],
    work: Work,
    sample: Cursor,
    row: usize,
    outputs: Sequence<f32>,
    #[comptime] loss: Keyed<Loss>,
) -> Sequence<f32> {
    let (views, network) = comptime![(loss.objective.views.len(), loss.objective.network.clone())];
    let (width, extras) = comptime![(network.outputs(), network.extras.len())];
    let results = run(memory, sample, outputs, comptime![loss.objective.loss.clone()]);
    let slot = Cursor { base: work.base, lane: row / views, step: 0 };
    let counts = slot.lane < work.count;
    if counts {
        #[unroll]
        for index in 0..STATISTICS {
            memory[address(slot, comptime![loss.statistics[index]])] +=
                results[comptime![views * width + extras + index]];
        }
    }
    let mut found = Sequence::new();
    #[unroll]
    for view in 0..views {
        #[unroll]
        for index in 0..width {
            found.push(select(counts, results[comptime![view * width + index]], 0.0));
        }
        #[unroll]
        for index in 0..extras {
            found.push(select(counts && comptime![view == 0], results[comptime![views * width + index]], 0.0));
        }
    }
    found
}
