//! A geom on a height field: the triangles under it are listed, each is met as a [`Prism`], and contacts that coincide
//! merge.
//!
//! All is worked out in the field's axes, about the geom's centre.

use std::array::from_fn;

use fdual_scalar::{Array, Indexing, Mask, Scalar, State, for_each_below, when};

use super::convex::{Core, Search};
use super::facets::Facets;
use super::manifold::Touching;
use super::prism::{Neighbour, OnPrism, Prism};
use super::solid::{Pose, Solid};
use super::{Proximity, best};
use crate::algebra::Vec3;
use crate::mesh::HeightField;
use crate::records::{Record, Rows};

/// The most contacts of one pair, as in MuJoCo.
const MAX_CONTACTS: usize = 50;
/// The most triangles that are near one geom at once.
const MAX_NEAR_TRIANGLES: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Terrain {
    heights: Rows<f64>,
    /// The number of heights along x and along y.
    counts: [usize; 2],
    spacing: [f64; 2],
    half_sizes: [f64; 2],
    depth: f64,
    /// The most triangles under any geom that can touch it.
    most_triangles: usize,
    /// Whether those geoms are all spheres.
    meets_spheres: bool,
}

/// A geom, and where its centre is on the field.
struct Visitor<'a, S> {
    core: Core<'a, S>,
    centre: Vec3<S>,
    reach: S,
}

/// What [`Terrain::for_each_contact`] is to find.
pub(super) struct TerrainPair<'a, S> {
    pub field: Pose<S>,
    pub solid: Solid<S>,
    pub facets: &'a Facets,
    pub reach: S,
    pub may_spread: Mask<S>,
}

impl Terrain {
    /// `size` is the radius of the largest geom that can touch it, with its reach.
    pub fn new(field: &HeightField, size: f64, meets_spheres: bool) -> Self {
        let counts = [field.columns, field.rows()];
        let spacing = field.spacing();
        let cells = [0, 1].map(|axis| ((2.0 * size / spacing[axis]) as usize + 2).min(counts[axis] - 1));
        Self {
            heights: Rows::new(&field.heights),
            counts,
            spacing,
            half_sizes: field.half_sizes,
            depth: field.depth,
            most_triangles: 2 * cells[0] * cells[1],
            meets_spheres,
        }
    }

    /// The most contacts of one pair.
    pub fn most_contacts(&self) -> usize {
        (self.most_triangles * if self.meets_spheres { 1 } else { 4 }).min(MAX_CONTACTS)
    }

    /// The point of the grid with these numbers along x and y, from `origin`.
    fn point<S: Indexing>(&self, place: [S; 2], origin: Vec3<S>) -> Vec3<S> {
        let [x, y] = from_fn(|axis| place[axis] * self.spacing[axis] - self.half_sizes[axis]);
        Vec3([x, y, self.heights.get::<S, S>(place[1] * self.counts[0] as f64 + place[0])]) - origin
    }

    /// The places of a triangle's corners. A triangle is its cell's place and then 0 or 1, for the half at greater x.
    fn places<S: Scalar>([column, row, half]: [S; 3]) -> [[S; 2]; 3] {
        [[column, row + 1.0 - half], [column + half, row], [column + 1.0, row + 1.0]]
    }

    fn prism<S: Indexing>(&self, triangle: [S; 3], visitor: &Visitor<S>) -> Prism<S> {
        let top = Self::places(triangle).map(|place| self.point(place, visitor.centre));
        // A bottom far below the geom would only cost digits.
        let enough = top[0][2].min(top[1][2]).min(top[2][2]).min(0.0) - visitor.core.solid.size() * 4.0;
        Prism::new(top, enough.max(-visitor.centre[2] - self.depth))
    }

    fn neighbours<S: Indexing>(&self, triangle: [S; 3], origin: Vec3<S>) -> [Neighbour<S>; 3] {
        let places = Self::places(triangle);
        from_fn(|edge| {
            let far: [S; 2] =
                from_fn(|axis| places[edge][axis] + places[(edge + 1) % 3][axis] - places[(edge + 2) % 3][axis]);
            let is_inside = |axis: usize| far[axis].between(-0.5, self.counts[axis] as f64 - 0.5);
            Neighbour { exists: is_inside(0) & is_inside(1), far_corner: self.point(far, origin) }
        })
    }

