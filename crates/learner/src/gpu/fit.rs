//! Minibatch Adam for both networks: kernels of either precision leave partial gradients, and the descent does the rest.

use cubecl::prelude::*;
use cubecl::server::Handle;

use super::descent::Descent;
use super::minibatch::{Loss, words};
use super::{Launcher, mixed, plain};
use crate::memory::{Allocator, Place};
use crate::routine::Keyed;
use crate::settings::Precision;
use crate::work::{Fit, Fold, Minibatch, STATISTICS};

enum Gradients {
    Plain(Keyed<plain::Differentiation>),
    Mixed(Keyed<mixed::Plan>),
}

pub(super) struct Fitter {
    gradients: Gradients,
    pub descent: Descent,
    summarise: Keyed<Fold>,
}

/// A row of the table of minibatches.
pub(super) struct Row<'a> {
    table: &'a Handle,
    pub number: usize,
}

impl Row<'_> {
    pub fn table(&self) -> BufferArg {
        // SAFETY: the length is the buffer's own.
        unsafe { BufferArg::from_raw_parts(self.table.clone(), self.table.size_in_used() as usize / 4) }
    }
}

impl Fitter {
    /// Fails as [`plain::TileShape::new`] does.
    pub fn new(memory: &mut Allocator, fit: &Fit, client: &Client) -> Result<Self, (usize, usize)> {
        // The gradients of a sample's two views nearly cancel, which would magnify the rounding of float16.
        let one_view = fit.objectives.iter().all(|objective| objective.views.len() == 1);
        let units = mixed::MatrixUnits::of(client).filter(|_| fit.precision == Precision::Mixed && one_view);
        // First, so that the kernels of a sweep do not depend on the minibatches.
        let networks = units.and_then(|units| mixed::Networks::new(memory, fit, units));
        let statistics = [(); STATISTICS].map(|()| memory.table(2, fit.largest_minibatch));
        let losses = [0, 1].map(|index| {
            let (objective, statistics) = (fit.objectives[index].clone(), statistics.map(|place| place.at(index)));
            Keyed::new(Loss { objective, samples: fit.samples, statistics })
        });
        let (gradients, descent) = match networks {
            Some(networks) => {
                let plan = mixed::Plan::new(memory, fit, losses, networks);
                let descent = Descent::new(memory, fit, client, plan.partials, |index| plan.routes(index));
                (Gradients::Mixed(plan), descent)
            }
            None => {
                let shared_bytes = client.properties().hardware.max_shared_memory_size;
                let plan = plain::Differentiation::new(memory, fit, losses, shared_bytes)?;
                let descent = Descent::new(memory, fit, client, plan.partials, |index| plan.routes(index));
                (Gradients::Plain(plan), descent)
            }
        };
        let summary = Place { step_stride: Fit::SUMMARY_WIDTH as isize, ..fit.summary };
        let summarise = Fold::once(
            [fit.largest_minibatch, 2],
            |io| {
                io.store_all(statistics, [0.0.into(); STATISTICS]);
                io.load_all(statistics)
            },
            |io, sums| io.store_all((0..STATISTICS).map(|index| summary.plus(index)), sums),
        );
        Ok(Self { gradients, descent, summarise })
    }

    pub fn mixed(&self) -> Option<&Keyed<mixed::Plan>> {
        if let Gradients::Mixed(plan) = &self.gradients { Some(plan) } else { None }
    }

    pub fn fit(&self, launcher: &Launcher, minibatches: &[Minibatch]) {
        let table: Vec<u32> = minibatches.iter().flat_map(words).collect();
        let table = launcher.client.create_from_slice(bytemuck::cast_slice(&table));
        for number in 0..minibatches.len() {
            let row = Row { table: &table, number };
            match &self.gradients {
                Gradients::Plain(plan) => plain::differentiate(launcher, plan, &row),
                Gradients::Mixed(plan) => mixed::differentiate(launcher, plan, &row),
            }
            self.descent.step(launcher, &row);
        }
        launcher.fold(&self.summarise);
    }
}
