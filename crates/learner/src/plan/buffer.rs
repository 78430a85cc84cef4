//! The buffer of past steps, and the drawing of samples from it.
//!
//! Each environment has a ring of rows. A row holds an observation as the task gave it, and the step that was taken
//! from there, which led to the observation of the next row. Where no step follows, the row is an *end*: after a time
//! limit, where the host broke off, and at the newest observation. So each observation is stored once.

use fdual_envs::Transition;
use fdual_runtime::{Io, Keyed, Lifetime, Memory, Place, PlanError, RowCopy, Shape, Span, Stage, Sweep, Work};
use fdual_scalar::{Expr, Mask, Scalar};

use crate::episodes::Seed;
use crate::settings::{ActionValues, Settings};
use crate::source::SourceShape;

/// The fields of a buffer of rows.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub whole: Place,
    pub observation: Place,
    /// The sampled action, unclipped and in the policy's units.
    pub action: Place,
    /// The fields of an [`Outcome`].
    outcome: Place,
}

/// What came of a row's step. It is all zeros in an end.
#[derive(Clone, Copy)]
struct Outcome {
    reward: Expr,
    is_step: Mask<Expr>,
    terminated: Mask<Expr>,
}

impl Outcome {
    const FIELDS: usize = 3;

    fn load(io: &mut Io, place: Place) -> Self {
        let [reward, is_step, terminated] = io.load_all(place)[..] else { unreachable!("it has three fields") };
        Self { reward, is_step: Mask(is_step), terminated: Mask(terminated) }
    }

    fn store(self, io: &mut Io, place: Place) {
        io.store_all(place, &[self.reward, self.is_step.0, self.terminated.0]);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    observations: usize,
    actions: usize,
    envs: usize,
    /// The rows of each ring.
    capacity: usize,
    pub rings: Rows,
    /// Each ring's newest row, which is an end.
    newest: Place,
    /// How many rows of each ring have been written.
    written: Place,
    /// Whether the newest row must stay an end, since the next step starts elsewhere.
    is_cut: Place,
    /// The row of the step that is being entered.
    entered: Place,
    /// The rollout's steps, and for each the end that it led to, on their way into the rings.
    staged_steps: Rows,
    staged_ends: Rows,
}

/// The samples that have been drawn, each in a lane.
#[derive(Clone, Copy)]
pub(crate) struct Drawn {
    samples: usize,
    pub first: Rows,
    /// Whether the first row is a step. An end has nothing to teach a critic.
    pub is_step: Place,
    /// The discounted sum of the rewards up to `last_observation`, and the discount of that observation's value.
    pub reward: Place,
    pub discount: Place,
    pub last_observation: Place,
}

impl Rows {
    fn of(whole: Place, observations: usize, actions: usize) -> Self {
        let first_outcome = observations + actions;
        Self {
            whole,
            observation: whole.fields(0..observations),
            action: whole.fields(observations..first_outcome),
            outcome: whole.fields(first_outcome..first_outcome + Outcome::FIELDS),
        }
    }
}

impl Buffer {
    /// `size` is the number of rows in all. A ring has at least those of the longest lookahead.
    pub fn new(memory: &mut Memory, size: usize, settings: &Settings, source: &SourceShape) -> Self {
        let Settings { envs, steps, .. } = *settings;
        let observations = source.observations.total();
        let actions = source.action_bounds.len();
        let capacity = size.div_ceil(envs).max(ActionValues::MAX_LOOKAHEAD + 2);
        let mut rows = |name, steps, lifetime| {
            let shape = Shape::row(observations + actions + Outcome::FIELDS).for_lanes(envs).for_steps(steps);
            Rows::of(memory.declare(name, shape, lifetime), observations, actions)
        };
        let rings = rows("buffer.rings", capacity, Lifetime::Saved);
        let staged_steps = rows("buffer.staged_steps", steps + 1, Lifetime::Scratch);
        let staged_ends = rows("buffer.staged_ends", steps, Lifetime::Scratch);
        let mut of_envs = |name, lifetime| memory.declare(name, Shape::ONE.for_lanes(envs), lifetime);
        Self {
            observations,
            actions,
            envs,
            capacity,
            rings,
            newest: of_envs("buffer.newest", Lifetime::Saved),
            written: of_envs("buffer.written", Lifetime::Saved),
            is_cut: of_envs("buffer.is_cut", Lifetime::Saved),
            entered: of_envs("buffer.entered", Lifetime::Scratch),
            staged_steps,
            staged_ends,
        }
    }

