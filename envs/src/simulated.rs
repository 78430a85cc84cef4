//! What all MuJoCo tasks share: a robot, its randomisation, and the layout of the state.
//!
//! A state is `qpos`, `qvel`, the factors that are randomised, and a memo. The memo keeps what the task needs of the
//! derived quantities, which cannot be had again from `qpos` and `qvel` because they lag behind them.

use std::path::Path;

use fdual_physics::{Derived, Description, Mjcf, Model, State, Variation};
use fdual_scalar::{Expr, Key, Mask, Random, Scalar, State as _, sum, trace};

use crate::error::EnvError;
use crate::options::Options;
use crate::scene::{Scene, Solid};
use crate::space::BoxSpace;
use crate::task::{Outcome, Task};
use crate::tasks::Built;

/// The part that is particular to a task.
pub(crate) trait Rules: Send + Sync + 'static {
    /// The robot goes far, and the rules ask only how far in each step. So each step starts from the origin.
    const TRAVELS: bool;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr>;

    /// `drift` is how far the robot is from where the next step will start it.
    fn remember(&self, _derived: &Derived<Expr>, _drift: [Expr; 3]) -> Vec<Expr> {
        Vec::new()
    }

    fn observe(&self, state: &State<Expr>, memo: &[Expr]) -> Vec<Expr>;

    /// The reward, and whether the episode terminates.
    fn judge(&self, step: &Stepped) -> (Expr, Mask<Expr>);
}

pub(crate) struct Stepped<'a> {
    pub before: &'a State<Expr>,
    /// That of `before`.
    pub memo: &'a [Expr],
    pub after: &'a State<Expr>,
    pub derived: &'a Derived<Expr>,
    /// The sum of the action's squares.
    pub effort: Expr,
    pub duration: f64,
}

/// Noise on every position and velocity at a reset.
#[derive(Clone, Copy)]
pub(crate) struct ResetNoise {
    scale: f64,
    normal_velocities: bool,
}

impl ResetNoise {
    pub fn uniform(options: &mut Options, default: f64) -> Result<Self, EnvError> {
        Ok(Self { scale: options.number("reset_noise_scale", default)?, normal_velocities: false })
    }

    pub fn with_normal_velocities(options: &mut Options, default: f64) -> Result<Self, EnvError> {
        Ok(Self { normal_velocities: true, ..Self::uniform(options, default)? })
    }

    pub fn apply(self, mut state: State<Expr>, random: &mut Random) -> State<Expr> {
        state.qpos.iter_mut().for_each(|position| *position += random.uniform(-self.scale, self.scale));
        for velocity in &mut state.qvel {
            *velocity += if self.normal_velocities {
                random.normal() * self.scale
            } else {
                random.uniform(-self.scale, self.scale)
            };
        }
        state
    }
}

pub(crate) struct Robot {
    pub description: Description,
    pub model: Model,
    start: State<f64>,
    frame_skip: usize,
    max_episode_steps: u32,
    /// For each factor of a [`Variation`], in its order.
    ranges: Vec<[f64; 2]>,
}

impl Robot {
    /// The built-in robot, unless `xml_file` names another.
    pub fn new(
        options: &mut Options,
        built_in: fn() -> Description,
        frame_skip: u32,
        time_limit: u32,
    ) -> Result<Self, EnvError> {
        let description = match options.text("xml_file")? {
            Some(path) if options.are_stored => Mjcf::read(Path::new(&path))?.stored_description()?,
            Some(path) => Mjcf::read(Path::new(&path))?.description()?,
            None => built_in(),
        };
        let model = Model::new(&description)?;
        let mut start = model.rest_state();
        if let Some(name) = options.text("keyframe")? {
            let found = description.keyframes.iter().find(|keyframe| keyframe.name == name);
            let keyframe = found.ok_or_else(|| EnvError::Robot(format!("a keyframe named `{name}`")))?;
            for (values, given) in [(&mut start.qpos, &keyframe.qpos), (&mut start.qvel, &keyframe.qvel)] {
                values.iter_mut().zip(given).for_each(|(value, given)| *value = *given);
            }
        }
        let mut factors =
            |name, count| Ok::<_, EnvError>(vec![options.range_within(name, [1.0; 2], [0.01, 100.0])?; count]);
        let (bodies, actuators) = (description.bodies.len(), description.actuators.len());
        let ranges = [
            vec![[1.0; 2]],
            factors("mass_range", bodies - 1)?,
            factors("friction_range", 1)?,
            factors("gain_range", actuators)?,
        ];
        let frame_skip = options.count("frame_skip", frame_skip, 1..=1000)? as usize;
        let robot = Self {
            description,
            model,
            start,
            frame_skip,
            max_episode_steps: options.time_limit(time_limit)?,
            ranges: ranges.concat(),
        };
        robot.require(actuators > 0, "an actuator")?;
        Ok(robot)
    }

    pub fn require(&self, condition: bool, what: &str) -> Result<(), EnvError> {
        if condition { Ok(()) } else { Err(EnvError::Robot(what.into())) }
    }

    pub fn require_joints(&self, count: usize) -> Result<(), EnvError> {
        self.require(self.start.qvel.len() >= count, &format!("at least {count} degrees of freedom"))
    }

