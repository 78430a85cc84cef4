//! Soft constraints: joint limits and contacts.
//!
//! A constraint is a few rows. Row `i` with acceleration `aᵢ` pushes with the force `weight · max(0, referenceᵢ − aᵢ)`.
//! In MuJoCo's terms the weight is `efc_D` and the reference `efc_aref`.

use fdual_scalar::{Mask, Scalar, only_if, state};

use crate::algebra::{Mat3, Vec3};
use crate::collision::{Proximity, proximities};
use crate::description::Softness;
use crate::kinematics::Frames;
use crate::model::{Model, Pair, State};
use crate::spatial::Motion;

/// A joint near an end of its range: one row. It has no weight where it does not touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit<S> {
    pub link: usize,
    pub touching: Mask<S>,
    /// 1 at the low end and −1 at the high end.
    pub side: S,
    pub weight: S,
    pub reference: S,
}

/// A candidate contact: one row with no friction, else the four edges of a pyramid.
pub(crate) struct Contact<'a, S> {
    pub pair: &'a Pair,
    pub touching: Mask<S>,
    /// To be read only in a branch on `touching`.
    pub rows: Option<ContactRows<S>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ContactRows<S> {
    /// From the origin of the second geom's link.
    pub arm: Vec3<S>,
    /// The normal, and the friction axes times the friction coefficient. The edges are the first ± each other one.
    pub axes: Mat3<S>,
    pub weight: S,
    /// Along each of the axes.
    pub reference: Vec3<S>,
}

state!(ContactRows { arm, axes, weight, reference });

/// How a constraint at some depth yields.
struct Spring<S> {
    /// The row's weight times its inverse weight.
    firmness: S,
    /// The reference acceleration at rest.
    push: S,
    damping: f64,
}

impl Softness {
    fn at_depth<S: Scalar>(&self, depth: S, timestep: f64) -> Spring<S> {
        let [shallow, deep, midpoint] = [0, 1, 3].map(|i| self.solimp[i].clamp(1e-4, 0.9999));
        let (width, power) = (self.solimp[2], self.solimp[4].max(1.0));
        let x = (depth.abs() / width.max(1e-15)).min(1.0);
        let rise = |x: S, knee: f64| x.pow(power) * knee.powf(1.0 - power);
        let curve = x.below(midpoint).select(rise(x, midpoint), -rise(-x + 1.0, 1.0 - midpoint) + 1.0);
        let impedance = curve * (deep - shallow) + shallow;

        let (time, ratio) = (self.solref[0].max(2.0 * timestep), self.solref[1]);
        let (stiffness, damping) = ((deep * time * ratio).powi(-2), 2.0 / (deep * time));
        Spring { firmness: impedance / (-impedance + 1.0), push: impedance * depth * stiffness, damping }
    }
}

impl Model {
    pub(crate) fn limits<S: Scalar>(&self, state: &State<S>) -> Vec<Limit<S>> {
        let mut limits = Vec::new();
        for (index, link) in self.links.iter().enumerate() {
            let Some([low, high]) = link.joint.range else { continue };
            let side = state.qpos[index].below(low.midpoint(high)).select(1.0, -1.0);
            let depth = -(state.qpos[index] - low).min(-state.qpos[index] + high) + link.joint.margin;
            let touching = depth.above(0.0);
            let spring = link.joint.limit_softness.at_depth(depth, self.timestep);
            let weight = touching.0 * spring.firmness / link.inverse_weight;
            let reference = spring.push - side * state.qvel[index] * spring.damping;
            limits.push(Limit { link: index, touching, side, weight, reference });
        }
        limits
    }

    pub(crate) fn contacts<S: Scalar>(&self, frames: &Frames<S>) -> Vec<Contact<'_, S>> {
        let mut contacts = Vec::new();
        for pair in &self.pairs {
            for proximity in proximities(pair, frames) {
                let touching = proximity.distance.below(pair.margin);
                let rows = only_if(touching, || self.contact_rows(pair, frames, proximity, touching));
                contacts.push(Contact { pair, touching, rows });
            }
        }
        contacts
    }

    fn contact_rows<S: Scalar>(
        &self,
        pair: &Pair,
        frames: &Frames<S>,
        near: Proximity<S>,
        touching: Mask<S>,
    ) -> ContactRows<S> {
        let [normal, first, second] = near.facing.axes();
        let friction = S::from(pair.friction.unwrap_or(0.0));
        let axes = Mat3([normal, first * friction, second * friction]);
        let arm = near.centre - normal * (near.distance * 0.5 + near.radius);
        let velocity = axes * pair.relative(frames, arm, |link| frames.links[link].velocity);

        let spring = pair.softness.at_depth(-near.distance + pair.margin, self.timestep);
        let pyramid = pair.friction.map_or(1.0, |friction| 2.0 * friction.powi(2) * (1.0 + friction.powi(2)));
        let weight = touching.0 * spring.firmness / (pair.inverse_weight * pyramid).max(1e-15);
        let reference = Vec3::unit(0) * spring.push - velocity * S::from(spring.damping);
        ContactRows { arm, axes, weight, reference }
    }
}

impl Pair {
    pub(crate) fn links(&self) -> [Option<usize>; 2] {
        self.colliders.map(|collider| collider.link)
    }

    /// How the contact point moves on the second link relative to the first, given each link's `motion`.
    pub(crate) fn relative<S: Scalar>(
        &self,
        frames: &Frames<S>,
        arm: Vec3<S>,
        motion: impl Fn(usize) -> Motion<S>,
    ) -> Vec3<S> {
        let [first, second] = self.links();
        let at = |link: Option<usize>, arm| link.map_or(Vec3::zero(), |link| motion(link).at(arm).linear);
        at(second, arm) - at(first, arm + (frames.of(second).origin - frames.of(first).origin))
    }
}
