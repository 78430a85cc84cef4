//! Kept batches and `fdual-q`, as users meet them.

use fdual_train::Config;

use crate::scratch::{Scratch, curves};

const SMALL: &str = "Pendulum-v1 --device cpu --set eval.episodes=8 --set model.hidden=16 --set model.critic_hidden=16";
const KEEPING: &str = "--set rollout.envs=8 --set rollout.steps=8 --set rollout.keep=4";
const BUFFERED: &str = "--algo fdual-q --set q.buffer=1k --set q.reuse=4";

#[test]
fn seeds_that_train_together_equal_those_trained_alone() {
    for keys in [KEEPING, BUFFERED] {
        let scratch = Scratch::new();
        scratch.succeeds(&format!("{SMALL} {keys} --steps 2k --seeds 2 --out both"));
        scratch.succeeds(&format!("{SMALL} {keys} --steps 2k --seed 2 --out alone"));
        assert_eq!(scratch.read("both/seed-2/policy.safetensors"), scratch.read("alone/policy.safetensors"));
        assert_ne!(scratch.read("both/seed-1/policy.safetensors"), scratch.read("alone/policy.safetensors"));
        assert!(curves(&scratch.path("alone"))["dual/temperature"].iter().all(|point| point.1 > 0.0));
    }
}

#[test]
fn both_can_be_compared_tuned_exported_and_started_from_each_other() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!(
        "compare {SMALL} --algos fdual,fdual-q --set rollout.keep=2 --steps 1k --seeds 2 --out study"
    ));
    assert_eq!(scratch.summary("study/Pendulum-v1/fdual-q/seed-2")["algo"], "fdual-q");
    scratch.succeeds(&format!("tune {SMALL} {BUFFERED} --steps 500 --trials 8 --seeds 1 --out tuned"));
    scratch.succeeds("export study/Pendulum-v1/fdual-q/seed-1 --onnx policy.onnx");
    for (from, to) in [("fdual", "fdual-q"), ("fdual-q", "fdual"), ("fdual-q", "fdual-q")] {
        let start = format!("study/Pendulum-v1/{from}/seed-1");
        let still = "--steps 1 --set update.learning_rate=0 --set eval.episodes=8";
        scratch.succeeds(&format!("Pendulum-v1 --device cpu --algo {to} --init {start} {still} --out {from}-{to}"));
        let weights = |run: &str| {
            let policy = fdual_model::Actor::load(
                &scratch.path(run).join("policy.safetensors"),
                &fdual_learner::Device::Cpu.for_tensors(),
            );
            policy.unwrap().policy.mean.to_parameters()
        };
        assert_eq!(weights(&format!("{from}-{to}")), weights(&start));
    }
}

#[test]
fn a_config_of_an_earlier_release_keeps_no_batches_whatever_the_preset_does() {
    let released = "tests/fixtures/format-1/config.toml".as_ref();
    let earlier = Config::from_file(released, &["env=HalfCheetah-v5"]).unwrap();
    let today = Config::for_task("HalfCheetah-v5", &[""; 0]).unwrap();
    assert_eq!((earlier.env.name.as_str(), earlier.rollout.keep.0), ("HalfCheetah-v5", 1));
    assert_eq!(earlier.model.precision, fdual_learner::Precision::Mixed);
    assert!(today.rollout.keep.0 > 1);
}

#[test]
fn what_they_cannot_do_is_refused_before_anything_is_written() {
    let scratch = Scratch::new();
    for (keys, message) in [
        ("--algo fdual-q --set q.buffer=16M", "the buffers need"),
        ("--set rollout.keep=4096 --set rollout.envs=4096", "the buffers need"),
        ("--set rollout.keep=0", "`rollout.keep`: must be from 1"),
        ("--set q.reuse=8", "fdual does not use it"),
        ("--algo fdual-q --set rollout.keep=4", "fdual-q does not use it"),
        ("--algo fdual-q --set q.actions=3", "must be even"),
        ("--algo fdual-q --set q.recency=0.5", "`q.recency`: must be from 1"),
        ("--algo fdual-q --set q.buffer=10", "at least one batch"),
        ("--algo fdual-q --set objective.setting=average-reward", "must be `discounted`"),
    ] {
        scratch.fails(&format!("Humanoid-v5 --device cpu {keys}"), message);
    }
    scratch.succeeds(&format!("{SMALL} {BUFFERED} --steps 100 --out run"));
    let config = String::from_utf8(scratch.read("run/config.toml")).unwrap();
    std::fs::write(scratch.path("run/config.toml"), config.replace("buffer = 1000", "buffer = 2000")).unwrap();
    scratch.fails("resume run --steps 200", "q.buffer");
}

#[test]
fn a_checkpoint_holds_only_the_part_of_the_buffer_that_has_been_written() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{SMALL} --algo fdual-q --set q.buffer=1M --steps 1k --out run"));
    assert!(scratch.read("run/checkpoint.safetensors").len() < 100_000);
}
