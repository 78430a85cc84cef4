//! An episode's return and length as it goes on, and how it ended.

use fdual_envs::{Episode, Task, TaskShape, Transition};
use fdual_runtime::{Contents, Executor, Io, Lifetime, Memory, Place, Shape};
use fdual_scalar::{Expr, Mask, Random, Scalar, State, state, when};

use crate::episodes::act;
use crate::error::LearnerError;
use crate::evaluation::{Evaluation, PlayedEpisode};

/// A float32 sum of many values would round each to the sum's last digit. So they are summed in blocks of so many.
const BLOCK_STEPS: f64 = 1024.0;

/// The sum of a value over the steps of an episode so far.
#[derive(Clone, Copy)]
pub(crate) struct LongSum<T> {
    /// The sum over the whole blocks of steps.
    pub settled: T,
    /// The sum over the steps since.
    pub recent: T,
}
state!(LongSum { settled, recent });

impl LongSum<Place> {
    pub fn load(self, io: &mut Io) -> LongSum<Expr> {
        LongSum { settled: io.load(self.settled), recent: io.load(self.recent) }
    }

    pub fn store(self, io: &mut Io, sum: LongSum<Expr>) {
        io.store(self.settled, sum.settled);
        io.store(self.recent, sum.recent);
    }
}

impl LongSum<Expr> {
    pub fn zero() -> Self {
        Self { settled: 0.0.into(), recent: 0.0.into() }
    }

    /// Adds the value of the step that has brought the episode to this length.
    pub fn plus(self, value: Expr, length: Expr) -> Self {
        let recent = self.recent + value;
        let blocks = length * BLOCK_STEPS.recip();
        let within_block = blocks.floor().below(blocks);
        Self {
            settled: within_block.select(self.settled, self.settled + recent),
            recent: within_block.select(recent, 0.0),
        }
    }

    pub fn total(self) -> Expr {
        self.settled + self.recent
    }
}

/// The accounts of an episode that is played once.
#[derive(Clone, Copy)]
pub(crate) struct Score<T> {
    earned: LongSum<T>,
    pub length: T,
    /// 1 until the episode has ended.
    pub running: T,
    /// See [`Transition::blown_value`](fdual_envs::Transition::blown_value).
    blown_value: T,
}
state!(Score { earned, length, running, blown_value });

impl Score<Expr> {
    pub fn at_start() -> Self {
        Self { earned: LongSum::zero(), length: 0.0.into(), running: 1.0.into(), blown_value: 0.0.into() }
    }

    /// The accounts after a step, unless the episode had already ended.
    pub fn after(&self, transition: &Transition) -> Self {
        let length = self.length + 1.0;
        let advanced = Self {
            earned: self.earned.plus(transition.reward, length),
            length,
            running: (!transition.ended()).0,
            blown_value: transition.blown_value,
        };
        Mask(self.running).choose(&advanced, self)
    }

    /// Steps the episode if it is still running. The action is in a policy's units.
    pub fn play_step(&mut self, task: &dyn Task, episode: &mut Episode, action: &[Expr], random: &mut Random) {
        let mut both = (episode.clone(), *self);
        when(Mask(self.running), &mut both, |(episode, score)| {
            *score = score.after(&act(task, episode, action, random))
        });
        (*episode, *self) = both;
    }
}

impl Score<Place> {
    pub fn new(memory: &mut Memory, lanes: usize) -> Self {
        let mut column = |name| memory.declare(format!("score.{name}"), Shape::ONE.for_lanes(lanes), Lifetime::Scratch);
        Self {
            earned: LongSum { settled: column("settled_return"), recent: column("return") },
            length: column("length"),
            running: column("running"),
            blown_value: column("blown_value"),
        }
    }

    /// Its places, in the order of [`State::scalars`].
    fn places(&self) -> [Place; 5] {
        [self.earned.settled, self.earned.recent, self.length, self.running, self.blown_value]
    }

    pub fn load(&self, io: &mut Io) -> Score<Expr> {
        let mut score = Score::at_start();
        score.set_scalars(&self.places().map(|place| io.load(place)));
        score
    }

    pub fn store(&self, io: &mut Io, score: Score<Expr>) {
        self.places().into_iter().zip(score.scalars()).for_each(|(place, value): (_, Expr)| io.store(place, value));
    }

    /// Each instance's episodes, or nothing while any is still running.
    pub fn read(&self, executor: &mut Executor, task: &TaskShape) -> Result<Option<Vec<Evaluation>>, LearnerError> {
        let evaluation = |contents: Contents| {
            let [settled, recent, lengths, running, blown_values] = self.places().map(|place| contents.values(place));
            let episode = |lane: usize| PlayedEpisode {
                earned: f64::from(settled[lane]) + f64::from(recent[lane]),
                length: lengths[lane] as u64,
                blown_value: task.value_name(blown_values[lane] as usize),
            };
            let have_ended = running.iter().all(|&running| running == 0.0);
            have_ended.then(|| Evaluation::new(&(0..running.len()).map(episode).collect::<Vec<_>>()))
        };
        Ok(executor.read(&self.places()).wait()?.into_iter().map(evaluation).collect())
    }
}

/// The error for episodes that are still running after their time limit, which only a faulty device leaves.
pub(crate) fn past_time_limit() -> LearnerError {
    fdual_runtime::RuntimeError::Gpu("an episode ran past its time limit".into()).into()
}
