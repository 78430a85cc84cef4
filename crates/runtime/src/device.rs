//! The devices that can do work.

use std::fmt;

use crate::adapter::Gpu;

#[derive(Clone, Debug)]
pub enum Device {
    Cpu,
    Gpu(Gpu),
}

impl Device {
    /// Its name on a command line: `cpu` or `gpu:N`.
    pub fn id(&self) -> String {
        match self {
            Self::Cpu => "cpu".into(),
            Self::Gpu(gpu) => format!("gpu:{}", gpu.index),
        }
    }

    /// The hardware, in words.
    pub fn description(&self) -> String {
        match self {
            Self::Cpu => crate::cpu::description(),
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
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.id(), self.description())
    }
}
