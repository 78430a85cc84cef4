/// Why training cannot start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LearnerError {
    #[error("{name} must be in {low}..={high}, but is {value}")]
    Range { name: &'static str, value: usize, low: usize, high: usize },
    #[error("this batch and these networks need {} MB, but the limit on {device} is {} MB", needed.div_ceil(1 << 20), limit >> 20)]
    Memory { needed: u64, limit: u64, device: String },
    #[error("a network's layers have {units} units in all, but the limit on {device} is {limit}")]
    Width { units: usize, limit: usize, device: String },
    #[error("the saved {what} has layers of {found:?} units, but this run needs {expected:?}")]
    Shape { what: &'static str, found: Vec<usize>, expected: Vec<usize> },
    #[error("agents that share launches may differ only in their seeds and scalar settings")]
    Unlike,
    #[error(
        "a forked process cannot use a GPU once its parent has looked for one; start it with `spawn`, or use the CPU"
    )]
    Forked,
    #[error("this batch and these networks need {} MB, which the system does not allow this process", .0.div_ceil(1 << 20))]
    Allocation(u64),
    #[error("the GPU failed: {0}")]
    Gpu(String),
    #[error("the update is no longer finite: NaN or infinity in {0}")]
    NotFinite(String),
}
