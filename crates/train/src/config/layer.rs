//! One source of a config's values: the defaults, a preset, a file or an assignment.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use super::recording::is_in_python_file;
use super::{Algo, ConfigError, DivergenceChoice, in_home};

pub(super) const TASK: &str = "env.name";
pub(super) const PRESET: &str = "preset";
pub(super) const INIT: &str = "init";
pub(super) const RECORDING: &str = "recording";
const DIVERGENCE: &str = "objective.divergence";
/// These may be written in any case, as in `PPO` or `KL`.
const CHOICES: [&str; 5] = ["algo", "device", PRESET, DIVERGENCE, "model.activation"];
/// A single number stands for a list of one in these.
const LAYER_LISTS: [&str; 2] = ["model.hidden", "model.critic_hidden"];
/// These lists of names may be written as one text with commas.
pub(super) const NAME_LISTS: [&str; 2] = ["model.policy_keys", "model.critic_keys"];
/// Setting one of these unsets the other.
pub(super) const ALTERNATIVES: [&str; 2] = ["objective.epsilon", "objective.temperature"];

/// The choices besides the algorithms that may have a section, each with its key.
const VARIANTS: [(&str, &str); 5] = [
    ("objective.setting", "average-reward"),
    ("objective.critic", "residual"),
    (DIVERGENCE, "total-variation"),
    (DIVERGENCE, "reverse-kl"),
    (DIVERGENCE, "neyman"),
];

/// The section that is in force for a host's environments.
const HOSTED: &str = "python";

/// A part of a layer that applies only where it has been chosen.
#[derive(Clone, Copy)]
struct Section {
    name: &'static str,
    /// The key that chooses the section by having its name as the value. No key chooses a host's section.
    chooser: Option<&'static str>,
}

/// All sections. Later ones override earlier ones, so a variant wins over what was tuned without it.
fn sections() -> impl Iterator<Item = Section> {
    let [fdual, ppo, fdual_q, others @ ..] = Algo::ALL.map(|algo| ("algo", algo.name()));
    let chosen = [fdual, ppo, fdual_q].into_iter().chain(VARIANTS).chain(others);
    chosen.map(|(key, name)| Section { name, chooser: Some(key) }).chain([Section { name: HOSTED, chooser: None }])
}

/// Values by their dotted keys.
#[derive(Clone, Default)]
pub(super) struct Layer(BTreeMap<String, Value>);

