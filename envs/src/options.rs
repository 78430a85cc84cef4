//! A task's keyword arguments. Reading one declares it, with its default.

use std::ops::RangeInclusive;

use toml::{Table, Value};

use crate::error::EnvError;
use crate::spelling::nearest;

/// Float32 counts an episode's steps.
pub(crate) const MAX_STEPS: u32 = 1 << 24;

pub(crate) struct Options<'a> {
    values: &'a mut Table,
    read: Vec<String>,
    /// Whether they are those of a stored run.
    pub are_stored: bool,
}

fn as_number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|integer| integer as f64)).filter(|number| !number.is_nan())
}

impl<'a> Options<'a> {
    pub fn new(values: &'a mut Table, are_stored: bool) -> Self {
        Self { values, read: Vec::new(), are_stored }
    }

    /// Gives the options that have no value yet those of a built-in text of TOML.
    pub fn offer(&mut self, defaults: &str) {
        for (name, value) in defaults.parse::<Table>().expect("built-in defaults are sound") {
            self.values.entry(name).or_insert(value);
        }
    }

    /// Whether an option was given, or has been read.
    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn get<T>(
        &mut self,
        name: &str,
        default: impl Into<Value>,
        expected: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, EnvError> {
        self.read.push(name.into());
        let value = self.values.entry(name).or_insert_with(|| default.into());
        convert(value).ok_or_else(|| EnvError::Option {
            name: name.into(),
            expected: expected.into(),
            found: value.to_string(),
        })
    }

    pub fn number(&mut self, name: &str, default: f64) -> Result<f64, EnvError> {
        self.number_within(name, default, [-1e9, 1e9])
    }

    pub fn number_within(&mut self, name: &str, default: f64, [least, most]: [f64; 2]) -> Result<f64, EnvError> {
        let written = |end: f64| {
            if end == 0.0 || (0.01..1e4).contains(&end.abs()) { end.to_string() } else { format!("{end:e}") }
        };
        self.get(name, default, &format!("a number from {} to {}", written(least), written(most)), |value| {
            as_number(value).filter(|number| (least..=most).contains(number))
        })
    }

    /// One of some named values, of which the first is the default.
    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<T, EnvError> {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        self.get(name, names[0], &format!("one of {}", names.join(", ")), |value| {
            choices.iter().find(|(name, _)| value.as_str() == Some(name)).map(|&(_, choice)| choice)
        })
    }

    /// A list of names, which may be written as one text with commas.
    pub fn names(&mut self, name: &str, default: Vec<String>) -> Result<Vec<String>, EnvError> {
        self.get(name, default, "a list of names", |value| match value {
            Value::String(text) => {
                let names = text.trim_matches(['[', ']']).split(',').map(str::trim);
                Some(names.filter(|name| !name.is_empty()).map(String::from).collect())
            }
            list => list.as_array()?.iter().map(|name| name.as_str().map(String::from)).collect(),
        })
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool, EnvError> {
        self.get(name, default, "true or false", |value| {
            value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
        })
    }

    pub fn count(&mut self, name: &str, default: u32, range: RangeInclusive<u32>) -> Result<u32, EnvError> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        let whole = |number: &f64| {
            number.fract() == 0.0 && (f64::from(*range.start())..=f64::from(*range.end())).contains(number)
        };
        self.get(name, default, &expected, |value| as_number(value).filter(whole).map(|number| number as u32))
    }

    pub fn reset_noise_scale(&mut self, default: f64) -> Result<f64, EnvError> {
        self.number("reset_noise_scale", default)
    }

    pub fn time_limit(&mut self, default: u32) -> Result<u32, EnvError> {
        self.count("max_episode_steps", default, 1..=MAX_STEPS)
    }

    /// A range whose ends may be infinite.
    pub fn range(&mut self, name: &str, default: [f64; 2]) -> Result<[f64; 2], EnvError> {
        self.range_within(name, default, [f64::NEG_INFINITY, f64::INFINITY])
    }

    pub fn range_within(
        &mut self,
        name: &str,
        default: [f64; 2],
        [least, most]: [f64; 2],
    ) -> Result<[f64; 2], EnvError> {
        self.get(name, default.to_vec(), &format!("[low, high] with {least} ≤ low ≤ high ≤ {most}"), |value| {
            let [low, high] = &value.as_array()?[..] else { return None };
            Some([as_number(low)?, as_number(high)?]).filter(|&[low, high]| {
                [least, low, high, most].is_sorted() && low < f64::INFINITY && high > f64::NEG_INFINITY
            })
        })
    }

    /// A text, or `None` if it is empty.
    pub fn text(&mut self, name: &str) -> Result<Option<String>, EnvError> {
        self.text_or(name, "")
    }

    pub fn text_or(&mut self, name: &str, default: &str) -> Result<Option<String>, EnvError> {
        self.get(name, default, "text", |value| {
            value.as_str().map(|text| Some(text.to_owned()).filter(|text| !text.is_empty()))
        })
    }

    pub fn refuse_unread(self, task: &str) -> Result<(), EnvError> {
        let Some(name) = self.values.keys().find(|name| !self.read.contains(name)) else { return Ok(()) };
        let nearest = nearest(name, self.read.iter().map(String::as_str)).unwrap_or_default().into();
        Err(EnvError::UnknownOption { task: task.into(), name: name.clone(), nearest })
    }
}
