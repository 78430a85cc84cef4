//! Single stages on each device, against the host's own computation or an outside oracle.

#[path = "../../../../envs/tests/oracle/mod.rs"]
mod oracle;

use burn::tensor::{Tensor, TensorData};
use fdual_model::{Normaliser, RewardNormaliser};
use fdual_objectives::{Constraint, Divergence, DualProblem, Step, tensor};
use fdual_runtime::{Executor, Lifetime, Memory, RuntimeError, Shape, Span, Sweep};
use fdual_scalar::tensor::to_vec;
use fdual_scalar::{Key, Random, Scalar};

use super::{Toy, assert_close, devices, going_on, gpu, small};
use crate::{Algorithm, Device, Learner, LearnerError, Settings};

#[test]
fn single_steps_on_the_gpu_match_gymnasium() {
    const LANES: usize = 1000;
    let Some(device) = gpu() else { return };
    for name in oracle::tasks() {
        let task = fdual_envs::make(name).unwrap();
        let mut memory = Memory::default();
        let mut rows = |name, width, lifetime| memory.declare(name, Shape::row(width).for_lanes(LANES), lifetime);
        let states = rows("states", task.settable_size(), Lifetime::Given);
        let actions = rows("actions", task.action_space().size(), Lifetime::Given);
        let results = rows("results", task.observation_space().size() + 2, Lifetime::Reported);
        let sweep = Sweep::of(&memory, Span::lanes(LANES), |io, position| {
            let mut random = Random::new(Key([position.lane; 2]));
            let state = task.set_state(&task.reset(&mut random), &io.load_all(states));
            let outcome = task.step(&state, &io.load_all(actions), &mut random);
            io.store_all(results, &[task.observe(&outcome.state), vec![outcome.reward, outcome.terminated.0]].concat());
        });
        let sweep = sweep.unwrap();
        let mut executor = Executor::new(&device, memory, 1, None).unwrap();
        let mismatches = oracle::mismatches(name, task.as_ref(), |state_rows, action_rows| {
            for (place, given) in [(states, state_rows), (actions, action_rows)] {
                let mut all_lanes = given.to_vec();
                all_lanes.resize(LANES * place.field_count(), 0.0);
                executor.write(0, place, &all_lanes);
            }
            executor.sweep(&sweep, [0; 3]);
            let rows = executor.read(&[results]).wait().unwrap()[0].values(results);
            let count = state_rows.len() / states.field_count();
            rows.chunks(results.field_count()).take(count).map(<[f32]>::to_vec).collect()
        });
        assert_eq!(mismatches, [""; 0]);
    }
}

#[test]
fn the_dual_on_the_device_matches_the_host_for_awkward_advantages() {
    let ordinary: Vec<f32> = (0..1000).map(|i| (i as f32).sin() + (i as f32 * 0.37).cos().powi(3)).collect();
    let with_first = |first| [&[first], &ordinary[1..]].concat();
    let scaled = |scale: f32| ordinary.iter().map(|advantage| advantage * scale).collect();
    let cases = [ordinary.clone(), scaled(1e-8), scaled(1e8), vec![0.1; 1000], with_first(1e12), with_first(-1e12)];
    for (device, alpha) in devices().flat_map(|device| [2.0, 1.0, 0.0].map(|alpha| (device.clone(), alpha))) {
        let problem =
            DualProblem { divergence: Divergence::new(alpha, 5.0).unwrap(), constraint: Constraint::Bound(0.1) };
        let settings = Settings { algorithm: Algorithm::FDual(problem), envs: 100, steps: 10, ..small() };
        let mut learner = Learner::single(&Toy::still(), &settings, &device);
        for (case, advantages) in cases.iter().enumerate() {
            learner.edit(learner.layout.batch.advantage, |values| values[..1000].copy_from_slice(advantages));
            learner.weigh();
            let expected =
                tensor::solve_dual(&problem, Tensor::<1>::from_floats(&advantages[..], &device.for_tensors()));
            let weights = learner.samples(learner.layout.batch.coefficient);
            let expected = to_vec(expected.weights);
            assert_close(&weights, &expected, 2e-4, &format!("{}, α = {alpha}, case {case}", device.id()));

            let dual = learner.latest().dual.unwrap();
            let squares: f32 = expected.iter().map(|weight| weight * weight).sum();
            assert_close(&[dual.effective_sample_size as f32], &[1e6 / squares], 1e-3, "effective sample size");
            let (edge, _) = dual.weight_histogram[5];
            let below: f64 = dual.weight_histogram[..=5].iter().map(|bin| bin.1).sum();
            assert_eq!(below, weights.iter().filter(|&&weight| f64::from(weight) < edge).count() as f64);
        }
    }
}

