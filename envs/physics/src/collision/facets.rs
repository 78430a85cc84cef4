//! The vertices, edges and faces of all of a model's geoms, as tables. All points are in their own geom's frame.

use std::f64::consts::TAU;

use fdual_scalar::{Indexing, Mask, for_each_below, repeat_while};

use super::solid::Form;
use crate::algebra::Vec3;
use crate::description::{Description, Shape};
use crate::mesh::{DirectionMap, Hull, largest_quadrilateral};
use crate::records::{Record, Rows, record};

/// The corners of a cylinder's face, as in MuJoCo. A mesh's face with more is clipped as one with so many.
const MAX_CORNERS: usize = 16;

/// Some rows of another table that follow each other.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run<S> {
    pub first: S,
    pub count: S,
}

/// A vertex that is the furthest in some direction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<S> {
    pub point: Vec3<S>,
    pub vertex: S,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Vertex<S> {
    pub point: Vec3<S>,
    spokes: Run<S>,
}

/// One face at a vertex, with one of its two edges there.
#[derive(Clone, Copy, Debug)]
struct Spoke<S> {
    face: S,
    /// The vertex at the edge's other end.
    neighbour: S,
    /// The three vertices of the face that touch a plane together with this one.
    quadrilateral: [S; 3],
}

/// A face. One with no normal and no corners stands for none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Face<S> {
    pub normal: Vec3<S>,
    pub corners: Run<S>,
}

record!(Run { first, count });
record!(Candidate { point, vertex });
record!(Vertex { point, spokes });
record!(Spoke { face, neighbour, quadrilateral });
record!(Face { normal, corners });

#[derive(Clone, Debug)]
pub(super) struct Facets {
    cells: Rows<Run<f64>>,
    candidates: Rows<Candidate<f64>>,
    vertices: Rows<Vertex<f64>>,
    spokes: Rows<Spoke<f64>>,
    faces: Rows<Face<f64>>,
    /// The vertex at each corner of each face, counter-clockwise from outside.
    corners: Rows<f64>,
    most_candidates: usize,
    most_spokes: usize,
    pub most_corners: usize,
}

impl Facets {
    /// The furthest vertex of a core in a direction. A cylinder's are the ends of its axis.
    pub fn furthest<S: Indexing>(&self, form: &Form<S>, direction: Vec3<S>, is_needed: Mask<S>) -> Candidate<S> {
        let Vec3([x, y, z]) = direction;
        let is_x = !x.abs().below(y.abs().max(z.abs()));
        let is_y = !y.abs().below(z.abs());
        let [zero, two, four] = [0.0, 2.0, 4.0].map(S::from);
        let [major, down, across, side] =
            is_x.choose(&[x, y, z, zero], &is_y.choose(&[y, z, x, two], &[z, x, y, four]));
        let half = form.resolution * 0.5;
        let scale = half / major.abs().max(1e-30);
        let [row, column] =
            [down, across].map(|part| (part * scale + half).floor().min(form.resolution - 1.0).max(0.0));
        let side = side + major.below(0.0).0;
        let cell: Run<S> = self.cells.get(form.first_cell + (side * form.resolution + row) * form.resolution + column);

        // The height of the best candidate so far, and its row.
        let mut best = [S::from(-1e30), cell.first];
        repeat_while(self.most_candidates, &mut best, |index: S, best| {
            let row = cell.first + index.min(cell.count - 1.0);
            let height = self.candidates.get::<S, Candidate<S>>(row).point.dot(direction);
            *best = height.above(best[0]).choose(&[height, row], best);
            is_needed & (index + 1.0).below(cell.count)
        });
        self.candidates.get(best[1])
    }

    pub fn vertex<S: Indexing>(&self, vertex: S) -> Vertex<S> {
        self.vertices.get(vertex)
    }

    /// The spoke at a vertex that scores highest.
    fn best_spoke<S: Indexing>(&self, vertex: S, is_needed: Mask<S>, score: impl Fn(Spoke<S>) -> S) -> S {
        let Run { first, count } = self.vertex(vertex).spokes;
        let mut best = [S::from(-1e30), first];
        for_each_below(is_needed.select(count, 0.0), self.most_spokes, &mut best, |index, is_own, best| {
            let own = score(self.spokes.get(first + index));
            *best = (is_own & own.above(best[0])).choose(&[own, first + index], best);
        });
        best[1]
    }

