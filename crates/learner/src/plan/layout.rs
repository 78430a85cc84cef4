//! What lies where in an agent's memory.

use fdual_model::Moments;
use fdual_objectives::{DualProblem, Search};
use fdual_scalar::{Expr, State};

use super::score::Earnings;
use super::{Report, Score, Source};
use crate::memory::{Allocator, Place};
use crate::network::{INPUT_ALIGN, Network};
use crate::recording::Recording;
use crate::routine::{Io, Keyed};
use crate::settings::{CriticForm, Scalars, Settings};

pub(crate) struct Layout {
    pub observations: usize,
    pub actions: usize,
    pub actor: Keyed<Network>,
    pub critic: Keyed<Network>,

    /// Two words.
    pub seed: Place,
    pub scalars: Scalars<Place>,
    /// The actor's, then the critic's.
    pub parameters: Place,
    pub normaliser: NormaliserPlaces,
    pub adam_moments: [Place; 2],
    pub envs: EpisodePlaces,
    pub tally: TallyPlaces,

    /// What lies before this lasts from one iteration to the next. The rest is rebuilt in each.
    pub lasting: usize,

    /// For each quantity of the normaliser and each environment, sums of differences from the mean, and of their squares.
    pub shift_sums: [Place; 2],
    pub endings: EndingPlaces,
    pub mean_actions: Place,
    /// What each step led to, normalised. Only a residual critic keeps those of every step.
    pub final_observations: Place,
    /// The rows of a [`Recording`]. A task has none.
    pub recording: Place,
    pub batch: BatchPlaces,
    /// The mean, the mean absolute deviation and the variance.
    pub advantage_moments: Place,
    /// In units of the scaled reward. It stays zero in the discounted setting.
    pub gain: Place,
    pub search: Vec<Place>,
    pub report: Place,
    pub evaluation: EvaluationPlaces,
}

/// Lists with an entry for each component of the observation, and then one for the discounted return.
pub(crate) struct NormaliserPlaces {
    pub mean: Place,
    pub variance: Place,
    pub floor: Place,
    /// How many batches each has seen.
    pub batches: Place,
    /// Whether each may get a floor of its own.
    pub may_be_tiny: Place,
}

/// Columns over environments.
pub(crate) struct EpisodePlaces {
    /// The scalars of an [`Episode`](fdual_envs::Episode).
    pub episode: Vec<Place>,
    pub earnings: Earnings<Place>,
}

/// Columns over the training environments.
pub(crate) struct TallyPlaces {
    pub discounted_return: Place,
    /// Whether the environment's first time limit is a whole one.
    pub unstaggered: Place,
    /// Whether the episode in progress has a whole time limit.
    pub whole: Place,
    /// Of the latest whole episode. The length is 0 before the first.
    pub last_return: Place,
    pub last_length: Place,
    pub diverged: Place,
}

/// Columns over the training environments, of the latest rollout alone.
pub(crate) struct EndingPlaces {
    /// How many episodes ended, and how many of those blew up.
    pub ended: Place,
    pub blown: Place,
    /// As in a [`Transition`](fdual_envs::Transition), of one that blew up.
    pub blown_value: Place,
}

/// `[steps][envs]`. The first five are fields of one row, so that the fit fetches a sample from one place.
pub(crate) struct BatchPlaces {
    /// Normalised. It has one step more, as do `value` and `advantage`, whose last stays zero.
    pub observation: Place,
    /// Unclipped, in the policy's units.
    pub action: Place,
    pub log_prob: Place,
    /// The weight, or for PPO the standardised advantage.
    pub coefficient: Place,
    pub target: Place,
    pub reward: Place,
    pub terminated: Place,
    pub truncated: Place,
    pub value: Place,
    /// Of the final observation, where the step was truncated.
    pub final_value: Place,
    pub advantage: Place,
}

pub(crate) struct EvaluationPlaces {
    /// The scalars of an [`Episode`](fdual_envs::Episode).
    pub episode: Vec<Place>,
    pub score: Score<Place>,
    pub observations: Place,
    pub mean_actions: Place,
}

impl BatchPlaces {
    fn new(memory: &mut Allocator, settings: &Settings, inputs: usize, actions: usize) -> Self {
        let (steps, envs) = (settings.steps, settings.envs);
        let observation = memory.rows(steps + 1, envs, (inputs + actions + 3).next_multiple_of(INPUT_ALIGN));
        let [log_prob, coefficient, target] = [0, 1, 2].map(|field| observation.plus(inputs + actions + field));
        let [reward, terminated, truncated, final_value] = [(); 4].map(|()| memory.table(steps, envs));
        let [value, advantage] = [(); 2].map(|()| memory.table(steps + 1, envs));
        let action = observation.plus(inputs);
        Self {
            observation,
            action,
            log_prob,
            coefficient,
            target,
            reward,
            terminated,
            truncated,
            value,
            final_value,
            advantage,
        }
    }
}

