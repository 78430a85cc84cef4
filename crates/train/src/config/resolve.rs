//! Builds a config from layers, each overriding those before: the defaults with the task's preset, the user's file
//! and the command line. Within a layer, a section named after a choice that is in force overrides the rest.

use std::path::Path;
use std::slice;

use fdual_configs::DEFAULTS;
use toml::Value;

use super::layer::{ALTERNATIVES, INIT, Layer, NAME_LISTS, PRESET, RECORDING, TASK, without_section};
use super::{Config, ConfigError, invalid, is_built_in, presets};
use crate::host::Host;

/// The keys that may be left unset, besides the lists of names.
const OPTIONAL: [&str; 4] = [TASK, INIT, RECORDING, "model.critic_hidden"];
/// The keys that the `config.toml` of an earlier run may lack, besides those of `q`.
const LATER_KEYS: [&str; 6] =
    [PRESET, "model.activation", "model.normalise", "model.precision", "rollout.keep", "update.target_kl"];
/// What such a run did, where today's defaults do otherwise.
const EARLIER_DEFAULTS: &str = "model.precision = 'mixed'";

pub(super) fn resolve(
    files: impl IntoIterator<Item = Layer>,
    assignments: &[impl AsRef<str>],
    host: Option<&dyn Host>,
) -> Result<Config, ConfigError> {
    let defaults = Layer::parse(DEFAULTS, "the defaults")?;
    let mut given: Vec<Layer> = files.into_iter().collect();
    let file_count = given.len();
    for assignment in assignments {
        given.push(Layer::assignment(assignment.as_ref())?.within(Path::new("")));
    }
    check_keys(&given, &defaults)?;

    let latest = |key| {
        let value = given.iter().rev().chain([&defaults]).find_map(|layer| layer.get(key))?;
        Some(value.as_str().unwrap_or_default())
    };
    let task = latest(TASK).ok_or(ConfigError::NoTask)?;
    let preset = latest(PRESET);
    let whole_file = given[..file_count].iter().find(|file| is_whole(file, &defaults));
    if whole_file.is_some_and(|file| file.get(PRESET).or(defaults.get(PRESET)).and_then(Value::as_str) != preset) {
        return Err(invalid(PRESET, "it would have no effect, since the config file sets every key"));
    }
    let recorded_under = given.iter().find(|layer| layer.get(RECORDING).is_some()).and_then(|layer| layer.get(TASK));
    if recorded_under.is_some_and(|name| name.as_str() != Some(task)) {
        return Err(invalid(TASK, "it would have no effect, since the config has a `recording`"));
    }

    let is_stepped_by = |host: &dyn Host| host.has(task) && !host.records(task);
    let is_hosted = !is_built_in(task) && latest(RECORDING).is_none() && host.is_some_and(is_stepped_by);
    let with_presets_of = |task: &str| {
        // A preset would set the keys that an earlier run's file lacks.
        let texts = match whole_file {
            Some(_) => vec![EARLIER_DEFAULTS],
            None => presets::texts(task, preset, is_hosted).collect(),
        };
        let presets = texts.into_iter().map(|text| Layer::parse(text, "a preset"));
        let built_in = [Ok(defaults.clone())].into_iter().chain(presets).collect::<Result<Vec<_>, _>>()?;
        config_of(&built_in, &given, is_hosted)
    };
    let mut config = with_presets_of(task)?;
    let recorded = config.find_recorded(host)?;
    if let Some(changed_task) = recorded.as_ref().and_then(|task| task.record().presets.as_deref()) {
        // The task is already recorded, so a preset's options for it would have no effect.
        config = Config { env: config.env, ..with_presets_of(changed_task)? };
    }
    config.env.recorded = recorded;
    if whole_file.is_some() {
        config.env.keep_actions_of(None);
    }

    // A run's own `config.toml` has the key whether or not anybody asked for it.
    let names_times = |layer: &&Layer| layer.keys().any(|key| without_section(key) == "eval.times");
    config.eval.times_given = given.iter().filter(names_times).any(|layer| !is_whole(layer, &defaults));
    config.check()?;
    Ok(config)
}

/// The config of these layers, with the sections in force that they choose.
fn config_of(built_in: &[Layer], given: &[Layer], is_hosted: bool) -> Result<Config, ConfigError> {
    let plain = merge(built_in, given, &[]);
    let with_algorithm = merge(built_in, given, &plain.chosen_sections(is_hosted));
    // An algorithm's section may itself make a choice, as `msa` does of the residual critic.
    let with_variants = merge(built_in, given, &with_algorithm.chosen_sections(is_hosted));
    serde_path_to_error::deserialize(with_variants.into_table())
        .map_err(|error| invalid(&error.path().to_string(), error.inner().message()))
}

/// Refuses a key that no config has. The task checks its own options.
fn check_keys(given: &[Layer], defaults: &Layer) -> Result<(), ConfigError> {
    let mut known: Vec<&str> = defaults.keys().map(without_section).collect();
    known.extend(ALTERNATIVES.iter().chain(&OPTIONAL).chain(&NAME_LISTS));
    let is_known = |key: &str| known.contains(&key) || key.starts_with("env.") || key.starts_with("shaping.");
    let Some(key) = given.iter().flat_map(Layer::keys).find(|key| !is_known(without_section(key))) else {
        return Ok(());
    };
    Err(ConfigError::UnknownKey { key: key.into(), nearest: nearest_key(without_section(key), &known).into() })
}

/// Whether a layer has every key, as a run's own `config.toml` does. It then leaves nothing for a preset to set.
fn is_whole(layer: &Layer, defaults: &Layer) -> bool {
    let may_lack = |key: &str| ALTERNATIVES.contains(&key) || LATER_KEYS.contains(&key) || key.starts_with("q.");
    defaults.section(None).all(|(key, _)| layer.get(&key).is_some() || may_lack(&key))
}

/// Each key's last value, with these sections in force. The built-in layers count as one, so a section of the defaults
/// overrides a preset's plain keys.
fn merge(built_in: &[Layer], given: &[Layer], in_force: &[&str]) -> Layer {
    let mut merged = Layer::default();
    for level in [built_in].into_iter().chain(given.iter().map(slice::from_ref)) {
        for section in [None].into_iter().chain(in_force.iter().copied().map(Some)) {
            level.iter().for_each(|layer| merged.overlay(layer.section(section)));
        }
    }
    merged
}

/// Compares last parts too, since a key is often given with no section or the wrong one.
fn nearest_key<'a>(typed: &str, known: &[&'a str]) -> &'a str {
    let last = |key: &str| key.rsplit('.').next().unwrap_or(key).to_lowercase();
    let likeness = |key: &str| {
        strsim::jaro_winkler(&last(typed), &last(key)) + strsim::normalized_damerau_levenshtein(typed, key) / 2.0
    };
    known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).copied().unwrap_or_default()
}
