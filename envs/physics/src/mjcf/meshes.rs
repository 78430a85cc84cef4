//! The meshes among a model's assets. Each is read when a geom first needs it.

use std::collections::HashMap;
use std::sync::Arc;

use super::Reader;
use super::assets::asset_name;
use super::attributes::Attributes;
use super::bodies::Pose;
use super::defaults::Classes;
use super::tree::Element;
use crate::algebra::{Mat3, Vec3};
use crate::compile::ModelError;
use crate::description::{MeshSource, Scaling, Shape, UPRIGHT};
use crate::mesh::{Hull, InertiaRule, MeshMass, Triangles, convex_hull, read_triangles};
use crate::rotation::product;

/// The most vertices of all of a model's hulls together.
const MAX_HULL_VERTICES: usize = 200_000;

const INERTIA_RULES: [(&str, InertiaRule); 4] = [
    ("legacy", InertiaRule::Legacy),
    ("exact", InertiaRule::Exact),
    ("convex", InertiaRule::Convex),
    ("shell", InertiaRule::Shell),
];

/// The meshes that have been read, by name.
pub(super) type Meshes<'a> = HashMap<&'a str, Mesh<'a>>;

pub(super) struct Mesh<'a> {
    given: Attributes<'a>,
    /// The vertices as its file has them.
    vertices: Vec<Vec3<f64>>,
    scaling: Scaling,
    mass: MeshMass,
    /// The least and the greatest corner of the box that holds it, about its centre of mass and along its principal
    /// axes.
    bounds: [Vec3<f64>; 2],
    /// Its number among the description's hulls, once a geom of it can touch something.
    hull: Option<usize>,
}

impl Scaling {
    fn read(given: &Attributes) -> Result<Self, ModelError> {
        let orientation = given.exactly("refquat")?.unwrap_or(UPRIGHT);
        let scale = given.exactly("scale")?.unwrap_or([1.0; 3]);
        if orientation == [0.0; 4] || scale.contains(&0.0) {
            return Err(given.element().error("its `refquat` and its `scale` may not be zero"));
        }
        let matrix = Mat3::diagonal(scale) * Mat3::from_quaternion(orientation).transpose();
        Ok(Self { origin: Vec3(given.exactly("refpos")?.unwrap_or_default()), matrix })
    }
}

/// A mesh that is written out in `vertex` and `face`.
fn written_triangles(given: &Attributes) -> Result<Triangles, ModelError> {
    let coordinates = given.list("vertex")?;
    let corners = given.list("face")?;
    let ((vertices, []), (faces, [])) = (coordinates.as_chunks::<3>(), corners.as_chunks::<3>()) else {
        return Err(given.element().error("`vertex` and `face` must have three numbers for each entry"));
    };
    if corners.iter().any(|&corner| corner.fract() != 0.0 || !(0.0..vertices.len() as f64).contains(&corner)) {
        return Err(given.element().error("a `face` names a vertex that does not exist"));
    }
    Ok(Triangles {
        // MuJoCo keeps vertices in float32.
        vertices: vertices.iter().map(|vertex| Vec3(vertex.map(|value| f64::from(value as f32)))).collect(),
        faces: faces.iter().map(|face| face.map(|corner| corner as usize)).collect(),
    })
}

impl<'a> Mesh<'a> {
    fn new(given: Attributes<'a>, surface: Triangles) -> Result<Self, ModelError> {
        let element = given.element();
        let fault = |reason| element.error(reason);
        let surface = surface.completed().map_err(fault)?;
        let scaling = Scaling::read(&given)?;
        let scaled = surface.mapped(|vertex| scaling.apply(vertex));
        let rule = given.choice("inertia", &INERTIA_RULES, InertiaRule::Legacy)?;
        let filled = if rule == InertiaRule::Convex { &convex_hull(&scaled.vertices).map_err(fault)? } else { &scaled };
        let mass = MeshMass::new(&scaled, filled, rule).map_err(fault)?;

        let bounds = scaled.mapped(|vertex| mass.centred(vertex)).bounds();
        Ok(Self { given, vertices: surface.vertices, scaling, mass, bounds, hull: None })
    }

    fn make_hull(&self) -> Result<Hull, ModelError> {
        let fault = |reason| self.given.element().error(reason);
        let exact = convex_hull(&self.vertices).map_err(fault)?;
        let count = exact.vertices.len();
        let allowed = self.given.number("maxhullvert", -1.0)?;
        if count > Hull::MAX_VERTICES {
            return Err(fault(format!("its hull has {count} vertices, past the limit of {}", Hull::MAX_VERTICES)));
        } else if allowed >= 0.0 && count as f64 > allowed {
            return Err(fault(format!("a `maxhullvert` that cuts down its hull of {count} is not simulated here")));
        }
        Hull::new(&exact, |vertex| self.mass.centred(self.scaling.apply(vertex))).map_err(fault)
    }

