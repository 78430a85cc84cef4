//! The signed distance of any two convex cores.
//!
//! The differences between a point of the first and one of the second make a convex set. How far it reaches from the
//! origin along a direction is the *overlap* of the cores along that direction, and the contact's normal is where that
//! is least.
//!
//! The search is GJK's (Gilbert, Johnson and Keerthi 1988), which finds the set's nearest point to a query point
//! outside it. The first query is the origin. Where that is inside the set, the query moves to just outside it along
//! the best direction so far. The nearest point then gives a better direction, until the overlap stops falling. Unlike
//! an expanding polytope, this needs no memory and no adjacency, so lanes can run it side by side.

use fdual_scalar::{Indexing, Mask, Scalar, repeat_while, state, when};

use super::facets::Facets;
use super::solid::Solid;
use super::{Proximity, best};
use crate::algebra::Vec3;
use crate::records::record;

const MAX_ROUNDS: usize = 96;
/// How far outside the set a query lies, as a share of the smaller core's size.
const STANDOFF: f64 = 0.03;

/// A convex set.
pub(super) trait Convex<S> {
    /// Its furthest point in a direction. It is arbitrary where it is not needed.
    fn support(&self, direction: Vec3<S>, is_needed: Mask<S>) -> Vec3<S>;
}

/// A solid without its radius.
#[derive(Clone, Copy)]
pub(super) struct Core<'a, S> {
    pub solid: Solid<S>,
    pub facets: &'a Facets,
}

impl<S: Indexing> Convex<S> for Core<'_, S> {
    fn support(&self, direction: Vec3<S>, is_needed: Mask<S>) -> Vec3<S> {
        let Solid { pose, form } = &self.solid;
        let local = pose.local(direction);
        let mut point = form.on_box(local) + form.on_ellipsoid(local);
        let is_mesh = form.is_mesh.above(0.5) & is_needed;
        when(is_mesh, &mut point, |point| {
            *point = is_mesh.choose(&self.facets.furthest(form, local, is_mesh).point, point)
        });
        pose.place(point)
    }
}

/// How two cores meet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Meeting<S> {
    /// From the first to the second.
    pub normal: Vec3<S>,
    /// How far they overlap along the normal. It is negative where they are apart.
    pub overlap: S,
    pub on_first: Vec3<S>,
}

record!(Meeting { normal, overlap, on_first });

impl<S: Scalar> Meeting<S> {
    /// The contact of the solids, whose cores are grown by these radii.
    pub fn contact(&self, [first, second]: [S; 2]) -> Proximity<S> {
        Proximity::from_surface(self.on_first + self.normal * first, self.normal, -self.overlap - first - second)
    }
}

/// What is known of two cores before the search.
#[derive(Clone, Copy)]
pub(super) struct Search<S> {
    /// A good guess at the normal.
    pub first_guess: Vec3<S>,
    /// Cores that are further apart than this need no exact answer.
    pub cutoff: S,
    /// The size of each.
    pub sizes: [S; 2],
    pub is_needed: Mask<S>,
}

/// A point of the set, with the point of the first core that it comes from.
#[derive(Clone, Copy)]
struct Corner<S> {
    difference: Vec3<S>,
    on_first: Vec3<S>,
}

/// Up to three corners, and their nearest point to the query. A corner that is not needed repeats another.
#[derive(Clone, Copy)]
struct Simplex<S> {
    corners: [Corner<S>; 3],
    /// The unit direction from that point to the query.
    direction: Vec3<S>,
    distance: S,
    on_first: Vec3<S>,
}

#[derive(Clone, Copy)]
struct Progress<S> {
    simplex: Simplex<S>,
    query: Vec3<S>,
    /// The best overlap when the query was placed. It is [`FAR`] while the query is the origin.
    overlap_at_query: S,
    /// Whether the simplex is yet to be fitted to the query.
    is_fresh: Mask<S>,
    best: Meeting<S>,
    is_running: Mask<S>,
}

state!(Corner { difference, on_first });
state!(Simplex { corners, direction, distance, on_first });
state!(Progress { simplex, query, overlap_at_query, is_fresh, best, is_running });

