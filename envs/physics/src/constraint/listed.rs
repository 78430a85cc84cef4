//! Contacts in slots. All lanes go through their slots together, and one that has run out has a contact with no weight.
//!
//! A *grounded* contact has one geom that stands still. It acts on one link, as one more mass on it, which keeps the
//! matrix as sparse as the tree. A *mutual* contact couples the joints between its two links.

use std::collections::{BTreeSet, HashSet};

use fdual_scalar::{Array, Indexing, Mask, Scalar, State, Table, for_each_below, state, when};

use super::cone::{Axes, Circumstances, Coefficients, ContactCone, total};
use super::floor::columns_on_link;
use super::history::History;
use super::{Linearised, Prediction, Response, Touch, difference, dot};
use crate::algebra::Vec3;
use crate::collision::{Found, FoundList, Proximity};
use crate::dynamics::{LinkDynamics, System};
use crate::kinematics::Frames;
use crate::model::{GeomPair, Model};
use crate::records::{Indexed, Record, Rows, Slots, record};
use crate::spatial::{Inertia, Motion, Wrench};

/// What the rows of a pair's contacts need to know of it.
#[derive(Clone, Copy, Debug)]
struct PairConstants<S> {
    colliders: [S; 2],
    /// The place among its class's links of the link that the contact's axes push, and of the one that they push
    /// against.
    links: [S; 2],
    /// 1 if the axes push the second geom, and −1 if they push the first. Those of a grounded contact push the one that
    /// moves.
    sign: S,
    inverse_weight: S,
    coefficients: Coefficients<S>,
}

record!(PairConstants { colliders, links, sign, inverse_weight, coefficients });

/// The grounded pairs of a model, or the mutual ones.
#[derive(Clone, Debug)]
pub(crate) struct ContactClass {
    is_grounded: bool,
    pairs: Rows<PairConstants<f64>>,
    slots: usize,
    /// The greatest `condim` among them.
    axes: usize,
    /// The links that they act on, and the colliders on each of their two sides.
    links: Vec<usize>,
    colliders: [BTreeSet<usize>; 2],
    /// For each mutual pair and each joint, 1 if the joint carries only its second geom, −1 if only its first, and else
    /// 0.
    signs: Table,
    /// The pairs of joints, the later first, that some mutual pair has a sign for both of.
    coupled: HashSet<[usize; 2]>,
}

impl ContactClass {
    pub fn new(model: &Model, pairs: &[GeomPair], is_grounded: bool, slots: usize) -> Self {
        let links_of = |pair: &GeomPair| pair.colliders.map(|collider| model.colliders[collider].link);
        let links: BTreeSet<usize> = pairs.iter().flat_map(links_of).flatten().collect();
        let links: Vec<usize> = links.into_iter().collect();
        let constants = |pair: &GeomPair| {
            let [first, second] = links_of(pair).map(|link| link.and_then(|link| links.binary_search(&link).ok()));
            let weight = |collider: usize| model.bodies[model.colliders[collider].body].inverse_weights.linear;
            PairConstants {
                colliders: pair.colliders.map(|collider| collider as f64),
                links: [second.or(first), first.filter(|_| !is_grounded)].map(|place| place.unwrap_or(0) as f64),
                sign: if second.is_some() { 1.0 } else { -1.0 },
                inverse_weight: pair.colliders.into_iter().map(weight).sum(),
                coefficients: pair.parameters.coefficients(&model.options),
            }
        };
        let signs_of = |pair: &GeomPair| {
            let mut signs = vec![0.0; model.links.len()];
            for (link, sign) in links_of(pair).into_iter().zip([-1.0, 1.0]) {
                model.chain(link).for_each(|joint| signs[joint] += sign);
            }
            signs
        };
        let signs: Vec<Vec<f64>> = pairs.iter().filter(|_| !is_grounded).map(signs_of).collect();
        let moved_joints = |signs: &Vec<f64>| (0..signs.len()).filter(|&joint| signs[joint] != 0.0).collect();
        let paths: HashSet<Vec<usize>> = signs.iter().map(moved_joints).collect();
        Self {
            is_grounded,
            pairs: Rows::new(&pairs.iter().map(constants).collect::<Vec<_>>()),
            slots,
            axes: pairs.iter().map(|pair| pair.parameters.condim).max().unwrap_or(1),
            colliders: [0, 1].map(|side| pairs.iter().map(|pair| pair.colliders[side]).collect()),
            signs: Table::new(&signs),
            coupled: paths
                .iter()
                .flat_map(|path| path.iter().flat_map(|&a| path.iter().map(move |&b| [a, b])))
                .collect(),
            links,
        }
    }

    /// Room for the contacts that one solve leaves for the next.
    pub fn history<S: Indexing>(&self) -> History<S> {
        History::new(self.slots, self.axes)
    }

