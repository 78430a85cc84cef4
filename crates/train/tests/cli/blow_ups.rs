//! A broken episode never passes for a good one, and a run that fails takes no other with it.

use fdual_envs::{BoxSpace, Outcome, Task};
use fdual_scalar::{Expr, Random, Scalar};
use fdual_train::{Config, Setup, TrainError, Trainer};

use crate::scratch::{QUICK, Scratch, assert_one_error};

/// An arm whose motors are far too strong for its time step.
const WILD_ARM: &str = r#"<mujoco>
  <option timestep="0.02" gravity="0 0 0"/>
  <default><geom contype="0" conaffinity="0" size="0.01"/><motor gear="300" ctrlrange="-1 1"/></default>
  <worldbody>
    <body>
      <joint name="shoulder"/><geom type="capsule" fromto="0 0 0 0.1 0 0"/>
      <body pos="0.1 0 0">
        <joint name="elbow"/><geom type="capsule" fromto="0 0 0 0.1 0 0"/><body name="fingertip" pos="0.1 0 0"/>
      </body>
    </body>
    <body name="target"><joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/><geom/></body>
  </worldbody>
  <actuator><motor joint="shoulder"/><motor joint="elbow"/></actuator>
</mujoco>"#;
const ARM: &str = "Reacher-v5 --device cpu --steps 30k --set env.xml_file=arm.xml";
/// Settings under which the policy's deviation grows until it is infinite.
const WILD_SETTINGS: &str = "algo = 'a2c'\nupdate.learning_rate = 1\nobjective.entropy_bonus = 10\n";

#[test]
fn a_robot_that_blows_up_has_no_score_and_its_value_is_named() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("arm.xml"), WILD_ARM).unwrap();
    for algo in ["fdual", "episodic-reps"] {
        let output = scratch.command(&format!("{ARM} --algo {algo} --out {algo}")).output().unwrap();
        assert!(output.stdout.is_empty() && !scratch.path(algo).join("summary.json").exists());
        assert_one_error(output, "episodes blew up: q");
    }
    let compared = scratch.command(&format!("compare {ARM} --seeds 2 --out study")).output().unwrap();
    assert!(String::from_utf8_lossy(&compared.stdout).contains("| failed | failed |"), "{compared:?}");
    assert_one_error(compared, "every run failed");
}

#[test]
fn a_robot_with_too_few_contact_slots_is_told_so() {
    let scratch = Scratch::new();
    let stack = r#"<mujoco><worldbody><geom type="box" size="1 1 0.1"/><body pos="0 0 0.2"><joint name="lift" type="slide"/>
        <joint axis="1 0 0"/><geom type="box" size="0.1 0.1 0.1"/></body></worldbody>
        <actuator><motor joint="lift" ctrlrange="-1 1"/></actuator></mujoco>"#;
    std::fs::write(scratch.path("stack.xml"), stack).unwrap();
    let train = |slots: u32| {
        let keys =
            format!("--set env.xml_file=stack.xml --set env.contact_slots={slots} --set env.max_episode_steps=50");
        scratch.command(&format!("HalfCheetah-v5 --device cpu --steps 30k {keys} --out slots{slots}")).output().unwrap()
    };
    let refused = train(3);
    assert!(!String::from_utf8_lossy(&refused.stderr).contains("timestep"), "{refused:?}");
    assert_one_error(refused, "more contacts than slots");
    assert!(train(4).status.success());
}

/// Each step costs 1, and blows up by chance.
struct Fragile(f64);

impl Task for Fragile {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(1)
    }
    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[-1.0, 1.0]])
    }
    fn max_episode_steps(&self) -> u32 {
        20
    }
    fn reset(&self, _: &mut Random) -> Vec<Expr> {
        vec![0.0.into()]
    }
    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }
    fn step(&self, state: &[Expr], _: &[Expr], random: &mut Random) -> Outcome {
        let reward = random.uniform(0.0, 1.0).below(self.0).select(1e20, -1.0);
        Outcome { state: state.to_vec(), reward, terminated: false.into() }
    }
}

#[test]
fn a_few_blow_ups_are_counted_and_many_are_an_error() {
    let scratch = Scratch::new();
    let train = |chance: f64| {
        let config = Config::for_task("Fragile", &["steps=20k", "device=cpu"]).unwrap();
        let out = scratch.path(&chance.to_string());
        let task = Fragile(chance);
        Trainer::new(config, Setup { out: Some(&out), task: Some(&task), ..Setup::default() })?.run()
    };
    let summary = train(0.004).unwrap();
    assert!(summary.eval_return == -20.0 && summary.eval_diverged_episodes > 0 && summary.blow_up_note().is_some());
    let Err(TrainError::BlownUp(blow_ups)) = train(0.05) else { panic!("it has a score") };
    assert_eq!(blow_ups.value.as_deref(), Some("the reward"));
}

#[test]
fn a_comparison_marks_a_run_that_is_not_finite_and_reports_the_rest() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("wild.toml"), WILD_SETTINGS).unwrap();
    let printed =
        scratch.succeeds("compare Pendulum-v1@40k --algos wild.toml,fdual --seeds 4 --device cpu --out study");
    assert!(printed.contains("Runs of wild on Pendulum-v1 failed") && printed.contains("fdual is ahead"), "{printed}");
    let table = String::from_utf8(scratch.read("study/results.csv")).unwrap();
    assert!(table.contains("Pendulum-v1,wild,1,,,,,0.0,,true") && table.lines().count() == 9, "{table}");
    assert!(scratch.path("study/report.html").exists());
}

#[test]
fn a_seed_that_fails_leaves_the_seeds_in_its_launches_as_they_would_be() {
    let scratch = Scratch::new();
    for out in ["spared", "struck"] {
        scratch.succeeds(&format!("{QUICK} --seeds 2 --out {out}"));
    }
    // A deviation of e⁻²⁰⁰ is zero in float32.
    let path = scratch.path("struck/seed-1/checkpoint.safetensors");
    let mut file = fdual_model::TensorFile::load(&path, &["checkpoint 1"], |file| Ok(file.clone())).unwrap();
    let shape = file.shape("actor.parameters").unwrap().to_vec();
    file.insert("actor.parameters", shape.clone(), vec![-200.0; shape[0]]);
    file.save(&path, "checkpoint 1").unwrap();

    scratch.succeeds("resume spared --steps 10k");
    let output = scratch.command("resume struck --steps 10k").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).starts_with("Seed 1: failed"), "{output:?}");
    assert_one_error(output, "1 of 2 seeds failed");
    assert_eq!(scratch.read("struck/seed-2/policy.safetensors"), scratch.read("spared/seed-2/policy.safetensors"));
}
