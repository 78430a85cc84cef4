//! The numbers that a host's environments give in `info`, as curves.

use fdual_envs::{TermKind, TermName};

/// An environment may invent names without end, so only the first so many get curves.
const MAX_CURVES: usize = 256;
/// The entry that says at an episode's end whether it succeeded, as in Stable-Baselines3.
const SUCCESS: &str = "is_success";

/// An entry of a step's `info`.
pub struct InfoEntry {
    pub name: String,
    /// Each environment's value, which is NaN where it gave none.
    pub values: Vec<f32>,
}

/// The entries that have been seen so far, in the order of their first appearance.
#[derive(Default)]
pub(super) struct InfoCurves {
    names: Vec<String>,
}

impl InfoCurves {
    /// The tag of each entry's curve. Gymnasium's names for the terms of a reward start with `reward_`.
    pub fn tags(&self) -> Vec<String> {
        let tag = |name: &String| {
            let kind = if name.starts_with("reward_") { TermKind::Reward } else { TermKind::Metric };
            if name == SUCCESS { "rollout/success_rate".into() } else { TermName { kind, name: name.clone() }.tag() }
        };
        self.names.iter().map(tag).collect()
    }

    /// The number of each entry's curve, if it gets one.
    pub fn number(&mut self, entries: &[InfoEntry]) -> Vec<Option<usize>> {
        let mut curve_of = |name: &String| {
            if !self.names.contains(name) && self.names.len() < MAX_CURVES {
                self.names.push(name.clone());
            }
            self.names.iter().position(|known| known == name)
        };
        entries.iter().map(|entry| curve_of(&entry.name)).collect()
    }

    /// Enters one environment's values into its episode's. Success keeps its latest value, and the others are summed.
    pub fn enter(&self, entries: &[InfoEntry], curves: &[Option<usize>], env: usize, episode: &mut Vec<f64>) {
        episode.resize(self.names.len(), 0.0);
        for (entry, &curve) in entries.iter().zip(curves) {
            let value = f64::from(entry.values[env]);
            if let Some(curve) = curve.filter(|_| !value.is_nan()) {
                episode[curve] = if entry.name == SUCCESS { value } else { episode[curve] + value };
            }
        }
    }
}
