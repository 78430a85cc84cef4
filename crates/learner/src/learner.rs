//! The training of one or more agents, an iteration at a time.

use fdual_envs::{Task, ValueNames};
use fdual_model::{GaussianPolicy, USUAL_FLOOR, ValueNetwork};
use fdual_scalar::tensor::to_vec;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::adam;
use crate::device::Device;
use crate::error::LearnerError;
use crate::evaluation::Evaluation;
use crate::memory::Allocator;
use crate::metrics::Metrics;
use crate::plan::{Layout, Plan, Report, Source, Stream, seed_words};
use crate::recording::Recording;
use crate::settings::{Settings, within};
use crate::work::{Backend, Minibatch, Readback};

/// One environment in so many keeps a whole first time limit. These give a fair mean return before the others can.
const UNSTAGGERED_EVERY: usize = 8;
/// A GPU's grid has at most this many rows.
const MAX_AGENTS: usize = 65_535;

/// Independent agents that share their launches. Each learns exactly as it would alone.
///
/// On a GPU, calls only queue work; those that return a `Result` wait for it.
pub struct Learner {
    pub(crate) settings: Settings,
    pub(crate) layout: Layout,
    pub(crate) plan: Plan,
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) action_bounds: Vec<[f64; 2]>,
    /// Only a task has these.
    value_names: Option<ValueNames>,
    pub(crate) agent_count: usize,
    pub(crate) iterations: u64,
}

/// Metrics on their way from the device. Queue the next iteration before waiting for them, and it never stands idle.
pub struct PendingMetrics {
    readback: Readback,
    settings: Settings,
}

impl PendingMetrics {
    /// One for each agent. It fails if any agent's update is not finite.
    pub fn wait(self) -> Result<Vec<Metrics>, LearnerError> {
        self.wait_for_each()?.into_iter().collect()
    }

    /// As [`PendingMetrics::wait`], but an agent whose update is not finite fails alone.
    pub fn wait_for_each(self) -> Result<Vec<Result<Metrics, LearnerError>>, LearnerError> {
        Ok((self.readback)()?.iter().map(|values| Report::decode(values, &self.settings)).collect())
    }
}

impl Learner {
    pub fn new(task: &dyn Task, settings: &Settings, seeds: &[u64], device: &Device) -> Result<Self, LearnerError> {
        let agents: Vec<_> = seeds.iter().map(|&seed| (settings.clone(), seed)).collect();
        Self::with_agents(Source::Task(task), &agents, device)
    }

    /// Each agent has its settings and its seed. See [`Settings::shares_launches_with`] for how these may differ.
    pub fn with_agents(source: Source, agents: &[(Settings, u64)], device: &Device) -> Result<Self, LearnerError> {
        within("the number of agents", agents.len(), 1, MAX_AGENTS)?;
        let (settings, action_bounds) = (&agents[0].0, source.action_space().bounds);
        settings.check()?;
        if !agents.iter().all(|(other, _)| settings.shares_launches_with(other)) {
            return Err(LearnerError::Unlike);
        } else if let Source::Task(task) = source {
            within("the time limit", task.max_episode_steps() as usize, 1, Settings::MAX_COUNT)?;
        }
        within("the size of an observation", source.observations(), 1, Settings::MAX_WIDTH)?;
        within("the size of an action", action_bounds.len(), 1, Settings::MAX_WIDTH)?;
        let mut memory = Allocator::default();
        let layout = Layout::new(&mut memory, source, settings);
        let plan = Plan::new(source, settings, &layout);
        let backend = device.backend(memory, agents.len(), Some(&plan.fit))?;
        let mut learner = Self {
            settings: settings.clone(),
            layout,
            plan,
            backend,
            action_bounds,
            value_names: if let Source::Task(task) = source { Some(ValueNames::of(task)) } else { None },
            agent_count: agents.len(),
            iterations: 0,
        };
        let is_robot = matches!(source, Source::Task(task) if task.positions().is_some());
        for (agent, (settings, seed)) in agents.iter().enumerate() {
            learner.initialise(agent, settings, *seed, is_robot);
        }
        if let Some(start) = &learner.plan.start_episodes {
            learner.backend.sweep(start, Stream::FIRST_EPISODES.arguments());
        }
        Ok(learner)
    }

