//! Merges a hull's triangles into the polygons that MuJoCo finds contacts on.

use std::collections::{BTreeMap, HashMap};
use std::f64::consts::PI;

use super::Triangles;

/// Triangles merge if their normals' two spherical angles round to the same multiples of this.
const ANGLE_STEP: f64 = 0.01;

/// The rounded angles of a triangle's normal. One with no area has none.
fn bin(hull: &Triangles, face: [usize; 3]) -> Option<[i64; 2]> {
    let [a, b, c] = face.map(|vertex| hull.vertices[vertex]);
    let normal = (b - a).cross(c - a);
    let normal = (normal.length() >= 1e-15).then(|| normal.normalised())?;
    let steps = |angle: f64| (angle / ANGLE_STEP).round() as i64;
    if normal[2].abs() > 1.0 - 1e-7 {
        return Some([0, if normal[2] < 0.0 { steps(PI) } else { 0 }]);
    }
    let azimuth = steps(normal[1].atan2(normal[0]));
    Some([if azimuth == -steps(PI) { -azimuth } else { azimuth }, steps(normal[2].acos())])
}

/// The outline of each polygon, counter-clockwise from outside.
pub(super) fn outlines(hull: &Triangles) -> Vec<Vec<usize>> {
    // Each directed edge, with the bin of its triangle and the vertex that follows it there.
    let mut edges = HashMap::new();
    for &[a, b, c] in &hull.faces {
        let Some(bin) = bin(hull, [a, b, c]) else { continue };
        edges.extend([([a, b], (bin, c)), ([b, c], (bin, a)), ([c, a], (bin, b))]);
    }
    let is_inner = |[from, to]: [usize; 2]| edges.get(&[to, from]).is_some_and(|other| other.0 == edges[&[from, to]].0);
    // The next edge of an outline is found by turning about the vertex through the polygon's own triangles.
    let following = |edge: [usize; 2]| {
        let mut next = [edge[1], edges[&edge].1];
        while is_inner(next) {
            next = [next[0], edges[&[next[1], next[0]]].1];
        }
        next
    };
    let borders = edges.keys().filter(|&&edge| !is_inner(edge));
    let mut unvisited: BTreeMap<[usize; 2], [usize; 2]> = borders.map(|&edge| (edge, following(edge))).collect();
    let mut outlines = Vec::new();
    while let Some((first, mut edge)) = unvisited.pop_first() {
        let mut outline = vec![first[0]];
        while let Some(next) = unvisited.remove(&edge) {
            outline.push(edge[0]);
            edge = next;
        }
        outlines.push(outline);
    }
    outlines
}
