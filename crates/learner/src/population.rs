//! Open-loop plans, each played for one episode from the same start.

use fdual_envs::{Episode, Task, TaskShape};
use fdual_runtime::{Device, Executor, Keyed, Lifetime, Memory, Place, Shape, Span, Sweep, Work};

use crate::episodes::{Episodes, Seed, Stream};
use crate::error::{LearnerError, within};
use crate::evaluation::Evaluation;
use crate::score::{Score, past_time_limit};
use crate::settings::Settings;

/// Simulates all plans of a generation at once.
pub struct Population {
    executor: Executor,
    shape: TaskShape,
    actions: Place,
    /// Puts every lane at the start.
    start: Work,
    play: Keyed<Sweep>,
    score: Score<Place>,
}

impl Population {
    /// `start` is a whole state of the task. The seed is for any noise in its steps.
    pub fn new(task: &dyn Task, start: &[f32], size: usize, seed: u64, device: &Device) -> Result<Self, LearnerError> {
        let shape = TaskShape::of(task)?;
        let steps = task.max_episode_steps() as usize;
        within("the number of environments", size, 1, Settings::MAX_COUNT)?;
        within("the time limit", steps, 1, Settings::MAX_COUNT)?;
        within("the size of the start", start.len(), shape.state, shape.state)?;

        let mut memory = Memory::default();
        let seed_words = Seed::new(&mut memory);
        let first_state = memory.declare("start", Shape::row(shape.state), Lifetime::Given);
        let actions =
            memory.declare("actions", Shape::row(shape.action).for_lanes(size).for_steps(steps), Lifetime::Given);
        let episodes = Episodes::new(&mut memory, "envs.state", &shape, size, Lifetime::Scratch);
        let score = Score::new(&mut memory, size);
        let begin = Sweep::of(&memory, Span::lanes(size), |io, _| {
            let episode = Episode { state: io.load_all(first_state), elapsed: 0.0.into() };
            episodes.store(io, &episode);
            score.store(io, Score::at_start());
        })?;
        let play = Sweep::of(&memory, Span { lanes: size, steps }, |io, position| {
            let mut episode = episodes.load(io);
            let mut earned = score.load(io);
            earned.play_step(task, &mut episode, &io.load_all(actions), &mut seed_words.random(io, position));
            episodes.store(io, &episode);
            score.store(io, earned);
        })?;

        let mut executor = Executor::new(device, memory, 1, None)?;
        seed_words.write(&mut executor, 0, seed);
        executor.write(0, first_state, start);
        Ok(Self { executor, shape, actions, start: begin.into(), play, score })
    }

    /// Plays each plan once. `actions` is `[time limit][size][action]`, with ±1 for the bounds.
    ///
    /// # Panics
    /// If it has another size.
    pub fn play(&mut self, actions: &[f32], generation: u64) -> Result<Evaluation, LearnerError> {
        self.executor.write(0, self.actions, actions);
        self.executor.run(std::slice::from_ref(&self.start));
        self.executor.sweep(&self.play, Stream(generation).arguments());
        let mut ended = self.score.read(&mut self.executor, &self.shape)?.ok_or_else(past_time_limit)?;
        Ok(ended.swap_remove(0))
    }
}
