//! Geoms.

use super::Reader;
use super::attributes::Attributes;
use super::bodies::{Pose, Scope};
use super::schema::refuse_active;
use super::tree::Element;
use crate::compile::ModelError;
use crate::description::{Geom, Shape, Surface, span};
use crate::pairs::{BodyFilter, Masks};

/// MuJoCo takes a lighter geom, in kilograms, to have no mass.
const MIN_MASS: f64 = 1e-14;

/// A weightless geom of a shape that is not simulated. It is skipped if it can touch nothing.
pub(super) struct Unsimulated<'a> {
    element: &'a Element,
    /// What its shape is called, with an article.
    shape: &'static str,
    body: usize,
    masks: Masks,
}

impl Unsimulated<'_> {
    fn refusal(&self) -> ModelError {
        let remedy = "one that is only to be seen needs contype=\"0\", conaffinity=\"0\" and no mass";
        self.element.error(format!("{} is not simulated here; {remedy}", self.shape))
    }
}

fn unsimulated_shape(given: &Attributes) -> Option<&'static str> {
    match given.find("type").map(|(_, kind)| kind) {
        Some("hfield") => Some("a height field"),
        Some("sdf") => Some("a signed distance field"),
        Some("mesh") => Some("a mesh"),
        _ => given.find("mesh").map(|_| "a shape that is fitted to a mesh"),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn read_geom(&mut self, element: &'a Element, scope: &Scope) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "geom", scope.class)?;
        // A negative mask stands for its two's complement.
        let mask = |name| given.number(name, 1.0).map(|bits| bits as i64 as u32);
        let masks = Masks { contype: mask("contype")?, conaffinity: mask("conaffinity")? };
        let mass = given.exactly("mass")?.map(|[mass]| mass);
        let density = given.non_negative("density", 1000.0)?;
        let [lowest, highest] = self.compiler.inertia_groups;
        let counts = scope.weighs_geoms && (lowest..=highest).contains(&given.number("group", 0.0)?);
        if counts && mass.is_some_and(|mass| mass < 0.0) {
            self.faults.invalid(element.error("`mass` may not be negative"));
        }
        let weighs = counts && mass.unwrap_or(density) > 0.0;

        if let Some(shape) = unsimulated_shape(&given) {
            let geom = Unsimulated { element, shape, body: scope.body, masks };
            if weighs {
                return Err(geom.refusal());
            }
            self.unsimulated_geoms.push(geom);
            return Ok(());
        }
        refuse_active(&given, &mut self.faults);
        let (shape, pose) = self.shape_and_pose(&given, 0.0)?;
        let (position, orientation) = scope.place(pose);
        let volume = shape.volume_and_moments().0;
        let has_mass = weighs && volume > 0.0 && mass.unwrap_or(density * volume) > MIN_MASS;
        let geom = Geom {
            name: element.name_attribute(),
            source: element.source(),
            shape,
            position,
            orientation,
            density: if has_mass { mass.map_or(density, |mass| mass / volume) } else { 0.0 },
            contype: masks.contype,
            conaffinity: masks.conaffinity,
            priority: given.number("priority", 0.0)? as i32,
            margin: given.number("margin", 0.0)?,
            gap: given.number("gap", 0.0)?,
            surface: Surface {
                condim: given.number("condim", 3.0)? as usize,
                friction: given.leading("friction", Surface::default().friction)?,
                softness: given.softness(["solref", "solimp"])?,
            },
        };
        self.description.bodies[scope.body].geoms.push(geom);
        Ok(())
    }

    /// The shape and pose of a geom or a site.
    pub(super) fn shape_and_pose(
        &mut self,
        given: &Attributes,
        default_size: f64,
    ) -> Result<(Shape, Pose), ModelError> {
        let element = given.element();
        let kind = given.find("type").map_or("sphere", |(_, kind)| kind);
        let mut size = given.leading("size", [default_size; 3])?;
        let mut pose = self.pose(given)?;
        if let Some([a, b, c, d, e, f]) = given.exactly("fromto")? {
            if ["plane", "sphere"].contains(&kind) {
                self.faults.invalid(element.error(format!("a {kind} cannot have `fromto`")));
            } else if pose.0 != [0.0; 3] {
                self.faults.invalid(element.error("it may have `pos` or `fromto`, but not both"));
            }
            let (position, orientation, half_length) = span([a, b, c], [d, e, f]);
            pose = (position, orientation);
            size = match kind {
                "box" | "ellipsoid" => [size[0], size[0], half_length],
                _ => [size[0], half_length, 0.0],
            };
        }
        let [radius, half_length, _] = size;
        // Each with the number of its sizes.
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
        Ok((shape, pose))
    }

    /// Refuses each geom that is not simulated and that can touch another.
    pub(super) fn refuse_touching_geoms(&mut self) {
        let of_body = |geoms: &[Geom]| geoms.iter().map(Masks::of).fold(Masks::default(), Masks::union);
        let mut masks: Vec<Masks> = self.description.bodies.iter().map(|body| of_body(&body.geoms)).collect();
        for geom in &self.unsimulated_geoms {
            masks[geom.body] = masks[geom.body].union(geom.masks);
        }
        let filter = BodyFilter::new(&self.description);
        for geom in &self.unsimulated_geoms {
            let touches = |(body, masks): (usize, &Masks)| geom.masks.meets(*masks) && filter.passes([geom.body, body]);
            if masks.iter().enumerate().any(touches) {
                self.faults.refuse(geom.refusal());
            }
        }
    }
}
