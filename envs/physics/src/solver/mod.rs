//! Finds the accelerations at which the constraints' forces agree with their rows, by Newton's method.
//!
//! With every constraint's stiffness fixed, the problem is linear. Each round solves it and takes the stiffnesses that
//! hold at its solution. With pyramidal cones a stiffness is a set of pushing rows, and a set that repeats is the exact
//! solution.
//!
//! Full steps can cycle. A robot with few contacts then changes one flag at a time, which cannot (Murty 1974). Any
//! other goes only as far along each step as lowers the convex cost that the solution minimises.

mod early;

use fdual_scalar::{Indexing, Mask, Scalar, repeat_while, state, sum, when};

use crate::collision::FoundContacts;
use crate::constraint::{
    DryFriction, EqualityRow, Fit, FloorContact, History, Limit, ListedContacts, Response, Round, Touch,
};
use crate::description::Cone;
use crate::dynamics::{LinkDynamics, System};
use crate::forces::Drive;
use crate::kinematics::Frames;
use crate::line_search::{Line, best_share};
use crate::model::{Model, State};
use crate::spatial::Wrench;

const MAX_ROUNDS: usize = 64;
/// See [`Line::flat_enough`].
const FLAT_ENOUGH: f64 = 0.2;

/// Which rows push. Each solve starts from the last one's solution.
#[derive(Clone, Debug)]
pub(crate) struct Solution<S> {
    pub qacc: Vec<S>,
    /// How many contacts each of the [`Histories`] has.
    remembered: [S; 2],
    limits: Vec<S>,
    slips: Vec<S>,
    floor: Vec<Vec<S>>,
}

/// What one solve leaves of the grounded contacts for the next, and of the mutual ones.
pub(crate) type Histories<S> = [History<S>; 2];

/// What the constraints exert.
#[derive(Clone, Debug)]
pub(crate) struct Reactions<S> {
    /// Contacts, `connect`s and `weld`s on each body, about the origin of its link.
    pub bodies: Vec<Wrench<S>>,
    /// The other constraints on each joint.
    pub joints: Vec<S>,
}

/// What one round leaves for the next.
#[derive(Clone)]
struct Progress<S> {
    solution: Solution<S>,
    /// How much of its step the last round took.
    share: S,
    is_running: Mask<S>,
}

state!(Solution { qacc, remembered, limits, slips, floor });
state!(Reactions { bodies, joints });
state!(Progress { solution, share, is_running });

impl Model {
    /// The first guess: whatever touches, sticks.
    pub(crate) fn first_guess<S: Scalar>(&self) -> Solution<S> {
        let rest = self.rest_state::<f64>();
        let one = S::from(1.0);
        let floor = self.floor_contacts(&self.kinematics(&rest), 1.0);
        Solution {
            qacc: vec![S::from(0.0); self.links.len()],
            remembered: [S::from(0.0); 2],
            limits: vec![one; self.limits(&rest).len()],
            slips: vec![S::from(0.0); self.dry_friction(&rest, &self.no_variation()).len()],
            floor: floor.iter().map(|contact| vec![one; contact.rows]).collect(),
        }
    }

    pub(crate) fn histories<S: Indexing>(&self) -> Histories<S> {
        [self.listed().grounded.history(), self.listed().mutual.history()]
    }

    pub(crate) fn no_reactions<S: Scalar>(&self) -> Reactions<S> {
        Reactions { bodies: vec![Wrench::zero(); self.bodies.len()], joints: vec![S::from(0.0); self.links.len()] }
    }

    /// How many rounds take their steps whole and unchecked.
    fn full_rounds(&self) -> f64 {
        match self.options.cone {
            Cone::Elliptic if self.searches_lines => 1.0,
            _ if self.searches_lines => 4.0,
            _ => 8.0,
        }
    }
}

/// Everything that the accelerations depend on, at one state.
pub(crate) struct Problem<'a, S: Indexing> {
    model: &'a Model,
    frames: &'a Frames<S>,
    pub dynamics: Vec<LinkDynamics<S>>,
    joint_forces: Vec<S>,
    armatures: Vec<S>,
    equalities: Vec<EqualityRow<S>>,
    limits: Vec<Limit<S>>,
    dry_friction: Vec<DryFriction<S>>,
    floor: Vec<FloorContact<S>>,
    grounded: ListedContacts<'a, S>,
    mutual: ListedContacts<'a, S>,
    /// Whether there were more contacts than slots.
    pub has_overflowed: Mask<S>,
}

