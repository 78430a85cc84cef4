//! The step of the episodes inside a sweep.
//!
//! A GPU takes long to compile a large task. There the step is a kernel of its own, which the rollout and the
//! evaluation share.

use fdual_envs::{Episode, Task, TaskShape, Transition};
use fdual_runtime::{Io, Keyed, Lifetime, Memory, Place, PlanError, Position, Shape, Span, Stage, Sweep};
use fdual_scalar::{Expr, Key, Mask, Random, State, Word, when};

use crate::episodes::{Seed, bounded};

/// A step with fewer operations is not worth its own launch.
const LEAST_SHARED_OPERATIONS: usize = 10_000;

/// What a lane asks of a step.
#[derive(Clone)]
pub(super) struct Order {
    episode: Episode,
    /// In a policy's units.
    action: Vec<Expr>,
    /// The bits of the keys of the step's random numbers, and of the next episode's.
    keys: [[Expr; 2]; 2],
    /// Where this does not hold, what comes of the step is arbitrary.
    is_wanted: Mask<Expr>,
}

/// What comes of a step.
#[derive(Clone)]
pub(super) struct Stepped {
    /// The episode to go on with, which may be a new one.
    pub episode: Episode,
    pub transition: Transition,
}

impl State<Expr> for Order {
    fn visit(&mut self, action: &mut impl FnMut(&mut Expr)) {
        self.episode.visit(action);
        self.action.visit(action);
        self.keys.visit(action);
        self.is_wanted.visit(action);
    }
}

impl State<Expr> for Stepped {
    fn visit(&mut self, action: &mut impl FnMut(&mut Expr)) {
        self.episode.visit(action);
        self.transition.visit(action);
    }
}

impl Order {
    pub fn new(episode: Episode, action: Vec<Expr>, random: &mut Random, is_wanted: Mask<Expr>) -> Self {
        let keys = [(); 2].map(|()| random.split().key().0.map(Word::to_bits));
        Self { episode, action, keys, is_wanted }
    }

    fn blank(shape: &TaskShape) -> Self {
        let zero = Expr::from(0.0);
        let episode = Episode::from_scalars(vec![zero; shape.state + 1]);
        Self { episode, action: vec![zero; shape.action], keys: [[zero; 2]; 2], is_wanted: Mask(zero) }
    }

    /// What comes of it where it is not wanted.
    fn idle(&self, shape: &TaskShape) -> Stepped {
        Stepped { episode: self.episode.clone(), transition: Transition::blank(shape) }
    }

    fn carry_out(&self, task: &dyn Task, shape: &TaskShape) -> Stepped {
        let mut stepped = self.idle(shape);
        when(self.is_wanted, &mut stepped, |Stepped { episode, transition }| {
            let randoms = self.keys.map(|key| Random::new(Key(key.map(Word::from_bits))));
            let taken = episode.advance_with(task, &bounded(task, &self.action), randoms);
            *transition = Transition { final_state: Vec::new(), ..taken };
        });
        stepped
    }
}

/// The kernel that steps, with the buffers through which sweeps reach it.
struct Shared {
    stage: Stage,
    orders: Place,
    results: Place,
}

pub(super) struct Stepper<'a> {
    pub task: &'a dyn Task,
    shape: &'a TaskShape,
    shared: Option<Shared>,
}

fn loaded<T: State<Expr>>(mut blank: T, io: &mut Io, place: Place) -> T {
    blank.set_scalars(&io.load_all(place));
    blank
}

impl<'a> Stepper<'a> {
    /// `shared_lanes` is the most lanes of any sweep, if the step may be a kernel of its own.
    pub fn new(
        memory: &mut Memory,
        task: &'a dyn Task,
        shape: &'a TaskShape,
        shared_lanes: Option<usize>,
    ) -> Result<Self, PlanError> {
        let Some(lanes) = shared_lanes else { return Ok(Self { task, shape, shared: None }) };
        let blank = Order::blank(shape);
        let mut declare =
            |name, fields| memory.declare(name, Shape::columns(fields).for_lanes(lanes), Lifetime::Scratch);
        let orders = declare("step.orders", blank.scalars().len());
        let results = declare("step.results", blank.idle(shape).scalars().len());
        let stage = Stage::routine(memory, |io, _| {
            let stepped = loaded(blank, io, orders).carry_out(task, shape);
            io.store_all(results, &stepped.scalars());
        })?;
        let is_large = stage.program().is_some_and(|program| program.operations() >= LEAST_SHARED_OPERATIONS);
        Ok(Self { task, shape, shared: is_large.then_some(Shared { stage, orders, results }) })
    }

    /// A sweep that starts an episode in each lane, and gives it to `record` with the rest of the lane's random
    /// numbers.
    pub fn start(
        &self,
        memory: &Memory,
        lanes: usize,
        seed: Seed,
        record: impl FnOnce(&mut Io, Episode, Random),
    ) -> Result<Keyed<Sweep>, PlanError> {
        let draw = |io: &mut Io, position| {
            let mut random = seed.random(io, position);
            (Episode::start(self.task, &mut random), random)
        };
        let Some(Shared { stage, orders, results }) = &self.shared else {
            return Sweep::of(memory, Span::lanes(lanes), |io, position| {
                let (episode, random) = draw(io, position);
                record(io, episode, random);
            });
        };
        // The shared kernel holds the formula of a start, which follows any step at the time limit.
        let before = Stage::routine(memory, |io, position| {
            let key = seed.random(io, position).key().0.map(Word::to_bits);
            let mut order = Order { keys: [key; 2], is_wanted: true.into(), ..Order::blank(self.shape) };
            order.episode.elapsed = f64::from(self.task.max_episode_steps()).into();
            io.store_all(*orders, &order.scalars());
        })?;
        let after = Stage::routine(memory, |io, position| {
            let stepped = loaded(Order::blank(self.shape).idle(self.shape), io, *results);
            let (_, random) = draw(io, position);
            record(io, stepped.episode, random);
        })?;
        Sweep::in_parts(memory, Span::lanes(lanes), vec![vec![before], vec![stage.clone()], vec![after]])
    }

    /// The stages of a step, in the [parts](fdual_runtime::Sweep::in_parts) of a sweep. `order` may only load, and
    /// `record` is given the action with what came of it.
    pub fn parts(
        &self,
        memory: &Memory,
        order: impl FnOnce(&mut Io, Position) -> Order,
        record: impl FnOnce(&mut Io, Vec<Expr>, Stepped),
    ) -> Result<Vec<Vec<Stage>>, PlanError> {
        let Some(Shared { stage, orders, results }) = &self.shared else {
            let whole = Stage::routine(memory, |io, position| {
                let order = order(io, position);
                let stepped = order.carry_out(self.task, self.shape);
                record(io, order.action, stepped);
            })?;
            return Ok(vec![vec![whole]]);
        };
        let before = Stage::routine(memory, |io, position| {
            let order = order(io, position);
            io.store_all(*orders, &order.scalars());
        })?;
        let after = Stage::routine(memory, |io, _| {
            let order = loaded(Order::blank(self.shape), io, *orders);
            let stepped = loaded(order.idle(self.shape), io, *results);
            record(io, order.action, stepped);
        })?;
        Ok(vec![vec![before], vec![stage.clone()], vec![after]])
    }
}
