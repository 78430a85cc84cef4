//! A sweep. Each block of lanes goes through all steps on one thread.

use fdual_scalar::lanes::{LANES, Machine};
use rayon::prelude::*;

use super::memory::{Lanes, SharedFloats};
use super::tile::Tile;
use super::weights::Weights;
use crate::bfloat::Unit;
use crate::routine::Routine;
use crate::row_copy::RowCopy;
use crate::work::{Arguments, Forward, Stage, Sweep};

/// Roughly the operations on a block of lanes that are worth handing to another thread.
const TASK_OPERATIONS: usize = 100_000;

pub(super) fn run(memory: SharedFloats, sweep: &Sweep, arguments: Arguments, unit: Option<Unit>) {
    let weights_of = |stage: &Stage| {
        let network = stage.network()?;
        let mut weights = Weights::new(network, unit, false);
        weights.update(network, memory.slice(network.offset(), network.size()));
        Some(weights)
    };
    let weights: Vec<Option<Weights>> = sweep.stages.iter().map(weights_of).collect();
    let cost = |stage: &Stage| match stage {
        Stage::Routine(routine) => routine.program.operations() + 4 * (routine.loads.len() + routine.stores.len()),
        Stage::Forward(forward) => forward.network.size() / 4,
        Stage::Copy(copy) => 4 * copy.fields(),
    };
    let block_cost = sweep.steps * sweep.stages.iter().map(cost).sum::<usize>();
    let blocks_per_task = TASK_OPERATIONS.div_ceil(block_cost.max(1));
    let blocks = (0..sweep.lanes.div_ceil(LANES)).into_par_iter().with_min_len(blocks_per_task);
    let workers =
        || sweep.stages.iter().zip(&weights).map(|(stage, own)| Worker::new(stage, own.as_ref())).collect::<Vec<_>>();
    blocks.for_each_init(workers, |workers, block| {
        let lanes = Lanes::consecutive(block * LANES..sweep.lanes);
        for step in 0..sweep.steps {
            workers.iter_mut().for_each(|worker| worker.run(memory, &lanes, step, arguments));
        }
    });
}

/// A stage, with the scratch space that one thread needs for it.
enum Worker<'a> {
    Routine(&'a Routine, Machine<'a>),
    Forward(&'a Forward, &'a Weights, Tile),
    Copy(&'a RowCopy),
}

impl<'a> Worker<'a> {
    fn new(stage: &'a Stage, weights: Option<&'a Weights>) -> Self {
        match stage {
            Stage::Routine(routine) => Self::Routine(routine, routine.code().machine()),
            Stage::Forward(forward) => {
                Self::Forward(forward, weights.expect("a network has weights"), Tile::new(&forward.network, LANES))
            }
            Stage::Copy(copy) => Self::Copy(copy),
        }
    }

    fn run(&mut self, memory: SharedFloats, lanes: &Lanes, step: usize, arguments: Arguments) {
        match self {
            Self::Routine(routine, machine) => {
                *machine.input(0) = lanes.indices.map(f32::from_bits);
                for (index, word) in [step as u32].into_iter().chain(arguments).enumerate() {
                    machine.input(1 + index).fill(f32::from_bits(word));
                }
                memory.run(routine, machine, lanes, step);
            }
            Self::Copy(copy) => memory.copy_rows(copy, lanes, step),
            Self::Forward(Forward { network, inputs, outputs, only_if }, weights, tile) => {
                if only_if.is_some_and(|needed| memory.load(needed.strides(), lanes, step) == [0.0; LANES]) {
                    return;
                }
                tile.gather(memory, inputs.strides(), &lanes.indices[..lanes.count], step);
                tile.forward(network, memory.slice(network.offset(), network.size()), weights);
                for (index, output) in outputs.each_field().enumerate() {
                    memory.store(output.strides(), lanes, step, &tile.output(0, index));
                }
            }
        }
    }
}
