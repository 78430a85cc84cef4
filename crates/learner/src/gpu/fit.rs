//! Minibatch Adam for both networks: kernels of either precision leave partial gradients, and the descent does the rest.

use cubecl::prelude::*;

use super::descent::Descent;
use super::launcher::Launcher;
use super::minibatch::{Loss, Row, Table};
use super::mixed::MatrixUnits;
use super::replay::Replay;
use super::{mixed, plain};
use crate::memory::{Allocator, Place};
use crate::routine::Keyed;
use crate::settings::Precision;
use crate::work::{Fit, Fold, Minibatch, STATISTICS};

/// CubeCL submits after 32 launches, and a minibatch takes at least two.
const MINIBATCHES_PER_SUBMISSION: usize = 16;
/// A replay holds 32 KiB of the device's memory for each launch.
const MAX_REPLAYED_MINIBATCHES: usize = 512;

enum Gradients {
    Plain(Keyed<plain::Differentiation>),
    Mixed(Keyed<mixed::Plan>),
}

pub(super) struct Fitter {
    replay: Option<Replay>,
    /// The minibatches of the latest fit.
    table: Option<Table>,
    gradients: Gradients,
    descent: Descent,
    largest_minibatch: usize,
    /// The multiply-adds of one sample's way forward and backward through both networks.
    sample_operations: usize,
    /// Turns the statistics that a fit has left into its summary, and clears them.
    pub summarise: Keyed<Fold>,
}

impl Fitter {
    /// Fails as [`plain::TileShape::new`] does.
    pub fn new(
        memory: &mut Allocator,
        fit: &Fit,
        client: &Client,
        matrix_units: Option<MatrixUnits>,
    ) -> Result<Self, (usize, usize)> {
        // The gradients of a sample's two views nearly cancel, which would magnify the rounding of float16.
        let one_view = fit.objectives.iter().all(|objective| objective.views.len() == 1);
        let units = matrix_units.filter(|_| fit.precision == Precision::Mixed && one_view);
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
        let passes = fit.objectives.iter().map(|objective| 3 * objective.views.len() * objective.network.size());
        Ok(Self {
            replay: None,
            table: None,
            gradients,
            descent,
            largest_minibatch: fit.largest_minibatch,
            sample_operations: passes.sum(),
            summarise,
        })
    }

    pub fn mixed(&self) -> Option<&Keyed<mixed::Plan>> {
        if let Gradients::Mixed(plan) = &self.gradients { Some(plan) } else { None }
    }

    /// Brings the weights' float16 copies, if they have any, up to date with what the host wrote.
    pub fn round_weights(&self, launcher: &Launcher) {
        if self.mixed().is_some() {
            self.descent.refresh(launcher);
        }
    }

    pub fn fit(&mut self, launcher: &mut Launcher, minibatches: &[Minibatch]) {
        let table = match self.table.take() {
            Some(table) if table.len() == minibatches.len() => table,
            _ => {
                self.replay = None;
                Table::new(&launcher.client, minibatches.len())
            }
        };
        table.write(&launcher.client, minibatches);

        let work = launcher.submission.work(self.largest_minibatch * launcher.agents, self.sample_operations);
        // A replay cannot end a submission early. Where it would have to, launches cost next to nothing anyway.
        let is_light = launcher.submission.allows(work * MINIBATCHES_PER_SUBMISSION);
        if let Some(replay) = &self.replay {
            replay.launch(launcher);
        } else if is_light && table.len() <= MAX_REPLAYED_MINIBATCHES {
            self.replay = Replay::record(launcher, || table.rows().for_each(|row| self.step(launcher, &row)));
        } else {
            for row in table.rows() {
                launcher.submission.make_room(&launcher.client, work);
                self.step(launcher, &row);
            }
        }
        self.table = Some(table);
    }

    fn step(&self, launcher: &Launcher, row: &Row) {
        match &self.gradients {
            Gradients::Plain(plan) => plain::differentiate(launcher, plan, row),
            Gradients::Mixed(plan) => mixed::differentiate(launcher, plan, row),
        }
        self.descent.step(launcher, row);
    }
}
