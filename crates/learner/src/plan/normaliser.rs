//! The running moments of an agent's observations and returns.

use std::ops::Range;

use fdual_model::Moments;
use fdual_runtime::{Fold, Io, Keyed, Lifetime, Memory, Place, PlanError, Shape, Span};
use fdual_scalar::{Expr, Mask, Scalar};

use crate::settings::Settings;

/// Buffers with a step for each *quantity*: each entry of a row of observations, and then the discounted return.
#[derive(Clone, Copy)]
pub(crate) struct NormaliserPlaces {
    pub quantities: usize,
    pub mean: Place,
    pub variance: Place,
    pub floor: Place,
    /// How many batches each quantity has seen.
    pub batches: Place,
    /// Whether each quantity may get a floor of its own.
    pub may_be_tiny: Place,
    /// Each environment's sum over the rollout of a quantity's differences from its mean, and that of their squares.
    shift_sums: Place,
    square_sums: Place,
}

impl NormaliserPlaces {
    pub fn new(memory: &mut Memory, observations: usize, envs: usize) -> Self {
        let quantities = observations + 1;
        let list = Shape::ONE.for_steps(quantities);
        let mut declare = |name, shape, lifetime| memory.declare(format!("normaliser.{name}"), shape, lifetime);
        Self {
            quantities,
            mean: declare("mean", list, Lifetime::Saved),
            variance: declare("variance", list, Lifetime::Saved),
            floor: declare("floor", list, Lifetime::Saved),
            batches: declare("batches", list, Lifetime::Saved),
            may_be_tiny: declare("may_be_tiny", list, Lifetime::Given),
            shift_sums: declare("shift_sums", list.for_lanes(envs), Lifetime::Scratch),
            square_sums: declare("square_sums", list.for_lanes(envs), Lifetime::Scratch),
        }
    }

    /// The quantity that is the discounted return.
    pub fn returns(&self) -> usize {
        self.quantities - 1
    }

    /// The buffers that a [`Normaliser`](fdual_model::Normaliser) is made from.
    pub fn saved(&self) -> [Place; 4] {
        [self.mean, self.variance, self.floor, self.batches]
    }

    pub fn load_moments(&self, io: &mut Io, quantity: usize) -> Moments<Expr> {
        Moments {
            mean: io.load(self.mean.at(quantity)),
            variance: io.load(self.variance.at(quantity)),
            floor: io.load(self.floor.at(quantity)),
        }
    }

    /// Stores these entries of a row of observations, normalised.
    pub fn store_normalised(&self, io: &mut Io, place: Place, row: &[Expr], entries: Range<usize>) {
        let entries = row.iter().enumerate().take(entries.end).skip(entries.start);
        let normalised: Vec<Expr> =
            entries.map(|(entry, &value)| self.load_moments(io, entry).normalised(value)).collect();
        io.store_all(place, &normalised);
    }

    pub fn clear_sums(&self, io: &mut Io) {
        for quantity in 0..self.quantities {
            io.clear(self.shift_sums.at(quantity));
            io.clear(self.square_sums.at(quantity));
        }
    }

    /// Adds one step's observations and discounted return to the rollout's sums.
    pub fn add_step(&self, io: &mut Io, row: &[Expr], discounted_return: Expr) {
        for (quantity, &value) in row.iter().chain([&discounted_return]).enumerate() {
            let shift = value - io.load(self.mean.at(quantity));
            io.add(self.shift_sums.at(quantity), shift);
            io.add(self.square_sums.at(quantity), shift.square());
        }
    }

    /// Takes the rollout into the moments. The batch's rewards get the new scale, and its observations keep the old.
    pub fn update(&self, memory: &Memory, settings: &Settings) -> Result<Keyed<Fold>, PlanError> {
        let samples = settings.batch() as f64;
        let sums = |io: &mut Io| vec![io.load(self.shift_sums), io.load(self.square_sums)];
        Fold::once(memory, Span { lanes: settings.envs, steps: self.quantities }, sums, |io, sums| {
            let [shifts, squares] = sums[..] else { unreachable!("there are two terms") };
            let seen = io.load(self.batches) + 1.0;
            let moments =
                Moments { mean: io.load(self.mean), variance: io.load(self.variance), floor: io.load(self.floor) };
            let merged = moments.merged(seen.recip(), shifts / samples, squares / samples);
            // A floor is chosen once, when its quantity first shows its size.
            let chooses_floor = (seen.below(1.5) | moments.is_negligible()) & Mask(io.load(self.may_be_tiny));
            io.store(self.floor, chooses_floor.select(merged.suitable_floor(), moments.floor));
            io.store(self.mean, merged.mean);
            io.store(self.variance, merged.variance);
            io.store(self.batches, seen);
        })
    }
}
