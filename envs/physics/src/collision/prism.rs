//! One triangle of a height field, with the ground below it.
//!
//! A prism's walls are inside the ground, and so are the edges between triangles unless they make a ridge. A contact
//! with any of these is moved to the top or dropped, by MuJoCo's rules.

use std::array::from_fn;

use fdual_scalar::{Indexing, Mask, Scalar, when};

use super::convex::{Convex, Core, Meeting};
use super::facets::Run;
use super::manifold::{Faceted, Facing};
use super::{Proximity, across, best, direction_or};
use crate::algebra::Vec3;

/// MuJoCo's tolerance on cosines, and on lengths in metres.
const TOLERANCE: f64 = 1e-5;
/// A contact is moved to the top only if the geom is at most so many times as deep there.
const MAX_DEEPENING: f64 = 7.0;

#[derive(Clone, Copy)]
pub(super) struct Prism<S> {
    /// The corners of the top, counter-clockwise from above. Edge `k` leads from corner `k` to the next.
    pub top: [Vec3<S>; 3],
    /// The top's unit normal.
    pub normal: Vec3<S>,
    /// The height of the bottom.
    pub bottom: S,
}

/// The triangle across one of a prism's edges.
#[derive(Clone, Copy)]
pub(super) struct Neighbour<S> {
    pub exists: Mask<S>,
    pub far_corner: Vec3<S>,
}

impl<S: Scalar> Convex<S> for Prism<S> {
    fn support(&self, direction: Vec3<S>, _: Mask<S>) -> Vec3<S> {
        let lowered = |Vec3([x, y, z]): Vec3<S>| Vec3([x, y, direction[2].below(0.0).select(self.bottom, z)]);
        best(self.top.map(lowered).map(|corner| (corner.dot(direction), corner))).1
    }
}

/// Only the top has contacts at several points.
impl<S: Scalar> Faceted<S> for Prism<S> {
    fn most_corners(&self) -> usize {
        3
    }

    fn facing(&self, direction: Vec3<S>, _: Mask<S>) -> Facing<S> {
        let (_, vertex) = best((0..3).map(|corner| (self.top[corner].dot(direction), S::from(corner as f64))));
        Facing { normal: self.normal, corners: Run { first: 0.0.into(), count: 3.0.into() }, vertex }
    }

    fn corner(&self, _: &Facing<S>, index: S) -> Vec3<S> {
        index.below(0.5).choose(&self.top[0], &index.below(1.5).choose(&self.top[1], &self.top[2]))
    }

    fn edge_across(&self, facing: &Facing<S>, direction: Vec3<S>, _: Mask<S>) -> [Vec3<S>; 2] {
        let candidate = |edge: usize| {
            let is_opposite = (facing.vertex - ((edge + 2) % 3) as f64).abs().below(0.5);
            let slope = self.edge(edge).normalised().dot(direction).abs();
            (is_opposite.select(-2.0, -slope), [self.top[edge], self.top[(edge + 1) % 3]])
        };
        best((0..3).map(candidate)).1
    }
}

impl<S: Scalar> Prism<S> {
    pub fn new(top: [Vec3<S>; 3], bottom: S) -> Self {
        Self { top, normal: (top[1] - top[0]).cross(top[2] - top[0]).normalised(), bottom }
    }

    fn edge(&self, edge: usize) -> Vec3<S> {
        self.top[(edge + 1) % 3] - self.top[edge]
    }

    /// The outward unit normal of the wall below an edge.
    fn wall(&self, edge: usize) -> Vec3<S> {
        self.edge(edge).cross(Vec3::unit(2)).normalised()
    }

    /// The unit vector in the top's plane that leads outwards across an edge.
    fn outwards(&self, edge: usize) -> Vec3<S> {
        self.edge(edge).cross(self.normal).normalised()
    }

    fn height_of(&self, point: Vec3<S>) -> S {
        (point - self.top[0]).dot(self.normal)
    }

