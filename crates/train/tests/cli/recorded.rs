//! Recorded tasks, which the binary runs with none of the code that defined them.

use fdual_envs::{BoxSpace, Drive, Outcome, RecordedTask, Robot, RobotState, Task, Variation, reward_term};
use fdual_scalar::{Expr, Random, Scalar};
use fdual_train::{Config, SavedRun, Setup, Trainer, Which};

use crate::scratch::{Scratch, curves};

/// The fixture is a run of `python/examples/arm.py` under a divergence that was recorded too.
#[test]
fn a_run_in_task_format_1_still_opens() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("run")).unwrap();
    for entry in std::path::Path::new("tests/fixtures/task-1").read_dir().unwrap().flatten() {
        std::fs::copy(entry.path(), scratch.path("run").join(entry.file_name())).unwrap();
    }
    let earned = SavedRun::open(&scratch.path("run")).unwrap().evaluate(Which::Last).unwrap().mean_return();
    assert!((earned + 61.178).abs() < 0.01, "{earned}");
    scratch.succeeds("resume run --steps 2048");
    scratch.succeeds("render run --gif arm.gif --seconds 0.05");
    assert!(curves(&scratch.path("run")).contains_key("reward/near"));
}

const SLIDER: &str = r#"<mujoco>
  <option timestep="0.02"/>
  <worldbody>
    <body name="cart"><joint type="slide" axis="1 0 0" damping="1"/><geom size="0.1" mass="1"/><site name="imu"/></body>
  </worldbody>
  <sensor><velocimeter name="speed" site="imu"/></sensor>
</mujoco>"#;

/// Pushes a cart, whose damping each episode draws, to a speed of 1. The state is its `qpos`, `qvel` and damping.
struct Cruise {
    robot: Robot,
    cart: usize,
    speed: usize,
}

impl Task for Cruise {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(2)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[-5.0, 5.0]])
    }

    fn max_episode_steps(&self) -> u32 {
        50
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        vec![0.0.into(), 0.0.into(), random.uniform(1.0, 3.0)]
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        state[1..].into()
    }

    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        let variation = Variation { damping: Some(vec![state[2]]), ..self.robot.model.no_variation() };
        let mut pushes = [[Expr::from(0.0); 6]; 2];
        pushes[self.cart][0] = action[0];
        let drive = Drive { xfrc_applied: &pushes, ..Drive::new(&[], &variation) };
        let after = self
            .robot
            .step(&RobotState { qpos: vec![state[0]], qvel: vec![state[1]], ..self.robot.rest.lift() }, &drive)
            .state;
        let speed = self.robot.forward(&after, &drive).sensors[self.speed][0];
        let reward = reward_term("speed", -(speed - 1.0).abs());
        Outcome { state: vec![after.qpos[0], after.qvel[0], state[2]], reward, terminated: false.into() }
    }
}

#[test]
fn a_task_in_rust_senses_and_pushes_a_robot_and_its_recording_outlives_it() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("slider.xml"), SLIDER).unwrap();
    let robot = Robot::from_file(scratch.path("slider.xml")).unwrap();
    let task = Cruise { cart: robot.body("cart").unwrap(), speed: robot.sensor("speed").unwrap(), robot };
    let mut config = Config::for_task("Cruise", &["device=cpu", "steps=200k"]).unwrap();
    config.env.recorded = Some(RecordedTask::of(&task).unwrap());
    let setup = Setup { out: Some(&scratch.path("run")), ..Setup::default() };
    let summary = Trainer::new(config, setup).unwrap().run().unwrap();
    // Standing still earns −50, and the first 12 steps go to gaining speed at best.
    assert!(summary.eval_return > -10.0, "{summary:?}");

    std::fs::remove_file(scratch.path("slider.xml")).unwrap();
    assert!(scratch.succeeds("eval run").contains(&format!("{:.2}", summary.eval_return)));
}
