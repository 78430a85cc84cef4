//! One episode in each lane, under the mean action.

use fdual_envs::{Episode, Task};
use fdual_scalar::{Expr, Mask, Random, State, when};

use super::layout::fields;
use super::{Planner, random};
use crate::routine::{Io, Keyed};
use crate::work::{Forward, Stage, Sweep};

impl Planner<'_> {
    /// Starts the episodes, then plays them out.
    pub(super) fn evaluation(&self, task: &dyn Task) -> [Keyed<Sweep>; 2] {
        let (layout, places) = (self.layout, &self.layout.evaluation);
        let totals = [places.envs.episode_return, places.envs.length, places.running];
        let store = |io: &mut Io, (episode, values): (Episode, [Expr; 3])| {
            layout.store_normalised(io, places.observations, &task.observe(&episode.state));
            io.store_all(places.envs.episode.clone(), episode.scalars());
            io.store_all(totals, values);
        };
        let start = Stage::routine(|io, position| {
            let episode = Episode::start(task, &mut random(io, layout.seed, &position));
            store(io, (episode, [0.0, 0.0, 1.0].map(Expr::from)));
        });

        let policy = Stage::Forward(Forward {
            network: layout.actor.clone(),
            inputs: places.observations,
            outputs: places.mean_actions,
            only_if: Some(places.running),
        });
        let step = Stage::routine(|io, position| {
            let mut random = random(io, layout.seed, &position);
            let action = self.bounded(&io.load_all(fields(places.mean_actions, layout.actions)));
            let episode = Episode::from_scalars(io.load_all(places.envs.episode.clone()));
            let mut state = (episode, totals.map(|place| io.load(place)));
            play_step(task, &mut state, &action, &mut random);
            store(io, state);
        });
        let (lanes, steps) = (self.settings.evaluation_episodes, task.max_episode_steps() as usize);
        [Sweep::new(lanes, 1, vec![start]), Sweep::new(lanes, steps, vec![policy, step])]
    }
}

/// Steps an episode that is still running. Beside it go its return, its length and that flag.
pub(crate) fn play_step(task: &dyn Task, state: &mut (Episode, [Expr; 3]), action: &[Expr], random: &mut Random) {
    let running = Mask(state.1[2]);
    when(running, state, |(episode, totals)| {
        let transition = episode.advance(task, action, random);
        let advanced = [totals[0] + transition.reward, totals[1] + 1.0, (!transition.ended()).0];
        *totals = running.choose(&advanced, totals);
    });
}
