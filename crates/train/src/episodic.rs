//! Episodic REPS over open-loop plans, from the one start that the seed draws.

use std::path::Path;

use fdual_envs::{Task, VectorEnv};
use fdual_exact::EpisodicReps;
use fdual_learner::{Device, EpisodeMeans, Evaluation, PlayedEpisode, Population};
use fdual_model::{TensorFile, bounded_action};
use fdual_objectives::DualProblem;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::config::{Config, ConfigError};
use crate::error::{TrainError, scored};
use crate::logger::Point;
use crate::method::{ForEach, Learnt, Method, PendingPoints};

/// An action for each step, in the task's units.
pub(crate) struct OpenLoopPlan {
    pub actions: Vec<Vec<f32>>,
}

impl OpenLoopPlan {
    pub const FORMAT: &'static str = "plan 1";

    pub fn load(path: &Path) -> Result<Self, TrainError> {
        Ok(TensorFile::load(path, &[Self::FORMAT], |file| match file.shape("actions") {
            Some(shape @ &[steps, width]) if steps * width > 0 => {
                Ok(Self { actions: file.get("actions", shape)?.chunks(width).map(Vec::from).collect() })
            }
            _ => Err("it has no table of `actions`".into()),
        })?)
    }

    pub fn to_tensors(&self) -> TensorFile {
        let mut file = TensorFile::default();
        file.insert("actions", vec![self.actions.len(), self.actions[0].len()], self.actions.concat());
        file
    }

    /// Plays the plan for one episode.
    pub fn evaluate(&self, env: &mut VectorEnv, seed: u64) -> Result<Evaluation, TrainError> {
        env.reset(Some(seed));
        let mut episode = PlayedEpisode::default();
        for action in &self.actions {
            let step = env.step(action)?;
            episode.earned += f64::from(step.rewards[0]);
            episode.length += 1;
            episode.blown_value = step.diverged[0].then(|| "the plan's state, observation or reward".into());
            if step.terminated[0] || step.truncated[0] {
                break;
            }
        }
        Ok(Evaluation::new(&[episode]))
    }
}

pub(crate) struct Episodic {
    problem: DualProblem,
    /// The search over `[knots][actions]`, with ±1 for the bounds.
    search: EpisodicReps,
    population: Population,
    env: VectorEnv,
    size: usize,
    steps: usize,
    seed: u64,
    iterations: u64,
    /// How many episodes have blown up since the start.
    diverged: u64,
    latest: Point,
}

