//! Spheres and capsules against each other, and capsules that hold other shapes.

use fdual_scalar::{Mask, Scalar};

use super::{Proximity, direction_or, within};
use crate::algebra::Vec3;
use crate::records::record;

/// A segment with a radius: a capsule or a cylinder. A sphere is a capsule with no length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rod<S> {
    pub centre: Vec3<S>,
    pub axis: Vec3<S>,
    pub half_length: S,
    pub radius: S,
}

record!(Rod { centre, axis, half_length, radius });

impl<S: Scalar> Rod<S> {
    /// The nearest place on the segment to one that is `along` its axis.
    pub fn limit(&self, along: S) -> S {
        within(along, self.half_length)
    }

    /// Whether two capsules are nearer than `reach`.
    pub fn is_within(&self, second: &Self, reach: S) -> Mask<S> {
        let (_, gap) = self.nearest_from(second, self.crossing(second));
        gap.dot(gap).below((self.radius + second.radius + reach).square())
    }

    /// Where on its axis it comes nearest to the line of another.
    fn crossing(&self, second: &Self) -> S {
        let between = second.centre - self.centre;
        let cosine = self.axis.dot(second.axis);
        let offset = between.dot(self.axis) - cosine * between.dot(second.axis);
        self.limit(offset / (-cosine.square() + 1.0).max(S::EPSILON))
    }

    /// From a place on this segment to the nearest on the second and back: how far along this one that ends, and the
    /// vector from there to the second's point.
    fn nearest_from(&self, second: &Self, start: S) -> (S, Vec3<S>) {
        let between = second.centre - self.centre;
        let cosine = self.axis.dot(second.axis);
        let along_second = second.limit(cosine * start - between.dot(second.axis));
        let along_first = self.limit(between.dot(self.axis) + cosine * along_second);
        (along_first, between + second.axis * along_second - self.axis * along_first)
    }

    /// Whether two capsules lie side by side, and so touch at both ends of what they share.
    pub fn is_parallel(&self, second: &Self) -> Mask<S> {
        let sine = self.axis.cross(second.axis);
        sine.dot(sine).below(1e-8) & (self.half_length * second.half_length).above(0.0)
    }

    /// Where two capsules come nearest. Parallel ones do so all along, and `end`, which is ±1, picks one end of that.
    pub fn against(&self, second: &Self, end: S) -> Proximity<S> {
        let start = self.is_parallel(second).select(self.half_length * end, self.crossing(second));
        let (along, gap) = self.nearest_from(second, start);
        let normal = direction_or(gap, Vec3::unit(0));
        let on_first = self.centre + self.axis * along + normal * self.radius;
        Proximity::from_surface(on_first, normal, gap.length() - self.radius - second.radius)
    }
}

/// A sphere by its centre and its radius.
pub(super) type Ball = (Vec3<f64>, f64);

impl Rod<f64> {
    /// The two spheres whose hull is this capsule.
    pub(super) fn ends(&self) -> [Ball; 2] {
        [-1.0, 1.0].map(|end| (self.centre + self.axis * (end * self.half_length), self.radius))
    }

    /// A small capsule that holds some spheres. It lies along a coordinate axis, or along their longest extent.
    pub(super) fn around(balls: &[Ball]) -> Self {
        let furthest_from = |from: Vec3<f64>| {
            let distance = |ball: &Ball| (ball.0 - from).length() + ball.1;
            balls.iter().max_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there is a sphere").0
        };
        let one_end = furthest_from(balls[0].0);
        let longest = direction_or(furthest_from(one_end) - one_end, Vec3::unit(2));
        let rods = [Vec3::unit(2), Vec3::unit(0), Vec3::unit(1), longest].map(|axis| Self::along(axis, balls));
        let volume = |rod: &Self| rod.radius.powi(2) * (rod.half_length + rod.radius * 2.0 / 3.0);
        rods.into_iter().min_by(|a, b| volume(a).total_cmp(&volume(b))).expect("there are four")
    }

    fn along(axis: Vec3<f64>, balls: &[Ball]) -> Self {
        let greatest = |value: &dyn Fn(&Ball) -> f64| balls.iter().map(value).fold(f64::NEG_INFINITY, f64::max);
        let middle_along = |direction: Vec3<f64>| {
            let [low, high] = [-direction, direction].map(|way| greatest(&|(centre, radius)| centre.dot(way) + radius));
            direction * ((high - low) / 2.0)
        };
        let [_, first, second] = Proximity::new(0.0, Vec3::zero(), axis).frame();
        let line = middle_along(first) + middle_along(second);
        let aside = |centre: Vec3<f64>| super::across(centre - line, axis).length();
        let radius = greatest(&|&(centre, radius)| aside(centre) + radius);
        // A sphere may lie this far beyond an end of the segment, and still be inside the cap.
        let slack = |&(centre, own): &Ball| ((radius - own).powi(2) - aside(centre).powi(2)).max(0.0).sqrt();
        let high = greatest(&|ball| ball.0.dot(axis) - slack(ball));
        let low = -greatest(&|ball| -ball.0.dot(axis) - slack(ball));
        Self { centre: line + axis * low.midpoint(high), axis, half_length: (high - low).max(0.0) / 2.0, radius }
    }
}
