//! Goes through the pairs that are near, and puts their contacts into slots. In each round, each lane takes its own
//! next pair.

use fdual_scalar::{Indexing, Mask, Scalar, for_each_below, repeat_while, state, when};

use super::broad::Near;
use super::capsule_box::{capsule_against_box, sphere_against_box};
use super::convex::{Core, Search};
use super::cylinder::against_cylinder;
use super::manifold::Touching;
use super::plan::{Method, PairList, PairRow, Room, SearchPlan};
use super::plane::{against_plane, mesh_against_plane};
use super::solid::{Pose, Solid};
use super::terrain::TerrainPair;
use super::{Proximity, boxes};
use crate::algebra::Mat3;
use crate::description::Shape;
use crate::kinematics::Frames;
use crate::model::Collider;
use crate::records::{Indexed, Slots, Unrolling, for_each_index};

/// A contact as it is found.
#[derive(Clone, Copy)]
pub(crate) struct Found<S> {
    /// The number of its pair.
    pub pair: S,
    pub near: Proximity<S>,
}

state!(Found { pair, near });

/// The contacts of some pairs.
pub(crate) struct FoundList<S: Indexing> {
    /// The last row is spare.
    pub slots: Slots<S, Found<S>>,
    pub count: S,
}

pub(crate) struct FoundContacts<S: Indexing> {
    /// The contacts with what stands still, and those between moving geoms.
    pub grounded: FoundList<S>,
    pub mutual: FoundList<S>,
    /// Whether there were more than the slots hold.
    pub has_overflowed: Mask<S>,
}

/// What has been found so far.
#[derive(Clone)]
struct Tally<S> {
    grounded: S,
    mutual: S,
    has_overflowed: Mask<S>,
}

state!(Tally { grounded, mutual, has_overflowed });

/// One search for contacts.
struct Narrowing<'a, S: Indexing> {
    plan: &'a SearchPlan,
    poses: &'a Indexed<S, Pose<S>>,
    grounded: Slots<S, Found<S>>,
    mutual: Slots<S, Found<S>>,
}

/// The pair that each lane has come to.
struct Current<S> {
    row: PairRow<S>,
    solids: [Solid<S>; 2],
    /// Whether the lane has one. The others have some pair that stands in.
    is_own: Mask<S>,
}

impl SearchPlan {
    pub fn contacts<S: Indexing>(&self, colliders: &[Collider], frames: &Frames<S>) -> FoundContacts<S> {
        let pose = |collider: &Collider| {
            let frame = frames.of_mount(collider.mount());
            let is_sphere = matches!(collider.shape, Shape::Sphere { .. });
            let rotation = if is_sphere { Mat3::identity() } else { frame.rotation * collider.rotation.lift() };
            Pose { centre: frame.origin + frame.rotation * collider.position.lift(), rotation }
        };
        let poses = Indexed::new(colliders.iter().map(pose).collect());
        let near = self.sieve.near(frames, &poses);
        let [grounded, mutual] = [self.grounded, self.mutual].map(|room| Slots::new(room.slots + 1));
        let narrowing = Narrowing { plan: self, poses: &poses, grounded, mutual };
        let mut tally = Tally { grounded: S::from(0.0), mutual: S::from(0.0), has_overflowed: false.into() };
        (0..self.lists.len()).for_each(|list| narrowing.go_through(list, &near, &mut tally));

        let overflows = |room: Room, count: S| Mask::from(room.may_overflow) & count.above(room.slots as f64);
        let has_overflowed = overflows(self.grounded, tally.grounded) | overflows(self.mutual, tally.mutual);
        FoundContacts {
            grounded: FoundList { slots: narrowing.grounded, count: tally.grounded },
            mutual: FoundList { slots: narrowing.mutual, count: tally.mutual },
            has_overflowed: has_overflowed | tally.has_overflowed,
        }
    }
}