    /// Whether a point lies along the top's normal from it.
    fn is_over(&self, point: Vec3<S>) -> Mask<S> {
        let beyond = |edge: usize| (point - self.top[edge]).dot(self.outwards(edge));
        beyond(0).max(beyond(1)).max(beyond(2)).below(TOLERANCE)
    }

    /// The normals of the top and of the walls, each with a point of that face.
    pub fn faces(&self) -> [(Vec3<S>, Vec3<S>); 4] {
        from_fn(|face| if face == 0 { (self.normal, self.top[0]) } else { (self.wall(face - 1), self.top[face - 1]) })
    }

    /// How it meets a point, such as the centre of a sphere.
    pub fn meeting(&self, point: Vec3<S>) -> Meeting<S> {
        let nearest_on =
            |from: Vec3<S>, edge: Vec3<S>| from + edge * ((point - from).dot(edge) / edge.dot(edge)).clip(0.0, 1.0);
        let of_edge = |edge: usize| {
            let level = Vec3([self.edge(edge)[0], self.edge(edge)[1], S::from(0.0)]);
            let share = ((point - self.top[edge]).dot(level) / level.dot(level)).clip(0.0, 1.0);
            let Vec3([x, y, z]) = self.top[edge] + self.edge(edge) * share;
            let on_wall = Vec3([x, y, point[2].min(z)]);
            [nearest_on(self.top[edge], self.edge(edge)), on_wall].map(|own| (-(point - own).dot(point - own), own))
        };
        let (_, on_border) = best((0..3).flat_map(of_edge));
        let away = point - on_border;
        let off_border =
            Meeting { normal: direction_or(away, self.normal), overlap: -away.length(), on_first: on_border };

        let (gap, normal) = best(self.faces().map(|(normal, on_face)| ((point - on_face).dot(normal), normal)));
        let height = self.height_of(point);
        let is_above = height.above(0.0) & self.is_over(point);
        let (gap, normal) = is_above.choose(&(height, self.normal), &(gap, normal));
        let off_face = Meeting { normal, overlap: -gap, on_first: point - normal * gap };
        (is_above | gap.below(0.0)).choose(&off_face, &off_border)
    }

    /// Whether a contact is with a true feature of the ground, and whether it leans across a seam between level
    /// triangles.
    fn classify(&self, near: &Proximity<S>, neighbours: [Neighbour<S>; 3]) -> (Mask<S>, Mask<S>) {
        let normal = near.normal;
        let on_prism = near.point - normal * (near.distance * 0.5);
        let is_on_top = self.height_of(on_prism).above(-TOLERANCE) & normal.dot(self.normal).above(1e-3);
        let [mut leans, mut is_false, mut is_seam, mut is_outer_wall] = [Mask::from(false); 4];
        for (edge, Neighbour { exists, far_corner }) in neighbours.into_iter().enumerate() {
            let is_here = (on_prism - self.top[edge]).dot(self.wall(edge)).above(-TOLERANCE);
            let leans_here = is_on_top & is_here & normal.dot(self.outwards(edge)).above(TOLERANCE);
            let theirs = (far_corner - self.top[edge]).cross(self.edge(edge)).normalised();
            let is_ridge = theirs.dot(self.outwards(edge)).above(TOLERANCE);
            let is_past_theirs = normal.dot(self.edge(edge).cross(theirs).normalised()).above(TOLERANCE);
            leans = leans | leans_here;
            is_false = is_false | (leans_here & exists & (!is_ridge | is_past_theirs));
            is_seam = is_seam | (leans_here & exists & !is_ridge & theirs.dot(self.normal).above(1.0 - TOLERANCE));
            is_outer_wall = is_outer_wall | (!exists & normal.dot(self.wall(edge)).above(1.0 - TOLERANCE));
        }
        ((leans & !is_false) | is_outer_wall, is_seam)
    }
}

/// A geom against a prism.
pub(super) struct OnPrism<'a, S> {
    pub prism: &'a Prism<S>,
    pub core: &'a Core<'a, S>,
    /// How far apart they still touch.
    pub margin: S,
    pub touches: Mask<S>,
}

