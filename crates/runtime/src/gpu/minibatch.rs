//! A minibatch as kernels see it: which samples it has, and their losses.
//!
//! A fit's minibatches go to the device as one table. Launches then name a row of it, and so have the same arguments in
//! every fit, which lets them be replayed.

use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::routine::{Cursor, address, remainder, run};
use crate::fit::{Minibatch, Objective};
use crate::keyed::Keyed;
use crate::place::Place;
use crate::shuffle::{index_bits, shuffled};

/// The words of a row of the table.
const WORDS: usize = 6;

/// An objective, with what its kernels need to know of the fit.
#[derive(Debug, Hash)]
pub(super) struct FittedObjective {
    pub objective: Objective,
    pub samples: usize,
    /// The running sums of the loss's statistics, with a lane for each position in a minibatch.
    pub statistics: Place,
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

    /// Replaces the minibatches. Launches that were made before still see the earlier ones.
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

fn words(Minibatch { positions, shuffle_key, schedule, argument }: &Minibatch) -> [u32; WORDS] {
    let [step_size, correction, argument] = [schedule.step_size, schedule.correction, *argument].map(f32::to_bits);
    [positions.start as u32, positions.len() as u32, *shuffle_key, step_size, correction, argument]
}

/// A row of the table, as a unit has read it.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct CurrentMinibatch {
    /// Where the instance's memory starts.
    pub base: usize,
    pub start: usize,
    pub count: usize,
    pub shuffle_key: u32,
    pub step_size: f32,
    pub correction: f32,
    pub argument: f32,
}

#[cube]
pub(super) fn read_minibatch(table: &[u32], number: usize, size: usize) -> CurrentMinibatch {
    let row = number * WORDS;
    CurrentMinibatch {
        base: CUBE_POS_Y as usize * size,
        start: table[row] as usize,
        count: table[row + 1] as usize,
        shuffle_key: table[row + 2],
        step_size: f32::reinterpret(table[row + 3]),
        correction: f32::reinterpret(table[row + 4]),
        argument: f32::reinterpret(table[row + 5]),
    }
}

/// The sample in a row of the minibatch, which has a row for each view. Rows past its end repeat its last sample.
#[cube]
pub(super) fn sample_of(minibatch: CurrentMinibatch, row: usize, #[comptime] fitted: Keyed<FittedObjective>) -> Cursor {
    let position = minibatch.start + min(row / comptime![fitted.objective.views.len()], minibatch.count - 1);
    let count = comptime![fitted.samples as u32];
    let bits = comptime![index_bits(fitted.samples)];
    let lane = shuffled(position as u32, minibatch.shuffle_key, count, bits) as usize;
    Cursor { base: minibatch.base, lane, step: 0 }
}

/// The address of a row's inputs.
#[cube]
pub(super) fn inputs_of(sample: Cursor, row: usize, #[comptime] fitted: Keyed<FittedObjective>) -> usize {
    let views = comptime![fitted.objective.views.len()];
    let mut inputs = 0usize;
    #[unroll]
    for view in 0..views {
        let of_view = address(sample, comptime![fitted.objective.views[view].strides()]);
        inputs = select(remainder(row, views) == view, of_view, inputs);
    }
    inputs
}

/// Takes the outputs of all views of the sample whose first row this is, and adds to the statistics. For each view in
/// turn, it gives the derivatives by the outputs and then by the extra parameters. They are zero past the minibatch's
/// end.
#[cube]
pub(super) fn derivatives(
    memory: &mut [f32],
    minibatch: CurrentMinibatch,
    sample: Cursor,
    row: usize,
    outputs: Sequence<f32>,
    #[comptime] fitted: Keyed<FittedObjective>,
) -> Sequence<f32> {
    let views = comptime![fitted.objective.views.len()];
    let width = comptime![fitted.objective.network.outputs()];
    let extras = comptime![fitted.objective.network.extras.len()];
    let mut given = outputs;
    given.push(minibatch.argument);
    let results = run(memory, sample, given, comptime![fitted.objective.loss.clone()]);
    let slot = Cursor { base: minibatch.base, lane: row / views, step: 0 };
    let counts = slot.lane < minibatch.count;
    if counts {
        #[unroll]
        for index in 0..comptime![fitted.statistics.field_count()] {
            let sum = address(slot, comptime![fitted.statistics.field(index).strides()]);
            memory[sum] += results[comptime![views * width + extras + index]];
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
