//! The fused gradients against Burn's autodiff through the public losses.

use burn::tensor::{Tensor, TensorData};
use fdual_model::Mlp;
use fdual_objectives::{Constraint, Custom, Divergence, Dual, DualProblem, Family, Generator, tensor};
use fdual_runtime::Place;
use fdual_scalar::Scalar;
use fdual_scalar::tensor::to_vec;

use super::{assert_close, devices, gpu, nonlinearities, small};
use crate::{Algorithm, Criterion, CriticForm, Device, Learner, Settings};

fn f_dual(alpha: f64, constraint: Constraint) -> Algorithm {
    Algorithm::FDual(DualProblem { divergence: Divergence::new(alpha, 3.0).unwrap(), constraint })
}

fn check(settings: Settings, device: &Device, reference: burn::tensor::Device) {
    let settings = Settings { epochs: 1, minibatches: 1, max_gradient_norm: 1e9, entropy_bonus: 0.02, ..settings };
    let mut learner = Learner::single(fdual_envs::make("Pendulum-v1").unwrap().as_ref(), &settings, device);
    check_learner(&mut learner, device, reference);
}

pub(super) fn check_learner(learner: &mut Learner, device: &Device, reference: burn::tensor::Device) {
    learner.collect();
    learner.estimate_advantages();
    learner.weigh();
    // Steps away from the policy that sampled, so that ratios differ from 1 and some are clipped.
    (0..4).for_each(|_| learner.fit(0.003));

    let settings = learner.settings.clone();
    let reference = reference.autodiff();
    let (actor, critic) = learner.agents(&reference).unwrap().swap_remove(0);
    let batch = learner.layout.batch;
    let matrix = |learner: &mut Learner, place: Place| {
        let shape = [settings.samples(), place.field_count()];
        Tensor::<2>::from_data(TensorData::new(learner.samples(place), shape), &reference)
    };
    let [observations, critic_inputs, actions] =
        [batch.policy_inputs, batch.critic_inputs, batch.action].map(|place| matrix(learner, place));
    let vectors = [batch.log_prob, batch.coefficient, batch.target, batch.advantage];
    let [old, coefficients, targets, advantages] =
        vectors.map(|place| Tensor::<1>::from_floats(&learner.samples(place)[..], &reference));

    let targets = match settings.critic {
        CriticForm::FixedTargets => targets,
        CriticForm::Residual => {
            let successors = matrix(learner, batch.final_inputs);
            let rewards = Tensor::<1>::from_floats(&learner.samples(batch.reward)[..], &reference);
            let discount = if settings.criterion == Criterion::Discounted { settings.gae.discount } else { 1.0 };
            rewards * critic.returns.moments[0].scaled(1.0) - learner.peek(batch.gain)[0]
                + critic.value.forward(successors) * discount
        }
    };
    let log_probs = actor.policy.log_prob(observations, actions);
    let values = critic.value.forward(critic_inputs);
    let (actor_loss, critic_loss) = match settings.algorithm {
        Algorithm::FDual(problem) => {
            let found = learner.latest().dual.unwrap();
            let mean_advantage = f64::from(to_vec(advantages.mean())[0]);
            let dual = Dual { temperature: found.temperature, baseline: found.baseline, mean_advantage };
            (
                if settings.control_variate {
                    tensor::actor_loss(log_probs, old, coefficients)
                } else {
                    tensor::log_likelihood_loss(log_probs, coefficients)
                },
                tensor::critic_loss(&problem.divergence, &dual, values, targets),
            )
        }
        Algorithm::FDualQ(..) => unreachable!("it has a test of its own"),
        Algorithm::AdvantageWeighted => {
            (tensor::log_likelihood_loss(log_probs, advantages), tensor::squared_error_loss(values, targets))
        }
        Algorithm::Ppo { clip } => (
            tensor::clipped_surrogate_loss(log_probs, old, coefficients, clip),
            tensor::squared_error_loss(values, targets),
        ),
    };
    let losses = [actor_loss.clone(), critic_loss.clone()].map(|loss| to_vec(loss)[0]);
    let gradients = (actor_loss + critic_loss - actor.policy.entropy() * settings.entropy_bonus).backward();
    let of_network = |network: &Mlp| -> Vec<f32> {
        let of_layer = |linear: &burn::nn::Linear| {
            let weight = to_vec(linear.weight.val().grad(&gradients).unwrap());
            let bias = to_vec(linear.bias.as_ref().unwrap().val().grad(&gradients).unwrap());
            [weight, bias].concat()
        };
        network.layers.iter().flat_map(of_layer).collect()
    };
    let of_log_std = to_vec(actor.policy.log_std.val().grad(&gradients).unwrap());
    let expected = [[of_network(&actor.policy.mean), of_log_std].concat(), of_network(&critic.value.network)];

    let what = format!("{}, {}, {:?}", device.id(), actor.policy.mean.architecture(), settings.algorithm);
    for (network, (fused, expected)) in learner.gradients().iter().zip(&expected).enumerate() {
        assert_close(fused, expected, 1e-4, &format!("gradient {network}, {what}"));
    }
    let metrics = learner.latest();
    assert_close(&[metrics.actor_loss as f32, metrics.critic_loss as f32], &losses, 1e-4, &format!("losses, {what}"));
    assert!(metrics.approximate_kl > 0.0 && metrics.clip_fraction != Some(0.0), "{what}: the policy did not move");
}

