//! Which device a piece of work goes to, and why.

use std::fmt;

use fdual_learner::{Device, Gpu, Precision, Verdict, Workload};

use crate::config::DeviceChoice;
use crate::error::TrainError;

/// A device that has been chosen and, if it is a GPU, has passed its check.
#[derive(Clone, Debug)]
pub struct Placement {
    pub device: Device,
    /// Why it is this device. There is no reason where it was asked for by name.
    pub reason: Option<String>,
    /// What is wrong with each GPU, or with its matrix units, that would otherwise have been taken.
    pub faults: Vec<String>,
    /// Whether a GPU was passed over only because the work is too small for it.
    pub gpu_is_idle: bool,
}

impl DeviceChoice {
    /// The adapter that this names, if it names one. That it exists is all that is checked.
    pub(crate) fn named_gpu(self) -> Result<Option<Gpu>, TrainError> {
        let Self::Gpu(index) = self else { return Ok(None) };
        Gpu::check_reachable()?;
        match Gpu::all() {
            gpus if gpus.is_empty() => Err(TrainError::NoGpu),
            gpus if index >= gpus.len() => Err(TrainError::NoSuchGpu { index, last: gpus.len() - 1 }),
            mut gpus => Ok(Some(gpus.swap_remove(index))),
        }
    }

    /// `auto` takes the device with the lowest estimate for the workload, which is asked for only if there is a choice.
    pub fn place(self, precision: Precision, workload: impl FnOnce() -> Workload) -> Result<Placement, TrainError> {
        if self == Self::Auto {
            return Ok(Placement::fastest(precision, workload));
        }
        let Some(gpu) = self.named_gpu()? else { return Ok(Placement::on(Device::Cpu)) };
        let verdict = Verdict::of(&gpu);
        let device = Device::Gpu(gpu);
        match (verdict.float32_fault, verdict.mixed_fault) {
            (Some(fault), _) => Err(TrainError::FaultyGpu { device: device.to_string(), fault }),
            (None, Some(fault)) if precision != Precision::Float32 => {
                Err(TrainError::FaultyMatrixUnits { device: device.to_string(), fault })
            }
            (None, _) => Ok(Placement::on(device)),
        }
    }
}

/// Two digits are all that an estimate is good for.
fn rough(seconds: f64) -> String {
    let unit = 10f64.powf(seconds.max(1.0).log10().floor() - 1.0);
    format!("{:.*} s", usize::from(unit < 1.0), ((seconds / unit).round() * unit).max(0.1))
}

impl Placement {
    fn on(device: Device) -> Self {
        Self { device, reason: None, faults: Vec::new(), gpu_is_idle: false }
    }

    pub(crate) fn because(device: Device, reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..Self::on(device) }
    }

    /// The device that a run was on before, as its checkpoint names it, if that is still there and sound.
    pub(crate) fn kept(id: &str, hardware: &str, precision: Precision) -> Option<Self> {
        const REASON: &str = "it was trained there so far";
        if id == Device::Cpu.id() {
            return Some(Self::because(Device::Cpu, REASON));
        }
        let is_same_model = |gpu: &Gpu| Device::Gpu(gpu.clone()).description() == hardware;
        let has_other_number = |gpu: &Gpu| Device::Gpu(gpu.clone()).id() != id;
        let gpu = Gpu::all().into_iter().filter(is_same_model).min_by_key(has_other_number)?;
        let mut faults = Vec::new();
        let device = checked(&gpu, precision, &mut faults)?;
        Some(Self { faults, ..Self::because(device, REASON) })
    }

    fn fastest(precision: Precision, workload: impl FnOnce() -> Workload) -> Self {
        let gpus: Vec<Gpu> = Gpu::all().into_iter().filter(|gpu| !gpu.is_software()).collect();
        if let Err(error) = Gpu::check_reachable() {
            return Self::because(Device::Cpu, error);
        } else if gpus.is_empty() {
            return Self::because(Device::Cpu, "there is no GPU");
        }
        let workload = workload();
        let cpu_seconds = workload.seconds_on(&Device::Cpu);
        let mut estimates: Vec<(f64, Gpu)> =
            gpus.into_iter().map(|gpu| (workload.seconds_on(&Device::Gpu(gpu.clone())), gpu)).collect();
        estimates.sort_by(|(first, _), (second, _)| first.total_cmp(second));

        let mut faults = Vec::new();
        for (gpu_seconds, gpu) in estimates {
            let [on_cpu, on_gpu] = [cpu_seconds, gpu_seconds].map(rough);
            if gpu_seconds >= cpu_seconds {
                let reason = format!("estimated at {on_cpu}, against {on_gpu} on {}", Device::Gpu(gpu));
                return Self { faults, gpu_is_idle: true, ..Self::because(Device::Cpu, reason) };
            } else if let Some(device) = checked(&gpu, precision, &mut faults) {
                let reason = format!("estimated at {on_gpu}, against {on_cpu} on the CPU");
                return Self { faults, ..Self::because(device, reason) };
            }
        }
        Self { faults, ..Self::on(Device::Cpu) }
    }
}

/// The GPU, with only those of its parts that have passed their check. What has not is added to `faults`.
fn checked(gpu: &Gpu, precision: Precision, faults: &mut Vec<String>) -> Option<Device> {
    let verdict = Verdict::of(gpu);
    let device = Device::Gpu(gpu.clone());
    if let Some(fault) = verdict.float32_fault {
        faults.push(format!("{device} is not used, since it failed its check: {fault}"));
        return None;
    }
    let Some(fault) = verdict.mixed_fault.filter(|_| precision != Precision::Float32) else { return Some(device) };
    faults.push(format!("{device} multiplies in float32, since its matrix units failed their check: {fault}"));
    Some(Device::Gpu(gpu.trusting_matrix_units(false)))
}

/// The device, and after a colon its reason and the faults.
impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses: Vec<&str> = self.reason.iter().chain(&self.faults).map(String::as_str).collect();
        let colon = if clauses.is_empty() { "" } else { ": " };
        write!(formatter, "{}{colon}{}", self.device, clauses.join("; "))
    }
}
