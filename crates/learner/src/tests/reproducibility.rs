//! The same seed gives the same agent.

use fdual_objectives::{Constraint, Divergence, DualProblem, Family, Gae};

use super::{assert_changed_alike, assert_close, devices, gpu, small};
use crate::{Algorithm, Device, Learner, LearnerError, Metrics, Precision, Settings, Source};

fn trained(task: &str, settings: &Settings, seeds: &[u64], device: &Device) -> Learner {
    let mut learner = Learner::new(fdual_envs::make(task).unwrap().as_ref(), settings, seeds, device).unwrap();
    (0..3).for_each(|_| learner.iterate(1e-3));
    learner
}

#[test]
fn agents_trained_together_equal_those_trained_alone() {
    for device in devices() {
        let seeds = [5, 5 + (1 << 32), 0];
        let mut together = trained("Pendulum-v1", &small(), &seeds, &device);
        let models = together.models();
        let metrics = together.metrics().wait().unwrap();
        assert_ne!(models[0], models[1]);
        for (agent, seed) in seeds.into_iter().enumerate() {
            let mut alone = trained("Pendulum-v1", &small(), &[seed], &device);
            assert_eq!((&alone.models()[0], &alone.latest()), (&models[agent], &metrics[agent]));
            assert_eq!(alone.evaluate().unwrap()[0], together.evaluate().unwrap()[agent]);
        }
    }
}

#[test]
fn agents_that_differ_in_scalars_share_launches_and_others_are_refused() {
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    let Algorithm::FDual(problem) = small().algorithm else { unreachable!("it is the default") };
    let other = Settings {
        algorithm: Algorithm::FDual(problem.with_value(0.3)),
        gae: Gae { discount: 0.9, trace_decay: 0.5 },
        initial_log_std: 0.2,
        entropy_bonus: 0.1,
        max_gradient_norm: 0.01,
        rate_factor: 3.0,
        ..small()
    };
    for device in devices() {
        let with = |second: &Settings| {
            Learner::with_agents(Source::Task(task.as_ref()), &[(small(), 1), (second.clone(), 1)], &device)
        };
        let mut together = with(&other).unwrap();
        (0..3).for_each(|_| together.iterate(1e-3));
        let alone = [&small(), &other].map(|own| trained("Pendulum-v1", own, &[1], &device).models().remove(0));
        assert!(together.models() == alone && alone[0] != alone[1]);
        assert!(matches!(with(&Settings { epochs: 1, ..small() }), Err(LearnerError::Unlike)));
    }
}

/// The GPU spreads the sums of so long a batch over many cubes. Total variation needs more rounds than are spread.
#[test]
fn a_long_batch_gives_the_same_dual_on_both_devices() {
    let Some(gpu) = gpu() else { return };
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    for family in [Family::Alpha(2.0), Family::TotalVariation] {
        let problem =
            DualProblem { divergence: Divergence::of(family, 3.0).unwrap(), constraint: Constraint::Bound(0.1) };
        let settings =
            Settings { algorithm: Algorithm::FDual(problem), envs: 5000, epochs: 1, minibatches: 1, ..small() };
        let [expected, found] = [&Device::Cpu, &gpu].map(|device| {
            let mut learner = Learner::single(task.as_ref(), &settings, device);
            learner.iterate(1e-3);
            let Metrics { dual: Some(dual), actor_loss, .. } = learner.latest() else { unreachable!("it has a dual") };
            [dual.temperature, dual.baseline, dual.divergence, actor_loss].map(|value| value as f32)
        });
        assert_close(&found, &expected, 1e-4, "the dual");
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let settings = Settings { envs: 300, steps: 64, epochs: 1, ..Settings::default() };
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| trained("Hopper-v5", &settings, &[1], &Device::Cpu).models())
    });
    assert_eq!(one, five);
}

