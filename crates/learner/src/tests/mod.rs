//! Each test runs on the CPU and on the first GPU. They are unit tests because they look into the learner's memory.

mod action_values;
mod bfloat;
mod check;
mod gradients;
mod networks;
mod pitfalls;
mod precision;
mod reproducibility;
mod stages;
mod tasks;
mod variants;
mod window;

use fdual_envs::{BoxSpace, Outcome, Task};
use fdual_model::{Activation, Nonlinearity, TensorFile};
use fdual_runtime::Place;
use fdual_scalar::{Expr, Random};

use crate::check::largest_difference;
use crate::{Device, Gpu, Learner, Metrics, Precision, Settings};

/// A missing GPU fails under CI, and elsewhere is reported past the test harness's capture.
fn gpu() -> Option<Device> {
    static FIRST: std::sync::OnceLock<Option<Gpu>> = std::sync::OnceLock::new();
    let find = || {
        let first = Gpu::all().into_iter().next();
        if first.is_none() {
            assert!(std::env::var_os("CI").is_none(), "CI must have a GPU or a software adapter");
            std::io::Write::write_all(&mut std::io::stderr(), b"no GPU adapter: the GPU tests are skipped\n").unwrap();
        }
        first
    };
    FIRST.get_or_init(find).clone().map(Device::Gpu)
}

fn devices() -> impl Iterator<Item = Device> {
    [Device::Cpu].into_iter().chain(gpu())
}

fn small() -> Settings {
    Settings {
        envs: 8,
        steps: 8,
        epochs: 2,
        minibatches: 2,
        hidden: vec![16],
        evaluation_episodes: 4,
        precision: Precision::Float32,
        ..Settings::default()
    }
}

/// Each activation, with and without normalised layers.
fn nonlinearities() -> Vec<Nonlinearity> {
    let both = |activation| [false, true].map(|normalise| Nonlinearity { activation, normalise });
    Activation::ALL.map(both).concat()
}

/// A task that observes its whole state.
struct Toy {
    bounds: Vec<[f64; 2]>,
    limit: u32,
    reset: fn(&mut Random) -> Vec<Expr>,
    step: fn(&[Expr], &[Expr], &mut Random) -> Outcome,
}

impl Toy {
    /// Stays at zero and earns nothing.
    fn still() -> Self {
        Self {
            bounds: vec![[-1.0, 1.0]],
            limit: 10,
            reset: |_| vec![0.0.into()],
            step: |state, _, _| going_on(state, 0.0),
        }
    }
}

fn going_on(state: &[Expr], reward: impl Into<Expr>) -> Outcome {
    Outcome { state: state.to_vec(), reward: reward.into(), terminated: false.into() }
}

impl Task for Toy {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.state_size())
    }
    fn action_space(&self) -> BoxSpace {
        BoxSpace::new(self.bounds.clone())
    }
    fn max_episode_steps(&self) -> u32 {
        self.limit
    }
    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        (self.reset)(random)
    }
    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }
    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome {
        (self.step)(state, action, random)
    }
}

impl Learner {
    fn single(task: &dyn Task, settings: &Settings, device: &Device) -> Self {
        Self::new(task, settings, &[1], device).unwrap()
    }

    /// All of the first agent's values at a place.
    fn peek(&mut self, place: Place) -> Vec<f32> {
        self.executor.read(&[place]).wait().unwrap()[0].values(place)
    }

    /// A place's fields for each sample of the batch.
    fn samples(&mut self, place: Place) -> Vec<f32> {
        self.peek(place)[..self.settings.samples() * place.field_count()].to_vec()
    }

    /// Changes the first agent's buffer.
    fn edit(&mut self, place: Place, change: impl FnOnce(&mut [f32])) {
        let mut values = self.peek(place);
        change(&mut values);
        self.executor.write(0, place, &values);
    }

    /// The gradient of each network's loss on the whole batch. From zero, Adam's first moment becomes a tenth of it.
    fn gradients(&mut self) -> Vec<Vec<f32>> {
        let moments: Vec<Place> = self.plan.objectives.iter().map(|objective| objective.first_moments).collect();
        moments.iter().copied().for_each(|place| self.edit(place, |values| values.fill(0.0)));
        self.fit(0.0);
        moments.into_iter().map(|place| self.peek(place).iter().map(|moment| moment * 10.0).collect()).collect()
    }

    fn latest(&mut self) -> Metrics {
        self.metrics().wait().unwrap().swap_remove(0)
    }

    fn snapshot(&mut self) -> TensorFile {
        self.snapshots().unwrap().swap_remove(0)
    }

    /// The weights and the normaliser of each agent.
    fn models(&mut self) -> Vec<Vec<f32>> {
        let networks = [self.layout.actor.parameters, self.layout.critic.parameters];
        let places = [&networks[..], &self.layout.normaliser.saved()].concat();
        let agents = self.executor.read(&places).wait().unwrap();
        agents.iter().map(|contents| places.iter().flat_map(|&place| contents.values(place)).collect()).collect()
    }
}

/// Each difference is within `tolerance` of the largest expected value.
#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let scale = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
    println!("{what}: differs by {:.1e} of the largest value", worst / scale);
    assert!(worst <= tolerance * scale, "{what}: differs by {worst} where the largest value is {scale}");
}

/// Each tensor has changed from `start` as expected, to within `tolerance` of that change.
#[track_caller]
fn assert_changed_alike(start: &TensorFile, expected: &TensorFile, found: &TensorFile, tolerance: f64, what: &str) {
    let difference = largest_difference(start, expected, found);
    println!("{what}: {difference:?}");
    assert!(difference.share_of_change <= tolerance, "{what}: {difference:?}");
}