    pub fn body(&self, name: &str) -> Result<usize, EnvError> {
        self.description.body(name).ok_or_else(|| EnvError::Robot(format!("a body named `{name}`")))
    }

    pub fn with_rules<R: Rules>(self, rules: R) -> Built {
        let mut task = Simulated { robot: self, rules, state_size: 0, observations: 0 };
        trace(|| {
            let state = task.reset(&mut Random::new(Key([0.into(), 0.into()])));
            (task.state_size, task.observations) = (state.len(), task.observe(&state).len());
            Vec::new()
        });
        Ok(Box::new(task))
    }

    fn randomised(&self) -> impl Iterator<Item = [f64; 2]> {
        self.ranges.iter().copied().filter(|[low, high]| low < high)
    }

    fn variation(&self, drawn: &[Expr]) -> Variation<Expr> {
        let (mut variation, mut drawn) = (self.model.no_variation(), drawn.iter().copied());
        let factors =
            self.ranges.iter().map(|&[low, high]| if low < high { drawn.next() } else { None }.unwrap_or(low.into()));
        variation.set_scalars(&factors.collect::<Vec<Expr>>());
        variation
    }
}

struct Simulated<R> {
    robot: Robot,
    rules: R,
    state_size: usize,
    observations: usize,
}

impl<R: Rules> Simulated<R> {
    /// The physical state, the drawn factors and the memo.
    fn split<'a>(&self, state: &'a [Expr]) -> (State<Expr>, &'a [Expr], &'a [Expr]) {
        let (physical, rest) = state.split_at(self.settable_size());
        let ((qpos, qvel), (drawn, memo)) =
            (physical.split_at(self.robot.start.qpos.len()), rest.split_at(self.robot.randomised().count()));
        (State { qpos: qpos.into(), qvel: qvel.into() }, drawn, memo)
    }

    fn recentre(&self, state: &State<Expr>) -> (State<Expr>, [Expr; 3]) {
        if R::TRAVELS { self.robot.model.recentre(state) } else { (state.clone(), [0.0.into(); 3]) }
    }

    fn placed(&self, state: &State<Expr>, drawn: &[Expr]) -> Vec<Expr> {
        let derived = self.robot.model.inspect(&self.recentre(state).0, &self.robot.variation(drawn));
        [state.scalars(), drawn.into(), self.rules.remember(&derived, [0.0.into(); 3])].concat()
    }
}

impl<R: Rules> Task for Simulated<R> {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(self.observations)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new(self.robot.model.control_ranges())
    }

    fn max_episode_steps(&self) -> u32 {
        self.robot.max_episode_steps
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        let [qpos, qvel] = [&self.robot.start.qpos, &self.robot.start.qvel]
            .map(|values| values.iter().map(|&value| value.into()).collect());
        let state = self.rules.start(State { qpos, qvel }, random);
        self.placed(&state, &self.robot.randomised().map(|[low, high]| random.uniform(low, high)).collect::<Vec<_>>())
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        let (state, _, memo) = self.split(state);
        self.rules.observe(&state, memo)
    }

    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        let (Robot { model, frame_skip, .. }, (state, drawn, memo)) = (&self.robot, self.split(state));
        let (before, _) = self.recentre(&state);
        let (mut after, derived) = model.step(&before, action, &self.robot.variation(drawn), *frame_skip);
        let (effort, duration) =
            (sum(action.iter().map(|control| control.square())), model.timestep() * *frame_skip as f64);
        let (reward, terminated) =
            self.rules.judge(&Stepped { before: &before, memo, after: &after, derived: &derived, effort, duration });
        let memo = self.rules.remember(&derived, self.recentre(&after).1);
        for (index, position) in after.qpos.iter_mut().enumerate() {
            *position += state.qpos[index] - before.qpos[index];
        }
        Outcome { state: [after.scalars(), drawn.into(), memo].concat(), reward, terminated }
    }

    fn settable_size(&self) -> usize {
        self.robot.start.qpos.len() + self.robot.start.qvel.len()
    }

    fn positions(&self) -> Option<usize> {
        Some(self.robot.start.qpos.len())
    }

    fn set_state(&self, state: &[Expr], values: &[Expr]) -> Vec<Expr> {
        let replaced = [values, &state[values.len()..]].concat();
        let (state, drawn, _) = self.split(&replaced);
        self.placed(&state, drawn)
    }

    fn scene(&self, state: &[f64]) -> Option<Scene> {
        let Robot { description, model, frame_skip, start, .. } = &self.robot;
        let (mut solids, mut parts) = (Vec::new(), vec![0]);
        for (index, (body, (position, rotation))) in
            description.bodies.iter().zip(model.poses(&state[..start.qpos.len()])).enumerate()
        {
            if index != Description::WORLD {
                parts.push(if body.joints.is_empty() {
                    parts[body.parent]
                } else {
                    parts.iter().max().unwrap_or(&0) + 1
                });
            }
            let local = body.geoms.iter().map(|geom| Solid::new(geom, parts[index]));
            solids.extend(local.map(|solid| Solid {
                position: position + rotation * solid.position,
                rotation: rotation * solid.rotation,
                ..solid
            }));
        }
        Some(Scene { solids, travels: R::TRAVELS, seconds: model.timestep() * *frame_skip as f64 })
    }

    fn state_size(&self) -> usize {
        self.state_size
    }
}
