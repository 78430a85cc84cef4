//! Collecting a batch: policy, sampling, physics and resets in one sweep.

use fdual_envs::{Episode, Task, Transition};
use fdual_model::{Moments, bounded_action, discounted_return, log_density};
use fdual_scalar::{Expr, Mask, Scalar, State, sum};

use super::layout::{Layout, NormaliserPlaces, fields};
use super::score::Earnings;
use super::{Planner, Source, random};
use crate::routine::{Io, Keyed};
use crate::settings::Setting;
use crate::work::{Fold, Forward, Position, Stage, Sweep};

impl Planner<'_> {
    /// Most environments start part of the way to their time limit, so that they do not all reset together.
    pub(super) fn start_episodes(&self, task: &dyn Task) -> Keyed<Sweep> {
        let layout = self.layout;
        let stage = Stage::routine(|io, position| {
            let mut random = random(io, layout.seed, &position);
            let mut episode = Episode::start(task, &mut random);
            let (limit, whole) = (f64::from(task.max_episode_steps()), io.load(layout.tally.unstaggered));
            episode.elapsed = Mask(whole).select(0.0, random.uniform(0.0, limit).floor().min(limit - 1.0));
            io.store_all(layout.envs.episode.clone(), episode.scalars());
            io.store(layout.tally.whole, whole);
        });
        Sweep::new(self.settings.envs, 1, vec![stage])
    }

    /// Normalises the first observations anew, since the normaliser has changed after the last rollout.
    pub(super) fn begin_rollout(&self) -> Keyed<Sweep> {
        let layout = self.layout;
        let stage = Stage::routine(|io, _| {
            let observation = match self.source {
                Source::Task(task) => {
                    task.observe(&Episode::from_scalars(io.load_all(layout.envs.episode.clone())).state)
                }
                Source::Recordings { .. } => io.load_all(fields(layout.recording, layout.observations)),
            };
            layout.store_normalised(io, layout.batch.observation, &observation);
            for quantity in 0..=layout.observations {
                layout.shift_sums.iter().for_each(|sums| io.store(sums.at(quantity), 0.0));
            }
            let endings = &layout.endings;
            io.store_all([endings.ended, endings.blown, endings.blown_value], [0.0.into(); 3]);
        });
        Sweep::new(self.settings.envs, 1, vec![stage])
    }

    pub(super) fn rollout(&self) -> Keyed<Sweep> {
        let (layout, batch) = (self.layout, &self.layout.batch);
        let policy = Stage::Forward(Forward {
            network: layout.actor.clone(),
            inputs: batch.observation,
            outputs: layout.mean_actions,
            only_if: None,
        });
        let bootstrap = Stage::Forward(Forward {
            network: layout.critic.clone(),
            inputs: layout.final_observations,
            outputs: batch.final_value,
            only_if: Some(batch.truncated),
        });
        let step = Stage::routine(|io, position| self.step(io, &position));
        Sweep::new(self.settings.envs, self.settings.steps, vec![policy, step, bootstrap])
    }

    /// Samples an action and takes it. Returns that, the transition and the next observation to act on.
    fn simulate(&self, task: &dyn Task, io: &mut Io, position: &Position) -> (Vec<Expr>, Transition, Vec<Expr>) {
        let layout = self.layout;
        let mut random = random(io, layout.seed, position);
        let (mean, log_std) = (io.load_all(fields(layout.mean_actions, layout.actions)), layout.load_log_std(io));
        let action: Vec<Expr> =
            mean.iter().zip(&log_std).map(|(&mean, log_std)| mean + log_std.exp() * random.normal()).collect();
        let mut episode = Episode::from_scalars(io.load_all(layout.envs.episode.clone()));
        let transition = episode.advance(task, &self.bounded(&action), &mut random);
        io.store_all(layout.envs.episode.clone(), episode.scalars());
        (action, transition, task.observe(&episode.state))
    }

    /// The same, from the recording.
    fn replay(&self, io: &mut Io) -> (Vec<Expr>, Transition, Vec<Expr>) {
        let Layout { observations, actions, recording, .. } = *self.layout;
        let mut row = fields(recording, recording.lane_stride).skip(observations);
        let [final_observation, action, outcome] =
            [observations, actions, 4].map(|size| io.load_all(row.by_ref().take(size)));
        let [terminated, truncated, diverged] = [1, 2, 3].map(|flag| Mask(outcome[flag]));
        // The host knows which value blew up.
        let (reward, blown_value) = (outcome[0], 0.0.into());
        let transition = Transition {
            final_state: Vec::new(),
            final_observation,
            reward,
            terminated,
            truncated,
            diverged,
            blown_value,
        };
        (action, transition, io.load_all(fields(recording.later(1), observations)))
    }

    fn step(&self, io: &mut Io, position: &Position) {
        let (layout, batch) = (self.layout, &self.layout.batch);
        let (action, transition, mut observation) = match self.source {
            Source::Task(task) => self.simulate(task, io, position),
            Source::Recordings { .. } => self.replay(io),
        };
        let (mean, log_std) = (io.load_all(fields(layout.mean_actions, layout.actions)), layout.load_log_std(io));
        io.store(batch.log_prob, log_prob(&action, &mean, &log_std));
        io.store_all(fields(batch.action, layout.actions), action);
        layout.store_normalised(io, batch.observation.later(1), &observation);
        let (successor, terminated) = match self.settings.setting {
            Setting::Discounted => (transition.final_observation.clone(), transition.terminated),
            Setting::AverageReward => {
                (transition.terminated.choose(&observation, &transition.final_observation), false.into())
            }
        };
        layout.store_normalised(io, layout.final_observations, &successor);
        io.store(batch.reward, transition.reward);
        io.store(batch.terminated, terminated.0);
        io.store(batch.truncated, transition.truncated.0);

        observation.push(self.tally(io, &transition));
        for (quantity, value) in observation.into_iter().enumerate() {
            let shift = value - io.load(layout.normaliser.mean.at(quantity));
            io.add(layout.shift_sums[0].at(quantity), shift);
            io.add(layout.shift_sums[1].at(quantity), shift.square());
        }
    }

    pub(super) fn bounded(&self, action: &[Expr]) -> Vec<Expr> {
        action
            .iter()
            .zip(self.source.action_space().bounds)
            .map(|(&action, bounds)| bounded_action(action, bounds))
            .collect()
    }

    /// Keeps the episode's accounts, and returns its discounted return.
    fn tally(&self, io: &mut Io, transition: &Transition) -> Expr {
        let (envs, tally, ended) = (&self.layout.envs, &self.layout.tally, transition.ended());
        let whole = Mask(io.load(tally.whole));
        let counts = ended & whole & !transition.diverged;
        let earnings = envs.earnings.load(io).after_step(transition.reward);
        for (last, total) in [(tally.last_return, earnings.total()), (tally.last_length, earnings.length)] {
            let previous = io.load(last);
            io.store(last, counts.select(total, previous));
        }
        envs.earnings.store(io, ended.choose(&Earnings::none(), &earnings));
        io.store(tally.whole, (whole | ended).0);
        io.add(tally.diverged, transition.diverged.0);

        let endings = &self.layout.endings;
        io.add(endings.ended, ended.0);
        io.add(endings.blown, transition.diverged.0);
        let earlier_value = io.load(endings.blown_value);
        io.store(endings.blown_value, transition.diverged.select(transition.blown_value, earlier_value));

        let (carried, discount) = (io.load(tally.discounted_return), io.load(self.layout.scalars.discount));
        let (total, carried) = discounted_return(carried, transition.reward, discount, ended);
        io.store(tally.discounted_return, carried);
        total
    }

    /// Takes the batch into the normaliser. The batch's rewards get the new scale, and its observations keep the old.
    pub(super) fn update_normaliser(&self) -> Keyed<Fold> {
        let (layout, samples) = (self.layout, self.settings.batch() as f64);
        let NormaliserPlaces { mean, variance, floor, batches, may_be_tiny } = layout.normaliser;
        Fold::once(
            [self.settings.envs, layout.observations + 1],
            |io| io.load_all(layout.shift_sums),
            |io, sums| {
                let (seen, moments) = (
                    io.load(batches) + 1.0,
                    Moments { mean: io.load(mean), variance: io.load(variance), floor: io.load(floor) },
                );
                let merged = moments.merged(seen.recip(), sums[0] / samples, sums[1] / samples);
                // A floor is chosen once, when its quantity first shows its size.
                let chooses = (seen.below(1.5) | moments.is_negligible()) & Mask(io.load(may_be_tiny));
                io.store(floor, chooses.select(merged.suitable_floor(), moments.floor));
                io.store_all([mean, variance, batches], [merged.mean, merged.variance, seen]);
            },
        )
    }
}

/// Rollout and fit both take ln π from the stored action by this one formula, so a first ratio is exactly 1.
pub(super) fn log_prob(action: &[Expr], mean: &[Expr], log_std: &[Expr]) -> Expr {
    sum((0..action.len()).map(|index| log_density(action[index], mean[index], log_std[index])))
}
