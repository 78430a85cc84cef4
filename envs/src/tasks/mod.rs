//! The built-in tasks. Their constants are those of Gymnasium 1.4 (Farama Foundation, MIT licence).

mod mountain_car;
mod pendulum;
mod runner;

pub(crate) use mountain_car::MountainCar;
pub(crate) use pendulum::Pendulum;
pub(crate) use runner::Runner;
