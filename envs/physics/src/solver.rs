//! Finds the accelerations at which the constraints' forces agree with their rows.
//!
//! With the set of pushing rows fixed, the problem is linear. Each round solves it and takes the rows that would then
//! push as the next set: a full Newton step. A set that repeats is the exact solution.

use fdual_scalar::{Mask, Scalar, repeat_while, state, when};

use crate::constraint::{DryFriction, FloorContact, Limit, Touch, Touching};
use crate::dynamics::{LinkDynamics, System};
use crate::forces::Drive;
use crate::kinematics::Frames;
use crate::model::{Model, State};
use crate::spatial::Wrench;

/// Full steps can cycle. After so many rounds only the first wrong flag changes, which cannot (Murty 1974).
const FULL_ROUNDS: usize = 8;
const MAX_ROUNDS: usize = 64;

/// Which rows push. Each solve starts from the last one's solution.
#[derive(Clone, Debug)]
pub(crate) struct Solution<S> {
    /// Contacts of groups have no flags: their rows push if they would at these accelerations.
    pub qacc: Vec<S>,
    limits: Vec<S>,
    slips: Vec<S>,
    floor: Vec<Vec<S>>,
}

/// What the constraints exert.
#[derive(Clone, Debug)]
pub(crate) struct Reactions<S> {
    /// Contacts on each body, about the origin of its link.
    pub bodies: Vec<Wrench<S>>,
    /// Limits and dry friction on each joint.
    pub joints: Vec<S>,
}

state!(Solution { qacc, limits, slips, floor });
state!(Reactions { bodies, joints });

impl Model {
    /// The first guess: whatever touches, sticks.
    pub(crate) fn first_guess<S: Scalar>(&self) -> Solution<S> {
        let rest = self.rest_state::<f64>();
        let one = S::from(1.0);
        Solution {
            qacc: vec![S::from(0.0); self.links.len()],
            limits: vec![one; self.limits(&rest).len()],
            slips: vec![S::from(0.0); self.dry_friction(&rest).len()],
            floor: self
                .floor_contacts(&self.kinematics(&rest), 1.0)
                .iter()
                .map(|contact| vec![one; contact.rows])
                .collect(),
        }
    }

    pub(crate) fn no_reactions<S: Scalar>(&self) -> Reactions<S> {
        Reactions { bodies: vec![Wrench::zero(); self.bodies.len()], joints: vec![S::from(0.0); self.links.len()] }
    }
}

/// Everything that the accelerations depend on, at one state.
pub(crate) struct Problem<'a, S> {
    model: &'a Model,
    frames: &'a Frames<S>,
    pub dynamics: Vec<LinkDynamics<S>>,
    joint_forces: Vec<S>,
    armatures: Vec<S>,
    limits: Vec<Limit<S>>,
    dry_friction: Vec<DryFriction<S>>,
    floor: Vec<FloorContact<S>>,
    groups: Vec<Touching<'a, S>>,
}

impl<'a, S: Scalar> Problem<'a, S> {
    pub fn new(model: &'a Model, frames: &'a Frames<S>, state: &'a State<S>, drive: &Drive<S>) -> Self {
        let friction = drive.variation.friction;
        let actuation = model.actuation(state, drive);
        let applied = drive.qfrc_applied.iter().copied().chain(std::iter::repeat(S::from(0.0)));
        Self {
            model,
            frames,
            dynamics: model.smooth_dynamics(frames, drive),
            joint_forces: model
                .springs_and_dampers(state, drive.variation)
                .into_iter()
                .zip(actuation)
                .zip(applied)
                .map(|((passive, driven), applied)| passive + driven + applied)
                .collect(),
            armatures: (0..model.links.len()).map(|link| model.armature(link, drive.variation)).collect(),
            limits: model.limits(state),
            dry_friction: model.dry_friction(state),
            floor: model.floor_contacts(frames, friction),
            groups: model
                .groups
                .iter()
                .map(|group| Touching::new(model, group, frames, &state.qvel, friction))
                .collect(),
        }
    }

    pub fn solve(&self, solution: &mut Solution<S>) {
        repeat_while(MAX_ROUNDS, solution, |round: S, solution| {
            let System { matrix, force } = self.linear_system(solution);
            self.revise(solution, matrix.factor().solve(force), !round.below(FULL_ROUNDS as f64))
        });
    }

    /// The equations of motion of these links, with no constraints but those that were added to them.
    pub fn unconstrained(&self, dynamics: Vec<LinkDynamics<S>>) -> System<S> {
        let mut system = self.model.assemble(self.frames, dynamics);
        for (index, &armature) in self.armatures.iter().enumerate() {
            system.matrix.0[index][index] += armature;
            system.force[index] += self.joint_forces[index];
        }
        system
    }

