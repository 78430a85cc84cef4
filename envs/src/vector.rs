//! Many environments stepped at once, over SIMD lanes and all cores.

use fdual_scalar::lanes::{Block, Code, LANES, Machine};
use fdual_scalar::{Expr, Key, Mask, State, Word, try_trace};
use rayon::prelude::*;

use crate::call::{Call, SavedEpisodes, VectorStep};
use crate::episode::Episode;
use crate::error::EnvError;
use crate::shape::TaskShape;
use crate::space::BoxSpace;
use crate::task::Task;

/// The first inputs of each program: the seed and the call count in two words each, and the environment's index.
const KEY_WORDS: usize = 5;

/// Copies of one task. An episode that ends is reset in the same step, as in Gymnasium's `SAME_STEP` mode.
///
/// Arrays hold one row for each environment.
pub struct VectorEnv {
    count: usize,
    observation_space: BoxSpace,
    action_space: BoxSpace,
    shape: TaskShape,
    reset: Code,
    set_state: Code,
    step: Code,
    /// A program's latest outputs for each block of lanes: the episode, and then the observation or, after a step,
    /// all that [`Call::step`] gives.
    blocks: Vec<Vec<Block>>,
    seed: u64,
    /// How many calls there have been since the seed was set.
    calls: u64,
}

/// The call that a program's first inputs name.
fn call() -> Call {
    let word = |input| Word::from_bits(Expr::input(input));
    Call { seed: Key([word(0), word(1)]), number: [word(2), word(3)], env: word(4) }
}

/// So many of a program's inputs, from this many after the call on.
fn inputs(first: usize, count: usize) -> Vec<Expr> {
    (KEY_WORDS + first..).take(count).map(Expr::input).collect()
}

fn compile(formula: impl FnOnce() -> Vec<Expr>) -> Result<Code, EnvError> {
    Ok(Code::new(&try_trace(formula).map_err(|error| EnvError::Task(error.to_string()))?))
}

