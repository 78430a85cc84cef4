//! Measures how fast a device simulates and learns.

use std::time::{Duration, Instant};

use fdual_runtime::{Device, Precision};

use crate::check::Probe;
use crate::error::LearnerError;
use crate::learner::Learner;
use crate::settings::Settings;
use crate::simulation::Simulation;

/// A figure is the median of so many equal stretches of time.
const STRETCHES: u32 = 5;

/// Does a piece of work so many times, and waits for the device.
type Work<'a> = &'a mut dyn FnMut(u32) -> Result<(), LearnerError>;

/// What timing a piece of work gave.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The seconds of one unit of the work.
    pub seconds: f64,
    /// When the work had been done for the first time, which includes compiling it.
    pub ready: Instant,
}

impl Timing {
    /// Takes about `duration`, or three times the work if that is longer. The first stretch is not timed: robots fall
    /// or learn to move in it, and then meet the floor as often as they will.
    fn of(work: Work, units: usize, duration: Duration) -> Result<Self, LearnerError> {
        work(1)?;
        let ready = Instant::now();
        let mut times = 0;
        while times == 0 || ready.elapsed() < duration / STRETCHES {
            work(1)?;
            times += 1;
        }
        let mut seconds = Vec::new();
        while seconds.is_empty() || (seconds.len() < STRETCHES as usize && ready.elapsed() < 2 * duration) {
            let start = Instant::now();
            work(times)?;
            seconds.push(start.elapsed().as_secs_f64() / (f64::from(times) * units as f64));
        }
        seconds.sort_by(f64::total_cmp);
        Ok(Self { seconds: seconds[seconds.len() / 2], ready })
    }

    /// Times one step of one environment.
    pub fn of_simulation(simulation: &mut Simulation, duration: Duration) -> Result<Self, LearnerError> {
        let steps = simulation.envs() * Simulation::STEPS;
        Self::of(&mut |times| simulation.run(times as usize).map(drop), steps, duration)
    }

    /// Times one environment step of one agent, in the whole training loop.
    pub fn of_training(learner: &mut Learner, learning_rate: f64, duration: Duration) -> Result<Self, LearnerError> {
        let steps = learner.settings.batch() * learner.executor.instances();
        let work = &mut |times| {
            (0..times).for_each(|_| learner.iterate(learning_rate));
            learner.metrics().wait().map(drop)
        };
        Self::of(work, steps, duration)
    }

    /// Times one minibatch of both networks, with Adam.
    pub fn of_update(learner: &mut Learner, duration: Duration) -> Result<Self, LearnerError> {
        /// Thousands of epochs on one batch would blow up at a real rate.
        const LEARNING_RATE: f64 = 1e-7;
        learner.iterate(LEARNING_RATE);
        let minibatches = learner.settings.epochs * learner.settings.minibatches;
        let work = &mut |times| {
            (0..times).for_each(|_| learner.fit(LEARNING_RATE));
            learner.metrics().wait().map(drop)
        };
        Self::of(work, minibatches, duration)
    }
}

/// How long each of a device's standard rates is measured for.
const RATE_DURATION: Duration = Duration::from_millis(500);

/// The steps a second of so many Hoppers under random actions.
pub fn simulation_rate(device: &Device, envs: usize) -> Result<f64, LearnerError> {
    let task = fdual_envs::make("Hopper-v5").expect("it is built in");
    let mut simulation = Simulation::new(task.as_ref(), envs, device)?;
    Ok(Timing::of_simulation(&mut simulation, RATE_DURATION)?.seconds.recip())
}

/// The minibatches a second, each of so many samples, of the default networks at HalfCheetah's sizes.
pub fn update_rate(device: &Device, samples: usize, precision: Precision) -> Result<f64, LearnerError> {
    const MINIBATCHES: usize = 2;
    /// Enough small minibatches in a fit that its own cost does not show.
    const SAMPLES_PER_FIT: usize = 32_768;
    let epochs = SAMPLES_PER_FIT.div_ceil(samples * MINIBATCHES);
    let shape = Settings { envs: samples, steps: MINIBATCHES, minibatches: MINIBATCHES, ..Settings::default() };
    let settings = Settings { epochs, precision, ..shape };
    let mut learner = Learner::new(&Probe { observations: 17, actions: 6 }, &settings, &[1], device)?;
    Ok(Timing::of_update(&mut learner, RATE_DURATION)?.seconds.recip())
}
