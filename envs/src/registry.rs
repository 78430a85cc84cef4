//! The built-in tasks, by their Gymnasium names.

use crate::error::EnvError;
use crate::task::Task;
use crate::tasks::{MountainCar, Pendulum, Runner};

type Constructor = fn() -> Box<dyn Task>;

const TASKS: [(&str, Constructor); 5] = [
    ("Pendulum-v1", || Box::new(Pendulum)),
    ("MountainCarContinuous-v0", || Box::new(MountainCar)),
    ("Hopper-v5", || Box::new(Runner::hopper())),
    ("Walker2d-v5", || Box::new(Runner::walker())),
    ("HalfCheetah-v5", || Box::new(Runner::half_cheetah())),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    TASKS.iter().map(|(name, _)| *name)
}

pub fn make(name: &str) -> Result<Box<dyn Task>, EnvError> {
    let unknown = || EnvError::UnknownTask { name: name.into(), nearest: nearest(name, names()).unwrap_or_default() };
    TASKS.iter().find(|(known, _)| *known == name).map(|(_, construct)| construct()).ok_or_else(unknown)
}

/// The candidate that `typed` most likely stands for, ignoring case.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        strsim::jaro_winkler(&typed, &candidate) + f64::from(candidate.contains(&typed))
    };
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
