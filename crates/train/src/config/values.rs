//! Values that people write in more than one way.

use std::fmt;
use std::str::FromStr;

use fdual_objectives::{Custom, Family};
use serde::{Deserialize, Serialize};
use toml::Value;

/// A whole number, written as `1000000`, `1_000_000`, `1e6` or `1M`. The suffixes are k, M, and G or B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(pub u64);

impl TryFrom<Value> for Count {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0).then_some(number as u64);
        let count = match &value {
            Value::Integer(integer) => u64::try_from(*integer).ok(),
            Value::Float(float) => whole(*float),
            Value::String(text) => {
                let text = text.trim().to_lowercase().replace('_', "");
                let exponents = [("k", "e3"), ("m", "e6"), ("g", "e9"), ("b", "e9")];
                let expanded = exponents
                    .iter()
                    .find_map(|(suffix, exponent)| Some(text.strip_suffix(suffix)?.to_owned() + exponent));
                expanded.unwrap_or(text).parse().ok().and_then(whole)
            }
            _ => None,
        };
        count.map(Self).ok_or_else(|| format!("must be a positive whole number such as 64, 1e6 or 1M, but is {value}"))
    }
}

impl From<Count> for usize {
    fn from(count: Count) -> Self {
        count.0.try_into().unwrap_or(Self::MAX)
    }
}

/// A divergence, written as its name or its α. A recorded one is written as JSON. One that a Rust program defined
/// is written `custom`, and read as `None`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct DivergenceChoice(pub Option<Family>);

const CUSTOM: &str = "custom";
const RECORDED_FORMAT: &str = "divergence 1";

/// The JSON of a recorded divergence.
#[derive(Serialize, Deserialize)]
struct StoredDivergence<T> {
    format: String,
    formulas: T,
}

fn read_recorded(json: &str) -> Result<Family, String> {
    let unsound = |reason: &dyn ToString| format!("it is not a recorded divergence: {}", reason.to_string());
    let StoredDivergence { format, formulas } = serde_json::from_str(json).map_err(|error| unsound(&error))?;
    if format != RECORDED_FORMAT {
        return Err(unsound(&format!("its format is {format:?}, and this release reads {RECORDED_FORMAT:?}")));
    }
    Custom::recorded(formulas).map(Family::Custom).map_err(|error| unsound(&error))
}

impl From<Family> for DivergenceChoice {
    fn from(family: Family) -> Self {
        Self(Some(family))
    }
}

impl TryFrom<Value> for DivergenceChoice {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let family = match &value {
            Value::Integer(integer) => Some(Family::Alpha(*integer as f64)),
            Value::Float(float) => Some(Family::Alpha(*float)),
            Value::String(name) if name == CUSTOM => return Ok(Self(None)),
            Value::String(json) if json.starts_with('{') => Some(read_recorded(json)?),
            Value::String(name) => Family::named(name).or_else(|| name.parse().ok().map(Family::Alpha)),
            _ => None,
        };
        family.map(Self::from).ok_or_else(|| {
            let names = Family::NAMED.map(|(name, _)| name);
            let typed = value.as_str().unwrap_or_default();
            // Another name for a divergence, such as `chi2`, is no slip of the finger.
            let misspelt = names.iter().find(|name| strsim::damerau_levenshtein(typed, name) <= name.len() / 3);
            let hint = misspelt.map(|name| format!("; the nearest is `{name}`")).unwrap_or_default();
            format!("must be a number α or one of {}, but is {value}{hint}", names.join(", "))
        })
    }
}

impl From<DivergenceChoice> for Value {
    fn from(DivergenceChoice(family): DivergenceChoice) -> Self {
        match (Family::NAMED.iter().find(|(_, named)| Some(*named) == family), family) {
            (Some(&(name, _)), _) => name.into(),
            (None, Some(Family::Alpha(alpha))) => alpha.into(),
            (None, Some(Family::Custom(custom))) if let Some(formulas) = custom.recording() => {
                let stored = StoredDivergence { format: RECORDED_FORMAT.into(), formulas };
                serde_json::to_string(&stored).expect("programs are plain data").into()
            }
            (None, _) => CUSTOM.into(),
        }
    }
}

/// `auto`, `cpu`, `gpu` or `gpu:N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Gpu(usize),
}

impl FromStr for DeviceChoice {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "gpu" => Some(Self::Gpu(0)),
            _ => text.strip_prefix("gpu:").and_then(|index| index.parse().ok()).map(Self::Gpu),
        }
        .ok_or_else(|| format!("must be auto, cpu, gpu or gpu:N, but is `{text}`"))
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => formatter.write_str("auto"),
            Self::Cpu => formatter.write_str("cpu"),
            Self::Gpu(index) => write!(formatter, "gpu:{index}"),
        }
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<DeviceChoice> for String {
    fn from(choice: DeviceChoice) -> Self {
        choice.to_string()
    }
}
