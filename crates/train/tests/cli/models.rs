//! Other networks than the default ones, and the adaptive learning rate.

use fdual_model::TensorFile;

use crate::scratch::{ON_ANY_CPU, QUICK, Scratch, curves};

const UNUSUAL: &str = "--set model.activation=ELU --set model.normalise=true --set model.critic_hidden=24,8";

#[test]
fn each_activation_learns_with_and_without_normalised_layers() {
    let scratch = Scratch::new();
    for activation in ["tanh", "relu", "elu", "silu"] {
        for normalise in [false, true] {
            let run = format!("{activation}-{normalise}");
            let model = format!("--set model.activation={activation} --set model.normalise={normalise}");
            scratch.succeeds(&format!("Pendulum-v1 {ON_ANY_CPU} {model} --set eval.times=1 --out {run}"));
            let summary = scratch.summary(&run);
            let earned = &summary["eval_return"];
            assert!(earned.as_f64().unwrap() > -300.0, "{run}: {earned}");
            let report: serde_json::Value =
                serde_json::from_str(&scratch.succeeds(&format!("eval {run} --json"))).unwrap();
            assert_eq!(&report["mean_return"], earned);

            let formats = if run == "tanh-false" { ["policy 1", "value 1"] } else { ["policy 2", "value 2"] };
            for (kind, format) in ["policy", "value"].into_iter().zip(formats) {
                let file = scratch.path(&format!("{run}/{kind}.safetensors"));
                TensorFile::load(&file, &[format], |_| Ok(())).unwrap();
            }
        }
    }
}

#[test]
fn such_a_run_resumes_exactly_and_hands_its_networks_on() {
    let scratch = Scratch::new();
    let start = format!("{QUICK} {UNUSUAL} --set update.schedule=adaptive --set update.target_kl=0.002");
    scratch.succeeds(&format!("{start} --out whole"));
    scratch.succeeds(&format!("{} --out parts", start.replace("5120", "2048")));
    scratch.succeeds("resume parts --steps 5120");
    assert_eq!(scratch.read("whole/policy.safetensors"), scratch.read("parts/policy.safetensors"));
    let rates = &curves(&scratch.path("whole"))["train/learning_rate"];
    assert!(rates.array_windows().any(|[earlier, later]| later.1 > earlier.1), "{rates:?}");
    assert!(rates.array_windows().any(|[earlier, later]| later.1 < earlier.1), "{rates:?}");

    scratch.succeeds("render whole --gif swing.gif --seconds 0.2");
    scratch.succeeds("Pendulum-v1 --device cpu --init whole --steps 1 --out next");
    let config = String::from_utf8(scratch.read("next/config.toml")).unwrap();
    assert!(config.contains("activation = \"elu\"") && config.contains("critic_hidden = [24, 8]"), "{config}");
    scratch.fails(
        "Pendulum-v1 --init whole --set model.activation=relu",
        "has normalised elu layers of [3, 16, 1] units, but this run needs normalised relu layers",
    );
}

#[test]
fn a_resume_refuses_another_activation() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    let config = String::from_utf8(scratch.read("run/config.toml")).unwrap();
    std::fs::write(scratch.path("run/config.toml"), config.replace("tanh", "relu")).unwrap();
    scratch.fails("resume run --steps 9k", "`model.activation` is not what the run");
    scratch.fails("eval run", "the saved policy has tanh layers");
}

#[test]
fn keys_that_cannot_work_are_refused() {
    let scratch = Scratch::new();
    for (changes, message) in [
        ("model.activation=gelu", "expected one of `tanh`, `relu`, `elu`, `silu`"),
        ("model.critic_hidden=0", "`model.critic_hidden`: must be from 1 to 4096"),
        ("model.normalise=true --set model.hidden=8,1", "a layer of one unit"),
        ("model.activation=relu --set model.hidden=[]", "there is no hidden layer"),
        ("update.target_kl=0.02", "`update.schedule` is not `adaptive`"),
        ("update.schedule=adaptive --algo a2c", "adaptive needs two epochs or minibatches"),
        ("model.policy_keys=state", "only a Python environment's `Dict`"),
        ("model.critic_keys=a,a", "none twice"),
        ("model.activation=relu --algo episodic-reps", "episodic-reps does not use it"),
    ] {
        scratch.fails(&format!("Pendulum-v1 --set {changes}"), message);
    }
}