    /// The first cell and the count of cells that the geom is over, along x and along y.
    fn cells_under<S: Indexing>(&self, visitor: &Visitor<S>) -> [[S; 2]; 2] {
        let solid = &visitor.core.solid;
        from_fn(|axis| {
            let middle = visitor.centre[axis] + solid.bounds_centre()[axis] + self.half_sizes[axis];
            let half = self.extent(solid, Vec3::unit(axis)) + visitor.reach;
            let first = ((middle - half) / self.spacing[axis]).floor().max(0.0);
            let last = ((middle + half) / self.spacing[axis]).floor().min(self.counts[axis] as f64 - 2.0);
            [first, (last - first + 1.0).max(0.0)]
        })
    }

    /// A bound on how far a geom reaches from the centre of its bounding box.
    fn extent<S: Scalar>(&self, solid: &Solid<S>, direction: Vec3<S>) -> S {
        if self.meets_spheres { solid.form.radius } else { solid.half_extent(direction) }
    }

    /// Of a prism's faces, the one that the geom is furthest outside of, with a bound on that gap.
    fn widest_gap<S: Scalar>(&self, prism: &Prism<S>, solid: &Solid<S>) -> (S, Vec3<S>) {
        let gap = |(normal, on_face): (Vec3<S>, Vec3<S>)| {
            (solid.bounds_centre() - on_face).dot(normal) - self.extent(solid, normal)
        };
        best(prism.faces().map(|face| (gap(face), face.0)))
    }

    /// Lists the triangles that the geom may touch, and returns their count. The list's last row is spare.
    fn list_near<S: Indexing>(&self, visitor: &Visitor<S>, list: &Array<S>, capacity: usize) -> S {
        let [[first_column, columns], [first_row, rows]] = self.cells_under(visitor);
        let is_above_bottom = (visitor.centre[2] + visitor.core.solid.size() + visitor.reach).above(-self.depth);
        let mut count = S::from(0.0);
        let triangles = is_above_bottom.select(columns * rows * 2.0, 0.0);
        for_each_below(triangles, self.most_triangles, &mut count, |index, is_own, count| {
            let cell = (index * 0.5).floor();
            let row = ((cell + 0.5) / columns.max(1.0)).floor();
            let triangle = [first_column + cell - row * columns, first_row + row, index - cell * 2.0];
            let (gap, _) = self.widest_gap(&self.prism(triangle, visitor), &visitor.core.solid);
            let is_near = is_own & gap.below(visitor.reach);
            when(is_near, count, |count| {
                list.write(is_near.select(*count, capacity as f64), 0, &triangle);
                *count += is_near.0;
            });
        });
        count
    }

    /// Where the geom and a prism come nearest.
    fn nearest<S: Indexing>(&self, prism: &Prism<S>, visitor: &Visitor<S>, is_needed: Mask<S>) -> Proximity<S> {
        let solid = &visitor.core.solid;
        let radii = [S::from(0.0), solid.form.radius];
        if self.meets_spheres {
            return prism.meeting(solid.pose.centre).contact(radii);
        }
        let against_axis = |direction: Vec3<S>| {
            let reach = super::convex::Convex::support(prism, direction, is_needed).dot(direction);
            (solid.bounds_centre().dot(direction) - solid.half_extent(direction) - reach, direction)
        };
        let axes = (0..3).flat_map(|axis| [solid.axis(axis), -solid.axis(axis)]);
        let (_, first_guess) = best([self.widest_gap(prism, solid)].into_iter().chain(axes.map(against_axis)));
        let sizes = [S::from(self.spacing[0].max(self.spacing[1])), solid.size()];
        Search { first_guess, cutoff: visitor.reach + radii[1], sizes, is_needed }
            .meeting(prism, &visitor.core)
            .contact(radii)
    }

