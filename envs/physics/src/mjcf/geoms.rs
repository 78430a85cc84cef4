//! Geoms.

use std::collections::HashSet;

use super::Reader;
use super::attributes::Attributes;
use super::bodies::{Pose, Scope};
use super::schema::refuse_active;
use super::tree::Element;
use crate::algebra::Vec3;
use crate::compile::ModelError;
use crate::description::{Geom, Shape, Surface, span};
use crate::pairs::{BodyFilter, Masks};

/// MuJoCo takes a lighter geom, in kilograms, to have no mass.
const MIN_MASS: f64 = 1e-14;

/// A geom as a file gives it.
pub(super) struct WrittenGeom<'a> {
    given: Attributes<'a>,
    scope: Scope<'a>,
    /// The number of its body's geoms that had been made when it was read.
    place: usize,
    masks: Masks,
    mass: Option<f64>,
    density: f64,
    /// Whether it gives its body mass.
    weighs: bool,
}

pub(super) fn kind_of<'a>(given: &Attributes<'a>) -> &'a str {
    given.find("type").map_or("sphere", |(_, kind)| kind)
}

/// The primitive shape of a geom or a site that has these sizes.
fn primitive(given: &Attributes, size: [f64; 3]) -> Result<Shape, ModelError> {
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
    if size[..sizes].iter().all(|&size| size > 0.0) {
        Ok(shape)
    } else {
        Err(given.element().error(format!("a {} needs {sizes} positive numbers for its size", shape.name())))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn read_geom(&mut self, element: &'a Element, scope: &Scope<'a>) -> Result<(), ModelError> {
        let given = self.classes.apply(element, "geom", scope.class)?;
        self.read_visual(&given, scope);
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
        let has_asset = ["hfield", "sdf", "mesh"].contains(&kind_of(&given)) || given.find("mesh").is_some();
        let place = self.description.bodies[scope.body].geoms.len();
        let written = WrittenGeom { given, scope: *scope, place, masks, mass, density, weighs };
        if has_asset {
            self.asset_geoms.push(written);
            return Ok(());
        }
        let (shape, pose) = self.shape_and_pose(&written.given, 0.0)?;
        let geom = self.geom(&written, shape, pose)?;
        self.description.bodies[scope.body].geoms.push(geom);
        Ok(())
    }

    fn geom(&mut self, written: &WrittenGeom, shape: Shape, pose: Pose) -> Result<Geom, ModelError> {
        let WrittenGeom { ref given, scope, masks, mass, density, weighs, .. } = *written;
        refuse_active(given, &mut self.faults);
        let (position, orientation) = scope.place(pose);
        let volume = shape.volume_and_moments().0;
        let has_mass = weighs && volume > 0.0 && mass.unwrap_or(density * volume) > MIN_MASS;
        Ok(Geom {
            name: given.element().name_attribute(),
            source: given.element().source(),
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
        })
    }

    /// The primitive shape and the pose of a geom or a site.
    pub(super) fn shape_and_pose(
        &mut self,
        given: &Attributes,
        default_size: f64,
    ) -> Result<(Shape, Pose), ModelError> {
        let element = given.element();
        let kind = kind_of(given);
        if given.exactly::<6>("fromto")?.is_some() {
            if ["plane", "sphere"].contains(&kind) {
                self.faults.invalid(element.error(format!("a {kind} cannot have `fromto`")));
            } else if self.pose(given)?.0 != [0.0; 3] {
                self.faults.invalid(element.error("it may have `pos` or `fromto`, but not both"));
            }
        }
        self.primitive_and_pose(given, default_size)
    }

    /// [`Reader::shape_and_pose`], which passes over a `fromto` that MuJoCo would refuse.
    pub(super) fn primitive_and_pose(
        &self,
        given: &Attributes,
        default_size: f64,
    ) -> Result<(Shape, Pose), ModelError> {
        let mut size = given.leading("size", [default_size; 3])?;
        let mut pose = self.pose(given)?;
        if let Some([a, b, c, d, e, f]) = given.exactly("fromto")? {
            let (position, orientation, half_length) = span([a, b, c], [d, e, f]);
            pose = (position, orientation);
            size = match kind_of(given) {
                "box" | "ellipsoid" => [size[0], size[0], half_length],
                _ => [size[0], half_length, 0.0],
            };
        }
        Ok((primitive(given, size)?, pose))
    }

    /// The shape and pose of a geom that names an asset.
    fn asset_shape(&mut self, given: &Attributes<'a>, touches: bool) -> Result<(Shape, Pose), ModelError> {
        let element = given.element();
        let pose = self.pose(given)?;
        let fits_bounds = self.compiler.fits_bounds;
        match kind_of(given) {
            "sdf" => Err(element.error("a signed distance field is not simulated here")),
            _ if given.find("fromto").is_some() => Err(element.error("a geom of an asset cannot have `fromto`")),
            "hfield" => Ok((self.height_field(given)?, pose)),
            "mesh" => self.mesh(given, touches).map(|mesh| (mesh.shape(), mesh.pose_of_geom(pose, Vec3::zero()))),
            "plane" => Err(element.error("a plane cannot be fitted to a mesh")),
            kind => {
                let scale = given.number("fitscale", 1.0)?;
                let mesh = self.mesh(given, false)?;
                let (sizes, offset) = mesh.fit(kind, fits_bounds);
                Ok((primitive(given, sizes.map(|size| size * scale))?, mesh.pose_of_geom(pose, offset)))
            }
        }
    }

    /// Whether each geom that names an asset can touch another geom.
    fn touching_asset_geoms(&self) -> Vec<bool> {
        let of_body = |geoms: &[Geom]| geoms.iter().map(Masks::of).fold(Masks::default(), Masks::union);
        let mut masks: Vec<Masks> = self.description.bodies.iter().map(|body| of_body(&body.geoms)).collect();
        for geom in &self.asset_geoms {
            masks[geom.scope.body] = masks[geom.scope.body].union(geom.masks);
        }
        let pairs = self.root.within("contact").filter(|element| element.name == "pair");
        let paired: HashSet<&str> = pairs.flat_map(|pair| [pair.get("geom1"), pair.get("geom2")]).flatten().collect();
        let filter = BodyFilter::new(&self.description);
        let touches = |geom: &WrittenGeom| {
            let meets =
                |(body, masks): (usize, &Masks)| geom.masks.meets(*masks) && filter.passes([geom.scope.body, body]);
            masks.iter().enumerate().any(meets)
                || geom.given.element().get("name").is_some_and(|name| paired.contains(name))
        };
        self.asset_geoms.iter().map(touches).collect()
    }

    /// Makes the geoms that name assets, once all bodies are known. One that is only to be seen is skipped, with its
    /// file.
    pub(super) fn make_asset_geoms(&mut self) -> Result<(), ModelError> {
        let touching = self.touching_asset_geoms();
        let mut inserted = vec![0; self.description.bodies.len()];
        for (written, touches) in std::mem::take(&mut self.asset_geoms).into_iter().zip(touching) {
            if !touches && !written.weighs {
                continue;
            }
            let shape = self.asset_shape(&written.given, touches);
            let geom = shape.and_then(|(shape, pose)| self.geom(&written, shape, pose));
            // A stand-in for a faulty geom saves its pairs from being reported too.
            let stand_in = || Geom { name: written.given.element().name_attribute(), ..Geom::floor() };
            let geom = self.faults.note(geom).unwrap_or_else(stand_in);
            let body = written.scope.body;
            self.description.bodies[body].geoms.insert(written.place + inserted[body], geom);
            inserted[body] += 1;
            self.description.check_size()?;
            if self.faults.is_full() {
                break;
            }
        }
        Ok(())
    }
}
