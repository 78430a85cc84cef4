//! How long a piece of work would take on a device, from its counts and the hardware's description. Nothing is timed,
//! so the same work on the same machine always gets the same estimate.
//!
//! docs/devices.md says where each constant comes from.

use fdual_envs::{Episode, Task, TaskShape};
use fdual_runtime::{Device, Network, fit_threads};
use fdual_scalar::lanes::{Engine, LANES};
use fdual_scalar::{Expr, Key, Random, State, try_trace};

use crate::settings::Settings;
use crate::source::Source;

/// Opening a GPU, and building its pipelines from warm caches.
const GPU_START_SECONDS: f64 = 0.5;
/// The launches of an iteration besides those of its minibatches.
const GPU_ITERATION_SECONDS: f64 = 150e-6;
/// The launches of a minibatch, however small it is.
const GPU_MINIBATCH_SECONDS: f64 = 25e-6;
/// Writing to a GPU, launching, and reading the result.
const GPU_ROUND_TRIP_SECONDS: f64 = 120e-6;
/// One lane's operation, while a program's values fit in registers and once they have spilled.
const GPU_OPERATION_SECONDS: f64 = 1.0e-9;
const GPU_SPILLED_OPERATION_SECONDS: f64 = 4.0e-9;
/// The length of a program up to which none of its values spill, and that from which most do.
const UNSPILLED_LENGTH: f64 = 2_000.0;
const SPILLED_LENGTH: f64 = 13_000.0;
/// Compiling all kernels takes this long at least, and so much more for the square of the task's length.
const COMPILE_SECONDS: f64 = 2.5;
const COMPILE_SECONDS_PER_SQUARED_OPERATION: f64 = 1e-7;
/// Kernels are compiled once and cached, so one run is charged this share of that.
const COMPILE_SHARE: f64 = 0.5;

/// A GPU's multiply-adds in a second, for each of its concurrent lanes.
const GPU_MULTIPLY_ADDS_PER_LANE: f64 = 2e12 / 8192.0;

/// What the CPU can do at once.
#[derive(Clone, Copy, Debug)]
struct CpuClass {
    threads: usize,
    /// The operations of a task's program, summed over the lanes of one thread.
    operations_per_second: f64,
    /// The multiply-adds of the networks, on one thread.
    multiply_adds_per_second: f64,
}

impl CpuClass {
    fn new(engine: Engine, threads: usize) -> Self {
        let (operations_per_second, multiply_adds_per_second) = match engine {
            Engine::Avx512 => (1e11, 8e10),
            Engine::Avx2 => (4e10, 4e10),
            Engine::Interpreter => (1e10, 2e10),
        };
        Self { threads, operations_per_second, multiply_adds_per_second }
    }
}

/// The size of one step of a task.
#[derive(Clone, Copy, Debug, Default)]
struct StepSize {
    /// The operations in its program, which a compiler has to go through.
    length: f64,
    /// The operations that it performs, with its loops' rounds.
    operations: f64,
}

impl StepSize {
    /// A faulty task has no size. Building its plan says what is wrong with it.
    fn of(task: &dyn Task, shape: &TaskShape) -> Self {
        let traced = try_trace(|| {
            let mut episode = Episode::from_scalars((0..=shape.state).map(Expr::input).collect());
            let action: Vec<Expr> = (shape.state + 1..).take(shape.action).map(Expr::input).collect();
            let transition = episode.advance(task, &action, &mut Random::new(Key([0.into(), 0.into()])));
            [episode.scalars(), transition.final_observation, vec![transition.reward]].concat()
        });
        let Ok(program) = traced else { return Self::default() };
        Self { length: program.operations() as f64, operations: program.expected_operations() as f64 }
    }
}

/// Environments that take their steps side by side.
#[derive(Clone, Copy, Debug, Default)]
struct Stepping {
    /// The environments of each agent.
    envs: usize,
    /// The steps that each environment takes, one after another.
    steps: f64,
}

/// The counts that decide how long a run, an evaluation or a simulation takes.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    agents: usize,
    step: StepSize,
    rollouts: Stepping,
    evaluations: Stepping,
    /// The parameters of the policy, those of a critic, and how many critics there are.
    actor_size: usize,
    critic_size: usize,
    critics: usize,
    /// The multiply-adds with which the networks look at an iteration's samples before its fit.
    review_multiply_adds: f64,
    iterations: f64,
    /// How many minibatches are fitted in all, and how many samples each has.
    minibatches: f64,
    minibatch_samples: usize,
    /// How often the host waits for the device.
    round_trips: f64,
}

impl Workload {
    /// So many agents train for so many iterations, and are evaluated so many times.
    pub fn training(source: Source, settings: &Settings, agents: usize, iterations: u64, evaluations: u64) -> Self {
        let Ok(shape) = source.shape() else { return Self::default() };
        let evaluations = evaluations.min(iterations.max(1)) as f64;
        let iterations = iterations as f64;
        let actor_size = Network::floats_of(&shape.actor_architecture(settings).widths);
        let critic_size = Network::floats_of(&shape.critic_architecture(settings).widths);
        let review_of_sample = match settings.action_values() {
            Some(values) => actor_size + 2 * values.actions * critic_size,
            None if settings.keep > 1 => actor_size + critic_size,
            None => critic_size,
        };
        let learning = Self {
            agents,
            rollouts: Stepping { envs: settings.envs, steps: iterations * settings.steps as f64 },
            actor_size,
            critic_size,
            critics: settings.action_values().map_or(1, |_| 2),
            review_multiply_adds: settings.samples() as f64 * review_of_sample as f64,
            iterations,
            minibatches: iterations * settings.epochs as f64 * settings.minibatches as f64,
            minibatch_samples: settings.samples().div_ceil(settings.minibatches),
            ..Self::default()
        };
        let Some((task, task_shape)) = source.task().zip(shape.task.as_ref()) else {
            return Self { round_trips: iterations, ..learning };
        };
        let evaluation_steps = evaluations * f64::from(task.max_episode_steps());
        Self {
            step: StepSize::of(task, task_shape),
            evaluations: Stepping { envs: settings.evaluation_episodes, steps: evaluation_steps },
            ..learning
        }
    }