#[test]
fn normalisers_and_advantages_match_the_public_ones() {
    // It observes its reward, so the batch holds all that the normalisers saw.
    let task = Toy {
        limit: 7,
        reset: |random| vec![random.normal() + 100.0],
        step: |state, action, random| {
            let outcome = going_on(&[state[0] + action[0]], state[0]);
            fdual_envs::Outcome { terminated: random.uniform(0.0, 1.0).below(0.1), ..outcome }
        },
        ..Toy::still()
    };
    let envs = 37;
    let steps = 12;
    for device in devices() {
        let settings = Settings { envs, steps, ..small() };
        let mut learner = Learner::single(&task, &settings, &device);
        let mut observations = Normaliser::new(1);
        let mut returns = RewardNormaliser::new(envs, 0.99);
        for _ in 0..3 {
            learner.iterate(1e-3);
            let batch = &learner.layout.batch;
            let places =
                [batch.reward, batch.terminated, batch.truncated, batch.value, batch.value.later(1), batch.final_value];
            let [rewards, terminated, truncated, values, following, finals] =
                places.map(|place| learner.samples(place));
            let ended: Vec<bool> = terminated.iter().zip(&truncated).map(|(a, b)| a + b > 0.0).collect();
            rewards.chunks(envs).zip(ended.chunks(envs)).for_each(|(rewards, ended)| returns.update(rewards, ended));
            let latest_states = learner.snapshot().get("envs.state", &[2 * envs]).unwrap()[..envs].to_vec();
            observations.update(&[&rewards[envs..], &latest_states].concat());

            let next = (0..envs * steps).map(|i| if truncated[i] > 0.0 { finals[i] } else { following[i] }).collect();
            let [reward, value, next_value, terminated, truncated] = [rewards, values, next, terminated, truncated]
                .map(|values| Tensor::<2>::from_data(TensorData::new(values, [steps, envs]), &device.for_tensors()));
            let step = Step { reward: returns.normalise(reward), value, next_value, terminated, truncated };
            let expected = to_vec(tensor::advantages(&settings.gae, step));
            assert_close(&learner.samples(learner.layout.batch.advantage), &expected, 1e-5, "advantages");
        }
        let found = learner.agents(&Device::Cpu.for_tensors()).unwrap().swap_remove(0).0.normaliser;
        assert_eq!(found.count, observations.count);
        let [found, expected] = [found, observations].map(|normaliser| normaliser.moments[0]);
        assert!((found.mean - expected.mean).abs() < 1e-4 && (found.variance / expected.variance - 1.0).abs() < 1e-3);
    }
}

#[test]
fn what_does_not_fit_is_refused_with_the_limit() {
    for device in devices() {
        let huge = Settings { envs: 1 << 24, steps: 1 << 24, ..small() };
        assert!(matches!(
            Learner::new(&Toy::still(), &huge, &[1], &device),
            Err(LearnerError::Runtime(RuntimeError::Memory { .. }))
        ));
    }
    let Some(device) = gpu() else { return };
    // One layer has few weights, so that its width is the only limit that it passes.
    let wide = Settings { hidden: vec![4096], ..small() };
    assert!(matches!(
        Learner::new(&Toy::still(), &wide, &[1], &device),
        Err(LearnerError::Runtime(RuntimeError::Width { .. }))
    ));
}
