//! The devices that can train.

use std::fmt;

use burn_wgpu::{WgpuBackend, WgpuDevice};
use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::prelude::Client;
use cubecl::wgpu::WgpuDeviceKind;

use crate::cpu::CpuBackend;
use crate::error::LearnerError;
use crate::gpu::{GpuBackend, MatrixUnits};
use crate::memory::Allocator;
use crate::work::{Backend, Fit};

#[derive(Clone, Debug)]
pub enum Device {
    Cpu,
    Gpu(Gpu),
}

/// An adapter of Vulkan, or of Metal on macOS.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// Its position in [`Gpu::all`].
    pub index: usize,
    device: cubecl::Device,
    software: bool,
}

/// Keeps compiled kernels in the user's cache folder, unless the program has configured CubeCL itself.
fn cache_kernels() {
    let mut config = CubeClRuntimeConfig::default();
    (config.compilation.cache, config.environment.path) = (true, CacheConfig::Global);
    CubeClRuntimeConfig::try_set(config.override_from_env());
}

impl Gpu {
    /// Discrete GPUs first and software adapters last.
    pub fn all() -> Vec<Self> {
        Self::each().collect()
    }

    /// The same, found as they are asked for, since each look-up loads the drivers anew.
    pub fn each() -> impl Iterator<Item = Self> {
        cache_kernels();
        let api = if cfg!(target_os = "macos") { WgpuBackend::Metal } else { WgpuBackend::Vulkan };
        let find = move |kind| cubecl::Device::Wgpu(WgpuDevice::new(kind)).on(api).ok();
        let hardware = move |kind: fn(usize) -> WgpuDeviceKind| {
            (0..).map_while(move |index| find(kind(index))).map(|device| (device, false))
        };
        let any = std::iter::once_with(move || find(WgpuDeviceKind::DefaultDevice)).flatten();
        let others = any.flat_map(move |_| {
            let software = std::iter::once_with(move || find(WgpuDeviceKind::Cpu)).flatten();
            let kinds = [WgpuDeviceKind::IntegratedGpu, WgpuDeviceKind::VirtualGpu];
            kinds.into_iter().flat_map(hardware).chain(software.map(|device| (device, true)))
        });
        let devices = hardware(WgpuDeviceKind::DiscreteGpu).chain(others);
        devices.enumerate().map(|(index, (device, software))| Self { index, device, software })
    }

    /// Whether it only emulates a GPU, which is far slower than [`Device::Cpu`].
    pub fn is_software(&self) -> bool {
        self.software
    }

    /// Whether it can train in [`Precision::Mixed`](crate::Precision::Mixed).
    pub fn has_matrix_units(&self) -> bool {
        MatrixUnits::of(&self.client()).is_some()
    }

    /// As in `0000:65:00.0`, where the driver tells.
    pub fn pci_address(&self) -> Option<String> {
        Some(self.client().properties().identity.physical.as_ref()?.pci_address?.to_string())
    }

    pub(crate) fn client(&self) -> Client {
        self.device.client()
    }
}

impl Device {
    /// The first hardware GPU, or else the CPU.
    pub fn auto() -> Self {
        Gpu::each().find(|gpu| !gpu.is_software()).map_or(Self::Cpu, Self::Gpu)
    }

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
            Self::Gpu(gpu) => {
                let kind = if gpu.software { ", a software adapter" } else { "" };
                format!("{}{kind}", gpu.client().properties().identity.name)
            }
        }
    }

    /// Where Burn's tensors live on this device.
    pub fn for_tensors(&self) -> burn::tensor::Device {
        match self {
            Self::Cpu => burn::tensor::Device::flex(),
            Self::Gpu(gpu) => burn::tensor::Device::new(gpu.device.clone()),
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

    /// Kernels address memory with 32 bits, whatever the device holds.
    pub(crate) fn check_memory(&self, floats: u128, available_bytes: u64) -> Result<(), LearnerError> {
        let (needed, limit) = (u64::try_from(floats * 4).unwrap_or(u64::MAX), available_bytes.min(4 << 31));
        if needed <= limit { Ok(()) } else { Err(LearnerError::Memory { needed, limit, device: self.to_string() }) }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.id(), self.description())
    }
}
