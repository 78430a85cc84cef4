//! What each element may hold: its attributes and its children.
//!
//! Lists are words with spaces between them.

use std::collections::HashSet;

use super::attributes::Attributes;
use super::faults::Faults;
use super::tree::Element;

/// What one kind of element may hold.
struct Rule {
    /// The elements that it is for. One whose name has several meanings is written as `parent/name`.
    elements: &'static str,
    /// The attributes that are simulated, or that cannot change the dynamics.
    attributes: &'static [&'static str],
    /// The attributes that are not simulated, each as `name=value` with a value at which it does nothing.
    idle: &'static [&'static str],
    children: &'static str,
    /// The children that MuJoCo allows and that are not simulated.
    refused_children: &'static str,
}

const LEAF: Rule = Rule { elements: "", attributes: &[], idle: &[], children: "", refused_children: "" };

pub(super) const ACTUATORS: &str = "general motor position velocity";
pub(super) const OTHER_ACTUATORS: &str = "intvelocity orientation pid damper cylinder muscle adhesion dcmotor";
pub(super) const ORIENTATION: &str = "quat axisangle euler xyaxes zaxis";

const LABELS: &str = "name class group user";
const ACTUATOR: &str =
    "joint tendon site refsite gear ctrllimited ctrlrange forcelimited forcerange lengthrange cranklength interp";
const IDLE_IN_ACTUATOR: &str = "damping=0 armature=0 delay=0 nsample=0 jointinparent= slidersite= cranksite=";
const TENDON: &str = "rgba material width springlength margin limited range actuatorfrclimited actuatorfrcrange \
    solreflimit solimplimit solreffriction solimpfriction";
const IDLE_IN_TENDON: &str = "armature=0 springyield=0 tensionref=0";
const EQUALITY: &str = "name class active solref solimp";
const IN_BODY: &str = "body frame inertial joint freejoint geom site camera light";
const REFUSED_IN_BODY: &str = "attach replicate composite flexcomp plugin";

