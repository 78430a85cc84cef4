//! Default classes.

use std::collections::HashMap;

use super::Mjcf;
use super::attributes::Attributes;
use super::faults::Faults;
use super::schema::lists;
use super::tree::Element;
use crate::compile::ModelError;

/// An element in a class, whose attributes are the defaults for its kind.
#[derive(Clone, Copy)]
pub(super) struct ClassDefault<'a> {
    pub element: &'a Element,
    /// How many ancestors its class has.
    pub depth: usize,
}

pub(super) struct Classes<'a> {
    /// For each class, the defaults of its ancestors and then its own.
    defaults: HashMap<&'a str, Vec<ClassDefault<'a>>>,
    /// The classes and defaults that have been read.
    count: usize,
}

impl<'a> Classes<'a> {
    pub const MAIN: &'static str = "main";

    pub fn read(root: &'a Element, faults: &mut Faults) -> Result<Self, ModelError> {
        let mut classes = Self { defaults: HashMap::from([(Self::MAIN, Vec::new())]), count: 0 };
        for section in root.named("default") {
            if section.get("class").is_some_and(|class| !class.is_empty() && class != Self::MAIN) {
                faults.invalid(section.error("the outermost class can only be called `main`"));
            }
            classes.add(section, Self::MAIN, Self::MAIN, 0)?;
        }
        Ok(classes)
    }

    fn add(&mut self, section: &'a Element, name: &'a str, parent: &str, depth: usize) -> Result<(), ModelError> {
        let own = section.children.iter().filter(|child| child.name != "default");
        self.count += 1 + own.clone().count();
        if self.count > Mjcf::MAX_DEFAULTS {
            let limit = Mjcf::MAX_DEFAULTS;
            return Err(section.error(format!("it takes the model past the limit of {limit} classes and defaults")));
        }
        let mut defaults = self.defaults[parent].clone();
        defaults.extend(own.map(|element| ClassDefault { element, depth }));
        self.defaults.insert(name, defaults);
        for inner in section.named("default") {
            let class = inner.get("class").filter(|class| !self.defaults.contains_key(class));
            let class = class.ok_or_else(|| inner.error("it needs a `class` that no other has"))?;
            self.add(inner, class, name, depth + 1)?;
        }
        Ok(())
    }

    /// All defaults of a class that `element` refers to.
    pub fn named(&self, class: &str, element: &Element) -> Result<&[ClassDefault<'a>], ModelError> {
        let defaults = self.defaults.get(class).map(Vec::as_slice);
        defaults.ok_or_else(|| element.error(format!("there is no default class `{class}`")))
    }

    /// The defaults of these kinds, from the element's own class or else from the `inherited` one.
    pub fn of(&self, element: &Element, kinds: &str, inherited: &str) -> Result<Vec<ClassDefault<'a>>, ModelError> {
        let defaults = self.named(element.get("class").unwrap_or(inherited), element)?;
        Ok(defaults.iter().copied().filter(|default| lists(kinds, &default.element.name)).collect())
    }

    /// The element on top of those defaults.
    pub fn apply(&self, element: &'a Element, kinds: &str, inherited: &str) -> Result<Attributes<'a>, ModelError> {
        let defaults = self.of(element, kinds, inherited)?.into_iter().map(|default| default.element);
        Ok(Attributes(defaults.chain([element]).collect()))
    }
}
