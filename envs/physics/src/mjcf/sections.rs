//! The sections that refer to the tree of bodies.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::Classes;
use super::schema::{ACTUATORS, lists, refuse_active};
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::{Keyframe, Pair};

impl<'a> Reader<'a> {
    pub(super) fn read_sections(&mut self) {
        // Each may refer to those before it.
        for section in ["contact", "tendon", "equality", "actuator", "keyframe"] {
            for element in self.root.within(section) {
                let result = match (section, element.name.as_str()) {
                    ("contact", "exclude") => self.read_exclusion(element),
                    ("contact", "pair") => self.read_pair(element),
                    ("tendon", "fixed" | "spatial") => self.read_tendon(element),
                    ("equality", _) => self.read_equality(element),
                    ("actuator", kind) if lists(ACTUATORS, kind) => self.read_actuator(element),
                    ("keyframe", _) => self.read_keyframe(element),
                    _ => Ok(()),
                };
                self.faults.note(result);
                if self.description.check_size().is_err() {
                    return;
                }
            }
        }
    }

    /// The body that an attribute names.
    pub(super) fn body(&self, element: &Element, attribute: &str) -> Result<usize, ModelError> {
        element.refers(attribute, "body", self.description.bodies.iter().map(|body| &body.name))
    }

    /// The site that an attribute names.
    pub(super) fn site(&self, element: &Element, attribute: &str) -> Result<usize, ModelError> {
        element.refers(attribute, "site", self.description.sites().map(|(_, site)| &site.name))
    }

    /// The slide or hinge that an attribute names.
    pub(super) fn scalar_joint(&self, element: &Element, attribute: &str) -> Result<usize, ModelError> {
        let joint = element.refers(attribute, "joint", self.description.joints().map(|joint| &joint.name))?;
        let is_scalar = self.description.joints().nth(joint).is_some_and(|joint| joint.kind.sizes().1 == 1);
        if is_scalar { Ok(joint) } else { Err(element.error(format!("`{attribute}` must be a slide or a hinge"))) }
    }

    fn read_exclusion(&mut self, element: &Element) -> Result<(), ModelError> {
        let pair = [self.body(element, "body1")?, self.body(element, "body2")?];
        self.description.exclusions.push(pair);
        Ok(())
    }

    fn read_pair(&mut self, element: &'a Element) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "pair", Classes::MAIN)?;
        refuse_active(&given, &mut self.faults);
        let geom = |attribute| element.refers(attribute, "geom", self.description.geoms().map(|(_, geom)| &geom.name));
        let friction_solref = given.leading("solreffriction", [0.0; 2])?;
        let pair = Pair {
            geoms: [geom("geom1")?, geom("geom2")?],
            condim: given.number("condim", 3.0)? as usize,
            friction: given.leading("friction", [1.0, 1.0, 0.005, 0.0001, 0.0001])?,
            softness: given.softness(["solref", "solimp"])?,
            friction_solref: Some(friction_solref).filter(|&solref| solref != [0.0; 2]),
            margin: given.number("margin", 0.0)?,
            gap: given.number("gap", 0.0)?,
        };
        if !matches!(pair.condim, 1 | 3 | 4 | 6) {
            return Err(element.error("condim must be 1, 3, 4 or 6"));
        } else if (friction_solref[0] > 0.0) != (friction_solref[1] > 0.0) {
            return Err(element.error("the two numbers of `solreffriction` must both be positive, or neither"));
        }
        self.description.pairs.push(pair);
        Ok(())
    }

    fn read_keyframe(&mut self, element: &Element) -> Result<(), ModelError> {
        let description = &self.description;
        let (positions, velocities): (Vec<_>, Vec<_>) = description.joints().map(|joint| joint.kind.sizes()).unzip();
        let activations = description.actuators.iter().filter(|actuator| actuator.activation.is_some()).count();
        let mocap_bodies = description.bodies.iter().filter(|body| body.is_mocap).count();
        let values = |name: &str, count: usize| match Attributes::own(element).list(name)? {
            values if values.len() <= count => Ok(values),
            values => {
                Err(element.error(format!("`{name}` may have at most {count} numbers, but has {}", values.len())))
            }
        };
        let keyframe = Keyframe {
            name: element.name_attribute(),
            qpos: values("qpos", positions.iter().sum())?,
            qvel: values("qvel", velocities.iter().sum())?,
            act: self.faults.tolerate(values("act", activations)).unwrap_or_default(),
            mocap_pos: self.faults.tolerate(values("mpos", 3 * mocap_bodies)).unwrap_or_default(),
            mocap_quat: self.faults.tolerate(values("mquat", 4 * mocap_bodies)).unwrap_or_default(),
        };
        self.description.keyframes.push(keyframe);
        Ok(())
    }
}
