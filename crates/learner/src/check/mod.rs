//! A GPU proves itself before it trains: it does some work beside the CPU, and the verdict is stored.

mod change;
mod probe;
mod trials;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use fdual_runtime::{Device, Gpu, Precision, cache_folder};
use serde::{Deserialize, Serialize};

#[cfg(test)]
pub(crate) use self::change::largest_difference;
pub(crate) use self::probe::Probe;
use self::trials::Failure;

/// The environment variable which, set to 1, has every GPU trusted and no verdict stored.
const SKIP_VARIABLE: &str = "FDUAL_SKIP_GPU_CHECK";

/// What a GPU's check found. A fault is a clause that says what went wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// A fault in float32. With one, the GPU is of no use and its matrix units are not tried.
    pub float32_fault: Option<String>,
    /// A fault of the matrix units. With one, the GPU can still train in float32.
    pub mixed_fault: Option<String>,
}

/// The file that stores a verdict.
#[derive(Serialize, Deserialize)]
struct Record {
    subject: String,
    verdict: Verdict,
}

impl Verdict {
    /// The stored verdict on this adapter and driver, or else that of a quick check.
    pub fn of(gpu: &Gpu) -> Self {
        /// The verdicts that this process has needed, by the adapter's index.
        static KNOWN: Mutex<BTreeMap<usize, Verdict>> = Mutex::new(BTreeMap::new());
        if std::env::var_os(SKIP_VARIABLE).is_some_and(|value| value == "1") {
            return Self::default();
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(gpu.index).or_insert_with(|| load(gpu).unwrap_or_else(|| check(gpu, trials::quick))).clone()
    }

    /// Checks every kind of kernel anew. The verdict replaces the stored one.
    pub fn of_full_check(gpu: &Gpu) -> Self {
        check(gpu, trials::full)
    }
}

fn check(gpu: &Gpu, trial: fn(&Device, Precision) -> Result<(), Failure>) -> Verdict {
    let whole = gpu.trusting_matrix_units(true);
    let device = Device::Gpu(whole.clone());
    let float32 = trial(&device, Precision::Float32).err();
    let tries_mixed = float32.is_none() && whole.has_matrix_units();
    let mixed = tries_mixed.then(|| trial(&device, Precision::Mixed).err()).flatten();

    let may_pass_later = [&float32, &mixed].iter().any(|failure| matches!(failure, Some(Failure::Error(_))));
    let describe = |failure| match failure {
        Failure::Mismatch(fault) => fault,
        Failure::Error(error) => error.to_string(),
    };
    let verdict = Verdict { float32_fault: float32.map(describe), mixed_fault: mixed.map(describe) };
    if !may_pass_later {
        store(gpu, &verdict);
    }
    verdict
}

/// What a verdict is about. Another release has other kernels.
fn subject(gpu: &Gpu) -> String {
    let language = gpu.kernel_language().unwrap_or("nothing");
    format!("fdual {} compiled to {language} on {}", env!("CARGO_PKG_VERSION"), gpu.identity())
}

/// The file of an adapter's verdict, which lies beside the compiled kernels.
fn record_file(gpu: &Gpu) -> PathBuf {
    let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(subject(gpu));
    cache_folder().join(format!("fdual-check-{key:016x}.json"))
}

fn load(gpu: &Gpu) -> Option<Verdict> {
    let record: Record = serde_json::from_slice(&std::fs::read(record_file(gpu)).ok()?).ok()?;
    (record.subject == subject(gpu)).then_some(record.verdict)
}

/// Writes a verdict down. Where the cache cannot be written, the check is simply made again next time.
fn store(gpu: &Gpu, verdict: &Verdict) {
    let record = Record { subject: subject(gpu), verdict: verdict.clone() };
    let text = serde_json::to_vec_pretty(&record).expect("a record is plain data");
    let _ = std::fs::create_dir_all(cache_folder());
    let _ = fdual_model::replace_file(&record_file(gpu), &text);
}
