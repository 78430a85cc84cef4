//! Faults that users of other trainers have reported.

use burn::tensor::Tensor;
use fdual_envs::Outcome;
use fdual_scalar::Scalar;
use fdual_scalar::tensor::to_vec;

use super::{Toy, assert_close, devices, going_on, small};
use crate::{Algorithm, Device, EpisodeMeans, Evaluation, Learner, LearnerError, Settings};

fn both_algorithms(settings: Settings) -> [Settings; 2] {
    [settings.clone(), Settings { algorithm: Algorithm::Ppo { clip: 0.2 }, ..settings }]
}

/// Treated as a termination, the limit would give about 5 on average, and 9.6 at most.
#[test]
fn a_time_limit_is_not_the_end_of_the_world() {
    let task = Toy { step: |state, _, _| going_on(state, 1.0), ..Toy::still() };
    for device in devices() {
        for settings in both_algorithms(Settings { steps: 20, ..small() }) {
            let mut learner = Learner::single(&task, &settings, &device);
            (0..250).for_each(|iteration| learner.iterate(0.1 * (1.0 - f64::from(iteration) / 250.0)));
            let host = Device::Cpu.for_tensors();
            let value = to_vec(learner.agents(&host).unwrap()[0].1.evaluate(Tensor::from_floats([[0.0]], &host)))[0];
            assert!((value - 100.0).abs() < 1.0, "{device}, {:?}: {value}", settings.algorithm);
        }
    }
}

