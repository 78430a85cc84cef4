//! The other algorithms of the papers.

use fdual_envs::Env;
use fdual_model::TensorFile;
use fdual_objectives::{Custom, Family, Generator};
use fdual_scalar::Scalar;
use fdual_train::{Config, SavedRun, Setup, Trainer};

use crate::scratch::{ON_ANY_CPU, Scratch, curves};

const TARGETS: [(&str, f64); 2] = [("Pendulum-v1", -600.0), ("HalfCheetah-v5", 1000.0)];

#[test]
fn every_variant_learns_with_its_defaults() {
    let scratch = Scratch::new();
    for change in [
        "algo=msa",
        "algo=a2c",
        "objective.setting=average-reward",
        "objective.critic=residual",
        "objective.control_variate=false",
        "objective.divergence=total-variation",
    ] {
        for (task, target) in TARGETS {
            let run = format!("{task}_{change}");
            scratch.succeeds(&format!("{task} {ON_ANY_CPU} --set {change} --set eval.times=1 --out {run}"));
            let summary = scratch.summary(&run);
            assert!(
                summary["steps"].as_u64() < Some(1_010_000) && summary["eval_return"].as_f64().unwrap() >= target,
                "{change}: {summary}"
            );
            assert_eq!(curves(&scratch.path(&run)).contains_key("dual/gain"), change.contains("average"));
        }
    }
}

/// Le Cam's, scaled so that f″(1) = 1.
struct Triangular;

impl Generator for Triangular {
    fn generator<S: Scalar>(&self, x: S) -> S {
        (x - 1.0).square() / (x + 1.0)
    }

    fn weight<S: Scalar>(&self, y: S) -> S {
        (-y + 1.0).sqrt().recip() * 2.0 - 1.0
    }
}

#[test]
fn a_users_divergence_learns_and_its_run_is_usable_without_it() {
    let scratch = Scratch::new();
    let own = Family::Custom(Custom::new(&Triangular));
    for (task, target) in TARGETS {
        let mut config = Config::for_task(task, &["device=cpu", "eval.times=1"]).unwrap();
        config.objective.divergence = own.into();
        let trainer = Trainer::new(config, Setup { out: Some(&scratch.path(task)), ..Setup::default() }).unwrap();
        assert!(trainer.run().unwrap().eval_return >= target);
    }
    scratch.succeeds("eval Pendulum-v1");
    scratch.fails("resume Pendulum-v1 --steps 300k", "only the Rust program that defines it");
    let mut run = SavedRun::open_with(&scratch.path("Pendulum-v1"), &["steps=210k"], None).unwrap();
    run.config.objective.divergence = own.into();
    assert!(Trainer::resume(run).unwrap().run().unwrap().steps >= 210_000);
}

#[test]
fn episodic_reps_swings_the_pendulum_up() {
    let scratch = Scratch::new();
    let mut env = Env::new(fdual_envs::make("Pendulum-v1").unwrap().as_ref());
    let hanging = (0..).find(|&seed| env.reset(Some(seed))[0] < -0.99).unwrap();
    scratch.succeeds(&format!("Pendulum-v1 --algo episodic-reps --device cpu --seed {hanging} --out run"));
    let read = |file: &TensorFile| file.get("actions", &[200, 1]).map(Vec::from);
    let plan = TensorFile::load(&scratch.path("run/policy.safetensors"), &["plan 1"], read).unwrap();
    env.reset(Some(hanging));
    let heights: Vec<f32> = plan.iter().map(|&torque| env.step(&[torque]).unwrap().observation[0]).collect();
    // Within 0.3 rad of upright for a whole second.
    assert!(heights.windows(20).any(|second| second.iter().all(|&height| height > 0.955)), "{heights:?}");

    let report: serde_json::Value = serde_json::from_str(&scratch.succeeds("eval run --json")).unwrap();
    assert_eq!(report["mean_return"], scratch.summary("run")["eval_return"]);
    scratch.succeeds("render run --gif swing.gif --seconds 1");
    scratch.fails("export run --onnx plan.onnx", "open-loop plan");
}

