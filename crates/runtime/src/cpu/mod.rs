//! The work on the CPU: blocks of SIMD lanes, spread over all cores.

mod fit;
mod fold;
mod host_network;
mod memory;
mod normalise;
mod row_sums;
mod sweep;
mod tile;
mod weights;

use std::ops::Range;

use fdual_scalar::lanes::Engine;
use rayon::prelude::*;

use self::fit::Fitter;
pub use self::fit::fit_threads;
pub use self::host_network::HostNetwork;
use self::memory::{Floats, SharedFloats};
use crate::backend::{Backend, Readback};
use crate::bfloat::Unit;
use crate::error::RuntimeError;
use crate::fit::{Fit, Minibatch, Precision};
use crate::keyed::Keyed;
use crate::memory::Memory;
use crate::work::{Arguments, Fold, Sweep};

/// Samples and parameters are numbered in 32 bits, whatever the machine holds.
const MAX_BYTES: u64 = 8 << 30;

struct Instance {
    floats: Floats,
    /// A fitter for each objective.
    fitters: Vec<Fitter>,
}

pub(crate) struct CpuBackend {
    instances: Vec<Instance>,
    /// What multiplies in bfloat16, if anything does.
    unit: Option<Unit>,
}

/// The threads and the vector instructions that work gets, in words.
pub(crate) fn description() -> String {
    let level = format!("{:?}", fearless_simd::Level::new());
    let threads = rayon::current_num_threads();
    let plural = if threads == 1 { "" } else { "s" };
    let fallback = if Engine::in_use() == Engine::Interpreter { ", with tasks in the slower interpreter" } else { "" };
    format!("{threads} thread{plural}, {}{fallback}", level.split('(').next().unwrap_or_default())
}

/// Fails unless this process can have so many floats, and can make a snapshot of `saved` of them.
pub fn check_host_memory(floats: u128, saved: usize) -> Result<(), RuntimeError> {
    /// A snapshot is read, sorted into tensors, and serialised.
    const SAVED_COPIES: usize = 3;
    /// Room for threads' stacks and allocation arenas.
    const SPARE_BYTES: usize = 256 << 20;
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let available = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    RuntimeError::check_memory(floats, available.min(MAX_BYTES), || "the CPU".into())?;
    // Asking is the one way to learn of every limit, such as `ulimit -v`. No page is touched.
    let bytes = 4 * (floats as usize + SAVED_COPIES * saved) + SPARE_BYTES;
    let mut trial = Vec::<u8>::new();
    let granted = trial.try_reserve_exact(bytes);
    std::hint::black_box(trial);
    granted.map_err(|_| RuntimeError::Allocation(bytes as u64))
}

impl CpuBackend {
    pub fn new(memory: &Memory, instances: usize, fit: Option<&Fit>) -> Result<Self, RuntimeError> {
        let floats = memory.floats() as u128 + fit.map_or(0, Fitter::floats) as u128;
        check_host_memory(floats * instances as u128, memory.saved_floats().saturating_mul(instances))?;
        let unit = fit
            .filter(|fit| fit.may_round() && fit.options.precision == Precision::Auto)
            .and_then(|_| Unit::that_pays());
        let fitters = |fit: &Fit| fit.objectives.iter().map(|objective| Fitter::new(fit, objective, unit)).collect();
        let instance =
            |_| Instance { floats: Floats::zeros(memory.floats()), fitters: fit.map_or(Vec::new(), fitters) };
        Ok(Self { instances: (0..instances).map(instance).collect(), unit })
    }

    fn for_each_instance(&mut self, work: impl Fn(SharedFloats, &mut [Fitter]) + Sync) {
        self.instances.par_iter_mut().for_each(|Instance { floats, fitters }| {
            // SAFETY: each piece of work was checked, when it was built, to keep its lanes to their own places.
            work(unsafe { SharedFloats::new(floats) }, fitters);
        });
    }
}

impl Backend for CpuBackend {
    fn write(&mut self, instance: usize, offset: usize, values: &[f32]) {
        self.instances[instance].floats[offset..][..values.len()].copy_from_slice(values);
    }

    fn read(&mut self, ranges: &[Range<usize>]) -> Readback {
        let mut parts = Vec::new();
        for instance in &self.instances {
            parts.extend(ranges.iter().map(|range| instance.floats[range.clone()].to_vec()));
        }
        Box::new(move || Ok(parts))
    }

    fn sweep(&mut self, sweep: &Keyed<Sweep>, arguments: Arguments) {
        let unit = self.unit;
        self.for_each_instance(|memory, _| sweep::run(memory, sweep, arguments, unit));
    }

    fn fold(&mut self, fold: &Keyed<Fold>) {
        self.for_each_instance(|memory, _| fold::run(memory, fold));
    }

    fn fit(&mut self, fit: &Fit, minibatches: &[Minibatch]) {
        self.for_each_instance(|memory, fitters| fit::fit(memory, fit, fitters, minibatches));
    }
}