    /// The spoke of the face at a vertex whose normal is nearest to a direction.
    pub fn face_towards<S: Indexing>(&self, vertex: S, direction: Vec3<S>, is_needed: Mask<S>) -> S {
        self.best_spoke(vertex, is_needed, |spoke| self.faces.get::<S, Face<S>>(spoke.face).normal.dot(direction))
    }

    pub fn face<S: Indexing>(&self, spoke: S) -> Face<S> {
        self.faces.get(self.spokes.get::<S, Spoke<S>>(spoke).face)
    }

    pub fn quadrilateral<S: Indexing>(&self, spoke: S) -> [S; 3] {
        self.spokes.get::<S, Spoke<S>>(spoke).quadrilateral
    }

    /// The point at one of [`Face::corners`].
    pub fn corner<S: Indexing>(&self, corner: S) -> Vec3<S> {
        self.vertex(self.corners.get::<S, S>(corner)).point
    }

    /// The ends of the edge at a vertex that lies most nearly across a direction.
    pub fn edge_across<S: Indexing>(&self, vertex: S, direction: Vec3<S>, is_needed: Mask<S>) -> [Vec3<S>; 2] {
        let start = self.vertex(vertex).point;
        let spoke = self.best_spoke(vertex, is_needed, |spoke| {
            let edge = self.vertex(spoke.neighbour).point - start;
            -edge.dot(direction).square() / edge.dot(edge).max(1e-30)
        });
        [start, self.vertex(self.spokes.get::<S, Spoke<S>>(spoke).neighbour).point]
    }
}

/// [`Facets`] in the making.
#[derive(Default)]
pub(super) struct FacetsBuilder {
    /// The shapes so far, each with its form.
    shapes: Vec<(Shape, Form<f64>)>,
    cells: Vec<Run<f64>>,
    candidates: Vec<Candidate<f64>>,
    vertices: Vec<Vertex<f64>>,
    spokes: Vec<Spoke<f64>>,
    faces: Vec<Face<f64>>,
    corners: Vec<f64>,
}

/// Appends rows, and says where they are.
fn append<T>(table: &mut Vec<T>, rows: impl IntoIterator<Item = T>) -> Run<f64> {
    let first = table.len();
    table.extend(rows);
    Run { first: first as f64, count: (table.len() - first) as f64 }
}

impl FacetsBuilder {
    /// The form of a shape, whose facets are added unless they are there.
    pub fn form(&mut self, shape: Shape, description: &Description) -> Form<f64> {
        if let Some((_, form)) = self.shapes.iter().find(|(known, _)| *known == shape) {
            return *form;
        }
        let form = Form::of(shape, description);
        let first_cell = self.cells.len() as f64;
        let resolution = match shape {
            Shape::Mesh { hull: Some(hull), .. } => self.add_hull(&description.hulls[hull]),
            Shape::Box { half_sizes } => self.add_hull(&Hull::of_box(half_sizes)),
            _ => self.add_axis(&form),
        };
        self.shapes.push((shape, Form { first_cell, resolution: resolution as f64, ..form }));
        self.shapes[self.shapes.len() - 1].1
    }

    /// Adds the cells of a hull whose vertices are about to be added, and returns their resolution.
    fn add_cells(&mut self, hull: &Hull) -> usize {
        let first_vertex = self.vertices.len();
        let DirectionMap { resolution, cells } = DirectionMap::new(hull);
        let candidate =
            |&vertex: &usize| Candidate { point: hull.vertices[vertex], vertex: (first_vertex + vertex) as f64 };
        self.cells.extend(cells.iter().map(|cell| append(&mut self.candidates, cell.iter().map(candidate))));
        resolution
    }

