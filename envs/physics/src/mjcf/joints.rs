//! Joints.

use super::Reader;
use super::attributes::Attributes;
use super::bodies::Scope;
use super::schema::refuse_active;
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::{Joint, JointKind, UNBOUNDED, UPRIGHT};
use crate::model::Model;

const KINDS: [(&str, JointKind); 4] =
    [("hinge", JointKind::Hinge), ("slide", JointKind::Slide), ("ball", JointKind::Ball), ("free", JointKind::Free)];

/// A joint's stiffness and damping, by how they make it swing.
#[derive(Clone, Copy)]
pub(super) struct SpringDamper {
    time_constant: f64,
    damping_ratio: f64,
}

/// The first of a force's three polynomial coefficients.
pub(super) fn linear_coefficient(given: &Attributes, name: &str) -> Result<f64, ModelError> {
    match given.leading(name, [0.0; 3])? {
        [linear, 0.0, 0.0] => Ok(linear),
        _ => Err(given.element().error(format!("a `{name}` with quadratic or cubic terms is not simulated here"))),
    }
}

/// A range whose ends are finite. An infinite one would make the limit's depth undefined.
pub(super) fn bounded_range(range: [f64; 2]) -> [f64; 2] {
    const FAR: f64 = 1e10;
    range.map(|end| end.clamp(-FAR, FAR))
}

fn spring_damper(given: &Attributes) -> Result<Option<SpringDamper>, ModelError> {
    match given.leading("springdamper", [0.0; 2])? {
        [0.0, 0.0] => Ok(None),
        [time_constant, damping_ratio] if time_constant > 0.0 && damping_ratio > 0.0 => {
            Ok(Some(SpringDamper { time_constant, damping_ratio }))
        }
        _ => Err(given.element().error("the two numbers of `springdamper` must be positive")),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn read_joint(&mut self, element: &'a Element, scope: &Scope) -> Result<(), ModelError> {
        // A `freejoint` takes no defaults.
        let given = match element.name.as_str() {
            "freejoint" => Attributes::own(element),
            _ => self.classes.apply(element, "joint", scope.class)?,
        };
        refuse_active(&given, &mut self.faults);
        let joint = if element.name == "freejoint" { Ok(Joint::free()) } else { self.joint(&given, scope) };
        // A stand-in for a faulty joint saves its actuators from being reported too.
        let joint = self.faults.note(joint).unwrap_or_else(|| Joint::hinge([0.0, 0.0, 1.0]));
        if joint.kind == JointKind::Ball && joint.range.is_some_and(|[low, _]| low != 0.0) {
            self.faults.invalid(element.error("the `range` of a ball joint must start at 0"));
        }
        let spring_damper = self.faults.note(spring_damper(&given)).flatten();
        self.spring_dampers[scope.body].push(spring_damper);
        self.description.bodies[scope.body].joints.push(Joint { name: element.name_attribute(), ..joint });
        Ok(())
    }

    fn joint(&mut self, given: &Attributes, scope: &Scope) -> Result<Joint, ModelError> {
        let kind = given.choice("type", &KINDS, JointKind::Hinge)?;
        let unit = if kind == JointKind::Slide { 1.0 } else { self.compiler.angle };
        let binding = |range, limited| given.range(range, limited, self.compiler.auto_limits).map(|own| own.binding());
        let range = if kind == JointKind::Free { None } else { binding("range", "limited")? };
        let actuator_force_range = match kind {
            JointKind::Free | JointKind::Ball => None,
            JointKind::Slide | JointKind::Hinge => binding("actuatorfrcrange", "actuatorfrclimited")?,
        };
        Ok(Joint {
            name: String::new(),
            kind,
            position: scope.place((given.exactly("pos")?.unwrap_or_default(), UPRIGHT)).0,
            axis: scope.turn(given.exactly("axis")?.unwrap_or([0.0, 0.0, 1.0])).0,
            reference: given.number("ref", 0.0)? * unit,
            range: range.map(|range| bounded_range(range.map(|end| end * unit))),
            margin: given.number("margin", 0.0)?,
            limit_softness: given.softness(["solreflimit", "solimplimit"])?,
            armature: given.non_negative("armature", 0.0)?,
            damping: linear_coefficient(given, "damping")?,
            stiffness: linear_coefficient(given, "stiffness")?,
            spring_reference: given.number("springref", 0.0)? * unit,
            friction_loss: given.non_negative("frictionloss", 0.0)?,
            friction_softness: given.softness(["solreffriction", "solimpfriction"])?,
            actuator_force_range: actuator_force_range.unwrap_or(UNBOUNDED),
            actuators_compensate: self.faults.tolerate(given.flag("actuatorgravcomp", false)).unwrap_or(false),
        })
    }

    /// A joint with its index among those of all bodies.
    pub(super) fn joint_named(&self, name: &str) -> Option<(usize, &Joint)> {
        self.description.joints().enumerate().find(|(_, joint)| joint.name == name && !name.is_empty())
    }

    pub(super) fn has_spring_dampers(&self) -> bool {
        self.spring_dampers.iter().flatten().any(Option::is_some)
    }

    /// Gives each joint with a `springdamper` the stiffness and damping that make it swing so, at the pose as
    /// described.
    pub(super) fn resolve_spring_dampers(&mut self, model: &Model) {
        let joints = self.description.bodies.iter_mut().flat_map(|body| &mut body.joints);
        let mut links = model.links.iter();
        for (joint, spring_damper) in joints.zip(self.spring_dampers.iter().flatten()) {
            let count = joint.kind.sizes().1;
            let inertia = count as f64 / links.by_ref().take(count).map(|link| link.inverse_weight).sum::<f64>();
            if let Some(SpringDamper { time_constant, damping_ratio }) = *spring_damper {
                joint.stiffness = inertia / (time_constant * damping_ratio).powi(2);
                joint.damping = 2.0 * inertia / time_constant;
            }
        }
    }
}
