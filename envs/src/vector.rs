//! Many environments stepped at once, over SIMD lanes and all cores.

use fdual_scalar::lanes::{Block, Code, LANES, Machine};
use fdual_scalar::{Expr, Key, Mask, Random, State, Word, trace};
use rayon::prelude::*;

use crate::episode::Episode;
use crate::error::EnvError;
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
    state_size: usize,
    settable_size: usize,
    reset: Code,
    set_state: Code,
    step: Code,
    /// For each block of lanes, the latest outputs of a program: the episode, the observation, and after a step the
    /// final observation, the reward, the three flags and the final state.
    blocks: Vec<Vec<Block>>,
    seed: u64,
    /// Calls since the seed was set, which key the random numbers.
    calls: u64,
}

/// The result of [`VectorEnv::step`].
#[derive(Clone, Debug, PartialEq)]
pub struct VectorStep {
    /// What to act on next: where an episode ended, the first observation of the new one.
    pub observations: Vec<f32>,
    /// What the step led to, before any reset.
    pub final_observations: Vec<f32>,
    pub rewards: Vec<f32>,
    pub terminated: Vec<bool>,
    pub truncated: Vec<bool>,
    /// Truncated because the simulation blew up.
    pub diverged: Vec<bool>,
}

/// All that environments need to carry on where they were.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedEpisodes {
    pub seed: u64,
    /// How many resets and steps there have been since the seed was set.
    pub calls: u64,
    /// For each environment, its state and then the steps that its episode has taken. It is empty before the first reset.
    pub episodes: Vec<f32>,
}

fn keyed_random() -> Random {
    let word = |input| Word::from_bits(Expr::input(input));
    Random::new(Key([word(0), word(1)]).derive([word(2), word(3)]).derive([word(4), 0.into()]))
}