    fn add_hull(&mut self, hull: &Hull) -> usize {
        let resolution = self.add_cells(hull);
        let first_vertex = self.vertices.len();
        let number = |vertex: usize| (first_vertex + vertex) as f64;
        let mut spokes = vec![Vec::new(); hull.vertices.len()];
        for face in &hull.faces {
            let outline: Vec<Vec3<f64>> = face.iter().map(|&vertex| hull.vertices[vertex]).collect();
            for (place, &vertex) in face.iter().enumerate() {
                spokes[vertex].push(Spoke {
                    face: self.faces.len() as f64,
                    neighbour: number(face[(place + 1) % face.len()]),
                    quadrilateral: largest_quadrilateral(&outline, place).map(|place| number(face[place])),
                });
            }
            let corners =
                append(&mut self.corners, main_corners(&outline).into_iter().map(|place| number(face[place])));
            self.faces.push(Face { normal: hull.normal(face), corners });
        }
        for (&point, spokes) in hull.vertices.iter().zip(spokes) {
            self.vertices.push(Vertex { point, spokes: append(&mut self.spokes, spokes) });
        }
        resolution
    }

    /// Adds a round shape: the two ends of its axis, which may coincide, and a cylinder's faces.
    fn add_axis(&mut self, form: &Form<f64>) -> usize {
        let ends = vec![form.half_sizes, -form.half_sizes];
        let resolution =
            self.add_cells(&Hull { vertices: ends.clone(), faces: Vec::new(), neighbours: vec![vec![1], vec![0]] });
        let is_cylinder = form.half_sizes[2] > 0.0 && form.radii[0] > 0.0;
        let first_vertex = self.vertices.len();
        let mut rims = Vec::new();
        for (end, side) in [1.0, -1.0].into_iter().enumerate() {
            let on_rim = |corner: usize| {
                let (sine, cosine) = (TAU * corner as f64 / MAX_CORNERS as f64).sin_cos();
                Vertex { point: ends[end] + Vec3([cosine, sine * side, 0.0]) * form.radii[0], spokes: Run::zeros() }
            };
            let rim = append(&mut rims, (0..if is_cylinder { MAX_CORNERS } else { 0 }).map(on_rim));
            let rim = (rim.first as usize..rims.len()).map(|corner| (first_vertex + ends.len() + corner) as f64);
            let neighbour = (first_vertex + 1 - end) as f64;
            let spoke = Spoke { face: self.faces.len() as f64, neighbour, quadrilateral: [neighbour; 3] };
            let normal = Vec3::unit(2) * (side * f64::from(is_cylinder));
            self.faces.push(Face { normal, corners: append(&mut self.corners, rim) });
            self.vertices.push(Vertex { point: ends[end], spokes: append(&mut self.spokes, [spoke]) });
        }
        self.vertices.extend(rims);
        resolution
    }

    pub fn finish(mut self) -> Facets {
        let longest = |runs: &mut dyn Iterator<Item = Run<f64>>| runs.map(|run| run.count as usize).fold(1, usize::max);
        // Round shapes alone have no corners, but a table needs a row to be read.
        self.corners.push(0.0);
        Facets {
            most_candidates: longest(&mut self.cells.iter().copied()),
            most_spokes: longest(&mut self.vertices.iter().map(|vertex| vertex.spokes)),
            most_corners: longest(&mut self.faces.iter().map(|face| face.corners)),
            cells: Rows::new(&self.cells),
            candidates: Rows::new(&self.candidates),
            vertices: Rows::new(&self.vertices),
            spokes: Rows::new(&self.spokes),
            faces: Rows::new(&self.faces),
            corners: Rows::new(&self.corners),
        }
    }
}

/// The places of an outline's corners, without those that add the least area where there are too many.
fn main_corners(outline: &[Vec3<f64>]) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..outline.len()).collect();
    while kept.len() > MAX_CORNERS {
        let at = |place: usize| outline[kept[place % kept.len()]];
        let area = |&place: &usize| (at(place + 1) - at(place)).cross(at(place + kept.len() - 1) - at(place)).length();
        let least = (0..kept.len()).min_by(|a, b| area(a).total_cmp(&area(b))).expect("there are corners");
        kept.remove(least);
    }
    kept
}