fn singles(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

impl Episodic {
    pub fn new(task: &dyn Task, config: &Config, device: &Device) -> Result<Self, TrainError> {
        let problem = config.dual_problem()?;
        let size = config.rollout.envs.into();
        let seed = config.seed;
        let knots = usize::from(config.plan.knots);
        let most = EpisodicReps::MAX_PARAMETERS / task.action_space().size().max(1);
        if knots > most {
            let reason = format!("must be from 2 to {most} for this task, but is {knots}");
            return Err(ConfigError::Value { key: "plan.knots".into(), reason }.into());
        }
        let mut env = VectorEnv::try_new(task, 1)?;
        env.reset(Some(seed));
        Ok(Self {
            problem,
            search: EpisodicReps::new(
                problem,
                &vec![0.0; knots * env.action_space().size()],
                config.model.log_std.exp(),
            )?,
            population: Population::new(task, &env.whole_states(), size, seed, device)?,
            env,
            size,
            steps: task.max_episode_steps() as usize,
            seed,
            iterations: 0,
            diverged: 0,
            latest: Point::default(),
        })
    }

    /// The knots are evenly spaced from the first step to the last, and joined by lines.
    fn action(&self, knots: &[f64], step: usize) -> impl Iterator<Item = f64> {
        let width = self.env.action_space().size();
        let last = knots.len() / width - 1;
        let position = (step * last) as f64 / (self.steps - 1).max(1) as f64;
        let knot = (position as usize).min(last - 1);
        let before = &knots[knot * width..][..width];
        let after = &knots[(knot + 1) * width..];
        before.iter().zip(after).map(move |(before, after)| before + (after - before) * (position - knot as f64))
    }

    fn snapshot(&self) -> TensorFile {
        let mut file = TensorFile::default();
        let size = self.search.mean().len();
        file.insert("search.mean", vec![size], singles(self.search.mean()));
        file.insert("search.factor", vec![size, size], singles(self.search.factor()));
        file.insert("diverged", vec![1], vec![self.diverged as f32]);
        file
    }

    fn plan(&self) -> OpenLoopPlan {
        let bounded = |(action, &bounds)| bounded_action::<f64>(action, bounds) as f32;
        let action =
            |step| self.action(self.search.mean(), step).zip(&self.env.action_space().bounds).map(bounded).collect();
        OpenLoopPlan { actions: (0..self.steps).map(action).collect() }
    }
}

impl Method for Episodic {
    fn iterate(&mut self, _: f64) -> Result<(), TrainError> {
        let stream = self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ self.iterations;
        let samples = self.search.ask(self.size, &mut Xoshiro256PlusPlus::seed_from_u64(stream));
        let mut actions = Vec::new();
        for step in 0..self.steps {
            samples.iter().for_each(|knots| actions.extend(self.action(knots, step).map(|action| action as f32)));
        }
        let played = self.population.play(&actions, self.iterations)?;
        // Every episode of a generation has a part in its update, so each generation is judged alone.
        let played = scored(played)?;
        self.diverged += played.blow_ups.blown;
        let solution =
            self.search.tell(&samples, &played.returns.iter().map(|&value| value.into()).collect::<Vec<_>>())?;
        let total = |term: &dyn Fn(f64) -> f64| solution.weights.iter().map(|&weight| term(weight)).sum::<f64>();
        let scalars = [
            ("rollout/diverged", self.diverged as f64),
            ("train/std", self.search.deviation()),
            ("dual/temperature", solution.dual.temperature),
            ("dual/baseline", solution.dual.baseline),
            ("dual/divergence", total(&|weight| self.problem.divergence.generator(weight)) / self.size as f64),
            ("dual/effective_sample_size", (self.size as f64).powi(2) / total(&|weight| weight * weight)),
        ];
        let scalars = scalars.map(|(tag, value)| (tag.into(), value)).into();
        let episode =
            Some(EpisodeMeans { earned: played.mean_return(), length: played.mean_length(), terms: Vec::new() });
        self.latest = Point { episode, diverged: self.diverged, scalars, ..Point::default() };
        // Going on from what a checkpoint would hold makes a resume exact.
        self.restore(0, &self.snapshot(), self.iterations + 1)
            .map_err(|_| fdual_learner::LearnerError::NotFinite("the search".into()).into())
    }

    fn iterations(&self) -> u64 {
        self.iterations
    }

    fn points(&mut self, _: Vec<f64>) -> PendingPoints {
        let point = std::mem::take(&mut self.latest);
        Box::new(|| Ok(vec![Ok(point)]))
    }

    fn evaluate(&mut self) -> Result<Vec<Evaluation>, TrainError> {
        Ok(vec![self.plan().evaluate(&mut self.env, self.seed)?])
    }

    fn learnt(&mut self) -> Result<Vec<Learnt>, TrainError> {
        Ok(vec![Learnt::Plan(self.plan())])
    }

    fn snapshots(&mut self) -> ForEach<TensorFile> {
        Ok(vec![Ok(self.snapshot())])
    }

    fn blown_value(&mut self, _: usize) -> Result<Option<String>, TrainError> {
        Ok(None)
    }

    fn restore(&mut self, _: usize, snapshot: &TensorFile, iterations: u64) -> Result<(), String> {
        let doubles = |name, shape: &[usize]| {
            snapshot.get(name, shape).map(|values| values.iter().map(|&value| f64::from(value)).collect::<Vec<_>>())
        };
        let size = self.search.mean().len();
        let mean = doubles("search.mean", &[size])?;
        let factor = doubles("search.factor", &[size, size])?;
        self.search = EpisodicReps::with_factor(self.problem, &mean, &factor).map_err(|error| error.to_string())?;
        self.iterations = iterations;
        self.diverged = snapshot.get("diverged", &[1]).map_or(0, |count| count[0] as u64);
        Ok(())
    }
}
