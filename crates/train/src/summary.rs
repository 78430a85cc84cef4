use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The contents of `summary.json`. docs/runs.md explains each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub env: String,
    pub algo: String,
    pub seed: u64,
    pub device: String,
    pub hardware: String,
    pub steps: u64,
    pub seconds: f64,
    pub steps_per_second: f64,
    pub eval_return: f64,
    pub eval_length: f64,
    pub eval_episodes: u64,
    pub best_eval_return: f64,
    pub best_eval_steps: u64,
    pub diverged_episodes: u64,
    #[serde(default)]
    pub eval_diverged_episodes: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub eval_measures: BTreeMap<String, f64>,
}

impl Summary {
    /// A clause on the episodes that blew up, to stand beside the score, if any did.
    pub fn blow_up_note(&self) -> Option<String> {
        let Self { eval_diverged_episodes: evaluated, diverged_episodes: trained, .. } = self;
        (evaluated + trained > 0)
            .then(|| format!("episodes that blew up: {evaluated} in the evaluation, {trained} in training"))
    }

    /// The summary of a run, if it has finished.
    pub(crate) fn read(run: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(run.join(crate::folder::SUMMARY)).ok()?).ok()
    }
}