const FAR: f64 = 1e9;

impl<S: Scalar> Search<S> {
    /// Differences below this are rounding.
    fn tolerance(&self) -> S {
        (self.sizes[0] + self.sizes[1]) * S::EPSILON.max(1e-12)
    }

    fn start(&self) -> Progress<S> {
        let nowhere = Corner { difference: Vec3::zero(), on_first: Vec3::zero() };
        Progress {
            simplex: Simplex {
                corners: [nowhere; 3],
                direction: self.first_guess,
                distance: FAR.into(),
                on_first: Vec3::zero(),
            },
            query: Vec3::zero(),
            overlap_at_query: FAR.into(),
            is_fresh: true.into(),
            best: Meeting { normal: self.first_guess, overlap: FAR.into(), on_first: Vec3::zero() },
            is_running: self.is_needed,
        }
    }

    /// How the cores meet. Where they are further apart than the cutoff, only that is certain.
    pub fn meeting(&self, first: &impl Convex<S>, second: &impl Convex<S>) -> Meeting<S> {
        let mut progress = self.start();
        repeat_while(MAX_ROUNDS, &mut progress, |round: S, progress| {
            let corner = furthest(first, second, progress);
            self.advance(progress, corner, round.below(0.5));
            progress.is_running
        });
        progress.best
    }

    /// Whether a short search fails to show that the cores are further apart than the cutoff.
    pub fn may_touch(&self, first: &impl Convex<S>, second: &impl Convex<S>) -> Mask<S> {
        const ROUNDS: usize = 5;
        let mut carried = (self.start(), self.is_needed);
        repeat_while(ROUNDS, &mut carried, |round: S, (progress, may_touch)| {
            let corner = furthest(first, second, progress);
            let is_apart = corner.difference.dot(progress.simplex.direction).below(-self.cutoff);
            let (next, encloses) = progress.simplex.with(corner, Vec3::zero(), round.below(0.5));
            *may_touch = *may_touch & !(progress.is_running & is_apart);
            progress.is_running = progress.is_running & !(is_apart | encloses | next.distance.below(self.cutoff));
            progress.simplex = next;
            progress.is_running
        });
        carried.1
    }

    /// Takes in the furthest corner in the simplex's direction.
    fn advance(&self, progress: &mut Progress<S>, corner: Corner<S>, is_first: Mask<S>) {
        let Progress { simplex, query, overlap_at_query, is_fresh, best, is_running } = *progress;
        let tolerance = self.tolerance();
        let overlap = corner.difference.dot(simplex.direction);
        let (next, encloses) = simplex.with(corner, query, is_first);

        let room = overlap - (query.dot(simplex.direction) - simplex.distance);
        let is_nearest = !is_fresh & (room.below(tolerance) | !next.distance.below(simplex.distance));
        let on_first = is_nearest.choose(&simplex.on_first, &corner.on_first);
        let is_better = is_running & overlap.below(best.overlap + is_nearest.0 * tolerance * 4.0);
        let best = is_better.choose(&Meeting { normal: simplex.direction, overlap, on_first }, &best);
        // Rounding may let a lone corner's direction win, though the corner is far from where the cores meet.
        let is_witness = is_running & is_nearest & simplex.direction.dot(best.normal).above(0.999);
        let best = Meeting { on_first: is_witness.choose(&simplex.on_first, &best.on_first), ..best };

        let is_at_origin = overlap_at_query.above(FAR / 2.0);
        let noise = tolerance * 100.0;
        let is_clear = best.overlap.below(-noise);
        let is_inside = is_at_origin & !is_clear & (encloses | next.distance.below(noise));
        let has_settled = is_at_origin.select(is_clear.0, best.overlap.above(overlap_at_query - tolerance).0);
        let is_done = best.overlap.below(-self.cutoff) | (is_nearest & Mask(has_settled));

        let moves = is_inside | is_nearest;
        let standoff = self.sizes[0].min(self.sizes[1]) * STANDOFF;
        // From inside, the simplex starts again. It holds only its newest corner.
        let restarted = Simplex { corners: [corner; 3], direction: best.normal, ..next };
        *progress = Progress {
            simplex: is_inside.choose(&restarted, &is_nearest.choose(&simplex, &next)),
            query: moves.choose(&(best.normal * (best.overlap + standoff)), &query),
            overlap_at_query: moves.select(best.overlap, overlap_at_query),
            is_fresh: moves,
            best,
            is_running: is_running & !is_done,
        };
    }
}

