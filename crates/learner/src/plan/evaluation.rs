//! One episode in each lane, under the mean action.

use fdual_envs::{Episode, Task};
use fdual_scalar::{Expr, State, Word};

use super::layout::fields;
use super::{Planner, Score, random};
use crate::routine::{Io, Keyed};
use crate::work::{Forward, Position, Stage, Sweep};

/// After so many steps the host looks whether any episode is still running.
const MAX_LEG_STEPS: usize = 1024;

/// The work of an evaluation.
pub(crate) struct EvaluationPlan {
    pub start: Keyed<Sweep>,
    /// Plays some steps of the episodes. Its third argument is how many have been played before.
    pub leg: Keyed<Sweep>,
    pub time_limit: usize,
}

impl Planner<'_> {
    pub(super) fn evaluation(&self, task: &dyn Task) -> EvaluationPlan {
        let (layout, places) = (self.layout, &self.layout.evaluation);
        let store = |io: &mut Io, episode: Episode, score: Score<Expr>| {
            layout.store_normalised(io, places.observations, &task.observe(&episode.state));
            io.store_all(places.episode.clone(), episode.scalars());
            places.score.store(io, score);
        };
        let start = Stage::routine(|io, position| {
            let episode = Episode::start(task, &mut random(io, layout.seed, &position));
            store(io, episode, Score::at_start());
        });

        let policy = Stage::Forward(Forward {
            network: layout.actor.clone(),
            inputs: places.observations,
            outputs: places.mean_actions,
            only_if: Some(places.score.running),
        });
        let step = Stage::routine(|io, position| {
            let step = position.step.plus(Word::from_bits(position.arguments[2]));
            let mut random = random(io, layout.seed, &Position { step, ..position });
            let action = self.bounded(&io.load_all(fields(places.mean_actions, layout.actions)));
            let episode = Episode::from_scalars(io.load_all(places.episode.clone()));
            let (episode, score) = places.score.load(io).play_step(task, episode, &action, &mut random);
            store(io, episode, score);
        });
        let (lanes, time_limit) = (self.settings.evaluation_episodes, task.max_episode_steps() as usize);
        EvaluationPlan {
            start: Sweep::new(lanes, 1, vec![start]),
            leg: Sweep::new(lanes, time_limit.min(MAX_LEG_STEPS), vec![policy, step]),
            time_limit,
        }
    }
}
