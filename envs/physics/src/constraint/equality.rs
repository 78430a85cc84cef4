//! Equalities, whose rows always act.

use std::collections::BTreeMap;

use fdual_scalar::{Indexing, Scalar, sum};

use super::joint::{Row, RowSource};
use crate::algebra::Vec3;
use crate::description::{Anchor, Coordinate, Equality, EqualityKind, Softness};
use crate::kinematics::Frames;
use crate::model::{Model, State};
use crate::rotation::{conjugate, normalised, product};
use crate::solver::Reactions;
use crate::spatial::{Motion, Wrench};

/// One row of an equality.
pub(crate) struct EqualityRow<S> {
    pub row: Row<S>,
    /// For a `connect` or a `weld`, each body with the wrench of a unit force on it, about the origin of its link.
    pulls: Vec<(usize, Wrench<S>)>,
}

impl<S: Scalar> EqualityRow<S> {
    pub fn add_reaction(&self, qacc: &[S], reactions: &mut Reactions<S>) {
        let force = self.row.holding(qacc);
        if self.pulls.is_empty() {
            self.row.exert(force, &mut reactions.joints);
        }
        for &(body, wrench) in &self.pulls {
            reactions.bodies[body] = reactions.bodies[body].plus_scaled(wrench, force);
        }
    }
}

/// An [`Anchor`] at one state.
struct Held<S> {
    body: usize,
    /// From the origin of its link.
    arm: Vec3<S>,
    point: Vec3<S>,
    orientation: [S; 4],
    spin: Vec3<S>,
    /// Its acceleration when no joint accelerates.
    bias: Motion<S>,
}

/// One direction in which two anchors must not differ.
struct Mismatch<S> {
    error: S,
    /// What its rate is of the first anchor's motion less the second's.
    axis: Wrench<S>,
    /// Its acceleration when neither anchor accelerates.
    drift: S,
    inverse_weight: f64,
}

fn pure<S: Scalar>(Vec3([x, y, z]): Vec3<S>) -> [S; 4] {
    [S::from(0.0), x, y, z]
}

impl Model {
    pub(crate) fn equalities<S: Indexing>(&self, frames: &Frames<S>, state: &State<S>) -> Vec<EqualityRow<S>> {
        let of_equality = |Equality { kind, softness }: &Equality| match *kind {
            EqualityKind::Polynomial { first, second, coefficients } => {
                vec![EqualityRow {
                    row: self.polynomial(first, second, coefficients, softness, state),
                    pulls: Vec::new(),
                }]
            }
            EqualityKind::Connect(anchors) => self.between_anchors(anchors, None, softness, frames, state),
            EqualityKind::Weld { anchors, torque_scale } => {
                self.between_anchors(anchors, Some(torque_scale), softness, frames, state)
            }
        };
        self.description.equalities.iter().flat_map(of_equality).collect()
    }

    fn polynomial<S: Indexing>(
        &self,
        first: Coordinate,
        second: Option<Coordinate>,
        coefficients: [f64; 5],
        softness: &Softness,
        state: &State<S>,
    ) -> Row<S> {
        let first = self.path_of(first);
        let second = second.map(|second| self.path_of(second));
        let travel = |path: &crate::tendon::Path| path.length(self, &state.qpos) - path.length(self, &self.rest_qpos);
        let input = second.as_ref().map_or(S::from(0.0), travel);
        let horner = |(value, slope): (S, S), &coefficient: &f64| (value * input + coefficient, slope * input + value);
        let (wanted, slope) = coefficients.iter().rev().fold((S::from(0.0), S::from(0.0)), horner);

        let mut moment: BTreeMap<usize, S> = first.moment().into_iter().collect();
        for (link, effect) in second.iter().flat_map(|second| second.moment::<S>()) {
            *moment.entry(link).or_insert(S::from(0.0)) -= effect * slope;
        }
        let inverse_weight = first.inverse_weight + second.map_or(0.0, |second| second.inverse_weight);
        self.row(
            RowSource::new(moment.into_iter().collect(), softness, inverse_weight, wanted - travel(&first)),
            &state.qvel,
        )
    }

