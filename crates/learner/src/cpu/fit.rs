//! Minibatch Adam for one network. The two networks never wait for each other.

use fdual_scalar::Single;
use fdual_scalar::lanes::LANES;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::memory::{Floats, Lanes, Memory};
use super::network::{Tile, Transposed};
use crate::adam;
use crate::shuffle::{index_bits, shuffled};
use crate::work::{Fit, Minibatch, Objective, STATISTICS};

/// Samples that go through the network together.
const TILE: usize = 64;
/// A minibatch is cut into shares for threads, by its size alone. Each has at least this many samples times parameters.
const SHARE_WORK: usize = 1_200_000;
const MAX_SHARES: usize = 32;

pub(super) struct Fitter {
    /// Which of the fit's objectives.
    index: usize,
    transposed: Transposed,
    shares: Vec<Share>,
    share_size: usize,
}

/// One thread's part of a minibatch.
struct Share {
    /// One for each view.
    tiles: Vec<Tile>,
    gradient: Floats,
    statistics: [f64; STATISTICS],
}

fn share_size(parameters: usize, samples: usize) -> usize {
    (SHARE_WORK / parameters.max(1)).max(samples.div_ceil(MAX_SHARES)).next_multiple_of(TILE)
}

/// How many threads can work at once on a minibatch of one agent's two networks, each of so many parameters.
pub(crate) fn fit_threads(parameters: usize, samples: usize) -> usize {
    2 * samples.div_ceil(share_size(parameters, samples))
}

impl Fitter {
    pub fn new(fit: &Fit, index: usize) -> Self {
        let (Objective { network, views, .. }, share_size) =
            (&fit.objectives[index], share_size(fit.width, fit.largest_minibatch));
        let share = |_| Share {
            tiles: views.iter().map(|_| Tile::new(network, TILE)).collect(),
            gradient: Floats::zeros(fit.width),
            statistics: [0.0; STATISTICS],
        };
        let shares = (0..fit.largest_minibatch.div_ceil(share_size)).map(share).collect();
        Self { index, transposed: Transposed::new(network), shares, share_size }
    }

    /// About how much memory one takes.
    pub fn floats(fit: &Fit) -> usize {
        fit.width * (1 + fit.largest_minibatch.div_ceil(share_size(fit.width, fit.largest_minibatch)))
    }

    pub fn fit(&mut self, memory: Memory, fit: &Fit, minibatches: &[Minibatch]) {
        let objective = &fit.objectives[self.index];
        let network = &objective.network;
        self.shares.iter_mut().for_each(|share| share.statistics.fill(0.0));
        let mut norm = 0.0;
        for minibatch in minibatches {
            self.transposed.update(network, memory.slice(network.offset, network.size()));
            let (positions, size) = (&minibatch.positions, self.share_size);
            let shares = &mut self.shares[..positions.len().div_ceil(size)];
            shares.par_iter_mut().enumerate().for_each(|(index, share)| {
                let start = positions.start + index * size;
                let part = Minibatch { positions: start..positions.end.min(start + size), ..*minibatch };
                share.differentiate(memory, fit, objective, &self.transposed, &part);
            });
            norm = dispatch!(Level::new(), _simd => descend(memory, fit, self.index, shares, minibatch));
        }
        let summary = memory.slice_mut(fit.summary.address(0, self.index * Fit::SUMMARY_WIDTH), Fit::SUMMARY_WIDTH);
        for (index, total) in summary[..STATISTICS].iter_mut().enumerate() {
            *total = self.shares.iter().map(|share| share.statistics[index]).sum::<f64>() as f32;
        }
        summary[STATISTICS] = norm;
    }
}

impl Share {
    /// Sums the gradient over the samples of `part`.
    fn differentiate(
        &mut self,
        memory: Memory,
        fit: &Fit,
        objective: &Objective,
        transposed: &Transposed,
        part: &Minibatch,
    ) {
        let Objective { network, loss, views } = objective;
        let (mut machine, outputs) = (loss.code().machine(), network.outputs());
        let mut sums = vec![[0.0; LANES]; network.extras.len() + STATISTICS];
        let sample =
            |position| shuffled(position as u32, part.shuffle_key, fit.samples as u32, index_bits(fit.samples));
        let samples: Vec<u32> = part.positions.clone().map(sample).collect();
        for (count, samples) in samples.chunks(TILE).enumerate() {
            for (tile, &inputs) in self.tiles.iter_mut().zip(views) {
                tile.gather(memory, inputs, samples, 0);
                tile.forward(network, memory.slice(network.offset, network.size()));
            }
            for (block, samples) in samples.chunks(LANES).enumerate() {
                for (view, tile) in self.tiles.iter().enumerate() {
                    (0..outputs)
                        .for_each(|index| *machine.input(view * outputs + index) = tile.output(block * LANES, index));
                }
                memory.run(loss, &mut machine, &Lanes::scattered(samples), 0);
                for (view, tile) in self.tiles.iter_mut().enumerate() {
                    for index in 0..outputs {
                        tile.set_output_gradient(
                            block * LANES,
                            index,
                            &machine.output(view * outputs + index)[..samples.len()],
                        );
                    }
                }
                for (index, sums) in sums.iter_mut().enumerate() {
                    sums[..samples.len()]
                        .iter_mut()
                        .zip(machine.output(loss.given + index))
                        .for_each(|(sum, term)| *sum += term);
                }
            }
            for (view, tile) in self.tiles.iter_mut().enumerate() {
                tile.backward(network, transposed, &mut self.gradient, count == 0 && view == 0);
            }
        }
        let mut totals = sums.iter().map(|sums| sums.iter().sum::<f32>());
        self.gradient[network.extras.clone()]
            .iter_mut()
            .zip(totals.by_ref())
            .for_each(|(gradient, total)| *gradient = total);
        self.statistics.iter_mut().zip(totals).for_each(|(statistic, total)| *statistic += f64::from(total));
    }
}

/// Adds up the shares and takes a step of Adam. Returns the norm of the mean gradient.
#[inline(always)]
fn descend(memory: Memory, fit: &Fit, index: usize, shares: &mut [Share], minibatch: &Minibatch) -> f32 {
    let (total, others) = shares.split_first_mut().expect("a minibatch has samples");
    let gradient = &mut total.gradient[..fit.width];
    for other in others {
        gradient.iter_mut().zip(other.gradient.iter()).for_each(|(total, part)| *total += part);
    }
    let mut squares = [0.0; LANES];
    for block in gradient.as_chunks::<LANES>().0 {
        squares.iter_mut().zip(block).for_each(|(square, value)| *square += value * value);
    }
    let samples = minibatch.positions.len() as f32;
    let norm = squares.iter().sum::<f32>().sqrt() / samples;
    let [limit, rate] = [fit.max_gradient_norm, fit.rate_factor].map(|place| Single(memory.slice(place.offset, 1)[0]));
    let scale = adam::clip_factor(Single(norm), limit).0 / samples;

    let [parameters, first, second] = [fit.parameters, fit.first_moments, fit.second_moments]
        .map(|place| memory.slice_mut(place.address(0, index), fit.width));
    let schedule = [Single(minibatch.schedule[0]) * rate, Single(minibatch.schedule[1])];
    for (((parameter, first), second), gradient) in parameters.iter_mut().zip(first).zip(second).zip(gradient) {
        let state = [Single(*parameter), Single(*first), Single(*second)];
        [Single(*parameter), Single(*first), Single(*second)] = adam::step(state, Single(*gradient * scale), schedule);
    }
    norm
}