impl<'a, S: Indexing> Problem<'a, S> {
    pub fn new(model: &'a Model, frames: &'a Frames<S>, state: &'a State<S>, drive: &Drive<S>) -> Self {
        let friction = drive.variation.friction;
        let listed = model.listed();
        let FoundContacts { grounded, mutual, has_overflowed } = listed.search.contacts(&model.colliders, frames);
        let passive = model.passive_forces(frames, state, drive.variation);
        let driven = model.actuation(frames, state, drive);
        let applied = |link: usize| drive.qfrc_applied.get(link).copied().unwrap_or(S::from(0.0));
        Self {
            model,
            frames,
            grounded: ListedContacts::new(model, &listed.grounded, frames, grounded, friction),
            mutual: ListedContacts::new(model, &listed.mutual, frames, mutual, friction),
            has_overflowed,
            dynamics: model.smooth_dynamics(frames, drive),
            joint_forces: (0..model.links.len()).map(|link| passive[link] + driven[link] + applied(link)).collect(),
            armatures: (0..model.links.len()).map(|link| model.armature(link, drive.variation)).collect(),
            equalities: model.equalities(frames, state),
            limits: model.limits(state),
            dry_friction: model.dry_friction(state, drive.variation),
            floor: model.floor_contacts(frames, friction),
        }
    }

    fn listed(&self) -> [&ListedContacts<'a, S>; 2] {
        [&self.grounded, &self.mutual]
    }

