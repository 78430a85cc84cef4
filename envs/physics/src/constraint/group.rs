//! Contacts between geoms that are not planes.
//!
//! A humanoid has over a hundred such pairs, of which a few touch. So only the test for touching is written out for
//! each pair. The rest is one loop, in which each lane picks out its own next pair.

use fdual_scalar::{Mask, Scalar, State, repeat_while, sum, when};

use super::Touch;
use super::pyramid::{Pyramid, along_axes};
use crate::collision::{Proximity, Solid, SolidPair};
use crate::kinematics::Frames;
use crate::model::{Group, Model};
use crate::spatial::Wrench;

/// Which pairs of a group touch, at one state.
pub(crate) struct Touching<'a, S> {
    model: &'a Model,
    group: &'a Group,
    frames: &'a Frames<S>,
    qvel: &'a [S],
    friction_factor: S,
    /// Each pair's key if it touches, and else `NONE`.
    keys: Vec<S>,
    count: S,
    first: S,
}

/// One contact in each lane. It has no weight in a lane that has run out of them.
pub(crate) struct Contact<S> {
    pub present: Mask<S>,
    pub near: Proximity<S>,
    /// See [`Touch::sides`].
    sides: [Vec<(usize, S)>; 2],
    /// The unit wrench along each of the contact's axes, about its point.
    pub axes: Vec<Wrench<S>>,
    pub columns: Vec<(usize, Vec<S>)>,
    pub pyramid: Pyramid<S>,
    /// Each body's sign: 1 if the normal pushes it, −1 if the opposite does, and else 0.
    pub body_signs: Vec<S>,
}

const NONE: f64 = 1e9;

impl<S: Scalar> Contact<S> {
    pub fn acceleration(&self, qacc: &[S]) -> Vec<S> {
        along_axes(&self.columns, qacc)
    }

    pub fn touch(&self, qacc: &[S]) -> Touch<S> {
        let wrench = self.pyramid.wrench(&self.axes, &self.acceleration(qacc));
        Touch { present: self.present, sides: self.sides.clone(), near: self.near, wrench }
    }
}

impl<'a, S: Scalar> Touching<'a, S> {
    pub fn new(model: &'a Model, group: &'a Group, frames: &'a Frames<S>, qvel: &'a [S], friction_factor: S) -> Self {
        let mut touching = Self {
            model,
            group,
            frames,
            qvel,
            friction_factor,
            keys: Vec::new(),
            count: 0.0.into(),
            first: NONE.into(),
        };
        for pair in &group.pairs {
            let solids = pair.map(|index| Solid::new(&model.colliders[index], frames));
            let within = SolidPair { solids, cylinder: group.cylinders }.within(group.parameters.reach);
            let key = within.select(touching.key(*pair), NONE);
            (touching.count, touching.first) = (touching.count + within.0, touching.first.min(key));
            touching.keys.push(key);
        }
        touching
    }

    /// A power of two, so that a key splits exactly.
    fn radix(&self) -> f64 {
        self.model.colliders.len().next_power_of_two() as f64
    }

    fn key(&self, [first, second]: [usize; 2]) -> f64 {
        first as f64 * self.radix() + second as f64
    }

    /// Lets `body` change `state` once for each contact.
    pub fn for_each<T: State<S>>(&self, state: &mut T, mut body: impl FnMut(&Contact<S>, &mut T)) {
        when(self.count.above(0.0), state, |state| {
            let mut carried = (state.clone(), self.first);
            repeat_while(self.keys.len(), &mut carried, |index: S, (state, key)| {
                let present = index.below(self.count);
                body(&self.contact(present.select(*key, self.key(self.group.pairs[0])), present), state);
                let more = (index + 1.0).below(self.count);
                when(more, key, |key| {
                    *key = self
                        .keys
                        .iter()
                        .fold(S::from(NONE), |next, &other| next.min(other.above(*key).select(other, NONE)))
                });
                more
            });
            *state = carried.0;
        });
    }

    /// Each collider that is on this side of some pair, with 1 if it is the chosen one and else 0.
    fn one_hot(&self, side: usize, chosen: S) -> Vec<(usize, S)> {
        let mut colliders: Vec<usize> = self.group.pairs.iter().map(|pair| pair[side]).collect();
        colliders.sort_unstable();
        colliders.dedup();
        let reaches = |place: usize| match colliders.get(place) {
            Some(&collider) if place > 0 => chosen.above(collider as f64 - 0.5).0,
            collider => S::from(f64::from(collider.is_some())),
        };
        colliders.iter().enumerate().map(|(place, &collider)| (collider, reaches(place) - reaches(place + 1))).collect()
    }

    fn contact(&self, key: S, present: Mask<S>) -> Contact<S> {
        let model = self.model;
        let parameters = &self.group.parameters;
        let first = (key / self.radix()).floor();
        let sides = [self.one_hot(0, first), self.one_hot(1, key - first * self.radix())];
        let solids = sides.each_ref().map(|side| {
            let solids: Vec<_> = side
                .iter()
                .map(|&(index, chosen)| (Solid::new(&model.colliders[index], self.frames), chosen))
                .collect();
            let values: Vec<_> = solids.iter().map(|(solid, chosen)| (solid.scalars(), *chosen)).collect();
            let mut picked = solids[0].0;
            picked.set_scalars(
                &(0..values[0].0.len())
                    .map(|i| sum(values.iter().map(|(values, chosen)| values[i] * *chosen)))
                    .collect::<Vec<S>>(),
            );
            picked
        });
        let mut body_signs = vec![S::from(0.0); model.bodies.len()];
        let mut inverse_weight = S::from(0.0);
        for (side, sign) in sides.iter().zip([-1.0, 1.0]) {
            for &(index, chosen) in side {
                body_signs[model.colliders[index].body] += chosen * sign;
                inverse_weight += chosen * model.colliders[index].inverse_weight;
            }
        }
        let near = SolidPair { solids, cylinder: self.group.cylinders }.proximity();
        let axes = parameters.axes(&near, self.friction_factor);
        let signs = self.joint_signs(&body_signs);
        let motions = self.frames.motions_at(near.point, &vec![S::from(1.0); signs.len()]);
        let column =
            |joint: usize| (joint, axes.iter().map(|&axis| motions[joint].power(axis) * signs[joint]).collect());
        let columns: Vec<_> = (0..signs.len()).map(column).collect();
        let velocity = along_axes(&columns, self.qvel);
        let pyramid = parameters.pyramid(
            &model.options,
            (near.distance, present),
            [inverse_weight, self.friction_factor],
            &velocity,
        );
        Contact { present, near, sides, axes, columns, pyramid, body_signs }
    }

    /// Each joint takes the signs of the bodies that it carries. One that carries both geoms of every pair has none.
    fn joint_signs(&self, body_signs: &[S]) -> Vec<S> {
        let model = self.model;
        let sign = |joint: usize| {
            let parts = |pair: &[usize; 2]| {
                let [first, second] = pair.map(|index| model.carries(joint, model.colliders[index].link));
                first != second
            };
            let carried = model.bodies.iter().zip(body_signs).filter(|(body, _)| model.carries(joint, body.link));
            sum(carried.map(|(_, &sign)| sign).rev()) * f64::from(self.group.pairs.iter().any(parts))
        };
        (0..model.links.len()).map(sign).collect()
    }
}
