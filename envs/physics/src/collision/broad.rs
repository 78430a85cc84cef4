//! Lists the pairs that are near enough to touch, by cheap tests that all lanes make together.
//!
//! Each geom has a capsule that holds it, and so have the geoms of each link together. Where two links' capsules meet,
//! their geoms' capsules are tested, and then their bounding boxes.

use std::collections::BTreeMap;

use fdual_scalar::{Array, Indexing, Mask, sum, when};

use super::plan::{Method, PairList, PairRow};
use super::rod::{Ball, Rod};
use super::solid::{Form, Pose, Solid};
use crate::algebra::Vec3;
use crate::description::{Description, Shape};
use crate::kinematics::Frames;
use crate::model::{Collider, Mount};
use crate::records::{Indexed, Record, Rows, Unrolling, for_each_index, lifted, record};

/// So many tests of one sort are written out, which is faster than a loop over them and makes a longer program.
const MOST_UNROLLED_CAPSULES: usize = 128;
const MOST_UNROLLED_OTHERS: usize = 4;

/// One pair's test.
#[derive(Clone, Copy, Debug)]
struct Test<S> {
    colliders: [S; 2],
    forms: [Form<S>; 2],
    reach: S,
    /// 1 if their capsules are not the geoms themselves, and else 0.
    needs_boxes: S,
    /// The pair's list, and its row there.
    list: S,
    row: S,
}

/// The tests between the geoms of two links.
#[derive(Clone, Copy, Debug)]
struct Cluster<S> {
    /// The numbers of the two links' capsules.
    capsules: [S; 2],
    reach: S,
    first_test: S,
    tests: S,
}

record!(Test { colliders, forms, reach, needs_boxes, list, row });
record!(Cluster { capsules, reach, first_test, tests });

#[derive(Clone, Debug)]
pub(super) struct Sieve {
    /// The capsule of each collider and then of each cluster's links, in the frame of what it is mounted on.
    capsules: Vec<(Mount, Rod<f64>)>,
    against_planes: Rows<Test<f64>>,
    tests: Rows<Test<f64>>,
    /// There are none where the tests are written out.
    clusters: Rows<Cluster<f64>>,
    most_tests: usize,
    /// Where each list starts among the rows of [`Near`], and last where they end.
    starts: Vec<usize>,
}

/// The pairs of each list that are near.
pub(super) struct Near<'a, S: Indexing> {
    sieve: &'a Sieve,
    /// Each pair by its row in its list. The last row is spare.
    rows: Array<S>,
    pub counts: Vec<S>,
}

impl<S: Indexing> Near<'_, S> {
    /// The row in a list of the pair that is so many into its near ones. A lane that has no more gets the first row.
    pub fn row(&self, list: usize, index: S, is_own: Mask<S>) -> S {
        is_own.select(self.rows.read(index + self.sieve.starts[list] as f64, 0..1)[0], 0.0)
    }

    /// Puts another pair in a place of a list. Where `is_wanted` does not hold, nothing changes.
    pub fn replace(&self, list: usize, index: S, row: S, is_wanted: Mask<S>) {
        let spare = self.sieve.starts[self.counts.len()] as f64;
        self.rows.write(is_wanted.select(index + self.sieve.starts[list] as f64, spare), 0, &[row]);
    }
}

