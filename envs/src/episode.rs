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
    pub final_observation: Vec<Expr>,
    pub reward: Expr,
    pub terminated: Mask<Expr>,
    pub truncated: Mask<Expr>,
    /// The simulation blew up. The step then counts as a truncation at the previous observation, with no reward.
    pub diverged: Mask<Expr>,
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
        let size = sum(outcome.state.iter().chain(&observation).chain([&outcome.reward]).map(|value| value.abs()));
        let sound = Mask(size.finite().select(size.below(DIVERGED).0, 0.0));
        let elapsed = self.elapsed + 1.0;
        let transition = Transition {
            final_observation: sound.choose(&observation, &task.observe(&self.state)),
            reward: sound.select(outcome.reward, 0.0),
            terminated: Mask(sound.select(outcome.terminated.0, 0.0)),
            truncated: !(sound & elapsed.below(f64::from(task.max_episode_steps()))),
            diverged: !sound,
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
            final_observation: waits.choose(&task.observe(&before.state), &step.final_observation),
            reward: waits.select(0.0, step.reward),
            terminated: step.terminated & !waits,
            truncated: step.truncated & !waits,
            diverged: step.diverged & !waits,
        }
    }
}

impl Transition {
    pub fn ended(&self) -> Mask<Expr> {
        self.terminated | self.truncated
    }
}
