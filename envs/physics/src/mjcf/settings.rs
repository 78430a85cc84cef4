//! The `compiler` and `option` sections.

use super::Reader;
use super::attributes::Attributes;
use super::schema::{ORIENTATION, refuse_active};
use super::tree::Element;
use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{Cone, Description, Integrator, Options, UNBOUNDED, UPRIGHT, quaternion, z_towards};
use crate::pairs::has_convex_pairs;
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
    /// Whether bodies with no joints are to be merged into their parents.
    pub fuses_static: bool,
    /// Whether a shape that is fitted to a mesh takes the mesh's bounds, and not its inertia: `fitaabb`.
    pub fits_bounds: bool,
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            angle: 1f64.to_radians(),
            euler_sequence: "xyz".into(),
            inertia_from_geoms: None,
            inertia_groups: [0.0, 5.0],
            auto_limits: true,
            fuses_static: false,
            fits_bounds: false,
        }
    }
}

impl Reader<'_> {
    /// Reads all `compiler` and `option` sections, wherever they stand.
    pub(super) fn read_settings(&mut self, root: &Element) -> Disabled {
        let mut disabled = Disabled::default();
        let flags = root.within("option").filter(|element| element.name == "flag");
        for element in root.named("compiler").chain(root.named("option")).chain(flags) {
            let given = Attributes::own(element);
            refuse_active(&given, &mut self.faults);
            let result = match element.name.as_str() {
                "compiler" => self.compiler.read(&given, &mut self.description),
                "option" => read_options(&given, &mut self.description.options),
                _ => disabled.read(&given),
            };
            self.faults.note(result);
        }
        disabled
    }
}