/// The capsule that holds a collider, in the frame of what it is mounted on.
fn capsule_of(collider: &Collider, description: &Description) -> Rod<f64> {
    let form = Form::of_primitive(collider.shape);
    let balls: Vec<Ball> = match collider.shape {
        Shape::Mesh { hull: Some(hull), .. } => description.hulls[hull].vertices.iter().map(|&at| (at, 0.0)).collect(),
        Shape::Box { half_sizes } => {
            crate::mesh::Hull::of_box(half_sizes).vertices.iter().map(|&at| (at, 0.0)).collect()
        }
        Shape::Ellipsoid { radii } => {
            let mut axes = [0, 1, 2];
            axes.sort_by(|&a, &b| radii[a].total_cmp(&radii[b]));
            let [_, middle, longest] = axes;
            [-1.0, 1.0]
                .map(|end| (Vec3::unit(longest) * (end * (radii[longest] - radii[middle])), radii[middle]))
                .into()
        }
        _ => return Solid { pose: Pose { centre: collider.position, rotation: collider.rotation }, form }.rod(),
    };
    let own = Rod::around(&balls);
    Rod { centre: collider.position + collider.rotation * own.centre, axis: collider.rotation * own.axis, ..own }
}

impl Sieve {
    pub fn new(description: &Description, colliders: &[Collider], lists: &[PairList]) -> Self {
        let mut against_planes = Vec::new();
        let mut tests = Vec::new();
        for (list, PairList { method, pairs, .. }) in lists.iter().enumerate() {
            for row in (0..pairs.len()).map(|row| row as f64) {
                let PairRow { colliders, forms, reach, .. } = pairs.get(row);
                let test = Test {
                    colliders,
                    forms,
                    reach,
                    needs_boxes: (*method != Method::Rods).into(),
                    list: list as f64,
                    row,
                };
                match method {
                    Method::Plane(_) => against_planes.push(test),
                    // A height field is everywhere, and sifts its own triangles.
                    Method::Terrain { .. } => {}
                    _ => tests.push(test),
                }
            }
        }
        let mut capsules: Vec<_> = colliders.iter().map(|own| (own.mount(), capsule_of(own, description))).collect();
        let with_boxes = tests.iter().filter(|test| test.needs_boxes > 0.0).count();
        let is_unrolled = tests.len() <= MOST_UNROLLED_CAPSULES && with_boxes <= MOST_UNROLLED_OTHERS;
        let clusters = if is_unrolled { Vec::new() } else { gather_clusters(&mut tests, &mut capsules) };
        let ends = lists.iter().scan(0, |end, list| Some(*end + list.pairs.len()).inspect(|next| *end = *next));
        Self {
            capsules,
            against_planes: Rows::new(&against_planes),
            tests: Rows::new(&tests),
            most_tests: clusters.iter().map(|cluster| cluster.tests as usize).max().unwrap_or(1),
            clusters: Rows::new(&clusters),
            starts: [0].into_iter().chain(ends).collect(),
        }
    }

    /// `poses` are those of the colliders.
    pub fn near<S: Indexing>(&self, frames: &Frames<S>, poses: &Indexed<S, Pose<S>>) -> Near<'_, S> {
        let placed = |(mount, capsule): &(Mount, Rod<f64>)| {
            let frame = frames.of_mount(*mount);
            let axis = if capsule.half_length == 0.0 { Vec3::zero() } else { frame.rotation * capsule.axis.lift() };
            Rod { centre: frame.origin + frame.rotation * capsule.centre.lift(), axis, ..lifted(capsule) }
        };
        let capsules = Indexed::new(self.capsules.iter().map(placed).collect());
        let lists = self.starts.len() - 1;
        let rows = Array::new(self.starts[lists] + 1, 1);
        let mut counts = vec![S::from(0.0); lists];
        let enlist = |test: &Test<S>, is_near: Mask<S>, counts: &mut Vec<S>| {
            when(is_near, counts, |counts| {
                let is_list: Vec<Mask<S>> = (0..lists).map(|list| (test.list - list as f64).abs().below(0.5)).collect();
                let end = sum((0..lists).map(|list| is_list[list].0 * (counts[list] + self.starts[list] as f64)));
                rows.write(is_near.select(end, self.starts[lists] as f64), 0, &[test.row]);
                counts.iter_mut().zip(is_list).for_each(|(count, is_list)| *count += (is_list & is_near).0);
            });
        };

