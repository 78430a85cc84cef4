//! Open-loop plans, each played for one episode from the same start.

use fdual_envs::{Episode, Task, ValueNames};
use fdual_model::bounded_action;
use fdual_scalar::{Expr, State};

use crate::device::Device;
use crate::error::LearnerError;
use crate::evaluation::Evaluation;
use crate::memory::{Allocator, Place};
use crate::plan::{Score, Stream, fields, random, seed_words};
use crate::routine::Keyed;
use crate::settings::{Settings, within};
use crate::work::{Backend, Stage, Sweep};

/// Simulates all plans of a generation at once.
pub struct Population {
    backend: Box<dyn Backend>,
    sweep: Keyed<Sweep>,
    actions: Place,
    /// Puts every lane at the start.
    start: Keyed<Sweep>,
    score: Score<Place>,
    value_names: ValueNames,
}

impl Population {
    /// `start` is a whole state of the task. The seed is for any noise in its steps.
    pub fn new(task: &dyn Task, start: &[f32], size: usize, seed: u64, device: &Device) -> Result<Self, LearnerError> {
        let (steps, bounds) = (task.max_episode_steps() as usize, task.action_space().bounds);
        within("the number of environments", size, 1, Settings::MAX_COUNT)?;
        within("the time limit", steps, 1, Settings::MAX_COUNT)?;
        within("the size of the start", start.len(), task.state_size(), task.state_size())?;
        let mut memory = Allocator::default();
        let (key, actions) = (memory.list(2), memory.rows(steps, size, bounds.len()));
        let (episode, score) = (memory.columns(start.len() + 1, size), Score::new(&mut memory, size));
        let first_state = memory.list(start.len()).at(0);
        let begin = Stage::routine(|io, _| {
            let state = io.load_all(fields(first_state, start.len()));
            io.store_all(episode.clone(), Episode { state, elapsed: 0.0.into() }.scalars());
            score.store(io, Score::at_start());
        });
        let step = Stage::routine(|io, position| {
            let action = io.load_all(fields(actions, bounds.len()));
            let action: Vec<Expr> =
                action.into_iter().zip(bounds).map(|(action, bounds)| bounded_action(action, bounds)).collect();
            let before = Episode::from_scalars(io.load_all(episode.clone()));
            let (after, earned) = score.load(io).play_step(task, before, &action, &mut random(io, key, &position));
            io.store_all(episode.clone(), after.scalars());
            score.store(io, earned);
        });
        let mut backend = device.backend(memory, 1, None)?;
        backend.write(0, key.offset, &seed_words(seed));
        backend.write(0, first_state.offset, start);
        Ok(Self {
            backend,
            sweep: Sweep::new(size, steps, vec![step]),
            actions,
            start: Sweep::new(size, 1, vec![begin]),
            score,
            value_names: ValueNames::of(task),
        })
    }

    /// `actions` is `[time limit][size][action]`, with ±1 for the bounds.
    ///
    /// # Panics
    /// If it has another size.
    pub fn play(&mut self, actions: &[f32], generation: u64) -> Result<Evaluation, LearnerError> {
        let size = self.sweep.lanes;
        assert_eq!(actions.len(), self.sweep.steps * size * self.actions.lane_stride);
        self.backend.write(0, self.actions.offset, actions);
        self.backend.sweep(&self.start, [0; 3]);
        self.backend.sweep(&self.sweep, Stream(generation).arguments());
        let ended = self.score.read(self.backend.as_mut(), size, self.value_names)?;
        Ok(ended.ok_or_else(|| LearnerError::Gpu("an episode ran past its time limit".into()))?.swap_remove(0))
    }
}
