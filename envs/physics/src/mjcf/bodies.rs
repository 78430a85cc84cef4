//! Bodies and frames, with their inertias and sites.

use super::Reader;
use super::attributes::Attributes;
use super::defaults::Classes;
use super::schema::refuse_active;
use super::tree::Element;
use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{Body, Description, Inertial, Site, UPRIGHT, span};
use crate::mass::{Mass, Principal};
use crate::rotation::product;

const DEFAULT_SITE_SIZE: f64 = 0.005;

/// A position and a quaternion.
pub(super) type Pose = ([f64; 3], [f64; 4]);

/// Where an element stands: in which body, under which class, and inside which `frame` elements.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub body: usize,
    pub class: &'a str,
    frame: Pose,
    /// Whether the body's geoms give it mass.
    pub weighs_geoms: bool,
}

impl Scope<'_> {
    pub fn world() -> Self {
        Self { body: Description::WORLD, class: Classes::MAIN, frame: ([0.0; 3], UPRIGHT), weighs_geoms: false }
    }

    pub fn turn(&self, vector: [f64; 3]) -> Vec3<f64> {
        Mat3::from_quaternion(self.frame.1) * Vec3(vector)
    }

    /// A pose in this scope's frame, moved to the body's frame.
    pub fn place(&self, (position, orientation): Pose) -> Pose {
        ((Vec3(self.frame.0) + self.turn(position)).0, product(self.frame.1, orientation))
    }
}

/// Whether a body has an `inertial`, also inside its frames.
fn has_inertial(element: &Element) -> bool {
    element.named("inertial").next().is_some() || element.named("frame").any(has_inertial)
}

impl<'a> Reader<'a> {
    pub(super) fn pose(&self, given: &Attributes) -> Result<Pose, ModelError> {
        Ok((given.exactly("pos")?.unwrap_or_default(), self.compiler.orientation(given)?))
    }

    /// Faults are noted, and only a model that is too large is an error.
    pub(super) fn read_contents(&mut self, parent: &'a Element, scope: &Scope<'a>) -> Result<(), ModelError> {
        for element in &parent.children {
            let result = match element.name.as_str() {
                "body" | "frame" => Ok(self.read_body_or_frame(element, scope)?),
                "joint" | "freejoint" => self.read_joint(element, scope),
                "geom" => self.read_geom(element, scope),
                "inertial" => self.read_inertial(element, scope),
                "site" => self.read_site(element, scope),
                _ => Ok(()),
            };
            self.faults.note(result);
        }
        self.description.check_size()
    }

    fn read_body_or_frame(&mut self, element: &'a Element, scope: &Scope<'a>) -> Result<(), ModelError> {
        let given = Attributes::own(element);
        refuse_active(&given, &mut self.faults);
        let own_pose = self.faults.note(self.pose(&given)).unwrap_or(Scope::world().frame);
        let pose = scope.place(own_pose);
        let class = element.get("childclass").unwrap_or(scope.class);
        if let Err(fault) = self.classes.named(class, element) {
            self.faults.invalid(fault);
        }
        if element.name == "frame" {
            return self.read_contents(element, &Scope { class, frame: pose, ..*scope });
        }
        let name = element.get("name").unwrap_or_default();
        if name == self.description.bodies[Description::WORLD].name {
            self.faults.refuse(element.error("another body has this name"));
        }
        let may_be_simple = given.choice("simple", &[("auto", true), ("false", false)], true);
        let gravity_compensation = self.faults.note(given.number("gravcomp", 0.0)).unwrap_or_default();
        let is_mocap = self.faults.note(given.flag("mocap", false)).unwrap_or_default();
        let body = self.description.add(Body {
            gravity_compensation,
            is_mocap,
            source: element.source(),
            orientation: pose.1,
            may_be_simple: self.faults.note(may_be_simple).unwrap_or(true),
            ..Body::new(name, scope.body, pose.0)
        });
        self.description.check_size()?;
        self.spring_dampers.push(Vec::new());
        let weighs_geoms = self.compiler.inertia_from_geoms.unwrap_or_else(|| !has_inertial(element));
        self.read_contents(element, &Scope { body, class, weighs_geoms, ..Scope::world() })?;
        self.finish_body(element, body, own_pose);
        Ok(())
    }