        let planes = Unrolling { most_unrolled: MOST_UNROLLED_OTHERS, most: self.against_planes.len() };
        for_each_index(S::from(planes.most as f64), planes, &mut counts, |index, counts| {
            let test: Test<S> = self.against_planes.get(index);
            let plane = poses.get(test.colliders[0]);
            let normal = plane.rotation.column(2);
            let Rod { centre, axis, half_length, radius } = capsules.get(test.colliders[1]);
            let gap = (centre - plane.centre).dot(normal) - axis.dot(normal).abs() * half_length - radius;
            enlist(&test, gap.below(test.reach), counts);
        });

        let run_test = |index: S, may_meet: Mask<S>, counts: &mut Vec<S>| {
            let test: Test<S> = self.tests.get(index);
            let [first, second] = test.colliders.map(|collider| capsules.get(collider));
            let mut is_near = may_meet & first.is_within(&second, test.reach);
            let needs_boxes = test.needs_boxes.above(0.5);
            when(is_near & needs_boxes, &mut is_near, |is_near| {
                let [first, second] =
                    [0, 1].map(|side| Solid { pose: poses.get(test.colliders[side]), form: test.forms[side] });
                *is_near = *is_near & first.widest_gap(&second).0.below(test.reach);
            });
            enlist(&test, is_near, counts);
        };
        if self.clusters.len() == 0 {
            (0..self.tests.len()).for_each(|index| run_test(S::from(index as f64), true.into(), &mut counts));
        }
        let rolled = |most| Unrolling { most_unrolled: 0, most };
        for_each_index(
            S::from(self.clusters.len() as f64),
            rolled(self.clusters.len()),
            &mut counts,
            |index, counts| {
                let cluster: Cluster<S> = self.clusters.get(index);
                let [first, second] = cluster.capsules.map(|capsule| capsules.get(capsule));
                let may_meet = first.is_within(&second, cluster.reach);
                when(may_meet, counts, |counts| {
                    let body = |index: S, counts: &mut Vec<S>| run_test(cluster.first_test + index, may_meet, counts);
                    for_each_index(cluster.tests, rolled(self.most_tests), counts, body);
                });
            },
        );
        Near { sieve: self, rows, counts }
    }
}

/// Sorts the tests into clusters, and appends the capsules of their links. Each geom that stands still is on its own.
fn gather_clusters(tests: &mut [Test<f64>], capsules: &mut Vec<(Mount, Rod<f64>)>) -> Vec<Cluster<f64>> {
    let mut members: BTreeMap<Mount, Vec<usize>> = BTreeMap::new();
    for collider in tests.iter().flat_map(|test| test.colliders).map(|collider| collider as usize) {
        let own = members.entry(capsules[collider].0).or_default();
        if !own.contains(&collider) {
            own.push(collider);
        }
    }
    let mut outer: Vec<usize> = (0..capsules.len()).collect();
    for (mount, members) in members.into_iter().filter(|(mount, members)| mount.link.is_some() && members.len() > 1) {
        let balls: Vec<Ball> = members.iter().flat_map(|&collider| capsules[collider].1.ends()).collect();
        members.iter().for_each(|&collider| outer[collider] = capsules.len());
        capsules.push((mount, Rod::around(&balls)));
    }
    let key = |test: &Test<f64>| {
        let [first, second] = test.colliders.map(|collider| outer[collider as usize]);
        [first.min(second), first.max(second)]
    };
    tests.sort_by_key(key);
    let mut clusters: Vec<Cluster<f64>> = Vec::new();
    for run in tests.chunk_by(|first, second| key(first) == key(second)) {
        let last = clusters.last().copied().unwrap_or_else(Record::zeros);
        clusters.push(Cluster {
            capsules: key(&run[0]).map(|capsule| capsule as f64),
            reach: run.iter().map(|test| test.reach).fold(0.0, f64::max),
            first_test: last.first_test + last.tests,
            tests: run.len() as f64,
        });
    }
    clusters
}
