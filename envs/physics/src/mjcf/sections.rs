//! The sections that refer to the tree of bodies.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::Classes;
use super::schema::{ACTUATORS, lists, refuse_active};
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::Keyframe;

impl<'a> Reader<'a> {
    pub(super) fn read_sections(&mut self, root: &'a Element) {
        for section in &root.children {
            for element in &section.children {
                let result = match (section.name.as_str(), element.name.as_str()) {
                    ("actuator", kind) if lists(ACTUATORS, kind) => self.read_actuator(element),
                    ("contact", "exclude") => self.read_exclusion(element),
                    ("keyframe", _) => self.read_keyframe(element),
                    ("tendon", _) => self.check_tendon(element),
                    ("equality", _) => self.check_equality(element),
                    _ => Ok(()),
                };
                self.faults.note(result);
            }
        }
    }

    fn read_exclusion(&mut self, element: &Element) -> Result<(), ModelError> {
        let body = |attribute| {
            let name = element.get(attribute).filter(|name| !name.is_empty());
            let index = name.and_then(|name| self.description.body(name));
            index.ok_or_else(|| element.error(format!("`{attribute}` names no body")))
        };
        let pair = [body("body1")?, body("body2")?];
        self.description.exclusions.push(pair);
        Ok(())
    }

    fn read_keyframe(&mut self, element: &Element) -> Result<(), ModelError> {
        let sizes = self.description.bodies.iter().flat_map(|body| &body.joints).map(|joint| joint.kind.sizes());
        let (positions, velocities): (Vec<_>, Vec<_>) = sizes.unzip();
        let values = |name: &str, count: usize| match Attributes::own(element).list(name)? {
            values if values.len() <= count => Ok(values),
            values => {
                Err(element.error(format!("`{name}` may have at most {count} numbers, but has {}", values.len())))
            }
        };
        let keyframe = Keyframe {
            name: element.get("name").unwrap_or_default().into(),
            qpos: values("qpos", positions.iter().sum())?,
            qvel: values("qvel", velocities.iter().sum())?,
        };
        self.description.keyframes.push(keyframe);
        Ok(())
    }

    /// A tendon that only measures a length changes nothing.
    fn check_tendon(&mut self, element: &'a Element) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "tendon", Classes::MAIN)?;
        refuse_active(&given, &mut self.faults);
        match given.range("range", "limited", self.compiler.auto_limits)?.binding() {
            Some(_) => Err(element.error("a tendon's limits are not simulated here")),
            None => Ok(()),
        }
    }

    /// An equality that is switched off changes nothing.
    fn check_equality(&self, element: &'a Element) -> Result<(), ModelError> {
        match self.classes.apply(element, "equality", Classes::MAIN)?.flag("active", true)? {
            true => Err(element.error("an equality constraint is not simulated here")),
            false => Ok(()),
        }
    }
}
