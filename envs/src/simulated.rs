//! A robot and its rules as a task.
//!
//! A state is `qpos`, `qvel`, the activations, the poses of mocap bodies, the factors that are randomised, and the
//! rules' readings.

use fdual_physics::State;
use fdual_scalar::{Expr, Key, Random, Scalar, State as _, sum, try_trace};

use crate::error::EnvError;
use crate::robot::Robot;
use crate::rules::{RobotStep, Rules};
use crate::scene::Scene;
use crate::space::BoxSpace;
use crate::task::{Outcome, Task};

impl Robot {
    /// The task in which this robot moves under these rules.
    pub fn with_rules(self, rules: impl Rules) -> Result<Box<dyn Task>, EnvError> {
        self.require(!self.description.actuators.is_empty(), "an actuator")?;
        self.require(self.frame_skip > 0, "a `frame_skip` of at least 1")?;
        let mut task = Simulated { robot: self, rules, state_size: 0, observations: 0 };
        let traced = try_trace(|| {
            let state = task.reset(&mut Random::new(Key([0.into(), 0.into()])));
            task.state_size = state.len();
            task.observations = task.observe(&state).len();
            Vec::new()
        });
        traced.map_err(|error| EnvError::Task(error.to_string()))?;
        Ok(Box::new(task))
    }
}

struct Simulated<R> {
    robot: Robot,
    rules: R,
    state_size: usize,
    observations: usize,
}

/// The parts of a task's state.
struct Parts<'a> {
    physical: State<Expr>,
    /// The factors that the episode drew.
    drawn: &'a [Expr],
    readings: &'a [Expr],
}

impl<R: Rules> Simulated<R> {
    fn split<'a>(&self, state: &'a [Expr]) -> Parts<'a> {
        let mut physical: State<Expr> = self.robot.rest.lift();
        let (values, rest) = state.split_at(physical.scalars().len());
        physical.set_scalars(values);
        let (drawn, readings) = rest.split_at(self.robot.factors.drawn());
        Parts { physical, drawn, readings }
    }

    /// The state as a step starts from it, and how far that has moved the robot back.
    fn recentre(&self, state: &State<Expr>) -> (State<Expr>, [Expr; 3]) {
        if R::TRAVELS { self.robot.model.recentre(state) } else { (state.clone(), [0.0.into(); 3]) }
    }

    /// The whole state of a robot that has been put in this physical one.
    fn placed(&self, physical: &State<Expr>, drawn: &[Expr]) -> Vec<Expr> {
        let (recentred, _) = self.recentre(physical);
        let derived = self.robot.model.inspect(&recentred, &self.robot.variation(drawn));
        [physical.scalars(), drawn.into(), self.rules.readings(&derived, [0.0.into(); 3])].concat()
    }
}

impl<R: Rules> Task for Simulated<R> {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.observations)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new(self.robot.action_ranges())
    }

    fn max_episode_steps(&self) -> u32 {
        self.robot.max_episode_steps
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        let physical = self.rules.start(self.robot.rest.lift(), random);
        let drawn = self.robot.factors.draw(random);
        self.placed(&physical, &drawn)
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        let Parts { physical, readings, .. } = self.split(state);
        self.rules.observe(&physical, readings)
    }

    fn observe_for_critic(&self, state: &[Expr]) -> Option<Vec<Expr>> {
        let Parts { physical, readings, .. } = self.split(state);
        self.rules.observe_for_critic(&physical, readings)
    }

    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        let robot = &self.robot;
        let Parts { physical, drawn, readings } = self.split(state);
        let (before, _) = self.recentre(&physical);
        let (mut after, derived) = robot.model.step(&before, action, &robot.variation(drawn), robot.frame_skip);
        let step = RobotStep {
            before: &before,
            readings,
            action,
            effort: sum(action.iter().zip(robot.idle_controls()).map(|(&control, idle)| (control - idle).square())),
            after: &after,
            derived: &derived,
            duration: robot.step_seconds(),
        };
        let reward = self.rules.reward(&step);
        let terminated = self.rules.terminated(&step);
        let (_, drift) = self.recentre(&after);
        let readings = self.rules.readings(&derived, drift);
        for (index, position) in after.qpos.iter_mut().enumerate() {
            *position += physical.qpos[index] - before.qpos[index];
        }
        Outcome { state: [after.scalars(), drawn.into(), readings].concat(), reward, terminated }
    }

    fn settable_size(&self) -> usize {
        self.robot.rest.qpos.len() + self.robot.rest.qvel.len()
    }

    fn positions(&self) -> Option<usize> {
        Some(self.robot.rest.qpos.len())
    }

    fn set_state(&self, state: &[Expr], values: &[Expr]) -> Vec<Expr> {
        let replaced = [values, &state[values.len()..]].concat();
        let Parts { physical, drawn, .. } = self.split(&replaced);
        self.placed(&physical, drawn)
    }

    fn robot(&self) -> Option<&Robot> {
        Some(&self.robot)
    }

    fn scene(&self, state: &[f64]) -> Option<Scene> {
        let mut physical = self.robot.rest.clone();
        physical.set_scalars(&state[..physical.scalars().len()]);
        Some(self.robot.scene(&physical, R::TRAVELS))
    }

    fn state_size(&self) -> usize {
        self.state_size
    }
}
