//! The training of one or more agents, an iteration at a time.

use std::sync::Arc;

use fdual_envs::Task;
use fdual_model::{GaussianPolicy, USUAL_FLOOR, ValueNetwork};
use fdual_runtime::{AdamSchedule, Device, Executor, Memory, Minibatch, Reading};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::episodes::Stream;
use crate::error::{LearnerError, within};
use crate::evaluation::Evaluation;
use crate::metrics::{Metrics, is_unstaggered};
use crate::plan::{Feed, Layout, Plan, Report, Shaping};
use crate::recording::Recording;
use crate::settings::Settings;
use crate::source::Source;
use crate::threads::Threads;

/// A GPU's grid has at most this many rows.
const MAX_AGENTS: usize = 65_535;
/// The steps over which the learning rate rises, where there is a buffer.
const WARM_UP_STEPS: f64 = 5000.0;

/// Independent agents that share their launches. Each learns exactly as it would alone.
///
/// On a GPU, calls only queue work; those that return a `Result` wait for it.
pub struct Learner {
    pub(crate) settings: Settings,
    pub(crate) layout: Layout,
    pub(crate) plan: Plan,
    pub(crate) executor: Executor,
    pub(crate) iterations: u64,
    /// A learner on a GPU has none.
    threads: Option<Arc<Threads>>,
}

/// Metrics on their way from the device. Queue the next iteration before waiting for them, and it never stands idle.
pub struct PendingMetrics {
    reading: Reading,
    report: Arc<Report>,
}

impl PendingMetrics {
    /// Each agent's metrics. It fails if any agent's update is not finite.
    pub fn wait(self) -> Result<Vec<Metrics>, LearnerError> {
        self.wait_for_each()?.into_iter().collect()
    }

    /// Each agent's metrics, or its own error if its update is not finite.
    pub fn wait_for_each(self) -> Result<Vec<Result<Metrics, LearnerError>>, LearnerError> {
        Ok(self.reading.wait()?.iter().map(|contents| self.report.decode(contents)).collect())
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
        let (settings, _) = &agents[0];
        settings.check()?;
        if !agents.iter().all(|(other, _)| settings.shares_launches_with(other)) {
            return Err(LearnerError::Unlike);
        } else if let Source::Task(task) = source {
            within("the time limit", task.max_episode_steps() as usize, 1, Settings::MAX_COUNT)?;
        }
        let shape = source.shape()?;
        within("the size of an observation", shape.observations.policy, 1, Settings::MAX_WIDTH)?;
        within("the size of the critic's observation", shape.observations.of_critic().len(), 1, Settings::MAX_WIDTH)?;
        within("the size of an action", shape.action_bounds.len(), 1, Settings::MAX_WIDTH)?;

        let mut memory = Memory::default();
        let shaping = Shaping::new(settings, shape.task.as_ref().map_or(&[], |task| &task.terms))?;
        let layout = Layout::new(&mut memory, shape, settings, shaping);
        let (plan, fit) = Plan::new(&mut memory, source, settings, &layout, device)?;
        let on_cpu = || Arc::new(Threads::for_agents(agents.len(), settings.envs, &fit));
        let threads = matches!(device, Device::Cpu).then(on_cpu);
        let executor = Executor::new(device, memory, agents.len(), Some(fit))?;
        let mut learner = Self { settings: settings.clone(), layout, plan, executor, iterations: 0, threads };
        for (agent, (settings, seed)) in agents.iter().enumerate() {
            learner.initialise(agent, settings, *seed);
        }
        if let Some(start) = &learner.plan.start_episodes {
            learner.executor.sweep(start, Stream::FIRST_EPISODES.arguments());
        }
        Ok(learner)
    }

    fn initialise(&mut self, agent: usize, settings: &Settings, seed: u64) {
        let Self { layout, executor, plan, .. } = self;
        layout.seed.write(executor, agent, seed);
        layout.scalars.write(executor, agent, settings);

        let host = Device::Cpu.for_tensors();
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let policy =
            GaussianPolicy::of(&layout.source.actor_architecture(settings), settings.initial_log_std, rng, &host);
        executor.write(agent, layout.actor.parameters, &policy.to_parameters());
        let architecture = layout.source.critic_architecture(settings);
        let mut new_critic = || ValueNetwork::of(&architecture, rng, &host).network.to_parameters();
        if let Some(places) = &plan.action_values {
            for (critic, slow) in places.critics.iter().zip(&places.slow_copies) {
                let parameters = new_critic();
                executor.write(agent, critic.parameters, &parameters);
                executor.write(agent, slow.parameters, &parameters);
            }
        } else {
            executor.write(agent, layout.critic.parameters, &new_critic());
        }

        let normaliser = &layout.normaliser;
        // A robot's observations are in SI units, so one that is tiny is rounding and not a signal.
        let is_robot = layout.source.task.as_ref().is_some_and(|task| task.positions.is_some());
        let mut may_be_tiny = vec![f32::from(!is_robot); normaliser.quantities];
        may_be_tiny[normaliser.returns()] = 1.0;
        executor.write(agent, normaliser.may_be_tiny, &may_be_tiny);
        executor.write(agent, normaliser.variance, &vec![1.0; normaliser.quantities]);
        executor.write(agent, normaliser.floor, &vec![USUAL_FLOOR as f32; normaliser.quantities]);

        let unstaggered: Vec<f32> = (0..settings.envs).map(|env| is_unstaggered(env).into()).collect();
        executor.write(agent, layout.accounts.unstaggered, &unstaggered);
        if let Some(adaptation) = layout.rate_adaptation {
            executor.write(agent, adaptation, &[1.0]);
        }
    }

