use fdual_physics::{Derived, State};
use fdual_scalar::{Expr, Mask, Random, Scalar, sum};

use super::Built;
use super::locomotion::{Excluded, Health, Progress};
use crate::options::Options;
use crate::robot::Robot;
use crate::robots;
use crate::rules::{ResetNoise, RobotStep, Rules};
use crate::terms::reward_term;

/// Walk a free robot along x. Its readings are the main body's x, and then the observed contact forces.
struct Ant {
    progress: Progress,
    health: Health,
    noise: ResetNoise,
    excluded: Excluded,
    main_body: usize,
    contact_cost_weight: f64,
    contact_force_range: [f64; 2],
    observes_contacts: bool,
}

pub(crate) fn ant(options: &mut Options) -> Built {
    let robot = Robot::new(options, robots::ant, 5, 1000)?;
    robot.require_joints(3)?;
    let main_body = options.get("main_body", 1, "the number or the name of a body", |value| {
        let numbered = value.as_integer().and_then(|number| usize::try_from(number).ok());
        numbered
            .filter(|&body| body < robot.description.bodies.len())
            .or_else(|| robot.description.body(value.as_str()?))
    })?;
    robot.with_rules(Ant {
        progress: Progress::new(options, 1.0, 0.5)?,
        health: Health::new(options, 1.0, [0.2, 1.0])?,
        noise: ResetNoise::with_normal_velocities(options.reset_noise_scale(0.1)?),
        excluded: Excluded::new(options, 2)?,
        main_body,
        contact_cost_weight: options.number("contact_cost_weight", 5e-4)?,
        contact_force_range: options.range("contact_force_range", [-1.0, 1.0])?,
        observes_contacts: options.flag("include_cfrc_ext_in_observation", true)?,
    })
}

impl Ant {
    fn is_healthy(&self, step: &RobotStep) -> Mask<Expr> {
        self.health.allows(step.after.qpos[2])
    }

    fn contact_forces(&self, bodies: &[[Expr; 6]]) -> Vec<Expr> {
        let [low, high] = self.contact_force_range;
        bodies.as_flattened().iter().map(|force| force.clip(low, high)).collect()
    }
}

impl Rules for Ant {
    const TRAVELS: bool = true;

    fn start(&self, rest: State<Expr>, random: &mut Random) -> State<Expr> {
        self.noise.apply(rest, random)
    }

    fn readings(&self, derived: &Derived<Expr>, drift: [Expr; 3]) -> Vec<Expr> {
        let observed = if self.observes_contacts { &derived.cfrc_ext[1..] } else { &[] };
        [vec![derived.xpos[self.main_body][0] - drift[0]], self.contact_forces(observed)].concat()
    }

    fn observe(&self, state: &State<Expr>, readings: &[Expr]) -> Vec<Expr> {
        [&self.excluded.observe(state), &readings[1..]].concat()
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        let impacts = sum(self.contact_forces(&step.derived.cfrc_ext).into_iter().map(Expr::square));
        let contact = reward_term("reward_contact", -impacts * self.contact_cost_weight);
        let progress = self.progress.reward(step.derived.xpos[self.main_body][0] - step.readings[0], step);
        progress + contact + self.health.reward(self.is_healthy(step))
    }

    fn terminated(&self, step: &RobotStep) -> Mask<Expr> {
        self.health.terminated(self.is_healthy(step))
    }
}
