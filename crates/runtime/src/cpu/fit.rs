//! Minibatch Adam. Unless the fit tallies each minibatch, its networks never wait for each other.

use fdual_scalar::Single;
use fdual_scalar::lanes::{LANES, Machine};
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::memory::{Floats, Lanes, SharedFloats};
use super::tile::Tile;
use super::weights::{Weights, is_worth_rounding};
use crate::adam::{AdamSchedule, AdamState, clip_factor};
use crate::bfloat::Unit;
use crate::fit::{Fit, FitOptions, Minibatch, Objective};
use crate::place::Place;
use crate::shuffle::shuffled_range;

/// How many samples go through a network together.
const TILE: usize = 64;
/// A minibatch is cut into shares for threads, by its size alone. Each has at least this many samples times parameters.
const SHARE_WORK: usize = 1_200_000;
/// Products in bfloat16 are so fast that fewer samples would not repay a gradient of their own.
const LEAST_ROUNDED_SHARE: usize = 256;
const MAX_SHARES: usize = 32;

/// The scratch space of one objective.
pub(super) struct Fitter {
    weights: Weights,
    shares: Vec<Share>,
    share_size: usize,
}

/// One thread's part of a minibatch.
struct Share {
    /// A tile for each view.
    tiles: Vec<Tile>,
    gradient: Floats,
    /// The sums of the loss's statistics since the last tally.
    statistics: Vec<f64>,
}

fn share_size(parameters: usize, samples: usize) -> usize {
    (SHARE_WORK / parameters.max(1)).max(samples.div_ceil(MAX_SHARES)).next_multiple_of(TILE)
}

/// How many threads can work at once on a minibatch of so many networks, the largest of which has so many parameters.
pub fn fit_threads(networks: usize, parameters: usize, samples: usize) -> usize {
    networks * samples.div_ceil(share_size(parameters, samples))
}

impl Fit {
    /// The most threads of a CPU that can work on it at once.
    pub fn cpu_threads(&self) -> usize {
        fit_threads(self.objectives.len(), self.largest_network(), self.options.largest_minibatch)
    }
}

/// Takes a step of each objective for each minibatch. `fitters` has one for each objective.
pub(super) fn fit(memory: SharedFloats, fit: &Fit, fitters: &mut [Fitter], minibatches: &[Minibatch]) {
    let options = &fit.options;
    if !options.tallies_each_minibatch {
        fitters.par_iter_mut().zip(&fit.objectives).for_each(|(fitter, objective)| {
            for minibatch in minibatches {
                fitter.differentiate(memory, options, objective, minibatch);
                fitter.descend(memory, options, objective, minibatch);
            }
        });
        return tally(memory, fit, fitters);
    }
    // A network's step shares a task with its next gradient, so the threads meet once for each minibatch.
    for next in 0..=minibatches.len() {
        fitters.par_iter_mut().zip(&fit.objectives).for_each(|(fitter, objective)| {
            if let Some(previous) = next.checked_sub(1) {
                fitter.descend(memory, options, objective, &minibatches[previous]);
            }
            if let Some(minibatch) = minibatches.get(next) {
                fitter.differentiate(memory, options, objective, minibatch);
            }
        });
        if next < minibatches.len() {
            tally(memory, fit, fitters);
        }
    }
}

fn tally(memory: SharedFloats, fit: &Fit, fitters: &mut [Fitter]) {
    let mut sums = Vec::new();
    for (fitter, objective) in fitters.iter_mut().zip(&fit.objectives) {
        for index in 0..objective.statistics() {
            sums.push(fitter.shares.iter_mut().map(|share| std::mem::take(&mut share.statistics[index])).sum());
        }
    }
    memory.run_once(&fit.tally, &sums, 0);
}

impl Fitter {
    pub fn new(fit: &Fit, objective: &Objective, unit: Option<Unit>) -> Self {
        let Objective { network, views, .. } = objective;
        let is_rounded = unit.is_some() && (0..network.layers.len()).any(|index| is_worth_rounding(network, index));
        let least_share = if is_rounded { LEAST_ROUNDED_SHARE } else { TILE };
        let share_size = share_size(fit.largest_network(), fit.options.largest_minibatch).max(least_share);
        let share = |_| Share {
            tiles: views.iter().map(|_| Tile::new(network, TILE)).collect(),
            gradient: Floats::zeros(network.padded_size()),
            statistics: vec![0.0; objective.statistics()],
        };
        let shares = (0..fit.options.largest_minibatch.div_ceil(share_size)).map(share).collect();
        Self { weights: Weights::new(network, unit, true), shares, share_size }
    }

    /// About how many floats the fitters of all a fit's objectives take.
    pub fn floats(fit: &Fit) -> usize {
        let shares = fit_threads(1, fit.largest_network(), fit.options.largest_minibatch);
        fit.objectives.iter().map(|objective| objective.network.padded_size() * (1 + shares)).sum()
    }

