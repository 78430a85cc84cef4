//! Reads the fixtures that `make_fixtures.py` records, and judges a simulator by them.

use fdual_envs::Task;

pub fn file(task: &str) -> Vec<u8> {
    // Tests of other crates include this module.
    let package = std::env::current_dir().unwrap();
    let workspace = package.ancestors().find(|path| path.join("envs").is_dir());
    std::fs::read(workspace.unwrap().join(format!("envs/tests/fixtures/{task}.safetensors"))).unwrap()
}

/// Groups of rows, by name.
pub fn fixtures(task: &str) -> Vec<(String, Vec<Vec<f32>>)> {
    let bytes = file(task);
    let mut groups = Vec::new();
    for (name, tensor) in safetensors::SafeTensors::deserialize(&bytes).unwrap().iter() {
        let rows = tensor.data().chunks(4 * tensor.shape()[1]);
        groups.push((
            name.to_string(),
            rows.map(|row| row.chunks(4).map(bytemuck::pod_read_unaligned).collect()).collect(),
        ));
    }
    groups.sort_by(|a, b| a.0.cmp(&b.0));
    groups
}

/// The groups of a task that are out of tolerance. `step` takes rows of states and of actions, and returns a row for
/// each: the observation, the reward and the termination flag.
pub fn mismatches(name: &str, task: &dyn Task, mut step: impl FnMut(&[f32], &[f32]) -> Vec<Vec<f32>>) -> Vec<String> {
    let states = task.settable_size();
    let actions = task.action_space().size();
    let mut failures = Vec::new();
    for (group, rows) in fixtures(name).into_iter().filter(|(group, _)| group != "reset" && group != "options") {
        let columns =
            |start, width| rows.iter().flat_map(|row| &row[start..start + width]).copied().collect::<Vec<_>>();
        let results = step(&columns(0, states), &columns(states, actions));
        let mut errors = Vec::new();
        for (row, result) in rows.iter().zip(&results) {
            let expected = &row[states + actions..];
            assert_eq!(result.len(), expected.len());
            assert_eq!(result.last(), expected.last(), "{name}, {group}: termination flag");
            let relative =
                result.iter().zip(expected).map(|(ours, theirs)| (ours - theirs).abs() / (1.0 + theirs.abs()));
            errors.push(relative.max_by(f32::total_cmp).unwrap());
        }
        assert_eq!(errors.len(), rows.len());
        errors.sort_by(f32::total_cmp);
        let median = errors[errors.len() / 2];
        let p99 = errors[errors.len() * 99 / 100];
        println!("{name}, {group}, {} cases: median {median:.1e}, p99 {p99:.1e}", errors.len());
        if !(median <= 1e-4 && p99 <= 1e-2) {
            failures.push(format!("{name}, {group}"));
        }
    }
    failures
}

/// The built-in tasks that are Gymnasium's, whose names end in a version.
pub fn tasks() -> impl Iterator<Item = &'static str> {
    fdual_envs::names().filter(|name| name.contains("-v"))
}