    pub fn solve(&self, solution: &mut Solution<S>, histories: &Histories<S>) {
        if let Some(iterations) = self.model.options.solver_iterations {
            return self.solve_early(solution, histories, iterations);
        }
        let searches_lines = self.model.searches_lines;
        let full_rounds = self.model.full_rounds();
        for ((listed, history), count) in self.listed().into_iter().zip(histories).zip(solution.remembered) {
            listed.start_at(&solution.qacc, history, count);
        }
        let mut progress = Progress { solution: solution.clone(), share: S::from(1.0), is_running: true.into() };
        repeat_while(MAX_ROUNDS, &mut progress, |round: S, Progress { solution, share, is_running }| {
            let position = Round { is_first: round.below(0.5), share: *share, is_relative: searches_lines };
            let System { matrix, force } = self.linear_system(solution, position);
            let solved = matrix.factor().solve(force);
            // A lane that has finished waits where it is, so that its result does not depend on the others.
            let change =
                |(&solved, &old): (&S, &S)| is_running.select(if searches_lines { solved } else { solved - old }, 0.0);
            let step: Vec<S> = solved.iter().zip(&solution.qacc).map(change).collect();
            let mut fit = Fit::perfect();
            self.listed().iter().for_each(|listed| listed.aim(&step, &mut fit));

            let qacc = if searches_lines {
                *share = S::from(1.0);
                let is_checked = *is_running & !round.below(full_rounds);
                when(is_checked, share, |share| *share = self.search(solution, &step, &fit, is_checked, FLAT_ENOUGH));
                solution.qacc.iter().zip(&step).map(|(&old, &change)| old + change * *share).collect()
            } else if self.model.has_listed_pairs() {
                is_running.choose(&solved, &solution.qacc)
            } else {
                solved
            };
            let has_changed = self.revise(solution, qacc, round, full_rounds);
            let is_partial = Mask::from(searches_lines) & (*share - 1.0).abs().above(0.0);
            *is_running = has_changed | is_partial | !fit.is_close();
            *is_running
        });
        let remembered = [0, 1].map(|class| self.listed()[class].remember(progress.share, &histories[class]));
        *solution = Solution { remembered, ..progress.solution };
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

    /// Where lines are searched, the unknowns are changes from the solution so far, which keeps stiff cones accurate.
    fn linear_system(&self, solution: &Solution<S>, round: Round<S>) -> System<S> {
        let base = if round.is_relative { solution.qacc.clone() } else { vec![S::from(0.0); solution.qacc.len()] };
        let mut dynamics = self.dynamics.clone();
        for (of_link, motion) in dynamics.iter_mut().zip(self.model.link_motions(self.frames, &base)) {
            of_link.wrench = of_link.wrench.plus_scaled(of_link.inertia.times(motion), S::from(-1.0));
        }
        for (contact, flags) in self.floor.iter().zip(&solution.floor) {
            when(contact.touching, &mut dynamics[contact.link], |of_link| contact.add_to(of_link, flags));
        }
        self.grounded.add_to_links(&mut dynamics, round);

        let mut system = self.unconstrained(dynamics);
        (0..base.len()).for_each(|link| system.force[link] -= self.armatures[link] * base[link]);
        self.equalities.iter().for_each(|equality| equality.row.add_to(&mut system, S::from(1.0), &base));
        self.limits.iter().zip(&solution.limits).for_each(|(limit, &flag)| limit.row.add_to(&mut system, flag, &base));
        self.dry_friction
            .iter()
            .zip(&solution.slips)
            .for_each(|(friction, &slip)| friction.add_to(&mut system, slip, &base));
        self.mutual.add_to_joints(&mut system, round);
        system
    }

    /// The square of a change of the accelerations, under the mass matrix.
    fn inertia_of(&self, step: &[S]) -> S {
        let motions = self.model.link_motions(self.frames, step);
        let of_links =
            self.dynamics.iter().zip(motions).map(|(of_link, motion)| motion.power(of_link.inertia.times(motion)));
        sum(of_links.chain(self.armatures.iter().zip(step).map(|(&armature, &rate)| armature * rate.square())))
    }

    /// The share of a step at which the cost is least.
    fn search(&self, solution: &Solution<S>, step: &[S], fit: &Fit<S>, is_needed: Mask<S>, flat_enough: f64) -> S {
        let qacc = &solution.qacc;
        let of_equalities =
            self.equalities.iter().map(|equality| equality.row.weight * equality.row.along(step).square());

        let of_limits =
            self.limits.iter().zip(&solution.limits).map(|(limit, &flag)| limit.prediction(flag, qacc, step));
        let of_friction =
            self.dry_friction.iter().zip(&solution.slips).map(|(own, &slip)| own.prediction(slip, qacc, step));
        let line = Line {
            inertia: sum([self.inertia_of(step)].into_iter().chain(of_equalities)),
            flat_enough,
            prediction: of_limits.chain(of_friction).fold(fit.prediction, |total, own| total + own),
        };
        best_share(&line, is_needed, |share| {
            let of_limits = self.limits.iter().map(|limit| limit.response(qacc, step, share));
            let of_friction = self.dry_friction.iter().map(|friction| friction.response(qacc, step, share));
            let mut response = of_limits.chain(of_friction).fold(Response::zero(), |total, own| total + own);
            self.listed().iter().for_each(|listed| listed.add_response(share, &mut response));
            response
        })
    }

    /// Takes the rows that push at `qacc` as the next set, and returns whether it differs.
    fn revise(&self, solution: &mut Solution<S>, qacc: Vec<S>, round: S, full_rounds: f64) -> Mask<S> {
        let searches_lines = Mask::from(self.model.searches_lines);
        let one_change_only = !searches_lines & !round.below(full_rounds);
        let next_is_full = !searches_lines | (round + 1.0).below(full_rounds);
        let revise_flag = |flag: &mut S, changes: &mut S, touching: Mask<S>, wanted: S| {
            let revised = (*changes * one_change_only.0).below(touching.0).select(wanted, *flag);
            *changes += (revised - *flag).square();
            *flag = revised;
        };
        let mut changes = S::from(0.0);
        for (limit, flag) in self.limits.iter().zip(&mut solution.limits) {
            revise_flag(flag, &mut changes, limit.touching, limit.flag(&qacc));
        }
        let must_stick = if self.model.searches_lines { next_is_full } else { true.into() };
        for (friction, slip) in self.dry_friction.iter().zip(&mut solution.slips) {
            revise_flag(slip, &mut changes, Mask::from(true), friction.revised(*slip, &qacc, must_stick));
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
        self.listed().iter().for_each(|listed| listed.for_each_touch(qacc, state, &mut body));
    }

    pub fn reactions(&self, qacc: &[S]) -> Reactions<S> {
        let model = self.model;
        let mut reactions = model.no_reactions();
        self.equalities.iter().for_each(|equality| equality.add_reaction(qacc, &mut reactions));
        self.limits.iter().for_each(|limit| limit.row.exert(limit.force(qacc), &mut reactions.joints));
        self.dry_friction.iter().for_each(|friction| friction.row.exert(friction.force(qacc), &mut reactions.joints));
        let motions = model.link_motions(self.frames, qacc);
        for contact in &self.floor {
            when(contact.touching, &mut reactions.bodies, |wrenches| {
                let wrench = contact.wrench(motions[contact.link]);
                let [plane, geom] = contact.bodies;
                wrenches[geom] = wrenches[geom] + wrench;
                wrenches[plane] =
                    wrenches[plane].plus_scaled(wrench.shifted(self.frames.links[contact.link].origin), S::from(-1.0));
            });
        }
        for listed in self.listed() {
            listed.for_each_touch(qacc, &mut reactions.bodies, |touch, wrenches| {
                let mut signs = vec![S::from(0.0); model.bodies.len()];
                for (side, sign) in touch.sides.iter().zip([-1.0, 1.0]) {
                    side.iter().for_each(|&(collider, chosen)| signs[model.colliders[collider].body] += chosen * sign);
                }
                for ((total, body), sign) in wrenches.iter_mut().zip(&model.bodies).zip(signs) {
                    let arm = touch.near.point - self.frames.of_mount(body.mount()).origin;
                    *total = total.plus_scaled(touch.wrench.shifted(arm), sign);
                }
            });
        }
        reactions
    }
}
