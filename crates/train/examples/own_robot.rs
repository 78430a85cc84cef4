//! A new reward for an MJCF robot: keep one of its bodies high, with little effort.
//!
//!     cargo run --release --example own_robot -- robot.xml BODY

use anyhow::Context;
use fdual_envs::{Robot, RobotStep, Rules, Task, reward_term};
use fdual_scalar::Expr;
use fdual_train::{Config, Setup, Trainer};

struct Lift {
    body: usize,
}

impl Rules for Lift {
    fn reward(&self, step: &RobotStep) -> Expr {
        let height = step.derived.xpos[self.body][2];
        reward_term("height", height) + reward_term("effort", step.effort * -0.01)
    }
}

pub fn task(file: &str, body: &str) -> anyhow::Result<Box<dyn Task>> {
    let mut robot = Robot::from_file(file)?;
    robot.frame_skip = 10;
    robot.max_episode_steps = 200;
    let body = robot.body(body)?;
    Ok(robot.with_rules(Lift { body })?)
}

fn main() -> anyhow::Result<()> {
    let argument = |index| std::env::args().nth(index).context("give an MJCF file and the name of a body");
    let task = task(&argument(1)?, &argument(2)?)?;
    let config = Config::for_task("Lift", &std::env::args().skip(3).collect::<Vec<_>>())?;
    let trainer = Trainer::new(config, Setup { task: Some(task.as_ref()), ..Setup::default() })?;
    println!("Training in {}", trainer.folder().display());
    println!("Return {:.1}", trainer.run()?.eval_return);
    Ok(())
}
