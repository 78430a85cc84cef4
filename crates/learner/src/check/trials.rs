//! The work that a GPU has to get right, each piece beside the CPU.

use fdual_model::{Activation, Nonlinearity};
use fdual_runtime::{Device, Precision};

use super::change::largest_difference;
use super::probe::Probe;
use crate::device_envs::DeviceEnvs;
use crate::error::LearnerError;
use crate::learner::Learner;
use crate::settings::{ActionValues, Algorithm, CriticForm, Settings};

/// Why a trial did not pass.
#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// The device computed something else than the CPU did. It will do so again.
    Mismatch(String),
    /// The device gave no result, which may be for a passing reason such as a full memory.
    Error(LearnerError),
}

impl From<LearnerError> for Failure {
    fn from(error: LearnerError) -> Self {
        match error {
            LearnerError::NotFinite(tensor) => Self::Mismatch(format!("its `{tensor}` is not finite")),
            other => Self::Error(other),
        }
    }
}

/// How far a tensor's change may be from the CPU's, as a share of that change. Sound devices with sloppy arithmetic
/// stay under a quarter of this. Adam turns the rounding of a gradient near zero into a whole step, hence the room.
fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::Float32 => 0.01,
        Precision::Mixed | Precision::Auto => 0.1,
    }
}

/// A minibatch too long to be fused, and a layer of several blocks. More layers would only take longer to compile.
fn usual(precision: Precision) -> Settings {
    let batch = Settings { envs: 130, steps: 8, epochs: 2, minibatches: 1, ..Settings::default() };
    Settings { hidden: vec![32], evaluation_episodes: 1, precision, ..batch }
}

fn train(device: &Device, settings: &Settings, seeds: &[u64], iterations: usize) -> Result<(), Failure> {
    let task = Probe { observations: 2, actions: 1 };
    let mut reference = Learner::new(&task, settings, seeds, &Device::Cpu)?;
    let mut checked = Learner::new(&task, settings, seeds, device)?;
    let starts = reference.snapshots()?;
    for learner in [&mut checked, &mut reference] {
        (0..iterations).for_each(|_| learner.iterate(1e-3));
    }
    for ((start, expected), found) in starts.iter().zip(reference.snapshots()?).zip(checked.snapshots()?) {
        let difference = largest_difference(start, &expected, &found);
        if difference.share_of_change > tolerance(settings.precision) {
            let tensor = difference.tensor;
            let percent = 100.0 * difference.share_of_change.min(1e4);
            return Err(Failure::Mismatch(format!("its change of `{tensor}` is {percent:.0}% off the CPU's")));
        }
    }
    Ok(())
}

/// Hopper falls and meets the floor under fixed actions. Contacts magnify rounding, so the median environment counts.
fn simulate(device: &Device) -> Result<(), Failure> {
    const ENVS: usize = 65;
    const STEPS: usize = 20;
    const TOLERANCE: f32 = 1e-2;
    let task = fdual_envs::make("Hopper-v5").expect("it is built in");
    let actions: Vec<f32> = (0..ENVS * task.action_space().size()).map(|index| 0.1 * (index as f32).sin()).collect();
    let last_observations = |device| -> Result<Vec<f32>, LearnerError> {
        let mut envs = DeviceEnvs::new(task.as_ref(), ENVS, device)?;
        let mut observations = envs.reset(1)?;
        for _ in 0..STEPS {
            observations = envs.step_unless(&actions, &[false; ENVS])?.observations;
        }
        Ok(observations)
    };
    let found = last_observations(device)?;
    let expected = last_observations(&Device::Cpu)?;
    let width = task.observation_space().size();
    let agrees = |(found, expected): &(&[f32], &[f32])| {
        found.iter().zip(*expected).all(|(found, expected)| (found - expected).abs() <= TOLERANCE)
    };
    let agreeing = found.chunks(width).zip(expected.chunks(width)).filter(agrees).count();
    match agreeing > ENVS / 2 {
        true => Ok(()),
        false => Err(Failure::Mismatch(format!("only {agreeing} of {ENVS} robots moved as on the CPU"))),
    }
}

/// One small rollout and update.
pub(super) fn quick(device: &Device, precision: Precision) -> Result<(), Failure> {
    train(device, &usual(precision), &[1], 1)
}

/// The quick trial, and one for each other shape of work that has kernels of its own. A second iteration
/// replays the first one's fit.
pub(super) fn full(device: &Device, precision: Precision) -> Result<(), Failure> {
    let usual = usual(precision);
    quick(device, precision)?;
    let small_minibatches = Settings { algorithm: Algorithm::Ppo { clip: 10.0 }, envs: 16, ..usual.clone() };
    train(device, &small_minibatches, &[1, 2, 3], 2)?;
    let long_batch = Settings { envs: 4200, epochs: 1, minibatches: 2, hidden: vec![64, 64], ..usual.clone() };
    train(device, &long_batch, &[1], 1)?;
    let nonlinearity = Nonlinearity { activation: Activation::Silu, normalise: true };
    let unlike_networks = Settings { nonlinearity, critic_hidden: Some(vec![50]), envs: 16, ..usual.clone() };
    train(device, &unlike_networks, &[1], 2)?;
    if precision == Precision::Float32 {
        let Algorithm::FDual(problem) = usual.algorithm else { unreachable!("it is the default") };
        let algorithm = Algorithm::FDualQ(problem, ActionValues { buffer: 1, reuse: 2, ..ActionValues::default() });
        train(device, &Settings { algorithm, envs: 64, steps: 40, ..usual.clone() }, &[1], 1)?;
        train(device, &Settings { critic: CriticForm::Residual, envs: 16, ..usual }, &[1], 2)?;
        simulate(device)?;
    }
    Ok(())
}
