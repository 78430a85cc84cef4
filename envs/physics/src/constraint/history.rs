//! The contacts of the last solve. A contact's rows mostly push as they did a time step before, which is a far better
//! guess than that the accelerations stay as they were.

use fdual_scalar::{Array, Indexing, for_each_below};

use crate::algebra::Vec3;

/// Each contact's pair, its point and its excess.
pub(crate) struct History<S: Indexing> {
    contacts: Array<S>,
    slots: usize,
    axes: usize,
}

impl<S: Indexing> History<S> {
    const PLACE: usize = 4;

    pub(super) fn new(slots: usize, axes: usize) -> Self {
        Self { contacts: Array::new(slots.max(1), Self::PLACE + axes), slots, axes }
    }

    pub(super) fn set(&self, slot: S, pair: S, Vec3([x, y, z]): Vec3<S>, excess: &[S]) {
        self.contacts.write(slot, 0, &[&[pair, x, y, z], excess].concat());
    }

    /// The excess of a pair's nearest contact to a point, among the first `count`. With none, it is one that sticks.
    pub(super) fn excess_of(&self, pair: S, point: Vec3<S>, count: S) -> Vec<S> {
        let sticking = (0..self.axes).map(|axis| S::from(-f64::from(axis == 0))).collect();
        let mut nearest: (S, Vec<S>) = (S::from(1e9), sticking);
        for_each_below(count, self.slots, &mut nearest, |slot, is_own, nearest| {
            let mut place = self.contacts.read(slot, 0..Self::PLACE + self.axes);
            let excess = place.split_off(Self::PLACE);
            let offset = Vec3([place[1], place[2], place[3]]) - point;
            let is_nearer = (place[0] - pair).abs().below(0.5) & offset.dot(offset).below(nearest.0);
            *nearest = is_own.choose(&is_nearer.choose(&(offset.dot(offset), excess), nearest), nearest);
        });
        nearest.1
    }
}
