//! New runs.

use fdual_train::Config;

use crate::scratch::{QUICK, Scratch, curves};

#[test]
fn both_algorithms_learn_pendulum_from_the_preset() {
    let scratch = Scratch::new();
    for algo in ["fdual", "ppo"] {
        scratch.succeeds(&format!("Pendulum-v1 --algo {algo} --device cpu --out {algo}"));
        let summary = scratch.summary(algo);
        // A policy that has learnt nothing scores about −1,200.
        assert!(summary["eval_return"].as_f64().unwrap() > -400.0, "{summary}");
        assert_eq!(
            (&summary["algo"], &summary["device"], &summary["eval_episodes"]),
            (&algo.into(), &"cpu".into(), &100.into())
        );
        assert_eq!(curves(&scratch.path(algo)).contains_key("dual/temperature"), algo == "fdual");
    }
}

#[test]
fn every_task_has_a_preset_and_trains_and_can_be_drawn() {
    let scratch = Scratch::new();
    for name in fdual_envs::names() {
        let preset = std::path::PathBuf::from(format!("../../configs/{name}.toml"));
        assert_eq!(Config::from_file(&preset, &[""; 0]).unwrap(), Config::for_task(name, &[""; 0]).unwrap());
        assert!(scratch.succeeds("envs").contains(name));
        scratch.succeeds(&format!(
            "{name} --steps 1 --device cpu --set rollout.steps=2 --set env.max_episode_steps=9 --out {name}"
        ));
        assert_eq!(scratch.summary(name)["diverged_episodes"], 0);

        scratch.succeeds(&format!("render {name} --gif picture.gif"));
        let bytes = scratch.read("picture.gif");
        let mut decoder = gif::Decoder::new(&bytes[..]).unwrap();
        let palette = decoder.global_palette().unwrap().to_vec();
        let frame = decoder.read_next_frame().unwrap().unwrap();
        // Moving parts are warm in colour, and all else is grey or blue.
        let warm = frame
            .buffer
            .iter()
            .filter(|&&index| palette[3 * usize::from(index)] > palette[3 * usize::from(index) + 2].saturating_add(60));
        assert!((50..frame.buffer.len() / 4).contains(&warm.count()), "{name}");
    }
}

#[test]
fn the_saved_config_repeats_the_run_on_any_number_of_threads() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!(
        "{QUICK} --seed 7 --set objective.divergence=-0.5 --set objective.temperature=2 --out first"
    ));
    assert!(
        scratch
            .command("first/config.toml --out again")
            .env("RAYON_NUM_THREADS", "3")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(scratch.read("first/policy.safetensors"), scratch.read("again/policy.safetensors"));
    assert_eq!(curves(&scratch.path("again"))["dual/temperature"][0].1, 2.0);
}

#[test]
fn runs_with_no_folder_each_get_their_own() {
    let scratch = Scratch::new();
    let children = [(); 3].map(|()| scratch.command(QUICK).spawn().unwrap());
    assert!(children.into_iter().all(|child| child.wait_with_output().unwrap().status.success()));
    assert_eq!(scratch.files().keys().filter(|file| file.ends_with("summary.json")).count(), 3);
}

#[test]
fn counts_and_lists_may_be_written_as_people_write_them() {
    let config = |assignment: &str| Config::for_task("Hopper-v5", &[assignment]).unwrap();
    for steps in ["1000000", "1e6", "1_000_000", "1M", "1m", "1000k", "0.001G", "'1M'", " 1E6 "] {
        assert_eq!(config(&format!("steps={steps}")).steps.0, 1_000_000, "{steps}");
    }
    for hidden in ["[32, 16]", "32,16", "(32, 16)"] {
        assert_eq!(
            config(&format!("model.hidden={hidden}")).model.hidden.iter().map(|width| width.0).collect::<Vec<_>>(),
            [32, 16]
        );
    }
    assert_eq!(config("algo=PPO"), config("algo=ppo"));
    assert_eq!(config("model.hidden=32"), config("model.hidden=[32]"));
    assert_eq!(config("objective.divergence=neyman"), config("objective.divergence=-1"));
    assert_eq!(config("objective.epsilon=.5").objective.epsilon, Some(0.5));
}

#[test]
fn a_config_saved_on_windows_in_any_folder_works_like_any_other() {
    let scratch = Scratch::new();
    let clean = "env = \"Pendulum-v1\"\nsteps = 4096\ndevice = \"cpu\"\n\n[model]\nhidden = [8]\n";
    std::fs::write(scratch.path("clean.toml"), clean).unwrap();
    std::fs::write(scratch.path("мой 設定.toml"), format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap();
    scratch.succeeds("clean.toml --out clean");
    scratch.succeeds("мой␣設定.toml --out my␣runs/走る");
    assert_eq!(scratch.read("clean/policy.safetensors"), scratch.read("my runs/走る/policy.safetensors"));
    assert_eq!(scratch.succeeds("eval clean"), scratch.succeeds("eval my␣runs/走る"));
}

#[test]
fn a_run_of_the_users_robot_outlives_its_files() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("robot")).unwrap();
    let parts = r#"<mujoco><worldbody><geom type="plane" size="1 1 1"/><body pos="0 0 0.5"><freejoint/><geom type="box" size=".2 .1 .05"/>
        <body><joint name="hip" axis="0 1 0"/><geom type="cylinder" fromto="0 0 0 .3 0 -.2" size=".03"/></body></body></worldbody></mujoco>"#;
    for (name, text) in [
        ("parts.xml", parts),
        (
            "main.xml",
            r#"<mujoco><include file="parts.xml"/><actuator><position joint="hip" kp="9" ctrlrange="-1 2"/></actuator></mujoco>"#,
        ),
        (
            "task.toml",
            "steps = 1\ndevice = 'cpu'\npreset = 'none'\n[env]\nname = 'Ant-v5'\nxml_file = 'main.xml'\nmax_episode_steps = 20",
        ),
    ] {
        std::fs::write(scratch.path("robot").join(name), text).unwrap();
    }
    scratch.succeeds("robot/task.toml --out run");
    std::fs::remove_dir_all(scratch.path("robot")).unwrap();
    std::fs::rename(scratch.path("run"), scratch.path("moved")).unwrap();
    // A stored robot may have what a new run refuses.
    let robot = String::from_utf8(scratch.read("moved/robot.xml")).unwrap().replace("<position", "<motor");
    std::fs::write(scratch.path("moved/robot.xml"), robot).unwrap();
    scratch.fails("moved/config.toml --out again", "no attribute `kp`");
    for command in
        ["resume moved --steps 10k", "eval moved", "render moved --gif robot.gif", "export moved --onnx robot.onnx"]
    {
        scratch.succeeds(command);
    }
    assert_eq!(scratch.summary("moved")["steps"], 3 * 4096);
}

#[test]
fn auto_says_which_device_it_took_and_why() {
    let output = Scratch::new().command("Pendulum-v1 --steps 1").output().unwrap();
    let first_line = String::from_utf8_lossy(&output.stderr).lines().next().unwrap().to_owned();
    let (_, reason) = first_line.split_once("on cpu (").unwrap().1.split_once("): ").unwrap();
    assert!(reason == "there is no GPU" || reason.starts_with("estimated at 0.1 s, against"), "{first_line}");
}
