//! The fused gradients against Burn's autodiff through the public losses.

use burn::tensor::{Tensor, TensorData};
use fdual_model::{Layer, Mlp};
use fdual_objectives::{Constraint, Custom, Divergence, Dual, DualProblem, Family, Generator, tensor};
use fdual_scalar::Scalar;
use fdual_scalar::tensor::to_vec;

use super::{assert_close, devices, gpu, small};
use crate::{Algorithm, CriticForm, Device, Learner, Setting, Settings};

fn f_dual(alpha: f64, constraint: Constraint) -> Algorithm {
    Algorithm::FDual(DualProblem { divergence: Divergence::new(alpha, 3.0).unwrap(), constraint })
}

fn check(settings: Settings, device: &Device, reference: burn::tensor::Device) {
    let settings = Settings { epochs: 1, minibatches: 1, max_gradient_norm: 1e9, entropy_bonus: 0.02, ..settings };
    let mut learner = Learner::single(fdual_envs::make("Pendulum-v1").unwrap().as_ref(), &settings, device);
    check_learner(&mut learner, device, reference);
}

fn check_learner(learner: &mut Learner, device: &Device, reference: burn::tensor::Device) {
    learner.collect();
    learner.estimate_advantages();
    learner.solve_dual();
    // Steps away from the policy that sampled, so that ratios differ from 1 and some are clipped.
    (0..4).for_each(|_| learner.fit(0.003));

    let (settings, reference) = (learner.settings.clone(), reference.autodiff());
    let (actor, critic) = learner.agents(&reference).unwrap().swap_remove(0);
    let (layout, samples) = (&learner.layout, settings.batch());
    let batch = &layout.batch;
    let matrices = [(batch.observation, layout.observations), (batch.action, layout.actions)];
    let vectors = [batch.log_prob, batch.coefficient, batch.target, batch.advantage];
    let [observations, actions] = matrices.map(|(place, width)| {
        Tensor::<2>::from_data(TensorData::new(learner.peek(place, samples, width), [samples, width]), &reference)
    });
    let [old, coefficients, targets, advantages] =
        vectors.map(|place| Tensor::<1>::from_floats(&learner.samples(place)[..], &reference));

    let targets = match settings.critic {
        CriticForm::FixedTargets => targets,
        CriticForm::Residual => {
            let (layout, width) = (&learner.layout, learner.layout.observations);
            let (successors, rewards, gain) = (layout.final_observations, layout.batch.reward, layout.gain);
            let successors = TensorData::new(learner.peek(successors, samples, width), [samples, width]);
            let rewards = Tensor::<1>::from_floats(&learner.samples(rewards)[..], &reference);
            let discount = if settings.setting == Setting::Discounted { settings.gae.discount } else { 1.0 };
            rewards * critic.returns.moments[0].scaled(1.0) - learner.peek(gain, 1, 1)[0]
                + critic.value.forward(Tensor::from_data(successors, &reference)) * discount
        }
    };
    let (log_probs, values) =
        (actor.policy.log_prob(observations.clone(), actions), critic.value.forward(observations));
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
    let layers = |network: &Mlp| -> Vec<Layer> {
        let layer = |linear: &burn::nn::Linear| Layer {
            weight: to_vec(linear.weight.val().grad(&gradients).unwrap()),
            bias: to_vec(linear.bias.as_ref().unwrap().val().grad(&gradients).unwrap()),
        };
        network.layers.iter().map(layer).collect()
    };
    let expected = [
        learner
            .layout
            .actor
            .pack(&layers(&actor.policy.mean), &to_vec(actor.policy.log_std.val().grad(&gradients).unwrap())),
        learner.layout.critic.pack(&layers(&critic.value.network), &[]),
    ];

    // From zero, Adam's first moment becomes a tenth of the gradient.
    let moments = learner.layout.adam_moments[0];
    learner.backend.write(0, moments.offset, &vec![0.0; 2 * learner.plan.fit.width]);
    learner.fit(0.0);
    let what = format!("{}, {:?}, {:?}", device.id(), settings.hidden, settings.algorithm);
    for (network, expected) in expected.iter().enumerate() {
        let fused: Vec<f32> =
            learner.peek(moments.later(network), expected.len(), 1).iter().map(|moment| moment * 10.0).collect();
        assert_close(&fused, expected, 1e-4, &format!("gradient {network}, {what}"));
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
        Settings { algorithm: of(Family::Custom(Custom::new(&LeCam))), setting: Setting::AverageReward, ..residual },
        Settings { algorithm: of(Family::TotalVariation), control_variate: false, ..small() },
    ];
    for device in devices() {
        cases.iter().for_each(|settings| check(settings.clone(), &device, Device::Cpu.for_tensors()));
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