    /// Notes, in a rollout, the observations to act on so many steps later.
    pub fn stage_observation(&self, io: &mut Io, observations: &[Expr], later: usize) {
        io.store_all(self.staged_steps.observation.later(later), observations);
    }

    /// Notes a rollout's step.
    pub fn stage_step(&self, io: &mut Io, action: &[Expr], reward: Expr, transition: &Transition) {
        io.store_all(self.staged_steps.action, action);
        Outcome { reward, is_step: true.into(), terminated: transition.terminated }
            .store(io, self.staged_steps.outcome);
        io.store_all(self.staged_ends.observation, &transition.final_observation);
    }

    /// The row that is so many after another, which must be less than a turn of the ring.
    fn after(&self, row: Expr, distance: impl Into<Expr>) -> Expr {
        let distance = distance.into();
        let wrapped = row - self.capacity as f64 + distance;
        wrapped.below(0.0).select(row + distance, wrapped)
    }

    /// The row of a ring that is `distance` rows before `row`. The distance must be less than a turn of the ring.
    fn before(&self, row: Expr, distance: Expr) -> Expr {
        let unwrapped = row - distance;
        unwrapped.below(0.0).select(unwrapped + self.capacity as f64, unwrapped)
    }

    /// Enters the staged steps into the rings. `truncated` has the rollout's flags, and `is_continuing` the host's.
    pub fn enter(
        &self,
        memory: &Memory,
        steps: usize,
        truncated: Place,
        is_continuing: Option<Place>,
    ) -> Result<Vec<Work>, PlanError> {
        let mut work = Vec::new();
        if let Some(is_continuing) = is_continuing {
            let cut_off = Sweep::of(memory, Span::lanes(self.envs), |io, _| {
                let is_broken_off = !Mask(io.load(is_continuing)) & io.load(self.written).above(0.0);
                let is_cut = Mask(io.load(self.is_cut)) | is_broken_off;
                io.store(self.is_cut, is_cut.0);
            })?;
            work.push(cut_off.into());
        }
        let advance = Stage::routine(memory, |io, _| {
            let is_cut = io.load(self.is_cut);
            let entered = self.after(io.load(self.newest), is_cut);
            let written = io.load(self.written).max(1.0) + is_cut + 1.0;
            let truncated = io.load(truncated);
            io.store(self.entered, entered);
            io.store(self.newest, self.after(entered, 1.0));
            io.store(self.written, written.min(self.capacity as f64));
            io.store(self.is_cut, truncated);
        })?;
        let step = RowCopy::new(self.staged_steps.whole, self.rings.whole).writing_step(self.entered);
        let end = RowCopy::new(self.staged_ends.whole, self.rings.whole).writing_step(self.newest);
        let span = Span { lanes: self.envs, steps };
        work.push(Sweep::new(memory, span, vec![advance, step.into(), end.into()])?.into());
        Ok(work)
    }

    /// Declares the buffers of so many samples.
    pub(super) fn declare_drawn(&self, memory: &mut Memory, samples: usize) -> Drawn {
        let mut declare = |name, fields| memory.declare(name, Shape::row(fields).for_lanes(samples), Lifetime::Scratch);
        Drawn {
            samples,
            first: Rows::of(declare("drawn.first", self.rings.whole.field_count()), self.observations, self.actions),
            is_step: declare("drawn.is_step", 1),
            reward: declare("drawn.reward", 1),
            discount: declare("drawn.discount", 1),
            last_observation: declare("drawn.last_observation", self.observations),
        }
    }

