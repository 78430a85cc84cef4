//! The algorithm, as work for any device.

mod advantages;
mod evaluation;
mod layout;
mod losses;
mod report;
mod rollout;
mod score;

use fdual_envs::{BoxSpace, Task};
use fdual_scalar::{Key, Random, Word};

use self::evaluation::EvaluationPlan;
pub(crate) use self::layout::{Layout, fields};
pub(crate) use self::report::Report;
pub(crate) use self::score::Score;
use crate::memory::Place;
use crate::routine::{Io, Keyed};
use crate::settings::Settings;
use crate::work::{Arguments, Fit, Fold, Position, Sweep};

/// Where a learner's batches come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// It is simulated on the device.
    Task(&'a dyn Task),
    /// Environments elsewhere, whose steps come as a [`Recording`](crate::Recording).
    Recordings { observations: usize, action_space: &'a BoxSpace },
}

impl Source<'_> {
    pub(crate) fn observations(self) -> usize {
        match self {
            Self::Task(task) => task.observation_space().size(),
            Self::Recordings { observations, .. } => observations,
        }
    }

    pub(crate) fn action_space(self) -> BoxSpace {
        match self {
            Self::Task(task) => task.action_space(),
            Self::Recordings { action_space, .. } => action_space.clone(),
        }
    }
}

/// Every piece of work that a run needs, in the order of use.
pub(crate) struct Plan {
    /// Only a task has this, and `evaluation`.
    pub start_episodes: Option<Keyed<Sweep>>,
    pub begin_rollout: Keyed<Sweep>,
    pub rollout: Keyed<Sweep>,
    pub update_normaliser: Keyed<Fold>,
    pub values: Keyed<Sweep>,
    pub gain: Option<Keyed<Fold>>,
    pub advantages: Keyed<Sweep>,
    /// The advantages' moments, and then the dual variables if the algorithm has them.
    pub solve: Vec<Keyed<Fold>>,
    pub weigh: Keyed<Sweep>,
    pub fit: Fit,
    pub report: Report,
    pub evaluation: Option<EvaluationPlan>,
}

/// What the parts of a plan are built from.
#[derive(Clone, Copy)]
struct Planner<'a> {
    source: Source<'a>,
    settings: &'a Settings,
    layout: &'a Layout,
}

impl Plan {
    pub fn new(source: Source, settings: &Settings, layout: &Layout) -> Self {
        let planner = Planner { source, settings, layout };
        let task = if let Source::Task(task) = source { Some(task) } else { None };
        Self {
            start_episodes: task.map(|task| planner.start_episodes(task)),
            begin_rollout: planner.begin_rollout(),
            rollout: planner.rollout(),
            update_normaliser: planner.update_normaliser(),
            values: planner.values(),
            gain: planner.gain(),
            advantages: planner.advantages(),
            solve: planner.solve(),
            weigh: planner.weigh(),
            fit: planner.fit(),
            report: planner.report(),
            evaluation: task.map(|task| planner.evaluation(task)),
        }
    }
}

/// Names a sweep's random numbers. Training's streams are its iterations, counted from 0.
#[derive(Clone, Copy)]
pub(crate) struct Stream(pub u64);

impl Stream {
    pub const FIRST_EPISODES: Self = Self(u64::MAX);
    /// These two are the same at every evaluation, so that a curve's changes are the policy's.
    pub const EVALUATION_STARTS: Self = Self(u64::MAX - 1);
    pub const EVALUATION_STEPS: Self = Self(u64::MAX - 2);

    pub fn arguments(self) -> Arguments {
        [self.0 as u32, (self.0 >> 32) as u32, 0]
    }
}

/// Keyed by the two words at `seed`, the [`Stream`], the step and the lane.
pub(crate) fn random(io: &mut Io, seed: Place, position: &Position) -> Random {
    let seed = Key([0, 1].map(|word| Word::from_bits(io.load(seed.at(word)))));
    let stream = [0, 1].map(|word| Word::from_bits(position.arguments[word]));
    Random::new(seed.derive(stream).derive([position.step, position.lane]))
}

/// As [`random`] finds it in memory.
pub(crate) fn seed_words(seed: u64) -> [f32; 2] {
    [seed as u32, (seed >> 32) as u32].map(f32::from_bits)
}
