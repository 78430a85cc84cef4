//! The check that a GPU passes before it trains.

use super::{devices, gpu, small};
use crate::check::{Probe, largest_difference};
use crate::{Device, Learner, LearnerError, RuntimeError, Settings, Verdict};

const PROBE: Probe = Probe { observations: 3, actions: 2 };

#[test]
fn the_gpu_passes_its_full_check() {
    let Some(Device::Gpu(gpu)) = gpu() else { return };
    assert_eq!(Verdict::of_full_check(&gpu), Verdict::default());
}

#[test]
fn the_probe_ends_episodes_in_every_way_and_every_device_notices_its_blow_ups() {
    for device in devices() {
        let mut learner = Learner::single(&PROBE, &Settings { envs: 250, ..small() }, &device);
        learner.iterate(1e-3);
        // 4% of 2,000 steps blow up and 5% terminate, each with a deviation of about 9.
        let blown_up = learner.latest().diverged as f32;
        let terminated: f32 = learner.samples(learner.layout.batch.terminated).iter().sum();
        let truncated: f32 = learner.samples(learner.layout.batch.truncated).iter().sum();
        assert!((53.0..=107.0).contains(&blown_up) && (70.0..=130.0).contains(&terminated), "{blown_up}, {terminated}");
        assert!(truncated > blown_up + 100.0, "{truncated}");
    }
}

#[test]
fn a_tensor_that_was_not_updated_differs_by_its_whole_change() {
    let mut learner = Learner::single(&PROBE, &small(), &Device::Cpu);
    let start = learner.snapshot();
    learner.iterate(1e-6);
    let expected = learner.snapshot();
    assert_eq!(largest_difference(&start, &expected, &expected).share_of_change, 0.0);

    let (name, before) = start.tensors().find(|(name, _)| *name == "critic.parameters").unwrap();
    for (values, share) in [(before.to_vec(), 1.0), (vec![f32::NAN; before.len()], f64::INFINITY)] {
        let mut found = expected.clone();
        found.insert(name, vec![values.len()], values);
        let difference = largest_difference(&start, &expected, &found);
        assert_eq!((difference.tensor.as_str(), difference.share_of_change), (name, share));
    }
}

/// These 7.6 GB would be within the CPU's limit.
#[test]
fn a_gpu_refuses_more_memory_than_its_offsets_reach() {
    let Some(gpu) = gpu() else { return };
    let settings = Settings { envs: 1 << 20, steps: 100, minibatches: 1 << 10, ..small() };
    let Err(LearnerError::Runtime(RuntimeError::Memory { needed, limit, .. })) =
        Learner::new(&PROBE, &settings, &[1], &gpu)
    else {
        panic!("it was not refused");
    };
    assert!((4 << 30..8 << 30).contains(&needed) && limit <= 4 << 30, "{needed}, {limit}");
}