impl<S: Indexing> OnPrism<'_, S> {
    /// The contact with the ground that the one with the prism stands for, and whether there is one.
    pub fn on_ground(
        &self,
        near: Proximity<S>,
        neighbours: impl FnOnce() -> [Neighbour<S>; 3],
    ) -> (Proximity<S>, Mask<S>) {
        let is_askew = self.touches & near.normal.dot(self.prism.normal).below(1.0 - TOLERANCE);
        let mut result = (near, self.touches);
        when(is_askew, &mut result, |result| {
            let (is_true, is_seam) = self.prism.classify(&near, neighbours());
            let must_move = is_askew & !is_true;
            when(must_move, result, |result| {
                let (on_geom, is_found) = self.under_top(&near, is_seam, must_move);
                let height = self.prism.height_of(on_geom);
                let moved = Proximity::new(height, on_geom - self.prism.normal * (height * 0.5), self.prism.normal);
                let is_found = is_found & height.below(self.margin);
                *result = must_move.choose(&(is_found.choose(&moved, &near), is_found), result);
            });
        });
        result
    }

    /// The geom's furthest point in a unit direction.
    fn furthest(&self, direction: Vec3<S>, is_needed: Mask<S>) -> Vec3<S> {
        self.core.support(direction, is_needed) + direction * self.core.solid.form.radius
    }

    /// A point of the geom that the top pushes on, if there is one: its lowest point, or else the point that met the
    /// prism, or else the point of it that is under the top's middle.
    fn under_top(&self, near: &Proximity<S>, is_seam: Mask<S>, is_needed: Mask<S>) -> (Vec3<S>, Mask<S>) {
        let prism = self.prism;
        let centre = self.core.solid.pose.centre;
        let tolerance = self.margin + TOLERANCE;
        let [on_prism, on_geom] = [-0.5, 0.5].map(|way| near.point + near.normal * (near.distance * way));
        let lowest = self.furthest(-prism.normal, is_needed);
        let emerges = prism.height_of(self.furthest(prism.normal, is_needed)).above(-TOLERANCE);
        let takes_lowest = emerges & prism.is_over(lowest) & (lowest - on_prism).dot(near.normal).below(tolerance);

        let deepest_allowed = (self.margin - near.distance) * MAX_DEEPENING + tolerance;
        let may_fall_back = emerges & !is_seam & (self.margin - prism.height_of(lowest)).below(deepest_allowed);
        let is_underside = |point: Vec3<S>| (point - centre).dot(prism.normal).below(tolerance);
        let (straddling, straddles) = self.under_middle(lowest, is_needed);
        let fallback = prism.is_over(on_geom).choose(&(on_geom, true.into()), &(straddling, straddles));
        let takes_fallback =
            may_fall_back & fallback.1 & is_underside(fallback.0) & prism.height_of(fallback.0).below(self.margin);

        let is_buried = is_seam.choose(&!emerges, &prism.height_of(centre).below(tolerance)) & prism.is_over(centre);
        ((!takes_lowest & takes_fallback).choose(&fallback.0, &lowest), takes_lowest | takes_fallback | is_buried)
    }

    /// The point below the top's middle on a line from the geom's lowest point to one further that way, and whether the
    /// line reaches so far.
    fn under_middle(&self, lowest: Vec3<S>, is_needed: Mask<S>) -> (Vec3<S>, Mask<S>) {
        const TILT: f64 = 0.25;
        let Prism { top, normal, .. } = *self.prism;
        let middle = (top[0] + top[1] + top[2]) * S::from(1.0 / 3.0);
        let aside = across(middle - lowest, normal);
        let way = direction_or(aside, Vec3::zero());
        let line = self.furthest((way * S::from(TILT) - normal).normalised(), is_needed) - lowest;
        let share = (aside.length() / line.dot(way).max(1e-15)).min(1.0);
        let height = self.prism.height_of(lowest + line * share);
        (middle + normal * height, aside.length().below(line.dot(way) + TOLERANCE))
    }
}
