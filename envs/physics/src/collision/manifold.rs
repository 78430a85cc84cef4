//! Several contacts where a face lies on a face or an edge, by the rules of MuJoCo's `multiccd`.

use fdual_scalar::{Indexing, Mask, State, for_each_below, only_if, state, when};

use super::clip::Polygon;
use super::convex::Core;
use super::facets::Run;
use super::solid::Solid;
use super::{Proximity, direction_or};
use crate::algebra::Vec3;

/// The cosine and the sine of the angle, about 5°, within which faces and edges count as parallel.
const PARALLEL_COSINE: f64 = 0.996;
const PARALLEL_SINE: f64 = 0.0888;

/// The face of a shape that looks most nearly in some direction.
#[derive(Clone, Copy)]
pub(super) struct Facing<S> {
    /// It is zero if the shape has no faces.
    pub normal: Vec3<S>,
    pub corners: Run<S>,
    /// The shape's furthest vertex in that direction.
    pub vertex: S,
}

state!(Facing { normal, corners, vertex });

/// A convex shape with faces and edges.
pub(super) trait Faceted<S> {
    /// The most corners of one face.
    fn most_corners(&self) -> usize;

    fn facing(&self, direction: Vec3<S>, is_needed: Mask<S>) -> Facing<S>;

    /// One of the face's corners, which go round counter-clockwise from outside.
    fn corner(&self, facing: &Facing<S>, index: S) -> Vec3<S>;

    /// The ends of the edge at the vertex that lies most nearly across a direction, on the surface that looks that way.
    fn edge_across(&self, facing: &Facing<S>, direction: Vec3<S>, is_needed: Mask<S>) -> [Vec3<S>; 2];
}

impl<S: Indexing> Faceted<S> for Core<'_, S> {
    fn most_corners(&self) -> usize {
        self.facets.most_corners
    }

    fn facing(&self, direction: Vec3<S>, is_needed: Mask<S>) -> Facing<S> {
        let Solid { pose, form } = &self.solid;
        let local = pose.local(direction);
        let vertex = self.facets.furthest(form, local, is_needed).vertex;
        let face = self.facets.face(self.facets.face_towards(vertex, local, is_needed));
        Facing { normal: pose.rotation * face.normal, corners: face.corners, vertex }
    }

    fn corner(&self, facing: &Facing<S>, index: S) -> Vec3<S> {
        self.solid.pose.place(self.facets.corner(facing.corners.first + index))
    }

    fn edge_across(&self, facing: &Facing<S>, direction: Vec3<S>, is_needed: Mask<S>) -> [Vec3<S>; 2] {
        let Solid { pose, form } = &self.solid;
        let local = pose.local(direction);
        let to_surface = form.on_ellipsoid(local) + local * form.radius;
        self.facets.edge_across(facing.vertex, local, is_needed).map(|end| pose.place(end + to_surface))
    }
}

/// Two shapes whose nearest place is known.
pub(super) struct Touching<'a, S, A, B> {
    pub first: &'a A,
    pub second: &'a B,
    pub nearest: Proximity<S>,
    /// How far apart they still touch.
    pub margin: S,
    /// The size of the smaller.
    pub size: S,
    /// Whether they touch at all.
    pub touches: Mask<S>,
    /// Whether they may touch at several points.
    pub may_spread: Mask<S>,
}

/// A face that the other shape's face or edge has been cut down to.
#[derive(Clone, Copy)]
struct Patch<S> {
    /// How many corners are left.
    count: S,
    normal: Vec3<S>,
    /// A point of the face.
    origin: Vec3<S>,
    /// The direction in which the gap is measured, from the face.
    direction: Vec3<S>,
    /// 1 if the face is the first shape's, and −1 if it is the second's.
    side: S,
}

state!(Patch { count, normal, origin, direction, side });

