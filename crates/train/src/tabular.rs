//! Exact policy iteration on a finite MDP, with its curves and result in a run folder.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fdual_exact::{Estimate, Evaluated, ExactError, Fisher, Geometry, Mdp, Policy, natural_step, reps};
use fdual_model::replace_file;
use fdual_objectives::DualProblem;

use crate::error::TrainError;
use crate::folder::{self, RunFolder};
use crate::logger::Logger;

/// How each iteration improves the policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Improvement {
    Reps(Geometry),
    /// It takes only the problem's constraint.
    NaturalGradient(Fisher),
}

#[derive(Clone, Copy, Debug)]
pub struct Tabular {
    pub improvement: Improvement,
    pub problem: DualProblem,
    pub iterations: u64,
}

type Scalars = Vec<(&'static str, f64)>;

impl Tabular {
    fn improve(&self, mdp: &Mdp, old: &Evaluated) -> Result<(Policy, Scalars), ExactError> {
        let step = match self.improvement {
            Improvement::Reps(geometry) => reps(mdp, old, &self.problem, geometry)?,
            Improvement::NaturalGradient(fisher) => {
                let (policy, temperature) = natural_step(mdp, old, fisher, self.problem.constraint);
                return Ok((policy, vec![("dual/temperature", temperature)]));
            }
        };
        let errors = Estimate { values: &step.values, discount: 1.0, gain: step.baseline }.errors(mdp, old);
        let scalars = vec![
            ("dual/temperature", step.temperature),
            ("dual/baseline", step.baseline),
            ("dual/divergence", step.divergence),
            ("dual/gap", step.duality_gap),
            ("critic/mstde", errors.td_error),
            ("critic/msa", errors.advantage),
            ("critic/msbe", errors.bellman_error),
        ];
        Ok((step.policy, scalars))
    }

    /// Starts from the uniform policy, shows `observe` each iteration's gain, and returns the folder and the last
    /// policy.
    pub fn run(
        &self,
        mdp: &Mdp,
        label: &str,
        out: Option<&Path>,
        mut observe: impl FnMut(u64, f64),
    ) -> Result<(PathBuf, Evaluated), TrainError> {
        let started = Instant::now();
        let mut current = mdp.evaluate(&mdp.uniform_policy())?;
        let folder = RunFolder::create(out, label, "tabular")?;
        let mut logger = Logger::create(&folder.path, &[], 0)?;
        logger.scalars(0, [("eval/gain", current.gain)])?;
        for iteration in 1..=self.iterations {
            let (policy, scalars) = self.improve(mdp, &current)?;
            current = mdp.evaluate(&policy)?;
            logger.scalars(iteration, scalars.into_iter().chain([("eval/gain", current.gain)]))?;
            observe(iteration, current.gain);
        }
        logger.settle()?;
        let summary = serde_json::json!({
            "env": label,
            "settings": format!("{:?}, {:?}", self.improvement, self.problem),
            "iterations": self.iterations,
            "seconds": started.elapsed().as_secs_f64(),
            "gain": current.gain,
            "states": mdp.states(),
            "actions": mdp.actions(),
            "values": current.values,
            "policy": current.policy.chunks(mdp.actions().len()).collect::<Vec<_>>(),
        });
        replace_file(&folder.file(folder::SUMMARY), format!("{summary:#}\n").as_bytes())?;
        Ok((folder.path.clone(), current))
    }
}
