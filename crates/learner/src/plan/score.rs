//! An episode's return and length as it goes on, and how it ended.

use fdual_envs::{Episode, Task, ValueNames};
use fdual_scalar::{Expr, Mask, Random, Scalar, state, when};

use crate::error::LearnerError;
use crate::evaluation::{Evaluation, PlayedEpisode};
use crate::memory::{Allocator, Place};
use crate::routine::Io;
use crate::work::Backend;

/// A float32 sum of many rewards would round each to the sum's last digit. So they are summed in blocks of so many.
const BLOCK_STEPS: f64 = 1024.0;

/// The rewards and the steps of an episode so far.
#[derive(Clone, Copy)]
pub(crate) struct Earnings<T> {
    /// The sum of the whole blocks of steps, and that of the steps since.
    pub settled: T,
    pub recent: T,
    pub length: T,
}
state!(Earnings { settled, recent, length });

impl Earnings<Place> {
    pub fn new(memory: &mut Allocator, lanes: usize) -> Self {
        Self { settled: memory.column(lanes), recent: memory.column(lanes), length: memory.column(lanes) }
    }

    pub fn load(&self, io: &mut Io) -> Earnings<Expr> {
        Earnings { settled: io.load(self.settled), recent: io.load(self.recent), length: io.load(self.length) }
    }

    pub fn store(&self, io: &mut Io, values: Earnings<Expr>) {
        io.store_all([self.settled, self.recent, self.length], [values.settled, values.recent, values.length]);
    }
}

impl Earnings<Expr> {
    pub fn none() -> Self {
        Self { settled: 0.0.into(), recent: 0.0.into(), length: 0.0.into() }
    }

    pub fn after_step(self, reward: Expr) -> Self {
        let (recent, length) = (self.recent + reward, self.length + 1.0);
        let blocks = length * BLOCK_STEPS.recip();
        let within_block = blocks.floor().below(blocks);
        Self {
            settled: within_block.select(self.settled, self.settled + recent),
            recent: within_block.select(recent, 0.0),
            length,
        }
    }

    pub fn total(self) -> Expr {
        self.settled + self.recent
    }
}

/// The accounts of an episode that is played once.
#[derive(Clone, Copy)]
pub(crate) struct Score<T> {
    pub earnings: Earnings<T>,
    /// 1 until the episode has ended.
    pub running: T,
    /// As in a [`Transition`](fdual_envs::Transition).
    pub blown_value: T,
}
state!(Score { earnings, running, blown_value });

impl Score<Expr> {
    pub fn at_start() -> Self {
        Self { earnings: Earnings::none(), running: 1.0.into(), blown_value: 0.0.into() }
    }

    /// Steps the episode if it is still running.
    pub fn play_step(self, task: &dyn Task, episode: Episode, action: &[Expr], random: &mut Random) -> (Episode, Self) {
        let running = Mask(self.running);
        let mut state = (episode, self);
        when(running, &mut state, |(episode, score)| {
            let transition = episode.advance(task, action, random);
            let advanced = Self {
                earnings: score.earnings.after_step(transition.reward),
                running: (!transition.ended()).0,
                blown_value: transition.blown_value,
            };
            *score = running.choose(&advanced, score);
        });
        state
    }
}

impl Score<Place> {
    pub fn new(memory: &mut Allocator, lanes: usize) -> Self {
        Self {
            earnings: Earnings::new(memory, lanes),
            running: memory.column(lanes),
            blown_value: memory.column(lanes),
        }
    }

    pub fn load(&self, io: &mut Io) -> Score<Expr> {
        Score {
            earnings: self.earnings.load(io),
            running: io.load(self.running),
            blown_value: io.load(self.blown_value),
        }
    }

    pub fn store(&self, io: &mut Io, values: Score<Expr>) {
        self.earnings.store(io, values.earnings);
        io.store_all([self.running, self.blown_value], [values.running, values.blown_value]);
    }

    /// Each agent's episodes, or nothing while any is still running.
    pub fn read(
        &self,
        backend: &mut dyn Backend,
        lanes: usize,
        names: ValueNames,
    ) -> Result<Option<Vec<Evaluation>>, LearnerError> {
        let first = self.earnings.settled.offset;
        let evaluation = |memory: Vec<f32>| {
            let episode = |lane: usize| {
                let value = |place: Place| memory[place.offset - first + lane];
                (value(self.running) == 0.0).then(|| PlayedEpisode {
                    earned: f64::from(value(self.earnings.settled)) + f64::from(value(self.earnings.recent)),
                    length: value(self.earnings.length) as u64,
                    blown_value: names.name(value(self.blown_value) as usize),
                })
            };
            Some(Evaluation::new(&(0..lanes).map(episode).collect::<Option<Vec<_>>>()?))
        };
        Ok(backend.read(first..self.blown_value.offset + lanes)()?.into_iter().map(evaluation).collect())
    }
}