    /// A sweep that draws a row for each sample, at an age that [`ActionValues::recency`] shapes, and follows it for up
    /// to `lookahead` steps. It stops early at an end or a termination.
    pub(super) fn draw(
        &self,
        memory: &mut Memory,
        drawn: Drawn,
        ActionValues { lookahead, recency, .. }: ActionValues,
        seed: Seed,
        discount: Place,
    ) -> Result<Keyed<Sweep>, PlanError> {
        let samples = drawn.samples;
        let mut declare = |name: &str, fields| {
            memory.declare(format!("drawn.{name}"), Shape::row(fields).for_lanes(samples), Lifetime::Scratch)
        };
        let [env, relative_age, newest, written, last_row] =
            ["env", "relative_age", "newest", "written", "last_row"].map(|name| declare(name, 1));
        let rows: Vec<Place> = (0..lookahead).map(|_| declare("row", 1)).collect();
        let mut outcomes = vec![drawn.first.outcome];
        outcomes.extend((1..lookahead).map(|_| declare("outcome", Outcome::FIELDS)));
        let fetch = |from, row, to| Stage::from(RowCopy::new(from, to).reading_step(row).reading_lane(env));

        let choose_env = Stage::routine(memory, |io, position| {
            let mut random = seed.random(io, position);
            io.store(env, random.uniform(0.0, self.envs as f64).floor());
            let uniform = random.uniform(0.0, 1.0).max(f64::from(f32::MIN_POSITIVE));
            io.store(relative_age, (uniform.ln() * recency).exp());
        })?;
        let choose_rows = Stage::routine(memory, |io, _| {
            let written = io.load(written);
            let age = (io.load(relative_age) * written).floor().min(written - 1.0);
            let first = self.before(io.load(newest), age);
            rows.iter().enumerate().for_each(|(ahead, &row)| io.store(row, self.after(first, ahead as f64)));
        })?;
        let sum_rewards = Stage::routine(memory, |io, _| {
            let outcomes: Vec<Outcome> = outcomes.iter().map(|&place| Outcome::load(io, place)).collect();
            let ahead = Lookahead::over(&outcomes, io.load(discount));
            let last = self.after(io.load(rows[0]), ahead.steps);
            io.store(drawn.is_step, outcomes[0].is_step.0);
            io.store(drawn.reward, ahead.reward);
            io.store(drawn.discount, ahead.discount);
            io.store(last_row, last);
        })?;

        let of_ring = |from, to| Stage::from(RowCopy::new(from, to).reading_lane(env));
        let mut stages = vec![choose_env, of_ring(self.newest, newest), of_ring(self.written, written), choose_rows];
        stages.push(fetch(self.rings.whole, rows[0], drawn.first.whole));
        stages.extend((1..lookahead).map(|ahead| fetch(self.rings.outcome, rows[ahead], outcomes[ahead])));
        stages.extend([sum_rewards, fetch(self.rings.observation, last_row, drawn.last_observation)]);
        Sweep::new(memory, Span::lanes(samples), stages)
    }
}

/// What the steps from a row on add up to.
struct Lookahead {
    steps: Expr,
    reward: Expr,
    /// The discount of what follows them, which is 0 after a termination.
    discount: Expr,
}

impl Lookahead {
    fn over(outcomes: &[Outcome], discount: Expr) -> Self {
        let mut ahead = Self { steps: 0.0.into(), reward: 0.0.into(), discount: 1.0.into() };
        let mut goes_on = Mask::from(true);
        for outcome in outcomes {
            let counts = goes_on & outcome.is_step;
            let next_discount = outcome.terminated.select(0.0, ahead.discount * discount);
            ahead = Self {
                steps: ahead.steps + counts.0,
                reward: ahead.reward + counts.select(ahead.discount * outcome.reward, 0.0),
                discount: counts.select(next_discount, ahead.discount),
            };
            goes_on = counts & !outcome.terminated;
        }
        ahead
    }
}