#[test]
fn evaluation_does_not_disturb_training() {
    let [mut plain, mut evaluated] = [(); 2].map(|()| trained("Pendulum-v1", &small(), &[1], &Device::Cpu));
    evaluated.evaluate().unwrap();
    plain.iterate(1e-3);
    evaluated.iterate(1e-3);
    assert_eq!(plain.models(), evaluated.models());
}

/// The sizes are the defaults. Each tensor's change counts, so a tensor that is not updated fails however small it is.
#[test]
fn the_gpu_trains_as_the_cpu_does() {
    let Some(gpu) = gpu() else { return };
    let sizes = Settings { envs: 40, steps: 70, epochs: 2, minibatches: 3, ..Settings::default() };
    let settings = Settings { evaluation_episodes: 33, precision: Precision::Float32, ..sizes };
    for task in ["Pendulum-v1", "Hopper-v5"] {
        let simulated = fdual_envs::make(task).unwrap();
        let [mut on_cpu, mut on_gpu] =
            [&Device::Cpu, &gpu].map(|device| Learner::single(simulated.as_ref(), &settings, device));
        // Contacts amplify rounding until an episode ends at another step, so each iteration has a common start.
        for iteration in 0..3 {
            let start = on_cpu.snapshot();
            on_gpu.restore(&[&start], iteration).unwrap();
            on_cpu.iterate(1e-3);
            on_gpu.iterate(1e-3);
            assert_changed_alike(&start, &on_cpu.snapshot(), &on_gpu.snapshot(), 1e-2, task);
        }
        let returns = [&mut on_gpu, &mut on_cpu].map(|learner| learner.evaluate().unwrap()[0].mean_return() as f32);
        assert_close(&returns[..1], &returns[1..], 1e-2, task);
    }
}

/// The step is so long that a GPU has it as a kernel of its own. It loads from tables, and has arrays.
#[test]
fn a_mesh_on_terrain_trains_on_the_gpu_as_on_the_cpu() {
    let Some(gpu) = gpu() else { return };
    let options = "xml_file = 'src/tests/rover.xml'\nmax_episode_steps = 6\nreset_noise_scale = 0.01";
    let task = fdual_envs::make_with("HalfCheetah-v5", &mut options.parse().unwrap()).unwrap();
    let settings = Settings { evaluation_episodes: 11, ..small() };
    let [mut on_cpu, mut on_gpu] = [&Device::Cpu, &gpu].map(|device| Learner::single(task.as_ref(), &settings, device));
    assert_eq!([&on_cpu, &on_gpu].map(|learner| learner.plan.rollout.programs().count()), [1, 3]);
    let start = on_cpu.snapshot();
    on_gpu.restore(&[&start], 0).unwrap();
    on_cpu.iterate(1e-3);
    on_gpu.iterate(1e-3);
    assert_changed_alike(&start, &on_cpu.snapshot(), &on_gpu.snapshot(), 1e-2, "the rover");
    let [found, expected] = [&mut on_gpu, &mut on_cpu].map(|learner| learner.evaluate().unwrap().remove(0).returns);
    assert_close(&found, &expected, 1e-2, "the returns");
}

/// Here the shared step also starts the episodes, and the observations are normalised in loops.
#[test]
fn the_go1_starts_trains_and_is_measured_on_the_gpu_as_on_the_cpu() {
    let Some(gpu) = gpu() else { return };
    let task = fdual_envs::make_with("Go1JoystickFlatTerrain", &mut "max_episode_steps = 5".parse().unwrap()).unwrap();
    let settings = Settings { evaluation_episodes: 11, shaping: [("velocity_error".into(), -0.03)].into(), ..small() };
    let [mut on_cpu, mut on_gpu] = [&Device::Cpu, &gpu].map(|device| Learner::single(task.as_ref(), &settings, device));
    let start = on_cpu.snapshot();
    let size = [(task.state_size() + 1) * settings.envs];
    let [found, expected] =
        [&on_gpu.snapshot(), &start].map(|snapshot| snapshot.get("envs.state", &size).unwrap().to_vec());
    assert_close(&found, &expected, 1e-4, "the first states");

    on_cpu.iterate(1e-3);
    on_gpu.iterate(1e-3);
    assert_changed_alike(&start, &on_cpu.snapshot(), &on_gpu.snapshot(), 1e-2, "the Go1");
    let [found, expected] = [&mut on_gpu, &mut on_cpu].map(|learner| {
        let measured = learner.evaluate().unwrap().remove(0).measured;
        measured.iter().map(|own| own.value as f32).collect::<Vec<_>>()
    });
    assert!(expected.len() == 3 && expected[0] > 0.5);
    assert_close(&found, &expected, 1e-2, "the measures");
}

