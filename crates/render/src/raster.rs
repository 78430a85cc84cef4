//! Finds the nearest triangle of some meshes in each cell of a grid, as seen from the camera or from the light.

use fdual_envs::Solid;
use fdual_physics::Vec3;

use crate::shapes::Point;

/// A point as a grid sees it.
#[derive(Clone, Copy)]
pub(crate) struct Projected {
    /// Its place, in cells.
    pub column: f64,
    pub row: f64,
    /// Any positive measure that is greater for nearer points, and that is linear in the place across a flat surface.
    pub nearness: f64,
}

/// What a cell shows. Its nearness is 0 if that is nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cell {
    pub nearness: f32,
    solid: u32,
    face: u32,
}

pub(crate) struct Raster<'a> {
    solids: &'a [&'a Solid],
    columns: usize,
    rows: usize,
    /// By rows. It is empty if there are no solids.
    cells: Vec<Cell>,
}

impl<'a> Raster<'a> {
    /// Each solid has a surface. A triangle with a corner that does not project is left out.
    pub fn new(
        solids: &'a [&'a Solid],
        [columns, rows]: [usize; 2],
        project: impl Fn(Point) -> Option<Projected>,
    ) -> Self {
        let cells = vec![Cell::default(); if solids.is_empty() { 0 } else { columns * rows }];
        let mut raster = Self { solids, columns, rows, cells };
        for (solid, own) in (0..).zip(solids) {
            let Some(surface) = &own.surface else { continue };
            let vertices: Vec<_> =
                surface.vertices.iter().map(|&vertex| project(own.position + own.rotation * vertex)).collect();
            for (face, corners) in (0..).zip(&surface.faces) {
                if let [Some(first), Some(second), Some(third)] = corners.map(|corner| vertices[corner]) {
                    raster.fill([first, second, third], Cell { nearness: 0.0, solid, face });
                }
            }
        }
        raster
    }

    /// Puts a triangle in the cells whose centres it covers, where nothing is nearer.
    fn fill(&mut self, corners: [Projected; 3], shown: Cell) {
        let covered = |[a, b, c]: [f64; 3], count: usize| {
            (a.min(b).min(c) + 0.5) as usize..((a.max(b).max(c) + 0.5) as usize).min(count)
        };
        let columns = covered(corners.map(|corner| corner.column), self.columns);
        if columns.is_empty() {
            return;
        }
        for row in covered(corners.map(|corner| corner.row), self.rows) {
            for column in columns.clone() {
                let [a, b, c] =
                    corners.map(|corner| [corner.column - column as f64 - 0.5, corner.row - row as f64 - 0.5]);
                let area = |from: [f64; 2], to: [f64; 2]| from[0] * to[1] - from[1] * to[0];
                let areas = Vec3([area(b, c), area(c, a), area(a, b)]);
                let whole: f64 = areas.0.iter().sum();
                if areas.0.iter().all(|part| part * whole >= 0.0) {
                    let nearness = (areas.dot(Vec3(corners.map(|corner| corner.nearness))) / whole) as f32;
                    let cell = &mut self.cells[row * self.columns + column];
                    if nearness > cell.nearness {
                        *cell = Cell { nearness, ..shown };
                    }
                }
            }
        }
    }

    /// The cell at a place, if it shows anything.
    pub fn at(&self, column: f64, row: f64) -> Option<Cell> {
        let is_inside = (0.0..self.columns as f64).contains(&column) && row >= 0.0;
        let cell = self.cells.get(is_inside.then(|| (row as usize).min(self.rows) * self.columns + column as usize)?);
        cell.copied().filter(|cell| cell.nearness > 0.0)
    }

    /// The solid that a cell shows, and a normal of its triangle there, of any length and to either side.
    pub fn shown(&self, cell: Cell) -> (&'a Solid, Point) {
        let solid = self.solids[cell.solid as usize];
        let surface = solid.surface.as_ref().expect("only surfaces are in the cells");
        let [a, b, c] = surface.faces[cell.face as usize].map(|corner| surface.vertices[corner]);
        (solid, solid.rotation * (b - a).cross(c - a))
    }
}
