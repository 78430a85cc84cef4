//! Actuators.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::{ClassDefault, Classes};
use super::schema::{ACTUATORS, OTHER_ACTUATORS, refuse_active};
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::{Activation, Actuator, Dynamics, JointKind, Transmission, UNBOUNDED};
use crate::model::Model;

/// The parameters of MuJoCo's one general actuator, for which `motor`, `position` and `velocity` are shortcuts.
#[derive(Clone, Copy)]
struct General<'a> {
    /// The name of the element that set them.
    written_as: &'a str,
    gain_type: &'a str,
    bias_type: &'a str,
    dynamics_type: &'a str,
    time_constant: f64,
    gain: f64,
    /// A positive last entry of a servo's is a damping ratio.
    bias: [f64; 3],
    /// The share of the joint's range that a servo takes as its control range: `inheritrange`.
    range_share: f64,
    control_ends: Option<[f64; 2]>,
}

const PLAIN: General = General {
    written_as: "general",
    gain_type: "fixed",
    bias_type: "none",
    dynamics_type: "none",
    time_constant: 1.0,
    gain: 1.0,
    bias: [0.0; 3],
    range_share: 0.0,
    control_ends: None,
};

impl<'a> General<'a> {
    /// The parameters of an actuator under the defaults of its class.
    fn of(element: &'a Element, defaults: &[ClassDefault<'a>]) -> Result<Self, ModelError> {
        // One for each class from the outermost in, and then the actuator's own.
        let mut lineage = vec![PLAIN];
        let classes = defaults.chunk_by(|first, second| first.depth == second.depth);
        let levels = classes.map(|class| class.iter().map(|default| default.element).collect());
        for level in levels.chain([vec![element]]) {
            let mut own = lineage[lineage.len() - 1];
            for element in level {
                own = own.edited(element, &lineage)?;
            }
            lineage.push(own);
        }
        Ok(lineage[lineage.len() - 1])
    }

    /// A shortcut starts from the nearest parameters that were written with the same shortcut or as `general`.
    fn edited(self, element: &'a Element, ancestors: &[Self]) -> Result<Self, ModelError> {
        let given = Attributes::own(element);
        let written_as = element.name.as_str();
        let is_related = |other: &Self| {
            other.written_as == written_as || (other.written_as == "general" && other.gain_type == "fixed")
        };
        let start = [self].into_iter().chain(ancestors.iter().rev().copied()).find(is_related).unwrap_or(PLAIN);
        let edited = match written_as {
            "motor" => Self { range_share: self.range_share, ..PLAIN },
            "position" => start.as_position(&given)?,
            "velocity" => {
                let gain = given.number("kv", start.gain)?;
                Self { gain, bias: [0.0, 0.0, -gain], bias_type: "affine", range_share: self.range_share, ..PLAIN }
            }
            _ => self.as_general(&given)?,
        };
        // A position servo's own `inheritrange` displaces an inherited `ctrlrange`.
        let is_displaced = written_as == "position" && given.number("inheritrange", 0.0)? > 0.0;
        let control_ends = given.exactly("ctrlrange")?.or(self.control_ends.filter(|_| !is_displaced));
        Ok(Self { written_as, control_ends, ..edited })
    }

    fn as_position(self, given: &Attributes<'a>) -> Result<Self, ModelError> {
        let gain = given.number("kp", self.gain)?;
        let by_speed = match (given.find("kv"), given.find("dampratio")) {
            (Some(_), _) => -given.non_negative("kv", 0.0)?,
            (None, Some(_)) => given.non_negative("dampratio", 0.0)?,
            (None, None) => self.bias[2],
        };
        let inherited_time = if self.dynamics_type == "filterexact" { self.time_constant } else { 0.0 };
        let time_constant = given.non_negative("timeconst", inherited_time)?;
        let inherited_share = if given.find("ctrlrange").is_some() { 0.0 } else { self.range_share };
        Ok(Self {
            gain,
            bias: [0.0, -gain, by_speed],
            bias_type: "affine",
            dynamics_type: if time_constant > 0.0 { "filterexact" } else { "none" },
            time_constant: if given.find("timeconst").is_some() { time_constant } else { self.time_constant },
            range_share: given.non_negative("inheritrange", inherited_share)?,
            ..PLAIN
        })
    }

    fn as_general(self, given: &Attributes<'a>) -> Result<Self, ModelError> {
        let word = |name, inherited| given.find(name).map_or(inherited, |(_, word)| word);
        let [gain, ..] = given.leading("gainprm", [self.gain; 10])?;
        let [constant, by_length, by_speed, ..] =
            given.leading::<10>("biasprm", std::array::from_fn(|index| self.bias[index.min(2)]))?;
        Ok(Self {
            gain_type: word("gaintype", self.gain_type),
            bias_type: word("biastype", self.bias_type),
            dynamics_type: word("dyntype", self.dynamics_type),
            time_constant: given.leading("dynprm", [self.time_constant; 10])?[0],
            gain,
            bias: [constant, by_length, by_speed],
            range_share: given.non_negative("inheritrange", self.range_share)?,
            ..self
        })
    }

    /// Whether its control is a position to move to.
    fn is_servo(&self) -> bool {
        self.bias_type == "affine" && self.gain == -self.bias[1]
    }

    fn dynamics(&self) -> Option<Dynamics> {
        match self.dynamics_type {
            "integrator" => Some(Dynamics::Integrator),
            "filter" => Some(Dynamics::Filter(self.time_constant)),
            "filterexact" => Some(Dynamics::ExactFilter(self.time_constant)),
            _ => None,
        }
    }

    /// Why it cannot be simulated, if it cannot. `turns_freely` tells whether its length is part of a rotation vector.
    fn refusal(&self, turns_freely: bool) -> Option<String> {
        let is_biased = self.bias_type == "affine";
        let what = if self.gain_type != "fixed" {
            format!("gaintype={:?}", self.gain_type)
        } else if !is_biased && self.bias_type != "none" {
            format!("biastype={:?}", self.bias_type)
        } else if self.dynamics_type != "none" && self.dynamics().is_none() {
            format!("dyntype={:?}", self.dynamics_type)
        } else if is_biased && self.bias[1] != 0.0 && turns_freely {
            "a servo on a ball joint, or on a site's orientation,".into()
        } else if is_biased && self.bias[2] > 0.0 && !self.is_servo() {
            "a positive velocity term in `biasprm`".into()
        } else {
            return None;
        };
        Some(format!("{what} is not simulated here"))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn read_actuator(&mut self, element: &'a Element) -> Result<(), ModelError> {
        if let Some(other) = self.classes.of(element, OTHER_ACTUATORS, Classes::MAIN)?.first() {
            return Err(
                element.error(format!("it inherits from {}, which is not simulated here", other.element.source()))
            );
        }
        let given = self.classes.apply(element, ACTUATORS, Classes::MAIN)?;
        refuse_active(&given, &mut self.faults);
        let general = General::of(element, &self.classes.of(element, ACTUATORS, Classes::MAIN)?)?;

        let transmission = self.transmission(element)?;
        let gear = given.leading("gear", [1.0, 0.0, 0.0, 0.0, 0.0, 0.0])?;
        let joint = |index| self.description.joints().nth(index).expect("it has been found");
        let (turns_freely, travel) = match transmission {
            Transmission::Joint(index) => (joint(index).kind == JointKind::Ball, joint(index).range),
            Transmission::Tendon(index) => (false, self.description.tendons[index].range),
            Transmission::Site { reference, .. } => (reference.is_some() && gear[3..] != [0.0; 3], None),
        };
        general.refusal(turns_freely).map_or(Ok(()), |reason| Err(element.error(reason)))?;

        let mut control_ends = general.control_ends;
        let mut activation_ends = self.faults.tolerate(given.exactly("actrange")).flatten();
        if general.is_servo() && general.range_share > 0.0 {
            let inherited = travel.map(|[low, high]| {
                let reach = general.range_share * (high - low) / 2.0;
                [low.midpoint(high) - reach, low.midpoint(high) + reach]
            });
            match general.dynamics() {
                _ if inherited.is_none() => {
                    self.faults.invalid(element.error("`inheritrange` needs a joint with limits, or such a tendon"))
                }
                Some(Dynamics::Filter(_)) => return Err(element.error("`inheritrange` does not go with a `filter`")),
                Some(Dynamics::Integrator) => activation_ends = inherited,
                Some(Dynamics::ExactFilter(_)) | None => control_ends = inherited,
            }
        }
        let activation = self.activation(&given, general.dynamics(), activation_ends)?;
        let control = given.limit(control_ends, ["ctrlrange", "ctrllimited"], self.compiler.auto_limits)?;
        let force = given.range("forcerange", "forcelimited", self.compiler.auto_limits)?;
        self.description.actuators.push(Actuator {
            name: element.name_attribute(),
            transmission,
            activation,
            gear,
            gain: general.gain,
            bias: if general.bias_type == "affine" { general.bias } else { [0.0; 3] },
            control_range: control.ends.unwrap_or(UNBOUNDED),
            clamps_control: control.binds,
            force_range: force.binding().unwrap_or(UNBOUNDED),
        });
        Ok(())
    }

    fn transmission(&self, element: &Element) -> Result<Transmission, ModelError> {
        let [joint, tendon, site, reference] = ["joint", "tendon", "site", "refsite"]
            .map(|attribute| element.get(attribute).filter(|name| !name.is_empty()));
        match (joint, tendon, site, reference) {
            (Some(name), None, None, None) => {
                let (index, _) =
                    self.joint_named(name).ok_or_else(|| element.error(format!("there is no joint `{name}`")))?;
                Ok(Transmission::Joint(index))
            }
            (None, Some(name), None, None) => {
                self.check_tendon_force(name)?;
                self.tendon(element, "tendon").map(Transmission::Tendon)
            }
            (None, None, Some(_), _) => Ok(Transmission::Site {
                site: self.site(element, "site")?,
                reference: reference.map(|_| self.site(element, "refsite")).transpose()?,
            }),
            _ => Err(element.error("it needs a `joint`, a `tendon` or a `site`, and only one of them")),
        }
    }

    fn activation(
        &mut self,
        given: &Attributes,
        dynamics: Option<Dynamics>,
        ends: Option<[f64; 2]>,
    ) -> Result<Option<Activation>, ModelError> {
        // A shortcut forgets what earlier defaults have said of these attributes.
        let last_shortcut = given.0.iter().rposition(|layer| layer.name != "general");
        let given = Attributes(given.0[last_shortcut.unwrap_or(0)..].into());
        let element = given.element();
        if ![-1.0, f64::from(dynamics.is_some())].contains(&given.number("actdim", -1.0)?) {
            return Err(element.error("its `actdim` does not fit its `dyntype`"));
        }
        let range = self.faults.tolerate(given.limit(ends, ["actrange", "actlimited"], self.compiler.auto_limits));
        let range = range.and_then(|range| range.binding());
        let Some(dynamics) = dynamics else {
            if range.is_some() {
                self.faults.invalid(element.error("`actrange` needs a `dyntype`"));
            }
            return Ok(None);
        };
        Ok(Some(Activation { dynamics, range: range.unwrap_or(UNBOUNDED), is_early: given.flag("actearly", false)? }))
    }

    pub(super) fn has_damping_ratios(&self) -> bool {
        self.description.actuators.iter().any(|actuator| actuator.bias[2] > 0.0)
    }

    /// Replaces each damping ratio by the damping that gives it to the servo at the pose as described.
    pub(super) fn resolve_damping_ratios(&mut self, model: &Model) {
        for (actuator, inertia) in self.description.actuators.iter_mut().zip(model.actuator_inertias()) {
            let ratio = actuator.bias[2];
            if ratio > 0.0 {
                actuator.bias[2] = -2.0 * ratio * (actuator.gain * inertia).max(0.0).sqrt();
            }
        }
    }
}