    /// The colliders that any of its pairs has.
    pub fn colliders(&self) -> impl Iterator<Item = usize> {
        self.colliders.iter().flatten().copied()
    }
}

/// A contact, ready to be solved.
#[derive(Clone)]
struct Contact<S> {
    pair: S,
    /// See [`PairConstants::links`].
    links: [S; 2],
    point: Vec3<S>,
    /// To the point from the origin of each of those links.
    arms: [Vec3<S>; 2],
    axes: Axes<S>,
    cone: ContactCone<S>,
}

state!(Contact { pair, links, point, arms, axes, cone });

/// How far the linear system was from the contacts' own forces at the end of a step. Both are sums of squared forces
/// over weights.
#[derive(Clone, Copy)]
pub(crate) struct Fit<S> {
    pub error: S,
    pub size: S,
    pub prediction: Prediction<S>,
}

state!(Fit { error, size, prediction });

/// The contacts of one class at one state.
pub(crate) struct ListedContacts<'a, S: Indexing> {
    model: &'a Model,
    class: &'a ContactClass,
    frames: &'a Frames<S>,
    found: FoundList<S>,
    contacts: Slots<S, Contact<S>>,
    /// Each contact's excess where the solver is, its change over the solver's latest step, and the excess at which the
    /// linear system has its stiffness.
    progress: Array<S>,
}

/// Where the solver is when it sets up a linear system.
#[derive(Clone, Copy)]
pub(crate) struct Round<S> {
    pub is_first: Mask<S>,
    /// How much of its step the last round took.
    pub share: S,
    /// Whether the unknowns are changes from the solution so far.
    pub is_relative: bool,
}

impl<'a, S: Indexing> ListedContacts<'a, S> {
    pub fn new(
        model: &'a Model,
        class: &'a ContactClass,
        frames: &'a Frames<S>,
        found: FoundList<S>,
        friction: S,
    ) -> Self {
        let rows = class.slots.max(1);
        let listed = Self {
            model,
            class,
            frames,
            found,
            contacts: Slots::new(rows),
            progress: Array::new(rows, 3 * class.axes),
        };
        listed.if_any(&mut (), |_| {
            let origins = listed.of_links(|link| frames.links[link].origin);
            let velocities = listed.of_links(|link| frames.links[link].velocity);
            listed.for_each_slot(&mut (), |slot, is_own, _| {
                listed.contacts.write(slot, &listed.prepare(slot, is_own, &origins, &velocities, friction));
            });
        });
        listed
    }

    fn of_links<T: State<S>>(&self, value: impl Fn(usize) -> T) -> Indexed<S, T> {
        Indexed::new(self.class.links.iter().map(|&link| value(link)).collect())
    }

    /// The motion of each of the class's links under these rates of the joints.
    fn motions(&self, rates: &[S]) -> Indexed<S, Motion<S>> {
        let motions = self.model.link_motions(self.frames, rates);
        self.of_links(|link| motions[link])
    }

    fn if_any<T: State<S>>(&self, state: &mut T, body: impl FnOnce(&mut T)) {
        when(self.found.count.above(0.0), state, body);
    }

    fn for_each_slot<T: State<S>>(&self, state: &mut T, body: impl FnMut(S, Mask<S>, &mut T)) {
        for_each_below(self.found.count, self.class.slots, state, body);
    }

    /// What was found for a slot. A lane that has run out gets a harmless stand-in.
    fn found(&self, slot: S, is_own: Mask<S>) -> Found<S> {
        let found = self.found.slots.read(slot);
        let stand_in: Found<S> =
            Found { pair: 0.0.into(), near: Proximity { normal: Vec3::unit(2), ..Record::zeros() } };
        let fields = found.scalars().into_iter().zip(stand_in.scalars());
        let fields = fields.map(|(own, other)| if own.known().is_some() { own } else { is_own.select(own, other) });
        let mut found = found;
        found.set_scalars(&fields.collect::<Vec<S>>());
        found
    }

    fn prepare(
        &self,
        slot: S,
        is_own: Mask<S>,
        origins: &Indexed<S, Vec3<S>>,
        velocities: &Indexed<S, Motion<S>>,
        friction_factor: S,
    ) -> Contact<S> {
        let options = &self.model.options;
        let Found { pair, near } = self.found(slot, is_own);
        let PairConstants { links, sign, inverse_weight, coefficients, .. } = self.class.pairs.get(pair);
        let arms = links.map(|link| near.point - origins.get(link));
        let [normal, first, second] = near.axes();
        let axes = coefficients.axes([normal * sign, first, second], self.class.axes, options.cone, friction_factor);
        let velocity = &axes.along(self.relative(velocities, links, arms));
        let distance = near.distance;
        let given = Circumstances { options, distance, touching: is_own, inverse_weight, friction_factor, velocity };
        Contact { pair, links, point: near.point, arms, axes, cone: coefficients.cone(&given) }
    }

