//! The devices that can train.

use std::fmt;

use burn_wgpu::{WgpuBackend, WgpuDevice};
use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::prelude::Client;
use cubecl::wgpu::WgpuDeviceKind;

use crate::cpu::CpuBackend;
use crate::error::LearnerError;
use crate::gpu::GpuBackend;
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
        cache_kernels();
        let api = if cfg!(target_os = "macos") { WgpuBackend::Metal } else { WgpuBackend::Vulkan };
        let find = |kind| cubecl::Device::Wgpu(WgpuDevice::new(kind)).on(api).ok();
        // Each look-up loads the drivers anew, so a machine with none should pay for only one.
        if find(WgpuDeviceKind::DefaultDevice).is_none() {
            return Vec::new();
        }
        let kinds = [WgpuDeviceKind::DiscreteGpu, WgpuDeviceKind::IntegratedGpu, WgpuDeviceKind::VirtualGpu];
        let hardware = kinds.into_iter().flat_map(|kind| (0..).map_while(move |index| find(kind(index))));
        let devices =
            hardware.map(|device| (device, false)).chain(find(WgpuDeviceKind::Cpu).map(|device| (device, true)));
        devices.enumerate().map(|(index, (device, software))| Self { index, device, software }).collect()
    }

    /// Whether it only emulates a GPU, which is far slower than [`Device::Cpu`].
    pub fn is_software(&self) -> bool {
        self.software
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
        Gpu::all().into_iter().find(|gpu| !gpu.is_software()).map_or(Self::Cpu, Self::Gpu)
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
