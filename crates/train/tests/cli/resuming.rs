//! Runs that are stopped, killed and carried on.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use fdual_model::TensorFile;
use fdual_train::{Config, SavedRun, Setup, Trainer};
use rand::prelude::*;

use crate::scratch::{QUICK, Scratch, curves};

fn checkpoint(scratch: &Scratch, run: &str) -> TensorFile {
    TensorFile::load(&scratch.path(run).join("checkpoint.safetensors"), &["checkpoint 1"], |file| Ok(file.clone()))
        .unwrap()
}

fn ledger(scratch: &Scratch, run: &str) -> serde_json::Value {
    serde_json::from_str(&checkpoint(scratch, run).note.unwrap()).unwrap()
}

/// Weights, optimiser, normalisers, environments and every curve.
fn assert_same_run(scratch: &Scratch, runs: [&str; 2]) {
    let [first, second] = runs.map(|run| {
        let mut state = checkpoint(scratch, run);
        state.note = None;
        let policies = ["policy", "best_policy"].map(|name| scratch.read(&format!("{run}/{name}.safetensors")));
        (state, policies, curves(&scratch.path(run)), scratch.summary(run)["eval_return"].clone())
    });
    assert_eq!(first.2, second.2);
    assert!(first == second);
}

#[test]
fn a_run_stopped_half_way_ends_as_an_unbroken_one() {
    let keeping = ["steps=40960", "rollout.envs=32", "rollout.steps=8", "rollout.keep=8"];
    // The buffer has turned by the time that the run stops.
    let buffered = ["steps=40960", "algo=fdual-q", "q.buffer=10k", "q.reuse=1"];
    for keys in [["steps=40960", "rollout.envs=32", "rollout.steps=64", "rollout.keep=1"], keeping, buffered] {
        let scratch = Scratch::new();
        for (run, stop_at) in [("unbroken", u64::MAX), ("stopped", 10 * 2048)] {
            let config = Config::for_task("Hopper-v5", &[&keys[..], &["device=cpu"]].concat()).unwrap();
            let trainer = Trainer::new(config, Setup { out: Some(&scratch.path(run)), ..Setup::default() }).unwrap();
            let ended = trainer.run_with(|progress| {
                if progress.steps == stop_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            assert_eq!(ended.unwrap().is_none(), run == "stopped");
        }
        Trainer::resume(SavedRun::open(&scratch.path("stopped")).unwrap()).unwrap().run().unwrap();
        assert_same_run(&scratch, ["unbroken", "stopped"]);
    }
}

#[test]
fn fifty_kills_change_nothing() {
    let scratch = Scratch::new();
    let mut rng = StdRng::seed_from_u64(0);
    let start =
        "Hopper-v5 --device cpu --steps 4M --set model.hidden=[16] --set eval.times=40 --set checkpoint.seconds=0.004";
    scratch.succeeds(&format!("{start} --set checkpoint.seconds=1e6 --out unbroken"));
    let mut kills = 0;
    let mut checkpoints = std::collections::BTreeSet::new();
    while kills < 50 {
        let arguments = if scratch.path("killed/config.toml").exists() {
            "resume killed".into()
        } else {
            format!("{start} --out killed")
        };
        let mut child = scratch.command(&arguments).spawn().unwrap();
        // Most kills come at a random moment after the next checkpoint, however fast the machine is. The rest come in
        // start-up.
        let saved = || std::fs::read(scratch.path("killed/checkpoint.safetensors")).ok();
        let before = saved();
        while kills % 4 != 0 && saved() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(rng.random_range(0..25_000)));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(!output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"), "{output:?}");
        checkpoints.extend(saved().map(|_| ledger(&scratch, "killed")["iterations"].as_u64()));
        kills += 1;
    }
    assert!(checkpoints.len() > 30);
    scratch.succeeds("resume killed");
    assert_same_run(&scratch, ["unbroken", "killed"]);
    assert_eq!(
        scratch.files().keys().filter(|file| file.file_name().unwrap().to_string_lossy().starts_with('.')).count(),
        2
    );
}

#[cfg(unix)]
#[test]
fn a_signal_stops_the_run_at_a_checkpoint_and_a_second_process_is_refused() {
    let scratch = Scratch::new();
    for signal in ["INT", "TERM"] {
        let child = scratch.command(&format!("Pendulum-v1 --device cpu --steps 1G --out {signal}")).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        while !scratch.path(signal).join("config.toml").exists() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        let second = scratch.command(&format!("resume {signal}")).output().unwrap();
        std::process::Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
        crate::scratch::assert_one_error(second, "another process is training");
        let steps = (ledger(&scratch, signal)["iterations"].as_u64().unwrap() + 1) * 2048;
        scratch.succeeds(&format!("resume {signal} --steps {steps}"));
        assert_eq!(scratch.summary(signal)["steps"], steps);
    }
}

#[test]
fn an_extended_run_follows_the_schedule_of_its_new_total() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out extended"));
    scratch.succeeds(&format!("{QUICK} --out planned").replace("5120", "10240"));
    let summary = scratch.read("extended/summary.json");
    scratch.succeeds("resume extended");
    assert_eq!(scratch.read("extended/summary.json"), summary);
    scratch.succeeds("resume extended --steps 10240");
    let [extended, planned] =
        ["extended", "planned"].map(|run| curves(&scratch.path(run)).remove("train/learning_rate").unwrap());
    assert_eq!((extended.len(), &extended[20..]), (40, &planned[20..]));
}

#[test]
fn steps_keep_rising_past_32_bits() {
    let scratch = Scratch::new();
    for bits in [31, 32] {
        let run = format!("run{bits}");
        scratch.succeeds(&format!("{QUICK} --out {run}"));
        let mut file = checkpoint(&scratch, &run);
        let mut ledger = ledger(&scratch, &run);
        let iterations = ((1u64 << bits) - 1000) / 256;
        ledger["iterations"] = iterations.into();
        file.note = Some(ledger.to_string());
        file.save(&scratch.path(&run).join("checkpoint.safetensors"), "checkpoint 1").unwrap();
        scratch.succeeds(&format!("resume {run} --steps {}", (iterations + 200) * 256));
        let steps: Vec<i64> = curves(&scratch.path(&run))["train/std"].iter().map(|point| point.0).collect();
        assert!(steps.is_sorted_by(|a, b| a < b) && steps[steps.len() - 2] > 1 << bits);
    }
}

/// The fixture is never made anew: it stands for what users have on their disks.
#[test]
fn a_run_in_format_1_still_opens() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("run")).unwrap();
    for entry in std::path::PathBuf::from("tests/fixtures/format-1").read_dir().unwrap().flatten() {
        std::fs::copy(entry.path(), scratch.path("run").join(entry.file_name())).unwrap();
    }
    let then = scratch.summary("run")["eval_return"].as_f64().unwrap();
    let now: serde_json::Value = serde_json::from_str(&scratch.succeeds("eval run --json")).unwrap();
    assert!((now["mean_return"].as_f64().unwrap() / then - 1.0).abs() < 1e-3, "{now} against {then}");
    scratch.succeeds("resume run --steps 2k");
    scratch.succeeds("run/config.toml --init run --out next");
    assert_eq!(scratch.summary("run")["diverged_episodes"], 0);
}
