//! The work on the CPU: blocks of SIMD lanes, spread over all cores.

mod fit;
mod matmul;
mod memory;
mod network;

use std::ops::Range;

use fdual_scalar::lanes::{LANES, Machine};
use rayon::prelude::*;

use self::fit::Fitter;
pub(crate) use self::fit::fit_threads;
pub(crate) use self::memory::Floats;
use self::memory::{Lanes, Memory};
pub(crate) use self::network::Tile;
use crate::device::Device;
use crate::error::LearnerError;
use crate::memory::Allocator;
use crate::routine::{Keyed, Routine};
use crate::work::{Arguments, Backend, Fit, Fold, Forward, Minibatch, Readback, Stage, Sweep};

/// Roughly the operations on a block of lanes that are worth handing to another thread.
const TASK_OPERATIONS: usize = 100_000;
/// A fold sums so many lanes in one task.
const FOLD_CHUNK: usize = 1 << 14;

pub(crate) struct CpuBackend {
    agents: Vec<(Floats, Vec<Fitter>)>,
}

impl CpuBackend {
    pub fn new(memory: Allocator, agents: usize, fit: Option<&Fit>) -> Result<Self, LearnerError> {
        let floats = memory.size + 2 * fit.map_or(0, Fitter::floats);
        Device::check_host_memory(floats as u128 * agents as u128, memory.saved * agents)?;
        let fitters = || fit.into_iter().flat_map(|fit| [0, 1].map(|index| Fitter::new(fit, index))).collect();
        Ok(Self { agents: (0..agents).map(|_| (Floats::zeros(memory.size), fitters())).collect() })
    }

    pub fn description() -> String {
        let level = format!("{:?}", fearless_simd::Level::new());
        let (threads, level) = (rayon::current_num_threads(), level.split('(').next().unwrap_or_default());
        format!("{threads} thread{}, {level}", if threads == 1 { "" } else { "s" })
    }

    fn for_each_agent(&mut self, work: impl Fn(Memory, &mut [Fitter]) + Sync) {
        // SAFETY: every caller runs a piece of work whose lanes keep to their own places, as `work` requires.
        self.agents.par_iter_mut().for_each(|(floats, fitters)| work(unsafe { Memory::new(floats) }, fitters));
    }
}

impl Backend for CpuBackend {
    fn write(&mut self, agent: usize, offset: usize, values: &[f32]) {
        self.agents[agent].0[offset..][..values.len()].copy_from_slice(values);
    }

    fn read(&mut self, range: Range<usize>) -> Readback {
        let values = self.agents.iter().map(|(floats, _)| floats[range.clone()].to_vec()).collect();
        Box::new(move || Ok(values))
    }

    fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments) {
        let cost = |stage: &Stage| match stage {
            Stage::Routine(routine) => routine.program.operations() + 4 * (routine.loads.len() + routine.stores.len()),
            Stage::Forward(forward) => forward.network.size() / 4,
        };
        let blocks_per_task = TASK_OPERATIONS.div_ceil(sweep.steps * sweep.stages.iter().map(cost).sum::<usize>());
        self.for_each_agent(|memory, _| {
            let blocks = (0..sweep.lanes.div_ceil(LANES)).into_par_iter().with_min_len(blocks_per_task);
            let workers = || sweep.stages.iter().map(Worker::new).collect::<Vec<_>>();
            blocks.for_each_init(workers, |workers, block| {
                let lanes = Lanes::consecutive(block * LANES..sweep.lanes);
                for step in 0..sweep.steps {
                    workers.iter_mut().for_each(|worker| worker.run(memory, &lanes, step, arguments));
                }
            });
        });
    }

    fn fold(&mut self, fold: &Keyed<Fold>) {
        self.for_each_agent(|memory, _| {
            let mut finish = fold.finish.code().machine();
            for step in 0..fold.steps {
                loop {
                    for (index, sum) in sum_terms(memory, fold, step).into_iter().enumerate() {
                        finish.input(index).fill(sum as f32);
                    }
                    memory.run(&fold.finish, &mut finish, &Lanes::consecutive(0..1), step);
                    if finish.output(fold.finish.stores.len())[0] == 0.0 {
                        break;
                    }
                }
            }
        });
    }

    fn fit(&mut self, fit: &Fit, minibatches: &[Minibatch]) {
        self.for_each_agent(|memory, fitters| {
            fitters.par_iter_mut().for_each(|fitter| fitter.fit(memory, fit, minibatches))
        });
    }
}

/// A stage, with the scratch space that one thread needs for it.
enum Worker<'a> {
    Routine(&'a Routine, Machine<'a>),
    Forward(&'a Forward, Tile),
}

impl<'a> Worker<'a> {
    fn new(stage: &'a Stage) -> Self {
        match stage {
            Stage::Routine(routine) => Self::Routine(routine, routine.code().machine()),
            Stage::Forward(forward) => Self::Forward(forward, Tile::new(&forward.network, LANES)),
        }
    }

    fn run(&mut self, memory: Memory, lanes: &Lanes, step: usize, arguments: Arguments) {
        match self {
            Self::Routine(routine, machine) => {
                *machine.input(0) = lanes.indices.map(f32::from_bits);
                for (index, word) in [step as u32].into_iter().chain(arguments).enumerate() {
                    machine.input(1 + index).fill(f32::from_bits(word));
                }
                memory.run(routine, machine, lanes, step);
            }
            Self::Forward(Forward { network, inputs, outputs, only_if }, tile) => {
                if only_if.is_some_and(|needed| memory.load(needed, lanes, step) == [0.0; LANES]) {
                    return;
                }
                tile.gather(memory, *inputs, &lanes.indices[..lanes.count], step);
                tile.forward(network, memory.slice(network.offset, network.size()));
                for output in 0..network.outputs() {
                    memory.store(outputs.plus(output), lanes, step, &tile.output(0, output));
                }
            }
        }
    }
}

fn sum_terms(memory: Memory, fold: &Fold, step: usize) -> Vec<f64> {
    let chunk_sums = |chunk: usize| {
        let (mut machine, mut sums) = (fold.terms.code().machine(), vec![[0.0; LANES]; fold.terms.returned()]);
        for first in (chunk * FOLD_CHUNK..fold.lanes.min((chunk + 1) * FOLD_CHUNK)).step_by(LANES) {
            let lanes = Lanes::consecutive(first..fold.lanes);
            memory.run(&fold.terms, &mut machine, &lanes, step);
            for (index, sums) in sums.iter_mut().enumerate() {
                sums[..lanes.count].iter_mut().zip(machine.output(index)).for_each(|(sum, term)| *sum += term);
            }
        }
        sums.into_iter().map(|sums| sums.into_iter().map(f64::from).sum()).collect()
    };
    let chunks: Vec<Vec<f64>> = (0..fold.lanes.div_ceil(FOLD_CHUNK)).into_par_iter().map(chunk_sums).collect();
    (0..fold.terms.returned()).map(|index| chunks.iter().map(|sums| sums[index]).sum()).collect()
}
