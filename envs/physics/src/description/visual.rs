//! How a robot's file says that it looks. None of this is simulated.

use std::path::PathBuf;

use super::Shape;
use crate::algebra::{Mat3, Vec3};
use crate::mesh::{Triangles, read_triangles};

/// A geom that MuJoCo's viewer shows by default.
#[derive(Clone, Debug, PartialEq)]
pub struct Visual {
    pub body: usize,
    /// Its position in the body's frame, which the orientation is in too.
    pub position: [f64; 3],
    pub orientation: [f64; 4],
    /// Red, green and blue, each from 0 to 1, where the file gives them.
    pub colour: Option<[f64; 3]>,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// Any shape but a mesh.
    Shape(Shape),
    Mesh(MeshSource),
}

/// Where a mesh's triangles are. A file is read only when it is to be drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct MeshSource {
    pub(crate) file: Option<PathBuf>,
    /// Those that the model itself lists, which serve where there is no file.
    pub(crate) written: Triangles,
    pub(crate) scaling: Scaling,
}

/// The map from a mesh's own coordinates to the model's: `refpos`, `refquat` and `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scaling {
    pub origin: Vec3<f64>,
    pub matrix: Mat3<f64>,
}

impl Scaling {
    pub fn apply(self, vertex: Vec3<f64>) -> Vec3<f64> {
        self.matrix * (vertex - self.origin)
    }
}

impl MeshSource {
    /// The triangles in the geom's frame. There are none if the file is missing or faulty.
    pub fn read(&self) -> Option<Triangles> {
        let surface = self.file.as_deref().map_or_else(|| Ok(self.written.clone()), read_triangles);
        Some(surface.and_then(Triangles::completed).ok()?.mapped(|vertex| self.scaling.apply(vertex)))
    }
}