    fn linear_system(&self, solution: &Solution<S>) -> System<S> {
        let mut dynamics = self.dynamics.clone();
        for (contact, flags) in self.floor.iter().zip(&solution.floor) {
            when(contact.touching, &mut dynamics[contact.link], |of_link| contact.add_to(of_link, flags));
        }
        let mut system = self.unconstrained(dynamics);
        self.limits
            .iter()
            .zip(&solution.limits)
            .for_each(|(limit, &flag)| limit.pyramid.add_to(&mut system, &[flag], &limit.columns));
        self.dry_friction.iter().zip(&solution.slips).for_each(|(friction, &slip)| friction.add_to(&mut system, slip));
        for group in &self.groups {
            group.for_each(&mut system, |contact, system| {
                contact.pyramid.add_to(
                    system,
                    &contact.pyramid.flags(&contact.acceleration(&solution.qacc)),
                    &contact.columns,
                );
            });
        }
        system
    }

    /// Takes the rows that push at `qacc` as the next set, and returns whether it differs.
    fn revise(&self, solution: &mut Solution<S>, qacc: Vec<S>, one_change_only: Mask<S>) -> Mask<S> {
        let revise_flag = |flag: &mut S, changes: &mut S, touching: Mask<S>, wanted: S| {
            let revised = (*changes * one_change_only.0).below(touching.0).select(wanted, *flag);
            *changes += (revised - *flag).square();
            *flag = revised;
        };
        let mut changes = S::from(0.0);
        for group in &self.groups {
            group.for_each(&mut changes, |contact, changes| {
                let [before, after] =
                    [&solution.qacc, &qacc].map(|qacc| contact.pyramid.flags(&contact.acceleration(qacc)));
                before
                    .into_iter()
                    .zip(after)
                    .for_each(|(before, after)| *changes += (after - before).square() * contact.present.0);
            });
        }
        for (limit, flag) in self.limits.iter().zip(&mut solution.limits) {
            revise_flag(flag, &mut changes, limit.touching, limit.pyramid.flags(&limit.acceleration(&qacc))[0]);
        }
        for (friction, slip) in self.dry_friction.iter().zip(&mut solution.slips) {
            revise_flag(slip, &mut changes, Mask::from(true), friction.revised(*slip, &qacc));
        }
        let motions = self.model.link_motions(self.frames, &qacc);
        for (contact, flags) in self.floor.iter().zip(&mut solution.floor) {
            let mut revised = (flags.clone(), changes);
            when(contact.touching, &mut revised, |(flags, changes)| {
                for (flag, pushing) in contact.pushing(motions[contact.link]) {
                    revise_flag(&mut flags[flag], changes, contact.touching, pushing.0);
                }
            });
            (*flags, changes) = revised;
        }
        solution.qacc = qacc;
        changes.above(0.0)
    }

    /// Lets `body` change `state` once for each contact, given the accelerations that were solved for.
    pub fn for_each_touch<T: fdual_scalar::State<S>>(
        &self,
        qacc: &[S],
        state: &mut T,
        mut body: impl FnMut(&Touch<S>, &mut T),
    ) {
        let motions = self.model.link_motions(self.frames, qacc);
        for contact in &self.floor {
            let origin = self.frames.links[contact.link].origin;
            when(contact.touching, state, |state| body(&contact.touch(origin, motions[contact.link]), state));
        }
        for group in &self.groups {
            group.for_each(state, |contact, state| body(&contact.touch(qacc), state));
        }
    }

    pub fn reactions(&self, qacc: &[S]) -> Reactions<S> {
        let mut reactions = self.model.no_reactions();
        let bodies = &self.model.bodies;
        for limit in &self.limits {
            let force = limit.pyramid.force(&limit.acceleration(qacc))[0];
            limit.columns.iter().for_each(|(joint, column)| reactions.joints[*joint] += column[0] * force);
        }
        self.dry_friction.iter().for_each(|friction| reactions.joints[friction.link] += friction.force(qacc));
        let motions = self.model.link_motions(self.frames, qacc);
        for contact in &self.floor {
            when(contact.touching, &mut reactions.bodies, |wrenches| {
                let wrench = contact.wrench(motions[contact.link]);
                let [plane, geom] = contact.bodies;
                wrenches[geom] = wrenches[geom] + wrench;
                wrenches[plane] =
                    wrenches[plane].plus_scaled(wrench.shifted(self.frames.links[contact.link].origin), S::from(-1.0));
            });
        }
        for group in &self.groups {
            group.for_each(&mut reactions.bodies, |contact, wrenches| {
                let wrench = contact.pyramid.wrench(&contact.axes, &contact.acceleration(qacc));
                for ((total, body), &sign) in wrenches.iter_mut().zip(bodies).zip(&contact.body_signs) {
                    *total =
                        total.plus_scaled(wrench.shifted(contact.near.point - self.frames.of(body.link).origin), sign);
                }
            });
        }
        reactions
    }
}
