//! Advances a state in time.

use fdual_scalar::{Scalar, State as _, repeat};

use crate::description::Integrator;
use crate::dynamics::Load;
use crate::kinematics::Frames;
use crate::model::{Model, State};
use crate::solver::{ActiveSet, Problem};

/// The dynamics at one state.
struct Forward<S> {
    frames: Frames<S>,
    loads: Vec<Load<S>>,
    qacc: Vec<S>,
}

impl Model {
    /// The state after `substeps` ≥ 1 time steps with the motors' `controls` held.
    ///
    /// # Panics
    /// If there is not one control for each motor.
    pub fn step<S: Scalar>(&self, state: &State<S>, controls: &[S], substeps: usize) -> State<S> {
        let actuation = self.actuation(controls);
        let mut carried = (state.clone(), self.all_active());
        repeat(substeps, &mut carried, |_: S, (state, active)| {
            *state = match self.integrator {
                Integrator::Euler => self.euler(state, &actuation, active),
                Integrator::Rk4 => self.runge_kutta(state, &actuation, active),
            };
        });
        carried.0
    }

    fn forward<S: Scalar>(&self, state: &State<S>, actuation: &[S], active: &mut ActiveSet<S>) -> Forward<S> {
        let frames = self.kinematics(state);
        let loads = self.smooth_loads(&frames, state, actuation);
        let (limits, contacts) = (self.limits(state), self.contacts(&frames));
        let qacc = Problem { model: self, frames: &frames, loads: &loads, limits, contacts }.solve(active);
        Forward { frames, loads, qacc }
    }

    /// With damping `B`, the acceleration that solves `(M + h·B)·a = M·qacc` is `qacc − (M + h·B)⁻¹·h·B·qacc`.
    fn euler<S: Scalar>(&self, state: &State<S>, actuation: &[S], active: &mut ActiveSet<S>) -> State<S> {
        let Forward { frames, mut loads, qacc } = self.forward(state, actuation, active);
        let step = S::from(self.timestep);
        let mut drag = Vec::new();
        for ((link, load), &acceleration) in self.links.iter().zip(&mut loads).zip(&qacc) {
            load.joint_inertia += step * link.joint.damping;
            drag.push(acceleration * (step * link.joint.damping));
        }
        let lag = self.assemble(&frames, loads).matrix.factor().solve(drag);
        let qvel = plus_scaled(&state.qvel, &plus_scaled(&qacc, &lag, S::from(-1.0)), step);
        State { qpos: plus_scaled(&state.qpos, &qvel, step), qvel }
    }

    /// The four stages are a loop, so that a traced program holds the dynamics once.
    fn runge_kutta<S: Scalar>(&self, start: &State<S>, actuation: &[S], active: &mut ActiveSet<S>) -> State<S> {
        let displaced = |rate: &[S], time: S| {
            let mut state = start.clone();
            state.set_scalars(&plus_scaled(&start.scalars(), rate, time));
            state
        };
        let no_rate = vec![S::from(0.0); 2 * self.links.len()];
        let mut carried = ((start.clone(), no_rate), active.clone());
        repeat(4, &mut carried, |stage: S, ((state, mean_rate), active)| {
            let rate = [state.qvel.clone(), self.forward(state, actuation, active).qacc].concat();
            *mean_rate = plus_scaled(mean_rate, &rate, stage.between(0.5, 2.5).select(1.0 / 3.0, 1.0 / 6.0));
            *state = displaced(&rate, stage.below(1.5).select(self.timestep / 2.0, self.timestep));
        });
        *active = carried.1;
        displaced(&carried.0.1, S::from(self.timestep))
    }
}

fn plus_scaled<S: Scalar>(base: &[S], rate: &[S], scale: S) -> Vec<S> {
    base.iter().zip(rate).map(|(&base, &rate)| base + rate * scale).collect()
}
