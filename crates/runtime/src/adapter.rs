//! The machine's GPUs, as their drivers describe them. Listing them opens none.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use burn_wgpu::{WgpuBackend, WgpuDevice};
use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::prelude::Client;
use cubecl::wgpu::wgpu::{AdapterInfo, Backends, DeviceType, Instance, InstanceDescriptor};
use cubecl::wgpu::{AutoGraphicsApi, RuntimeOptions, WgpuDeviceKind, WgpuInitError, try_init_setup};

use crate::error::RuntimeError;
use crate::matrix_units::MatrixUnits;

/// The operations in sequence that one submission may have. At 10 ns each, which is the slowest that has been measured
/// for a robot, they take a tenth of what a desktop's watchdog allows.
const SUBMISSION_LIMIT: usize = 20_000_000;

/// The process that loaded the drivers.
static DRIVERS_PROCESS: OnceLock<u32> = OnceLock::new();

/// An adapter of Vulkan, or of Metal on macOS.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// Its position in [`Gpu::all`].
    pub index: usize,
    adapter: Arc<Adapter>,
    /// Whether it may use its matrix units, if it has any.
    trusts_matrix_units: bool,
    /// The most work that its driver is given at once, in operations in sequence.
    pub(crate) submission_limit: usize,
}

/// What all copies of a [`Gpu`] share.
#[derive(Debug)]
struct Adapter {
    info: AdapterInfo,
    device: WgpuDevice,
    opened: OnceLock<Result<(), RuntimeError>>,
}

/// The folder that holds compiled kernels between runs.
pub fn cache_folder() -> PathBuf {
    CacheConfig::Global.root()
}

/// Keeps compiled kernels in the user's cache folder, unless the program has configured CubeCL itself.
fn cache_kernels() {
    let mut config = CubeClRuntimeConfig::default();
    config.compilation.cache = true;
    config.environment.path = CacheConfig::Global;
    CubeClRuntimeConfig::try_set(config.override_from_env());
}

fn find_adapters() -> Vec<Gpu> {
    cache_kernels();
    let (backends, api) = match cfg!(target_os = "macos") {
        true => (Backends::METAL, WgpuBackend::Metal),
        false => (Backends::VULKAN, WgpuBackend::Vulkan),
    };
    let instance = Instance::new(InstanceDescriptor { backends, ..InstanceDescriptor::new_without_display_handle() });
    let found = cubecl::future::block_on(instance.enumerate_adapters(backends));
    let infos: Vec<AdapterInfo> = found.iter().map(|adapter| adapter.get_info()).collect();

    // CubeCL numbers the adapters of each type apart, and reaches only the first software one.
    let of_type = |wanted: DeviceType, kind: fn(usize) -> WgpuDeviceKind| {
        let infos = infos.iter().filter(move |info| info.device_type == wanted);
        infos.enumerate().map(move |(number, info)| Adapter {
            info: info.clone(),
            device: WgpuDevice::new(kind(number)).on(api),
            opened: OnceLock::new(),
        })
    };
    let adapters = of_type(DeviceType::DiscreteGpu, WgpuDeviceKind::DiscreteGpu)
        .chain(of_type(DeviceType::IntegratedGpu, WgpuDeviceKind::IntegratedGpu))
        .chain(of_type(DeviceType::VirtualGpu, WgpuDeviceKind::VirtualGpu))
        .chain(of_type(DeviceType::Cpu, |_| WgpuDeviceKind::Cpu).take(1));
    let gpu = |(index, adapter)| Gpu {
        index,
        adapter: Arc::new(adapter),
        trusts_matrix_units: true,
        submission_limit: SUBMISSION_LIMIT,
    };
    adapters.enumerate().map(gpu).collect()
}

