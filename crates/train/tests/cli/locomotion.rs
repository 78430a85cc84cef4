//! The joystick task for a user's robot, shaped rewards, and actions around a keyframe.

use crate::scratch::{QUICK, Scratch, curves};

const DOG: &str = include_str!("../../../../python/examples/dog.xml");
const BRIEF: &str = "--device cpu --steps 1 --set rollout.envs=8 --set rollout.steps=4 --set update.minibatches=2 --set eval.episodes=8";

fn with_robot(text: &str) -> Scratch {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("robot.xml"), text).unwrap();
    scratch
}

fn config(scratch: &Scratch, run: &str) -> toml::Table {
    String::from_utf8(scratch.read(&format!("{run}/config.toml"))).unwrap().parse().unwrap()
}

fn evaluation(scratch: &Scratch, arguments: &str) -> serde_json::Value {
    serde_json::from_str(&scratch.succeeds(&format!("eval {arguments} --json"))).unwrap()
}

#[test]
fn the_task_says_what_it_found_and_measures_tracking_and_falls() {
    let scratch = with_robot(DOG);
    let untrained = "--set update.learning_rate=0 --set env.max_episode_steps=100";
    let output = scratch
        .command(&format!("Joystick --set env.xml_file=robot.xml {BRIEF} {untrained} --out run"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let feet = "`front_left_shank`, `front_right_shank`, `rear_left_shank`, `rear_right_shank`";
    assert!(
        said.contains(&format!("The trunk is `trunk` and the feet are {feet}")) && said.contains("a PD controller"),
        "{said}"
    );
    assert!(String::from_utf8_lossy(&output.stdout).contains("m/s, turning error"));
    assert_eq!(scratch.summary("run")["eval_measures"]["falls"], 0.0);
    assert!(curves(&scratch.path("run")).contains_key("eval/velocity_error"));

    // A robot that only stands misses a command by all of it.
    let command = "--set env.forward_range=3,3 --set env.sideways_range=4,4 --set env.turning_range=2,2";
    let standing = evaluation(&scratch, &format!("run {command} --set env.command_changes=never"));
    for (measure, expected) in [("velocity_error", 5.0), ("turning_error", 2.0), ("falls", 0.0)] {
        assert!((standing[measure].as_f64().unwrap() - expected).abs() < 0.1, "{standing}");
    }
    let pushed = evaluation(&scratch, "run --set env.push_seconds_range=0.3,0.3 --set env.push_speed_range=9,9");
    assert_eq!(pushed["falls"], 1.0);
    assert_eq!(scratch.command("eval run --set update.epochs=2").output().unwrap().status.code(), Some(2));
}

#[test]
fn what_cannot_be_worked_out_is_asked_for_by_key() {
    let keyframe = DOG.lines().find(|line| line.contains("<key ")).unwrap();
    let cases = [
        (DOG.replace(keyframe, ""), "", "`keyframe`"),
        (DOG.replace("1 0 0 0  0", "1 1 0 0  0"), "", "`imu`"),
        (DOG.replace("0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6  0", "0 1 -2.5  0 1 -2.5  0 1 -2.5  0"), "", "`feet`"),
        (DOG.replace(r#"conaffinity="1""#, ""), "", "a floor"),
        (
            DOG.replace(r#"<motor joint="rear_left_knee""#, r#"<velocity name="odd" joint="rear_left_knee""#),
            "",
            "`odd`",
        ),
        (DOG.into(), " --set env.feet=front_left_shank,rear_rigt_shank", "the nearest is `rear_right_shank`"),
        (DOG.into(), " --set env.feet=front_left_shank,front_left_shank", "a leg of its own"),
        (DOG.into(), " --set env.observation=gravity,lidar", "joint_velocities"),
        (DOG.into(), " --set env.action_delay_range=0,0.1", "`action_delay_range`"),
        (DOG.into(), " --set shaping.fals=-1", "\"falls\""),
    ];
    for (robot, flags, message) in cases {
        with_robot(&robot).fails(&format!("Joystick --set env.xml_file=robot.xml {BRIEF}{flags}"), message);
    }
    Scratch::new().fails("G1JoystickFlatTerrain", "`xml_file`");
}

#[test]
fn a_joystick_run_resumes_to_the_bit() {
    let scratch = with_robot(DOG);
    let run = format!(
        "Joystick --set env.xml_file=robot.xml {BRIEF} --set update.schedule=constant --set env.max_episode_steps=9"
    );
    scratch.succeeds(&format!("{} --out whole", run.replace("--steps 1 ", "--steps 160 ")));
    scratch.succeeds(&format!("{run} --out broken"));
    scratch.succeeds("resume broken --steps 160");
    assert_eq!(scratch.read("whole/policy.safetensors"), scratch.read("broken/policy.safetensors"));
}

#[test]
fn shaping_is_learnt_from_but_not_counted() {
    let scratch = Scratch::new();
    let hopper = "Hopper-v5 --device cpu --steps 20k --set eval.episodes=8";
    // Hopper earns 1 for each step that it survives, which is what is taken away or doubled here.
    for (run, weight) in [("dies", -3), ("lives", 1)] {
        scratch.succeeds(&format!("{hopper} --set shaping.reward_survive={weight} --out {run}"));
    }
    let [dies, lives] = ["dies", "lives"].map(|run| scratch.summary(run));
    assert!(dies["eval_length"].as_f64() < Some(15.0) && lives["eval_length"].as_f64() > Some(60.0), "{dies} {lives}");
    assert!(dies["eval_return"].as_f64() > Some(0.0));
    assert!(curves(&scratch.path("dies"))["rollout/ep_rew_mean"].iter().all(|&(_, earned)| earned > 0.0));
    scratch.fails(&format!("{QUICK} --set shaping.height=1"), "`shaping.height` must be 0");
}

#[test]
fn servos_start_from_the_keyframe_and_an_earlier_run_keeps_its_actions() {
    let scratch = with_robot(&DOG.replace("<motor joint", r#"<position kp="40" gear="1" ctrlrange="-3 1" joint"#));
    let robot = "--set env.xml_file=robot.xml --set env.keyframe=standing --set env.healthy_z_range=0.2,0.5";
    let untrained = format!(
        "Ant-v5 {robot} --set env.reset_noise_scale=0 --set env.max_episode_steps=50 {BRIEF} --set update.learning_rate=0"
    );
    scratch.succeeds(&format!("{untrained} --out new"));
    scratch.succeeds(&format!("{untrained} --set env.action_scale=0 --out earlier"));
    let length = |run: &str| scratch.summary(run)["eval_length"].as_f64().unwrap();
    assert!(length("new") == 50.0 && length("earlier") < 50.0, "{}", length("earlier"));

    let mut earlier = config(&scratch, "earlier");
    earlier["env"].as_table_mut().unwrap().remove("action_scale");
    std::fs::write(scratch.path("earlier/config.toml"), earlier.to_string()).unwrap();
    assert_eq!(evaluation(&scratch, "earlier")["mean_length"], length("earlier"));
    scratch.succeeds("earlier/config.toml --out repeated");
    scratch.succeeds(&format!("{untrained} --init earlier --out continued"));
    scratch.succeeds(&format!("{untrained} --init new --out further"));
    for (run, scale) in [("new", 0.5), ("repeated", 0.0), ("continued", 0.0), ("further", 0.5)] {
        assert_eq!(config(&scratch, run)["env"]["action_scale"].as_float(), Some(scale), "{run}");
    }
}
