//! A task on a device, stepped from the host.

use fdual_envs::{Call, SavedEpisodes, Task, TaskShape, VectorStep};
use fdual_runtime::{Device, Executor, Io, Keyed, Lifetime, Memory, Place, Position, Shape, Span, Sweep};
use fdual_scalar::Mask;

use crate::episodes::{Episodes, Seed, Stream};
use crate::error::{LearnerError, within};
use crate::settings::Settings;

/// What [`fdual_envs::VectorEnv`] is on the CPU, with the same random numbers. A step is one write, one launch and one
/// read.
pub struct DeviceEnvs {
    executor: Executor,
    shape: TaskShape,
    count: usize,
    start: Keyed<Sweep>,
    step: Keyed<Sweep>,
    seed: Seed,
    /// Each environment's action, and then whether it waits.
    given: Place,
    /// Each environment's fields of [`Call::step`]. A reset leaves only the first, which are the observation.
    results: Place,
    episodes: Episodes,
    seeded_with: u64,
    /// How many calls there have been since the seed was set.
    calls: u64,
}

impl DeviceEnvs {
    pub fn new(task: &dyn Task, count: usize, device: &Device) -> Result<Self, LearnerError> {
        within("the number of environments", count, 1, Settings::MAX_COUNT)?;
        let shape = TaskShape::of(task)?;
        let mut memory = Memory::default();
        let seed = Seed::new(&mut memory);
        let episodes = Episodes::new(&mut memory, "envs.state", &shape, count, Lifetime::Saved);
        let given = memory.declare("actions", Shape::row(shape.action + 1).for_lanes(count), Lifetime::Given);
        let result_row = Shape::row(VectorStep::field_count(&shape));
        let results = memory.declare("results", result_row.for_lanes(count), Lifetime::Reported);

        let call = |io: &mut Io, Position { lane, arguments: [low, high, _], .. }| Call {
            seed: seed.key(io),
            number: [low, high],
            env: lane,
        };
        let start = Sweep::of(&memory, Span::lanes(count), |io, position| {
            let episode = call(io, position).reset(task);
            episodes.store(io, &episode);
            io.store_all(results.fields(0..shape.observation), &task.observe(&episode.state));
        })?;
        let step = Sweep::of(&memory, Span::lanes(count), |io, position| {
            let mut episode = episodes.load(io);
            let action = io.load_all(given.fields(0..shape.action));
            let waits = Mask(io.load(given.field(shape.action)));
            let fields = call(io, position).step(task, &mut episode, &action, waits).fields;
            episodes.store(io, &episode);
            io.store_all(results, &fields);
        })?;
        let executor = Executor::new(device, memory, 1, None)?;
        Ok(Self { executor, shape, count, start, step, seed, given, results, episodes, seeded_with: 0, calls: 0 })
    }

    /// The task's sizes, and the names of its terms.
    pub fn shape(&self) -> &TaskShape {
        &self.shape
    }

    fn read(&mut self, place: Place) -> Result<Vec<f32>, LearnerError> {
        Ok(self.executor.read(&[place]).wait()?[0].values(place))
    }

    fn set_seed(&mut self, seed: u64, calls: u64) {
        self.seed.write(&mut self.executor, 0, seed);
        self.seeded_with = seed;
        self.calls = calls;
    }

    fn call(&mut self, sweep: &Keyed<Sweep>) {
        self.executor.sweep(sweep, Stream(self.calls).arguments());
        self.calls += 1;
    }

    /// Starts new episodes and returns their observations.
    pub fn reset(&mut self, seed: u64) -> Result<Vec<f32>, LearnerError> {
        self.set_seed(seed, 0);
        self.call(&self.start.clone());
        self.read(self.results.fields(0..self.shape.observation))
    }

    /// Takes a step as [`fdual_envs::VectorEnv::step_unless`] does.
    ///
    /// # Panics
    /// Unless each environment has an action and a flag.
    pub fn step_unless(&mut self, actions: &[f32], waiting: &[bool]) -> Result<VectorStep, LearnerError> {
        assert_eq!([actions.len(), waiting.len()], [self.count * self.shape.action, self.count]);
        let mut given = Vec::with_capacity(actions.len() + waiting.len());
        for (action, &waits) in actions.chunks(self.shape.action).zip(waiting) {
            given.extend_from_slice(action);
            given.push(waits.into());
        }
        self.executor.write(0, self.given, &given);
        self.call(&self.step.clone());
        let rows = self.read(self.results)?;
        let append = |first: usize, count: usize, values: &mut Vec<f32>| {
            rows.chunks(self.results.field_count())
                .for_each(|row| values.extend_from_slice(&row[first..first + count]));
        };
        Ok(VectorStep::from_fields(&self.shape, self.count, append))
    }

    pub fn save(&mut self) -> Result<SavedEpisodes, LearnerError> {
        let episodes = transposed(&self.read(self.episodes.0)?, self.count);
        Ok(SavedEpisodes { seed: self.seeded_with, calls: self.calls, episodes })
    }

    /// Carries on from what as many environments of the same task have saved, on any device.
    pub fn restore(&mut self, saved: &SavedEpisodes) -> Result<(), LearnerError> {
        let width = self.episodes.0.field_count();
        within("the size of the saved episodes", saved.episodes.len(), width * self.count, width * self.count)?;
        self.executor.write(0, self.episodes.0, &transposed(&saved.episodes, width));
        self.set_seed(saved.seed, saved.calls);
        Ok(())
    }
}

/// The transpose of a matrix whose rows have this length.
fn transposed(matrix: &[f32], row: usize) -> Vec<f32> {
    (0..row).flat_map(|column| matrix[column..].iter().step_by(row)).copied().collect()
}
