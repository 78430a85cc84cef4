//! The keys that a search varies. Each has its values laid out along positions from 0 to 1.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::config::{Algo, ConfigError};

/// The dimensions of a search, by their config keys.
pub(super) type Space = BTreeMap<String, Dimension>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Dimension {
    /// Listed values, in such an order that neighbours are alike.
    Choices(Vec<Value>),
    Range(Range),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    low: f64,
    high: f64,
    #[serde(default)]
    scale: Scale,
}

/// What a range is even in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Scale {
    #[default]
    Linear,
    Log,
    /// The logarithm of 1 − x, which suits a discount.
    Horizon,
}

fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

impl Scale {
    fn stretch(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.ln(),
            Self::Horizon => (1.0 - value).ln(),
        }
    }

    /// Rounded, since people read these.
    fn restore(self, stretched: f64) -> f64 {
        match self {
            Self::Linear => rounded(stretched, 3),
            Self::Log => rounded(stretched.exp(), 2),
            Self::Horizon => rounded(1.0 - rounded(stretched.exp(), 2), 12),
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|integer| integer as f64))
}

impl Dimension {
    pub fn at(&self, position: f64) -> Value {
        match self {
            Self::Choices(choices) => {
                choices[((position * choices.len() as f64) as usize).min(choices.len() - 1)].clone()
            }
            Self::Range(Range { low, high, scale }) => {
                let from = scale.stretch(*low);
                let to = scale.stretch(*high);
                scale.restore(from + position * (to - from)).clamp(*low, *high).into()
            }
        }
    }

    /// The position along this dimension of the nearest value that it has.
    pub fn position(&self, value: &Value) -> f64 {
        match self {
            Self::Choices(choices) => {
                let distance = |choice: &Value| match (number(choice), number(value)) {
                    (Some(choice), Some(value)) => (choice - value).abs(),
                    _ => f64::from(choice != value),
                };
                let nearest =
                    (0..choices.len()).min_by(|&a, &b| distance(&choices[a]).total_cmp(&distance(&choices[b])));
                (nearest.unwrap_or(0) as f64 + 0.5) / choices.len() as f64
            }
            Self::Range(Range { low, high, scale }) => number(value).map_or(0.5, |value| {
                let [from, to, value] = [*low, *high, value.clamp(*low, *high)].map(|value| scale.stretch(value));
                (value - from) / (to - from)
            }),
        }
    }

    /// Positions that between them try every choice, or both ends.
    pub fn extremes(&self) -> Vec<f64> {
        match self {
            Self::Choices(choices) => choices.iter().map(|choice| self.position(choice)).collect(),
            Self::Range(_) => vec![0.0, 1.0],
        }
    }
}

/// The dimensions that a file, or else the built-in space, declares for an algorithm.
pub(super) fn read(path: Option<&Path>, algo: Algo) -> Result<Space, ConfigError> {
    let read =
        |path: &Path| std::fs::read_to_string(path).map_err(|cause| ConfigError::Read { path: path.into(), cause });
    let text = path.map_or(Ok(fdual_configs::SEARCH.into()), read)?;
    let origin = path.unwrap_or(Path::new("")).display().to_string();
    let mut table: Table = text.parse().map_err(|cause| ConfigError::Syntax { origin, cause: Box::new(cause) })?;
    let sections = Algo::ALL.map(|other| table.remove(other.name()).filter(|_| other == algo));
    let mut dimensions = Space::new();
    for value in [table.into()].into_iter().chain(sections.into_iter().flatten()) {
        collect(String::new(), value, &mut |key, dimension| drop(dimensions.insert(key, dimension)))?;
    }
    Ok(dimensions)
}

fn collect(key: String, value: Value, found: &mut impl FnMut(String, Dimension)) -> Result<(), ConfigError> {
    let invalid = |reason: &str| ConfigError::Value { key: key.clone(), reason: reason.into() };
    let dimension = match value {
        Value::Table(table) if !table.contains_key("low") && !table.contains_key("high") => {
            let inner = |name: String| if key.is_empty() { name } else { format!("{key}.{name}") };
            return table.into_iter().try_for_each(|(name, value)| collect(inner(name), value, found));
        }
        Value::Table(table) => {
            let range: Range = table.try_into().map_err(|error: toml::de::Error| invalid(error.message()))?;
            if range.low >= range.high
                || ![range.low, range.high].iter().all(|&end| range.scale.stretch(end).is_finite())
            {
                return Err(invalid("`low` must be below `high`, a log scale above 0, and a horizon below 1"));
            }
            Dimension::Range(range)
        }
        Value::Array(choices) if !choices.is_empty() => Dimension::Choices(choices),
        _ => return Err(invalid("a space gives each key a list of choices, or { low = …, high = … }")),
    };
    found(key, dimension);
    Ok(())
}
