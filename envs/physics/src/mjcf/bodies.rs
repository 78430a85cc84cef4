//! Bodies and what is in them.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::Classes;
use super::settings::ORIENTATIONS;
use super::tree::Element;
use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{
    Body, Description, Geom, Inertial, Joint, JointKind, Shape, Softness, Surface, UNBOUNDED, UPRIGHT, span,
};
use crate::rotation::product;

type Pose = ([f64; 3], [f64; 4]);

/// Where an element stands: in which body, under which class, and inside which `frame` elements.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    body: usize,
    class: &'a str,
    frame: Pose,
    /// Whether the body's geoms give it mass.
    weighs_geoms: bool,
}

impl Scope<'_> {
    pub fn world() -> Self {
        Self { body: Description::WORLD, class: Classes::MAIN, frame: ([0.0; 3], UPRIGHT), weighs_geoms: false }
    }

    fn turn(&self, vector: [f64; 3]) -> Vec3<f64> {
        Mat3::from_quaternion(self.frame.1) * Vec3(vector)
    }

    /// In the body's frame.
    fn place(&self, (position, orientation): Pose) -> Pose {
        ((Vec3(self.frame.0) + self.turn(position)).0, product(self.frame.1, orientation))
    }
}

fn softness(given: &Attributes, [solref, solimp]: [&str; 2]) -> Result<Softness, ModelError> {
    let default = Softness::default();
    let softness =
        Softness { solref: given.leading(solref, default.solref)?, solimp: given.leading(solimp, default.solimp)? };
    if (softness.solref[0] > 0.0) == (softness.solref[1] > 0.0) {
        Ok(softness)
    } else {
        Err(given.element().error(format!("the two numbers of `{solref}` must both be positive, or neither")))
    }
}

impl<'a> Reader<'a> {
    fn pose(&self, given: &Attributes) -> Result<Pose, ModelError> {
        Ok((given.exactly("pos")?.unwrap_or_default(), self.compiler.orientation(given)?))
    }

    pub(super) fn read_contents(&mut self, parent: &'a Element, scope: &Scope<'a>) -> Result<(), ModelError> {
        for element in &parent.children {
            match element.name.as_str() {
                "body" | "frame" => self.read_body_or_frame(element, scope)?,
                "joint" | "freejoint" => {
                    let joint = self.joint(element, scope)?;
                    self.description.bodies[scope.body].joints.push(joint);
                    self.joint_names[scope.body].push(element.get("name"));
                }
                "geom" => {
                    let geom = self.geom(element, scope)?;
                    self.description.bodies[scope.body].geoms.extend(geom);
                }
                "inertial" => {
                    let inertial = self.inertial(element, scope)?;
                    let body = &mut self.description.bodies[scope.body];
                    // Geoms that have mass override it only when the compiler says so.
                    body.inertial =
                        Some(inertial).filter(|_| !scope.weighs_geoms || parent.named("geom").next().is_none());
                }
                "site" => {
                    let given = self.classes.apply(element, &["site"], scope.class)?;
                    let middle = given.exactly("fromto")?.map(|[a, b, c, d, e, f]| span([a, b, c], [d, e, f]).0);
                    let position = middle.or(given.exactly("pos")?).unwrap_or_default();
                    self.description.bodies[scope.body].sites.push(scope.place((position, UPRIGHT)).0);
                }
                "camera" | "light" => {}
                _ => return Err(element.unsupported()),
            }
        }
        Ok(())
    }

    fn read_body_or_frame(&mut self, element: &'a Element, scope: &Scope<'a>) -> Result<(), ModelError> {
        let given = Attributes::own(element);
        given.allow(
            &[&["name", "childclass", "pos", "user"], &ORIENTATIONS[..]].concat(),
            &[("mocap", "false"), ("gravcomp", "0")],
        )?;
        let (pose, class) = (scope.place(self.pose(&given)?), element.get("childclass").unwrap_or(scope.class));
        if element.name == "frame" {
            return self.read_contents(element, &Scope { class, frame: pose, ..*scope });
        }
        let name = element.get("name").unwrap_or_default();
        if !name.is_empty() && self.description.body(name).is_some() {
            return Err(element.error("another body has this name"));
        }
        let body = self.description.add(Body {
            source: element.source(),
            orientation: pose.1,
            ..Body::new(name, scope.body, pose.0)
        });
        self.description.check_size()?;
        self.joint_names.push(Vec::new());
        let weighs_geoms =
            self.compiler.inertia_from_geoms.unwrap_or_else(|| element.named("inertial").next().is_none());
        self.read_contents(element, &Scope { body, class, weighs_geoms, ..Scope::world() })
    }

    fn inertial(&self, element: &Element, scope: &Scope) -> Result<Inertial, ModelError> {
        let given = Attributes::own(element);
        given.allow(&[&["pos", "mass", "diaginertia", "fullinertia"], &ORIENTATIONS[..]].concat(), &[])?;
        let (position, orientation) = scope.place(self.pose(&given)?);
        let [xx, yy, zz] = given.exactly("diaginertia")?.unwrap_or_default();
        let tensor = given.exactly("fullinertia")?.unwrap_or([xx, yy, zz, 0.0, 0.0, 0.0]);
        Ok(Inertial { mass: given.non_negative("mass", 0.0)?, position, orientation, tensor })
    }