    /// Leaves the gradient of each part of the minibatch in its share.
    fn differentiate(
        &mut self,
        memory: SharedFloats,
        options: &FitOptions,
        objective: &Objective,
        minibatch: &Minibatch,
    ) {
        let network = &objective.network;
        let positions = &minibatch.positions;
        self.weights.update(network, memory.slice(network.offset(), network.size()));
        let shares = &mut self.shares[..positions.len().div_ceil(self.share_size)];
        shares.par_iter_mut().enumerate().for_each(|(index, share)| {
            let start = positions.start + index * self.share_size;
            let own_positions = start..positions.end.min(start + self.share_size);
            let samples = shuffled_range(own_positions, minibatch.shuffle_key, options.samples);
            share.differentiate(memory, objective, &self.weights, &samples, minibatch.argument);
        });
    }

    fn descend(&mut self, memory: SharedFloats, options: &FitOptions, objective: &Objective, minibatch: &Minibatch) {
        let shares = &mut self.shares[..minibatch.positions.len().div_ceil(self.share_size)];
        dispatch!(Level::new(), _simd => descend(memory, options, objective, shares, minibatch));
    }
}

impl Share {
    /// Sums the gradient over these samples.
    fn differentiate(
        &mut self,
        memory: SharedFloats,
        objective: &Objective,
        weights: &Weights,
        samples: &[u32],
        argument: f32,
    ) {
        let Objective { network, loss, views, .. } = objective;
        let mut machine = loss.code().machine();
        // The derivatives by the extra parameters, and then the statistics.
        let mut sums = vec![[0.0; LANES]; network.extras.len() + objective.statistics()];
        let first_summed = views.len() * network.outputs();
        for (tile_number, samples) in samples.chunks(TILE).enumerate() {
            for (tile, inputs) in self.tiles.iter_mut().zip(views) {
                tile.gather(memory, inputs.strides(), samples, 0);
                tile.forward(network, memory.slice(network.offset(), network.size()), weights);
            }
            for (block, samples) in samples.chunks(LANES).enumerate() {
                machine.input(first_summed).fill(argument);
                self.apply_loss(memory, objective, &mut machine, block * LANES, samples);
                for (index, sums) in sums.iter_mut().enumerate() {
                    let terms = machine.output(first_summed + index);
                    sums[..samples.len()].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
                }
            }
            for (view, tile) in self.tiles.iter_mut().enumerate() {
                tile.backward(network, weights, &mut self.gradient, tile_number == 0 && view == 0);
            }
        }
        let mut totals = sums.iter().map(|sums| sums.iter().sum::<f32>());
        for (gradient, total) in self.gradient[network.extras.clone()].iter_mut().zip(totals.by_ref()) {
            *gradient = total;
        }
        self.statistics.iter_mut().zip(totals).for_each(|(statistic, total)| *statistic += f64::from(total));
    }

    /// Replaces the outputs of one block of samples, from row `first` of the tiles on, by the loss's derivatives.
    fn apply_loss(
        &mut self,
        memory: SharedFloats,
        objective: &Objective,
        machine: &mut Machine,
        first: usize,
        samples: &[u32],
    ) {
        let outputs = objective.network.outputs();
        for (view, tile) in self.tiles.iter().enumerate() {
            (0..outputs).for_each(|index| *machine.input(view * outputs + index) = tile.output(first, index));
        }
        memory.run(&objective.loss, machine, &Lanes::scattered(samples), 0);
        for (view, tile) in self.tiles.iter_mut().enumerate() {
            for index in 0..outputs {
                tile.set_output_derivatives(first, index, &machine.output(view * outputs + index)[..samples.len()]);
            }
        }
    }
}

/// Adds up the shares and takes a step of Adam.
#[inline(always)]
fn descend(
    memory: SharedFloats,
    options: &FitOptions,
    objective: &Objective,
    shares: &mut [Share],
    minibatch: &Minibatch,
) {
    let size = objective.network.padded_size();
    let (total, others) = shares.split_first_mut().expect("a minibatch has samples");
    let gradient = &mut total.gradient[..size];
    for other in others {
        gradient.iter_mut().zip(other.gradient.iter()).for_each(|(total, part)| *total += part);
    }
    let mut squares = [0.0; LANES];
    for block in gradient.as_chunks::<LANES>().0 {
        squares.iter_mut().zip(block).for_each(|(square, value)| *square += value * value);
    }
    let samples = minibatch.positions.len() as f32;
    let norm = squares.iter().sum::<f32>().sqrt() / samples;
    memory.slice_mut(objective.gradient_norm.offset(), 1)[0] = norm;

    let load = |place: Place| Single(memory.slice(place.offset(), 1)[0]);
    let scale = clip_factor(Single(norm), load(options.max_gradient_norm)).0 / samples;
    let AdamSchedule { step_size, correction } = minibatch.schedule;
    let step_size = objective.rate_factors.iter().fold(Single(step_size), |size, &factor| size * load(factor));
    let schedule = AdamSchedule { step_size, correction: Single(correction) };

    let parameters = memory.slice_mut(objective.network.offset(), size);
    let first_moments = memory.slice_mut(objective.first_moments.offset(), size);
    let second_moments = memory.slice_mut(objective.second_moments.offset(), size);
    for (((parameter, first), second), sum) in
        parameters.iter_mut().zip(first_moments).zip(second_moments).zip(gradient)
    {
        let state =
            AdamState { parameter: Single(*parameter), first_moment: Single(*first), second_moment: Single(*second) };
        let next = state.after_step(Single(*sum * scale), schedule);
        *parameter = next.parameter.0;
        *first = next.first_moment.0;
        *second = next.second_moment.0;
    }
}
