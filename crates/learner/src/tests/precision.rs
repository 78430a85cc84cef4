//! The matrix units against float32.

use fdual_model::Activation;
use fdual_objectives::Gae;
use fdual_runtime::Lifetime;

use super::{assert_close, gpu, nonlinearities, small};
use crate::{Algorithm, Device, Learner, Precision, Settings};

/// Float16 rounds by up to 2⁻¹¹, and a gradient passes through up to 16 such roundings on its way out and back.
const TOLERANCE: f32 = 16.0 / 2048.0;

fn matrix_units() -> Option<Device> {
    let found = gpu().filter(|device| matches!(device, Device::Gpu(gpu) if gpu.has_matrix_units()));
    assert!(found.is_some() || std::env::var_os("CI").is_none(), "CI's adapter must have matrix units");
    found
}

fn mixed(settings: Settings) -> Settings {
    Settings { precision: Precision::Mixed, ..settings }
}

/// Both learners get the batch and the weights of the one in float32, whose gradients are checked against autodiff.
#[test]
fn gradients_match_those_in_float32() {
    let Some(gpu) = matrix_units() else { return };
    let task = super::Toy {
        bounds: vec![[-1.0, 1.0]; 9],
        reset: |random| (0..19).map(|_| random.normal()).collect(),
        step: |state, action, _| super::going_on(state, state[0] * action[8] - action[3]),
        ..super::Toy::still()
    };
    let base = Settings { epochs: 1, minibatches: 1, max_gradient_norm: 1e9, entropy_bonus: 0.02, ..small() };
    let mut cases = vec![
        Settings { hidden: vec![64, 64], envs: 1100, ..base.clone() },
        Settings { hidden: vec![64, 64], envs: 17, ..base.clone() },
        Settings { hidden: vec![37, 5, 150], envs: 13, ..base.clone() },
        Settings { hidden: vec![], algorithm: Algorithm::Ppo { clip: 10.0 }, ..base.clone() },
    ];
    let unlike = Settings { hidden: vec![24], critic_hidden: Some(vec![70, 33]), envs: 100, ..base };
    cases.extend(nonlinearities().into_iter().map(|nonlinearity| Settings { nonlinearity, ..unlike.clone() }));
    for settings in cases {
        let mut exact = Learner::single(&task, &settings, &Device::Cpu);
        (0..3).for_each(|_| exact.iterate(0.01));
        let mut rounded = Learner::single(&task, &mixed(settings.clone()), &gpu);
        for lifetime in [Lifetime::Saved, Lifetime::Scratch] {
            let [from, to] = [&exact, &rounded].map(|learner| learner.executor.memory());
            // Only a GPU has the buffers of a shared step.
            let copies: Vec<_> =
                to.buffers(lifetime).into_iter().filter(|&copy| !to.name(copy).starts_with("step.")).collect();
            for (source, copy) in from.buffers(lifetime).into_iter().zip(copies) {
                rounded.executor.write(0, copy, &exact.peek(source));
            }
        }
        rounded.iterations = exact.iterations;

        for (network, (found, expected)) in rounded.gradients().iter().zip(exact.gradients()).enumerate() {
            let what = format!("gradient {network}, {:?}, {:?}", settings.hidden, settings.nonlinearity);
            assert_close(found, &expected, TOLERANCE, &what);
        }
        let [found, expected] = [rounded.latest(), exact.latest()].map(|own| [own.actor_loss, own.critic_loss]);
        assert_close(&found.map(|loss| loss as f32), &expected.map(|loss| loss as f32), TOLERANCE, "the losses");
    }
}

#[test]
fn rollout_and_update_agree_exactly_and_a_run_repeats() {
    let Some(gpu) = matrix_units() else { return };
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    let algorithm = Algorithm::Ppo { clip: 1e-4 };
    let settings =
        mixed(Settings { algorithm, initial_log_std: 0.01f64.ln(), hidden: vec![64, 64], envs: 40, ..small() });
    let [mut alone, mut together] = [&[2][..], &[1, 2]].map(|seeds| {
        let mut learner = Learner::new(task.as_ref(), &settings, seeds, &gpu).unwrap();
        (0..3).for_each(|_| learner.iterate(0.01));
        learner
    });
    assert_eq!(alone.models()[0], together.models()[1]);

    let mut resumed = Learner::new(task.as_ref(), &settings, &[2], &gpu).unwrap();
    resumed.restore(&[&alone.snapshots().unwrap()[0]], 3).unwrap();
    [&mut alone, &mut resumed].into_iter().for_each(|learner| learner.iterate(0.0));
    assert_eq!(alone.snapshots(), resumed.snapshots());
    let metrics = alone.latest();
    assert!(metrics.approximate_kl.abs() < 1e-7 && metrics.clip_fraction == Some(0.0), "{metrics:?}");
}

/// A pendulum that is left hanging earns about −1,200, and the best policies about −150.
#[test]
fn mixed_precision_learns_to_swing_the_pendulum_up() {
    const ITERATIONS: u32 = 70;
    let Some(gpu) = matrix_units() else { return };
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    let gae = Gae { discount: 0.95, trace_decay: 0.9 };
    let sizes =
        Settings { envs: 64, steps: 32, epochs: 4, minibatches: 8, hidden: vec![32, 32], ..Settings::default() };
    let mut learner = Learner::single(task.as_ref(), &mixed(Settings { gae, ..sizes }), &gpu);
    for iteration in 0..ITERATIONS {
        learner.iterate(6e-3 * f64::from(ITERATIONS - iteration) / f64::from(ITERATIONS));
    }
    let earned = learner.evaluate().unwrap()[0].mean_return();
    assert!(earned > -250.0, "{earned}");
}

/// Every hidden unit's exponential would overflow.
#[test]
fn a_saturated_layer_gives_the_values_of_float32() {
    let Some(gpu) = matrix_units() else { return };
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    let [found, expected] = [&gpu, &Device::Cpu].map(|device| {
        let mut learner = Learner::single(task.as_ref(), &mixed(small()), device);
        let first_biases = 3 * 16..4 * 16;
        let huge = [1e3, -1e30, 1e30, -1e3].repeat(4);
        learner.edit(learner.layout.critic.parameters, |parameters| parameters[first_biases].copy_from_slice(&huge));
        learner.iterate(0.0);
        learner.samples(learner.layout.batch.value)
    });
    assert_close(&found, &expected, TOLERANCE, "the values");
}

/// Some hidden units are far past 65,504, which is the largest float16.
#[test]
fn unbounded_activations_stay_finite() {
    let Some(gpu) = matrix_units() else { return };
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    for nonlinearity in nonlinearities().into_iter().filter(|own| own.activation != Activation::Tanh) {
        let settings = mixed(Settings { nonlinearity, hidden: vec![16, 16], ..small() });
        let mut learner = Learner::single(task.as_ref(), &settings, &gpu);
        let first_biases = 3 * 16..4 * 16;
        let huge = [1e5, -1e7, 1e7, 0.0].repeat(4);
        for parameters in [learner.layout.actor.parameters, learner.layout.critic.parameters] {
            learner.edit(parameters, |values| values[first_biases.clone()].copy_from_slice(&huge));
        }
        let before = learner.models();
        (0..2).for_each(|_| learner.iterate(1e-3));
        assert!(learner.metrics().wait().is_ok() && learner.snapshots().is_ok(), "{nonlinearity:?}");
        assert_ne!(learner.models(), before);
    }
}