    fn held<S: Scalar>(&self, anchor: Anchor, frames: &Frames<S>, state: &State<S>) -> Held<S> {
        let body = &self.bodies[anchor.body];
        let frame = frames.of_mount(body.mount());
        let arm = frame.rotation * (body.position + body.rotation * Vec3(anchor.position)).lift();
        let spin = frame.velocity.angular;
        let bias = frame.bias.at(arm);
        Held {
            body: anchor.body,
            arm,
            point: frame.origin + arm,
            orientation: product(self.orientations(state)[anchor.body], normalised(anchor.orientation).map(S::from)),
            spin,
            bias: Motion { linear: bias.linear + spin.cross(spin.cross(arm)), ..bias },
        }
    }

    /// The rows of a `connect`, or with a `torque_scale` of a `weld`.
    fn between_anchors<S: Indexing>(
        &self,
        anchors: [Anchor; 2],
        torque_scale: Option<f64>,
        softness: &Softness,
        frames: &Frames<S>,
        state: &State<S>,
    ) -> Vec<EqualityRow<S>> {
        let [first, second] = anchors.map(|anchor| self.held(anchor, frames, state));
        let weights = anchors.map(|anchor| self.bodies[anchor.body].inverse_weights);
        let apart = |axis: usize| Mismatch {
            error: (first.point - second.point)[axis],
            axis: Wrench::pure(Vec3::unit(axis)),
            drift: S::from(0.0),
            inverse_weight: weights[0].linear + weights[1].linear,
        };
        let turned = torque_scale.map(|scale| turns(&first, &second, scale, weights[0].angular + weights[1].angular));
        let mismatches: Vec<Mismatch<S>> = (0..3).map(apart).chain(turned.into_iter().flatten()).collect();
        let common_depth = sum(mismatches.iter().map(|mismatch| mismatch.error.square())).sqrt();

        let rows = |Mismatch { error, axis, drift, inverse_weight }: Mismatch<S>| {
            let mut moment = BTreeMap::new();
            let mut pulls = Vec::new();
            for (held, sign) in [(&first, 1.0), (&second, -1.0)] {
                let pull = Wrench::zero().plus_scaled(axis, S::from(sign));
                for (link, effect) in self.moment_of(frames, self.bodies[held.body].link, held.point, pull) {
                    *moment.entry(link).or_insert(S::from(0.0)) += effect;
                }
                pulls.push((held.body, pull.shifted(held.arm)));
            }
            let drift = drift + first.bias.power(axis) - second.bias.power(axis);
            let moment = moment.into_iter().collect();
            let source = RowSource { moment, softness, inverse_weight, depth: -error, common_depth, drift };
            EqualityRow { row: self.row(source, &state.qvel), pulls }
        };
        mismatches.into_iter().map(rows).collect()
    }
}

/// The turn between two anchors, as the vector part of its quaternion times `scale`.
fn turns<S: Scalar>(first: &Held<S>, second: &Held<S>, scale: f64, inverse_weight: f64) -> [Mismatch<S>; 3] {
    let between = |middle: [S; 4]| product(product(conjugate(second.orientation), middle), first.orientation);
    let error = product(conjugate(second.orientation), first.orientation);
    let by_spin = [0, 1, 2].map(|axis| between(pure(Vec3::unit(axis))));
    let slip = pure(first.spin - second.spin);
    let [leading, trailing] = [product(slip, pure(first.spin)), product(pure(second.spin), slip)].map(between);
    [1, 2, 3].map(|part| Mismatch {
        error: error[part] * scale,
        axis: Wrench { torque: Vec3(by_spin.map(|rate| rate[part] * (scale / 2.0))), force: Vec3::zero() },
        drift: (leading[part] - trailing[part]) * (scale / 4.0),
        inverse_weight,
    })
}