impl VectorEnv {
    pub fn new(task: &dyn Task, count: usize) -> Self {
        let (state_size, action_space) = (task.state_size(), task.action_space());
        let reset = trace(|| {
            let episode = Episode::start(task, &mut keyed_random());
            [episode.scalars(), task.observe(&episode.state)].concat()
        });
        let episode_and = |count: usize| {
            let mut inputs = (KEY_WORDS..).map(Expr::input);
            (
                Episode::from_scalars(inputs.by_ref().take(state_size + 1).collect()),
                inputs.take(count).collect::<Vec<_>>(),
            )
        };
        let set_state = trace(|| {
            let (mut episode, values) = episode_and(task.settable_size());
            episode.state = task.set_state(&episode.state, &values);
            [episode.scalars(), task.observe(&episode.state)].concat()
        });
        let step = trace(|| {
            let (mut episode, mut action) = episode_and(action_space.size() + 1);
            let waits = Mask(action.pop().expect("the flag follows the action"));
            let step = episode.advance_unless(waits, task, &action, &mut keyed_random());
            let final_state = step.final_state[..task.settable_size()].to_vec();
            let outcome = vec![step.reward, step.terminated.0, step.truncated.0, step.diverged.0];
            [episode.scalars(), task.observe(&episode.state), step.final_observation, outcome, final_state].concat()
        });
        Self {
            count,
            observation_space: task.observation_space(),
            action_space,
            state_size,
            settable_size: task.settable_size(),
            reset: Code::new(&reset),
            set_state: Code::new(&set_state),
            step: Code::new(&step),
            blocks: Vec::new(),
            seed: 0,
            calls: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Of one environment.
    pub fn observation_space(&self) -> &BoxSpace {
        &self.observation_space
    }

    /// Of one environment.
    pub fn action_space(&self) -> &BoxSpace {
        &self.action_space
    }

    /// Starts new episodes and returns their observations. With no seed the random stream goes on; it starts at seed 0.
    pub fn reset(&mut self, seed: Option<u64>) -> Vec<f32> {
        if let Some(seed) = seed {
            (self.seed, self.calls) = (seed, 0);
        }
        self.blocks = vec![Vec::new(); self.count.div_ceil(LANES)];
        run(&self.reset, &mut self.blocks, [self.seed, self.calls], self.count, |_, _, _| {});
        self.calls += 1;
        self.rows(self.state_size + 1, self.observation_space.size())
    }

    /// Actions reach the task as given, as in Gymnasium: MuJoCo tasks clip the force but charge for the whole action.
    pub fn step(&mut self, actions: &[f32]) -> Result<VectorStep, EnvError> {
        self.step_unless(actions, &[])
    }

    /// The same, but where `waiting` is true, an environment only shows its observation. After the end of an episode,
    /// that gives Gymnasium's `NEXT_STEP` mode.
    pub fn step_unless(&mut self, actions: &[f32], waiting: &[bool]) -> Result<VectorStep, EnvError> {
        let (episode, width) = (self.state_size + 1, self.action_space.size());
        self.check("action", actions, width)?;
        let load = load_episode_and(episode, actions, width);
        run(&self.step, &mut self.blocks, [self.seed, self.calls], self.count, |machine, first, block| {
            load(machine, first, block);
            let waits = |lane: usize| f32::from(waiting.get(first + lane) == Some(&true));
            *machine.input(KEY_WORDS + episode + width) = std::array::from_fn(waits);
        });
        self.calls += 1;
        let size = self.observation_space.size();
        let outcome = episode + 2 * size;
        let flags = |index| self.rows(outcome + index, 1).into_iter().map(|flag| flag != 0.0).collect();
        Ok(VectorStep {
            observations: self.rows(episode, size),
            final_observations: self.rows(episode + size, size),
            rewards: self.rows(outcome, 1),
            terminated: flags(1),
            truncated: flags(2),
            diverged: flags(3),
        })
    }

    /// The settable part of each state, or nothing before the first reset.
    pub fn states(&self) -> Vec<f32> {
        self.rows(0, self.settable_size)
    }

    /// The settable part of the state that the latest step led to, before any reset. There is none unless the latest call
    /// was a step.
    pub fn final_states(&self) -> Option<Vec<f32>> {
        let has_stepped = self.blocks.first()?.len() == self.step.outputs();
        has_stepped.then(|| self.rows(self.step.outputs() - self.settable_size, self.settable_size))
    }

    pub fn save(&self) -> SavedEpisodes {
        SavedEpisodes { seed: self.seed, calls: self.calls, episodes: self.rows(0, self.state_size + 1) }
    }

    /// Carries on from what as many environments of the same task have saved.
    pub fn restore(&mut self, saved: &SavedEpisodes) -> Result<(), EnvError> {
        let width = self.state_size + 1;
        let expected = if saved.calls == 0 { 0 } else { self.count * width };
        if saved.episodes.len() != expected {
            return Err(EnvError::Size { what: "state", expected, got: saved.episodes.len() });
        }
        let block = |rows: &[f32]| {
            let value = |lane: usize, index: usize| rows[(lane * width).min(rows.len() - width) + index];
            (0..width).map(|index| Block(std::array::from_fn(|lane| value(lane, index)))).collect()
        };
        self.blocks = saved.episodes.chunks(LANES * width).map(block).collect();
        (self.seed, self.calls) = (saved.seed, saved.calls);
        Ok(())
    }

    /// About how many floats so many environments of a task take, with the results of a step.
    pub fn floats(task: &dyn Task, count: usize) -> u128 {
        (2 * task.state_size() + 6 * task.observation_space().size()) as u128 * count as u128
    }

    /// Each state as the [`Task`] sees it, or nothing before the first reset.
    pub fn whole_states(&self) -> Vec<f32> {
        self.rows(0, self.state_size)
    }

    /// Replaces what [`VectorEnv::states`] gives and returns the observations. The time limits stay as they are.
    pub fn set_states(&mut self, states: &[f32]) -> Result<Vec<f32>, EnvError> {
        let (episode, width) = (self.state_size + 1, self.settable_size);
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

    fn rows(&self, first: usize, width: usize) -> Vec<f32> {
        let mut rows = Vec::with_capacity(self.count * width);
        for (index, block) in self.blocks.iter().enumerate() {
            for lane in 0..LANES.min(self.count - index * LANES) {
                rows.extend(block[first..first + width].iter().map(|values| values.0[lane]));
            }
        }
        rows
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
