//! Several runs from one command: `--seeds`, `compare` and `tune`.

use fdual_train::{Config, final_returns};
use serde_json::Value;

use crate::scratch::{QUICK, Scratch, curves};

fn json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&scratch.read(name)).unwrap()
}

#[test]
fn seeds_trained_together_equal_runs_of_their_own_and_resume_together() {
    let scratch = Scratch::new();
    let quick = format!("{QUICK} --set update.schedule=constant");
    let printed = scratch.succeeds(&format!("{quick} --seed 4 --seeds 3 --out all"));
    assert!(printed.contains("Seed 6: return") && printed.contains("95% confidence"), "{printed}");
    scratch.succeeds(&format!("{quick} --seed 5 --out alone"));
    assert_eq!(curves(&scratch.path("all/seed-5")), curves(&scratch.path("alone")));

    scratch.succeeds("resume all --steps 10240");
    scratch.succeeds("resume alone --steps 10240");
    for file in ["config.toml", "policy.safetensors", "value.safetensors"] {
        assert!(scratch.read(&format!("all/seed-5/{file}")) == scratch.read(&format!("alone/{file}")), "{file}");
    }
    scratch.fails(&format!("{quick} --seeds 2 --out all"), "already has files");
}

#[test]
fn a_comparison_tells_a_difference_from_noise_and_skips_what_is_finished() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("=idle<b>.toml"), "env = 'Hopper-v5'\nupdate.learning_rate = 0\n").unwrap();
    std::fs::write(scratch.path("same.toml"), "").unwrap();
    let command = "compare Pendulum-v1@80k --algos fdual,=idle<b>.toml,same.toml --device cpu --out grid --seeds";
    scratch.succeeds(&format!("{command} 2"));
    let first = scratch.files();
    let printed = scratch.succeeds(&format!("{command} 5"));
    assert!(printed.contains("fdual is ahead of idle-b-; fdual and same are within noise"), "{printed}");
    let now = scratch.files();
    assert!(
        first.iter().filter(|(path, _)| path.to_string_lossy().contains("seed-")).all(|(path, old)| now[path] == *old)
    );

    let results = json(&scratch, "grid/results.json");
    let run = scratch.summary("grid/Pendulum-v1/fdual/seed-5");
    let cell = &results["tasks"][0]["cells"][0];
    assert_eq!(cell["runs"][4]["seed"], 5);
    assert!((cell["runs"][4]["eval_return"].as_f64().unwrap() - run["eval_return"].as_f64().unwrap()).abs() < 1e-9);
    assert_eq!(cell["curve"].as_array().unwrap().last().unwrap()["steps"], run["steps"]);
    let table = String::from_utf8(scratch.read("grid/results.csv")).unwrap();
    assert!(table.lines().count() == 16 && !table.contains('='), "{table}");

    scratch.fails(&format!("{command} 5 --set objective.gamma=0.5"), "another `objective.gamma`");
}

#[test]
fn a_label_keeps_its_dots_and_finds_a_folder_that_was_stored_without_them() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("lr0.1.toml"), "update.learning_rate = 0.1").unwrap();
    let command = "compare Pendulum-v1@4k --algos ppo,lr0.1.toml --seeds 1 --device cpu --out grid";
    assert!(scratch.succeeds(command).contains("lr0.1"));
    std::fs::rename(scratch.path("grid/Pendulum-v1/lr0.1"), scratch.path("grid/Pendulum-v1/lr0-1")).unwrap();
    scratch.succeeds(command);
    assert!(!scratch.path("grid/Pendulum-v1/lr0.1").exists());
}

#[test]
fn a_comparison_checks_every_entry_before_it_writes() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("report.html"), "mine").unwrap();
    for (arguments, message) in [
        ("Pendulum-v1 Hoper-v5 --out grid", "Hopper-v5"),
        ("Pendulum-v1 --algos fdual,pop --out grid", "`algo`"),
        ("Pendulum-v1 --algos ppo,PPO --out grid", "both named"),
        ("Pendulum-v1 --algos missing.toml --out grid", "missing.toml"),
        ("Pendulum-v1 --out .", "already has files"),
    ] {
        scratch.fails(&format!("compare {arguments}"), message);
    }
}

#[test]
fn a_trial_gets_the_return_of_its_own_run() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    let config = Config::from_file(&scratch.path("run/config.toml"), &[""; 0]).unwrap();
    let mut alike = config.clone();
    let mut unlike = config.clone();
    (alike.update.learning_rate, unlike.update.epochs.0) = (1e-5, 1);
    let returns: Vec<f64> = final_returns(&[alike, unlike, config], None).unwrap().into_iter().flatten().collect();
    assert!((returns[2] - scratch.summary("run")["eval_return"].as_f64().unwrap()).abs() < 1e-9);
    assert!(returns[0] != returns[2] && returns[1] != returns[2]);
}

#[test]
fn a_search_leaves_a_bad_start_and_is_replayed_from_its_record() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("start.toml"), "env = 'Pendulum-v1'\nsteps = '100k'\nupdate.learning_rate = 4e-4\n")
        .unwrap();
    let space =
        "update.learning_rate = { low = 1e-4, high = 1e-2, scale = 'log' }\n[ppo]\nobjective.clip = [0.1, 0.2]\n";
    std::fs::write(scratch.path("space.toml"), space).unwrap();
    let command = "tune start.toml --space space.toml --trials 24 --seeds 3 --device cpu --out search";
    let printed = scratch.succeeds(command);
    let found = Config::from_file(&scratch.path("search/config.toml"), &[""; 0]).unwrap();
    assert!(found.update.learning_rate > 8e-4 && found.seed == 1 && !printed.contains("clip"), "{printed}");

    let whole = scratch.files();
    let mut cut = json(&scratch, "search/trials.json");
    let seeds: Vec<u64> =
        cut["trials"].as_array().unwrap().iter().map(|trial| trial["seed"].as_u64().unwrap()).collect();
    assert_eq!(seeds, (101..128).chain(125..128).collect::<Vec<_>>());
    cut["trials"].as_array_mut().unwrap().truncate(16);
    std::fs::write(scratch.path("search/trials.json"), cut.to_string()).unwrap();
    assert_eq!(scratch.succeeds(command), printed);
    assert!(scratch.read("search/config.toml") == whole[&scratch.path("search/config.toml")].clone().unwrap());
    assert!(scratch.read("search/trials.json") == whole[&scratch.path("search/trials.json")].clone().unwrap());
    scratch.fails(&command.replace("24", "32"), "already has files");
}

#[test]
fn a_bad_space_is_refused_by_its_key() {
    let scratch = Scratch::new();
    for (space, message) in [
        ("update.learning_rat = [0.1]", "the nearest is `update.learning_rate`"),
        ("objective.gamma = { low = 0.9, high = 1, scale = 'horizon' }", "a horizon below 1"),
        ("objective.gamma = { low = 0.9, high = 2 }", "`objective.gamma`: must be from"),
        ("objective.gamma = { low = 0.9 }", "missing field `high`"),
        ("objective.gamma = 0.9", "a list of choices"),
        ("", "no key to search"),
    ] {
        std::fs::write(scratch.path("space.toml"), space).unwrap();
        scratch.fails("tune Pendulum-v1 --space space.toml --out search", message);
    }
}
