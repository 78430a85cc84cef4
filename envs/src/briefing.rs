//! What a task tells people about itself.

use std::collections::BTreeMap;

/// See [`Task::briefing`](crate::Task::briefing).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Briefing {
    /// What the task worked out for itself, in a sentence that a run prints.
    pub choices: Option<String>,
    /// What it takes to run a policy elsewhere. It becomes the metadata of an ONNX file.
    pub deployment: BTreeMap<String, serde_json::Value>,
    /// The [metrics](crate::metric) that an evaluation reports beside the return.
    pub measures: Vec<Measure>,
}

/// A metric as an evaluation reports it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    /// The name of the metric.
    pub name: &'static str,
    pub unit: &'static str,
    /// Whether it is a mean over steps. Otherwise it is the mean over episodes of its sum in each.
    pub is_per_step: bool,
}