impl Layout {
    pub fn new(memory: &mut Allocator, source: Source, settings: &Settings) -> Self {
        let (observations, actions) = (source.observations(), source.action_space().size());
        let envs = settings.envs;
        let (episodes, state_size, recorded_steps) = match source {
            Source::Task(task) => (settings.evaluation_episodes, task.state_size(), 0),
            Source::Recordings { .. } => (0, 0, settings.steps + 1),
        };
        let inputs = observations.next_multiple_of(INPUT_ALIGN);
        let network =
            |outputs, extras| Network::new(&[&[observations], &settings.hidden[..], &[outputs]].concat(), extras);
        let (actor, critic) = (network(actions, actions), network(1, 0));
        let width = actor.size().next_multiple_of(fdual_scalar::lanes::LANES);

        let (seed, scalars) = (memory.list(2), memory.list(Scalars::<Place>::COUNT));
        let may_be_tiny = memory.list(observations + 1);
        let parameters = memory.table(2, width);
        let [mean, variance, floor, batches] = [(); 4].map(|()| memory.list(observations + 1));
        let search_size =
            settings.dual_problem().map_or(0, |problem| State::<f64>::scalars(&problem.start(0.0, 0.0, 1)).len());
        Self {
            observations,
            actions,
            actor: Keyed::new(Network { offset: parameters.address(0, 0), ..actor }),
            critic: Keyed::new(Network { offset: parameters.address(0, 1), ..critic }),
            seed,
            scalars: Scalars::from_list(std::array::from_fn(|index| scalars.at(index))),
            parameters,
            normaliser: NormaliserPlaces { mean, variance, floor, batches, may_be_tiny },
            adam_moments: [(); 2].map(|()| memory.table(2, width)),
            envs: EpisodePlaces {
                episode: memory.columns(state_size + 1, envs),
                earnings: Earnings::new(memory, envs),
            },
            tally: TallyPlaces {
                discounted_return: memory.column(envs),
                unstaggered: memory.column(envs),
                whole: memory.column(envs),
                last_return: memory.column(envs),
                last_length: memory.column(envs),
                diverged: memory.column(envs),
            },
            lasting: memory.end_saved(),
            shift_sums: [(); 2].map(|()| memory.table(observations + 1, envs)),
            endings: EndingPlaces {
                ended: memory.column(envs),
                blown: memory.column(envs),
                blown_value: memory.column(envs),
            },
            mean_actions: memory.rows(1, envs, actions).at(0),
            final_observations: match settings.critic {
                CriticForm::FixedTargets => memory.rows(1, envs, inputs).at(0),
                CriticForm::Residual => memory.rows(settings.steps, envs, inputs),
            },
            recording: memory.rows(recorded_steps, envs, Recording::row(observations, actions)),
            batch: BatchPlaces::new(memory, settings, inputs, actions),
            advantage_moments: memory.list(3),
            gain: memory.list(1).at(0),
            search: fields(memory.list(search_size).at(0), search_size).collect(),
            report: memory.list(Report::SIZE),
            evaluation: EvaluationPlaces {
                episode: memory.columns(state_size + 1, episodes),
                score: Score::new(memory, episodes),
                observations: memory.rows(1, episodes, inputs).at(0),
                mean_actions: memory.rows(1, episodes, actions).at(0),
            },
        }
    }

    pub fn load_log_std(&self, io: &mut Io) -> Vec<Expr> {
        let first = Place { offset: self.actor.offset + self.actor.extras.start, lane_stride: 0, step_stride: 0 };
        io.load_all(fields(first, self.actions))
    }

    pub fn load_moments(&self, io: &mut Io, quantity: usize) -> Moments<Expr> {
        Moments {
            mean: io.load(self.normaliser.mean.at(quantity)),
            variance: io.load(self.normaliser.variance.at(quantity)),
            floor: io.load(self.normaliser.floor.at(quantity)),
        }
    }

    pub fn store_normalised(&self, io: &mut Io, place: Place, observation: &[Expr]) {
        for (index, &value) in observation.iter().enumerate() {
            let normalised = self.load_moments(io, index).normalised(value);
            io.store(place.plus(index), normalised);
        }
    }

    pub fn load_search(&self, io: &mut Io, problem: &DualProblem) -> Search<Expr> {
        let mut search: Search<Expr> = problem.start(0.0.into(), 0.0.into(), 1);
        search.set_scalars(&io.load_all(self.search.clone()));
        search
    }
}

/// `count` places side by side.
pub(crate) fn fields(first: Place, count: usize) -> impl Iterator<Item = Place> {
    (0..count).map(move |index| first.plus(index))
}
