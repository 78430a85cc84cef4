//! A task on a device, stepped from the host.

use fdual_envs::{Episode, SavedEpisodes, Task, VectorStep};
use fdual_scalar::{Mask, State};

use crate::device::Device;
use crate::error::LearnerError;
use crate::memory::{Allocator, Place};
use crate::plan::{Stream, fields, random, seed_words};
use crate::routine::Keyed;
use crate::settings::{Settings, within};
use crate::work::{Backend, Stage, Sweep};

/// What [`fdual_envs::VectorEnv`] is on the CPU. A step is one write, one launch and one read.
pub struct DeviceEnvs {
    backend: Box<dyn Backend>,
    start: Keyed<Sweep>,
    step: Keyed<Sweep>,
    seed: Place,
    /// All actions, and then all flags for waiting.
    given: Place,
    /// The observations, the final observations, the rewards and three kinds of flags.
    results: [Place; 6],
    episodes: Vec<Place>,
    seeded_with: u64,
    calls: u64,
}

impl DeviceEnvs {
    pub fn new(task: &dyn Task, count: usize, device: &Device) -> Result<Self, LearnerError> {
        within("the number of environments", count, 1, Settings::MAX_COUNT)?;
        let (size, actions) = (task.observation_space().size(), task.action_space().size());
        let mut memory = Allocator::default();
        let (seed, places) = (memory.list(2), memory.columns(task.state_size() + 1, count));
        let given = Place { lane_stride: actions, ..memory.column(count * (actions + 1)) };
        let waiting = Place { lane_stride: 1, ..given.plus(count * actions) };
        let results = [size, size, 1, 1, 1, 1].map(|width| memory.rows(1, count, width));
        let start = Stage::routine(|io, position| {
            let episode = Episode::start(task, &mut random(io, seed, &position));
            io.store_all(places.clone(), episode.scalars());
            io.store_all(fields(results[0], size), task.observe(&episode.state));
        });
        let step = Stage::routine(|io, position| {
            let (mut episode, action) =
                (Episode::from_scalars(io.load_all(places.clone())), io.load_all(fields(given, actions)));
            let step = episode.advance_unless(Mask(io.load(waiting)), task, &action, &mut random(io, seed, &position));
            io.store_all(places.clone(), episode.scalars());
            io.store_all(fields(results[0], size), task.observe(&episode.state));
            io.store_all(fields(results[1], size), step.final_observation);
            io.store_all(results[2..].to_vec(), [step.reward, step.terminated.0, step.truncated.0, step.diverged.0]);
        });
        let [start, step] = [start, step].map(|stage| Sweep::new(count, 1, vec![stage]));
        Ok(Self {
            backend: device.backend(memory, 1, None)?,
            start,
            step,
            seed,
            given,
            results,
            episodes: places,
            seeded_with: 0,
            calls: 0,
        })
    }

    /// Starts new episodes and returns their observations.
    pub fn reset(&mut self, seed: u64) -> Result<Vec<f32>, LearnerError> {
        (self.seeded_with, self.calls) = (seed, 0);
        self.backend.write(0, self.seed.offset, &seed_words(seed));
        self.backend.sweep(&self.start, Stream::FIRST_EPISODES.arguments());
        Ok(self.backend.read(self.results[0].offset..self.results[0].address(0, 1))()?.swap_remove(0))
    }

    pub fn save(&mut self) -> Result<SavedEpisodes, LearnerError> {
        let (count, last) = (self.step.lanes, self.episodes[self.episodes.len() - 1]);
        let memory = self.backend.read(0..last.offset + count)()?.swap_remove(0);
        let addresses = (0..count).flat_map(|env| self.episodes.iter().map(move |place| place.offset + env));
        Ok(SavedEpisodes {
            seed: self.seeded_with,
            calls: self.calls,
            episodes: addresses.map(|at| memory[at]).collect(),
        })
    }

    /// See [`fdual_envs::VectorEnv::restore`].
    pub fn restore(&mut self, saved: &SavedEpisodes) -> Result<(), LearnerError> {
        let (width, size) = (self.episodes.len(), self.episodes.len() * self.step.lanes);
        within("the size of the saved episodes", saved.episodes.len(), size, size)?;
        self.backend.write(0, self.seed.offset, &seed_words(saved.seed));
        for (index, place) in self.episodes.iter().enumerate() {
            self.backend.write(
                0,
                place.offset,
                &saved.episodes[index..].iter().step_by(width).copied().collect::<Vec<_>>(),
            );
        }
        (self.seeded_with, self.calls) = (saved.seed, saved.calls);
        Ok(())
    }

    /// See [`fdual_envs::VectorEnv::step_unless`].
    ///
    /// # Panics
    /// Unless each environment has an action and a flag.
    pub fn step_unless(&mut self, actions: &[f32], waiting: &[bool]) -> Result<VectorStep, LearnerError> {
        assert_eq!([actions.len(), waiting.len()], [self.given.lane_stride, 1].map(|width| width * self.step.lanes));
        let given: Vec<f32> = actions.iter().copied().chain(waiting.iter().map(|&waits| waits.into())).collect();
        self.backend.write(0, self.given.offset, &given);
        self.backend.sweep(&self.step, Stream(self.calls).arguments());
        self.calls += 1;
        let first = self.results[0].offset;
        let all = self.backend.read(first..self.results[5].address(0, 1))()?.swap_remove(0);
        let [observations, final_observations, rewards, flags @ ..] =
            self.results.map(|place| all[place.offset - first..place.address(0, 1) - first].to_vec());
        let [terminated, truncated, diverged] = flags.map(|flags| flags.into_iter().map(|flag| flag != 0.0).collect());
        Ok(VectorStep { observations, final_observations, rewards, terminated, truncated, diverged })
    }
}
