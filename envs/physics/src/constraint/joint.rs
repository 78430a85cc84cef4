//! Constraints on single joints.

use fdual_scalar::{Mask, Scalar};

use super::pyramid::{Pyramid, along_axes};
use crate::dynamics::System;
use crate::model::{LinkKind, Model, State};
use crate::rotation::axis_and_angle;

/// A joint that may be near an end of its range.
pub(crate) struct Limit<S> {
    pub touching: Mask<S>,
    pub columns: Vec<(usize, Vec<S>)>,
    pub pyramid: Pyramid<S>,
}

/// Dry friction: a row that holds a joint still from both sides, up to a greatest force.
pub(crate) struct DryFriction<S> {
    pub link: usize,
    greatest: f64,
    weight: S,
    reference: S,
}

impl<S: Scalar> Limit<S> {
    pub fn acceleration(&self, qacc: &[S]) -> Vec<S> {
        along_axes(&self.columns, qacc)
    }
}

impl<S: Scalar> DryFriction<S> {
    /// `slip` is 0 while the joint sticks, and else the sign of the force.
    pub fn add_to(&self, system: &mut System<S>, slip: S) {
        let weight = self.weight * (-slip.square() + 1.0);
        system.matrix.0[self.link][self.link] += weight;
        system.force[self.link] += weight * self.reference + slip * self.greatest;
    }

    /// A slip never reverses without sticking first, since full steps would go back and forth for ever.
    pub fn revised(&self, slip: S, qacc: &[S]) -> S {
        let holding = self.weight * (self.reference - qacc[self.link]);
        let wanted = holding.above(self.greatest).0 - holding.below(-self.greatest).0;
        (wanted * slip).below(0.0).select(0.0, wanted)
    }

    pub fn force(&self, qacc: &[S]) -> S {
        (self.weight * (self.reference - qacc[self.link])).clip(-self.greatest, self.greatest)
    }
}

impl Model {
    pub(crate) fn limits<S: Scalar>(&self, state: &State<S>) -> Vec<Limit<S>> {
        let mut limits = Vec::new();
        for (index, link) in self.links.iter().enumerate() {
            let Some([low, high]) = link.joint.range else { continue };
            let (room, columns) = match link.kind {
                LinkKind::Ball(0) => {
                    let (axis, angle) = axis_and_angle(link.quaternion(&state.qpos));
                    (-angle + high, (0..3).map(|part| (index + part, vec![-axis[part]])).collect())
                }
                LinkKind::Ball(_) => continue,
                LinkKind::Slide | LinkKind::Hinge => {
                    let position = state.qpos[link.coordinate];
                    let side = position.below(low.midpoint(high)).select(1.0, -1.0);
                    ((position - low).min(-position + high), vec![(index, vec![side])])
                }
            };
            let depth = -room + link.joint.margin;
            let spring = link.joint.limit_softness.at_depth(depth, &self.options);
            let touching = depth.above(0.0);
            let pyramid =
                Pyramid::new(&spring, touching, link.inverse_weight.into(), &along_axes(&columns, &state.qvel));
            limits.push(Limit { touching, columns, pyramid });
        }
        limits
    }

    pub(crate) fn dry_friction<S: Scalar>(&self, state: &State<S>) -> Vec<DryFriction<S>> {
        let row = |(index, link): (usize, &crate::model::Link)| {
            let spring = link.joint.friction_softness.at_depth(S::from(0.0), &self.options);
            let weight = spring.impedance_odds / link.inverse_weight;
            let reference = -state.qvel[index] * spring.damping;
            DryFriction { link: index, greatest: link.joint.friction_loss, weight, reference }
        };
        self.links.iter().enumerate().filter(|(_, link)| link.joint.friction_loss > 0.0).map(row).collect()
    }
}