impl<S: Indexing, A: Faceted<S>, B: Faceted<S>> Touching<'_, S, A, B> {
    /// Lets `emit` change `state` for each contact, and tells it in which lanes there is one.
    pub fn for_each_contact<T: State<S>>(&self, state: &mut T, mut emit: impl FnMut(Proximity<S>, Mask<S>, &mut T)) {
        let spreads = self.touches & self.may_spread;
        let polygon = Polygon::new((self.first.most_corners() + self.second.most_corners()).max(4) + 1);
        let Some(patch) = only_if(spreads, || self.patch(&polygon, spreads)) else {
            return emit(self.nearest, self.touches, state);
        };
        let has_patch = spreads & patch.count.above(0.5);
        for_each_below(has_patch.select(patch.count, self.touches.0), 4, state, |index, is_own, state| {
            let corner = polygon.corner(index);
            let height = (corner - patch.origin).dot(patch.normal);
            let distance = height * patch.normal.dot(patch.direction);
            let point = corner - patch.normal * height + patch.direction * (distance * 0.5);
            let own = Proximity::new(distance, point, patch.direction * patch.side);
            emit(has_patch.choose(&own, &self.nearest), is_own, state);
        });
    }

    /// Leaves the corners of the patch in `polygon`.
    fn patch(&self, polygon: &Polygon<S>, is_needed: Mask<S>) -> Patch<S> {
        let normal = self.nearest.normal;
        let first = self.first.facing(normal, is_needed);
        let second = self.second.facing(-normal, is_needed);
        let first_lead = first.normal.dot(normal);
        let second_lead = -second.normal.dot(normal);
        let are_faces = first.normal.dot(second.normal).below(-PARALLEL_COSINE)
            & first_lead.min(second_lead).above(PARALLEL_SINE)
            & is_needed;

        // Failing that, the face that is nearer to the normal may have an edge of the other shape on it.
        let is_swapped = !are_faces & second_lead.above(first_lead);
        let face = is_swapped.choose(&second, &first);
        let may_be_edge = is_needed & !are_faces & first_lead.max(second_lead).above(PARALLEL_COSINE);
        let mut edge = [Vec3::zero(); 2];
        when(may_be_edge, &mut edge, |edge| {
            let of_first = self.first.edge_across(&first, -face.normal, may_be_edge & is_swapped);
            let of_second = self.second.edge_across(&second, -face.normal, may_be_edge & !is_swapped);
            *edge = is_swapped.choose(&of_first, &of_second);
        });
        let slope = direction_or(edge[1] - edge[0], face.normal).dot(face.normal);
        let is_edge = may_be_edge & slope.abs().below(PARALLEL_SINE);

        let face_corner =
            |index: S| is_swapped.choose(&self.second.corner(&second, index), &self.first.corner(&first, index));
        let origin = face_corner(S::from(0.0));
        let mut count = are_faces.select(second.corners.count, is_edge.0 * 2.0);
        when(count.above(0.0), &mut count, |count| {
            for_each_below(*count, self.second.most_corners().max(2), &mut (), |index, _, _| {
                let end = index.below(0.5).choose(&edge[0], &edge[1]);
                polygon.set_corner(index, are_faces.choose(&self.second.corner(&second, index), &end));
            });
            let sides = count.above(0.0).select(face.corners.count, 0.0);
            let most_sides = self.first.most_corners().max(self.second.most_corners());
            let mut carried = (*count, face_corner(face.corners.count - 1.0));
            for_each_below(sides, most_sides, &mut carried, |index, is_own, (count, from)| {
                let to = face_corner(index);
                let outwards = is_own.choose(&(to - *from).cross(face.normal), &Vec3::zero());
                *count = polygon.cut(*count, |point| (point - to).dot(outwards));
                *from = to;
            });
            let is_near = |point: Vec3<S>| !(point - origin).dot(face.normal).above(self.margin);
            let near = polygon.retain(carried.0, self.size * (S::EPSILON * 30.0), is_near);
            *count = polygon.reduce_to_four(near, face.normal);
        });
        let direction = are_faces.choose(&-second.normal, &face.normal);
        Patch { count, normal: face.normal, origin, direction, side: is_swapped.select(-1.0, 1.0) }
    }
}
