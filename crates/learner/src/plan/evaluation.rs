//! One episode in each lane, under the mean action.

use fdual_envs::{Episode, TaskShape};
use fdual_runtime::{Executor, Forward, Io, Keyed, Lifetime, Memory, Place, PlanError, Shape, Span, Stage, Sweep};
use fdual_scalar::{Expr, Mask};

use super::layout::{Layout, declare_inputs};
use super::measures::Tallies;
use super::stepping::{Order, Stepped, Stepper};
use crate::episodes::{Episodes, Stream};
use crate::error::LearnerError;
use crate::evaluation::Evaluation;
use crate::score::{Score, past_time_limit};
use crate::settings::Settings;

/// The most steps that are played before the host looks whether any episode is still running.
const MAX_LEG_STEPS: usize = 1024;

/// The work of an evaluation.
pub(crate) struct EvaluationPlan {
    shape: TaskShape,
    start: Keyed<Sweep>,
    /// Plays some steps of the episodes.
    leg: Keyed<Sweep>,
    time_limit: u32,
    score: Score<Place>,
    tallies: Tallies,
}

impl EvaluationPlan {
    pub(super) fn new(
        memory: &mut Memory,
        stepper: &Stepper,
        settings: &Settings,
        layout: &Layout,
    ) -> Result<Self, PlanError> {
        let task = stepper.task;
        let shape = layout.source.task.clone().expect("the layout is a task's");
        let lanes = settings.evaluation_episodes;
        let episodes = Episodes::new(memory, "evaluation.state", &shape, lanes, Lifetime::Scratch);
        let score = Score::new(memory, lanes);
        let tallies = Tallies::new(memory, task, &shape, lanes);
        let inputs = declare_inputs(memory, "evaluation.inputs", shape.observation, |row| row.for_lanes(lanes));
        let actions =
            memory.declare("evaluation.actions", Shape::row(shape.action).for_lanes(lanes), Lifetime::Scratch);

        let store = |io: &mut Io, episode: &Episode, earned: Score<Expr>| {
            layout.normaliser.store_normalised(io, inputs, &task.observe(&episode.state), 0..shape.observation);
            episodes.store(io, episode);
            score.store(io, earned);
        };
        let start = stepper.start(memory, lanes, layout.seed, |io, episode, _| {
            store(io, &episode, Score::at_start());
            tallies.clear(io);
        })?;
        let policy = Forward { network: layout.actor.clone(), inputs, outputs: actions, only_if: Some(score.running) };
        let order = |io: &mut Io, position| {
            let is_running = Mask(io.load(score.running));
            Order::new(episodes.load(io), io.load_all(actions), &mut layout.seed.random(io, position), is_running)
        };
        let mut parts = stepper.parts(memory, order, |io, _, Stepped { episode, transition }| {
            let before = score.load(io);
            let earned = before.after(&transition);
            tallies.add(io, &transition, earned.length, Mask(before.running));
            store(io, &episode, earned);
        })?;
        parts[0].insert(0, Stage::Forward(policy));
        let time_limit = task.max_episode_steps();
        let span = Span { lanes, steps: MAX_LEG_STEPS.min(time_limit as usize) };
        let leg = Sweep::in_parts(memory, span, parts)?;
        Ok(Self { shape, start, leg, time_limit, score, tallies })
    }

    /// Plays each agent's episodes, until the last of them has ended.
    pub fn play(&self, executor: &mut Executor) -> Result<Vec<Evaluation>, LearnerError> {
        executor.sweep(&self.start, Stream::EVALUATION_STARTS.arguments());
        for played in (0..self.time_limit).step_by(self.leg.span().steps) {
            executor.sweep(&self.leg, Stream::EVALUATION_STEPS.arguments_from(played));
            if let Some(mut ended) = self.score.read(executor, &self.shape)? {
                self.tallies.read_into(executor, &mut ended)?;
                return Ok(ended);
            }
        }
        Err(past_time_limit())
    }
}
