//! Episodes that live on a device, one in each lane, and their random numbers.

use fdual_envs::{Episode, Task, TaskShape, Transition};
use fdual_model::bounded_action;
use fdual_runtime::{Arguments, Executor, Io, Lifetime, Memory, Place, Position, Shape};
use fdual_scalar::{Expr, Key, Random, State, Word};

/// A buffer that holds the state of an episode, and its elapsed steps, for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Episodes(pub Place);

impl Episodes {
    pub fn new(memory: &mut Memory, name: &str, task: &TaskShape, lanes: usize, lifetime: Lifetime) -> Self {
        Self(memory.declare(name, Shape::columns(task.state + 1).for_lanes(lanes), lifetime))
    }

    pub fn load(self, io: &mut Io) -> Episode {
        Episode::from_scalars(io.load_all(self.0))
    }

    pub fn store(self, io: &mut Io, episode: &Episode) {
        io.store_all(self.0, &episode.scalars());
    }
}

/// Advances an episode by an action in a policy's units, for which ±1 are the task's bounds.
pub(crate) fn act(task: &dyn Task, episode: &mut Episode, action: &[Expr], random: &mut Random) -> Transition {
    episode.advance(task, &bounded(task, action), random)
}

/// An action in a task's units, from one in a policy's.
pub(crate) fn bounded(task: &dyn Task, action: &[Expr]) -> Vec<Expr> {
    action.iter().zip(task.action_space().bounds).map(|(&action, bounds)| bounded_action(action, bounds)).collect()
}

/// Names a sweep's random numbers. Training's streams are its iterations, counted from 0.
#[derive(Clone, Copy)]
pub(crate) struct Stream(pub u64);

impl Stream {
    pub const FIRST_EPISODES: Self = Self(u64::MAX);
    /// These two are the same at every evaluation, so that a curve's changes are the policy's.
    pub const EVALUATION_STARTS: Self = Self(u64::MAX - 1);
    pub const EVALUATION_STEPS: Self = Self(u64::MAX - 2);

    /// The arguments of a sweep that starts at this stream's first step.
    pub fn arguments(self) -> Arguments {
        self.arguments_from(0)
    }

    /// The arguments of the sweep with this number among those that draw an iteration's samples. Their steps lie past
    /// those of any rollout.
    pub fn arguments_of_draw(self, number: usize) -> Arguments {
        self.arguments_from((1 << 31) + (number << 16) as u32)
    }

    /// The arguments of a sweep that goes on after so many steps of this stream.
    pub fn arguments_from(self, steps: u32) -> Arguments {
        [self.0 as u32, (self.0 >> 32) as u32, steps]
    }
}

/// A buffer with the two words of a seed.
#[derive(Clone, Copy)]
pub(crate) struct Seed(Place);

impl Seed {
    pub fn new(memory: &mut Memory) -> Self {
        Self(memory.declare("seed", Shape::row(2), Lifetime::Given))
    }

    pub fn write(self, executor: &mut Executor, instance: usize, seed: u64) {
        executor.write(instance, self.0, &[seed as u32, (seed >> 32) as u32].map(f32::from_bits));
    }

    pub fn key(self, io: &mut Io) -> Key {
        Key([0, 1].map(|word| Word::from_bits(io.load(self.0.field(word)))))
    }

    /// The random numbers of this seed, the sweep's [`Stream`], the step and the lane.
    pub fn random(self, io: &mut Io, position: Position) -> Random {
        let [stream_low, stream_high, earlier_steps] = position.arguments;
        let step = position.step.plus(earlier_steps);
        Random::new(self.key(io).derive([stream_low, stream_high]).derive([step, position.lane]))
    }
}
