//! The dual problem, the episodic optimiser and finite MDPs, in float64.

use fdual_exact::{EpisodicReps, Fisher, Geometry, Transition, natural_gradient, reps};
use fdual_objectives::{Constraint, Divergence, DualProblem, Solution};
use fdual_train::DivergenceChoice;
use pyo3::prelude::*;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::arrays::{Array, array, values};
use crate::errors::invalid;
use crate::threads::detach;

/// The weights, the temperature and the baseline.
type Solved<'py> = (Array<'py>, f64, f64);

fn solved(py: Python, Solution { dual, weights }: Solution<Vec<f64>>) -> PyResult<Solved> {
    Ok((array(py, &weights)?, dual.temperature, dual.baseline))
}

#[pyclass(frozen)]
pub struct Problem(DualProblem);

#[pymethods]
impl Problem {
    /// `divergence` is a name or an α. A temperature takes the place of ε.
    #[new]
    fn new(divergence: &str, epsilon: f64, temperature: Option<f64>, max_weight: f64) -> PyResult<Self> {
        let choice = DivergenceChoice::try_from(toml::Value::from(divergence))
            .map_err(|reason| invalid(format!("alpha {reason}")))?;
        let family = choice.0.ok_or_else(|| invalid("a custom divergence needs Rust"))?;
        let constraint = temperature.map_or(Constraint::Bound(epsilon), Constraint::Temperature);
        if !(constraint.value() > 0.0 && constraint.value().is_finite()) {
            let name = if temperature.is_some() { "temperature" } else { "epsilon" };
            return Err(invalid(format!("{name} must be positive and finite, but is {}", constraint.value())));
        }
        Ok(Self(DualProblem { divergence: Divergence::of(family, max_weight).map_err(invalid)?, constraint }))
    }

    fn solve<'py>(&self, py: Python<'py>, advantages: &Array) -> PyResult<Solved<'py>> {
        let advantages: Vec<f64> = values(advantages)?;
        if advantages.is_empty() || !advantages.iter().all(|advantage| advantage.is_finite()) {
            return Err(invalid("there must be at least one advantage, and all must be finite"));
        }
        solved(py, detach(py, || self.0.solve(&advantages)))
    }
}

#[pyclass]
pub struct Search {
    reps: EpisodicReps,
    rng: Xoshiro256PlusPlus,
}

#[pymethods]
impl Search {
    #[new]
    fn new(problem: &Problem, mean: Vec<f64>, deviation: f64, seed: u64) -> PyResult<Self> {
        let reps = EpisodicReps::new(problem.0, &mean, deviation).map_err(invalid)?;
        Ok(Self { reps, rng: Xoshiro256PlusPlus::seed_from_u64(seed) })
    }

    /// The mean, the factor and the random generator, as JSON.
    fn save(&self) -> PyResult<String> {
        serde_json::to_string(&(self.reps.mean(), self.reps.factor(), &self.rng)).map_err(invalid)
    }

    /// The inverse of [`Search::save`].
    #[staticmethod]
    fn restore(problem: &Problem, saved: &str) -> PyResult<Self> {
        let (mean, factor, rng): (Vec<f64>, Vec<f64>, _) = serde_json::from_str(saved).map_err(invalid)?;
        Ok(Self { reps: EpisodicReps::with_factor(problem.0, &mean, &factor).map_err(invalid)?, rng })
    }

    /// The mean, and by columns a factor of the covariance.
    fn distribution<'py>(&self, py: Python<'py>) -> PyResult<[Array<'py>; 2]> {
        Ok([array(py, self.reps.mean())?, array(py, self.reps.factor())?])
    }

    fn ask<'py>(&mut self, py: Python<'py>, count: usize) -> PyResult<Array<'py>> {
        array(py, &self.reps.ask(count, &mut self.rng).concat())
    }

    fn tell<'py>(&mut self, py: Python<'py>, samples: &Array, returns: &Array) -> PyResult<Solved<'py>> {
        let samples: Vec<Vec<f64>> = values(samples)?.chunks(self.reps.mean().len()).map(Vec::from).collect();
        solved(py, self.reps.tell(&samples, &values(returns)?).map_err(invalid)?)
    }
}

#[pyclass(frozen)]
pub struct Mdp(fdual_exact::Mdp);

#[pymethods]
impl Mdp {
    /// Each outcome has a row of `indices`, with its state, action and next state, and a probability and a reward.
    #[new]
    fn new(states: usize, actions: usize, indices: &Array, probabilities: &Array, rewards: &Array) -> PyResult<Self> {
        let indices = values::<u64>(indices)?;
        let numbers = values(probabilities)?.into_iter().zip(values(rewards)?);
        let transitions = indices.as_chunks().0.iter().zip(numbers).map(|(row, (probability, reward))| {
            let [state, action, next_state] = row.map(|index| index as usize);
            Transition { state, action, next_state, probability, reward }
        });
        fdual_exact::Mdp::new(states, actions, transitions).map(Self).map_err(invalid)
    }

    /// The gain, the values and the stationary distribution.
    fn evaluate<'py>(&self, py: Python<'py>, policy: &Array) -> PyResult<(f64, Array<'py>, Array<'py>)> {
        let policy = values(policy)?;
        let evaluated = detach(py, || self.0.evaluate(&policy)).map_err(invalid)?;
        Ok((evaluated.gain, array(py, &evaluated.values)?, array(py, &evaluated.distribution)?))
    }

    /// The new policy, the weights and the values; then the temperature, the baseline and the divergence.
    fn reps<'py>(
        &self,
        py: Python<'py>,
        policy: &Array,
        problem: &Problem,
        beta: Option<f64>,
    ) -> PyResult<([Array<'py>; 3], [f64; 3])> {
        let policy = values(policy)?;
        let geometry = beta.map_or(Geometry::Csiszar, Geometry::Bregman);
        let step = detach(py, || reps(&self.0, &self.0.evaluate(&policy)?, &problem.0, geometry)).map_err(invalid)?;
        let arrays = [array(py, &step.policy)?, array(py, &step.weights)?, array(py, &step.values)?];
        Ok((arrays, [step.temperature, step.baseline, step.divergence]))
    }

    fn natural_gradient<'py>(&self, py: Python<'py>, policy: &Array, joint: bool) -> PyResult<Array<'py>> {
        let policy = values(policy)?;
        let fisher = if joint { Fisher::Joint } else { Fisher::Kakade };
        let gradient = detach(py, || self.0.evaluate(&policy).map(|old| natural_gradient(&self.0, &old, fisher)));
        array(py, &gradient.map_err(invalid)?)
    }
}
