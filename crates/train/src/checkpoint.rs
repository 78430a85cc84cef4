//! The file from which a run carries on: the method's snapshot, with a ledger as its note.

use std::collections::BTreeMap;
use std::path::Path;

use fdual_learner::BlowUps;
use fdual_model::TensorFile;
use serde::{Deserialize, Serialize};

use crate::error::TrainError;
use crate::events::Extent;
use crate::folder;
use crate::method::Method;

const FORMAT: &str = "checkpoint 1";
/// What comes before the names of the best policy's tensors. A copy of that policy goes with the ledger that names it.
const BEST_PREFIX: &str = "best.";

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
    /// The seconds of all the run's processes so far, and those of their training loops alone.
    pub seconds: f64,
    pub training_seconds: f64,
    pub diverged: u64,
    /// The mean return and length of the latest evaluation.
    pub evaluation: Option<(f64, f64)>,
    /// The highest mean return of any evaluation, and the steps taken by then.
    pub best: Option<(f64, u64)>,
    pub events: Vec<Extent>,
    /// How many episodes of the latest evaluation blew up.
    #[serde(default)]
    pub evaluation_diverged: u64,
    /// The task's measures in the latest evaluation.
    #[serde(default)]
    pub measures: BTreeMap<String, f64>,
    /// Among the training episodes that have been logged since these were last judged.
    #[serde(default)]
    pub blow_ups: BlowUps,
    /// The value of each key that may not change once the run has started.
    #[serde(default)]
    pub fixed_keys: BTreeMap<String, String>,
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

pub(crate) fn save(
    path: &Path,
    mut snapshot: TensorFile,
    ledger: &Ledger,
    best_policy: Option<&TensorFile>,
) -> Result<(), TrainError> {
    best_policy.into_iter().for_each(|policy| snapshot.nest(BEST_PREFIX, policy));
    snapshot.note = Some(serde_json::to_string(ledger).expect("a ledger is plain data"));
    Ok(snapshot.save(path, FORMAT)?)
}

fn note(snapshot: &TensorFile) -> Result<Ledger, String> {
    serde_json::from_str(snapshot.note.as_deref().unwrap_or_default()).map_err(|error| error.to_string())
}

/// The ledger of a run's checkpoint, or an empty one if the run has no checkpoint.
pub(crate) fn ledger_of(run: &Path) -> Result<Ledger, TrainError> {
    let path = run.join(folder::CHECKPOINT);
    Ok(if path.exists() { TensorFile::load(&path, &[FORMAT], note)? } else { Ledger::default() })
}

/// What a checkpoint holds besides the method's snapshot.
pub(crate) struct Restored {
    pub ledger: Ledger,
    pub best_policy: Option<TensorFile>,
}

/// `fresh` is the ledger of the same run before its first iteration.
pub(crate) fn restore(
    path: &Path,
    method: &mut dyn Method,
    agent: usize,
    fresh: &Ledger,
) -> Result<Restored, TrainError> {
    Ok(TensorFile::load(path, &[FORMAT], |snapshot| {
        let mut ledger = note(snapshot)?;
        if (&ledger.env, ledger.seed) != (&fresh.env, fresh.seed) {
            return Err(format!("it belongs to another run, of {} with seed {}", ledger.env, ledger.seed));
        }
        method.restore(agent, snapshot, ledger.iterations).map_err(|reason| format!("{reason} for this config"))?;
        ledger.fixed_keys = fresh.fixed_keys.clone();
        Ok(Restored { ledger, best_policy: snapshot.nested(BEST_PREFIX) })
    })?)
}