    /// Environments with no networks take so many steps each, and the host waits for them so many times.
    pub fn simulation(task: &dyn Task, envs: usize, steps: u64, round_trips: u64) -> Self {
        Self {
            agents: 1,
            step: TaskShape::of(task).map(|shape| StepSize::of(task, &shape)).unwrap_or_default(),
            rollouts: Stepping { envs, steps: steps as f64 },
            round_trips: round_trips as f64,
            ..Self::default()
        }
    }

    /// The estimated seconds from start to end.
    pub fn seconds_on(&self, device: &Device) -> f64 {
        match device {
            Device::Cpu => self.cpu_seconds(CpuClass::new(Engine::in_use(), rayon::current_num_threads())),
            Device::Gpu(gpu) => self.gpu_seconds(gpu.concurrent_lanes()),
        }
    }

    /// The multiply-adds of all agents' fits, and of the values of their batches.
    fn learning_multiply_adds(&self) -> f64 {
        let fitted_samples = self.minibatches * self.minibatch_samples as f64;
        // A sample meets each weight going forward, going backward, and for the weight's gradient.
        let fits = 3.0 * fitted_samples * (self.actor_size + self.critics * self.critic_size) as f64;
        self.agents as f64 * (fits + self.iterations * self.review_multiply_adds)
    }

    fn cpu_seconds(&self, cpu: CpuClass) -> f64 {
        let env_step =
            self.step.operations / cpu.operations_per_second + self.actor_size as f64 / cpu.multiply_adds_per_second;
        let stepping = |Stepping { envs, steps }| {
            let turns = (self.agents * envs.div_ceil(LANES)).div_ceil(cpu.threads);
            steps * (turns * envs.min(LANES)) as f64 * env_step
        };
        let largest_network = self.actor_size.max(self.critic_size);
        let fit_threads =
            cpu.threads.min(self.agents * fit_threads(1 + self.critics, largest_network, self.minibatch_samples));
        let learning = self.learning_multiply_adds() / (fit_threads.max(1) as f64 * cpu.multiply_adds_per_second);
        stepping(self.rollouts) + stepping(self.evaluations) + learning
    }

    fn gpu_seconds(&self, concurrent_lanes: usize) -> f64 {
        let spilled = ((self.step.length - UNSPILLED_LENGTH) / (SPILLED_LENGTH - UNSPILLED_LENGTH)).clamp(0.0, 1.0);
        let operation = GPU_OPERATION_SECONDS + spilled * (GPU_SPILLED_OPERATION_SECONDS - GPU_OPERATION_SECONDS);
        let env_step = self.step.operations * operation + self.actor_size as f64 * GPU_OPERATION_SECONDS;
        let stepping = |Stepping { envs, steps }| {
            let turns = (self.agents * envs).div_ceil(concurrent_lanes);
            steps * turns as f64 * env_step
        };
        let launching = self.iterations * GPU_ITERATION_SECONDS
            + self.minibatches * GPU_MINIBATCH_SECONDS
            + self.round_trips * GPU_ROUND_TRIP_SECONDS;
        let learning = self.learning_multiply_adds() / (concurrent_lanes as f64 * GPU_MULTIPLY_ADDS_PER_LANE);
        let compiling = COMPILE_SECONDS + COMPILE_SECONDS_PER_SQUARED_OPERATION * self.step.length.powi(2);
        let starting = GPU_START_SECONDS + COMPILE_SHARE * compiling;
        starting + stepping(self.rollouts) + stepping(self.evaluations) + launching + learning
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(task: &str, settings: &Settings, agents: usize, steps: usize) -> Workload {
        let task = fdual_envs::make(task).unwrap();
        Workload::training(Source::Task(task.as_ref()), settings, agents, (steps / settings.batch()) as u64, 5)
    }

    fn gpu_wins(workload: &Workload, threads: usize) -> bool {
        workload.gpu_seconds(8192) < workload.cpu_seconds(CpuClass::new(Engine::Avx512, threads))
    }

    #[test]
    fn a_card_wins_by_many_environments_many_seeds_or_wide_networks_and_not_otherwise() {
        let small = Settings::default();
        for task in ["Pendulum-v1", "Hopper-v5", "Ant-v5", "Humanoid-v5"] {
            assert!(!gpu_wins(&workload(task, &small, 1, 1_000_000), 2), "{task}");
        }
        let many_envs = workload("Hopper-v5", &Settings { envs: 4096, steps: 16, ..small.clone() }, 1, 10_000_000);
        assert!(gpu_wins(&many_envs, 2) && !gpu_wins(&many_envs, 64));
        assert!(gpu_wins(&workload("Hopper-v5", &small, 32, 1_000_000), 2));
        assert!(gpu_wins(&workload("Hopper-v5", &Settings { hidden: vec![512; 2], ..small }, 1, 1_000_000), 2));
    }

    #[test]
    fn threads_that_a_small_batch_cannot_use_do_not_count() {
        let small = workload("Hopper-v5", &Settings::default(), 1, 1_000_000);
        let seconds = |threads| small.cpu_seconds(CpuClass::new(Engine::Avx2, threads));
        assert!(seconds(2) < seconds(1) && seconds(16) == seconds(64));
    }
}
