//! What a task may give besides an observation and a reward, and what it may get wrong.

use fdual_envs::{BoxSpace, Outcome, Task, VectorEnv, metric, reward_term};
use fdual_objectives::Gae;
use fdual_scalar::{Expr, Random, Scalar};

use super::gradients::check_learner;
use super::{Toy, assert_close, devices, going_on, small};
use crate::{CriticForm, Device, DeviceEnvs, Learner, LearnerError, Settings};

/// Hold a point at the origin. The policy sees the position through noise as large as the position itself, and nothing
/// of a slow tide that adds to the reward whatever it does. The state is the position, the tide and the latest reading.
struct Fog {
    critic_sees_state: bool,
}

impl Task for Fog {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(1)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[-1.0, 1.0]])
    }

    fn max_episode_steps(&self) -> u32 {
        50
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        let position = random.normal() * 2.0;
        vec![position, random.normal() * 5.0, position + random.normal() * 2.0]
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        vec![state[2]]
    }

    fn observe_for_critic(&self, state: &[Expr]) -> Option<Vec<Expr>> {
        self.critic_sees_state.then(|| state.to_vec())
    }

    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome {
        let position = state[0] + action[0] * 0.2;
        let tide = state[1];
        going_on(&[position, tide, position + random.normal() * 2.0], tide - position.abs())
    }
}

#[test]
fn a_critic_that_sees_the_state_makes_the_policy_learn_faster() {
    let seeds: Vec<u64> = (1..=10).collect();
    let gae = Gae { discount: 0.9, trace_decay: 0.9 };
    let settings =
        Settings { envs: 32, steps: 16, epochs: 4, minibatches: 4, gae, evaluation_episodes: 256, ..small() };
    let [blind, sighted] = [false, true].map(|critic_sees_state| {
        let mut learner = Learner::new(&Fog { critic_sees_state }, &settings, &seeds, &Device::Cpu).unwrap();
        (0..20).for_each(|_| learner.iterate(5e-3));
        learner.evaluate().unwrap().iter().map(|evaluation| evaluation.mean_return()).collect::<Vec<f64>>()
    });
    // A seed's evaluations have the same starts and tides under both critics.
    let gains: Vec<f64> = sighted.iter().zip(&blind).map(|(sighted, blind)| sighted - blind).collect();
    println!("blind {blind:.1?}, sighted {sighted:.1?}");
    assert!(gains.iter().filter(|&&gain| gain > 0.0).count() >= 9, "{gains:?}");
}

#[test]
fn a_critic_with_its_own_observation_has_its_own_normaliser_and_gradient() {
    let host = Device::Cpu.for_tensors();
    for device in devices() {
        for critic in [CriticForm::FixedTargets, CriticForm::Residual] {
            let whole_batch = Settings { epochs: 1, minibatches: 1, max_gradient_norm: 1e9, ..small() };
            let settings = Settings { critic, envs: 200, ..whole_batch };
            let mut learner = Learner::single(&Fog { critic_sees_state: true }, &settings, &device);
            learner.iterate(1e-3);
            check_learner(&mut learner, &device, host.clone());

            let (actor, critic) = learner.agents(&host).unwrap().swap_remove(0);
            assert_eq!(actor.normaliser.moments, critic.normaliser.moments[2..]);
            let tide_deviation = critic.normaliser.moments[1].variance.sqrt();
            assert!((4.0..6.0).contains(&tide_deviation), "{tide_deviation}");
        }
    }
}

/// A task whose state counts its steps from 0 to 9.
fn counter(step: fn(&[Expr], &[Expr], &mut Random) -> Outcome) -> Toy {
    Toy { step, ..Toy::still() }
}

#[test]
fn terms_are_summed_over_each_episode_and_change_no_weight() {
    let plain = counter(|state, action, _| going_on(&[state[0] + 1.0], state[0] - action[0] * 0.3));
    let named = counter(|state, action, _| {
        metric("square", state[0].square());
        going_on(&[state[0] + 1.0], reward_term("count", state[0]) + reward_term("push", -action[0] * 0.3))
    });
    for device in devices() {
        let [mut plain, mut named] = [&plain, &named].map(|task| {
            let mut learner = Learner::single(task, &small(), &device);
            (0..3).for_each(|_| learner.iterate(1e-3));
            learner
        });
        assert_eq!(plain.models(), named.models());
        let episode = named.latest().episode.unwrap();
        let (tags, sums): (Vec<String>, Vec<f64>) = episode.terms.into_iter().unzip();
        assert_eq!(tags, ["metrics/square", "reward/count", "reward/push"]);
        assert_eq!(sums[..2], [285.0, 45.0]);
        assert!((sums[1] + sums[2] - episode.earned).abs() < 1e-4 && sums[2] != 0.0);
    }
}

#[test]
fn a_step_that_gives_one_value_too_many_is_refused() {
    let task = counter(|state, _, _| going_on(&[state[0], state[0]], 0.0));
    let Err(LearnerError::Task(error)) = Learner::new(&task, &small(), &[1], &Device::Cpu) else {
        panic!("it was not refused");
    };
    assert!(error.to_string().contains("`step` gives 2 values, but the state that `reset` gives has 1"), "{error}");
}

/// A short time limit brings automatic resets in too.
#[test]
fn one_seed_starts_alike_on_every_device() {
    const ENVS: usize = 37;
    let mut options = "max_episode_steps = 3".parse().unwrap();
    let task = fdual_envs::make_with("Hopper-v5", &mut options).unwrap();
    let actions = [0.1; 3 * ENVS];
    for device in devices() {
        let mut on_host = VectorEnv::new(task.as_ref(), ENVS);
        let mut on_device = DeviceEnvs::new(task.as_ref(), ENVS, &device).unwrap();
        assert_close(&on_device.reset(7).unwrap(), &on_host.reset(Some(7)), 1e-6, "the starts");
        for _ in 0..7 {
            let found = on_device.step_unless(&actions, &[false; ENVS]).unwrap();
            let expected = on_host.step(&actions).unwrap();
            assert_close(&found.observations, &expected.observations, 1e-4, "the observations");
            assert_close(&found.terms, &expected.terms, 1e-4, "the terms");
            assert_eq!(found.truncated, expected.truncated);
        }
    }
}
