//! Learning from several batches at once.

use fdual_envs::{BoxSpace, Outcome};
use fdual_model::log_prob;
use fdual_scalar::Scalar;

use super::{Toy, assert_close, devices, going_on, small};
use crate::{Device, Learner, Observations, RecordedStep, Recording, Settings, Source};

const ENVS: usize = 5;
const STEPS: usize = 4;
const KEEP: usize = 3;

fn keeping() -> Settings {
    Settings { envs: ENVS, steps: STEPS, keep: KEEP, ..small() }
}

/// It both terminates and runs into its time limit.
fn wanderer() -> Toy {
    Toy {
        limit: 5,
        reset: |random| vec![random.normal()],
        step: |state, action, random| {
            let outcome = going_on(&[state[0] + action[0]], -state[0].square());
            Outcome { terminated: random.uniform(0.0, 1.0).below(0.1), ..outcome }
        },
        ..Toy::still()
    }
}

#[test]
fn the_window_holds_the_latest_batches_in_order_and_starts_as_copies_of_the_first() {
    for device in devices() {
        let mut single = Learner::single(&wanderer(), &Settings { keep: 1, ..keeping() }, &device);
        let mut keeper = Learner::single(&wanderer(), &keeping(), &device);
        let mut batches = Vec::new();
        for iteration in 0..5usize {
            // With no learning, both take the same steps.
            single.iterate(0.0);
            keeper.iterate(0.0);
            let read = |learner: &mut Learner| {
                let batch = learner.layout.batch;
                [batch.policy_inputs, batch.action, batch.reward, batch.terminated].map(|place| learner.samples(place))
            };
            batches.push(read(&mut single));
            let kept: Vec<_> = (0..KEEP).rev().map(|age| &batches[iteration.saturating_sub(age)]).collect();
            for (field, found) in read(&mut keeper).iter().enumerate() {
                let expected: Vec<f32> = kept.iter().flat_map(|batch| batch[field].clone()).collect();
                assert_eq!(*found, expected, "field {field} in iteration {iteration}");
            }
        }
    }
}

/// The targets are V-trace's (Espeholt et al. 2018, equation 1), here summed forwards as it is printed.
#[test]
fn targets_are_those_of_v_trace_under_the_networks_of_the_iteration() {
    for device in devices() {
        let settings = keeping();
        let mut learner = Learner::single(&wanderer(), &settings, &device);
        (0..4).for_each(|_| learner.iterate(0.03));
        learner.collect();
        learner.estimate_advantages();
        learner.weigh();

        let tensors = Device::Cpu.for_tensors();
        let (actor, critic) = learner.agents(&tensors).unwrap().swap_remove(0);
        let batch = learner.layout.batch;
        let column = |values: Vec<f32>| burn::tensor::Tensor::<1>::from_floats(&values[..], &tensors).unsqueeze_dim(1);
        let mut values_of = |place| fdual_scalar::tensor::to_vec(critic.value.forward(column(learner.samples(place))));
        let values = values_of(batch.critic_inputs);
        let following = values_of(batch.critic_inputs.later(1));
        let finals = values_of(batch.final_inputs);
        let means =
            fdual_scalar::tensor::to_vec(actor.policy.mean.forward(column(learner.samples(batch.policy_inputs))));
        let log_std = f64::from(*actor.policy.to_parameters().last().unwrap());
        let [actions, old, rewards, terminated, truncated] =
            [batch.action, batch.log_prob, batch.reward, batch.terminated, batch.truncated]
                .map(|place| learner.samples(place));

        let likeness = |at: usize| {
            let now = log_prob(&[f64::from(actions[at])], &[f64::from(means[at])], &[log_std]);
            (now as f32 - old[at]).exp().min(1.0)
        };
        let scale = critic.returns.moments[0].scaled(1.0) as f32;
        let [discount, decay] = [settings.gae.discount as f32, settings.gae.trace_decay as f32];
        let target = |first: usize| {
            let mut total = values[first];
            let mut trace = likeness(first);
            for at in (first..values.len()).step_by(ENVS) {
                trace *= if at == first { 1.0 } else { discount * decay * likeness(at) };
                let next = if truncated[at] > 0.0 { finals[at] } else { following[at] };
                total += trace * (rewards[at] * scale + discount * next * (1.0 - terminated[at]) - values[at]);
                if terminated[at] + truncated[at] > 0.0 {
                    break;
                }
            }
            total
        };
        let expected: Vec<f32> = (0..values.len()).map(target).collect();
        assert!((0..values.len()).any(|at| likeness(at) < 0.8) && truncated[..ENVS * STEPS].contains(&1.0));
        assert_close(&learner.samples(batch.target), &expected, 1e-4, "the targets");
    }
}

#[test]
fn no_return_is_summed_into_a_recording_that_does_not_continue_the_last() {
    let action_space = BoxSpace::new(vec![[-1.0, 1.0]]);
    let source =
        Source::Recordings { observations: Observations { policy: 1, critic: None }, action_space: &action_space };
    let mut recording = Recording::new(STEPS, ENVS, 1, 1);
    for (step, env) in (0..STEPS).flat_map(|step| (0..ENVS).map(move |env| (step, env))) {
        let (terminated, truncated, diverged) = (false, false, false);
        let taken =
            RecordedStep { final_observation: &[0.0], action: &[0.0], reward: 1.0, terminated, truncated, diverged };
        recording.set_step(step, env, taken);
        recording.set_continuing(env, env != 2);
    }
    for device in devices() {
        let mut learner = Learner::with_agents(source, &[(keeping(), 1)], &device).unwrap();
        learner.set_recording(0, &recording);
        (0..2 * KEEP).for_each(|_| learner.iterate(0.0));
        let truncated = learner.samples(learner.layout.batch.truncated);
        let cuts: Vec<usize> = (0..truncated.len()).filter(|&at| truncated[at] > 0.0).collect();
        assert_eq!(cuts, [(STEPS - 1) * ENVS + 2, (2 * STEPS - 1) * ENVS + 2]);
    }
}
