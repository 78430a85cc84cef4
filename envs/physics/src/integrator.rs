//! Advances a state in time.

use fdual_scalar::{Indexing, Mask, Scalar, repeat, state, sum, when};

use crate::algebra::Vec3;
use crate::derived::Derived;
use crate::description::{Integrator, JointKind};
use crate::dynamics::Symmetric;
use crate::forces::Drive;
use crate::kinematics::Frames;
use crate::model::{LinkKind, Model, State, Variation};
use crate::rotation::turned;
use crate::solver::{Histories, Problem, Reactions, Solution};

/// A state whose dynamics have been solved.
#[derive(Clone)]
pub(crate) struct Solved<S> {
    pub state: State<S>,
    pub qacc: Vec<S>,
}

/// What one evaluation of the dynamics leaves for the next, and the last one for [`Derived`].
#[derive(Clone)]
pub(crate) struct Memory<S> {
    solution: Solution<S>,
    evaluated: State<S>,
    pub reactions: Reactions<S>,
    /// The first stage of the latest step of RK4, which is the one that MuJoCo's sensors see.
    pub first_stage: Option<Solved<S>>,
    /// The weighted mean of that step's accelerations, which MuJoCo leaves as its `qacc`.
    pub mean_qacc: Option<Vec<S>>,
    /// Whether any evaluation has had more contacts than slots.
    has_overflowed: Mask<S>,
}

/// What an evaluation of the dynamics is given besides its state.
struct Pass<'a, S: Indexing> {
    drive: &'a Drive<'a, S>,
    histories: &'a Histories<S>,
    /// Whether it is the step's last, whose reactions are kept.
    is_last: Mask<S>,
}

state!(Solved { state, qacc });
state!(Memory { solution, evaluated, reactions, first_stage, mean_qacc, has_overflowed });

impl<S: Scalar> Memory<S> {
    /// The last state whose dynamics were evaluated.
    pub fn latest(&self) -> Solved<S> {
        Solved { state: self.evaluated.clone(), qacc: self.solution.qacc.clone() }
    }

    /// These values, or [`Model::OUT_OF_SLOTS`] for each where contacts were lost.
    pub fn unless_overflowed(&self, values: &[S]) -> Vec<S> {
        values.iter().map(|&value| self.has_overflowed.select(Model::OUT_OF_SLOTS, value)).collect()
    }
}

impl Model {
    /// The state after `substeps` ≥ 1 time steps with the actuators' `controls` held.
    ///
    /// As in MuJoCo, the derived quantities lag behind it: they are of the last state whose dynamics were evaluated,
    /// which is the start of the last time step, or under RK4 its fourth stage.
    ///
    /// # Panics
    /// If there is not one control for each actuator.
    pub fn step<S: Indexing>(
        &self,
        state: &State<S>,
        controls: &[S],
        variation: &Variation<S>,
        substeps: usize,
    ) -> (State<S>, Derived<S>) {
        let drive = Drive::new(controls, variation);
        let (after, memory) = self.integrate(state, &drive, substeps);
        (after, self.derive(&memory.evaluated, &drive, &memory.reactions))
    }

    pub(crate) fn integrate<S: Indexing>(
        &self,
        state: &State<S>,
        drive: &Drive<S>,
        substeps: usize,
    ) -> (State<S>, Memory<S>) {
        let mut memory = self.fresh_memory(state);
        if self.options.integrator == Integrator::Rk4 {
            memory.first_stage = Some(memory.latest());
            memory.mean_qacc = Some(memory.solution.qacc.clone());
        }
        let histories = &self.histories();
        let mut carried = (state.clone(), memory);
        repeat(substeps, &mut carried, |index: S, (state, memory)| {
            let controls = drive.controls_at((index + 0.5) * self.timestep());
            let drive = &Drive { controls: &controls, ..*drive };
            let pass = Pass { drive, histories, is_last: index.above(substeps as f64 - 1.5) };
            *state = match self.options.integrator {
                Integrator::Rk4 => self.runge_kutta(state, &pass, memory),
                _ => self.euler(state, &pass, memory),
            };
        });
        let (after, memory) = carried;
        let qacc_warmstart = memory.solution.qacc[..state.qacc_warmstart.len()].into();
        (State { qvel: memory.unless_overflowed(&after.qvel), qacc_warmstart, ..after }, memory)
    }

