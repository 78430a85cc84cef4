//! A GPU proves itself before it trains: it does some work beside the CPU, and the verdict is remembered.

mod change;
mod probe;
mod trials;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use cubecl::config::cache::CacheConfig;
use serde::{Deserialize, Serialize};

#[cfg(test)]
pub(crate) use self::change::largest_difference;
pub(crate) use self::probe::Probe;
use self::trials::Failure;
use crate::adapter::Gpu;
use crate::device::Device;
use crate::settings::Precision;

/// With this variable set to 1, every GPU is trusted and nothing is remembered.
const SKIP_VARIABLE: &str = "FDUAL_SKIP_GPU_CHECK";

/// What a GPU's check found. A fault is a clause that says what went wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// With this fault the GPU is of no use, and its matrix units are not tried.
    pub float32_fault: Option<String>,
    /// With this fault it can still train in float32.
    pub mixed_fault: Option<String>,
}

/// The file that remembers a verdict.
#[derive(Serialize, Deserialize)]
struct Record {
    subject: String,
    verdict: Verdict,
}

impl Gpu {
    /// The remembered verdict on this adapter and driver, or else that of a quick check.
    pub fn verdict(&self) -> Verdict {
        if std::env::var_os(SKIP_VARIABLE).is_some_and(|value| value == "1") {
            return Verdict::default();
        }
        self.known_verdict().get_or_init(|| self.recall().unwrap_or_else(|| self.check(trials::quick))).clone()
    }

    /// Checks every kind of kernel anew. The verdict replaces the remembered one.
    pub fn check_fully(&self) -> Verdict {
        self.check(trials::full)
    }

    fn check(&self, trial: fn(&Device, Precision) -> Result<(), Failure>) -> Verdict {
        let mut whole = self.clone();
        whole.trusts_matrix_units = true;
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
            self.remember(&verdict);
        }
        verdict
    }

    /// What a verdict is about. Another release has other kernels.
    fn subject(&self) -> String {
        let language = self.kernel_language().unwrap_or("nothing");
        format!("fdual {} compiled to {language} on {}", env!("CARGO_PKG_VERSION"), self.identity())
    }

    /// It lies beside the compiled kernels.
    fn record_file(&self) -> PathBuf {
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.subject());
        CacheConfig::Global.root().join(format!("fdual-check-{key:016x}.json"))
    }

    fn recall(&self) -> Option<Verdict> {
        let record: Record = serde_json::from_slice(&std::fs::read(self.record_file()).ok()?).ok()?;
        (record.subject == self.subject()).then_some(record.verdict)
    }

    /// Where the cache cannot be written, the check is simply made again next time.
    fn remember(&self, verdict: &Verdict) {
        let record = Record { subject: self.subject(), verdict: verdict.clone() };
        let text = serde_json::to_vec_pretty(&record).expect("a record is plain data");
        let _ = std::fs::create_dir_all(CacheConfig::Global.root());
        let _ = fdual_model::replace_file(&self.record_file(), &text);
    }
}
