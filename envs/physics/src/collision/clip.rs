//! A polygon that is cut down to a face, one side at a time (Sutherland and Hodgman 1974).

use fdual_scalar::{Array, Indexing, Mask, for_each_below, repeat, when};

use crate::algebra::Vec3;

/// The corners of a convex polygon, or the ends of a segment. Each lane has its own count of them.
pub(super) struct Polygon<S: Indexing> {
    corners: Array<S>,
    /// The corners that a pass has kept so far. The last row is spare.
    kept: Array<S>,
    capacity: usize,
}

fn read<S: Indexing>(array: &Array<S>, row: S) -> Vec3<S> {
    let values = array.read(row, 0..3);
    Vec3([values[0], values[1], values[2]])
}

impl<S: Indexing> Polygon<S> {
    /// Each cut may add a corner, so the capacity is the corners and the cuts together.
    pub fn new(capacity: usize) -> Self {
        Self { corners: Array::new(capacity, 3), kept: Array::new(capacity + 1, 3), capacity }
    }

    pub fn corner(&self, index: S) -> Vec3<S> {
        read(&self.corners, index)
    }

    pub fn set_corner(&self, index: S, corner: Vec3<S>) {
        self.corners.write(index, 0, &corner.0);
    }

    fn keep(&self, corner: Vec3<S>, is_kept: Mask<S>, count: &mut S) {
        let is_kept = is_kept & count.below(self.capacity as f64);
        when(is_kept, count, |count| {
            self.kept.write(is_kept.select(*count, self.capacity as f64), 0, &corner.0);
            *count += is_kept.0;
        });
    }

    /// Makes the kept corners the polygon's.
    fn replace(&self, count: S) -> S {
        for_each_below(count, self.capacity, &mut (), |index, _, _| {
            self.set_corner(index, read(&self.kept, index));
        });
        count
    }

    /// Cuts off where `excess`, an affine function, is positive. It returns the new count of corners.
    pub fn cut(&self, count: S, excess: impl Fn(Vec3<S>) -> S) -> S {
        let mut carried = (S::from(0.0), self.corner(count - 1.0));
        for_each_below(count, self.capacity, &mut carried, |index, is_own, (kept, previous)| {
            let corner = self.corner(index);
            let before = excess(*previous);
            let after = excess(corner);
            let crosses = before.min(after).below(0.0) & before.max(after).above(0.0);
            self.keep(*previous + (corner - *previous) * (before / (before - after)), is_own & crosses, kept);
            self.keep(corner, is_own & !after.above(0.0), kept);
            *previous = corner;
        });
        self.replace(carried.0)
    }

    /// Keeps the corners that pass a test, but not one that is within `tolerance` of the one before it or of the first.
    /// It returns their count.
    pub fn retain(&self, count: S, tolerance: S, test: impl Fn(Vec3<S>) -> Mask<S>) -> S {
        let far = Vec3([S::from(1e9); 3]);
        let mut carried = (S::from(0.0), [far; 2]);
        for_each_below(count, self.capacity, &mut carried, |index, is_own, (kept, [first, last])| {
            let corner = self.corner(index);
            let is_apart = |other: Vec3<S>| (corner - other).dot(corner - other).above(tolerance.square());
            let is_kept = is_own & test(corner) & is_apart(*first) & is_apart(*last);
            *first = (is_kept & kept.below(0.5)).choose(&corner, first);
            *last = is_kept.choose(&corner, last);
            self.keep(corner, is_kept, kept);
        });
        self.replace(carried.0)
    }

    /// Where there are more than four corners, keeps four that span a large area. It returns the new count.
    pub fn reduce_to_four(&self, count: S, normal: Vec3<S>) -> S {
        const SWEEPS: usize = 4;
        let has_more = count.above(4.5);
        when(has_more, &mut (), |_| {
            let own = [0.0, 1.0, 2.0, 3.0].map(|index| self.corner(S::from(index)));
            let diagonal = [own[0], self.corner((count * 0.5).floor())];
            // Each sweep takes the corners that are furthest on both sides of one diagonal as the next diagonal.
            let mut diagonals = [diagonal; 2];
            repeat(SWEEPS, &mut diagonals, |_: S, diagonals| {
                let [from, to] = diagonals[1];
                let aside = (to - from).cross(normal);
                let mut extremes = [from; 2];
                for_each_below(count, self.capacity, &mut extremes, |index, is_own, [low, high]| {
                    let corner = self.corner(index);
                    *low = (is_own & (corner - *low).dot(aside).below(0.0)).choose(&corner, low);
                    *high = (is_own & (corner - *high).dot(aside).above(0.0)).choose(&corner, high);
                });
                *diagonals = [diagonals[1], extremes];
            });
            for (index, corner) in diagonals.as_flattened().iter().enumerate() {
                self.set_corner(S::from(index as f64), has_more.choose(corner, &own[index]));
            }
        });
        count.min(4.0)
    }
}