    /// Lets `emit` change `state` for each contact, and tells it in which lanes there is one. It returns whether there
    /// were more than it has room for.
    pub fn for_each_contact<S: Indexing, T: State<S>>(
        &self,
        pair: &TerrainPair<S>,
        state: &mut T,
        mut emit: impl FnMut(Proximity<S>, Mask<S>, &mut T),
    ) -> Mask<S> {
        let Pose { centre, rotation } = pair.field.relative(&pair.solid.pose);
        let solid = Solid { pose: Pose { centre: Vec3::zero(), rotation }, ..pair.solid };
        let visitor = Visitor { core: Core { solid, facets: pair.facets }, centre, reach: pair.reach };
        let capacity = self.most_triangles.min(MAX_NEAR_TRIANGLES);
        let list = Array::new(capacity + 1, 3);
        let near_triangles = self.list_near(&visitor, &list, capacity);

        let size = if self.meets_spheres { solid.form.radius } else { solid.size() };
        let merged = Merged::new(self.most_contacts(), size * 1e-3);
        // The count of contacts, and the deepest of those that were dropped.
        let mut found = (S::from(0.0), Proximity { distance: pair.reach, ..Proximity::zeros() });
        for_each_below(near_triangles, capacity, &mut found, |index, is_own, (count, dropped)| {
            let triangle = is_own.choose(&<[S; 3]>::from_scalars(&list.read(index, 0..3)), &Record::zeros());
            let prism = self.prism(triangle, &visitor);
            let near = self.nearest(&prism, &visitor, is_own);
            let touches = is_own & near.distance.below(pair.reach);
            let on_prism = OnPrism { prism: &prism, core: &visitor.core, margin: pair.reach, touches };
            let (nearest, is_kept) = on_prism.on_ground(near, || self.neighbours(triangle, centre));
            *dropped = (touches & !is_kept & near.distance.below(dropped.distance)).choose(&near, dropped);
            let Visitor { core: second, reach: margin, .. } = &visitor;
            let may_spread = pair.may_spread;
            let touching =
                Touching { first: &prism, second, nearest, margin: *margin, size, touches: is_kept, may_spread };
            touching.for_each_contact(count, |contact, is_there, count| merged.add(&contact, is_there, count));
        });

        // As in MuJoCo, a geom never sinks for want of a true contact.
        let (count, dropped) = found;
        let has_contacts = count.above(0.5);
        let emitted = count.max(dropped.distance.below(pair.reach).0);
        for_each_below(emitted, self.most_contacts(), state, |index, is_own, state| {
            let near = has_contacts.choose(&merged.get(index), &dropped);
            let point = pair.solid.pose.centre + pair.field.rotation * near.point;
            emit(Proximity::new(near.distance, point, pair.field.rotation * near.normal), is_own, state);
        });
        let may_overflow = Mask::from(capacity < self.most_triangles || self.most_contacts() == MAX_CONTACTS);
        may_overflow & (near_triangles.above(capacity as f64) | count.above(self.most_contacts() as f64))
    }
}

/// The contacts of one pair. Of two at the same place with nearly the same normal, it keeps the deeper.
struct Merged<S: Indexing> {
    /// The last row is spare.
    contacts: Array<S>,
    capacity: usize,
    tolerance: S,
}

impl<S: Indexing> Merged<S> {
    fn new(capacity: usize, tolerance: S) -> Self {
        Self { contacts: Array::new(capacity + 1, Self::fields()), capacity, tolerance }
    }

    fn fields() -> usize {
        Proximity::<S>::zeros().scalars().len()
    }

    fn get(&self, index: S) -> Proximity<S> {
        Proximity::from_scalars(&self.contacts.read(index, 0..Self::fields()))
    }

    fn add(&self, contact: &Proximity<S>, is_there: Mask<S>, count: &mut S) {
        when(is_there, count, |count| {
            // The row of the first contact that it repeats, and whether it is deeper than that.
            let mut place = (*count, Mask::from(true));
            for_each_below(is_there.select(*count, 0.0), self.capacity, &mut place, |index, is_own, place| {
                let other = self.get(index);
                let is_beside =
                    (other.point - contact.point).dot(other.point - contact.point).below(self.tolerance.square());
                let repeats = is_own & index.below(place.0) & is_beside & other.normal.dot(contact.normal).above(0.99);
                *place = repeats.choose(&(index, contact.distance.below(other.distance)), place);
            });
            let (row, is_wanted) = place;
            self.contacts.write((is_there & is_wanted).select(row, self.capacity as f64), 0, &contact.scalars());
            *count += (is_there & !row.below(*count)).0;
        });
    }
}
