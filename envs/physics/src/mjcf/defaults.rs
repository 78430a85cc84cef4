//! Default classes.

use std::collections::HashMap;

use super::attributes::Attributes;
use super::tree::Element;
use crate::compile::ModelError;

pub(super) const ACTUATORS: [&str; 4] = ["general", "motor", "position", "velocity"];

/// For each class, the settings of its ancestors and then its own.
pub(super) struct Classes<'a>(HashMap<&'a str, Vec<&'a Element>>);

impl<'a> Classes<'a> {
    pub const MAIN: &'static str = "main";

    pub fn read(root: &'a Element) -> Result<Self, ModelError> {
        let mut classes = Self(HashMap::from([(Self::MAIN, Vec::new())]));
        root.named("default").try_for_each(|section| classes.add(section, Self::MAIN, Self::MAIN))?;
        Ok(classes)
    }

    fn add(&mut self, section: &'a Element, name: &'a str, parent: &str) -> Result<(), ModelError> {
        let mut settings = self.0[parent].clone();
        for child in section.children.iter().filter(|child| child.name != "default") {
            match child.name.as_str() {
                "tendon" => super::check_tendon(child)?,
                "joint" | "geom" | "site" | "mesh" | "material" | "camera" | "light" | "pair" | "equality" => {}
                name if ACTUATORS.contains(&name) => {}
                _ => return Err(child.unsupported()),
            }
            settings.push(child);
        }
        self.0.insert(name, settings);
        for inner in section.named("default") {
            let class = inner.get("class").filter(|class| !self.0.contains_key(class));
            self.add(inner, class.ok_or_else(|| inner.error("it needs a `class` that no other has"))?, name)?;
        }
        Ok(())
    }

    /// The element on top of the defaults of these kinds, from its own class or else the `inherited` one.
    pub fn apply(&self, element: &'a Element, kinds: &[&str], inherited: &str) -> Result<Attributes<'a>, ModelError> {
        let class = element.get("class").unwrap_or(inherited);
        let settings =
            self.0.get(class).ok_or_else(|| element.error(format!("there is no default class `{class}`")))?;
        Ok(Attributes(
            settings
                .iter()
                .copied()
                .filter(|setting| kinds.contains(&setting.name.as_str()))
                .chain([element])
                .collect(),
        ))
    }
}
