//! Tendons.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::Classes;
use super::joints::{bounded_range, linear_coefficient};
use super::schema::refuse_active;
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::Tendon;

impl<'a> Reader<'a> {
    pub(super) fn read_tendon(&mut self, element: &'a Element) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "tendon", Classes::MAIN)?;
        refuse_active(&given, &mut self.faults);
        let range = given.range("range", "limited", self.compiler.auto_limits)?.binding();
        if element.name == "spatial" {
            // One that only measures a length changes nothing.
            return range.map_or(Ok(()), |_| Err(element.error("a spatial tendon's limits are not simulated here")));
        }
        let joints = element.named("joint").map(|term| self.term(term)).collect();
        let Some(joints) = self.faults.tolerate(joints) else { return Ok(()) };
        let tendon = Tendon {
            name: element.name_attribute(),
            joints,
            range: range.map(bounded_range),
            margin: given.number("margin", 0.0)?,
            limit_softness: given.softness(["solreflimit", "solimplimit"])?,
            stiffness: linear_coefficient(&given, "stiffness")?,
            spring_lengths: self.faults.tolerate(spring_lengths(&given)).flatten(),
            damping: linear_coefficient(&given, "damping")?,
            friction_loss: given.non_negative("frictionloss", 0.0)?,
            friction_softness: given.softness(["solreffriction", "solimpfriction"])?,
        };
        if tendon.joints.is_empty() {
            self.faults.invalid(element.error("it needs a joint"));
        } else if tendon.range.is_some_and(|[low, high]| high - low <= 2.0 * tendon.margin) {
            return Err(element.error("its range must be wider than twice its margin"));
        }
        self.description.tendons.push(tendon);
        Ok(())
    }

    /// A joint of a fixed tendon, with its coefficient.
    fn term(&self, element: &Element) -> Result<(usize, f64), ModelError> {
        let [coefficient] =
            Attributes::own(element).exactly("coef")?.ok_or_else(|| element.error("it needs a `coef`"))?;
        Ok((self.scalar_joint(element, "joint")?, coefficient))
    }

    /// The fixed tendon that an attribute names.
    pub(super) fn tendon(&self, element: &Element, attribute: &str) -> Result<usize, ModelError> {
        let is_named = |tendon: &&Element| element.get(attribute).is_some_and(|name| tendon.get("name") == Some(name));
        if self.root.within("tendon").find(is_named).is_some_and(|tendon| tendon.name == "spatial") {
            return Err(element.error("a force on a spatial tendon is not simulated here"));
        }
        element.refers(attribute, "tendon", self.description.tendons.iter().map(|tendon| &tendon.name))
    }

    /// Refuses a bound on the sum of the actuators' forces on a tendon.
    pub(super) fn check_tendon_force(&self, name: &str) -> Result<(), ModelError> {
        let Some(tendon) = self.root.within("tendon").find(|tendon| tendon.get("name") == Some(name)) else {
            return Ok(());
        };
        let given = self.classes.apply(tendon, "tendon", Classes::MAIN)?;
        match given.range("actuatorfrcrange", "actuatorfrclimited", self.compiler.auto_limits)?.binding() {
            Some(_) => Err(tendon.error("a tendon's `actuatorfrcrange` is not simulated here")),
            None => Ok(()),
        }
    }
}

fn spring_lengths(given: &Attributes) -> Result<Option<[f64; 2]>, ModelError> {
    match given.list("springlength")?[..] {
        [] | [-1.0] | [-1.0, -1.0] => Ok(None),
        [length] => Ok(Some([length; 2])),
        [shortest, longest] if shortest <= longest => Ok(Some([shortest, longest])),
        _ => Err(given.element().error("`springlength` must be one number, or two that do not fall")),
    }
}
