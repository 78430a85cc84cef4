//! Builds a config from layers, each overriding those before: the defaults with the task's preset, the user's file
//! and the command line. Within a layer, a section named after a choice that is in force overrides the rest.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use super::{Algo, Config, ConfigError, DivergenceChoice, in_home, invalid, is_built_in};
use crate::host::Host;

macro_rules! config_file {
    ($($part:literal),*) => {
        include_str!(concat!("../../../../configs/", $($part,)* ".toml"))
    };
}

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(($name, [config_file!($name), config_file!("gpu/", $name)])),*]
    };
}

const DEFAULTS: &str = config_file!("default");
const GPU_DEFAULTS: &str = config_file!("gpu/default");
/// Each task's, for a CPU and for a GPU.
const PRESETS: &[(&str, [&str; 2])] = presets![
    "Pendulum-v1",
    "MountainCarContinuous-v0",
    "InvertedPendulum-v5",
    "InvertedDoublePendulum-v5",
    "Reacher-v5",
    "Pusher-v5",
    "Swimmer-v5",
    "Hopper-v5",
    "Walker2d-v5",
    "HalfCheetah-v5",
    "Ant-v5",
    "Humanoid-v5",
    "HumanoidStandup-v5"
];

const TASK: &str = "env.name";
const PRESET: &str = "preset";
const INIT: &str = "init";
const DIVERGENCE: &str = "objective.divergence";
/// These may be written in any case, as in `PPO` or `KL`.
const CHOICES: [&str; 4] = ["algo", "device", PRESET, DIVERGENCE];
/// Setting one of these unsets the other.
const ALTERNATIVES: [&str; 2] = ["objective.epsilon", "objective.temperature"];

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

/// Each with the key that chooses it. Later ones override earlier ones, so a variant wins over what was tuned without it.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    let [fdual, ppo, others @ ..] = Algo::ALL.map(|algo| ("algo", algo.name()));
    [fdual, ppo].into_iter().chain(VARIANTS).chain(others).chain([("", HOSTED)])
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

    /// The value is TOML if it parses as that, and may leave out a list's brackets or a string's quotes.
    fn assignment(text: &str) -> Result<Self, ConfigError> {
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

    /// Takes the robot's file, and the run to start from, from `folder` if their paths are relative.
    pub fn within(mut self, folder: &Path) -> Self {
        for key in ["env.xml_file", INIT] {
            if let Some(Value::String(path)) = self.0.get_mut(key).filter(|path| path.as_str() != Some("")) {
                *path = folder.join(in_home(Path::new(path))).display().to_string();
            }
        }
        self
    }

    pub fn difference(&self, other: &Self) -> Option<String> {
        self.0.keys().chain(other.0.keys()).find(|&key| self.0.get(key) != other.0.get(key)).cloned()
    }

    /// This layer for the task that another names. Options that it has for a task of its own are dropped with that.
    pub fn under_task_of(mut self, other: &Self) -> Self {
        if self.0.remove(TASK).is_some_and(|own| other.0.get(TASK) != Some(&own)) {
            self.0.retain(|key, _| !split_section(key).1.starts_with("env."));
        }
        self
    }

    fn insert(&mut self, key: String, value: Value) {
        let plain_key = split_section(&key).1;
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
            Value::Integer(width) if plain_key == "model.hidden" => self.insert(key, vec![width].into()),
            value => drop(self.0.insert(key, value)),
        }
    }

    fn overlay(&mut self, values: impl Iterator<Item = (String, Value)>) {
        let values: BTreeMap<_, _> = values.collect();
        if ALTERNATIVES.iter().any(|&key| values.contains_key(key)) {
            self.0.retain(|key, _| !ALTERNATIVES.contains(&key.as_str()));
        }
        self.0.extend(values);
    }

    /// The keys in the named section, or those in none.
    fn section(&self, name: Option<&str>) -> impl Iterator<Item = (String, Value)> {
        let inside = move |(key, value): (&String, &Value)| {
            let (owner, key) = split_section(key);
            (owner == name).then(|| (key.to_owned(), value.clone()))
        };
        self.0.iter().filter_map(inside)
    }

    fn into_table(self) -> Table {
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

fn split_section(key: &str) -> (Option<&'static str>, &str) {
    sections()
        .find_map(|(_, name)| Some((Some(name), key.strip_prefix(name)?.strip_prefix('.')?)))
        .unwrap_or((None, key))
}

fn presets(task: &str, choice: Option<&str>) -> impl Iterator<Item = &'static str> {
    // Gymnasium's own task, as in `gymnasium:Hopper-v5`, takes the preset of ours.
    let own = PRESETS.iter().find(|(name, _)| task.rsplit([':', '/']).next() == Some(name));
    let texts = match choice {
        Some("cpu") => [None, own.map(|(_, texts)| texts[0])],
        Some("gpu") => [Some(GPU_DEFAULTS), own.map(|(_, texts)| texts[1])],
        _ => [None, None],
    };
    texts.into_iter().flatten()
}

