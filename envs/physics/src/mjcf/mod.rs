//! Reads MuJoCo's model format.
//!
//! What cannot change the dynamics is skipped. Anything else that is not simulated is refused, with its element and
//! line. docs/robots.md lists all three kinds.

mod actuators;
mod attributes;
mod bodies;
mod defaults;
mod settings;
mod tree;

use std::path::Path;

use self::attributes::Attributes;
use self::defaults::Classes;
use self::settings::{Compiler, Disabled};
use self::tree::Element;
use crate::compile::ModelError;
use crate::description::{Description, Keyframe};

/// A file, with what it includes.
pub struct Mjcf(Element);

/// A description in the making.
struct Reader<'a> {
    description: Description,
    compiler: Compiler,
    classes: Classes<'a>,
    /// By body, the names of its joints.
    joint_names: Vec<Vec<Option<&'a str>>>,
}

impl Mjcf {
    /// Of a file and its includes together.
    pub const MAX_BYTES: u64 = 16 << 20;
    /// Of elements and includes together.
    pub const MAX_DEPTH: usize = 100;

    pub fn read(path: &Path) -> Result<Self, ModelError> {
        tree::load(path).map(Self)
    }

    /// One document that needs no other file.
    pub fn to_xml(&self) -> String {
        self.0.to_xml()
    }

    pub fn description(&self) -> Result<Description, ModelError> {
        let root = &self.0;
        let (mut description, mut compiler, mut disabled) =
            (Description::default(), Compiler::default(), Disabled::default());
        for section in &root.children {
            match section.name.as_str() {
                "compiler" => compiler.read(section, &mut description)?,
                "option" => settings::read_options(section, &mut description.options, &mut disabled)?,
                "default" | "worldbody" | "actuator" | "contact" | "keyframe" => {}
                "tendon" => section.children.iter().try_for_each(check_tendon)?,
                "asset" | "visual" | "statistic" | "size" | "sensor" | "custom" | "extension" => {}
                "equality" | "deformable" => section.children.iter().try_for_each(|child| Err(child.unsupported()))?,
                _ => return Err(section.unsupported()),
            }
        }
        let mut reader = Reader { description, compiler, classes: Classes::read(root)?, joint_names: vec![Vec::new()] };
        for world in root.named("worldbody") {
            reader.read_contents(world, &bodies::Scope::world())?;
        }
        root.within("actuator").try_for_each(|element| reader.read_actuator(element))?;
        root.within("contact").try_for_each(|element| reader.read_exclusion(element))?;
        root.within("keyframe").try_for_each(|element| reader.read_keyframe(element))?;
        disabled.apply(&mut reader.description);
        Ok(reader.description)
    }
}

/// A tendon that only measures a length changes nothing.
fn check_tendon(tendon: &Element) -> Result<(), ModelError> {
    let harmless = ["name", "class", "group", "rgba", "material", "width", "user", "springlength", "margin"];
    let neutral =
        [("stiffness", "0"), ("damping", "0"), ("frictionloss", "0"), ("armature", "0"), ("limited", "false")];
    Attributes::own(tendon).allow(&harmless, &neutral)
}

impl Reader<'_> {
    fn read_exclusion(&mut self, element: &Element) -> Result<(), ModelError> {
        if element.name != "exclude" {
            return Err(element.unsupported());
        }
        Attributes::own(element).allow(&["name", "body1", "body2"], &[])?;
        let body = |attribute| {
            let name = element.get(attribute).unwrap_or_default();
            self.description
                .body(name)
                .filter(|_| !name.is_empty())
                .ok_or_else(|| element.error(format!("`{attribute}` names no body")))
        };
        let pair = [body("body1")?, body("body2")?];
        self.description.exclusions.push(pair);
        Ok(())
    }

    fn read_keyframe(&mut self, element: &Element) -> Result<(), ModelError> {
        let attributes = Attributes::own(element);
        attributes.allow(&["name", "time", "qpos", "qvel", "act", "ctrl", "mpos", "mquat"], &[])?;
        let sizes = self.description.bodies.iter().flat_map(|body| &body.joints).map(|joint| joint.kind.sizes());
        let (positions, velocities): (Vec<_>, Vec<_>) = sizes.unzip();
        let values = |name: &str, count: usize| match attributes.list(name)? {
            values if values.is_empty() || values.len() == count => Ok(values),
            values => Err(element.error(format!("`{name}` must have {count} numbers, but has {}", values.len()))),
        };
        let (qpos, qvel) = (values("qpos", positions.iter().sum())?, values("qvel", velocities.iter().sum())?);
        self.description.keyframes.push(Keyframe { name: element.get("name").unwrap_or_default().into(), qpos, qvel });
        Ok(())
    }
}
