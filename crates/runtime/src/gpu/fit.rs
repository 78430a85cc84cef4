//! Minibatch Adam: kernels of either precision leave partial gradients, and the descent does the rest.

use cubecl::prelude::*;

use super::chain::Chain;
use super::descent::Descent;
use super::launcher::Launcher;
use super::limits::TooWide;
use super::minibatch::{FittedObjective, Row, Table};
use super::mixed::MixedFit;
use super::plain::PlainFit;
use super::replay::Replay;
use super::{mixed, plain};
use crate::access::Span;
use crate::fit::{Fit, Minibatch, Objective};
use crate::keyed::Keyed;
use crate::matrix_units::MatrixUnits;
use crate::memory::{Lifetime, Memory};
use crate::routine::Routine;
use crate::shape::Shape;
use crate::work::Fold;

/// CubeCL submits after 32 launches, and a minibatch takes at least two.
const MINIBATCHES_PER_SUBMISSION: usize = 16;
/// A replay holds 32 KiB of the device's memory for each launch.
const MAX_REPLAYED_MINIBATCHES: usize = 512;

enum Gradients {
    Plain(Keyed<PlainFit>),
    Mixed(Keyed<MixedFit>),
}

pub(super) struct Fitter {
    replay: Option<Replay>,
    /// The minibatches of the latest fit.
    table: Option<Table>,
    gradients: Gradients,
    descent: Descent,
    largest_minibatch: usize,
    /// The multiply-adds of one sample's way forward and backward through all networks.
    sample_operations: usize,
    /// Sums the statistics that the minibatches have left, clears them, and runs the fit's tally.
    pub tally: Keyed<Fold>,
    tallies_each_minibatch: bool,
}

fn tally(memory: &Memory, fit: &Fit, objectives: &[Keyed<FittedObjective>]) -> Keyed<Fold> {
    let terms = Routine::new(memory, 0, |io| {
        objectives.iter().for_each(|fitted| io.clear(fitted.statistics));
        objectives.iter().flat_map(|fitted| io.load_all(fitted.statistics)).collect()
    });
    let span = Span::lanes(fit.options.largest_minibatch);
    let fold = terms.and_then(|terms| Fold::of_routines(memory, span, terms, fit.tally.clone()));
    fold.expect("the fit has checked its tally")
}

impl Fitter {
    pub fn new(
        memory: &mut Memory,
        fit: &Fit,
        client: &Client,
        matrix_units: Option<MatrixUnits>,
    ) -> Result<Self, TooWide> {
        let options = &fit.options;
        let units = matrix_units.filter(|_| fit.may_round());
        // These are declared first, so that the kernels of a sweep do not depend on the minibatches.
        let networks = units.and_then(|units| mixed::Networks::new(memory, fit, units));
        let fitted = |objective: &Objective| {
            let shape = Shape::columns(objective.statistics()).for_lanes(options.largest_minibatch);
            let statistics = memory.declare("statistics", shape, Lifetime::Scratch);
            Keyed::new(FittedObjective { objective: objective.clone(), samples: options.samples, statistics })
        };
        let objectives: Vec<_> = fit.objectives.iter().map(fitted).collect();
        let tally = tally(memory, fit, &objectives);
        let gradients = match networks {
            Some(networks) => Gradients::Mixed(MixedFit::new(memory, fit, objectives, networks)),
            None => {
                let shared_bytes = client.properties().hardware.max_shared_memory_size;
                Gradients::Plain(PlainFit::new(memory, fit, objectives, shared_bytes)?)
            }
        };
        let descent = match &gradients {
            Gradients::Mixed(mixed) => {
                Descent::new(memory, fit, client, &mixed.partials, |index| mixed.addresses(index))
            }
            Gradients::Plain(plain) => {
                Descent::new(memory, fit, client, &plain.partials, |index| plain.addresses(index))
            }
        };
        let passes = fit.objectives.iter().map(|objective| 3 * objective.views.len() * objective.network.size());
        Ok(Self {
            replay: None,
            table: None,
            gradients,
            descent,
            largest_minibatch: options.largest_minibatch,
            sample_operations: passes.sum(),
            tally,
            tallies_each_minibatch: options.tallies_each_minibatch,
        })
    }

    pub fn mixed(&self) -> Option<&Keyed<MixedFit>> {
        if let Gradients::Mixed(mixed) = &self.gradients { Some(mixed) } else { None }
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

        let work = launcher.submission.work(self.largest_minibatch * launcher.instances, self.sample_operations);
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
            Gradients::Plain(fit) => plain::differentiate(launcher, fit, row),
            Gradients::Mixed(fit) => mixed::differentiate(launcher, fit, row),
        }
        if self.tallies_each_minibatch {
            Chain::launch_alone(&self.tally, launcher);
        }
        self.descent.step(launcher, row);
    }
}