    /// Checks a body once all that is in it has been read, and makes sure that it has an inertial.
    fn finish_body(&mut self, element: &Element, index: usize, own_pose: Pose) {
        let body = &mut self.description.bodies[index];
        // MuJoCo repeats the body's pose in its parent as that of its centre. `boundmass` puts its mass there, and the
        // body's contacts take their softness from there.
        let (position, orientation) = own_pose;
        body.inertial.get_or_insert(Inertial { mass: 0.0, position, orientation, tensor: [0.0; 6] });
        let degrees_of_freedom: usize = body.joints.iter().map(|joint| joint.kind.sizes().1).sum();
        if degrees_of_freedom > 6 {
            self.faults.invalid(element.error("a body may have at most 6 degrees of freedom"));
        }
        if degrees_of_freedom == 0 && self.compiler.fuses_static && element.get("fuse") != Some("false") {
            self.faults
                .refuse(element.error("`fusestatic` would merge it into its parent, which is not simulated here"));
        }
    }

    /// Takes its inertial from each body whose geoms give it mass.
    pub(super) fn weigh_geoms(&mut self) {
        for body in self.description.bodies.iter_mut().filter(|body| body.geoms.iter().any(|geom| geom.density > 0.0)) {
            body.inertial = None;
        }
    }

    /// Each body with a joint needs mass and inertia, of its own or in a body that is welded to it.
    pub(super) fn check_moving_masses(&mut self) {
        const LEAST: f64 = 1e-15;
        let Description { bodies, min_mass, min_inertia, .. } = &self.description;
        let is_solid = |body: &Body| {
            let mass = Mass::of_body(body);
            let has_inertia = mass.moments.iter().all(|moment| moment.max(*min_inertia) >= LEAST);
            mass.total.max(*min_mass) >= LEAST && has_inertia
        };
        let mut solid: Vec<bool> = bodies.iter().map(is_solid).collect();
        for (index, body) in bodies.iter().enumerate().rev() {
            if body.joints.is_empty() {
                solid[body.parent] |= solid[index];
            } else if !solid[index] {
                let reason = "it moves, but has no mass or no inertia; give it a geom or an inertial";
                self.faults.invalid(ModelError::new(&body.source, reason));
            }
        }
    }

    fn read_inertial(&mut self, element: &Element, scope: &Scope) -> Result<(), ModelError> {
        let given = Attributes::own(element);
        let mut object = |is_wrong: bool, reason: &str| {
            if is_wrong {
                self.faults.invalid(element.error(reason));
            }
        };
        object(scope.body == Description::WORLD, "the world cannot have an inertia");
        object(element.get("pos").is_none() || element.get("mass").is_none(), "it needs a `pos` and a `mass`");
        object(self.description.bodies[scope.body].inertial.is_some(), "a body can hold only one of these");

        let position = given.exactly("pos")?.unwrap_or_default();
        let mut orientation = self.compiler.orientation(&given)?;
        let mut moments = given.exactly("diaginertia")?.unwrap_or_default();
        if let Some(tensor) = given.exactly("fullinertia")? {
            object(
                moments != [0.0; 3] || orientation != UPRIGHT,
                "`fullinertia` gives both its moments and their axes",
            );
            let principal = Principal::of_entries(tensor);
            object(principal.moments[2].max(self.description.min_inertia) <= 0.0, "its moments must be positive");
            orientation = product(orientation, principal.orientation);
            moments = principal.moments;
        }
        let (position, orientation) = scope.place((position, orientation));
        let [xx, yy, zz] = moments;
        let mass = given.non_negative("mass", 0.0)?;
        let inertial = Inertial { mass, position, orientation, tensor: [xx, yy, zz, 0.0, 0.0, 0.0] };
        self.description.bodies[scope.body].inertial = Some(inertial);
        Ok(())
    }

    fn read_site(&mut self, element: &'a Element, scope: &Scope) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "site", scope.class)?;
        let middle = given.exactly("fromto")?.map(|[a, b, c, d, e, f]| span([a, b, c], [d, e, f]).0);
        let position = middle.or(given.exactly("pos")?).unwrap_or_default();
        // A shape that is not simulated, such as a mesh, matters only to a sensor that asks for it.
        let (shape, pose) = match self.shape_and_pose(&given, DEFAULT_SITE_SIZE) {
            Ok((shape, pose)) => (Some(shape), pose),
            Err(_) => (None, (position, self.faults.tolerate(self.compiler.orientation(&given)).unwrap_or(UPRIGHT))),
        };
        let (position, orientation) = scope.place(pose);
        let site = Site { name: element.name_attribute(), position, orientation, shape };
        self.description.bodies[scope.body].sites.push(site);
        Ok(())
    }
}
