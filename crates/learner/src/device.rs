//! The devices that can train.

use std::fmt;

use crate::adapter::Gpu;
use crate::cpu::CpuBackend;
use crate::error::LearnerError;
use crate::gpu::GpuBackend;
use crate::memory::Allocator;
use crate::work::{Backend, Fit};

/// Samples and parameters are numbered in 32 bits, whatever the device holds.
const MAX_BYTES: u64 = 8 << 30;

#[derive(Clone, Debug)]
pub enum Device {
    Cpu,
    Gpu(Gpu),
}

impl Device {
    /// `cpu` or `gpu:N`.
    pub fn id(&self) -> String {
        match self {
            Self::Cpu => "cpu".into(),
            Self::Gpu(gpu) => format!("gpu:{}", gpu.index),
        }
    }

    /// The hardware, in words.
    pub fn description(&self) -> String {
        match self {
            Self::Cpu => CpuBackend::description(),
            Self::Gpu(gpu) if gpu.is_software() => format!("{}, a software adapter", gpu.name()),
            Self::Gpu(gpu) => gpu.name().into(),
        }
    }

    /// Where Burn's tensors live on this device.
    pub fn for_tensors(&self) -> burn::tensor::Device {
        match self {
            Self::Cpu => burn::tensor::Device::flex(),
            Self::Gpu(gpu) => burn::tensor::Device::new(gpu.runtime_device()),
        }
    }

    /// With no `fit`, it does only sweeps and folds.
    pub(crate) fn backend(
        &self,
        memory: Allocator,
        agents: usize,
        fit: Option<&Fit>,
    ) -> Result<Box<dyn Backend>, LearnerError> {
        Ok(match self {
            Self::Cpu => Box::new(CpuBackend::new(memory, agents, fit)?),
            Self::Gpu(gpu) => Box::new(GpuBackend::new(gpu, memory, agents, fit)?),
        })
    }

    /// Fails unless this process can have so many floats, and can make a checkpoint of `saved` of them.
    pub fn check_host_memory(floats: u128, saved: usize) -> Result<(), LearnerError> {
        /// A checkpoint is read, sorted into tensors, and serialised.
        const SAVED_COPIES: usize = 3;
        /// For threads' stacks and allocation arenas.
        const SPARE_BYTES: usize = 256 << 20;
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let available = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        Self::Cpu.check_memory(floats, available)?;
        // Asking is the one way to learn of every limit, such as `ulimit -v`. No page is touched.
        let bytes = 4 * (floats as usize + SAVED_COPIES * saved) + SPARE_BYTES;
        let mut trial = Vec::<u8>::new();
        let granted = trial.try_reserve_exact(bytes);
        std::hint::black_box(trial);
        granted.map_err(|_| LearnerError::Allocation(bytes as u64))
    }

    pub(crate) fn check_memory(&self, floats: u128, available_bytes: u64) -> Result<(), LearnerError> {
        let (needed, limit) = (u64::try_from(floats * 4).unwrap_or(u64::MAX), available_bytes.min(MAX_BYTES));
        if needed <= limit { Ok(()) } else { Err(LearnerError::Memory { needed, limit, device: self.to_string() }) }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.id(), self.description())
    }
}