    pub fn shape(&self) -> Shape {
        let [least, greatest] = self.bounds;
        Shape::Mesh {
            hull: self.hull,
            half_sizes: [0, 1, 2].map(|axis| greatest[axis].max(-least[axis])),
            volume: self.mass.volume,
            moments: self.mass.principal.moments,
        }
    }

    /// The pose of a geom of this mesh, given the pose of the mesh's own origin and the geom's place about the mesh's
    /// centre.
    pub fn pose_of_geom(&self, (position, orientation): Pose, offset: Vec3<f64>) -> Pose {
        let principal = self.mass.principal.orientation;
        let centre = self.mass.centre + Mat3::from_quaternion(principal) * offset;
        ((Vec3(position) + Mat3::from_quaternion(orientation) * centre).0, product(orientation, principal))
    }

    /// The sizes of a primitive shape that stands in for this mesh, and its place about the mesh's centre. It has the
    /// mesh's inertia, or with `fits_bounds` the box that holds the mesh.
    pub fn fit(&self, kind: &str, fits_bounds: bool) -> ([f64; 3], Vec3<f64>) {
        let [least, greatest] = self.bounds;
        if fits_bounds {
            let Vec3([x, y, z]) = (greatest - least) * 0.5;
            let sizes = match kind {
                "sphere" => [x.max(y).max(z), 0.0, 0.0],
                "capsule" => [x.max(y), z - x.max(y), 0.0],
                "cylinder" => [x.max(y), z, 0.0],
                _ => [x, y, z],
            };
            return (sizes, (greatest + least) * 0.5);
        }
        let [x, y, z] = Shape::with_moments(self.mass.principal.moments).sizes();
        let sizes = match kind {
            "sphere" => [(x + y + z) / 3.0, 0.0, 0.0],
            "capsule" => [x.midpoint(y), z - x.midpoint(y) / 2.0, 0.0],
            "cylinder" => [x.midpoint(y), z, 0.0],
            _ => [x, y, z],
        };
        (sizes, Vec3::zero())
    }
}

impl<'a> Reader<'a> {
    /// The mesh that a geom names.
    pub(super) fn mesh(&mut self, geom: &Attributes<'a>, needs_hull: bool) -> Result<&Mesh<'a>, ModelError> {
        let (_, name) = geom.find("mesh").ok_or_else(|| geom.element().error("it needs a `mesh`"))?;
        if !self.meshes.contains_key(name) {
            let mesh = self.read_mesh(self.mesh_asset(geom)?)?;
            self.meshes.insert(name, mesh);
        }
        let mesh = self.meshes.get_mut(name).expect("it has been read");
        let hulls = &mut self.description.hulls;
        if needs_hull && mesh.hull.is_none() {
            let hull = mesh.make_hull()?;
            if hull.vertices.len() + hulls.iter().map(|hull| hull.vertices.len()).sum::<usize>() > MAX_HULL_VERTICES {
                let reason = format!("it takes the model past the limit of {MAX_HULL_VERTICES} vertices of hulls");
                return Err(mesh.given.element().error(reason));
            }
            mesh.hull = Some(hulls.len());
            hulls.push(Arc::new(hull));
        }
        Ok(mesh)
    }

    /// The asset that a geom's `mesh` names.
    pub(super) fn mesh_asset(&self, geom: &Attributes) -> Result<&'a Element, ModelError> {
        let name = geom.find("mesh").map_or("", |(_, name)| name);
        let asset = self.root.within("asset").find(|asset| asset.name == "mesh" && asset_name(asset) == name);
        asset.ok_or_else(|| geom.element().error(format!("there is no mesh `{name}`")))
    }

    pub(super) fn mesh_source(&self, asset: &'a Element) -> Result<MeshSource, ModelError> {
        let given = self.classes.apply(asset, "mesh", Classes::MAIN)?;
        Ok(MeshSource {
            file: self.locations.file_of(asset),
            written: written_triangles(&given)?,
            scaling: Scaling::read(&given)?,
        })
    }

    fn read_mesh(&self, asset: &'a Element) -> Result<Mesh<'a>, ModelError> {
        const ATTRIBUTES: &str = "name class content_type file vertex normal texcoord face facetexcoord refpos refquat \
            scale smoothnormal maxhullvert inertia material";
        if let Some((name, _)) = asset.attributes.iter().find(|(name, _)| !super::schema::lists(ATTRIBUTES, name)) {
            return Err(asset.error(format!("a mesh with `{name}` is not simulated here")));
        } else if let Some(child) = asset.children.first() {
            return Err(child.unsupported());
        }
        let given = self.classes.apply(asset, "mesh", Classes::MAIN)?;
        let surface = match self.locations.file_of(asset) {
            Some(path) => {
                read_triangles(&path).map_err(|reason| asset.error(format!("{}: {reason}", path.display())))?
            }
            None => written_triangles(&given)?,
        };
        Mesh::new(given, surface)
    }
}
