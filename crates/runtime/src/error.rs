use fdual_scalar::TraceError;

/// Why a piece of work cannot be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("`{buffer}` has room for {room} values here, but {count} were asked of it")]
    Size { buffer: String, room: usize, count: usize },
    #[error("the work reaches past the end of `{0}`")]
    Bounds(String),
    #[error("a value of `{0}` is written twice, or by one lane while another uses it")]
    Race(String),
    #[error("`{0}` is given by the host, so no work may write it")]
    ReadOnly(String),
    #[error("the fields of `{0}` do not lie side by side in padded rows, as a network or a copy needs them")]
    Rows(String),
    #[error("the loss of `{0}` must store nothing, take one or two views, and give each of its derivatives")]
    Loss(String),
    #[error("the work uses a buffer of another memory")]
    Foreign,
}

/// Why a device cannot do its work.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RuntimeError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error("the buffers need {} MB, but the limit on {device} is {} MB", needed.div_ceil(1 << 20), limit >> 20)]
    Memory { needed: u64, limit: u64, device: String },
    #[error("the buffers need {} MB, which the system does not allow this process", .0.div_ceil(1 << 20))]
    Allocation(u64),
    #[error("a network's layers take {units} values in all, but the limit on {device} is {limit}")]
    Width { units: usize, limit: usize, device: String },
    #[error(
        "a forked process cannot use a GPU once its parent has looked for one; start it with `spawn`, or use the CPU"
    )]
    Forked,
    #[error("the GPU failed: {0}")]
    Gpu(String),
}

impl RuntimeError {
    /// Whether fewer instances or smaller buffers might fit.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Memory { .. } | Self::Allocation(_))
    }

    /// Fails unless so many floats fit in `limit` bytes.
    pub(crate) fn check_memory(floats: u128, limit: u64, device: impl FnOnce() -> String) -> Result<(), Self> {
        let needed = u64::try_from(floats * 4).unwrap_or(u64::MAX);
        if needed <= limit { Ok(()) } else { Err(Self::Memory { needed, limit, device: device() }) }
    }
}