    fn joint(&self, element: &'a Element, scope: &Scope) -> Result<Joint, ModelError> {
        if element.name == "freejoint" {
            let neutral = [("align", "false"), ("align", "auto")];
            return Attributes::own(element).allow(&["name", "group"], &neutral).map(|()| Joint::free());
        }
        let given = self.classes.apply(element, &["joint"], scope.class)?;
        let placing = [
            "name",
            "class",
            "group",
            "user",
            "type",
            "pos",
            "axis",
            "ref",
            "armature",
            "damping",
            "stiffness",
            "springref",
        ];
        let limiting =
            ["limited", "range", "margin", "solreflimit", "solimplimit", "actuatorfrclimited", "actuatorfrcrange"];
        let friction = ["frictionloss", "solreffriction", "solimpfriction"];
        given.allow(
            &[&placing[..], &limiting, &friction].concat(),
            &[("springdamper", "0"), ("actuatorgravcomp", "false")],
        )?;
        let kinds = [
            ("hinge", JointKind::Hinge),
            ("slide", JointKind::Slide),
            ("ball", JointKind::Ball),
            ("free", JointKind::Free),
        ];
        let kind = given.choice("type", &kinds, JointKind::Hinge)?;
        let unit = if kind == JointKind::Slide { 1.0 } else { self.compiler.angle };
        let binding = |range, limited| match kind {
            JointKind::Free => Ok(None),
            _ => given.range(range, limited, self.compiler.auto_limits).map(|(range, binds)| range.filter(|_| binds)),
        };
        Ok(Joint {
            kind,
            position: scope.place((given.exactly("pos")?.unwrap_or_default(), UPRIGHT)).0,
            axis: scope.turn(given.exactly("axis")?.unwrap_or([0.0, 0.0, 1.0])).0,
            reference: given.number("ref", 0.0)? * unit,
            range: binding("range", "limited")?.map(|range| range.map(|end| end * unit)),
            margin: given.number("margin", 0.0)?,
            limit_softness: softness(&given, ["solreflimit", "solimplimit"])?,
            armature: given.non_negative("armature", 0.0)?,
            damping: given.number("damping", 0.0)?,
            stiffness: given.number("stiffness", 0.0)?,
            spring_reference: given.number("springref", 0.0)? * unit,
            friction_loss: given.non_negative("frictionloss", 0.0)?,
            friction_softness: softness(&given, ["solreffriction", "solimpfriction"])?,
            actuator_force_range: binding("actuatorfrcrange", "actuatorfrclimited")?.unwrap_or(UNBOUNDED),
        })
    }

    /// `None` for a mesh that is only there to be seen.
    fn geom(&self, element: &'a Element, scope: &Scope) -> Result<Option<Geom>, ModelError> {
        let given = self.classes.apply(element, &["geom"], scope.class)?;
        let [contype, conaffinity] =
            [given.non_negative("contype", 1.0)? as u32, given.non_negative("conaffinity", 1.0)? as u32];
        let (mass, density) = (given.exactly("mass")?.map(|[mass]| mass), given.non_negative("density", 1000.0)?);
        let [lowest, highest] = self.compiler.inertia_groups;
        let weighs = scope.weighs_geoms
            && (lowest..=highest).contains(&given.number("group", 0.0)?)
            && mass.unwrap_or(density) > 0.0;
        let kind = given.find("type").map_or("sphere", |(_, kind)| kind);
        if given.find("mesh").is_some() || ["mesh", "hfield", "sdf"].contains(&kind) {
            let reason = "a mesh is not simulated here; one that is only to be seen needs contype=\"0\", conaffinity=\"0\" and no mass";
            return if weighs || contype | conaffinity != 0 { Err(element.error(reason)) } else { Ok(None) };
        }
        let placing = [
            "name", "class", "group", "user", "rgba", "material", "type", "size", "pos", "fromto", "mass", "density",
            "fitscale",
        ];
        // A gap only reports contacts that exert no force, and MuJoCo 4.2 ignores a geom's `solmix`.
        let touching = [
            "contype",
            "conaffinity",
            "condim",
            "priority",
            "friction",
            "solmix",
            "solref",
            "solimp",
            "margin",
            "gap",
            "fluidcoef",
        ];
        given.allow(
            &[&placing[..], &touching, &ORIENTATIONS].concat(),
            &[("shellinertia", "false"), ("fluidshape", "none"), ("adhesion", "0")],
        )?;

        let (mut size, mut pose) = (given.leading("size", [0.0; 3])?, self.pose(&given)?);
        if let Some([a, b, c, d, e, f]) = given.exactly("fromto")? {
            let (position, orientation, half) = span([a, b, c], [d, e, f]);
            (pose, size) = (
                (position, orientation),
                if ["box", "ellipsoid"].contains(&kind) { [size[0], size[0], half] } else { [size[0], half, 0.0] },
            );
        }
        let [radius, half_length, _] = size;
        let shapes = [
            (Shape::Plane, 0),
            (Shape::Sphere { radius }, 1),
            (Shape::Capsule { radius, half_length }, 2),
            (Shape::Cylinder { radius, half_length }, 2),
            (Shape::Ellipsoid { radii: size }, 3),
            (Shape::Box { half_sizes: size }, 3),
        ];
        let (shape, sizes) = given.choice("type", &shapes.map(|shape| (shape.0.name(), shape)), shapes[1])?;
        if size[..sizes].iter().any(|&size| size <= 0.0) {
            return Err(element.error(format!("a {kind} needs {sizes} positive numbers for its size")));
        }
        let ((position, orientation), volume) = (scope.place(pose), shape.volume_and_moments().0);
        Ok(Some(Geom {
            source: element.source(),
            shape,
            position,
            orientation,
            density: if weighs && volume > 0.0 { mass.map_or(density, |mass| mass / volume) } else { 0.0 },
            contype,
            conaffinity,
            priority: given.number("priority", 0.0)? as i32,
            margin: given.number("margin", 0.0)?,
            surface: Surface {
                condim: given.number("condim", 3.0)? as usize,
                friction: given.leading("friction", Surface::default().friction)?,
                softness: softness(&given, ["solref", "solimp"])?,
            },
        }))
    }
}
