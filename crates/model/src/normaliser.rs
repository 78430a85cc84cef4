//! Running statistics that put observations and rewards on a scale that the networks suit.

use burn::tensor::Tensor;
use fdual_scalar::tensor::map;
use fdual_scalar::{Mask, Scalar};

/// The floor of a quantity of ordinary size.
pub const USUAL_FLOOR: f64 = 1e-8;
/// A quantity whose mean square is below this is taken for rounding, and is not magnified.
const NEGLIGIBLE_SQUARE: f64 = 1e-28;
/// The floor of a tiny quantity, as a share of its mean square.
const TINY_FLOOR_SHARE: f64 = 1e-2;
/// The largest size of a normalised observation.
pub const OBSERVATION_CLIP: f64 = 10.0;

/// The mean and the variance of one quantity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments<S> {
    pub mean: S,
    pub variance: S,
    /// It is added to the variance, so that a quantity that has hardly varied is not magnified without bound.
    pub floor: S,
}

impl<S: Scalar> Moments<S> {
    /// The moments of a quantity of ordinary size.
    pub fn new(mean: S, variance: S) -> Self {
        Self { mean, variance, floor: S::from(USUAL_FLOOR) }
    }

    /// The moments before any data, which leave a value as it is.
    pub fn identity() -> Self {
        Self::new(S::from(0.0), S::from(1.0))
    }

    fn mean_square(self) -> S {
        self.mean.square() + self.variance
    }

    /// Whether the quantity has been zero so far, but for rounding.
    pub fn is_negligible(self) -> Mask<S> {
        self.mean_square().below(NEGLIGIBLE_SQUARE)
    }

    /// The floor that suits the quantity's size. The usual one would hide a tiny quantity altogether.
    pub fn suitable_floor(self) -> S {
        let is_tiny = self.mean_square().below(USUAL_FLOOR) & !self.is_negligible();
        is_tiny.select(self.mean_square() * TINY_FLOOR_SHARE, USUAL_FLOOR)
    }

    /// Takes in a batch that makes up `share` of all data, by the means of its `value − self.mean` and of their
    /// squares.
    pub fn merged(self, share: S, shift: S, shift_squared: S) -> Self {
        let step = shift * share;
        let variance = self.variance * (-share + 1.0) + shift_squared * share - step.square();
        Self { mean: self.mean + step, variance: variance.max(0.0), ..self }
    }

    /// Divides by the deviation, as for a reward.
    pub fn scaled(self, value: S) -> S {
        value * (self.variance + self.floor).sqrt().recip()
    }

    /// Centres, scales and clips, as for an observation.
    pub fn normalised(self, value: S) -> S {
        self.scaled(value - self.mean).clip(-OBSERVATION_CLIP, OBSERVATION_CLIP)
    }
}

/// The quantity whose deviation scales rewards, and what the next step carries on from.
pub fn discounted_return<S: Scalar>(carried: S, reward: S, discount: impl Into<S>, ended: Mask<S>) -> (S, S) {
    let total = carried * discount.into() + reward;
    (total, ended.select(0.0, total))
}

/// The moments of each component of a vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Normaliser {
    pub moments: Vec<Moments<f64>>,
    /// How many vectors they come from.
    pub count: f64,
}

impl Normaliser {
    pub fn new(size: usize) -> Self {
        Self { moments: vec![Moments::identity(); size], count: 0.0 }
    }

    /// Takes in vectors that lie one after another.
    pub fn update(&mut self, rows: &[f32]) {
        for row in rows.chunks_exact(self.moments.len()) {
            self.count += 1.0;
            for (moments, &value) in self.moments.iter_mut().zip(row) {
                let shift = f64::from(value) - moments.mean;
                *moments = moments.merged(self.count.recip(), shift, shift * shift);
            }
        }
    }

    /// Centres, scales and clips observations `[batch, size]`.
    pub fn normalise(&self, observations: Tensor<2>) -> Tensor<2> {
        let mean = per_column(&observations, self.moments.iter().map(|moments| moments.mean));
        let variance = per_column(&observations, self.moments.iter().map(|moments| moments.variance));
        let floor = per_column(&observations, self.moments.iter().map(|moments| moments.floor));
        map([observations, mean, variance, floor], |[value, mean, variance, floor]| {
            Moments { mean, variance, floor }.normalised(value)
        })
    }
}

/// Repeats one value for each column down all rows of `like`.
pub(crate) fn per_column(like: &Tensor<2>, values: impl Iterator<Item = f64>) -> Tensor<2> {
    let values: Vec<f32> = values.map(|value| value as f32).collect();
    Tensor::<1>::from_floats(values.as_slice(), &like.device()).unsqueeze::<2>().expand([like.dims()[0], values.len()])
}

/// Divides rewards by the running deviation of the discounted return.
#[derive(Clone, Debug, PartialEq)]
pub struct RewardNormaliser {
    pub returns: Normaliser,
    discount: f64,
    carried: Vec<f64>,
}

impl RewardNormaliser {
    pub fn new(envs: usize, discount: f64) -> Self {
        Self { returns: Normaliser::new(1), discount, carried: vec![0.0; envs] }
    }

    /// Takes in one step of all environments.
    pub fn update(&mut self, rewards: &[f32], ended: &[bool]) {
        for ((carried, &reward), &ended) in self.carried.iter_mut().zip(rewards).zip(ended) {
            let total;
            (total, *carried) = discounted_return(*carried, f64::from(reward), self.discount, ended.into());
            self.returns.update(&[total as f32]);
        }
    }

    pub fn normalise<const D: usize>(&self, rewards: Tensor<D>) -> Tensor<D> {
        rewards * self.returns.moments[0].scaled(1.0)
    }
}
