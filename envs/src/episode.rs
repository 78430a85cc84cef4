//! Time limits, divergence and automatic resets: the part of stepping that all tasks and devices share.

use std::ops::BitOr;

use fdual_physics::Model;
use fdual_scalar::{Expr, Mask, Random, Scalar, State, sum, when};

use crate::shape::TaskShape;
use crate::task::Task;
use crate::terms;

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
    /// The policy's observation, followed by the critic's if it has its own.
    pub final_observation: Vec<Expr>,
    pub reward: Expr,
    pub terminated: Mask<Expr>,
    pub truncated: Mask<Expr>,
    /// The simulation blew up. The step then counts as a truncation at the previous observation, with no reward.
    pub diverged: Mask<Expr>,
    /// Where it blew up, the number of the first value that did, which
    /// [`TaskShape::value_name`](crate::TaskShape::value_name) puts in words. Elsewhere it is 0.
    pub blown_value: Expr,
    /// The value of each of the task's [`TaskShape::terms`](crate::TaskShape::terms).
    pub terms: Vec<Expr>,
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

/// The policy's observation, followed by the critic's if it has its own.
fn observations(task: &dyn Task, state: &[Expr]) -> Vec<Expr> {
    [task.observe(state), task.observe_for_critic(state).unwrap_or_default()].concat()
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

    /// The policy's observation, followed by the critic's if it has its own.
    pub fn observations(&self, task: &dyn Task) -> Vec<Expr> {
        observations(task, &self.state)
    }

    /// Takes a step and, where that ends the episode, starts the next. Every step on every device is this formula.
    pub fn advance(&mut self, task: &dyn Task, action: &[Expr], random: &mut Random) -> Transition {
        self.advance_with(task, action, [random.split(), random.split()])
    }

    /// [`Episode::advance`], given the random numbers of the step and of the next episode's start.
    pub fn advance_with(&mut self, task: &dyn Task, action: &[Expr], randoms: [Random; 2]) -> Transition {
        let [mut of_step, mut of_start] = randoms;
        let mut named = Vec::new();
        let outcome = terms::collect(&mut named, || task.step(&self.state, action, &mut of_step));
        let observation = observations(task, &outcome.state);
        let values = outcome.state.iter().chain(&observation).chain([&outcome.reward]);
        let size = sum(values.clone().map(|value| value.abs()));
        let sound = Mask(size.finite().select(size.below(DIVERGED).0, 0.0));
        let mut blown_value = Expr::from(0.0);
        when(!sound, &mut blown_value, |number| {
            let sizes: Vec<Expr> = values.map(|value| value.abs()).collect();
            let is_marked = |size: &Expr| (*size - Model::OUT_OF_SLOTS).abs().below(1.0);
            let is_out_of_slots =
                sizes[..task.settable_size()].iter().map(is_marked).fold(Mask::from(false), BitOr::bitor);
            *number = sound.select(0.0, is_out_of_slots.select(sizes.len() as f64 + 1.0, first_blown(&sizes)));
        });
        let elapsed = self.elapsed + 1.0;
        let transition = Transition {
            final_state: outcome.state.clone(),
            final_observation: sound.choose(&observation, &self.observations(task)),
            reward: sound.select(outcome.reward, 0.0),
            terminated: Mask(sound.select(outcome.terminated.0, 0.0)),
            truncated: !(sound & elapsed.below(f64::from(task.max_episode_steps()))),
            diverged: !sound,
            blown_value,
            terms: named.iter().map(|term| sound.select(term.value.detach(), 0.0)).collect(),
        };
        *self = Self { state: outcome.state, elapsed };
        let ended = transition.ended();
        when(ended, self, |episode| *episode = ended.choose(&Self::start(task, &mut of_start), episode));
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
            final_observation: waits.choose(&before.observations(task), &step.final_observation),
            reward: waits.select(0.0, step.reward),
            terminated: step.terminated & !waits,
            truncated: step.truncated & !waits,
            diverged: step.diverged & !waits,
            blown_value: waits.select(0.0, step.blown_value),
            terms: step.terms.iter().map(|&term| waits.select(0.0, term)).collect(),
        }
    }
}

impl State<Expr> for Transition {
    fn visit(&mut self, action: &mut impl FnMut(&mut Expr)) {
        let Self { final_state, final_observation, reward, terminated, truncated, diverged, blown_value, terms } = self;
        let single = [reward, &mut terminated.0, &mut truncated.0, &mut diverged.0, blown_value];
        final_state.iter_mut().chain(final_observation).chain(single).chain(terms).for_each(action);
    }
}

impl Transition {
    /// One of a task's sizes with no `final_state`, in which every value is 0.
    pub fn blank(shape: &TaskShape) -> Self {
        let zero = Expr::from(0.0);
        Self {
            final_state: Vec::new(),
            final_observation: vec![zero; shape.observation + shape.critic_observation.unwrap_or(0)],
            reward: zero,
            terminated: Mask(zero),
            truncated: Mask(zero),
            diverged: Mask(zero),
            blown_value: zero,
            terms: vec![zero; shape.terms.len()],
        }
    }

    pub fn ended(&self) -> Mask<Expr> {
        self.terminated | self.truncated
    }
}
