//! The sums behind the [measures](fdual_envs::Briefing::measures) of an evaluation.

use fdual_envs::{Measure, Task, TaskShape, TermKind, Transition};
use fdual_runtime::{Executor, Io, Lifetime, Memory, Place, Shape};
use fdual_scalar::{Expr, Mask};

use crate::error::LearnerError;
use crate::evaluation::{Evaluation, Measured};
use crate::score::LongSum;

/// One measure's sum in each episode.
struct Tally {
    measure: Measure,
    /// Its position among the task's terms.
    term: usize,
    sums: LongSum<Place>,
}

pub(super) struct Tallies(Vec<Tally>);

impl Tallies {
    /// A measure that names none of the task's metrics is left out.
    pub fn new(memory: &mut Memory, task: &dyn Task, shape: &TaskShape, lanes: usize) -> Self {
        let tally = |measure: Measure| {
            let term =
                shape.terms.iter().position(|term| term.kind == TermKind::Metric && term.name == measure.name)?;
            let [settled, recent] = ["settled", "recent"].map(|part| {
                memory.declare(format!("score.{part}_{}", measure.name), Shape::ONE.for_lanes(lanes), Lifetime::Scratch)
            });
            Some(Tally { measure, term, sums: LongSum { settled, recent } })
        };
        Self(task.briefing().measures.into_iter().filter_map(tally).collect())
    }

    pub fn clear(&self, io: &mut Io) {
        self.0.iter().for_each(|tally| tally.sums.store(io, LongSum::zero()));
    }

    /// Adds the step that has brought an episode to this length, if the episode `was_running`.
    pub fn add(&self, io: &mut Io, transition: &Transition, length: Expr, was_running: Mask<Expr>) {
        for tally in &self.0 {
            let before = tally.sums.load(io);
            tally.sums.store(io, was_running.choose(&before.plus(transition.terms[tally.term], length), &before));
        }
    }

    /// Gives each instance's evaluation its measures, once all episodes have ended.
    pub fn read_into(&self, executor: &mut Executor, evaluations: &mut [Evaluation]) -> Result<(), LearnerError> {
        let total = |values: &[f32]| values.iter().copied().map(f64::from).sum::<f64>();
        for &Tally { measure, sums, .. } in &self.0 {
            let parts = [sums.settled, sums.recent];
            for (contents, evaluation) in executor.read(&parts).wait()?.iter().zip(&mut *evaluations) {
                let count =
                    if measure.is_per_step { total(&evaluation.lengths) } else { evaluation.lengths.len() as f64 };
                let sum: f64 = parts.iter().map(|&part| total(&contents.values(part))).sum();
                evaluation.measured.push(Measured { measure, value: sum / count });
            }
        }
        Ok(())
    }
}