    /// The derived quantities of a state that has just been set: no controls, and as in MuJoCo no `cfrc_ext` yet.
    pub fn inspect<S: Indexing>(&self, state: &State<S>, variation: &Variation<S>) -> Derived<S> {
        let controls = vec![S::from(0.0); self.description.actuators.len()];
        let drive = Drive::new(&controls, variation);
        let derived = self.derive(state, &drive, &self.solve(state, &drive).reactions);
        Derived { cfrc_ext: vec![[S::from(0.0); 6]; self.bodies.len()], ..derived }
    }

    /// Evaluates the dynamics at one state.
    pub(crate) fn solve<S: Indexing>(&self, state: &State<S>, drive: &Drive<S>) -> Memory<S> {
        // A contact takes a velocity that folds to zero for a direction in which the robot cannot move. Passing through
        // a loop, as they do in a step, keeps velocities from folding.
        let mut state = state.clone();
        repeat(1, &mut state.qvel, |zero: S, qvel| qvel.iter_mut().for_each(|velocity| *velocity += zero));
        let mut memory = self.fresh_memory(&state);
        let pass = Pass { drive, histories: &self.histories(), is_last: true.into() };
        self.evaluate(&self.kinematics(&state), &state, &pass, &mut memory);
        memory
    }

    fn fresh_memory<S: Scalar>(&self, state: &State<S>) -> Memory<S> {
        let mut solution = self.first_guess();
        solution.qacc[..state.qacc_warmstart.len()].copy_from_slice(&state.qacc_warmstart);
        Memory {
            solution,
            evaluated: state.clone(),
            reactions: self.no_reactions(),
            first_stage: None,
            mean_qacc: None,
            has_overflowed: false.into(),
        }
    }