fn furthest<S: Scalar>(first: &impl Convex<S>, second: &impl Convex<S>, progress: &Progress<S>) -> Corner<S> {
    let on_first = first.support(progress.simplex.direction, progress.is_running);
    Corner { difference: on_first - second.support(-progress.simplex.direction, progress.is_running), on_first }
}

/// An edge or a triangle at the newest corner.
#[derive(Clone, Copy)]
struct Feature<S> {
    others: [Corner<S>; 2],
    /// The shares of the other corners in the nearest point.
    weights: [S; 2],
    /// From that point to the query.
    offset: Vec3<S>,
}

state!(Feature { others, weights, offset });

impl<S: Scalar> Simplex<S> {
    /// The part of this simplex with a new corner that is nearest to the query, and whether the two together enclose
    /// the query. Where it `is_empty`, the new corner is the only one.
    fn with(&self, newest: Corner<S>, query: Vec3<S>, is_empty: Mask<S>) -> (Self, Mask<S>) {
        let corners = self.corners.map(|corner| is_empty.choose(&newest, &corner));
        let edges = corners.map(|corner| corner.difference - newest.difference);
        let squares = edges.map(|edge| edge.dot(edge));
        let target = query - newest.difference;
        let normals = [0, 1, 2].map(|index| edges[index].cross(edges[(index + 1) % 3]));
        // A sine whose square is below this is rounding.
        let flat = (S::EPSILON * 30.0).powi(2);

        let on_edge = |index: usize| {
            let weight = (target.dot(edges[index]) / squares[index].max(1e-30)).clip(0.0, 1.0);
            let offset = target - edges[index] * weight;
            (-offset.dot(offset), Feature { others: [corners[index]; 2], weights: [weight, S::from(0.0)], offset })
        };
        let on_triangle = |index: usize| {
            let next = (index + 1) % 3;
            let normal = normals[index];
            let scale = normal.dot(normal).max(1e-36).recip();
            let turned = normal.cross(target);
            let weights = [turned.dot(edges[next]) * scale, -turned.dot(edges[index]) * scale];
            let has_area = normal.dot(normal).above(squares[index] * squares[next] * flat);
            let is_over = has_area & weights[0].min(weights[1]).min(-weights[0] - weights[1] + 1.0).above(0.0);
            let offset = normal * (normal.dot(target) * scale);
            // A triangle holds its edges, so it wins a tie with them.
            let score = is_over.select(-offset.dot(offset) * (1.0 - 4.0 * S::EPSILON), -FAR);
            (score, Feature { others: [corners[index], corners[next]], weights, offset })
        };
        let (_, nearest) = best((0..3).map(on_triangle).chain((0..3).map(on_edge)));

        let volume = normals[0].dot(edges[2]);
        let shares = normals.map(|normal| normal.dot(target) * super::sign(volume));
        let has_volume = volume.square().above(squares[0] * squares[1] * squares[2] * flat);
        let least_share = shares[0].min(shares[1]).min(shares[2]).min(volume.abs() - shares[0] - shares[1] - shares[2]);

        let Feature { others: [second, third], weights, offset } = nearest;
        let towards = |corner: Corner<S>, weight: S| (corner.on_first - newest.on_first) * weight;
        let simplex = Self {
            corners: [newest, second, third],
            direction: super::direction_or(offset, self.direction),
            distance: offset.length(),
            on_first: newest.on_first + towards(second, weights[0]) + towards(third, weights[1]),
        };
        (simplex, has_volume & least_share.above(0.0))
    }
}
