//! The examples learn.

#[path = "../../examples/own_loop.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod own_loop;
#[path = "../../examples/own_robot.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod own_robot;

use fdual_learner::{Device, Gpu};
use fdual_train::{Config, Setup, Trainer};

use crate::scratch::{Scratch, curves};

#[test]
fn a_users_burn_module_learns_to_balance() {
    let device = Gpu::all().into_iter().next().map_or(Device::Cpu, Device::Gpu);
    assert!(matches!(device, Device::Gpu(_)) || std::env::var_os("CI").is_none(), "CI must have an adapter");
    let falls = own_loop::train(&device.for_tensors(), 20).unwrap();
    let [early, late]: [f32; 2] = [&falls[..3], &falls[17..]].map(|falls| falls.iter().sum());
    assert!(early > 100.0 && late < early / 4.0, "{falls:?}");
}

/// An arm that hangs from a hinge. Its tip is at a height of −1 at rest, and of 1 at most.
const ARM: &str = r#"<mujoco>
  <worldbody>
    <body>
      <joint name="hinge" axis="0 1 0" damping="0.5" range="-200 200"/>
      <geom type="capsule" fromto="0 0 0 0 0 -1" size="0.02" mass="1"/>
      <body name="tip" pos="0 0 -1"/>
    </body>
  </worldbody>
  <actuator><motor joint="hinge" gear="8" ctrlrange="-1 1"/></actuator>
</mujoco>"#;

#[test]
fn a_robot_learns_a_users_reward_and_logs_its_terms() {
    let scratch = Scratch::new();
    let file = scratch.path("arm.xml");
    std::fs::write(&file, ARM).unwrap();
    let error = own_robot::task(file.to_str().unwrap(), "top").err().unwrap();
    assert!(error.to_string().contains("a body named `top`"), "{error}");

    let task = own_robot::task(file.to_str().unwrap(), "tip").unwrap();
    let config = Config::for_task("Lift", &["device=cpu", "steps=300k"]).unwrap();
    let setup = Setup { out: Some(&scratch.path("run")), task: Some(task.as_ref()), ..Setup::default() };
    let summary = Trainer::new(config, setup).unwrap().run().unwrap();
    assert!(summary.eval_return > 100.0, "{summary:?}");

    let curves = curves(&scratch.path("run"));
    let [height, effort, total] = ["reward/height", "reward/effort", "rollout/ep_rew_mean"].map(|tag| {
        let &(_, last) = curves[tag].last().unwrap();
        last
    });
    assert!(effort < 0.0 && (height + effort - total).abs() < 1e-3, "{height} + {effort} against {total}");
}
