//! `train devices`, and its report with `--check`.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use fdual_learner::{Device, Gpu, LearnerError, Precision, Verdict, simulation_rate, update_rate};
use indicatif::HumanCount;

/// Each rate is measured at the size of the default presets, and at one that fills a card.
const ENVS: [usize; 2] = [64, 8192];
const MINIBATCHES: [usize; 2] = [256, 16_384];

/// A rate that the report gives for each device.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Simulation { envs: usize },
    Update { samples: usize, precision: Precision },
}

impl Measure {
    fn in_float32() -> impl Iterator<Item = Self> {
        ENVS.map(|envs| Self::Simulation { envs }).into_iter().chain(Self::updates(Precision::Float32))
    }

    fn updates(precision: Precision) -> [Self; 2] {
        MINIBATCHES.map(|samples| Self::Update { samples, precision })
    }

    /// The measure of the CPU that this one is compared with.
    fn counterpart(self) -> Self {
        match self {
            Self::Update { samples, .. } => Self::Update { samples, precision: Precision::Float32 },
            simulation => simulation,
        }
    }

    /// Measures it and prints its line, beside the CPU's rate if that is given.
    fn report(self, device: &Device, cpu_rate: Option<f64>) -> Result<f64> {
        let (title, unit, rate): (_, _, Result<f64, LearnerError>) = match self {
            Self::Simulation { envs } => {
                (format!("Simulating {} Hoppers", HumanCount(envs as u64)), "steps/s", simulation_rate(device, envs))
            }
            Self::Update { samples, precision } => {
                let title = format!("Updating on {} samples, {}", HumanCount(samples as u64), name(precision));
                (title, "updates/s", update_rate(device, samples, precision))
            }
        };
        let rate = rate?;
        let figure = if rate < 10.0 { format!("{rate:.2}") } else { HumanCount(rate as u64).to_string() };
        let ratio = cpu_rate.map(|cpu_rate| format!("{:>9.2} times the CPU", rate / cpu_rate)).unwrap_or_default();
        let line = format!("  {title:<38}{figure:>13} {unit:<9}{ratio}");
        writeln!(stdout(), "{}", line.trim_end())?;
        Ok(rate)
    }
}

fn name(precision: Precision) -> &'static str {
    match precision {
        Precision::Float32 => "float32",
        Precision::Mixed => "mixed",
        Precision::Auto => "auto",
    }
}

fn heading(device: &Device) -> Result<()> {
    Ok(writeln!(stdout(), "{:<7}{}", device.id(), device.description())?)
}

pub fn list() -> Result<()> {
    [Device::Cpu].into_iter().chain(Gpu::all().into_iter().map(Device::Gpu)).try_for_each(|device| heading(&device))
}

/// Each line is printed as soon as it is known, so a driver that hangs or crashes leaves the lines before it.
pub fn check() -> Result<()> {
    let system = std::env::consts::OS;
    let processor = std::env::consts::ARCH;
    writeln!(stdout(), "fdual {} on {system}, {processor}\n", env!("CARGO_PKG_VERSION"))?;
    heading(&Device::Cpu)?;
    let mut cpu_rates = Vec::new();
    for measure in Measure::in_float32() {
        cpu_rates.push((measure, measure.report(&Device::Cpu, None)?));
    }
    let mut failed = Vec::new();
    for gpu in Gpu::all() {
        if !check_gpu(&gpu, &cpu_rates)? {
            failed.push(Device::Gpu(gpu).to_string());
        }
    }
    ensure!(failed.is_empty(), "the check failed on {}", failed.join(" and "));
    Ok(())
}

/// Returns whether it passed in every precision that it has. Only what has passed is timed.
fn check_gpu(gpu: &Gpu, cpu_rates: &[(Measure, f64)]) -> Result<bool> {
    let device = Device::Gpu(gpu.clone());
    writeln!(stdout())?;
    heading(&device)?;
    writeln!(stdout(), "  Driver: {}", gpu.driver())?;
    if let Ok(language) = gpu.kernel_language() {
        writeln!(stdout(), "  Kernels: {language}")?;
    }
    let verdict = Verdict::of_full_check(gpu);
    let print_outcome = |precision, fault: &Option<String>| {
        let outcome = fault.as_ref().map_or("agrees with the CPU".into(), |fault| format!("FAILED: {fault}"));
        writeln!(stdout(), "  Check, {}: {outcome}", name(precision))
    };
    print_outcome(Precision::Float32, &verdict.float32_fault)?;
    if verdict.float32_fault.is_some() {
        return Ok(false);
    }
    let mut measures: Vec<Measure> = Measure::in_float32().collect();
    if gpu.has_matrix_units() {
        print_outcome(Precision::Mixed, &verdict.mixed_fault)?;
        measures.extend(Measure::updates(Precision::Mixed).into_iter().filter(|_| verdict.mixed_fault.is_none()));
    } else {
        writeln!(stdout(), "  It has no matrix units that fdual can use")?;
    }
    for measure in measures {
        let cpu_rate = cpu_rates.iter().find(|(own, _)| *own == measure.counterpart()).map(|&(_, rate)| rate);
        measure.report(&device, cpu_rate)?;
    }
    Ok(verdict.mixed_fault.is_none())
}