impl Compiler {
    fn read(&mut self, given: &Attributes, description: &mut Description) -> Result<(), ModelError> {
        let element = given.element();
        self.angle = given.choice("angle", &[("degree", 1f64.to_radians()), ("radian", 1.0)], self.angle)?;
        self.inertia_from_geoms = given.switch("inertiafromgeom", self.inertia_from_geoms)?;
        self.inertia_groups = given.leading("inertiagrouprange", self.inertia_groups)?;
        self.auto_limits = given.switch("autolimits", Some(self.auto_limits))? != Some(false);
        self.fuses_static = given.flag("fusestatic", self.fuses_static)?;
        self.fits_bounds = given.flag("fitaabb", self.fits_bounds)?;
        description.balances_inertia = given.flag("balanceinertia", description.balances_inertia)?;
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

    /// The quaternion of an element, or else of the innermost of its classes that gives an orientation.
    pub fn orientation(&self, given: &Attributes) -> Result<[f64; 4], ModelError> {
        let mut result = UPRIGHT;
        for layer in given.0.iter().map(|layer| Attributes::own(layer)) {
            if ORIENTATION.split(' ').filter(|name| layer.find(name).is_some()).count() > 1 {
                return Err(layer.element().error("it gives its orientation in more than one way"));
            }
            if let Some(quaternion) = layer.exactly("quat")? {
                result = quaternion;
            } else if let Some([x, y, z, angle]) = layer.exactly("axisangle")? {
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
                result = with_mujocos_sign(product(tilt, quaternion([0.0, 0.0, 1.0], x[1].atan2(x[0]))));
            } else if let Some(direction) = layer.exactly("zaxis")? {
                result = z_towards(direction);
            }
        }
        let length: f64 = result.iter().map(|value| value * value).sum();
        if length > 1e-20 { Ok(result) } else { Err(given.element().error("its orientation has no direction")) }
    }
}

/// The one of a rotation's two quaternions that MuJoCo makes from its matrix. A task observes a free body's.
fn with_mujocos_sign(quaternion: [f64; 4]) -> [f64; 4] {
    let [w, x, y, z] = quaternion;
    let largest = [x, y, z].into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(z);
    let positive = if w.abs() > 0.5 { w } else { largest };
    quaternion.map(|value| value * positive.signum())
}

fn read_options(given: &Attributes, options: &mut Options) -> Result<(), ModelError> {
    let integrators =
        [("Euler", Integrator::Euler), ("RK4", Integrator::Rk4), ("implicitfast", Integrator::ImplicitFast)];
    *options = Options {
        timestep: given.number("timestep", options.timestep)?,
        integrator: given.choice("integrator", &integrators, options.integrator)?,
        gravity: given.exactly("gravity")?.unwrap_or(options.gravity),
        density: given.non_negative("density", options.density)?,
        viscosity: given.non_negative("viscosity", options.viscosity)?,
        wind: given.exactly("wind")?.unwrap_or(options.wind),
        magnetic: given.exactly("magnetic")?.unwrap_or(options.magnetic),
        impratio: given.number("impratio", options.impratio)?,
        cone: given.choice("cone", &[("pyramidal", Cone::Pyramidal), ("elliptic", Cone::Elliptic)], options.cone)?,
        ..options.clone()
    };
    if options.timestep <= 0.0 || options.impratio <= 0.0 {
        return Err(given.element().error("`timestep` and `impratio` must be positive"));
    }
    Ok(())
}

/// The flags that are simulated. Each is on unless a file disables it.
pub(super) const FLAGS: &str = "constraint equality frictionloss limit contact spring damper gravity clampctrl filterparent actuation refsafe \
    eulerdamp multiccd nativeccd";

/// The flags that are switched off.
#[derive(Default)]
pub(super) struct Disabled(Vec<&'static str>);

impl Disabled {
    fn read(&mut self, given: &Attributes) -> Result<(), ModelError> {
        for name in FLAGS.split(' ') {
            let is_off = given.choice(name, &[("enable", false), ("disable", true)], self.has(name))?;
            self.0.retain(|&other| other != name);
            self.0.extend(is_off.then_some(name));
        }
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains(&name)
    }

    /// 0 if any of these flags is off, and otherwise 1.
    fn factor(&self, names: &[&str]) -> f64 {
        f64::from(!names.iter().any(|name| self.has(name)))
    }

    pub fn apply_to_options(&self, options: &mut Options) {
        options.gravity = options.gravity.map(|value| value * self.factor(&["gravity"]));
        options.contacts = !self.has("contact") && !self.has("constraint");
        options.multiple_contacts = !self.has("multiccd");
        options.filter_parent = !self.has("filterparent");
        options.safe_reference = !self.has("refsafe");
        if self.has("eulerdamp") && options.integrator == Integrator::Euler {
            options.integrator = Integrator::ExplicitEuler;
        }
        if self.has("spring") && self.has("damper") {
            (options.density, options.viscosity) = (0.0, 0.0);
        }
    }

    /// Refuses a flag whose effect on this robot is not simulated.
    pub fn check(&self, description: &Description) -> Result<(), ModelError> {
        let has_activation = description.actuators.iter().any(|actuator| actuator.activation.is_some());
        let has_compensation = description.bodies.iter().any(|body| body.gravity_compensation != 0.0)
            && description.joints().any(|joint| joint.actuators_compensate);
        let refusal = |flag, beside| {
            Err(ModelError::new("<flag>", format!("{flag}=\"disable\" is not simulated here beside {beside}")))
        };
        if self.has("actuation") && (has_activation || has_compensation) {
            refusal("actuation", "activations or `actuatorgravcomp`")
        } else if self.has("nativeccd") && has_convex_pairs(description)? {
            refusal("nativeccd", "geoms that need a search for their contacts")
        } else {
            Ok(())
        }
    }

    /// Switches off forces of joints, tendons, equalities and actuators.
    pub fn apply_to_forces(&self, description: &mut Description) {
        if self.has("equality") || self.has("constraint") {
            description.equalities.clear();
        }
        if self.has("spring") && self.has("damper") {
            description.bodies.iter_mut().for_each(|body| body.gravity_compensation = 0.0);
        }
        for tendon in &mut description.tendons {
            tendon.range = tendon.range.filter(|_| !self.has("limit") && !self.has("constraint"));
            tendon.friction_loss *= self.factor(&["frictionloss", "constraint"]);
            tendon.stiffness *= self.factor(&["spring"]);
            tendon.damping *= self.factor(&["damper"]);
        }
        for joint in description.bodies.iter_mut().flat_map(|body| &mut body.joints) {
            joint.range = joint.range.filter(|_| !self.has("limit") && !self.has("constraint"));
            joint.friction_loss *= self.factor(&["frictionloss", "constraint"]);
            joint.stiffness *= self.factor(&["spring"]);
            joint.damping *= self.factor(&["damper"]);
            if self.has("actuation") {
                joint.actuator_force_range = UNBOUNDED;
            }
        }
        for actuator in &mut description.actuators {
            actuator.clamps_control &= !self.has("clampctrl");
            actuator.gear = actuator.gear.map(|gear| gear * self.factor(&["actuation"]));
        }
    }
}