impl<S: Indexing> Narrowing<'_, S> {
    fn current(&self, list: &PairList, row: S, is_own: Mask<S>) -> Current<S> {
        let row: PairRow<S> = list.pairs.get(row);
        let solids = [0, 1].map(|side| Solid { pose: self.poses.get(row.colliders[side]), form: row.forms[side] });
        Current { row, solids, is_own }
    }

    fn go_through(&self, number: usize, near: &Near<S>, tally: &mut Tally<S>) {
        let list = &self.plan.lists[number];
        let pairs = list.pairs.len();
        if list.terrain.is_some() {
            let rolled = Unrolling { most_unrolled: 1, most: pairs };
            return for_each_index(S::from(pairs as f64), rolled, tally, |row, tally| {
                self.find(list, &self.current(list, row, true.into()), tally);
            });
        }
        let count =
            if list.method == Method::Convex { self.drop_those_apart(number, near) } else { near.counts[number] };
        for_each_below(count, pairs, tally, |index, is_own, tally| {
            self.find(list, &self.current(list, near.row(number, index, is_own), is_own), tally);
        });
    }

    /// Takes the pairs that a short search shows to be apart off a list of convex ones, and returns how many are left.
    /// They would else wait through the long search of other lanes.
    fn drop_those_apart(&self, number: usize, near: &Near<S>) -> S {
        let list = &self.plan.lists[number];
        let mut kept = S::from(0.0);
        for_each_below(near.counts[number], list.pairs.len(), &mut kept, |index, is_own, kept| {
            let row = near.row(number, index, is_own);
            let current = self.current(list, row, is_own);
            let [first, second] = self.cores(&current);
            let may_touch = current.search().may_touch(&first, &second);
            near.replace(number, *kept, row, may_touch);
            *kept += may_touch.0;
        });
        kept
    }

    /// The pair's cores, about the centre of the second. Small coordinates keep their digits.
    fn cores(&self, current: &Current<S>) -> [Core<'_, S>; 2] {
        current
            .solids
            .map(|solid| Core { solid: solid.moved(-current.solids[1].pose.centre), facets: &self.plan.facets })
    }

    /// Keeps a contact where it `is_there` and is near enough.
    fn keep(&self, row: &PairRow<S>, near: Proximity<S>, is_there: Mask<S>, tally: &mut Tally<S>) {
        let touches = is_there & near.distance.below(row.reach);
        let is_grounded = row.is_grounded.above(0.5);
        let found = Found { pair: row.number, near };
        let append = |slots: &Slots<S, Found<S>>, room: Room, is_wanted: Mask<S>, count: &mut S| {
            when(is_wanted, count, |count| {
                slots.write(is_wanted.select(*count, room.slots as f64), &found);
                *count += is_wanted.0;
            });
        };
        append(&self.grounded, self.plan.grounded, touches & is_grounded, &mut tally.grounded);
        append(&self.mutual, self.plan.mutual, touches & !is_grounded, &mut tally.mutual);
    }

    fn find(&self, list: &PairList, current: &Current<S>, tally: &mut Tally<S>) {
        let Current { row, solids: [first, second], is_own } = *current;
        let keep = |near, is_there, tally: &mut Tally<S>| self.keep(&row, near, is_there, tally);
        match list.method {
            Method::Plane(_) => self.on_plane(list.example, current, tally),
            Method::Terrain { .. } => {
                let terrain = list.terrain.as_ref().expect("the list has its terrain");
                let may_spread = row.may_spread.above(0.5);
                let facets = &self.plan.facets;
                let pair = TerrainPair { field: first.pose, solid: second, facets, reach: row.reach, may_spread };
                let has_overflowed = terrain.for_each_contact(&pair, tally, keep);
                tally.has_overflowed = tally.has_overflowed | has_overflowed;
            }
            Method::Rods => {
                let has_second = is_own & first.rod().is_parallel(&second.rod());
                repeat_while(2, tally, |index: S, tally| {
                    let is_first = index.below(0.5);
                    keep(
                        first.rod().against(&second.rod(), index * 2.0 - 1.0),
                        is_first.choose(&is_own, &has_second),
                        tally,
                    );
                    has_second
                });
            }
            Method::RodCylinder => {
                let nearest = against_cylinder(&first.rod(), &second.rod()).moved(-second.pose.centre);
                let is_on_face = nearest.normal.dot(second.axis(2)).abs().above(0.99);
                self.spread(current, nearest, is_on_face, tally);
            }
            Method::SphereBox => keep(sphere_against_box(&first.rod(), &second), is_own, tally),
            Method::CapsuleBox => {
                let ([nearest, further], has_second) = capsule_against_box(&first.rod(), &second);
                keep(nearest, is_own, tally);
                keep(further, is_own & has_second, tally);
            }
            Method::Boxes => boxes::for_each_contact(&current.solids, row.reach, is_own, tally, keep),
            Method::Convex => {
                let [first_core, second_core] = self.cores(current);
                let meeting = current.search().meeting(&first_core, &second_core);
                self.spread(current, meeting.contact([first.form.radius, second.form.radius]), true.into(), tally);
            }
        }
    }

    fn on_plane(&self, shape: Shape, current: &Current<S>, tally: &mut Tally<S>) {
        let Current { row, solids: [plane, solid], is_own } = *current;
        let normal = plane.axis(2);
        let solid = solid.moved(-plane.pose.centre);
        let contacts = match shape {
            Shape::Mesh { .. } => mesh_against_plane(&self.plan.facets, &solid, normal, row.reach, is_own),
            _ => against_plane(shape, &solid, normal, S::from(0.0)).into_iter().map(|near| (is_own, near)).collect(),
        };
        for (is_there, near) in contacts {
            self.keep(&row, near.moved(plane.pose.centre), is_there, tally);
        }
    }

    /// Keeps the contacts around the nearest place of two [cores](Narrowing::cores).
    fn spread(&self, current: &Current<S>, nearest: Proximity<S>, may_be_flat: Mask<S>, tally: &mut Tally<S>) {
        let Current { row, solids, is_own } = current;
        let [first, second] = self.cores(current);
        let touching = Touching {
            first: &first,
            second: &second,
            nearest,
            margin: row.reach,
            size: solids[0].size().min(solids[1].size()),
            touches: *is_own & nearest.distance.below(row.reach),
            may_spread: row.may_spread.above(0.5) & may_be_flat,
        };
        touching.for_each_contact(tally, |near, is_there, tally| {
            self.keep(row, near.moved(solids[1].pose.centre), is_there, tally)
        });
    }
}

impl<S: Scalar> Current<S> {
    fn search(&self) -> Search<S> {
        let [first, second] = &self.solids;
        Search {
            first_guess: first.widest_gap(second).1,
            cutoff: self.row.reach + first.form.radius + second.form.radius,
            sizes: [first.size(), second.size()],
            is_needed: self.is_own,
        }
    }
}
