//! Finds the accelerations at which the constraints' forces agree with their rows.
//!
//! With the set of pushing rows fixed, the problem is linear. Each round solves it and takes the rows that would then
//! push as the next set: a full Newton step. A set that repeats is the exact solution.

use fdual_scalar::{Mask, Scalar, repeat_while, state, when};

use crate::algebra::{Mat3, Vec3};
use crate::collision::proximities;
use crate::constraint::{Contact, ContactRows, Limit};
use crate::dynamics::{Load, System};
use crate::kinematics::Frames;
use crate::model::Model;
use crate::spatial::{Inertia, Wrench};

/// Full steps can cycle. After so many rounds only the first wrong row changes, which cannot (Murty 1974).
const FULL_ROUNDS: usize = 8;
const MAX_ROUNDS: usize = 64;

/// Which rows push, as ones and zeros. Each solve starts from the last one's set.
#[derive(Clone, Debug)]
pub(crate) struct ActiveSet<S> {
    limits: Vec<S>,
    contacts: Vec<Edges<S>>,
}

/// For each friction axis, its plus and its minus edge. A frictionless contact uses the first entry alone.
type Edges<S> = [[S; 2]; 2];

state!(ActiveSet { limits, contacts });

impl Model {
    /// The first guess: whatever touches, sticks.
    pub(crate) fn all_active<S: Scalar>(&self) -> ActiveSet<S> {
        let frames = self.kinematics(&self.rest_state::<f64>());
        let limits = self.links.iter().filter(|link| link.joint.range.is_some()).count();
        let contacts = self.pairs.iter().map(|pair| proximities(pair, &frames).len()).sum();
        ActiveSet { limits: vec![S::from(1.0); limits], contacts: vec![[[S::from(1.0); 2]; 2]; contacts] }
    }
}

/// Everything that the accelerations depend on, at one state.
pub(crate) struct Problem<'a, S> {
    pub model: &'a Model,
    pub frames: &'a Frames<S>,
    pub loads: &'a [Load<S>],
    pub limits: Vec<Limit<S>>,
    pub contacts: Vec<Contact<'a, S>>,
}

