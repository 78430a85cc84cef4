//! The built-in tasks. But for the joystick, their constants are those of Gymnasium 1.4 (Farama Foundation, MIT
//! licence).

mod ant;
mod arms;
mod cart_poles;
mod humanoids;
mod joystick;
mod locomotion;
mod mountain_car;
mod pendulum;
mod runners;

pub(crate) use ant::ant;
pub(crate) use arms::{pusher, reacher};
pub(crate) use cart_poles::{inverted_double_pendulum, inverted_pendulum};
pub(crate) use humanoids::{humanoid, humanoid_standup};
pub(crate) use joystick::{g1_flat, go1_flat, go1_rough, joystick};
pub(crate) use mountain_car::mountain_car;
pub(crate) use pendulum::pendulum;
pub(crate) use runners::{half_cheetah, hopper, swimmer, walker};

pub(crate) type Built = Result<Box<dyn crate::Task>, crate::EnvError>;
