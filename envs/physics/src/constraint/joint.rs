//! Limits and dry friction, on joints and on tendons. Each is one row.

use fdual_scalar::{Indexing, Mask, Scalar};

use super::{Linearised, Prediction, Response, along_axes};
use crate::description::Softness;
use crate::dynamics::System;
use crate::model::{LinkKind, Model, State, Variation};
use crate::rotation::axis_and_angle;

/// One row of a constraint.
pub(crate) struct Row<S> {
    columns: Vec<(usize, Vec<S>)>,
    pub weight: S,
    reference: S,
}

/// What a row is made from.
pub(super) struct RowSource<'a, S> {
    /// Each degree of freedom with its effect on the row, in rising order.
    pub moment: Vec<(usize, S)>,
    pub softness: &'a Softness,
    pub inverse_weight: f64,
    /// How far it is from where it would rest, against its direction.
    pub depth: S,
    /// The depth that decides its impedance.
    pub common_depth: S,
    /// Its acceleration when no joint accelerates, where MuJoCo counts that.
    pub drift: S,
}

impl Model {
    pub(super) fn row<S: Indexing>(&self, source: RowSource<S>, qvel: &[S]) -> Row<S> {
        let columns: Vec<_> = source.moment.into_iter().map(|(link, effect)| (link, vec![effect])).collect();
        let spring = source.softness.at_depth(source.common_depth, &self.options);
        Row {
            weight: spring.weight(source.inverse_weight.into()),
            reference: spring.reference(source.depth, along_axes(&columns, qvel)[0]) - source.drift,
            columns,
        }
    }
}

impl<'a, S: Scalar> RowSource<'a, S> {
    pub fn new(moment: Vec<(usize, S)>, softness: &'a Softness, inverse_weight: f64, depth: S) -> Self {
        Self { moment, softness, inverse_weight, depth, common_depth: depth, drift: 0.0.into() }
    }
}

impl<S: Scalar> Row<S> {
    /// Its rate, given those of all joints.
    pub fn along(&self, rates: &[S]) -> S {
        along_axes(&self.columns, rates)[0]
    }

    /// The force with which it would hold at these accelerations.
    pub fn holding(&self, qacc: &[S]) -> S {
        self.weight * (self.reference - self.along(qacc))
    }

    /// The solver's cost of it at these accelerations, where it exerts this force.
    pub fn cost(&self, qacc: &[S], force: S) -> S {
        force * (self.reference - self.along(qacc) - force / (self.weight.max(1e-30) * 2.0))
    }

    /// Adds a share of it to a system whose unknowns are changes from `base`.
    pub fn add_to(&self, system: &mut System<S>, share: S, base: &[S]) {
        let stiffness = &|vector: &[S]| vec![share * self.weight * vector[0]];
        Linearised { stiffness, lack: &[self.reference - self.along(base)], columns: &self.columns }.add_to(system);
    }

    /// Adds a force along it to those on the joints.
    pub fn exert(&self, force: S, joints: &mut [S]) {
        self.columns.iter().for_each(|(link, column)| joints[*link] += column[0] * force);
    }
}

/// A joint or a tendon that may be near an end of its range. Its flag is 1 while it pushes.
pub(crate) struct Limit<S> {
    pub touching: Mask<S>,
    pub row: Row<S>,
}

/// A row that holds a joint or a tendon still from both sides, up to a greatest force. Its slip is 0 while it sticks,
/// and else the sign of its force.
pub(crate) struct DryFriction<S> {
    greatest: S,
    pub row: Row<S>,
}

impl<S: Scalar> Limit<S> {
    pub fn flag(&self, qacc: &[S]) -> S {
        self.row.along(qacc).below(self.row.reference).0
    }

    pub fn force(&self, qacc: &[S]) -> S {
        self.row.holding(qacc).max(0.0)
    }

    pub fn prediction(&self, flag: S, qacc: &[S], step: &[S]) -> Prediction<S> {
        let rate = self.row.along(step);
        let fall = flag * self.row.weight * rate.square();
        Prediction::new(flag * self.row.holding(qacc) * rate - fall, fall)
    }

    /// What it does at a share of a step.
    pub fn response(&self, qacc: &[S], step: &[S], share: S) -> Response<S> {
        let rate = self.row.along(step);
        let holding = self.row.holding(qacc) - self.row.weight * rate * share;
        Response { power: holding.max(0.0) * rate, curvature: holding.above(0.0).0 * (self.row.weight * rate.square()) }
    }
}

impl<S: Scalar> DryFriction<S> {
    fn bounded(&self, force: S) -> S {
        force.max(-self.greatest).min(self.greatest)
    }

