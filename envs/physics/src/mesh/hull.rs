//! The convex hull of a mesh, which is what collides.

use std::collections::{BTreeSet, HashMap};

use parry3d_f64::math::Vector;
use parry3d_f64::transformation::try_convex_hull;

use super::polygons::outlines;
use super::{Triangles, mirrors};
use crate::algebra::Vec3;

/// A convex polyhedron, in the frame of its mesh's centre of mass and principal axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Hull {
    pub(crate) vertices: Vec<Vec3<f64>>,
    /// The outline of each face, counter-clockwise from outside. Faces that are nearly in one plane are one.
    pub(crate) faces: Vec<Vec<usize>>,
    /// The vertices that an edge leads to from each vertex, among the triangles of the exact hull.
    pub(crate) neighbours: Vec<Vec<usize>>,
}

/// The triangles of the hull of some points.
pub(crate) fn convex_hull(points: &[Vec3<f64>]) -> Result<Triangles, String> {
    const FLAT: &str = "its vertices lie in one plane, so it has no hull; use a thin box in its place";
    let key = |point: Vec3<f64>| point.0.map(|value| (value + 0.0).to_bits());
    let distinct: BTreeSet<[u64; 3]> = points.iter().copied().map(key).collect();
    let distinct: Vec<Vector> = distinct.iter().map(|bits| Vector::from_array(bits.map(f64::from_bits))).collect();
    let (vertices, faces) = try_convex_hull(&distinct).map_err(|error| format!("its hull cannot be found: {error}"))?;
    let hull = Triangles {
        vertices: vertices.iter().map(|vertex| Vec3(vertex.to_array())).collect(),
        faces: faces.iter().map(|face| face.map(|vertex| vertex as usize)).collect(),
    };
    let first = *hull.vertices.first().ok_or(FLAT)?;
    let size = hull.vertices.iter().map(|&vertex| (vertex - first).length()).fold(0.0, f64::max);
    let volume: f64 = hull.corners().map(|[a, b, c]| (a - first).cross(b - first).dot(c - first)).sum();
    if volume > 1e-9 * size.powi(3) { Ok(hull) } else { Err(FLAT.into()) }
}

impl Hull {
    /// The most vertices of one hull.
    pub const MAX_VERTICES: usize = 20_000;

    /// `exact` is the hull in its file's coordinates, in which MuJoCo merges faces. `place` maps those to the geom's.
    pub(crate) fn new(exact: &Triangles, place: impl Fn(Vec3<f64>) -> Vec3<f64>) -> Result<Self, String> {
        let mut faces = outlines(exact);
        if mirrors(&place) {
            faces.iter_mut().for_each(|face| face.reverse());
        }
        // A vertex inside a merged face never touches anything.
        let on_outlines: BTreeSet<usize> = faces.iter().flatten().copied().collect();
        let numbers: HashMap<usize, usize> = on_outlines.iter().copied().zip(0..).collect();
        faces.iter_mut().flatten().for_each(|vertex| *vertex = numbers[vertex]);
        let kept: Vec<Vec3<f64>> = on_outlines.iter().map(|&vertex| exact.vertices[vertex]).collect();

        let rest = if kept.len() < exact.vertices.len() { &convex_hull(&kept)? } else { exact };
        let key = |point: &Vec3<f64>| point.0.map(f64::to_bits);
        let numbers: HashMap<[u64; 3], usize> = kept.iter().map(key).zip(0..).collect();
        let mut neighbours = vec![Vec::new(); kept.len()];
        for face in &rest.faces {
            let [a, b, c] = face.map(|vertex| numbers[&key(&rest.vertices[vertex])]);
            [[a, b], [b, c], [c, a]].into_iter().for_each(|[from, to]| neighbours[from].push(to));
        }
        // MuJoCo keeps vertices in float32.
        let rounded = |vertex| Vec3(place(vertex).0.map(|value| f64::from(value as f32)));
        Ok(Self { vertices: kept.into_iter().map(rounded).collect(), faces, neighbours })
    }

    /// The hull of a box about the origin.
    pub(crate) fn of_box(half_sizes: [f64; 3]) -> Self {
        let side = |corner: usize, axis: usize| if corner >> axis & 1 == 1 { 1.0 } else { -1.0 };
        let corner = |corner: usize| Vec3([0, 1, 2].map(|axis| side(corner, axis) * half_sizes[axis]));
        let faces = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
        Self {
            vertices: (0..8).map(corner).collect(),
            faces: faces.map(Vec::from).into(),
            neighbours: (0..8).map(|corner| vec![corner ^ 1, corner ^ 2, corner ^ 4]).collect(),
        }
    }

    /// The unit normal of a face, by Newell's method.
    pub(crate) fn normal(&self, face: &[usize]) -> Vec3<f64> {
        let arm = |place: usize| self.vertices[face[place % face.len()]] - self.vertices[face[0]];
        let area = (1..face.len()).fold(Vec3::zero(), |area, place| area + arm(place).cross(arm(place + 1)));
        if area.length() > 0.0 { area.normalised() } else { area }
    }
}

/// The places in a convex outline of three corners that span a large quadrilateral with the corner at `anchor`. They
/// are the ones that MuJoCo finds: it moves each corner on for as long as the area grows. A triangle repeats the
/// anchor.
pub(crate) fn largest_quadrilateral(outline: &[Vec3<f64>], anchor: usize) -> [usize; 3] {
    let at = |offset: usize| outline[(anchor + offset) % outline.len()];
    let area = |[b, c, d]: [usize; 3]| (at(0) - at(c)).cross(at(b) - at(d)).length();
    let advance = |corners: &mut [usize; 3], which: usize| {
        let mut moved = *corners;
        moved[which] += 1;
        let grows = area(moved) > area(*corners);
        if grows {
            *corners = moved;
        }
        grows
    };
    let mut corners = [1, 2, 3];
    while outline.len() > 4 && advance(&mut corners, 2) {
        while advance(&mut corners, 1) {}
        while advance(&mut corners, 0) {}
    }
    corners.map(|offset| (anchor + offset) % outline.len())
}