#[test]
fn no_transition_crosses_episodes_and_the_bootstrap_uses_the_final_observation() {
    let counter = Toy { limit: 4, step: |state, _, _| going_on(&[state[0] + 1.0], state[0]), ..Toy::still() };
    for device in devices() {
        let mut learner = Learner::single(&counter, &Settings { envs: 1, steps: 9, ..small() }, &device);
        learner.collect();
        learner.estimate_advantages();
        let batch = &learner.layout.batch;
        let places = [batch.policy_inputs, batch.reward, batch.terminated, batch.truncated, batch.advantage];
        let [observations, rewards, terminated, truncated, advantages] = places.map(|place| learner.samples(place));
        assert_eq!(observations, [0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.0, 3.0, 0.0]);
        assert_eq!((&rewards, terminated), (&observations, vec![0.0; 9]));
        assert_eq!(truncated, [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);

        let host = Device::Cpu.for_tensors();
        let critic = learner.agents(&host).unwrap().swap_remove(0).1;
        let values = to_vec(critic.value.forward(Tensor::from_floats([[3.0], [4.0]], &host)));
        let expected = critic.returns.moments[0].scaled(3.0) as f32 + 0.99 * values[1] - values[0];
        assert_close(&[advantages[3], advantages[7]], &[expected; 2], 1e-5, "the last advantage");
    }
}

#[test]
fn a_degenerate_batch_gives_finite_losses_and_weights_of_one() {
    for device in devices() {
        // 65 samples, in two minibatches and in 64. All advantages are equal.
        for settings in
            [2, 64].map(|minibatches| both_algorithms(Settings { envs: 13, steps: 5, minibatches, ..small() })).concat()
        {
            let mut learner = Learner::single(&Toy::still(), &settings, &device);
            learner.iterate(1e-3);
            let metrics = learner.latest();
            assert!(
                [metrics.actor_loss, metrics.critic_loss, metrics.explained_variance]
                    .iter()
                    .all(|loss| loss.is_finite())
            );
            assert!(learner.models()[0].iter().all(|value| value.is_finite()));
            let expected = if metrics.dual.is_some() { 1.0 } else { 0.0 };
            assert_eq!(learner.samples(learner.layout.batch.coefficient), [expected; 65]);
        }
    }
}

#[test]
fn action_bounds_hold_in_training_and_evaluation() {
    // It pays for the first action's being high and the second's being low, and observes the last actions.
    let task = Toy {
        bounds: vec![[0.0, 1.0], [-3.0, 5.0]],
        reset: |_| vec![0.5.into(), 0.0.into()],
        step: |_, action, _| going_on(action, action[0] - action[1]),
        ..Toy::still()
    };
    for device in devices() {
        let mut learner = Learner::single(&task, &Settings { envs: 32, initial_log_std: 0.5, ..small() }, &device);
        learner.collect();
        let seen = learner.samples(learner.layout.batch.policy_inputs);
        let extremes =
            |index| seen.iter().skip(index).step_by(2).fold([9f32, -9.0], |[low, high], &x| [low.min(x), high.max(x)]);
        assert_eq!([extremes(0), extremes(1)], [[0.0, 1.0], [-3.0, 5.0]]);

        // With the mean far outside the bounds, each of ten steps earns 1 − (−3).
        learner.edit(learner.layout.actor.parameters, |parameters| {
            let [.., first_bias, second_bias, _, _] = parameters else { unreachable!("two deviations come last") };
            *first_bias = 50.0;
            *second_bias = -50.0;
        });
        assert_eq!(learner.evaluate().unwrap()[0].returns, [40.0; 4]);
    }
}

#[test]
fn rollout_and_update_agree_on_log_probabilities() {
    let task = fdual_envs::make("Pendulum-v1").unwrap();
    let settings = Settings {
        algorithm: Algorithm::Ppo { clip: 1e-4 },
        initial_log_std: 0.01f64.ln(),
        hidden: vec![64, 64],
        ..small()
    };
    for device in devices() {
        let mut learner = Learner::single(task.as_ref(), &settings, &device);
        // Learning first makes the mean large beside the deviation, and the normaliser changes in every iteration.
        (0..3).for_each(|_| learner.iterate(0.01));
        learner.iterate(0.0);
        let metrics = learner.latest();
        assert!(metrics.approximate_kl.abs() < 1e-7 && metrics.clip_fraction == Some(0.0), "{device}: {metrics:?}");
    }
}

#[test]
fn early_finishers_do_not_pull_the_logged_return_down() {
    // An episode lasts 5 or 45 steps with equal chance, and earns its length. Some first time limits are shorter.
    let task = Toy {
        limit: 50,
        reset: |random| vec![random.uniform(0.0, 1.0).below(0.5).select(5.0, 45.0)],
        step: |state, _, _| Outcome { terminated: state[0].below(1.5), ..going_on(&[state[0] - 1.0], 1.0) },
        ..Toy::still()
    };
    for device in devices() {
        let mut learner =
            Learner::single(&task, &Settings { envs: 4096, steps: 4, epochs: 1, hidden: vec![], ..small() }, &device);
        for iteration in 1..=30 {
            learner.iterate(1e-3);
            match learner.latest().episode {
                None => assert!(iteration * 4 < 45, "nothing is logged after the longest episode"),
                // The latest whole episode of an environment is fair only in the long run, so allow for the phase.
                Some(EpisodeMeans { earned, length, .. }) => {
                    assert!(earned > 22.0 && earned < 45.0 && earned == length, "{iteration}: {earned}")
                }
            }
        }
    }
}

#[test]
fn one_bad_environment_is_reset_and_counted() {
    // About one step in 2,000 gives a NaN state, and as many a NaN reward.
    let task = Toy {
        reset: |random| vec![random.normal()],
        step: |state, action, random| {
            let mut rarely_nan = || random.uniform(-1.0, 2000.0).sqrt() * 1e-3;
            going_on(&[state[0] + rarely_nan()], action[0] + rarely_nan())
        },
        ..Toy::still()
    };
    for device in devices() {
        let mut learner = Learner::single(&task, &Settings { envs: 4096, ..small() }, &device);
        (0..2).for_each(|_| learner.iterate(1e-3));
        assert!((35..100).contains(&learner.latest().diverged), "{device}");
        assert!(learner.models()[0].iter().all(|value| value.is_finite()));
    }
}

#[test]
fn a_non_finite_update_is_an_error() {
    for device in devices() {
        let mut learner = Learner::single(&Toy::still(), &small(), &device);
        learner.edit(learner.layout.critic.parameters, |parameters| *parameters.last_mut().unwrap() = f32::NAN);
        learner.iterate(1e-3);
        assert!(matches!(learner.metrics().wait(), Err(LearnerError::NotFinite(_))), "{device}");
    }
}

/// Each step costs 1, so an episode that is cut short would otherwise beat every whole one.
#[test]
fn an_episode_that_blows_up_never_raises_the_score_and_its_value_is_named() {
    let task = Toy {
        reset: |random| vec![0.0.into(), random.uniform(0.0, 1.0).below(0.1).select(1e3, 1.0)],
        step: |state, _, _| going_on(&[state[0], state[1] * state[1]], -1.0),
        ..Toy::still()
    };
    for device in devices() {
        let mut learner = Learner::single(&task, &Settings { envs: 100, evaluation_episodes: 100, ..small() }, &device);
        let Evaluation { returns, lengths, blow_ups, .. } = learner.evaluate().unwrap().swap_remove(0);
        assert_eq!(returns, [-10.0; 100]);
        assert_eq!(blow_ups.blown, lengths.iter().filter(|&&length| length == 2.0).count() as u64);
        assert!(blow_ups.blown > 1 && !blow_ups.are_many() && blow_ups.value.as_deref() == Some("state[1]"));

        learner.iterate(1e-3);
        let metrics = learner.latest();
        assert!(metrics.blow_ups.blown == metrics.diverged && metrics.blow_ups.episodes > 4 * metrics.diverged);
        assert_eq!(learner.blown_value(0).unwrap().as_deref(), Some("state[1]"));
    }
}

#[test]
fn a_million_small_rewards_add_up() {
    let task = Toy { limit: 1_000_000, step: |state, _, _| going_on(state, 0.1), ..Toy::still() };
    let settings = Settings { envs: 1, steps: 1_000_000, epochs: 1, hidden: vec![], ..small() };
    let mut learner = Learner::single(&task, &settings, &Device::Cpu);
    learner.iterate(0.0);
    for earned in [learner.latest().episode.unwrap().earned, learner.evaluate().unwrap()[0].mean_return()] {
        assert!((earned - 100_000.0).abs() < 2.0, "{earned}");
    }
}

/// The noise that it earns is drawn anew in each step, so a leg that repeated the first one's would earn just twice
/// that.
#[test]
fn a_long_evaluation_draws_new_noise_in_each_leg() {
    let earned = |limit| {
        let task = Toy { limit, step: |state, _, random| going_on(state, random.normal()), ..Toy::still() };
        let [mut on_cpu, mut on_last] =
            [Device::Cpu, devices().last().unwrap()].map(|device| Learner::single(&task, &small(), &device));
        let returns = on_cpu.evaluate().unwrap().swap_remove(0).returns;
        assert_close(&on_last.evaluate().unwrap()[0].returns, &returns, 1e-4, "the returns");
        returns[0]
    };
    assert!((earned(2048) - 2.0 * earned(1024)).abs() > 0.1);
}
