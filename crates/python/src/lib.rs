//! `fdual._native`: plain data in and out of the Rust crates. The typed interface is the Python package around it.

mod arrays;
mod envs;
mod errors;
mod formulas;
mod host;
mod policy;
mod robot;
mod runs;
mod solvers;
mod studies;
mod tasks;
mod threads;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::envs::{Envs, task_names};
    #[pymodule_export]
    use crate::errors::TaskError;
    #[pymodule_export]
    use crate::formulas::{Draws, Formula, Value, apply, digest, is_recording};
    #[pymodule_export]
    use crate::policy::{Policy, deployment, read_policy};
    #[pymodule_export]
    use crate::robot::Robot;
    #[pymodule_export]
    use crate::runs::{Trainer, config, evaluate, gpus, main};
    #[pymodule_export]
    use crate::solvers::{Mdp, Problem, Search};
    #[pymodule_export]
    use crate::studies::compare;
    #[pymodule_export]
    use crate::tasks::{BuiltIn, RecordedTask, divergence};
}
