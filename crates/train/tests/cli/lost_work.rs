//! No work is lost, whatever the signal, pipe or path, and whatever is accepted has its effect.

use std::ops::ControlFlow;

use fdual_train::{Config, Grid, SavedRun, Trainer};

use crate::scratch::{QUICK, Scratch};

#[test]
fn a_resume_trains_the_seeds_that_had_not_started() {
    let scratch = Scratch::new();
    // Seeds of this algorithm train one after another.
    let config = Config::for_task("Pendulum-v1", &["algo=episodic-reps", "rollout.envs=8", "steps=3200", "device=cpu"]);
    let mut grid = Grid::default();
    grid.add_seeds(&config.unwrap(), 3, &scratch.path("all"));
    assert!(grid.run(|_| ControlFlow::Break(())).unwrap().is_none() && !scratch.path("all/seed-2").exists());
    let printed = scratch.succeeds("resume all");
    assert_eq!(printed.matches("Seed ").count(), 3, "{printed}");
    assert_eq!(scratch.summary("all/seed-3")["seed"], 3);
}

#[test]
fn the_config_of_a_run_that_started_from_another_repeats_it_without_that_one() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out source"));
    scratch.succeeds(&format!("{QUICK} --init source --seed 2 --out first"));
    scratch.succeeds(&format!("{QUICK} --seed 2 --out fresh"));
    std::fs::remove_dir_all(scratch.path("source")).unwrap();
    scratch.succeeds("first/config.toml --out second");
    let [first, second, fresh] =
        ["first", "second", "fresh"].map(|run| scratch.read(&format!("{run}/policy.safetensors")));
    assert!(first == second && first != fresh);
}

#[cfg(unix)]
#[test]
fn an_output_replaces_only_its_own_kind_and_goes_through_a_link() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    std::fs::write(scratch.path("script.sh"), "echo mine").unwrap();
    let events = scratch.files().into_keys().find(|path| path.to_string_lossy().contains("tfevents")).unwrap();
    scratch.succeeds("render run --seconds 0.1 --gif earlier.gif");
    for target in ["script.sh", "earlier.gif", "/dev/null", "run", &events.to_string_lossy()] {
        scratch.fails(&format!("export run --onnx {target}"), "choose another name");
    }
    scratch.succeeds("export run --onnx earlier.onnx");
    let exported = scratch.read("earlier.onnx");
    std::fs::write(scratch.path("earlier.onnx"), &exported[..10]).unwrap();
    std::os::unix::fs::symlink("earlier.onnx", scratch.path("link")).unwrap();
    scratch.succeeds("export run --onnx link");
    assert!(scratch.path("link").is_symlink() && scratch.read("earlier.onnx") == exported);
}

#[cfg(unix)]
#[test]
fn a_run_outlives_a_hang_up_under_nohup_and_a_closed_standard_error() {
    let scratch = Scratch::new();
    let script = r#"trap '' HUP
        "$0" Pendulum-v1 --device cpu --steps 1M --set model.hidden=16 --out run 2>pipe & exec 3<pipe
        read first_line <&3; exec 3<&-; kill -HUP $!; wait $!"#;
    let mut command = std::process::Command::new("sh");
    command.current_dir(scratch.path("")).args(["-c", &format!("mkfifo pipe; {script}"), env!("CARGO_BIN_EXE_train")]);
    let output = command.output().unwrap();
    assert!(output.status.success() && scratch.path("run/summary.json").exists(), "{output:?}");
}

#[test]
fn a_resume_puts_back_the_policies_of_its_checkpoint() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    let policies = || ["policy", "best_policy", "value"].map(|name| scratch.read(&format!("run/{name}.safetensors")));
    let before = policies();

    // An extension finds a better policy, and is killed before its first checkpoint.
    let run = SavedRun::open_with(&scratch.path("run"), &["steps=100k"], None).unwrap();
    let mut trainer = Trainer::resume(run).unwrap();
    while policies() == before {
        trainer.advance().unwrap();
    }
    assert!(!trainer.finished());
    drop(trainer);
    scratch.succeeds("resume run --steps 5120");
    assert!(policies() == before);

    std::fs::write(scratch.path("run/policy.safetensors"), &before[0][..100]).unwrap();
    scratch.succeeds("resume run");
    assert!(policies() == before);
}

#[test]
fn a_key_that_would_have_no_effect_is_refused() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    std::fs::write(scratch.path("space.toml"), "rollout.envs = { low = 16, high = 128 }").unwrap();
    for (arguments, message) in [
        ("Pendulum-v1 --algo ppo --set objective.divergence=kl", "ppo does not use it"),
        ("Pendulum-v1 --set objective.clip=0.1", "fdual does not use it"),
        ("Pendulum-v1 --algo episodic-reps --set update.epochs=3", "episodic-reps does not use it"),
        ("Pendulum-v1 --init run --set model.log_std=0", "from `init`"),
        ("run/config.toml --preset gpu", "sets every key"),
        ("compare Pendulum-v1 --set plan.knots=5 --out study", "would have no effect"),
        ("compare Pendulum-v1 --algos fdual,episodic-reps --set plan.knots=100k --out study", "`plan.knots`"),
        ("tune Pendulum-v1 --space space.toml --out search", "a list of choices"),
    ] {
        scratch.fails(arguments, message);
    }
}

#[test]
fn a_comparison_applies_the_options_and_the_seed_of_its_files() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("task.toml"), "env = 'Pendulum-v1'\nseed = 7").unwrap();
    std::fs::write(scratch.path("moon.toml"), "algo = 'ppo'\nenv.g = 1.6").unwrap();
    let flags = "--seeds 1 --steps 1 --device cpu --set objective.clip=0.1 --out study";
    scratch.succeeds(&format!("compare task.toml --algos fdual,moon.toml {flags}"));
    let config = Config::from_file(&scratch.path("study/task/moon/seed-7/config.toml"), &[""; 0]).unwrap();
    assert_eq!((config.env.options["g"].as_float(), config.objective.clip), (Some(1.6), 0.1));
}

#[test]
fn a_resume_refuses_a_config_that_was_edited_into_another_run() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    let config = String::from_utf8(scratch.read("run/config.toml")).unwrap();
    for (old, new, key) in [
        ("steps = 32", "steps = 8", "rollout.steps"),
        ("\"fdual\"", "\"ppo\"", "algo"),
        ("g = 10.0", "g = 1.0", "env.g"),
    ] {
        std::fs::write(scratch.path("run/config.toml"), config.replace(old, new)).unwrap();
        scratch.fails("resume run --steps 10k", &format!("`{key}` is not what the run"));
    }
}
