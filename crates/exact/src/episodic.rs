//! Episodic REPS: a Gaussian search distribution over parameters, refitted to samples weighted by their returns.

use fdual_objectives::{DualProblem, Solution};
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::error::ExactError;
use crate::mdp::Vector;

/// Maximises a black box.
///
/// ```
/// use fdual_exact::EpisodicReps;
/// use fdual_objectives::{Constraint, Divergence, DualProblem};
/// use rand::{SeedableRng, rngs::StdRng};
///
/// let problem = DualProblem { divergence: Divergence::new(1.0, 20.0)?, constraint: Constraint::Bound(0.5) };
/// let (mut search, mut rng) = (EpisodicReps::new(problem, &[0.0, 0.0], 2.0)?, StdRng::seed_from_u64(1));
/// for _ in 0..30 {
///     let samples = search.ask(100, &mut rng);
///     let returns: Vec<f64> = samples.iter().map(|x| -(x[0] - 1.0).powi(2) - (x[0] + x[1]).powi(2)).collect();
///     search.tell(&samples, &returns)?;
/// }
/// assert!((search.mean()[1] + 1.0).abs() < 1e-2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct EpisodicReps {
    problem: DualProblem,
    mean: Vector,
    /// The covariance is this times its transpose.
    factor: DMatrix<f64>,
}

impl EpisodicReps {
    /// The covariance is dense.
    pub const MAX_PARAMETERS: usize = 2048;

    pub fn new(problem: DualProblem, mean: &[f64], deviation: f64) -> Result<Self, ExactError> {
        let size = mean.len().min(Self::MAX_PARAMETERS);
        Self::with_factor(problem, mean, DMatrix::from_diagonal_element(size, size, deviation).as_slice())
    }

    /// Restores a search from what [`EpisodicReps::mean`] and [`EpisodicReps::factor`] gave.
    pub fn with_factor(problem: DualProblem, mean: &[f64], factor: &[f64]) -> Result<Self, ExactError> {
        let size = mean.len();
        if !(1..=Self::MAX_PARAMETERS).contains(&size) {
            Err(ExactError::Search("a search has 1 to 2048 parameters"))
        } else if factor.len() != size * size || !mean.iter().chain(factor).all(|value| value.is_finite()) {
            Err(ExactError::Search("a search needs a finite mean and a finite, square factor"))
        } else {
            Ok(Self {
                problem,
                mean: Vector::from_column_slice(mean),
                factor: DMatrix::from_column_slice(size, size, factor),
            })
        }
    }

    pub fn mean(&self) -> &[f64] {
        self.mean.as_slice()
    }

    /// Column by column, a matrix that times its transpose is the covariance.
    pub fn factor(&self) -> &[f64] {
        self.factor.as_slice()
    }

    /// The root mean square of the parameters' deviations.
    pub fn deviation(&self) -> f64 {
        self.factor.norm() / (self.mean.len() as f64).sqrt()
    }

    pub fn ask(&self, count: usize, rng: &mut impl Rng) -> Vec<Vec<f64>> {
        let offsets = &self.factor * DMatrix::<f64>::from_fn(self.mean.len(), count, |_, _| rng.sample(StandardNormal));
        offsets.column_iter().map(|offset| (offset + &self.mean).data.into()).collect()
    }

    /// Weighted maximum likelihood, in which the old covariance counts for as many samples as there are parameters.
    /// That keeps it positive definite however few the samples.
    pub fn tell(&mut self, samples: &[Vec<f64>], returns: &[f64]) -> Result<Solution<Vec<f64>>, ExactError> {
        let size = self.mean.len();
        let count = samples.len();
        if count == 0 || returns.len() != count || samples.iter().any(|sample| sample.len() != size) {
            return Err(ExactError::Search("each of one or more samples needs all parameters and a return"));
        } else if !returns.iter().chain(samples.iter().flatten()).all(|value| value.is_finite()) {
            return Err(ExactError::Search("samples and returns must be finite"));
        }
        let solution = self.problem.solve(returns);
        let shares = Vector::from_column_slice(&solution.weights) / solution.weights.iter().sum::<f64>();
        let samples = DMatrix::from_fn(size, count, |parameter, sample| samples[sample][parameter]);
        self.mean = &samples * &shares;
        let trust = 1.0 / (1.0 + size as f64 * shares.norm_squared());
        // Rows whose products add up to the covariance. Factoring them, not it, keeps narrow directions accurate.
        let rows = DMatrix::from_fn(count + size, size, |row, parameter| match row.checked_sub(count) {
            None => (samples[(parameter, row)] - self.mean[parameter]) * (trust * shares[row]).sqrt(),
            Some(column) => self.factor[(parameter, column)] * (1.0 - trust).sqrt(),
        });
        self.factor = rows.qr().r().transpose();
        Ok(solution)
    }
}
