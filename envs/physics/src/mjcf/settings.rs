//! The `compiler` and `option` sections.

use super::attributes::Attributes;
use super::tree::Element;
use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{Description, Integrator, Options, UPRIGHT, quaternion, z_towards};
use crate::rotation::product;

pub(super) struct Compiler {
    /// Radians in the file's unit of angle.
    pub angle: f64,
    euler_sequence: String,
    /// `None` is for bodies with no `inertial`.
    pub inertia_from_geoms: Option<bool>,
    /// The groups of the geoms that have mass.
    pub inertia_groups: [f64; 2],
    pub auto_limits: bool,
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            angle: 1f64.to_radians(),
            euler_sequence: "xyz".into(),
            inertia_from_geoms: None,
            inertia_groups: [0.0, 5.0],
            auto_limits: true,
        }
    }
}

pub(super) const ORIENTATIONS: [&str; 5] = ["quat", "axisangle", "euler", "xyaxes", "zaxis"];

impl Compiler {
    pub fn read(&mut self, element: &Element, description: &mut Description) -> Result<(), ModelError> {
        let given = Attributes::own(element);
        let read = [
            "angle",
            "eulerseq",
            "inertiafromgeom",
            "inertiagrouprange",
            "autolimits",
            "settotalmass",
            "boundmass",
            "boundinertia",
        ];
        // An inertia that needs balancing is refused with its body.
        let harmless = [
            "meshdir",
            "texturedir",
            "assetdir",
            "strippath",
            "discardvisual",
            "usethread",
            "saveinertial",
            "balanceinertia",
            "fitaabb",
        ];
        given.allow(
            &[&read[..], &harmless].concat(),
            &[("coordinate", "local"), ("fusestatic", "false"), ("alignfree", "false")],
        )?;
        self.angle = given.choice("angle", &[("degree", 1f64.to_radians()), ("radian", 1.0)], self.angle)?;
        self.inertia_from_geoms = given.switch("inertiafromgeom", self.inertia_from_geoms)?;
        self.inertia_groups = given.leading("inertiagrouprange", self.inertia_groups)?;
        self.auto_limits = given.switch("autolimits", Some(self.auto_limits))? != Some(false);
        self.euler_sequence = element.get("eulerseq").unwrap_or(&self.euler_sequence).into();
        if self.euler_sequence.len() != 3 || !self.euler_sequence.chars().all(|axis| "xyzXYZ".contains(axis)) {
            return Err(element.error("`eulerseq` must be three of x, y, z, X, Y and Z"));
        }
        description.total_mass =
            Some(given.number("settotalmass", description.total_mass.unwrap_or(0.0))?).filter(|&mass| mass > 0.0);
        description.min_mass = given.non_negative("boundmass", description.min_mass)?;
        description.min_inertia = given.non_negative("boundinertia", description.min_inertia)?;
        Ok(())
    }

    /// As in MuJoCo, any other way to write an orientation overrides `quat`, even from a default class.
    pub fn orientation(&self, given: &Attributes) -> Result<[f64; 4], ModelError> {
        let mut result = given.exactly("quat")?.unwrap_or(UPRIGHT);
        for layer in given.0.iter().map(|layer| Attributes::own(layer)) {
            if ORIENTATIONS.iter().filter(|name| layer.find(name).is_some()).count() > 1 {
                return Err(layer.element().error("it gives its orientation in more than one way"));
            }
            if let Some([x, y, z, angle]) = layer.exactly("axisangle")? {
                result = quaternion(Vec3([x, y, z]).normalised().0, angle * self.angle);
            } else if let Some(angles) = layer.exactly::<3>("euler")? {
                result = self.euler_sequence.chars().zip(angles).fold(UPRIGHT, |so_far, (axis, angle)| {
                    let turn = quaternion(
                        ['x', 'y', 'z'].map(|name| f64::from(name == axis.to_ascii_lowercase())),
                        angle * self.angle,
                    );
                    if axis.is_lowercase() { product(so_far, turn) } else { product(turn, so_far) }
                });
            } else if let Some([a, b, c, d, e, f]) = layer.exactly("xyaxes")? {
                let tilt = z_towards(Vec3([a, b, c]).cross(Vec3([d, e, f])).normalised().0);
                let x = Mat3::from_quaternion(tilt).transpose() * Vec3([a, b, c]);
                result = product(tilt, quaternion([0.0, 0.0, 1.0], x[1].atan2(x[0])));
            } else if let Some(direction) = layer.exactly("zaxis")? {
                result = z_towards(direction);
            }
        }
        let length: f64 = result.iter().map(|value| value * value).sum();
        if length > 1e-20 { Ok(result) } else { Err(given.element().error("its orientation has no direction")) }
    }
}

