//! From a batch to each sample's target and coefficient.

use fdual_objectives::{DualProblem, Gae, Step};
use fdual_scalar::{Expr, Mask, Scalar, State};

use super::Planner;
use crate::memory::Place;
use crate::routine::{Io, Keyed};
use crate::settings::{Algorithm, Setting};
use crate::work::{Fold, Forward, Stage, Sweep};

impl Planner<'_> {
    pub(super) fn values(&self) -> Keyed<Sweep> {
        let (network, batch) = (self.layout.critic.clone(), &self.layout.batch);
        let stage = Stage::Forward(Forward { network, inputs: batch.observation, outputs: batch.value, only_if: None });
        Sweep::new(self.settings.batch() + self.settings.envs, 1, vec![stage])
    }

    /// As advantages are estimated in this setting.
    pub(super) fn estimator(&self, io: &mut Io) -> Gae<Expr> {
        let discount = match self.settings.setting {
            Setting::Discounted => io.load(self.layout.scalars.discount),
            Setting::AverageReward => 1.0.into(),
        };
        Gae { discount, trace_decay: io.load(self.layout.scalars.trace_decay) }
    }

    /// A step of the batch with its reward scaled. `at` finds it in each table.
    fn load_step(&self, io: &mut Io, at: impl Fn(Place) -> Place) -> Step<Expr> {
        let (layout, batch) = (self.layout, &self.layout.batch);
        let [reward, value, following_value, final_value, terminated, truncated] =
            [batch.reward, batch.value, batch.value.later(1), batch.final_value, batch.terminated, batch.truncated]
                .map(|place| io.load(at(place)));
        let reward = layout.load_moments(io, layout.observations).scaled(reward);
        let next_value = Mask(truncated).select(final_value, following_value);
        Step { reward, value, next_value, terminated, truncated }
    }

    /// The same, less the gain.
    pub(super) fn load_relative_step(&self, io: &mut Io, at: impl Fn(Place) -> Place) -> Step<Expr> {
        let step = self.load_step(io, at);
        Step { reward: step.reward - io.load(self.layout.gain), ..step }
    }

    /// The mean one-step advantage, which is Pearson's λ.
    pub(super) fn gain(&self) -> Option<Keyed<Fold>> {
        let error = |io: &mut Io| vec![self.estimator(io).advantage(self.load_step(io, |place| place), 0.0.into())];
        let store = |io: &mut Io, sums| io.store(self.layout.gain, self.means(sums)[0]);
        (self.settings.setting == Setting::AverageReward).then(|| Fold::once([self.settings.batch(), 1], error, store))
    }

    pub(super) fn advantages(&self) -> Keyed<Sweep> {
        let (advantage, steps) = (self.layout.batch.advantage, self.settings.steps);
        let stage = Stage::routine(|io, _| {
            let step = self.load_relative_step(io, |place| place.reversed(steps));
            let next_advantage = io.load(advantage.later(1).reversed(steps));
            let estimate = self.estimator(io).advantage(step, next_advantage);
            io.store(advantage.reversed(steps), estimate);
        });
        Sweep::new(self.settings.envs, steps, vec![stage])
    }

    pub(super) fn solve(&self) -> Vec<Keyed<Fold>> {
        let (layout, advantage, samples) = (self.layout, self.layout.batch.advantage, self.settings.batch());
        let [mean, spread, variance] = [0, 1, 2].map(|index| layout.advantage_moments.at(index));
        let centre =
            Fold::once([samples, 1], |io| vec![io.load(advantage)], |io, sums| io.store(mean, self.means(sums)[0]));
        let deviations = |io: &mut Io| {
            let deviation = io.load(advantage) - io.load(mean);
            vec![deviation.abs(), deviation.square()]
        };
        let scale = Fold::once([samples, 1], deviations, |io, sums| {
            let means = self.means(sums);
            io.store_all([spread, variance], means.clone());
            if let Algorithm::FDual(problem) = self.settings.algorithm {
                let search =
                    problem.with_value(io.load(layout.scalars.step_limit)).start(io.load(mean), means[0], samples);
                io.store_all(layout.search.clone(), search.scalars());
            }
        });
        [centre, scale].into_iter().chain(self.settings.dual_problem().map(|problem| self.search(&problem))).collect()
    }

    fn search(&self, problem: &DualProblem) -> Keyed<Fold> {
        let layout = self.layout;
        Fold::until_done(
            [self.settings.batch(), 1],
            |io| problem.terms(&layout.load_search(io, problem), io.load(layout.batch.advantage)).to_vec(),
            |io, sums| {
                let (mut search, means) = (layout.load_search(io, problem), self.means(sums));
                let problem = problem.with_value(io.load(layout.scalars.step_limit));
                let again = problem.advance(&mut search, std::array::from_fn(|index| means[index]));
                io.store_all(layout.search.clone(), search.scalars());
                again
            },
        )
    }

    fn means(&self, sums: Vec<Expr>) -> Vec<Expr> {
        sums.into_iter().map(|sum| sum / self.settings.batch() as f64).collect()
    }

    pub(super) fn weigh(&self) -> Keyed<Sweep> {
        let (layout, batch) = (self.layout, &self.layout.batch);
        let stage = Stage::routine(|io, _| {
            let (advantage, value) = (io.load(batch.advantage), io.load(batch.value));
            let coefficient = match self.settings.algorithm {
                Algorithm::FDual(problem) => problem.weight(&layout.load_search(io, &problem), advantage),
                Algorithm::AdvantageWeighted => advantage,
                Algorithm::Ppo { .. } => {
                    let [mean, variance] = [0, 2].map(|index| io.load(layout.advantage_moments.at(index)));
                    (advantage - mean) / (variance.sqrt() + 1e-8)
                }
            };
            io.store_all([batch.coefficient, batch.target], [coefficient, advantage + value]);
        });
        Sweep::new(self.settings.batch(), 1, vec![stage])
    }
}
