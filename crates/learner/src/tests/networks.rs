//! Other networks than the default ones, and the adaptive learning rate.

use burn::tensor::{Tensor, TensorData};
use fdual_scalar::tensor::to_vec;

use super::{assert_close, devices, nonlinearities, small};
use crate::{Algorithm, Controller, Device, Learner, Precision, Settings};

fn pendulum(settings: &Settings, device: &Device) -> Learner {
    Learner::single(fdual_envs::make("Pendulum-v1").unwrap().as_ref(), settings, device)
}

#[test]
fn the_controller_acts_as_the_burn_module_does() {
    let host = Device::Cpu.for_tensors();
    let observations: Vec<f32> = (0..3 * 50).map(|index| (index as f32).sin() * 3.0).collect();
    for nonlinearity in nonlinearities() {
        let mut learner = pendulum(&Settings { nonlinearity, hidden: vec![21, 7], ..small() }, &Device::Cpu);
        (0..3).for_each(|_| learner.iterate(0.01));
        let (actor, _) = learner.agents(&host).unwrap().swap_remove(0);
        let expected = to_vec(actor.act(Tensor::from_data(TensorData::new(observations.clone(), [50, 3]), &host)));
        let mut controller = Controller::new(&actor);
        let means = controller.means(&observations);
        assert_close(&controller.bounded(&means), &expected, 1e-5, &format!("{nonlinearity:?}"));
    }
}

/// The rollout and the fit have kernels of their own, which must round alike.
#[test]
fn the_first_ratio_is_one_and_a_snapshot_carries_on_exactly() {
    let sharp = Settings { algorithm: Algorithm::Ppo { clip: 1e-4 }, initial_log_std: 0.01f64.ln(), ..small() };
    let nonlinearity = *nonlinearities().last().unwrap();
    let unlike = Settings { nonlinearity, hidden: vec![40, 24], critic_hidden: Some(vec![70]), ..sharp };
    for device in devices() {
        for precision in [Precision::Float32, Precision::Mixed] {
            let settings = Settings { precision, ..unlike.clone() };
            let mut unbroken = pendulum(&settings, &device);
            (0..3).for_each(|_| unbroken.iterate(0.01));
            let mut resumed = pendulum(&settings, &device);
            resumed.restore(&[&unbroken.snapshot()], 3).unwrap();
            unbroken.iterate(0.0);
            resumed.iterate(0.0);
            assert_eq!(unbroken.snapshot(), resumed.snapshot());
            let metrics = unbroken.latest();
            assert!(metrics.approximate_kl.abs() < 1e-7 && metrics.clip_fraction == Some(0.0), "{device}: {metrics:?}");
        }
    }
}

/// An iteration has four minibatches. Before the first, the policy has not moved, which changes no rate.
#[test]
fn the_adaptive_rate_changes_by_half_as_much_again_within_its_limits() {
    struct Case {
        target_kl: f64,
        after_one_iteration: f64,
        limit: f64,
    }
    let never_reached = Case { target_kl: 10.0, after_one_iteration: 2e-3 * 1.5f64.powi(3), limit: 1e-2 };
    let always_passed = Case { target_kl: 1e-12, after_one_iteration: 2e-3 / 1.5f64.powi(3), limit: 1e-5 };
    for device in devices() {
        for case in [&never_reached, &always_passed] {
            let settings = Settings { target_kl: Some(case.target_kl), rate_factor: 2e-3, ..small() };
            let mut learner = pendulum(&Settings { initial_log_std: -3.0, ..settings }, &device);
            learner.iterate(1.0);
            let rate = learner.latest().adapted_rate.unwrap();
            assert!((rate / case.after_one_iteration - 1.0).abs() < 1e-5, "{device}: {rate}");
            (0..12).for_each(|_| learner.iterate(1.0));
            let rate = learner.latest().adapted_rate.unwrap();
            assert!((rate / case.limit - 1.0).abs() < 1e-5, "{device}: {rate}");
        }
    }
}

/// The divergence grows within each fit. The rate is steady once it falls in the late minibatches as often as it rises
/// in the early ones, so the last epoch's divergence lies a few times above the target.
#[test]
fn the_adaptive_rate_keeps_the_divergence_near_its_target_and_is_saved() {
    for device in devices() {
        for target in [5e-4, 5e-3] {
            let sizes = Settings { envs: 64, steps: 16, epochs: 4, minibatches: 4, ..small() };
            let algorithm = Algorithm::Ppo { clip: 10.0 };
            let settings = Settings { algorithm, target_kl: Some(target), rate_factor: 1e-4, ..sizes };
            let mut learner = pendulum(&settings, &device);
            let mut total = 0.0;
            for _ in 0..10 {
                learner.iterate(1.0);
                total += learner.latest().approximate_kl;
            }
            assert!((target..target * 8.0).contains(&(total / 10.0)), "{device}: {total} for {target}");

            let mut resumed = pendulum(&settings, &device);
            resumed.restore(&[&learner.snapshot()], 10).unwrap();
            learner.iterate(1.0);
            resumed.iterate(1.0);
            assert_eq!(learner.snapshot(), resumed.snapshot());
        }
    }
}