/// The flags that are switched off.
#[derive(Default)]
pub(super) struct Disabled(Vec<String>);

pub(super) fn read_options(
    element: &Element,
    options: &mut Options,
    disabled: &mut Disabled,
) -> Result<(), ModelError> {
    let given = Attributes::own(element);
    let read = ["timestep", "integrator", "gravity", "density", "viscosity", "wind", "impratio"];
    // Constraints are always solved exactly. The overrides count only with their flag.
    let solver = [
        "solver",
        "iterations",
        "tolerance",
        "ls_iterations",
        "ls_tolerance",
        "jacobian",
        "noslip_tolerance",
        "ccd_iterations",
        "ccd_tolerance",
    ];
    let harmless = [
        "magnetic",
        "apirate",
        "o_margin",
        "o_solref",
        "o_solimp",
        "o_friction",
        "sdf_iterations",
        "sdf_initpoints",
        "sleep_tolerance",
    ];
    given.allow(
        &[&read[..], &solver, &harmless].concat(),
        &[("cone", "pyramidal"), ("noslip_iterations", "0"), ("solmix", "average"), ("fricmix", "max")],
    )?;
    let integrators =
        [("Euler", Integrator::Euler), ("RK4", Integrator::Rk4), ("implicitfast", Integrator::ImplicitFast)];
    *options = Options {
        timestep: given.number("timestep", options.timestep)?,
        integrator: given.choice("integrator", &integrators, options.integrator)?,
        gravity: given.exactly("gravity")?.unwrap_or(options.gravity),
        density: given.non_negative("density", options.density)?,
        viscosity: given.non_negative("viscosity", options.viscosity)?,
        wind: given.exactly("wind")?.unwrap_or(options.wind),
        impratio: given.number("impratio", options.impratio)?,
        ..options.clone()
    };
    if options.timestep <= 0.0 || options.impratio <= 0.0 {
        return Err(element.error("`timestep` and `impratio` must be positive"));
    }
    for flags in &element.children {
        if flags.name != "flag" {
            return Err(flags.unsupported());
        }
        let given = Attributes::own(flags);
        let read = [
            "constraint",
            "frictionloss",
            "limit",
            "contact",
            "spring",
            "damper",
            "gravity",
            "clampctrl",
            "filterparent",
            "actuation",
            "refsafe",
            "eulerdamp",
        ];
        let harmless = [
            "equality",
            "warmstart",
            "sensor",
            "midphase",
            "autoreset",
            "island",
            "energy",
            "fwdinv",
            "invdiscrete",
            "multiccd",
            "nativeccd",
        ];
        given.allow(
            &[&read[..], &harmless].concat(),
            &["override", "sleep", "diagexact"].map(|name| (name, "disable")),
        )?;
        for name in read {
            let off = given.choice(name, &[("enable", false), ("disable", true)], disabled.has(name))?;
            disabled.0.retain(|other| other != name);
            disabled.0.extend(off.then(|| name.into()));
        }
    }
    Ok(())
}

impl Disabled {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|flag| flag == name)
    }

    pub fn apply(&self, description: &mut Description) {
        let keep = |names: &[&str]| f64::from(!names.iter().any(|name| self.has(name)));
        let options = &mut description.options;
        options.gravity = options.gravity.map(|value| value * keep(&["gravity"]));
        options.contacts = !self.has("contact") && !self.has("constraint");
        (options.filter_parent, options.safe_reference) = (!self.has("filterparent"), !self.has("refsafe"));
        if self.has("eulerdamp") && options.integrator == Integrator::Euler {
            options.integrator = Integrator::ExplicitEuler;
        }
        if self.has("spring") && self.has("damper") {
            (options.density, options.viscosity) = (0.0, 0.0);
        }
        for joint in description.bodies.iter_mut().flat_map(|body| &mut body.joints) {
            joint.range = joint.range.filter(|_| !self.has("limit") && !self.has("constraint"));
            joint.friction_loss *= keep(&["frictionloss", "constraint"]);
            joint.stiffness *= keep(&["spring"]);
            joint.damping *= keep(&["damper"]);
        }
        for actuator in &mut description.actuators {
            actuator.clamps_control &= !self.has("clampctrl");
            actuator.gear = actuator.gear.map(|gear| gear * keep(&["actuation"]));
        }
    }
}
