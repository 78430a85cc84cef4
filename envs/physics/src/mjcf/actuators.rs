//! Actuators on joints.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::{ACTUATORS, Classes};
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::{Actuator, JointKind, UNBOUNDED};

impl<'a> Reader<'a> {
    pub(super) fn read_actuator(&mut self, element: &'a Element) -> Result<(), ModelError> {
        if !ACTUATORS.contains(&element.name.as_str()) {
            return Err(element.unsupported());
        }
        let given = self.classes.apply(element, &ACTUATORS, Classes::MAIN)?;
        let known = [
            "name",
            "class",
            "group",
            "user",
            "joint",
            "gear",
            "ctrllimited",
            "ctrlrange",
            "forcelimited",
            "forcerange",
            "lengthrange",
        ];
        let law = ["kp", "kv", "gainprm", "biasprm", "biastype", "inheritrange"];
        let neutral = [("gaintype", "fixed"), ("dyntype", "none"), ("dampratio", "0"), ("timeconst", "0")];
        given.allow(&[&known[..], &law].concat(), &neutral)?;

        let name = element.get("joint").ok_or_else(|| element.error("it needs a `joint`"))?;
        let joints =
            self.description.bodies.iter().flat_map(|body| &body.joints).zip(self.joint_names.iter().flatten());
        let found = joints.enumerate().find(|(_, (_, known))| **known == Some(name));
        let (index, (joint, _)) = found.ok_or_else(|| element.error(format!("there is no joint `{name}`")))?;

        let (gain, bias) = force_law(&given)?;
        if joint.kind == JointKind::Ball && bias[1] != 0.0 {
            return Err(element.error("a servo on a ball joint is not simulated here"));
        }
        let (mut control_range, mut clamps_control) =
            given.range("ctrlrange", "ctrllimited", self.compiler.auto_limits)?;
        let share = given.non_negative("inheritrange", 0.0)?;
        if share > 0.0 && element.name == "position" {
            let [low, high] = joint.range.ok_or_else(|| element.error("`inheritrange` needs a joint with a range"))?;
            control_range = Some([-1.0, 1.0].map(|side| low.midpoint(high) + side * share * (high - low) / 2.0));
            clamps_control = given.switch("ctrllimited", None)? != Some(false);
        }
        let (force_range, binds) = given.range("forcerange", "forcelimited", self.compiler.auto_limits)?;
        self.description.actuators.push(Actuator {
            joint: index,
            gear: given.leading("gear", [1.0, 0.0, 0.0, 0.0, 0.0, 0.0])?,
            gain,
            bias,
            control_range: control_range.unwrap_or(UNBOUNDED),
            clamps_control,
            force_range: force_range.filter(|_| binds).unwrap_or(UNBOUNDED),
        });
        Ok(())
    }
}

/// All kinds of actuator in a class are shorthand for changes to one general actuator, so each layer edits the last.
fn force_law(given: &Attributes) -> Result<(f64, [f64; 3]), ModelError> {
    let (mut gain, mut bias, mut biased) = (1.0, [0.0; 3], false);
    for layer in given.0.iter().map(|layer| Attributes::own(layer)) {
        match layer.element().name.as_str() {
            "motor" => (gain, biased) = (1.0, false),
            "position" => {
                gain = layer.number("kp", gain)?;
                (bias, biased) = ([bias[0], -gain, -layer.non_negative("kv", -bias[2])?], true);
            }
            "velocity" => {
                gain = layer.number("kv", gain)?;
                (bias, biased) = ([0.0, 0.0, -gain], true);
            }
            _ => {
                [gain, ..] = layer.leading("gainprm", std::array::from_fn::<_, 10, _>(|_| gain))?;
                let [constant, by_length, by_speed, ..] =
                    layer.leading("biasprm", std::array::from_fn::<_, 10, _>(|i| bias[i.min(2)]))?;
                (bias, biased) = (
                    [constant, by_length, by_speed],
                    layer.choice("biastype", &[("none", false), ("affine", true)], biased)?,
                );
            }
        }
    }
    if biased && bias[2] > 0.0 {
        return Err(given.element().error("a positive velocity term in `biasprm` is not simulated here"));
    }
    Ok((gain, if biased { bias } else { [0.0; 3] }))
}