impl Layer {
    pub fn naming(task: &str) -> Self {
        Self([(TASK.into(), task.into())].into())
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self, ConfigError> {
        let table: Table =
            text.parse().map_err(|cause| ConfigError::Syntax { origin: origin.into(), cause: Box::new(cause) })?;
        let mut layer = Self::default();
        table.into_iter().for_each(|(key, value)| layer.insert(key, value));
        Ok(layer)
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = std::fs::read_to_string(path).map_err(|cause| ConfigError::Read { path: path.into(), cause })?;
        Ok(Self::parse(&text, &path.display().to_string())?.within(path.parent().unwrap_or(path)))
    }

    /// A layer of one `key=value`. The value is TOML if it parses as that, and may leave out a list's brackets or a
    /// string's quotes.
    pub fn assignment(text: &str) -> Result<Self, ConfigError> {
        let (key, value) = text.split_once('=').ok_or_else(|| ConfigError::Assignment(text.into()))?;
        // Python's tuples stand for lists.
        let value = value.trim();
        let value = value.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(value);
        let parsed = value.parse().ok().or_else(|| value.parse().ok().map(Value::Float));
        let mut layer = Self::default();
        layer.insert(
            key.trim().into(),
            parsed.or_else(|| format!("[{value}]").parse().ok()).unwrap_or_else(|| value.into()),
        );
        Ok(layer)
    }

    /// Takes the task's files, and the run to start from, from `folder` if their paths are relative.
    pub fn within(mut self, folder: &Path) -> Self {
        let is_in_file = self.get(TASK).and_then(Value::as_str).is_some_and(is_in_python_file);
        // Beside a recording, the keys of `env` only tell what it was made from.
        let task_files: &[&str] = match self.get(RECORDING) {
            Some(_) => &[RECORDING],
            None if is_in_file => &["env.xml_file", TASK],
            None => &["env.xml_file"],
        };
        for &key in task_files.iter().chain(&[INIT]) {
            if let Some(Value::String(path)) = self.0.get_mut(key).filter(|path| path.as_str() != Some("")) {
                *path = folder.join(in_home(Path::new(path))).display().to_string();
            }
        }
        self
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// Each of its keys, with the name of its section if it is in one.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The names of the sections that this layer's values choose.
    pub fn chosen_sections(&self, is_hosted: bool) -> Vec<&'static str> {
        let is_chosen = |section: &Section| match section.chooser {
            Some(key) => self.get(key).and_then(Value::as_str) == Some(section.name),
            None => is_hosted,
        };
        sections().filter(is_chosen).map(|section| section.name).collect()
    }

    /// The first key whose values differ.
    pub fn difference(&self, other: &Self) -> Option<String> {
        self.0.keys().chain(other.0.keys()).find(|&key| self.0.get(key) != other.0.get(key)).cloned()
    }

    /// This layer for the task that another names. Options that it has for a task of its own are dropped with that.
    pub fn under_task_of(mut self, other: &Self) -> Self {
        self.0.remove(RECORDING);
        if self.0.remove(TASK).is_some_and(|own| other.0.get(TASK) != Some(&own)) {
            self.0.retain(|key, _| !without_section(key).starts_with("env."));
        }
        self
    }

    fn insert(&mut self, key: String, value: Value) {
        let plain_key = without_section(&key);
        match value {
            // A task's options go to it as they are.
            value if plain_key.starts_with("env.") => drop(self.0.insert(key, value)),
            Value::Table(table) => {
                table.into_iter().for_each(|(inner, value)| self.insert(format!("{key}.{inner}"), value))
            }
            Value::String(name) if name != name.to_lowercase() && CHOICES.contains(&plain_key) => {
                self.insert(key, name.to_lowercase().into())
            }
            // An α that has a name is known by it, and so takes its section.
            value if plain_key == DIVERGENCE => {
                self.0.insert(key, DivergenceChoice::try_from(value.clone()).map_or(value, Value::from));
            }
            value if key == "env" => self.insert(TASK.into(), value),
            Value::Integer(width) if LAYER_LISTS.contains(&plain_key) => self.insert(key, vec![width].into()),
            Value::String(names) if NAME_LISTS.contains(&plain_key) => {
                let names = names.trim_matches(['[', ']']).split(',').map(str::trim);
                self.insert(key, names.filter(|name| !name.is_empty()).collect::<Vec<_>>().into())
            }
            value => drop(self.0.insert(key, value)),
        }
    }

    /// Takes in values that override its own.
    pub fn overlay(&mut self, values: impl Iterator<Item = (String, Value)>) {
        let values: BTreeMap<_, _> = values.collect();
        if ALTERNATIVES.iter().any(|&key| values.contains_key(key)) {
            self.0.retain(|key, _| !ALTERNATIVES.contains(&key.as_str()));
        }
        self.0.extend(values);
    }

    /// The keys in the named section, or those in none.
    pub fn section(&self, name: Option<&str>) -> impl Iterator<Item = (String, Value)> {
        let inside = move |(key, value): (&String, &Value)| {
            let (owner, key) = split_section(key);
            (owner == name).then(|| (key.to_owned(), value.clone()))
        };
        self.0.iter().filter_map(inside)
    }

    pub fn into_table(self) -> Table {
        let mut table = Table::new();
        for (key, value) in self.0 {
            let Some((section, key)) = key.split_once('.') else {
                table.insert(key, value);
                continue;
            };
            if let Value::Table(section) = table.entry(section).or_insert_with(|| Table::new().into()) {
                section.insert(key.into(), value);
            }
        }
        table
    }
}

/// The section that a key is in, if any, and the rest of the key.
fn split_section(key: &str) -> (Option<&'static str>, &str) {
    let split = |Section { name, .. }| Some((Some(name), key.strip_prefix(name)?.strip_prefix('.')?));
    sections().find_map(split).unwrap_or((None, key))
}

pub(super) fn without_section(key: &str) -> &str {
    let (_, rest) = split_section(key);
    rest
}
