//! The CPU's bfloat16 products against float32. On a CPU that has none, both sides are float32.

use fdual_runtime::Lifetime;

use super::{Toy, assert_close, going_on, nonlinearities, small};
use crate::{Algorithm, Device, Learner, Precision, Settings};

/// Bfloat16 rounds by up to 2⁻⁹, and a gradient passes through up to 12 such roundings on its way out and back.
const TOLERANCE: f32 = 12.0 / 512.0;

fn wide_task() -> Toy {
    Toy {
        bounds: vec![[-1.0, 1.0]; 9],
        reset: |random| (0..70).map(|_| random.normal()).collect(),
        step: |state, action, _| going_on(state, state[0] * action[8] - action[3]),
        ..Toy::still()
    }
}

/// Both learners get the batch and the weights of the one in float32, whose gradients are checked against autodiff.
#[test]
fn gradients_match_those_in_float32() {
    let sizes = Settings { hidden: vec![130, 70], critic_hidden: Some(vec![256, 5, 64]), envs: 333, ..small() };
    // Rounding moves a few units across the kink of a ReLU, which changes their slopes by more than any rounding.
    for nonlinearity in nonlinearities().into_iter().filter(|own| own.activation != fdual_model::Activation::Relu) {
        let settings = Settings { nonlinearity, epochs: 1, minibatches: 1, max_gradient_norm: 1e9, ..sizes.clone() };
        let mut exact = Learner::single(&wide_task(), &settings, &Device::Cpu);
        (0..3).for_each(|_| exact.iterate(0.001));
        let mut rounded =
            Learner::single(&wide_task(), &Settings { precision: Precision::Auto, ..settings }, &Device::Cpu);
        for lifetime in [Lifetime::Saved, Lifetime::Scratch] {
            let [sources, copies] = [&exact, &rounded].map(|learner| learner.executor.memory().buffers(lifetime));
            for (source, copy) in sources.into_iter().zip(copies) {
                rounded.executor.write(0, copy, &exact.peek(source));
            }
        }
        rounded.iterations = exact.iterations;
        for (network, (found, expected)) in rounded.gradients().iter().zip(exact.gradients()).enumerate() {
            assert_close(found, &expected, TOLERANCE, &format!("gradient {network}, {nonlinearity:?}"));
        }
    }
}

#[test]
fn the_first_ratio_is_exactly_one_and_the_threads_change_no_bit() {
    let sharp = Settings { algorithm: Algorithm::Ppo { clip: 1e-6 }, initial_log_std: -4.0, ..small() };
    let settings = Settings { precision: Precision::Auto, hidden: vec![130, 70], envs: 333, ..sharp };
    let [one, five] = [1, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut learner = Learner::single(&wide_task(), &settings, &Device::Cpu);
            [1e-3, 1e-3, 0.0].into_iter().for_each(|rate| learner.iterate(rate));
            let metrics = learner.latest();
            assert_eq!((metrics.approximate_kl, metrics.clip_fraction), (0.0, Some(0.0)));
            learner.models()
        })
    });
    assert_eq!(one, five);
}
