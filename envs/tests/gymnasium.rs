//! Every task against steps and resets recorded from Gymnasium.

mod oracle;

use fdual_envs::{VectorEnv, make, names};

#[test]
fn single_steps_match() {
    let mut mismatches = Vec::new();
    for name in names() {
        let task = make(name).unwrap();
        mismatches.extend(oracle::mismatches(name, task.as_ref(), |states, actions| {
            let mut envs = VectorEnv::new(task.as_ref(), states.len() / task.settable_size());
            envs.reset(None);
            envs.set_states(states).unwrap();
            let step = envs.step(actions).unwrap();
            let observations = step.final_observations.chunks(envs.observation_space().size()).enumerate();
            observations
                .map(|(env, row)| [row, &[step.rewards[env], f32::from(step.terminated[env])]].concat())
                .collect()
        }));
    }
    assert_eq!(mismatches, [""; 0]);
}

#[test]
fn reset_distributions_match() {
    const COUNT: usize = 20_000;
    for name in names() {
        let (_, expected) = oracle::fixtures(name).into_iter().find(|(group, _)| group == "reset").unwrap();
        let first = VectorEnv::new(make(name).unwrap().as_ref(), COUNT).reset(Some(3));
        let size = expected[0].len();
        for component in 0..size {
            let values = || first.iter().skip(component).step_by(size).map(|&value| f64::from(value));
            let mean = values().sum::<f64>() / COUNT as f64;
            let moment = |power| values().map(|value| (value - mean).abs().powi(power)).sum::<f64>() / COUNT as f64;
            // Four standard errors of the difference of two means; the other two moments vary less.
            let tolerance = 4.0 * (2.0 / COUNT as f64).sqrt() * f64::from(expected[1][component]) + 1e-7;
            for (ours, theirs) in [mean, moment(2).sqrt(), moment(1)].into_iter().zip(&expected) {
                assert!((ours - f64::from(theirs[component])).abs() <= tolerance, "{name}, component {component}");
            }
        }
    }
}