/// The low limit leaves one step of part of the lanes to each launch, and fits with no replay.
#[test]
fn the_limit_on_a_submission_changes_no_bit() {
    let Some(Device::Gpu(gpu)) = gpu() else { return };
    let limited = gpu.with_submission_limit(1);
    let envs = gpu.concurrent_lanes() + 40;
    let settings = Settings { envs, steps: 3, epochs: 1, precision: Precision::Mixed, ..small() };
    let [mut whole, mut pieces] = [gpu, limited].map(|gpu| trained("Pendulum-v1", &settings, &[1], &Device::Gpu(gpu)));
    assert_eq!(whole.snapshot(), pieces.snapshot());
    assert_eq!(whole.evaluate(), pieces.evaluate());
}

/// Which small pieces of work share a launch depends on whether metrics are asked for.
#[test]
fn asking_for_metrics_changes_no_bit() {
    for device in devices() {
        let mut silent = trained("Pendulum-v1", &small(), &[1], &device);
        let mut asked = Learner::single(fdual_envs::make("Pendulum-v1").unwrap().as_ref(), &small(), &device);
        for _ in 0..3 {
            asked.iterate(1e-3);
            asked.latest();
        }
        assert_eq!((silent.snapshot(), silent.latest()), (asked.snapshot(), asked.latest()));
    }
}

#[test]
fn a_snapshot_carries_on_exactly_and_on_the_other_device() {
    for device in devices() {
        let mut unbroken = trained("Pendulum-v1", &small(), &[1], &device);
        let snapshot = unbroken.snapshot();
        unbroken.iterate(1e-3);
        for other in devices() {
            let mut resumed = Learner::single(fdual_envs::make("Pendulum-v1").unwrap().as_ref(), &small(), &other);
            resumed.restore(&[&snapshot], 3).unwrap();
            resumed.iterate(1e-3);
            assert_changed_alike(&snapshot, &unbroken.snapshot(), &resumed.snapshot(), 1e-3, "the next iteration");
            assert!(other.id() != device.id() || resumed.snapshots() == unbroken.snapshots());
        }
    }
}

#[test]
fn random_streams_do_not_repeat_past_32_bits_of_iterations() {
    for device in devices() {
        let actions = [0, 1 << 31, 1 << 32].map(|iterations| {
            let mut learner = Learner::single(&super::Toy::still(), &small(), &device);
            learner.iterations = iterations;
            learner.iterate(1e-3);
            assert_eq!(learner.steps(), (iterations + 1) * 64);
            learner.samples(learner.layout.batch.action)
        });
        assert!(actions[0] != actions[1] && actions[0] != actions[2]);
    }
}

#[test]
fn the_simulator_alone_steps_alike_on_both_devices() {
    let task = fdual_envs::make("Hopper-v5").unwrap();
    let rewards: Vec<f32> =
        devices().map(|device| crate::Simulation::new(task.as_ref(), 40, &device).unwrap().run(1).unwrap()).collect();
    assert!(rewards.iter().all(|reward| *reward != 0.0 && (reward - rewards[0]).abs() < 1e-2), "{rewards:?}");
}