/// An element that has no rule is skipped with all that it holds.
const RULES: &[Rule] = &[
    Rule {
        elements: "mujoco",
        attributes: &["model"],
        children: "compiler option default worldbody actuator contact keyframe tendon equality deformable \
            asset visual statistic size sensor custom extension",
        ..LEAF
    },
    Rule {
        elements: "compiler",
        attributes: &[
            "angle eulerseq inertiafromgeom inertiagrouprange autolimits settotalmass boundmass boundinertia",
            "balanceinertia fusestatic meshdir texturedir assetdir strippath discardvisual usethread fitaabb",
            "saveinertial savecanonical savecompiled passthrough conflict",
        ],
        idle: &["coordinate=local alignfree=false"],
        children: "lengthrange",
        ..LEAF
    },
    Rule {
        elements: "option",
        attributes: &[
            "timestep integrator gravity density viscosity wind impratio cone magnetic apirate sleep_tolerance",
            // Constraints are always solved exactly.
            "solver iterations tolerance ls_iterations ls_tolerance jacobian noslip_tolerance",
            "ccd_iterations ccd_tolerance sdf_iterations sdf_initpoints",
            // These count only with their flag.
            "o_margin o_solref o_solimp o_friction",
        ],
        idle: &["noslip_iterations=0 solmix=average fricmix=max actuatorgroupdisable="],
        children: "flag",
        ..LEAF
    },
    Rule {
        elements: "flag",
        attributes: &[
            super::settings::FLAGS,
            "warmstart sensor midphase autoreset island energy fwdinv invdiscrete primalnoslip",
        ],
        idle: &["override=disable sleep=disable diagexact=disable speculative=disable ipc=disable"],
        ..LEAF
    },
    Rule {
        elements: "default",
        attributes: &["class"],
        children: "default joint geom site camera light mesh texture material flex pair equality tendon \
            general motor position velocity intvelocity orientation pid damper cylinder muscle adhesion dcmotor",
        ..LEAF
    },
    Rule {
        elements: "worldbody",
        children: "body frame geom site camera light",
        refused_children: REFUSED_IN_BODY,
        ..LEAF
    },
    Rule {
        elements: "body",
        attributes: &["name childclass pos user simple fuse sleep mocap gravcomp", ORIENTATION],
        children: IN_BODY,
        refused_children: REFUSED_IN_BODY,
        ..LEAF
    },
    Rule {
        elements: "frame",
        attributes: &["name childclass pos scaling", ORIENTATION],
        idle: &["scale=1 massscale=1"],
        children: IN_BODY,
        refused_children: REFUSED_IN_BODY,
    },
    Rule { elements: "inertial", attributes: &["pos mass diaginertia fullinertia", ORIENTATION], ..LEAF },
    Rule { elements: "freejoint", attributes: &["name group"], idle: &["align=false align=auto"], ..LEAF },
    Rule {
        elements: "joint",
        attributes: &[
            LABELS,
            "type pos axis ref armature damping stiffness springref springdamper",
            "limited range margin solreflimit solimplimit actuatorfrclimited actuatorfrcrange",
            "frictionloss solreffriction solimpfriction actuatorgravcomp",
        ],
        idle: &["springyield=0"],
        ..LEAF
    },
    Rule {
        elements: "geom",
        attributes: &[
            LABELS,
            ORIENTATION,
            "type size pos fromto mass density mesh hfield fitscale rgba material castshadow fluidcoef",
            // MuJoCo 4.2 ignores a geom's `solmix`.
            "contype conaffinity condim priority friction solmix solref solimp margin gap",
        ],
        idle: &["shellinertia=false fluidshape=none adhesion=0 surfacevel=0"],
        children: "plugin",
        ..LEAF
    },
    Rule { elements: "site", attributes: &[LABELS, ORIENTATION, "type size pos fromto mesh rgba material"], ..LEAF },
    Rule {
        elements: "actuator",
        children: ACTUATORS,
        refused_children: "intvelocity orientation pid damper cylinder muscle adhesion dcmotor plugin",
        ..LEAF
    },
    Rule {
        elements: "general",
        attributes: &[
            LABELS,
            ACTUATOR,
            "gaintype gainprm biastype biasprm dyntype dynprm actdim actearly actlimited actrange inheritrange input",
            // These count only with a gain or with dynamics that are refused.
            "ffrange velrange",
        ],
        idle: &[IDLE_IN_ACTUATOR, "body="],
        ..LEAF
    },
    Rule { elements: "motor", attributes: &[LABELS, ACTUATOR], idle: &[IDLE_IN_ACTUATOR], ..LEAF },
    Rule {
        elements: "position",
        attributes: &[LABELS, ACTUATOR, "kp kv dampratio timeconst inheritrange"],
        idle: &[IDLE_IN_ACTUATOR],
        ..LEAF
    },
    Rule { elements: "velocity", attributes: &[LABELS, ACTUATOR, "kv"], idle: &[IDLE_IN_ACTUATOR], ..LEAF },
    Rule { elements: "contact", children: "exclude pair", ..LEAF },
    Rule {
        elements: "pair",
        attributes: &["name class geom1 geom2 condim friction solref solreffriction solimp gap margin"],
        idle: &["adhesion=0"],
        ..LEAF
    },
    Rule { elements: "exclude", attributes: &["name body1 body2"], ..LEAF },
    Rule { elements: "keyframe", children: "key", ..LEAF },
    Rule { elements: "key", attributes: &["name time qpos qvel act ctrl mpos mquat plastic"], ..LEAF },
    Rule { elements: "tendon", children: "fixed spatial", ..LEAF },
    Rule {
        elements: "fixed",
        attributes: &[LABELS, TENDON, "stiffness damping frictionloss"],
        idle: &[IDLE_IN_TENDON],
        children: "joint",
        ..LEAF
    },
    Rule {
        elements: "spatial",
        attributes: &[LABELS, TENDON],
        idle: &[IDLE_IN_TENDON, "stiffness=0 damping=0 frictionloss=0"],
        children: "site geom pulley",
        ..LEAF
    },
    Rule { elements: "equality", children: "connect weld joint tendon flex flexstrain", ..LEAF },
    Rule { elements: "connect", attributes: &[EQUALITY, "body1 body2 site1 site2 anchor"], ..LEAF },
    Rule { elements: "weld", attributes: &[EQUALITY, "body1 body2 site1 site2 anchor relpose torquescale"], ..LEAF },
    Rule { elements: "equality/joint", attributes: &[EQUALITY, "joint1 joint2 polycoef"], ..LEAF },
    Rule { elements: "equality/tendon", attributes: &[EQUALITY, "tendon1 tendon2 polycoef"], ..LEAF },
    Rule { elements: "default/equality", attributes: &["active solref solimp"], ..LEAF },
    Rule { elements: "default/mesh", attributes: &["scale inertia maxhullvert"], ..LEAF },
    Rule { elements: "fixed/joint", attributes: &["joint coef"], ..LEAF },
    Rule { elements: "deformable", children: "skin", refused_children: "flex", ..LEAF },
];

/// Their children have the names of other elements, but only refer to those.
const REFERRING: &str = "spatial";
/// A parent has at most one of each, as a class has of each of its defaults.
const SINGLE: &str = "inertial flag";
/// These name an element or what it acts on, and so make no sense in a class.
const NOT_IN_CLASSES: &str = "name class joint tendon site refsite geom1 geom2";
/// A `position` takes each of these values as it is given, or derives it from the joint.
const SERVO_ALTERNATIVES: [[&str; 2]; 2] = [["ctrlrange", "inheritrange"], ["kv", "dampratio"]];
const WHOLE_NUMBERS: &str = "contype conaffinity condim priority group";

