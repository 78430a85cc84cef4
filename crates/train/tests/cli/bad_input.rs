//! Each fault gives one message and a non-zero exit, and costs no file.

use crate::scratch::{QUICK, Scratch, assert_one_error};

#[test]
fn a_bad_command_is_refused_before_anything_is_written() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("broken.toml"), "env = 'Hopper-v5'\nsteps = = 5").unwrap();
    std::fs::write(scratch.path("nameless.toml"), "steps = 5").unwrap();
    std::fs::write(scratch.path("typo.toml"), "env = 'Hopper-v5'\n[updat]\nepochs = 3").unwrap();
    for (arguments, message) in [
        ("Hoper-v5", "the nearest is `Hopper-v5`"),
        ("BipedalWalker-v3", "the Python package"),
        ("Hopper-v5 --set objective.divergence=chi2", "but is \"chi2\"\n"),
        ("Hopper-v5 --set rollout.env=4", "the nearest is `rollout.envs`"),
        ("Hopper-v5 --set learning_rate=0.1", "the nearest is `update.learning_rate`"),
        ("Hopper-v5 --set env.frameskip=2", "the nearest is `frame_skip`"),
        ("Hopper-v5 --set objective.divergence=helinger", "the nearest is `hellinger`"),
        ("Hopper-v5 --set objective.gamma=1.5", "`objective.gamma`: must be from 0.0 to 1.0, but is 1.5"),
        ("Hopper-v5 --set objective.epsilon=nan", "`objective.epsilon`: must be from"),
        ("Hopper-v5 --preset none --set update.minibatches=5000", "must be from 1 to 4096"),
        ("Hopper-v5 --set model.hidden=[64,0]", "`model.hidden`: must be from 1 to 4096"),
        ("Hopper-v5 --set rollout.envs", "key=value"),
        ("Hopper-v5 --set env.xml_file=absent.xml", "absent.xml: cannot read it"),
        ("Hopper-v5 --steps -5", "`steps`: must be a positive whole number"),
        ("Hopper-v5 --steps 1.5", "`steps`: must be a positive whole number"),
        ("Hopper-v5 --seed -1", "`seed`"),
        ("Hopper-v5 --algo sac", "`fdual`"),
        ("Hopper-v5 --device tpu", "auto, cpu, gpu or gpu:N"),
        ("Hopper-v5 --device cpu --set rollout.envs=1M --set rollout.steps=1M", "the limit on the CPU"),
        ("Hopper-v5 --init nowhere", "nowhere is not a run folder"),
        ("absent.toml", "cannot read absent.toml"),
        ("broken.toml", "line 2"),
        ("nameless.toml", "names no task"),
        ("typo.toml", "the nearest is `update.epochs`"),
        ("Hopper-v5 --device cpu --out .", "never overwrites"),
        ("Hopper-v5 --device cpu --out typo.toml/run", "cannot write typo.toml/run"),
        ("resume .", "is not a run folder"),
        ("eval nowhere", "is not a run folder"),
    ] {
        scratch.fails(arguments, message);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn asking_for_a_gpu_where_there_is_none_is_an_error() {
    let scratch = Scratch::new();
    let without_drivers =
        ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|variable| (variable, scratch.path("no driver.json")));
    assert_one_error(
        scratch.command("Hopper-v5 --device gpu").envs(without_drivers).output().unwrap(),
        "no GPU was found",
    );
    assert!(scratch.files().is_empty());
}

#[test]
fn a_cut_off_foreign_or_missing_checkpoint_is_refused() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    scratch.succeeds(&format!("{QUICK} --out other --seed 2"));
    scratch.succeeds(&format!("{QUICK} --out wider --set model.hidden=[17]"));
    let whole = scratch.read("run/checkpoint.safetensors");
    for (bytes, message) in [
        (whole[..whole.len() / 2].to_vec(), "not a whole checkpoint file"),
        (b"PK\x03\x04 from another trainer".to_vec(), "not a whole checkpoint file"),
        (scratch.read("run/policy.safetensors"), "its format is `policy 1`"),
        (scratch.read("other/checkpoint.safetensors"), "belongs to another run"),
        (scratch.read("wider/checkpoint.safetensors"), "`actor.parameters` has the shape"),
    ] {
        std::fs::write(scratch.path("run/checkpoint.safetensors"), bytes).unwrap();
        scratch.fails("resume run --steps 10k", message);
    }
    std::fs::remove_file(scratch.path("run/checkpoint.safetensors")).unwrap();
    scratch.fails("resume run --steps 10k", "cannot read run/checkpoint.safetensors");
    scratch.fails("resume other --steps 100", "5120 steps already");
    scratch.fails("export other --onnx other/policy.safetensors", "choose another name");
    scratch.fails(
        "Hopper-v5 --device cpu --init other",
        "layers of [3, 16, 1] units, but this run needs tanh layers of [11, 16, 3]",
    );
}

/// A limit on the size of files makes writes fail as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_last_checkpoint_whole() {
    let scratch = Scratch::new();
    for run in ["run", "spared"] {
        scratch.succeeds(&format!("{QUICK} --set model.hidden=[64,64] --out {run}"));
    }
    // In blocks of 512 or 1,024 bytes: first the events do not fit, and then the checkpoint does not.
    for blocks in [4, 60] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" resume run --steps 8k");
        let mut command = std::process::Command::new("sh");
        command.current_dir(scratch.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_train")]);
        assert_one_error(command.output().unwrap(), "/run");
    }
    scratch.succeeds("resume run");
    scratch.succeeds("resume spared --steps 8k");
    assert_eq!(scratch.read("run/policy.safetensors"), scratch.read("spared/policy.safetensors"));
}

#[test]
fn a_non_finite_update_stops_the_run_and_keeps_the_checkpoint() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --set checkpoint.seconds=0 --out run"));
    // A deviation of e⁻²⁰⁰ is zero in float32.
    let path = scratch.path("run/checkpoint.safetensors");
    let mut file = fdual_model::TensorFile::load(&path, &["checkpoint 1"], |file| Ok(file.clone())).unwrap();
    let shape = file.shape("actor.parameters").unwrap().to_vec();
    let mut parameters = file.get("actor.parameters", &shape).unwrap().to_vec();
    *parameters.last_mut().unwrap() = -200.0;
    file.insert("actor.parameters", shape, parameters);
    file.save(&path, "checkpoint 1").unwrap();

    let kept = || ["checkpoint", "policy", "best_policy"].map(|name| scratch.read(&format!("run/{name}.safetensors")));
    let before = kept();
    assert_one_error(scratch.command("resume run --steps 10k").output().unwrap(), "NaN or infinity in the actor's");
    assert!(kept() == before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_batch_past_the_process_limit_on_memory_gets_a_message() {
    let scratch = Scratch::new();
    let script = r#"ulimit -v 2000000; exec "$0" Pendulum-v1 --device cpu --set rollout.envs=1500000"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_train")]).current_dir(scratch.path(""));
    assert_one_error(shell.output().unwrap(), "lower `rollout.envs`");
}
