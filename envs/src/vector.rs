//! Many environments stepped at once, over SIMD lanes and all cores.

use fdual_scalar::lanes::{Block, Code, LANES, Machine};
use fdual_scalar::{Expr, Key, Random, State, Word, trace};
use rayon::prelude::*;

use crate::episode::Episode;
use crate::error::EnvError;
use crate::space::BoxSpace;
use crate::task::Task;

/// The first inputs of both programs: the seed and the call count in two words each, and the environment's index.
const KEY_WORDS: usize = 5;

/// Copies of one task. An episode that ends is reset in the same step, as in Gymnasium's `SAME_STEP` mode.
///
/// Arrays hold one row for each environment.
pub struct VectorEnv {
    count: usize,
    observation_space: BoxSpace,
    action_space: BoxSpace,
    state_size: usize,
    reset: Code,
    step: Code,
    /// For each block of lanes, the latest outputs of a program: the episode, the observation, and after a step the
    /// final observation, the reward and the three flags.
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
        let step = trace(|| {
            let mut inputs = (KEY_WORDS..).map(Expr::input);
            let mut episode = Episode::from_scalars(inputs.by_ref().take(state_size + 1).collect());
            let action: Vec<Expr> = inputs.take(action_space.size()).collect();
            let step = episode.advance(task, &action, &mut keyed_random());
            let outcome = vec![step.reward, step.terminated.0, step.truncated.0, step.diverged.0];
            [episode.scalars(), task.observe(&episode.state), step.final_observation, outcome].concat()
        });
        Self {
            count,
            observation_space: task.observation_space(),
            action_space,
            state_size,
            reset: Code::new(&reset),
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
        run(&self.reset, &mut self.blocks, [self.seed, self.calls], |_, _, _| {});
        self.calls += 1;
        self.rows(self.state_size + 1, self.observation_space.size())
    }

    /// Actions reach the task as given, as in Gymnasium: MuJoCo tasks clip the force but charge for the whole action.
    pub fn step(&mut self, actions: &[f32]) -> Result<VectorStep, EnvError> {
        let (episode, action_size) = (self.state_size + 1, self.action_space.size());
        self.check("action", actions, action_size)?;
        run(&self.step, &mut self.blocks, [self.seed, self.calls], |machine, first, block| {
            for (index, values) in block[..episode].iter().enumerate() {
                *machine.input(KEY_WORDS + index) = values.0;
            }
            for index in 0..action_size {
                let action = |lane| actions.get((first + lane) * action_size + index).copied().unwrap_or(0.0);
                *machine.input(KEY_WORDS + episode + index) = std::array::from_fn(action);
            }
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

    /// The task's state vectors, or nothing before the first reset.
    pub fn states(&self) -> Vec<f32> {
        self.rows(0, self.state_size)
    }

    /// Replaces the state vectors and leaves the time limits as they are.
    pub fn set_states(&mut self, states: &[f32]) -> Result<(), EnvError> {
        self.check("state", states, self.state_size)?;
        for (index, &value) in states.iter().enumerate() {
            let env = index / self.state_size;
            self.blocks[env / LANES][index % self.state_size].0[env % LANES] = value;
        }
        Ok(())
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

/// Runs `code` on each block and leaves the outputs there. `load` gets the index of the block's first environment.
fn run(code: &Code, blocks: &mut [Vec<Block>], key: [u64; 2], load: impl Fn(&mut Machine, usize, &[Block]) + Sync) {
    let run_block = |machine: &mut Machine, (index, block): (usize, &mut Vec<Block>)| {
        for (input, word) in key.iter().flat_map(|&half| [half as u32, (half >> 32) as u32]).enumerate() {
            machine.input(input).fill(f32::from_bits(word));
        }
        *machine.input(KEY_WORDS - 1) = std::array::from_fn(|lane| f32::from_bits((index * LANES + lane) as u32));
        load(machine, index * LANES, block);
        machine.run();
        block.clear();
        block.extend((0..code.outputs()).map(|output| Block(*machine.output(output))));
    };
    blocks.par_iter_mut().enumerate().for_each_init(|| code.machine(), run_block);
}