    /// Gives an agent the batch of its next iteration.
    ///
    /// # Panics
    /// If the source is not [`Source::Recordings`], or the recording has another shape than that batch.
    pub fn set_recording(&mut self, agent: usize, recording: &Recording) {
        let Feed::Recorded(places) = self.layout.feed else { panic!("a task makes its own batches") };
        self.executor.write(agent, places.rows, recording.rows());
    }

    /// Collects a batch, and fits the actor and the critics.
    pub fn iterate(&mut self, learning_rate: f64) {
        match self.threads.clone() {
            Some(threads) => threads.run(|| self.iterate_on_this_thread(learning_rate)),
            None => self.iterate_on_this_thread(learning_rate),
        }
    }

    fn iterate_on_this_thread(&mut self, learning_rate: f64) {
        self.collect();
        self.estimate_advantages();
        self.weigh();
        self.fit(learning_rate * self.warmth());
        self.executor.run(&self.plan.learning.after_fit);
        self.iterations += 1;
    }

    /// The share of its learning rate that the iteration uses. A buffer's first steps are drawn very often, so the
    /// rate rises only as it fills.
    fn warmth(&self) -> f64 {
        let steps = self.steps() as f64 + self.settings.batch() as f64;
        if self.layout.buffer.is_some() { (steps / WARM_UP_STEPS).min(1.0) } else { 1.0 }
    }

    pub(crate) fn collect(&mut self) {
        self.executor.run(&self.plan.learning.before_rollout);
        self.executor.run(&self.plan.before_rollout);
        self.executor.sweep(&self.plan.rollout, Stream(self.iterations).arguments());
        self.executor.run(&self.plan.after_rollout);
        self.executor.run(&self.plan.learning.after_rollout);
        if self.iterations == 0 {
            self.executor.run(&self.plan.learning.after_first_rollout);
        }
    }

    pub(crate) fn estimate_advantages(&mut self) {
        for (number, draw) in self.plan.learning.draws.iter().enumerate() {
            self.executor.sweep(draw, Stream(self.iterations).arguments_of_draw(number));
        }
        self.executor.run(&self.plan.learning.estimate_advantages);
    }

    /// Gives each sample its coefficient and its target. For the f-dual, this solves the dual.
    pub(crate) fn weigh(&mut self) {
        self.executor.run(&self.plan.learning.weigh);
    }

    /// The last part of [`Learner::iterate`] alone: fits the networks to the latest samples.
    pub fn fit(&mut self, learning_rate: f64) {
        let Settings { epochs, minibatches: parts, .. } = self.settings;
        let samples = self.settings.samples();
        let mut updates = self.iterations * (epochs * parts) as u64;
        let mut keys = Xoshiro256PlusPlus::seed_from_u64(self.iterations);
        let mut minibatches = Vec::new();
        for epoch in 1..=epochs {
            let shuffle_key = keys.next_u32();
            for part in 0..parts {
                updates += 1;
                minibatches.push(Minibatch {
                    positions: part * samples / parts..(part + 1) * samples / parts,
                    shuffle_key,
                    schedule: AdamSchedule::new(learning_rate, updates),
                    argument: (epoch == epochs).into(),
                });
            }
        }
        self.executor.run(&self.plan.before_fit);
        self.executor.fit(&minibatches);
    }

    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// The environment steps that each agent has taken.
    pub fn steps(&self) -> u64 {
        self.iterations * self.settings.batch() as u64
    }

    /// The metrics of the latest iteration.
    pub fn metrics(&mut self) -> PendingMetrics {
        let report = Arc::clone(&self.plan.report);
        self.executor.run(&report.work);
        PendingMetrics { reading: self.executor.read(&report.buffers), report }
    }

    /// Plays each agent's mean action from starts that are the same at every call. Training is not disturbed.
    ///
    /// # Panics
    /// If the source is not a task.
    pub fn evaluate(&mut self) -> Result<Vec<Evaluation>, LearnerError> {
        self.plan.evaluation.as_ref().expect("only a task can be played").play(&mut self.executor)
    }

    /// A value that blew up in an agent's latest rollout of a task, in words, if any did.
    pub fn blown_value(&mut self, agent: usize) -> Result<Option<String>, LearnerError> {
        let Some(task) = &self.layout.source.task else { return Ok(None) };
        let place = self.layout.accounts.blown_value;
        let numbers = self.executor.read(&[place]).wait()?[agent].values(place);
        Ok(numbers.into_iter().find_map(|number| task.value_name(number as usize)))
    }
}
