//! Time limits, divergence and automatic resets: the part of stepping that all tasks and devices share.

use fdual_scalar::{Expr, Mask, Random, Scalar, State, sum, when};

use crate::task::Task;

/// A state, observation or reward past this size counts as diverged, as it does in MuJoCo.
pub const DIVERGED: f64 = 1e10;

/// One environment's episode in progress.
#[derive(Clone, Debug)]
pub struct Episode {
    pub state: Vec<Expr>,
    /// Steps taken towards the time limit.
    pub elapsed: Expr,
}

/// What a step gave. Nothing in it belongs to the episode that follows.
#[derive(Clone, Debug)]
pub struct Transition {
    pub final_state: Vec<Expr>,
    pub final_observation: Vec<Expr>,
    pub reward: Expr,
    pub terminated: Mask<Expr>,
    pub truncated: Mask<Expr>,
    /// The simulation blew up. The step then counts as a truncation at the previous observation, with no reward.
    pub diverged: Mask<Expr>,
    /// Where it blew up, the number of the first value that did, which [`ValueNames`] puts in words. Elsewhere it is 0.
    pub blown_value: Expr,
}

/// Names the values that a step of a task gives. They are numbered from 1: its state, its observation, and its reward.
#[derive(Clone, Copy, Debug)]
pub struct ValueNames {
    /// How many of the state's first values are `qpos`, and how many are that or `qvel`.
    positions: usize,
    motion: usize,
    state: usize,
    observation: usize,
}

impl ValueNames {
    pub fn of(task: &dyn Task) -> Self {
        let positions = task.positions().unwrap_or(0);
        let motion = if positions > 0 { task.settable_size() } else { 0 };
        Self { positions, motion, state: task.state_size(), observation: task.observation_space().size() }
    }

    /// There is none for 0.
    pub fn name(&self, number: usize) -> Option<String> {
        Some(match number.checked_sub(1)? {
            index if index < self.positions => format!("qpos[{index}]"),
            index if index < self.motion => format!("qvel[{}]", index - self.positions),
            index if index < self.state => format!("state[{index}]"),
            index if index < self.state + self.observation => format!("observation[{}]", index - self.state),
            _ => "the reward".into(),
        })
    }
}

/// The number, from 1, of the first value that alone is large enough to have made the sum of their sizes diverge.
fn first_blown(sizes: &[Expr]) -> Expr {
    let limit = DIVERGED / sizes.len() as f64;
    let last = Expr::from(sizes.len() as f64);
    sizes
        .iter()
        .enumerate()
        .rev()
        .fold(last, |later, (index, size)| size.below(limit).select(later, index as f64 + 1.0))
}

impl State<Expr> for Episode {
    fn visit(&mut self, action: &mut impl FnMut(&mut Expr)) {
        self.state.visit(action);
        action(&mut self.elapsed);
    }
}

impl Episode {
    pub fn start(task: &dyn Task, random: &mut Random) -> Self {
        Self { state: task.reset(random), elapsed: 0.0.into() }
    }

    /// The inverse of [`State::scalars`]: the state, then the elapsed steps.
    pub fn from_scalars(mut scalars: Vec<Expr>) -> Self {
        let elapsed = scalars.pop().expect("an episode has its elapsed steps last");
        Self { state: scalars, elapsed }
    }

    /// Takes a step and, where that ends the episode, starts the next.
    pub fn advance(&mut self, task: &dyn Task, action: &[Expr], random: &mut Random) -> Transition {
        let outcome = task.step(&self.state, action, &mut random.split());
        let observation = task.observe(&outcome.state);
        let values = outcome.state.iter().chain(&observation).chain([&outcome.reward]);
        let size = sum(values.clone().map(|value| value.abs()));
        let sound = Mask(size.finite().select(size.below(DIVERGED).0, 0.0));
        let mut blown_value = Expr::from(0.0);
        when(!sound, &mut blown_value, |number| {
            *number = sound.select(0.0, first_blown(&values.map(|value| value.abs()).collect::<Vec<_>>()));
        });
        let elapsed = self.elapsed + 1.0;
        let transition = Transition {
            final_state: outcome.state.clone(),
            final_observation: sound.choose(&observation, &task.observe(&self.state)),
            reward: sound.select(outcome.reward, 0.0),
            terminated: Mask(sound.select(outcome.terminated.0, 0.0)),
            truncated: !(sound & elapsed.below(f64::from(task.max_episode_steps()))),
            diverged: !sound,
            blown_value,
        };
        *self = Self { state: outcome.state, elapsed };
        let (ended, mut random) = (transition.ended(), random.split());
        when(ended, self, |episode| *episode = ended.choose(&Self::start(task, &mut random), episode));
        transition
    }

    /// [`Episode::advance`], unless the environment `waits`. It then shows its observation, and earns and ends nothing.
    pub fn advance_unless(
        &mut self,
        waits: Mask<Expr>,
        task: &dyn Task,
        action: &[Expr],
        random: &mut Random,
    ) -> Transition {
        let before = self.clone();
        let step = self.advance(task, action, random);
        *self = waits.choose(&before, self);
        Transition {
            final_state: waits.choose(&before.state, &step.final_state),
            final_observation: waits.choose(&task.observe(&before.state), &step.final_observation),
            reward: waits.select(0.0, step.reward),
            terminated: step.terminated & !waits,
            truncated: step.truncated & !waits,
            diverged: step.diverged & !waits,
            blown_value: waits.select(0.0, step.blown_value),
        }
    }
}

impl Transition {
    pub fn ended(&self) -> Mask<Expr> {
        self.terminated | self.truncated
    }
}