#[test]
fn an_episodic_run_resumes_exactly() {
    let scratch = Scratch::new();
    let start = "Reacher-v5 --algo episodic-reps --device cpu --set rollout.envs=20 --steps";
    scratch.succeeds(&format!("{start} 10k --out whole"));
    scratch.succeeds(&format!("{start} 4k --out parts"));
    scratch.succeeds("resume parts --steps 10k");
    assert_eq!(scratch.read("whole/policy.safetensors"), scratch.read("parts/policy.safetensors"));
    scratch.fails(&format!("{start} 1 --set plan.knots=1025"), "from 2 to 1024");
}

const MACHINE: &str = "state,action,next_state,probability,reward
new,run,new,0.75,4
new,run,worn,0.25,4
new,repair,new,1,0
worn,run,worn,0.9,1
worn,run,new,0.1,1
worn,repair,new,1,-1
";

#[test]
fn tabular_finds_the_optimum_however_the_file_was_saved() {
    let scratch = Scratch::new();
    let spreadsheet = MACHINE.replace("next_state", "Next State").replace(',', "; ").replace('.', ",");
    let spreadsheet = format!("sep=;\nA machine, and its repairs;;;;\n{spreadsheet}").replace('\n', "\r\n");
    std::fs::write(scratch.path("clean.csv"), MACHINE).unwrap();
    std::fs::write(scratch.path("saved 表.csv"), format!("\u{feff}{spreadsheet};;;;\r\n\r\n")).unwrap();
    for algo in ["reps", "bregman", "natural-gradient", "kakade"] {
        scratch.succeeds(&format!("tabular clean.csv --algo {algo} --out {algo}"));
        // Four steps that pay 4, and then a repair.
        assert!((scratch.summary(algo)["gain"].as_f64().unwrap() - 3.0).abs() < 1e-6, "{algo}");
        assert_eq!(curves(&scratch.path(algo))["eval/gain"].len(), 31);
    }
    scratch.succeeds("tabular saved␣表.csv --out saved");
    ["states", "policy"]
        .iter()
        .for_each(|field| assert_eq!(scratch.summary("saved")[field], scratch.summary("reps")[field]));
    for (world, best) in [("chain", "on"), ("grid:4x1", "right")] {
        scratch.succeeds(&format!("tabular {world} --out {best}"));
        let summary = scratch.summary(best);
        let action = summary["actions"].as_array().unwrap().iter().position(|name| name == best).unwrap();
        assert!(summary["policy"][1][action].as_f64().unwrap() > 0.999, "{summary}");
    }
}

#[test]
fn a_faulty_mdp_is_refused_by_state_and_action() {
    let scratch = Scratch::new();
    for (right, wrong, message) in [
        ("0.9,1", "0.8,1", "state `worn`, action `run`: its probabilities sum to 0.9, not 1"),
        ("new,repair,new,1,0\n", "", "state `new`, action `repair`: its probabilities sum to 0, not 1"),
        ("0.25", "-0.25", "state `new`, action `run`: -0.25 is not a probability"),
        ("1,-1", "1,nan", "state `worn`, action `repair`: a reward must be"),
        ("0.25", "a quarter", "line 3: `probability`: invalid float"),
        ("new,run,worn", "new,run,new", "no policy leads from `new` to `worn`"),
        (",reward", ",prize", "line 1: it must name the columns"),
    ] {
        std::fs::write(scratch.path("mdp.csv"), MACHINE.replace(right, wrong)).unwrap();
        scratch.fails("tabular mdp.csv", message);
    }
    scratch.fails("tabular grid:9999x9999", "1 to 4096 states");
    scratch.fails("tabular chian", "is not chain");
    scratch.fails("tabular chain --epsilon 0", "must be from");
}
