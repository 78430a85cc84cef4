//! Meshes and height fields: their files, and what MuJoCo's compiler makes of them.

mod directions;
mod files;
mod hull;
mod inertia;
mod polygons;

pub(crate) use self::directions::DirectionMap;
pub(crate) use self::files::{read_heights, read_triangles};
pub use self::hull::Hull;
pub(crate) use self::hull::{convex_hull, largest_quadrilateral};
pub(crate) use self::inertia::{InertiaRule, MeshMass};
use crate::algebra::Vec3;

/// A surface as its file gives it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Triangles {
    pub vertices: Vec<Vec3<f64>>,
    /// Each goes round counter-clockwise, seen from outside.
    pub faces: Vec<[usize; 3]>,
}

impl Triangles {
    /// The most vertices, and the most triangles, of one mesh.
    const MAX_SIZE: usize = 600_000;

    /// This surface, or the hull of its vertices if it has no faces. An error is why it is no mesh.
    pub(crate) fn completed(self) -> Result<Self, String> {
        if self.vertices.len().max(self.faces.len()) > Self::MAX_SIZE {
            Err(format!("it is past the limit of {} vertices and as many triangles", Self::MAX_SIZE))
        } else if self.vertices.len() < 4 {
            Err("it needs a `file`, or at least 4 vertices".into())
        } else if self.vertices.iter().any(|vertex| !vertex.length().is_finite()) {
            Err("a vertex of it is not finite".into())
        } else if self.faces.is_empty() {
            convex_hull(&self.vertices)
        } else {
            Ok(self)
        }
    }

    /// The least and the greatest corner of the box that holds it.
    pub fn bounds(&self) -> [Vec3<f64>; 2] {
        [f64::min, f64::max].map(|pick| {
            let further = |a: Vec3<f64>, b: Vec3<f64>| Vec3([0, 1, 2].map(|axis| pick(a[axis], b[axis])));
            self.vertices.iter().copied().reduce(further).unwrap_or(Vec3::zero())
        })
    }

    fn corners(&self) -> impl Iterator<Item = [Vec3<f64>; 3]> {
        self.faces.iter().map(|face| face.map(|vertex| self.vertices[vertex]))
    }

    /// This surface after an affine map. One that mirrors turns the triangles round, so that they still face outwards.
    pub fn mapped(&self, map: impl Fn(Vec3<f64>) -> Vec3<f64>) -> Self {
        let is_mirrored = mirrors(&map);
        let faces = self.faces.iter().map(|&[a, b, c]| if is_mirrored { [a, c, b] } else { [a, b, c] });
        Self { faces: faces.collect(), vertices: self.vertices.iter().copied().map(&map).collect() }
    }
}

fn mirrors(map: impl Fn(Vec3<f64>) -> Vec3<f64>) -> bool {
    let [x, y, z] = [0, 1, 2].map(|axis| map(Vec3::unit(axis)) - map(Vec3::zero()));
    x.cross(y).dot(z) < 0.0
}

/// Ground whose height is given on a grid. Each cell is two triangles, split from its corner of least x and y.
#[derive(Clone, Debug, PartialEq)]
pub struct HeightField {
    /// Half of its extent along x and along y.
    pub half_sizes: [f64; 2],
    /// How far it reaches below its origin.
    pub depth: f64,
    /// The number of heights along x.
    pub columns: usize,
    /// The heights by rows, from the least y to the greatest. There are at least two rows and two columns.
    pub heights: Vec<f64>,
}

impl HeightField {
    /// The most heights of one field.
    pub const MAX_HEIGHTS: usize = 1 << 22;

    pub fn rows(&self) -> usize {
        self.heights.len() / self.columns
    }

    /// Its top.
    pub fn triangles(&self) -> Triangles {
        let [along_x, along_y] = self.spacing();
        let vertex = |(index, &height): (usize, &f64)| {
            let x = (index % self.columns) as f64 * along_x - self.half_sizes[0];
            Vec3([x, (index / self.columns) as f64 * along_y - self.half_sizes[1], height])
        };
        let cells = (0..self.heights.len() - self.columns).filter(|corner| (corner + 1) % self.columns != 0);
        let halves = |corner| {
            [
                [corner, corner + 1, corner + self.columns + 1],
                [corner, corner + self.columns + 1, corner + self.columns],
            ]
        };
        Triangles {
            vertices: self.heights.iter().enumerate().map(vertex).collect(),
            faces: cells.flat_map(halves).collect(),
        }
    }

    pub(crate) fn is_grid(&self) -> bool {
        self.columns >= 2 && self.rows() >= 2 && self.heights.len() == self.rows() * self.columns
    }

    /// The size of a cell along x and along y.
    pub(crate) fn spacing(&self) -> [f64; 2] {
        [2.0 * self.half_sizes[0] / (self.columns - 1) as f64, 2.0 * self.half_sizes[1] / (self.rows() - 1) as f64]
    }
}