pub(super) fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

impl Rule {
    fn of(name: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| lists(rule.elements, name))
    }

    /// Each attribute that is not simulated, with a value at which it does nothing.
    fn idle_values(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.idle.iter().flat_map(|list| list.split_whitespace()).filter_map(|entry| entry.split_once('='))
    }

    fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|list| lists(list, attribute))
            || self.idle_values().any(|(name, _)| name == attribute)
    }
}

/// Refuses each attribute that is not simulated and that the element, with its classes, has switched on.
pub(super) fn refuse_active(given: &Attributes, faults: &mut Faults) {
    let Some(rule) = Rule::of(&given.element().name) else { return };
    for (name, _) in rule.idle_values() {
        let Some((element, value)) = given.find(name) else { continue };
        let is_same_number =
            |idle: &str, word: &str| word.parse::<f64>().is_ok_and(|number| Ok(number) == idle.parse());
        let equals = |idle: &str| value == idle || value.split_whitespace().all(|word| is_same_number(idle, word));
        if !rule.idle_values().any(|(other, idle)| other == name && equals(idle)) {
            faults.refuse(element.error(format!("{name}={value:?} is not simulated here")));
        }
    }
}

/// Finds the elements and attributes that stand where they may not, and the names that are used twice.
pub(super) fn check(root: &Element, faults: &mut Faults) {
    Checker { faults, names: HashSet::new() }.check(root, "");
}

struct Checker<'a, 'b> {
    faults: &'b mut Faults,
    /// Each with the kind of element that has it.
    names: HashSet<(&'a str, &'a str)>,
}

impl<'a> Checker<'a, '_> {
    fn check(&mut self, element: &'a Element, parent: &str) {
        let rule = match (parent, element.name.as_str()) {
            ("default", "tendon") => Rule::of("spatial"),
            (_, name) => Rule::of(&format!("{parent}/{name}")).or_else(|| Rule::of(name)),
        };
        let Some(rule) = rule else { return self.check_skipped(element) };
        self.check_attributes(element, rule, parent == "default" && element.name != "default");
        self.check_name(element, parent);
        let mut singles = HashSet::new();
        for child in &element.children {
            let name = child.name.as_str();
            let is_single = lists(SINGLE, name) || (element.name == "default" && name != "default");
            if lists(rule.refused_children, name) {
                self.faults.refuse(child.unsupported());
            } else if !lists(rule.children, name) {
                self.faults.invalid(child.error(format!("<{}> cannot hold this element", element.name)));
            } else if is_single && !singles.insert(name) {
                self.faults.invalid(child.error(format!("<{}> can hold only one of these", element.name)));
            } else if !lists(REFERRING, &element.name) {
                self.check(child, &element.name);
            }
        }
    }

    fn check_attributes(&mut self, element: &Element, rule: &Rule, in_class: bool) {
        for (name, value) in &element.attributes {
            if !rule.has(name) || (in_class && lists(NOT_IN_CLASSES, name)) {
                self.faults.invalid(element.error(format!("it has no attribute `{name}`")));
            } else if lists(WHOLE_NUMBERS, name) && value.trim().parse::<i32>().is_err() {
                self.faults.invalid(element.error(format!("`{name}` must be a whole number, but is {value:?}")));
            }
        }
        for [plain, derived] in SERVO_ALTERNATIVES.iter().filter(|_| element.name == "position") {
            let is_derived = Attributes::own(element).number(derived, 0.0).is_ok_and(|value| value > 0.0);
            if is_derived && element.get(plain).is_some() {
                self.faults.invalid(element.error(format!("it may have `{plain}` or `{derived}`, but not both")));
            }
        }
    }

    fn check_name(&mut self, element: &'a Element, parent: &str) {
        let kind = match element.name.as_str() {
            _ if parent == "equality" => "equality",
            "freejoint" => "joint",
            "fixed" | "spatial" => "tendon",
            kind if lists(ACTUATORS, kind) => "actuator",
            kind => kind,
        };
        if element.get("name").is_some_and(|name| !name.is_empty() && !self.names.insert((kind, name))) {
            self.faults.invalid(element.error(format!("another {kind} has this name")));
        }
    }

    /// A part of the robot that has strayed into a skipped element would be lost without a word.
    fn check_skipped(&mut self, element: &Element) {
        for child in &element.children {
            // A sensor may be called `contact`.
            if Rule::of(&child.name).is_some() && child.name != "contact" {
                self.faults.invalid(child.error(format!("<{}> cannot hold this element", element.name)));
            }
            self.check_skipped(child);
        }
    }
}