    /// The motion at a contact's point of the link that its axes push, less that of the other.
    fn relative(&self, motions: &Indexed<S, Motion<S>>, links: [S; 2], arms: [Vec3<S>; 2]) -> Motion<S> {
        let [pushed, other] = [0, 1].map(|side| motions.get(links[side]).at(arms[side]));
        if self.class.is_grounded { pushed } else { pushed.plus_scaled(other, S::from(-1.0)) }
    }

    fn along(&self, contact: &Contact<S>, motions: &Indexed<S, Motion<S>>) -> Vec<S> {
        contact.axes.along(self.relative(motions, contact.links, contact.arms))
    }

    /// A slot's excess after a share of the latest step, and its change over that step.
    fn excess_after(&self, slot: S, share: S) -> (Vec<S>, Vec<S>) {
        let mut excess = self.progress.read(slot, 0..2 * self.class.axes);
        let step = excess.split_off(self.class.axes);
        (excess.iter().zip(&step).map(|(&start, &change)| start + change * share).collect(), step)
    }

    /// The excess at which the linear system has a slot's stiffness.
    fn pivot(&self, slot: S) -> Vec<S> {
        self.progress.read(slot, 2 * self.class.axes..3 * self.class.axes)
    }

    /// Puts the solver at these accelerations. Each contact starts as stiff as it was among the `earlier` ones, of
    /// which there are so many.
    pub fn start_at(&self, qacc: &[S], earlier: &History<S>, count: S) {
        self.if_any(&mut (), |_| {
            let motions = self.motions(qacc);
            self.for_each_slot(&mut (), |slot, _, _| {
                let contact = self.contacts.read(slot);
                let excess = difference(&self.along(&contact, &motions), contact.cone.reference());
                let pivot = earlier.excess_of(contact.pair, contact.point, count);
                self.progress.write(slot, 0, &[excess, vec![S::from(0.0); self.class.axes], pivot].concat());
            });
        });
    }

    /// Leaves the contacts for the next solve, after a share of the latest step, and returns their count.
    pub fn remember(&self, share: S, history: &History<S>) -> S {
        self.for_each_slot(&mut (), |slot, _, _| {
            let Contact { pair, point, .. } = self.contacts.read(slot);
            history.set(slot, pair, point, &self.excess_after(slot, share).0);
        });
        self.found.count
    }

    /// Moves the solver on by a share of its latest step, and lets `add` change `state` with each contact's stiffness
    /// there.
    fn for_each_linearised<T: State<S>>(
        &self,
        Round { is_first, share, is_relative }: Round<S>,
        state: &mut T,
        mut add: impl FnMut(&Contact<S>, &dyn Fn(&[S]) -> Vec<S>, &[S], &mut T),
    ) {
        self.for_each_slot(state, |slot, _, state| {
            let contact = self.contacts.read(slot);
            let (excess, _) = self.excess_after(slot, share);
            let pivot = is_first.choose(&self.pivot(slot), &excess);
            self.progress.write(slot, 0, &excess);
            self.progress.write(slot, 2 * self.class.axes, &pivot);
            let lack: Vec<S> =
                if is_relative { excess.iter().map(|&part| -part).collect() } else { contact.cone.reference().into() };
            add(&contact, &|vector| contact.cone.stiffness_times(&pivot, vector), &lack, state);
        });
    }

    /// Adds grounded contacts to their links. See [`ListedContacts::for_each_linearised`].
    pub fn add_to_links(&self, dynamics: &mut [LinkDynamics<S>], round: Round<S>) {
        let mut own: Vec<LinkDynamics<S>> = self.class.links.iter().map(|&link| dynamics[link]).collect();
        self.for_each_linearised(round, &mut own, |contact, stiffness, lack, own| {
            let axes: Vec<_> = contact.axes.wrenches().into_iter().map(|axis| axis.shifted(contact.arms[0])).collect();
            let mut added = LinkDynamics { inertia: Inertia::zero(), wrench: Wrench::zero() };
            added.edit(|system| Linearised { stiffness, lack, columns: &columns_on_link(&axes) }.add_to(system));
            // A branch for each link is faster on a CPU than writes to an array, whose lanes go one by one.
            for (place, of_link) in own.iter_mut().enumerate() {
                let is_here = (contact.links[0] - place as f64).abs().below(0.5) & contact.cone.weight().above(0.0);
                when(is_here, of_link, |of_link| {
                    let sums = of_link
                        .scalars()
                        .into_iter()
                        .zip(added.scalars())
                        .map(|(old, new): (S, S)| old + new * is_here.0);
                    of_link.set_scalars(&sums.collect::<Vec<S>>());
                });
            }
        });
        self.class.links.iter().zip(own).for_each(|(&link, own)| dynamics[link] = own);
    }

