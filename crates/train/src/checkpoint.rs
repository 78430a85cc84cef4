//! The file from which a run carries on: the method's snapshot, with a ledger as its note.

use std::path::Path;

use fdual_model::TensorFile;
use serde::{Deserialize, Serialize};

use crate::error::TrainError;
use crate::events::Extent;
use crate::folder;
use crate::method::Method;

const FORMAT: &str = "checkpoint 1";

/// What a run has done besides learning. Schedules and random streams follow from the seed and the iterations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub env: String,
    pub seed: u64,
    pub iterations: u64,
    /// Whether those were all that was planned.
    pub finished: bool,
    /// Whether the evaluation after the last of them was cut short.
    #[serde(default)]
    pub evaluation_due: bool,
    /// Of all processes so far, and of their training loops alone.
    pub seconds: f64,
    pub training_seconds: f64,
    pub diverged: u64,
    /// The mean return and length of the latest evaluation.
    pub evaluation: Option<(f64, f64)>,
    /// The highest mean return of any evaluation, and the steps taken by then.
    pub best: Option<(f64, u64)>,
    pub events: Vec<Extent>,
    /// Where the latest iterations ran.
    #[serde(default)]
    pub device: Option<DeviceRecord>,
}

/// A device, as a summary names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeviceRecord {
    pub id: String,
    pub hardware: String,
}

pub(crate) fn save(path: &Path, mut snapshot: TensorFile, ledger: &Ledger) -> Result<(), TrainError> {
    snapshot.note = Some(serde_json::to_string(ledger).expect("a ledger is plain data"));
    Ok(snapshot.save(path, FORMAT)?)
}

fn note(snapshot: &TensorFile) -> Result<Ledger, String> {
    serde_json::from_str(snapshot.note.as_deref().unwrap_or_default()).map_err(|error| error.to_string())
}

/// The ledger of a run's checkpoint, or an empty one if the run has no checkpoint.
pub(crate) fn ledger_of(run: &Path) -> Result<Ledger, TrainError> {
    let path = run.join(folder::CHECKPOINT);
    Ok(if path.exists() { TensorFile::load(&path, FORMAT, note)? } else { Ledger::default() })
}

/// `fresh` is the ledger of the same run before its first iteration.
pub(crate) fn restore(
    path: &Path,
    method: &mut dyn Method,
    agent: usize,
    fresh: &Ledger,
) -> Result<Ledger, TrainError> {
    Ok(TensorFile::load(path, FORMAT, |snapshot| {
        let ledger = note(snapshot)?;
        if (&ledger.env, ledger.seed) != (&fresh.env, fresh.seed) {
            return Err(format!("it belongs to another run, of {} with seed {}", ledger.env, ledger.seed));
        }
        method.restore(agent, snapshot, ledger.iterations).map_err(|reason| format!("{reason} for this config"))?;
        Ok(ledger)
    })?)
}
