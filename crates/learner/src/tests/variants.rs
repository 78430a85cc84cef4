//! The average-reward setting, total variation and open-loop populations.

use fdual_envs::{Outcome, VectorEnv};
use fdual_objectives::{Constraint, Divergence, DualProblem, Family};
use fdual_scalar::Scalar;

use super::{Toy, assert_close, devices, small};
use crate::{Algorithm, Criterion, Learner, Population, Settings};

/// Counts 0, 1, 2, 3, earns 8 on the last step, and terminates.
fn cycle() -> Toy {
    Toy {
        step: |state, _, _| {
            let last = state[0].above(2.5);
            Outcome { state: vec![state[0] + 1.0], reward: last.0 * 8.0, terminated: last }
        },
        limit: 1000,
        ..Toy::still()
    }
}

#[test]
fn the_gain_is_the_reward_per_step_and_a_termination_leads_to_the_next_start() {
    // Five steps are no whole number of cycles, so the batch's own mean reward is never 2.
    let settings = Settings { criterion: Criterion::AverageReward, steps: 5, epochs: 4, ..small() };
    for device in devices() {
        let mut learner = Learner::single(&cycle(), &settings, &device);
        (0..200).for_each(|iteration| learner.iterate(0.02 * (1.0 - f64::from(iteration) / 200.0)));
        let metrics = learner.latest();
        assert!((metrics.gain.unwrap() - 2.0).abs() < 0.05, "{}: {metrics:?}", device.id());
    }
}

#[test]
fn total_variation_gives_the_hosts_weights() {
    let divergence = Divergence::of(Family::TotalVariation, 2.5).unwrap();
    for (device, constraint) in devices().flat_map(|device| {
        [Constraint::Bound(0.23), Constraint::Temperature(0.5)].map(|constraint| (device.clone(), constraint))
    }) {
        let problem = DualProblem { divergence, constraint };
        let settings = Settings { algorithm: Algorithm::FDual(problem), envs: 37, ..small() };
        let mut learner = Learner::single(fdual_envs::make("Pendulum-v1").unwrap().as_ref(), &settings, &device);
        learner.collect();
        learner.estimate_advantages();
        learner.weigh();
        let advantages: Vec<f64> = learner.samples(learner.layout.batch.advantage).into_iter().map(f64::from).collect();
        let expected: Vec<f32> = problem.solve(&advantages).weights.into_iter().map(|weight| weight as f32).collect();
        assert!(expected.contains(&0.0) && expected.contains(&2.5));
        assert_close(&learner.samples(learner.layout.batch.coefficient), &expected, 1e-4, "weights");
    }
}

#[test]
fn a_population_earns_what_its_plans_do_one_at_a_time() {
    let task = fdual_envs::make("InvertedPendulum-v5").unwrap();
    let size = 19;
    let force = |step: usize, plan: usize| ((step * plan) as f32).sin() * 0.02 * plan as f32;
    let actions: Vec<f32> = (0..1000).flat_map(|step| (0..size).map(move |plan| force(step, plan))).collect();
    let mut envs = VectorEnv::new(task.as_ref(), 1);
    let mut alone = |plan| {
        envs.reset(Some(5));
        (0..1000).take_while(|&step| !envs.step(&[3.0 * force(step, plan)]).unwrap().terminated[0]).count() as f32
    };
    let expected: Vec<f32> = (0..size).map(&mut alone).collect();
    envs.reset(Some(5));
    for device in devices() {
        let mut population = Population::new(task.as_ref(), &envs.whole_states(), size, 0, &device).unwrap();
        (0..2).for_each(|generation| assert_eq!(population.play(&actions, generation).unwrap().returns, expected));
    }
}