    pub fn add_to(&self, system: &mut System<S>, slip: S, base: &[S]) {
        self.row.add_to(system, -slip.square() + 1.0, base);
        self.row.exert(slip * self.greatest, &mut system.force);
    }

    /// Its slip at these accelerations. Where it `must_stick`, a slip does not reverse without sticking first, since
    /// full steps would go back and forth for ever.
    pub fn revised(&self, slip: S, qacc: &[S], must_stick: Mask<S>) -> S {
        let holding = self.row.holding(qacc);
        let wanted = holding.above(self.greatest).0 - holding.below(-self.greatest).0;
        (wanted * slip * must_stick.0).below(0.0).select(0.0, wanted)
    }

    pub fn force(&self, qacc: &[S]) -> S {
        self.bounded(self.row.holding(qacc))
    }

    pub fn prediction(&self, slip: S, qacc: &[S], step: &[S]) -> Prediction<S> {
        let rate = self.row.along(step);
        let sticks = -slip.square() + 1.0;
        let fall = sticks * self.row.weight * rate.square();
        Prediction::new((sticks * self.row.holding(qacc) + slip * self.greatest) * rate - fall, fall)
    }

    /// What it does at a share of a step.
    pub fn response(&self, qacc: &[S], step: &[S], share: S) -> Response<S> {
        let rate = self.row.along(step);
        let holding = self.row.holding(qacc) - self.row.weight * rate * share;
        let curvature = holding.abs().below(self.greatest).0 * (self.row.weight * rate.square());
        Response { power: self.bounded(holding) * rate, curvature }
    }
}

/// How far a coordinate is inside the nearer end of its range, and its moment away from that end.
fn room_within<S: Scalar>(position: S, [low, high]: [f64; 2], moment: Vec<(usize, S)>) -> (S, Vec<(usize, S)>) {
    let side = position.below(low.midpoint(high)).select(1.0, -1.0);
    ((position - low).min(-position + high), moment.into_iter().map(|(link, effect)| (link, effect * side)).collect())
}

impl Model {
    pub(crate) fn limits<S: Indexing>(&self, state: &State<S>) -> Vec<Limit<S>> {
        let mut sources = Vec::new();
        for (index, link) in self.links.iter().enumerate() {
            let Some(range) = link.joint.range else { continue };
            let (room, moment) = match link.kind {
                LinkKind::Ball(0) => {
                    let (axis, angle) = axis_and_angle(link.quaternion(&state.qpos));
                    (-angle + range[1], (0..3).map(|part| (index + part, -axis[part])).collect())
                }
                LinkKind::Ball(_) => continue,
                LinkKind::Slide | LinkKind::Hinge => {
                    room_within(state.qpos[link.coordinate], range, vec![(index, 1.0.into())])
                }
            };
            sources.push(RowSource::new(
                moment,
                &link.joint.limit_softness,
                link.inverse_weight,
                -room + link.joint.margin,
            ));
        }
        for (tendon, path) in self.description.tendons.iter().zip(&self.tendons) {
            let Some(range) = tendon.range else { continue };
            let (room, moment) = room_within(path.length(self, &state.qpos), range, path.moment());
            sources.push(RowSource::new(moment, &tendon.limit_softness, path.inverse_weight, -room + tendon.margin));
        }
        let limit = |source: RowSource<S>| {
            let touching = source.depth.above(0.0);
            let row = self.row(source, &state.qvel);
            Limit { touching, row: Row { weight: touching.0 * row.weight, ..row } }
        };
        sources.into_iter().map(limit).collect()
    }

    pub(crate) fn dry_friction<S: Indexing>(&self, state: &State<S>, variation: &Variation<S>) -> Vec<DryFriction<S>> {
        let friction = |greatest: f64, factor: S, moment, softness, inverse_weight| {
            let source = RowSource::new(moment, softness, inverse_weight, S::from(0.0));
            (greatest > 0.0).then(|| DryFriction { greatest: factor * greatest, row: self.row(source, &state.qvel) })
        };
        let of_joints = self.links.iter().enumerate().filter_map(|(index, link)| {
            friction(
                link.joint.friction_loss,
                variation.friction_loss.as_ref().map_or(1.0.into(), |factors| factors[index]),
                vec![(index, 1.0.into())],
                &link.joint.friction_softness,
                link.inverse_weight,
            )
        });
        let of_tendons = self.description.tendons.iter().zip(&self.tendons).filter_map(|(tendon, path)| {
            friction(tendon.friction_loss, 1.0.into(), path.moment(), &tendon.friction_softness, path.inverse_weight)
        });
        of_joints.chain(of_tendons).collect()
    }
}
