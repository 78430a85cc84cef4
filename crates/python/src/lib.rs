//! `fdual._native`: plain data in and out of the Rust crates. The typed interface is the Python package around it.

mod arrays;
mod envs;
mod errors;
mod host;
mod policy;
mod runs;
mod solvers;
mod threads;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::envs::{Envs, task_names};
    #[pymodule_export]
    use crate::policy::{Policy, read_policy};
    #[pymodule_export]
    use crate::runs::{Trainer, config, evaluate, gpus, main};
    #[pymodule_export]
    use crate::solvers::{Mdp, Problem, Search};
}
