//! The readers of users' files meet damaged ones with an error or a result, and never with a panic.
//!
//! Each test damages `FDUAL_FUZZ_CASES` files, or a few hundred. A case follows from its number alone.

use std::panic::{RefUnwindSafe, catch_unwind};
use std::path::Path;

use fdual_envs::{RecordedTask, Task, VectorEnv};
use fdual_exact::Mdp;
use fdual_physics::{Mjcf, Model};
use fdual_train::Config;
use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;

use crate::scratch::Scratch;

/// What may take the place of a word or a number.
const AWKWARD_WORDS: &str = "0 -0 -1 1 2 7 40 0.5 1e-320 1e308 -1e308 1e999 nan inf 4294967296 18446744073709551616 \
    999999999 1M true none ∞ \u{feff} \" ' < > / & = [ ] { } , ; . &#0; [[]]";

/// Splits text into words and numbers, and the single characters between them.
fn tokens(text: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let word_length = rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word_length.max(first.len_utf8()));
        tokens.push(token);
        rest = after;
    }
    tokens
}

/// One of the originals, with a few of its tokens replaced, dropped or repeated, and now and then a byte changed.
fn damaged(originals: &[String], case: u64) -> Vec<u8> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(case);
    let awkward: Vec<&str> = AWKWARD_WORDS.split(' ').collect();
    let donor = tokens(originals.choose(rng).unwrap());
    let mut tokens = tokens(originals.choose(rng).unwrap());
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..tokens.len());
        let span = at..tokens.len().min(at + rng.random_range(1..40));
        let number = (at..tokens.len()).find(|&index| tokens[index].parse::<f64>().is_ok()).unwrap_or(at);
        let earlier_numbers = tokens[..number].iter().rev().filter(|token| token.parse::<f64>().is_ok());
        let earlier_number = earlier_numbers.copied().nth(rng.random_range(0..8)).unwrap_or("1");
        match rng.random_range(0..12) {
            0 => drop(tokens.splice(span, [""])),
            1 => drop(tokens.splice(at..at, tokens[span].repeat(rng.random_range(1..200)))),
            2 => tokens[at] = donor.choose(rng).unwrap(),
            3 => tokens[at] = awkward.choose(rng).unwrap(),
            4..8 => tokens[number] = earlier_number,
            _ => tokens[number] = awkward.choose(rng).unwrap(),
        }
    }
    let mut bytes = tokens.concat().into_bytes();
    if let Some(byte) = bytes.choose_mut(rng).filter(|_| case.is_multiple_of(16)) {
        *byte = rng.random();
    }
    bytes
}

/// `accepts` reads a file and says whether it was sound.
fn fuzz(originals: &[String], accepts: impl Fn(&Path) -> bool + RefUnwindSafe) {
    let cases = std::env::var("FDUAL_FUZZ_CASES").map_or(400, |count| count.parse().unwrap());
    let scratch = Scratch::new();
    let path = scratch.path("damaged");
    let mut accepted = 0;
    for case in 0..cases {
        let bytes = damaged(originals, case);
        std::fs::write(&path, &bytes).unwrap();
        let verdict = catch_unwind(|| accepts(&path));
        accepted += u64::from(verdict.unwrap_or_else(|_| panic!("case {case}:\n{}", String::from_utf8_lossy(&bytes))));
    }
    println!("{accepted} of {cases} damaged files were accepted");
    assert!(accepted > cases / 50 && accepted < cases, "the damage must be neither always fatal nor never");
}

fn files_in(folder: &str, extension: &str) -> Vec<String> {
    let mut paths: Vec<_> = Path::new(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn damaged_robots() {
    let folder = std::env::var("FDUAL_FUZZ_ROBOTS").unwrap_or("../../envs/physics/tests/fixtures".into());
    fuzz(&files_in(&folder, "xml"), |path| {
        let described = Mjcf::read(path).and_then(|file| file.description());
        let Ok(model) = described.and_then(|description| Model::new(&description)) else { return false };
        let controls = vec![0.5; model.control_ranges().len()];
        model.step(&model.rest_state::<f64>(), &controls, &model.no_variation(), 1);
        true
    });
}

#[test]
fn damaged_configs() {
    let mut originals = files_in("../../configs", "toml");
    originals.extend(files_in("tests/fixtures/format-1", "toml"));
    originals.push(Config::for_task("Ant-v5", &[""; 0]).unwrap().to_toml());
    fuzz(&originals, |path| {
        let Ok(mut config) = Config::from_file(path, &["env.name=Hopper-v5"]) else { return false };
        assert!(config.iterations() > 0 && !config.to_toml().is_empty());
        config.settings().is_ok() && fdual_envs::make_with(&config.env.name, &mut config.env.options).is_ok()
    });
}

#[test]
fn damaged_recordings() {
    let recorded = |name| RecordedTask::of(fdual_envs::make(name).unwrap().as_ref()).unwrap();
    let arm =
        Config::from_file(Path::new("tests/fixtures/task-1/config.toml"), &[""; 0]).unwrap().env.recorded.unwrap();
    let originals = [recorded("Pendulum-v1"), recorded("InvertedPendulum-v5"), arm];
    fuzz(&originals.map(|task| serde_json::to_string(&task).unwrap()), |path| {
        let Ok(task) = serde_json::from_slice::<RecordedTask>(&std::fs::read(path).unwrap()) else { return false };
        let Ok(mut envs) = VectorEnv::try_new(&task, 1) else { return false };
        envs.reset(None);
        envs.step(&vec![0.5; task.action_space().size()]).unwrap();
        task.scene(&envs.whole_states().into_iter().map(f64::from).collect::<Vec<_>>());
        true
    });
}

#[test]
fn damaged_tables() {
    let table = "state,action,next_state,probability,reward\nnew,run,new,0.75,4\nnew,run,worn,0.25,4\n\
        new,repair,new,1,0\nworn,run,worn,1,1\n\"worn\",repair,new,1,-1\n";
    let originals = [table.into(), format!("sep=;\n{}", table.replace(',', ";").replace('.', ","))];
    fuzz(&originals, |path| Mdp::read(path).is_ok_and(|mdp| mdp.evaluate(&mdp.uniform_policy()).is_ok()));
}
