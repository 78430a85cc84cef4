use fdual_physics::{Derived, State};
use fdual_scalar::{Expr, Mask, Random, Scalar, sum};

use super::Built;
use super::locomotion::{Excluded, Health, Progress};
use crate::error::EnvError;
use crate::options::Options;
use crate::robot::Robot;
use crate::robots;
use crate::rules::{ResetNoise, RobotStep, Rules};
use crate::terms::reward_term;

/// The rules of a humanoid's task. Its readings are the x of the centre of mass, and then the observed derived
/// quantities.
struct Humanoid {
    goal: Goal,
    noise: ResetNoise,
    excluded: Excluded,
    /// Whether it observes `cinert`, `cvel`, `qfrc_actuator` and `cfrc_ext`.
    observes: [bool; 4],
    contact_cost_weight: f64,
    contact_cost_range: [f64; 2],
}

enum Goal {
    Run { progress: Progress, health: Health },
    Stand { timestep: f64, ctrl_cost_weight: f64 },
}

pub(crate) fn humanoid(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::humanoid, 5, 1000)?;
    let goal =
        Goal::Run { progress: Progress::new(options, 1.25, 0.1)?, health: Health::new(options, 5.0, [1.0, 2.0])? };
    let rules = Humanoid::new(options, &robot, goal, ["contact_cost_weight", "contact_cost_range"])?;
    robot.with_rules(rules)
}

pub(crate) fn humanoid_standup(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::lying_humanoid, 5, 1000)?;
    // Gymnasium takes this argument and does not use it.
    options.number("uph_cost_weight", 1.0)?;
    let goal =
        Goal::Stand { timestep: robot.model.timestep(), ctrl_cost_weight: options.number("ctrl_cost_weight", 0.1)? };
    let rules = Humanoid::new(options, &robot, goal, ["impact_cost_weight", "impact_cost_range"])?;
    robot.with_rules(rules)
}

impl Humanoid {
    fn new(
        options: &mut Options,
        robot: &Robot,
        goal: Goal,
        [weight, range]: [&'static str; 2],
    ) -> Result<Self, EnvError> {
        robot.require_joints(6)?;
        Ok(Self {
            goal,
            noise: ResetNoise::uniform(options.reset_noise_scale(1e-2)?),
            excluded: Excluded::new(options, 2)?,
            observes: [
                options.flag("include_cinert_in_observation", true)?,
                options.flag("include_cvel_in_observation", true)?,
                options.flag("include_qfrc_actuator_in_observation", true)?,
                options.flag("include_cfrc_ext_in_observation", true)?,
            ],
            contact_cost_weight: options.number(weight, 5e-7)?,
            contact_cost_range: options.range(range, [f64::NEG_INFINITY, 10.0])?,
        })
    }
}

impl Rules for Humanoid {
    const TRAVELS: bool = true;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.noise.apply(rest, random)
    }

    fn readings(&self, derived: &Derived<Expr>, drift: [Expr; 3]) -> Vec<Expr> {
        let Derived { cinert, cvel, qfrc_actuator, cfrc_ext, .. } = derived;
        let parts =
            [cinert[1..].as_flattened(), cvel[1..].as_flattened(), &qfrc_actuator[6..], cfrc_ext[1..].as_flattened()];
        let observed =
            parts.into_iter().zip(self.observes).filter(|&(_, observed)| observed).flat_map(|(part, _)| part);
        [derived.centre_of_mass[0] - drift[0]].iter().chain(observed).copied().collect()
    }

    fn observe(&self, state: &State<Expr>, readings: &[Expr]) -> Vec<Expr> {
        [&self.excluded.observe(state), &readings[1..]].concat()
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        let height = step.after.qpos[2];
        let [least, most] = self.contact_cost_range;
        let impacts = sum(step.derived.cfrc_ext.as_flattened().iter().map(|force| force.square()));
        let contact_cost = (impacts * self.contact_cost_weight).clip(least, most);
        match &self.goal {
            Goal::Run { progress, health } => {
                progress.reward(step.derived.centre_of_mass[0] - step.readings[0], step)
                    + reward_term("reward_contact", -contact_cost)
                    + health.reward(health.allows(height))
            }
            Goal::Stand { timestep, ctrl_cost_weight } => {
                reward_term("reward_linup", height / *timestep)
                    + reward_term("reward_quadctrl", -step.effort * *ctrl_cost_weight)
                    + reward_term("reward_impact", -contact_cost)
                    + 1.0
            }
        }
    }

    fn terminated(&self, step: &RobotStep) -> Mask<Expr> {
        match &self.goal {
            Goal::Run { health, .. } => health.terminated(health.allows(step.after.qpos[2])),
            Goal::Stand { .. } => false.into(),
        }
    }
}
