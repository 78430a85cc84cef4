//! Using what a run saved.

use crate::scratch::{QUICK, Scratch, curves};

fn evaluation(scratch: &Scratch, arguments: &str) -> serde_json::Value {
    serde_json::from_str(&scratch.succeeds(&format!("eval {arguments} --json"))).unwrap()
}

#[test]
fn a_trained_hopper_scores_the_same_in_a_new_process() {
    let scratch = Scratch::new();
    scratch.succeeds("Hopper-v5 --device cpu --steps 200k --set eval.times=20 --out run");
    let summary = scratch.summary("run");
    let last = evaluation(&scratch, "run");
    let best = evaluation(&scratch, "run --best");
    assert_eq!((&last["mean_return"], &last["mean_length"]), (&summary["eval_return"], &summary["eval_length"]));
    assert_eq!(best["mean_return"], summary["best_eval_return"]);
    let highest = curves(&scratch.path("run"))["eval/mean_reward"].iter().map(|point| point.1).fold(0.0, f32::max);
    assert!(highest > 300.0 && highest == best["mean_return"].as_f64().unwrap() as f32);

    let few = evaluation(&scratch, "run --episodes 5 --seed 9");
    let [low, mean, high] = [&few["confidence_interval"][0], &few["mean_return"], &few["confidence_interval"][1]]
        .map(|value| value.as_f64());
    assert!(few["episodes"] == 5 && low < mean && mean < high);
}

#[test]
fn a_new_run_can_start_from_a_saved_policy() {
    let scratch = Scratch::new();
    scratch.succeeds("Pendulum-v1 --device cpu --set model.hidden=[48,48] --out source");
    scratch.succeeds("Pendulum-v1 --device cpu --init source --steps 4096 --set update.learning_rate=0 --out next");
    let [source, next] = ["source", "next"].map(|run| scratch.summary(run)["eval_return"].as_f64().unwrap());
    assert!(source > -600.0 && (next / source - 1.0).abs() < 0.1, "{next} against {source}");
    assert!(curves(&scratch.path("next"))["train/explained_variance"][0].1 > 0.8);
}

#[test]
fn a_picture_lasts_as_long_as_its_episode() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{QUICK} --out run"));
    scratch.succeeds("render run --gif swing.gif --seconds 1.5");
    let bytes = scratch.read("swing.gif");
    let frames: Vec<_> = gif::Decoder::new(&bytes[..]).unwrap().into_iter().map(Result::unwrap).collect();
    assert_eq!(frames.iter().map(|frame| frame.delay).sum::<u16>(), 150);
    assert_ne!(frames[0].buffer, frames[20].buffer);
}