pub(super) fn resolve(
    files: impl IntoIterator<Item = Layer>,
    assignments: &[impl AsRef<str>],
    host: Option<&dyn Host>,
) -> Result<Config, ConfigError> {
    let mut layers: Vec<Layer> = [Layer::parse(DEFAULTS, "the defaults")?].into_iter().chain(files).collect();
    let first_assignment = layers.len();
    for assignment in assignments {
        layers.push(Layer::assignment(assignment.as_ref())?.within(Path::new("")));
    }
    let known: Vec<&str> =
        layers[0].0.keys().map(|key| split_section(key).1).chain(ALTERNATIVES).chain([TASK, INIT]).collect();
    // The task checks its own options.
    let is_known = |key: &str| known.contains(&key) || key.starts_with("env.");
    if let Some(key) = layers.iter().flat_map(|layer| layer.0.keys()).find(|key| !is_known(split_section(key).1)) {
        return Err(ConfigError::UnknownKey {
            key: key.clone(),
            nearest: nearest_key(split_section(key).1, &known).into(),
        });
    }

    let latest =
        |key| layers.iter().rev().find_map(|layer| layer.0.get(key)).map(|value| value.as_str().unwrap_or_default());
    let task = latest(TASK).ok_or(ConfigError::NoTask)?;
    // A run's own `config.toml` has every key, and so leaves nothing for another preset to set.
    let is_whole = |file: &&Layer| {
        layers[0].section(None).all(|(key, _)| file.0.contains_key(&key) || ALTERNATIVES.contains(&key.as_str()))
    };
    if let Some(file) = layers[1..first_assignment].iter().find(is_whole)
        && file.0.get(PRESET).and_then(Value::as_str) != latest(PRESET)
    {
        return Err(invalid(PRESET, "it would have no effect, since the config file sets every key"));
    }
    let hosted = !is_built_in(task) && host.is_some_and(|host| host.has(task));
    let built_in: Vec<Layer> = [Ok(layers[0].clone())]
        .into_iter()
        .chain(presets(task, latest(PRESET)).map(|text| Layer::parse(text, "a preset")))
        .collect::<Result<_, _>>()?;
    let merge = |in_force: &[&str]| {
        let mut merged = Layer::default();
        for group in [&built_in[..]].into_iter().chain(layers[1..].chunks(1)) {
            for name in [None].into_iter().chain(in_force.iter().copied().map(Some)) {
                group.iter().for_each(|layer| merged.overlay(layer.section(name)));
            }
        }
        merged
    };
    let chosen = |merged: Layer| -> Vec<&str> {
        sections()
            .filter(|&(key, name)| if name == HOSTED { hosted } else { merged.0.get(key) == Some(&name.into()) })
            .map(|(_, name)| name)
            .collect()
    };
    // An algorithm's section may itself make a choice.
    let merged = merge(&chosen(merge(&chosen(merge(&[])))));
    let mut config: Config = serde_path_to_error::deserialize(merged.into_table()).map_err(|error| {
        ConfigError::Value { key: error.path().to_string(), reason: error.inner().message().into() }
    })?;
    // A run's own `config.toml` has the key whether or not anybody asked for it.
    let names_times = |layer: &&Layer| layer.0.keys().any(|key| split_section(key).1 == "eval.times");
    config.eval.times_given = layers[1..].iter().filter(names_times).any(|layer| !is_whole(&layer));
    config.check()?;
    Ok(config)
}

/// Compares last parts too, since a key is often given with no section or the wrong one.
fn nearest_key<'a>(typed: &str, known: &[&'a str]) -> &'a str {
    let last = |key: &str| key.rsplit('.').next().unwrap_or(key).to_lowercase();
    let likeness = |key: &str| {
        strsim::jaro_winkler(&last(typed), &last(key)) + strsim::normalized_damerau_levenshtein(typed, key) / 2.0
    };
    known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).copied().unwrap_or_default()
}