#[test]
fn fused_gradients_match_autodiff_for_each_loss_and_shape() {
    let cases = [
        (f_dual(2.0, Constraint::Bound(0.5)), vec![64, 64], 64, 5),
        (f_dual(1.0, Constraint::Bound(0.1)), vec![37, 5, 70], 13, 5),
        (f_dual(-0.3, Constraint::Temperature(0.5)), vec![], 3, 11),
        (Algorithm::Ppo { clip: 0.005 }, vec![130], 100, 90),
    ];
    for device in devices() {
        for (algorithm, hidden, envs, steps) in cases.clone() {
            check(Settings { algorithm, hidden, envs, steps, ..small() }, &device, Device::Cpu.for_tensors());
        }
    }
}

#[test]
fn fused_gradients_match_autodiff_for_each_variant() {
    let of = |family| {
        Algorithm::FDual(DualProblem {
            divergence: Divergence::of(family, 3.0).unwrap(),
            constraint: Constraint::Bound(0.2),
        })
    };
    let residual = Settings { critic: CriticForm::Residual, envs: 23, steps: 9, ..small() };
    let cases = [
        Settings { algorithm: Algorithm::AdvantageWeighted, ..residual.clone() },
        Settings {
            algorithm: of(Family::Custom(Custom::new(&LeCam))),
            criterion: Criterion::AverageReward,
            ..residual
        },
        Settings { algorithm: of(Family::TotalVariation), control_variate: false, ..small() },
    ];
    for device in devices() {
        cases.iter().for_each(|settings| check(settings.clone(), &device, Device::Cpu.for_tensors()));
    }
}

#[test]
fn fused_gradients_match_autodiff_for_each_nonlinearity_with_a_wider_critic() {
    let sizes = Settings { hidden: vec![24, 10], critic_hidden: Some(vec![70, 33, 16]), envs: 13, ..small() };
    for device in devices() {
        for nonlinearity in nonlinearities() {
            check(Settings { nonlinearity, ..sizes.clone() }, &device, Device::Cpu.for_tensors());
        }
        // The kernels for two views of a sample, and those for a long minibatch.
        let nonlinearity = *nonlinearities().last().unwrap();
        let residual = Settings { nonlinearity, critic: CriticForm::Residual, ..sizes.clone() };
        check(residual, &device, Device::Cpu.for_tensors());
        check(Settings { nonlinearity, envs: 300, ..sizes.clone() }, &device, Device::Cpu.for_tensors());
    }
}

struct LeCam;

impl Generator for LeCam {
    fn generator<S: Scalar>(&self, x: S) -> S {
        (x - 1.0).square() / (x + 1.0)
    }

    fn weight<S: Scalar>(&self, y: S) -> S {
        (-y + 1.0).sqrt().recip() * 2.0 - 1.0
    }
}

#[test]
fn fused_gradients_match_autodiff_with_several_actions() {
    let wide = super::Toy {
        bounds: vec![[-1.0, 1.0]; 17],
        reset: |random| (0..9).map(|_| random.normal()).collect(),
        step: |state, action, _| super::going_on(state, state[0] * action[16] - action[3]),
        ..super::Toy::still()
    };
    let settings = Settings { epochs: 1, minibatches: 1, max_gradient_norm: 1e9, ..small() };
    for device in devices() {
        check_learner(&mut Learner::single(&wide, &settings, &device), &device, Device::Cpu.for_tensors());
    }
}

#[test]
fn the_public_losses_differentiate_on_gpu_tensors() {
    let Some(device) = gpu() else { return };
    for algorithm in [f_dual(0.5, Constraint::Bound(0.1)), Algorithm::Ppo { clip: 0.005 }] {
        check(Settings { algorithm, ..small() }, &device, device.for_tensors());
    }
}