    fn initialise(&mut self, agent: usize, settings: &Settings, seed: u64, is_robot: bool) {
        let (layout, host) = (&self.layout, burn::tensor::Device::flex());
        let (inputs, rng) = (layout.observations, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let policy =
            GaussianPolicy::new(inputs, &settings.hidden, layout.actions, settings.initial_log_std, rng, &host);
        let value = ValueNetwork::new(inputs, &settings.hidden, rng, &host);
        let unstaggered = (0..settings.envs).map(|env| f32::from(env % UNSTAGGERED_EVERY == 0)).collect();
        for (offset, values) in [
            (layout.seed.offset, seed_words(seed).to_vec()),
            (layout.scalars.discount.offset, settings.scalars().to_vec()),
            (layout.actor.offset, layout.actor.pack(&policy.mean.to_layers(), &to_vec(policy.log_std.val()))),
            (layout.critic.offset, layout.critic.pack(&value.network.to_layers(), &[])),
            (layout.normaliser.variance.offset, vec![1.0; inputs + 1]),
            (layout.normaliser.floor.offset, vec![USUAL_FLOOR as f32; inputs + 1]),
            (layout.normaliser.may_be_tiny.offset, [vec![f32::from(!is_robot); inputs], vec![1.0]].concat()),
            (layout.tally.unstaggered.offset, unstaggered),
        ] {
            self.backend.write(agent, offset, &values);
        }
    }

    /// Gives an agent the batch of its next iteration, where the source is [`Source::Recordings`].
    ///
    /// # Panics
    /// If the recording has another shape than that batch.
    pub fn set_recording(&mut self, agent: usize, recording: &Recording) {
        let place = self.layout.recording;
        assert!(self.plan.evaluation.is_none(), "a task makes its own batches");
        assert_eq!(recording.rows().len(), (self.settings.batch() + self.settings.envs) * place.lane_stride);
        self.backend.write(agent, place.offset, recording.rows());
    }

    /// Collects a batch and fits both networks to it.
    pub fn iterate(&mut self, learning_rate: f64) {
        self.collect();
        self.estimate_advantages();
        self.solve_dual();
        self.fit(learning_rate);
        self.iterations += 1;
    }

    pub(crate) fn collect(&mut self) {
        self.backend.sweep(&self.plan.begin_rollout, [0; 3]);
        self.backend.sweep(&self.plan.rollout, Stream(self.iterations).arguments());
        self.backend.fold(&self.plan.update_normaliser);
    }

    pub(crate) fn estimate_advantages(&mut self) {
        self.backend.sweep(&self.plan.values, [0; 3]);
        self.plan.gain.iter().for_each(|fold| self.backend.fold(fold));
        self.backend.sweep(&self.plan.advantages, [0; 3]);
    }

    pub(crate) fn solve_dual(&mut self) {
        self.plan.solve.iter().for_each(|fold| self.backend.fold(fold));
        self.backend.sweep(&self.plan.weigh, [0; 3]);
    }

    /// The last part of [`Learner::iterate`] alone: fits both networks to the latest batch.
    pub fn fit(&mut self, learning_rate: f64) {
        let (samples, parts) = (self.settings.batch(), self.settings.minibatches);
        let mut updates = self.iterations * (self.settings.epochs * parts) as u64;
        let mut keys = Xoshiro256PlusPlus::seed_from_u64(self.iterations);
        let mut minibatches = Vec::new();
        for _ in 0..self.settings.epochs {
            let shuffle_key = keys.next_u32();
            for part in 0..parts {
                updates += 1;
                let positions = part * samples / parts..(part + 1) * samples / parts;
                minibatches.push(Minibatch {
                    positions,
                    shuffle_key,
                    schedule: adam::schedule(learning_rate, updates),
                });
            }
        }
        self.backend.fit(&self.plan.fit, &minibatches);
    }

    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// The environment steps that each agent has taken.
    pub fn steps(&self) -> u64 {
        self.iterations * self.settings.batch() as u64
    }

    /// Of the latest iteration.
    pub fn metrics(&mut self) -> PendingMetrics {
        self.plan.report.folds.iter().for_each(|fold| self.backend.fold(fold));
        let start = self.layout.report.offset;
        PendingMetrics { readback: self.backend.read(start..start + Report::SIZE), settings: self.settings.clone() }
    }

    /// Plays each agent's mean action from starts that are the same at every call. Training is not disturbed.
    ///
    /// # Panics
    /// If the source is not a task.
    pub fn evaluate(&mut self) -> Result<Vec<Evaluation>, LearnerError> {
        let (plan, names) = self.plan.evaluation.as_ref().zip(self.value_names).expect("only a task can be played");
        self.backend.sweep(&plan.start, Stream::EVALUATION_STARTS.arguments());
        let [low, high, _] = Stream::EVALUATION_STEPS.arguments();
        for played in (0..plan.time_limit).step_by(plan.leg.steps) {
            self.backend.sweep(&plan.leg, [low, high, played as u32]);
            if let Some(ended) = self.layout.evaluation.score.read(self.backend.as_mut(), plan.leg.lanes, names)? {
                return Ok(ended);
            }
        }
        Err(LearnerError::Gpu("an episode ran past its time limit".into()))
    }

    /// A value that blew up in an agent's latest rollout of a task, in words, if any did.
    pub fn blown_value(&mut self, agent: usize) -> Result<Option<String>, LearnerError> {
        let first = self.layout.endings.blown_value.offset;
        let numbers = self.backend.read(first..first + self.settings.envs)()?.swap_remove(agent);
        Ok(self.value_names.and_then(|names| numbers.into_iter().find_map(|number| names.name(number as usize))))
    }
}
