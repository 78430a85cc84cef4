//! Every task against steps and resets recorded from Gymnasium.

mod oracle;

use fdual_envs::{VectorEnv, make, make_with};

#[test]
fn single_steps_match() {
    let mut mismatches = Vec::new();
    for name in oracle::tasks() {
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
    for name in oracle::tasks() {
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

/// Three steps in a row also check what one step leaves for the next.
#[test]
fn keyword_arguments_have_the_same_effect() {
    for name in oracle::tasks() {
        let (_, header) = safetensors::SafeTensors::read_metadata(&oracle::file(name)).unwrap();
        let task = make_with(name, &mut header.metadata().as_ref().unwrap()["options"].parse().unwrap()).unwrap();
        let (_, rows) = oracle::fixtures(name).into_iter().find(|(group, _)| group == "options").unwrap();
        let states = task.settable_size();
        let actions = task.action_space().size();
        let mut envs = VectorEnv::new(task.as_ref(), 1);
        let error = |row: &Vec<f32>| {
            envs.reset(None);
            envs.set_states(&row[..states]).unwrap();
            let steps: Vec<_> =
                row[states..].chunks(actions).take(3).map(|action| envs.step(action).unwrap()).collect();
            let ours: Vec<f32> =
                steps.iter().map(|step| step.rewards[0]).chain(steps[2].observations.clone()).collect();
            let theirs = &row[states + 3 * actions..];
            assert_eq!(ours.len(), theirs.len(), "{name}");
            ours.iter()
                .zip(theirs)
                .map(|(ours, theirs)| (ours - theirs).abs() / (1.0 + theirs.abs()))
                .max_by(f32::total_cmp)
                .unwrap()
        };
        let mut errors: Vec<f32> = rows.iter().map(error).collect();
        errors.sort_by(f32::total_cmp);
        let median = errors[errors.len() / 2];
        let worst = errors[errors.len() - 1];
        println!("{name}, {} trajectories: median {median:.1e}, worst {worst:.1e}", errors.len());
        assert!(errors.len() >= 20 && median <= 3e-4 && worst <= 3e-2, "{name}: three times a step's tolerance");
    }
}
