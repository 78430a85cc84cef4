//! Finds a hull's furthest vertex in any direction without a search.
//!
//! A direction is a point on one of a cube's six sides. Each side is a grid of cells, and each cell lists the few
//! vertices that are the furthest for some direction in it.

use super::Hull;
use crate::algebra::Vec3;

/// Cells are shrunk by this, on a side that spans from −1 to 1, so that a vertex that only ties on a border is left
/// out.
const SLACK: f64 = 1e-6;

pub(crate) struct DirectionMap {
    /// The cells along each edge of a side.
    pub resolution: usize,
    /// The vertices of each cell. The sides are +x, −x, +y, −y, +z and −z. On the side of an axis, rows run along the
    /// next axis and columns along the one after that.
    pub cells: Vec<Vec<usize>>,
}

impl DirectionMap {
    pub fn new(hull: &Hull) -> Self {
        // An even number keeps the directions of a box's corners apart.
        let resolution = 2 * ((hull.vertices.len() as f64 / 8.0).sqrt().ceil() as usize).min(32);
        let edge = |index: usize| 2.0 * index as f64 / resolution as f64 - 1.0;
        let mut furthest = (0..hull.vertices.len()).find(|&vertex| !hull.neighbours[vertex].is_empty()).unwrap_or(0);
        let mut visited_for = vec![usize::MAX; hull.vertices.len()];
        let mut cells = Vec::new();
        for side in 0..6 {
            let [normal, down, across] = [0, 1, 2].map(|next| Vec3::<f64>::unit((side / 2 + next) % 3));
            let normal = if side % 2 == 0 { normal } else { -normal };
            for (row, column) in (0..resolution).flat_map(|row| (0..resolution).map(move |column| (row, column))) {
                let [top, bottom] = [edge(row) + SLACK, edge(row + 1) - SLACK];
                let [left, right] = [edge(column) + SLACK, edge(column + 1) - SLACK];
                let corners = [[top, left], [top, right], [bottom, right], [bottom, left]];
                let corners = corners.map(|[u, v]| normal + down * u + across * v);
                furthest = climb(hull, furthest, corners[0] + corners[2]);
                cells.push(flood(hull, furthest, &corners, cells.len(), &mut visited_for));
            }
        }
        Self { resolution, cells }
    }
}

/// Walks along edges to the furthest vertex in a direction.
fn climb(hull: &Hull, mut vertex: usize, direction: Vec3<f64>) -> usize {
    let height = |vertex: usize| hull.vertices[vertex].dot(direction);
    while let Some(&higher) = hull.neighbours[vertex].iter().find(|&&other| height(other) > height(vertex)) {
        vertex = higher;
    }
    vertex
}

/// All vertices that are the furthest somewhere in a cell, given one that is. They are connected by edges.
fn flood(hull: &Hull, start: usize, corners: &[Vec3<f64>], cell: usize, visited_for: &mut [usize]) -> Vec<usize> {
    let mut found = vec![start];
    visited_for[start] = cell;
    let mut next = 0;
    while let Some(&vertex) = found.get(next) {
        next += 1;
        for &neighbour in &hull.neighbours[vertex] {
            if std::mem::replace(&mut visited_for[neighbour], cell) != cell && wins_somewhere(hull, neighbour, corners)
            {
                found.push(neighbour);
            }
        }
    }
    found
}

/// Whether some direction in a cell has none of a vertex's neighbours beyond it. Each neighbour cuts a part off the
/// cell.
fn wins_somewhere(hull: &Hull, vertex: usize, corners: &[Vec3<f64>]) -> bool {
    /// Vertices are rounded, so a hull is convex only up to this share of its size.
    const ROUNDING: f64 = 2e-7;
    let own = hull.vertices[vertex];
    let mut region = corners.to_vec();
    for &neighbour in &hull.neighbours[vertex] {
        let lead = |direction: Vec3<f64>| (own - hull.vertices[neighbour]).dot(direction) + ROUNDING * own.length();
        let mut kept = Vec::with_capacity(region.len() + 1);
        for (&from, &to) in region.iter().zip(region.iter().cycle().skip(1)) {
            if lead(from) >= 0.0 {
                kept.push(from);
            }
            if (lead(from) >= 0.0) != (lead(to) >= 0.0) {
                kept.push(from + (to - from) * (lead(from) / (lead(from) - lead(to))));
            }
        }
        region = kept;
    }
    !region.is_empty()
}