    /// Leaves the accelerations in `memory`.
    fn evaluate<'a, S: Indexing>(
        &'a self,
        frames: &'a Frames<S>,
        state: &'a State<S>,
        pass: &Pass<S>,
        memory: &mut Memory<S>,
    ) -> Problem<'a, S> {
        let problem = Problem::new(self, frames, state, pass.drive);
        problem.solve(&mut memory.solution, pass.histories);
        memory.evaluated = state.clone();
        if !problem.has_overflowed.0.always_zero() {
            memory.has_overflowed = memory.has_overflowed | problem.has_overflowed;
        }
        when(pass.is_last, &mut memory.reactions, |reactions| *reactions = problem.reactions(&memory.solution.qacc));
        problem
    }

    /// `qpos` after moving at the velocity `by` for a unit of time.
    fn displaced<S: Scalar>(&self, qpos: &[S], by: &[S]) -> Vec<S> {
        let mut moved = Vec::new();
        for (index, link) in self.links.iter().enumerate() {
            match link.kind {
                LinkKind::Slide | LinkKind::Hinge => moved.push(qpos[link.coordinate] + by[index]),
                LinkKind::Ball(0) => moved.extend(turned(link.quaternion(qpos), triple(by, index))),
                LinkKind::Ball(_) => {}
            }
        }
        moved
    }

    fn euler<S: Indexing>(&self, state: &State<S>, pass: &Pass<S>, memory: &mut Memory<S>) -> State<S> {
        let drive = pass.drive;
        let frames = self.kinematics(state);
        let step = S::from(self.options.timestep);
        let problem = self.evaluate(&frames, state, pass, memory);
        let mut qacc = memory.solution.qacc.clone();
        let is_implicit = match self.options.integrator {
            // As in MuJoCo, negative damping is implicit only beside some that is positive.
            Integrator::Euler => {
                drive.variation.damping.is_some() || self.links.iter().any(|link| link.joint.damping > 0.0)
            }
            integrator => integrator == Integrator::ImplicitFast,
        };
        if is_implicit {
            qacc = self.implicit_acceleration(&problem, &frames, state, drive, &qacc);
        }
        let qvel = plus_scaled(&state.qvel, &qacc, step);
        let act = self.advanced_activations(&state.act, &self.activation_rates(&state.act, drive.controls));
        State { qpos: self.displaced(&state.qpos, &scaled(&qvel, step)), qvel, act, ..state.clone() }
    }

    /// Solves `(M + h·B)·a = M·qacc`, as a correction to `qacc`. `B` is minus the forces' derivative by the velocity.
    fn implicit_acceleration<S: Indexing>(
        &self,
        problem: &Problem<S>,
        frames: &Frames<S>,
        state: &State<S>,
        drive: &Drive<S>,
        qacc: &[S],
    ) -> Vec<S> {
        let step = self.options.timestep;
        let fast = self.options.integrator == Integrator::ImplicitFast;
        let mut drags = problem.dynamics.clone();
        drags.iter_mut().for_each(|of_link| of_link.inertia = crate::spatial::Inertia::zero());
        for drag in self.fluid(frames, drive.variation).into_iter().filter(|_| fast) {
            drags[drag.link].inertia = drags[drag.link].inertia + drag.slope;
        }
        let mut slopes = self.assemble(frames, drags).matrix;
        (0..self.links.len()).for_each(|link| slopes.0[link][link] += self.damping(link, drive.variation));
        if fast {
            self.add_actuator_slopes(&mut slopes, frames, state, drive);
            for (tendon, path) in self.description.tendons.iter().zip(&self.tendons) {
                self.add_damper(&mut slopes, &path.moment(), S::from(tendon.damping));
            }
            // MuJoCo has no room for these, unless the body is free and so is solved by itself.
            for (index, link) in self.links.iter().enumerate() {
                if link.is_simple && link.joint.kind != JointKind::Free {
                    slopes.0[index][..index].fill(S::from(0.0));
                }
            }
        }
        let mut matrix = problem.unconstrained(problem.dynamics.clone()).matrix;
        matrix.0.iter_mut().zip(&slopes.0).for_each(|(row, slopes)| *row = plus_scaled(row, slopes, S::from(step)));
        let drag = (0..qacc.len())
            .map(|row| sum(qacc.iter().enumerate().map(|(column, &a)| slopes.entry(row, column) * a)) * step);
        let mut corrected = plus_scaled(qacc, &matrix.clone().factor().solve(drag.collect()), S::from(-1.0));
        for first in self.lone_free_bodies().filter(|_| fast) {
            self.add_gyroscopic_slope(
                &matrix,
                problem.dynamics[first + 5].inertia,
                frames,
                first,
                &mut corrected[first..first + 6],
            );
        }
        corrected
    }

    /// The first link of each free body that has no joint further out.
    fn lone_free_bodies(&self) -> impl Iterator<Item = usize> {
        let lone = |&last: &usize| {
            let link = &self.links[last];
            let childless = self.links.iter().all(|other| other.parent != Some(last));
            link.joint.kind == JointKind::Free && link.kind == LinkKind::Ball(2) && childless
        };
        (0..self.links.len()).filter(lone).map(|last| last - 5)
    }

    /// Makes the gyroscopic forces of a lone free body implicit too. Their derivative is not symmetric, so its six
    /// equations are solved again, by Gauss-Jordan elimination.
    fn add_gyroscopic_slope<S: Scalar>(
        &self,
        matrix: &Symmetric<S>,
        inertia: crate::spatial::Inertia<S>,
        frames: &Frames<S>,
        first: usize,
        qacc: &mut [S],
    ) {
        let spin = frames.links[first + 5].velocity.angular;
        let frames = &frames.links[first..first + 6];
        let equation = |row: usize| {
            let old = |column: usize| matrix.entry(first + row, first + column);
            let slope = |axis| frames[row].subspace.power(inertia.spinning(axis, spin) + inertia.spinning(spin, axis));
            let entries =
                (0..6).map(|column| old(column) + slope(frames[column].subspace.angular) * self.options.timestep);
            entries.chain([sum((0..6).map(|column| old(column) * qacc[column]))]).collect()
        };
        let mut rows: Vec<Vec<S>> = (0..6).map(equation).collect();
        for pivot in 0..6 {
            let unit = scaled(&rows[pivot], rows[pivot][pivot].recip());
            rows.iter_mut().for_each(|row| *row = plus_scaled(row, &unit, -row[pivot]));
            rows[pivot] = unit;
        }
        qacc.iter_mut().zip(rows).for_each(|(acceleration, row)| *acceleration = row[6]);
    }

    /// The four stages are a loop, so that a traced program holds the dynamics once. Its unknowns are the displacement
    /// from `start` and the changes of velocity and of activation. A ball's displacement is a rotation vector
    /// (Munthe-Kaas 1998).
    fn runge_kutta<S: Indexing>(&self, start: &State<S>, pass: &Pass<S>, memory: &mut Memory<S>) -> State<S> {
        let count = self.links.len();
        let step = self.options.timestep;
        let at = |change: &[S]| State {
            qpos: self.displaced(&start.qpos, &change[..count]),
            qvel: plus_scaled(&start.qvel, &change[count..], S::from(1.0)),
            act: plus_scaled(&start.act, &change[2 * count..], S::from(1.0)),
            ..start.clone()
        };
        let zeros = vec![S::from(0.0); 2 * count + start.act.len()];
        let mut carried = ([zeros.clone(), zeros], memory.clone());
        repeat(4, &mut carried, |stage: S, ([change, total], memory)| {
            let state = at(change);
            self.evaluate(
                &self.kinematics(&state),
                &state,
                &Pass { is_last: pass.is_last & stage.above(2.5), ..*pass },
                memory,
            );
            memory.first_stage = stage.below(0.5).choose(&Some(memory.latest()), &memory.first_stage);
            let mut rate =
                [state.qvel, memory.solution.qacc.clone(), self.activation_rates(&state.act, pass.drive.controls)]
                    .concat();
            for index in (0..count).filter(|&index| self.links[index].kind == LinkKind::Ball(0)) {
                let angle = triple(change, index);
                let spin = triple(&rate, index);
                let turning =
                    spin + angle.cross(spin) * S::from(0.5) + angle.cross(angle.cross(spin)) * S::from(1.0 / 12.0);
                rate[index..index + 3].copy_from_slice(&turning.0);
            }
            *total = plus_scaled(total, &rate, stage.between(0.5, 2.5).select(step / 3.0, step / 6.0));
            *change = scaled(&rate, stage.below(1.5).select(step / 2.0, step));
        });
        let ([_, total], evaluated) = carried;
        let mean_rates = scaled(&total, S::from(step.recip()));
        *memory = Memory { mean_qacc: Some(mean_rates[count..2 * count].into()), ..evaluated };
        State { act: self.advanced_activations(&start.act, &mean_rates[2 * count..]), ..at(&total) }
    }
}

fn triple<S: Scalar>(values: &[S], first: usize) -> Vec3<S> {
    Vec3([values[first], values[first + 1], values[first + 2]])
}

fn scaled<S: Scalar>(values: &[S], scale: S) -> Vec<S> {
    values.iter().map(|&value| value * scale).collect()
}

fn plus_scaled<S: Scalar>(base: &[S], rate: &[S], scale: S) -> Vec<S> {
    base.iter().zip(rate).map(|(&base, &rate)| base + rate * scale).collect()
}