impl<S: Scalar> Problem<'_, S> {
    /// Returns the joint accelerations, and leaves their active set in `active`.
    pub fn solve(&self, active: &mut ActiveSet<S>) -> Vec<S> {
        let mut solution = (vec![S::from(0.0); self.loads.len()], active.clone());
        repeat_while(MAX_ROUNDS, &mut solution, |round: S, (qacc, active)| {
            let System { matrix, force } = self.linear_system(active);
            *qacc = matrix.factor().solve(force);
            self.revise(active, qacc, !round.below(FULL_ROUNDS as f64))
        });
        *active = solution.1;
        solution.0
    }

    /// A pushing row adds inertia along itself. Against the world that is one more mass on a link, which keeps the
    /// matrix as sparse as the tree; between two links it couples the joints on the path from one to the other.
    fn linear_system(&self, active: &ActiveSet<S>) -> System<S> {
        let mut loads = self.loads.to_vec();
        for (limit, &pushing) in self.limits.iter().zip(&active.limits) {
            let (load, weight) = (&mut loads[limit.link], limit.weight * pushing);
            load.joint_inertia += weight;
            load.joint_force += weight * (limit.reference * limit.side);
        }
        let mut couplings = Vec::new();
        for (contact, edges) in self.contacts.iter().zip(&active.contacts) {
            let Some(rows) = &contact.rows else { continue };
            let [None, Some(link)] = contact.pair.links() else {
                couplings.push((contact, rows, edges));
                continue;
            };
            when(contact.touching, &mut loads[link], |load| {
                let (mass, to_world) = (contact.mass(rows, edges), rows.axes.transpose());
                load.inertia = load.inertia + Inertia::point(to_world.congruence(mass)).shifted(rows.arm);
                load.wrench = load.wrench + Wrench::pure(to_world * (mass * rows.reference)).shifted(rows.arm);
            });
        }
        let mut system = self.model.assemble(self.frames, loads);
        for (contact, rows, edges) in couplings {
            when(contact.touching, &mut system, |system| self.couple(system, contact, rows, edges));
        }
        system
    }

    fn couple(&self, system: &mut System<S>, contact: &Contact<S>, rows: &ContactRows<S>, edges: &Edges<S>) {
        let (links, mass) = (contact.pair.links(), contact.mass(rows, edges));
        let point = self.frames.of(links[1]).origin + rows.arm;
        let jacobian = self.model.point_jacobian(self.frames, links, point);
        let jacobian: Vec<Vec3<S>> = jacobian.into_iter().map(|column| rows.axes * column).collect();
        for (index, row) in system.matrix.0.iter_mut().enumerate() {
            let weighted = mass * jacobian[index];
            row.iter_mut().zip(&jacobian).for_each(|(entry, &column)| *entry += weighted.dot(column));
            system.force[index] += weighted.dot(rows.reference);
        }
    }

    /// Makes `active` the rows that push at `qacc`, and returns whether that changed it.
    fn revise(&self, active: &mut ActiveSet<S>, qacc: &[S], one_change_only: Mask<S>) -> Mask<S> {
        let revise_row = |pushing: &mut S, changes: &mut S, touching: Mask<S>, excess: S| {
            let may_change = (*changes * one_change_only.0).below(touching.0);
            let revised = may_change.select(excess.below(0.0).0, *pushing);
            *changes += (revised - *pushing).square();
            *pushing = revised;
        };
        let mut changes = S::from(0.0);
        for (limit, pushing) in self.limits.iter().zip(&mut active.limits) {
            revise_row(pushing, &mut changes, limit.touching, limit.side * qacc[limit.link] - limit.reference);
        }
        let motions = self.model.link_motions(self.frames, qacc);
        for (contact, edges) in self.contacts.iter().zip(&mut active.contacts) {
            let Some(rows) = &contact.rows else { continue };
            let mut revised = (*edges, changes);
            when(contact.touching, &mut revised, |(edges, changes)| {
                let excess =
                    rows.axes * contact.pair.relative(self.frames, rows.arm, |link| motions[link]) - rows.reference;
                for (axis, [plus, minus]) in edges.iter_mut().enumerate().take(contact.friction_axes()) {
                    revise_row(plus, changes, contact.touching, excess[0] + excess[axis + 1]);
                    if contact.pair.friction.is_some() && !rows.edges_coincide(axis) {
                        revise_row(minus, changes, contact.touching, excess[0] - excess[axis + 1]);
                    }
                }
            });
            (*edges, changes) = revised;
        }
        changes.above(0.0)
    }
}

impl<S: Scalar> ContactRows<S> {
    /// Whether the robot cannot move along a friction axis, as a planar one cannot sideways. The two edges then act
    /// as one row that counts twice.
    fn edges_coincide(&self, axis: usize) -> bool {
        self.reference[axis + 1].always_zero()
    }
}

impl<S: Scalar> Contact<'_, S> {
    /// A frictionless contact's row is the plus edge of one axis of no length.
    fn friction_axes(&self) -> usize {
        if self.pair.friction.is_some() { 2 } else { 1 }
    }

    /// The sum of `weight · edge · edgeᵀ` over the pushing edges, in the contact's axes.
    fn mass(&self, rows: &ContactRows<S>, edges: &Edges<S>) -> Mat3<S> {
        let zero = S::from(0.0);
        let [first, second] = [0, 1].map(|axis| match (self.pair.friction, edges[axis]) {
            (None, [plus, _]) => (if axis == 0 { plus } else { zero }, zero),
            (_, [plus, _]) if rows.edges_coincide(axis) => (plus * 2.0, zero),
            (_, [plus, minus]) => (plus + minus, plus - minus),
        });
        let along = |both: S| if self.pair.friction.is_some() { both } else { zero };
        let upper = [[first.0 + second.0, first.1, second.1], [zero, along(first.0), zero], [zero, zero, second.0]];
        Mat3::symmetric(|row, column| upper[row][column] * rows.weight)
    }
}
