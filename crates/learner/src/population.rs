//! Open-loop plans, each played for one episode from the same start.

use fdual_envs::{Episode, Task};
use fdual_model::bounded_action;
use fdual_scalar::{Expr, State};

use crate::device::Device;
use crate::error::LearnerError;
use crate::memory::{Allocator, Place};
use crate::metrics::Evaluation;
use crate::plan::{Stream, fields, play_step, random, seed_words};
use crate::routine::Keyed;
use crate::settings::{Settings, within};
use crate::work::{Backend, Stage, Sweep};

/// Simulates all plans of a generation at once.
pub struct Population {
    backend: Box<dyn Backend>,
    sweep: Keyed<Sweep>,
    actions: Place,
    /// The episode, and then its return, its length and whether it is running, with their first values.
    columns: Vec<(Place, f32)>,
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
        let (episode, totals) = (memory.columns(start.len() + 1, size), [(); 3].map(|()| memory.column(size)));
        let step = Stage::routine(|io, position| {
            let action = io.load_all(fields(actions, bounds.len()));
            let action: Vec<Expr> =
                action.into_iter().zip(bounds).map(|(action, bounds)| bounded_action(action, bounds)).collect();
            let mut state = (Episode::from_scalars(io.load_all(episode.clone())), totals.map(|place| io.load(place)));
            play_step(task, &mut state, &action, &mut random(io, key, &position));
            io.store_all(episode.iter().copied().chain(totals), state.scalars());
        });
        let mut backend = device.backend(memory, 1, None)?;
        backend.write(0, key.offset, &seed_words(seed));
        let columns = episode.into_iter().chain(totals).zip([start, &[0.0, 0.0, 0.0, 1.0]].concat()).collect();
        Ok(Self { backend, sweep: Sweep::new(size, steps, vec![step]), actions, columns })
    }

    /// `actions` is `[time limit][size][action]`, with ±1 for the bounds.
    ///
    /// # Panics
    /// If it has another size.
    pub fn play(&mut self, actions: &[f32], generation: u64) -> Result<Evaluation, LearnerError> {
        let size = self.sweep.lanes;
        assert_eq!(actions.len(), self.sweep.steps * size * self.actions.lane_stride);
        self.backend.write(0, self.actions.offset, actions);
        self.columns.iter().for_each(|&(place, first)| self.backend.write(0, place.offset, &vec![first; size]));
        self.backend.sweep(&self.sweep, Stream(generation).arguments());
        let [returns, lengths] = [3, 2].map(|back| {
            let offset = self.columns[self.columns.len() - back].0.offset;
            self.backend.read(offset..offset + size)
        });
        Ok(Evaluation { returns: returns()?.swap_remove(0), lengths: lengths()?.swap_remove(0) })
    }
}