    /// Adds mutual contacts to the joints' system. See [`ListedContacts::for_each_linearised`].
    pub fn add_to_joints(&self, system: &mut System<S>, round: Round<S>) {
        self.for_each_linearised(round, system, |contact, stiffness, lack, system| {
            let column = |(joint, sign): (usize, S)| {
                let frame = &self.frames.links[joint];
                let effects = contact.axes.along(frame.subspace.at(contact.point - frame.origin));
                (joint, effects.into_iter().map(|effect| effect * sign).collect())
            };
            let signs = self.class.signs.row(contact.pair).into_iter().enumerate();
            let columns: Vec<_> =
                signs.filter(|&(joint, _)| self.class.coupled.contains(&[joint; 2])).map(column).collect();
            Linearised { stiffness, lack, columns: &columns }
                .add_where(system, |a, b| self.class.coupled.contains(&[a, b]));
        });
    }

    /// Takes in the solver's next step, and adds to `fit` how well the linear system foresaw its end.
    pub fn aim(&self, step: &[S], fit: &mut Fit<S>) {
        self.if_any(fit, |fit| {
            let motions = self.motions(step);
            self.for_each_slot(fit, |slot, _, fit| {
                let contact = self.contacts.read(slot);
                let change = self.along(&contact, &motions);
                let start = self.progress.read(slot, 0..self.class.axes);
                self.progress.write(slot, self.class.axes, &change);

                let end: Vec<S> = start.iter().zip(&change).map(|(&start, &change)| start + change).collect();
                let [foreseen, actual] =
                    [&self.pivot(slot), &end].map(|excess| contact.cone.stiffness_times(excess, &end));
                let miss = difference(&foreseen, &actual);
                let per_weight = contact.cone.weight().max(1e-30).recip();
                fit.error += dot(&miss, &miss) * per_weight;
                fit.size += dot(&actual, &actual) * per_weight;
                let fall = contact.cone.response(&start, &change).curvature;
                fit.prediction = fit.prediction + Prediction::new(-dot(&foreseen, &change), fall);
            });
        });
    }

    /// How much higher the solver's cost of the contacts is at the first accelerations than at the second.
    pub fn cost_difference(&self, qaccs: [&[S]; 2]) -> S {
        let mut total = S::from(0.0);
        self.if_any(&mut total, |total| {
            let motions = qaccs.map(|qacc| self.motions(qacc));
            self.for_each_slot(total, |slot, _, total| {
                let contact = self.contacts.read(slot);
                for (motions, factor) in motions.iter().zip([0.5, -0.5]) {
                    let excess = difference(&self.along(&contact, motions), contact.cone.reference());
                    *total += dot(&contact.cone.stiffness_times(&excess, &excess), &excess) * factor;
                }
            });
        });
        total
    }

    /// Adds what the contacts do at a share of the latest step.
    pub fn add_response(&self, share: S, response: &mut Response<S>) {
        self.for_each_slot(response, |slot, _, response| {
            let (excess, step) = self.excess_after(slot, share);
            *response = *response + self.contacts.read(slot).cone.response(&excess, &step);
        });
    }

    /// Lets `body` change `state` once for each contact, given the accelerations that were solved for.
    pub fn for_each_touch<T: State<S>>(&self, qacc: &[S], state: &mut T, mut body: impl FnMut(&Touch<S>, &mut T)) {
        self.if_any(state, |state| {
            let motions = self.motions(qacc);
            self.for_each_slot(state, |slot, present, state| {
                let contact = self.contacts.read(slot);
                let PairConstants { colliders, sign, .. } = self.class.pairs.get(contact.pair);
                let wrench = total(&contact.axes.wrenches(), contact.cone.force(&self.along(&contact, &motions)));
                let one_hot = |side: usize| {
                    let chosen = |&collider: &usize| (collider, (colliders[side] - collider as f64).abs().below(0.5).0);
                    self.class.colliders[side].iter().map(chosen).collect()
                };
                let near = self.found(slot, present).near;
                body(
                    &Touch {
                        present,
                        sides: [0, 1].map(one_hot),
                        near,
                        wrench: Wrench::zero().plus_scaled(wrench, sign),
                    },
                    state,
                );
            });
        });
    }
}

impl<S: Scalar> Fit<S> {
    pub fn perfect() -> Self {
        Self { error: 0.0.into(), size: 0.0.into(), prediction: Prediction::zero() }
    }

    /// Whether the forces are right to about 1e-4 of their size in float32, and 1e-9 in float64.
    pub fn is_close(&self) -> Mask<S> {
        !self.error.above(self.size * S::EPSILON.powf(1.15))
    }
}