impl Gpu {
    /// All adapters, with discrete GPUs first and software ones last. The drivers are asked once in a process.
    pub fn all() -> Vec<Self> {
        static ALL: OnceLock<Vec<Gpu>> = OnceLock::new();
        DRIVERS_PROCESS.get_or_init(std::process::id);
        if Self::check_reachable().is_ok() { ALL.get_or_init(find_adapters).clone() } else { Vec::new() }
    }

    /// Fails in a process that was forked after its parent had loaded the drivers, whose threads a fork leaves behind.
    pub fn check_reachable() -> Result<(), RuntimeError> {
        match DRIVERS_PROCESS.get() {
            Some(&process) if process != std::process::id() => Err(RuntimeError::Forked),
            _ => Ok(()),
        }
    }

    pub fn name(&self) -> &str {
        &self.adapter.info.name
    }

    /// The name and the version of its driver.
    pub fn driver(&self) -> String {
        format!("{} {}", self.adapter.info.driver, self.adapter.info.driver_info).trim().into()
    }

    /// Whether it only emulates a GPU, which is far slower than [`Device::Cpu`](crate::Device::Cpu).
    pub fn is_software(&self) -> bool {
        self.adapter.info.device_type == DeviceType::Cpu
    }

    /// Whether it can multiply in [`Precision::Mixed`](crate::Precision::Mixed).
    pub fn has_matrix_units(&self) -> bool {
        self.matrix_units().is_some()
    }

    /// This adapter, with or without leave to use its matrix units. Without, it multiplies in float32.
    pub fn trusting_matrix_units(&self, trusts_matrix_units: bool) -> Self {
        Self { trusts_matrix_units, ..self.clone() }
    }

    /// This adapter, with another limit on the operations in sequence that its driver is given at once.
    pub fn with_submission_limit(&self, submission_limit: usize) -> Self {
        Self { submission_limit, ..self.clone() }
    }

    /// Its address on the bus, as in `0000:65:00.0`, where the driver tells.
    pub fn pci_address(&self) -> Option<String> {
        Some(self.client().ok()?.properties().identity.physical.as_ref()?.pci_address?.to_string())
    }

    /// The language that its kernels are compiled to, as in `spirv`, `msl` or `wgsl`.
    pub fn kernel_language(&self) -> Result<&'static str, RuntimeError> {
        Ok(self.client()?.name().trim_start_matches("wgpu<").trim_end_matches('>'))
    }

    pub(crate) fn matrix_units(&self) -> Option<MatrixUnits> {
        MatrixUnits::of(&self.client().ok()?).filter(|_| self.trusts_matrix_units)
    }

    /// Whether it is a card of its own, and not part of a processor.
    pub fn is_discrete(&self) -> bool {
        self.adapter.info.device_type == DeviceType::DiscreteGpu
    }

    /// How many lanes of a program that takes all registers run at once. Vulkan does not tell a card's size, so this is
    /// the figure of a modest one of its kind.
    pub fn concurrent_lanes(&self) -> usize {
        if self.is_discrete() { 8192 } else { 1024 }
    }

    /// Tells it from every other model of card, and from itself under another driver.
    pub fn identity(&self) -> String {
        let AdapterInfo { vendor, device, .. } = self.adapter.info;
        format!("{} ({vendor:04x}:{device:04x}), driver {}", self.name(), self.driver())
    }

    pub(crate) fn runtime_device(&self) -> cubecl::Device {
        cubecl::Device::Wgpu(self.adapter.device.clone())
    }

    /// Opens the adapter at the first call.
    pub(crate) fn client(&self) -> Result<Client, RuntimeError> {
        Self::check_reachable()?;
        let open = || match try_init_setup::<AutoGraphicsApi>(&self.adapter.device, RuntimeOptions::default()) {
            // The program may have opened it already, for tensors of its own.
            Ok(_) | Err(WgpuInitError::Registration { .. }) => Ok(()),
            Err(error) => Err(RuntimeError::Gpu(error.to_string())),
        };
        self.adapter.opened.get_or_init(open).clone()?;
        Ok(self.runtime_device().client())
    }
}