impl VectorEnv {
    /// # Panics
    /// If the task is faulty. [`VectorEnv::try_new`] gives that as an error.
    pub fn new(task: &dyn Task, count: usize) -> Self {
        Self::try_new(task, count).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_new(task: &dyn Task, count: usize) -> Result<Self, EnvError> {
        let shape = TaskShape::of(task)?;
        let episode_size = shape.state + 1;
        let with_observation = |episode: Episode| [episode.scalars(), task.observe(&episode.state)].concat();
        let reset = compile(|| with_observation(call().reset(task)))?;
        let set_state = compile(|| {
            let mut episode = Episode::from_scalars(inputs(0, episode_size));
            episode.state = task.set_state(&episode.state, &inputs(episode_size, shape.settable));
            with_observation(episode)
        })?;
        let step = compile(|| {
            let mut episode = Episode::from_scalars(inputs(0, episode_size));
            let action = inputs(episode_size, shape.action);
            let waits = Mask(inputs(episode_size + shape.action, 1)[0]);
            let results = call().step(task, &mut episode, &action, waits);
            [&episode.scalars(), &results.fields, &results.final_state[..shape.settable]].concat()
        })?;
        if set_state.outputs() != reset.outputs() {
            return Err(EnvError::Task("`set_state` gives a state of another size than `reset` does".into()));
        }
        Ok(Self {
            count,
            observation_space: task.observation_space(),
            action_space: task.action_space(),
            shape,
            reset,
            set_state,
            step,
            blocks: Vec::new(),
            seed: 0,
            calls: 0,
        })
    }

    /// The task's sizes, and the names of its terms.
    pub fn shape(&self) -> &TaskShape {
        &self.shape
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The observation space of one environment.
    pub fn observation_space(&self) -> &BoxSpace {
        &self.observation_space
    }

    /// The action space of one environment.
    pub fn action_space(&self) -> &BoxSpace {
        &self.action_space
    }

    /// Starts new episodes and returns their observations. With no seed the random stream goes on; it starts at seed 0.
    pub fn reset(&mut self, seed: Option<u64>) -> Vec<f32> {
        if let Some(seed) = seed {
            self.seed = seed;
            self.calls = 0;
        }
        self.blocks = vec![Vec::new(); self.count.div_ceil(LANES)];
        run(&self.reset, &mut self.blocks, [self.seed, self.calls], self.count, |_, _, _| {});
        self.calls += 1;
        self.rows(self.shape.state + 1, self.observation_space.size())
    }

    /// Takes a step. Actions reach the task as given, as in Gymnasium: MuJoCo tasks clip the force but charge for the
    /// whole action.
    pub fn step(&mut self, actions: &[f32]) -> Result<VectorStep, EnvError> {
        self.step_unless(actions, &[])
    }

    /// Takes a step, except where `waiting` is true: such an environment only shows its observation. After the end of
    /// an episode, that gives Gymnasium's `NEXT_STEP` mode.
    pub fn step_unless(&mut self, actions: &[f32], waiting: &[bool]) -> Result<VectorStep, EnvError> {
        let episode = self.shape.state + 1;
        let width = self.action_space.size();
        self.check("action", actions, width)?;
        let load = load_episode_and(episode, actions, width);
        run(&self.step, &mut self.blocks, [self.seed, self.calls], self.count, |machine, first, block| {
            load(machine, first, block);
            let waits = |lane: usize| f32::from(waiting.get(first + lane) == Some(&true));
            *machine.input(KEY_WORDS + episode + width) = std::array::from_fn(waits);
        });
        self.calls += 1;
        let append = |first, count, values: &mut Vec<f32>| self.append_rows(episode + first, count, values);
        Ok(VectorStep::from_fields(&self.shape, self.count, append))
    }

    /// The settable part of each state, or nothing before the first reset.
    pub fn states(&self) -> Vec<f32> {
        self.rows(0, self.shape.settable)
    }

    /// The settable part of the state that the latest step led to, before any reset. There is none unless the latest
    /// call was a step.
    pub fn final_states(&self) -> Option<Vec<f32>> {
        let has_stepped = self.blocks.first()?.len() == self.step.outputs();
        has_stepped.then(|| self.rows(self.step.outputs() - self.shape.settable, self.shape.settable))
    }

    pub fn save(&self) -> SavedEpisodes {
        SavedEpisodes { seed: self.seed, calls: self.calls, episodes: self.rows(0, self.shape.state + 1) }
    }

    /// Carries on from what as many environments of the same task have saved.
    pub fn restore(&mut self, saved: &SavedEpisodes) -> Result<(), EnvError> {
        let width = self.shape.state + 1;
        let expected = if saved.calls == 0 { 0 } else { self.count * width };
        if saved.episodes.len() != expected {
            return Err(EnvError::Size { what: "state", expected, got: saved.episodes.len() });
        }
        let block = |rows: &[f32]| {
            let value = |lane: usize, index: usize| rows[(lane * width).min(rows.len() - width) + index];
            (0..width).map(|index| Block(std::array::from_fn(|lane| value(lane, index)))).collect()
        };
        self.blocks = saved.episodes.chunks(LANES * width).map(block).collect();
        self.seed = saved.seed;
        self.calls = saved.calls;
        Ok(())
    }

    /// About how many floats so many environments of a task take, with the results of a step.
    pub fn floats(task: &dyn Task, count: usize) -> u128 {
        (2 * task.state_size() + 6 * task.observation_space().size()) as u128 * count as u128
    }

    /// Each state as the [`Task`] sees it, or nothing before the first reset.
    pub fn whole_states(&self) -> Vec<f32> {
        self.rows(0, self.shape.state)
    }

    /// Replaces what [`VectorEnv::states`] gives and returns the observations. The time limits stay as they are.
    pub fn set_states(&mut self, states: &[f32]) -> Result<Vec<f32>, EnvError> {
        let episode = self.shape.state + 1;
        let width = self.shape.settable;
        self.check("state", states, width)?;
        run(
            &self.set_state,
            &mut self.blocks,
            [self.seed, self.calls],
            self.count,
            load_episode_and(episode, states, width),
        );
        Ok(self.rows(episode, self.observation_space.size()))
    }

    fn check(&self, what: &'static str, values: &[f32], width: usize) -> Result<(), EnvError> {
        if self.calls == 0 {
            Err(EnvError::NeedsReset)
        } else if values.len() != self.count * width {
            Err(EnvError::Size { what, expected: self.count * width, got: values.len() })
        } else {
            Ok(())
        }
    }

    /// So many outputs of the latest program from `first` on, with a row for each environment.
    fn rows(&self, first: usize, width: usize) -> Vec<f32> {
        let mut rows = Vec::with_capacity(self.count * width);
        self.append_rows(first, width, &mut rows);
        rows
    }

    fn append_rows(&self, first: usize, width: usize, rows: &mut Vec<f32>) {
        for (index, block) in self.blocks.iter().enumerate() {
            let lanes = LANES.min(self.count - index * LANES);
            match &block[first..first + width] {
                [only] => rows.extend_from_slice(&only.0[..lanes]),
                outputs => (0..lanes).for_each(|lane| rows.extend(outputs.iter().map(|values| values.0[lane]))),
            }
        }
    }
}

/// Loads the first `episode` outputs of the last run, and then each environment's row. Spare lanes repeat the last row.
fn load_episode_and(episode: usize, rows: &[f32], width: usize) -> impl Fn(&mut Machine, usize, &[Block]) + Sync {
    move |machine, first, block| {
        for (index, values) in block[..episode].iter().enumerate() {
            *machine.input(KEY_WORDS + index) = values.0;
        }
        for index in 0..width {
            let value = |lane: usize| rows[((first + lane) * width).min(rows.len() - width) + index];
            *machine.input(KEY_WORDS + episode + index) = std::array::from_fn(value);
        }
    }
}

/// Runs `code` on each block and leaves the outputs there. `load` gets the index of the block's first environment.
fn run(
    code: &Code,
    blocks: &mut [Vec<Block>],
    key: [u64; 2],
    count: usize,
    load: impl Fn(&mut Machine, usize, &[Block]) + Sync,
) {
    let run_block = |machine: &mut Machine, (index, block): (usize, &mut Vec<Block>)| {
        for (input, word) in key.iter().flat_map(|&half| [half as u32, (half >> 32) as u32]).enumerate() {
            machine.input(input).fill(f32::from_bits(word));
        }
        *machine.input(KEY_WORDS - 1) = std::array::from_fn(|lane| f32::from_bits((index * LANES + lane) as u32));
        load(machine, index * LANES, block);
        machine.run_first(LANES.min(count - index * LANES));
        block.clear();
        block.extend((0..code.outputs()).map(|output| Block(*machine.output(output))));
    };
    blocks.par_iter_mut().enumerate().for_each_init(|| code.machine(), run_block);
}
