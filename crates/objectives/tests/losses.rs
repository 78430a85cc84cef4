//! The divergences, the losses and GAE, by cases worked by hand.

use burn::tensor::{Device, Tensor};
use fdual_objectives::{Divergence, Dual, Gae, Step, actor_loss, critic_loss, tensor};
use fdual_scalar::tensor::to_vec;

fn assert_near(found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?} against {expected:?}");
}

fn vector(values: &[f32]) -> Tensor<1> {
    Tensor::from_floats(values, &Device::flex().autodiff())
}

/// Each sample's own derivative, before the mean.
fn slopes(at: &[f32], loss: impl FnOnce(Tensor<1>) -> Tensor<1>) -> Vec<f32> {
    let input = vector(at).require_grad();
    to_vec(input.grad(&loss(input.clone()).backward()).unwrap() * at.len() as f32)
}

#[test]
fn named_generators_have_their_textbook_forms() {
    let x: f64 = 2.5;
    let forms = [
        (x - 1.0).powi(2) / 2.0,
        x * x.ln() - x + 1.0,
        2.0 * (x.sqrt() - 1.0).powi(2),
        x - 1.0 - x.ln(),
        (x - 1.0).powi(2) / (2.0 * x),
    ];
    for (name, form) in ["pearson", "kl", "hellinger", "reverse-kl", "neyman"].into_iter().zip(forms) {
        let divergence = Divergence::of(fdual_objectives::Family::named(name).unwrap(), 20.0).unwrap();
        assert!((divergence.generator(x) - form).abs() < 1e-12, "{name}");
        assert_near(&to_vec(tensor::generator(&divergence, vector(&[2.5]))), &[form as f32]);
    }
}

#[test]
fn the_conjugate_is_the_best_of_all_capped_weights_and_its_slope_is_that_weight() {
    let points = [-4.0, -0.7, 0.0, 0.3, 0.9, 6.0];
    for alpha in [3.0, 2.0, 1.005, 1.0, 0.5, 0.005, 0.0, -1.0] {
        let divergence = Divergence::new(alpha, 4.0).unwrap();
        for y in points.map(f64::from) {
            let gains =
                (0..=40_000).map(|i| f64::from(i) * 1e-4).map(|weight| weight * y - divergence.generator(weight));
            assert!((gains.fold(f64::MIN, f64::max) - divergence.conjugate(y)).abs() < 1e-6, "α = {alpha}, y = {y}");
            let slope = (divergence.weight(y + 1e-6) - divergence.weight(y - 1e-6)) / 2e-6;
            assert!((slope - divergence.weight_slope(y)).abs() < 1e-5, "α = {alpha}, y = {y}");
        }
        let weights = to_vec(tensor::weight(&divergence, vector(&points)));
        assert_near(&slopes(&points, |y| tensor::conjugate(&divergence, y).mean()), &weights);
    }
}

#[test]
fn the_pearson_critic_is_least_squares_between_the_clamps_and_linear_beyond() {
    let pearson = Divergence::new(2.0, 3.0).unwrap();
    let dual = Dual { temperature: 2.0, baseline: 0.75, mean_advantage: 0.25 };
    assert!((critic_loss(&pearson, &dual, 1.0, 3.0) - 1.5 * 1.5 / 2.0).abs() < 1e-12);
    // The slope is −η(w − 1), and the weights here are 0, 1.75 and 3.
    let slopes = slopes(&[50.0, 1.0, -50.0], |values| tensor::critic_loss(&pearson, &dual, values, vector(&[3.0; 3])));
    assert_near(&slopes, &[2.0, -1.5, -4.0]);
}

#[test]
fn the_critic_keeps_learning_when_the_temperature_collapses() {
    let kl = Divergence::new(1.0, 20.0).unwrap();
    let dual = Dual { temperature: 0.0, baseline: 1.0, mean_advantage: 1.0 };
    assert_near(&slopes(&[1.0], |values| tensor::critic_loss(&kl, &dual, values, vector(&[3.0]))), &[-2.0]);
    assert_near(&slopes(&[1.0], |values| tensor::squared_error_loss(values, vector(&[3.0]))), &[-2.0]);
}

#[test]
fn the_actor_rests_where_the_ratio_equals_the_weight_and_never_overflows() {
    let loss = |log_probs| tensor::actor_loss(log_probs, vector(&[0.0; 3]), vector(&[2.0, 2.0, 1000.0]));
    let slopes = slopes(&[0.0, 2f32.ln(), 500.0], loss);
    assert_near(&slopes[..2], &[-1.0, 0.0]);
    assert!(slopes[2] > 0.0 && actor_loss(1e6, 0.0, 1.0).is_finite());
}

#[test]
fn ppo_stops_pushing_only_past_the_clip_in_the_advantages_direction() {
    let loss = |log_probs| {
        tensor::clipped_surrogate_loss(log_probs, vector(&[0.0; 5]), vector(&[2.0, 2.0, 2.0, -2.0, -2.0]), 0.2)
    };
    assert_near(&slopes(&[1.0, 1.5, 0.5, 1.5, 0.5].map(f32::ln), loss), &[-2.0, 0.0, -1.0, 3.0, 0.0]);
}

#[test]
fn gae_bootstraps_through_a_time_limit_but_not_a_termination() {
    let rows = |rows: [[f32; 3]; 2]| Tensor::<2>::from_floats(rows, &Device::flex());
    let steps = Step {
        reward: rows([[1.0; 3], [2.0; 3]]),
        value: rows([[3.0; 3], [4.0; 3]]),
        next_value: rows([[4.0, 10.0, 10.0], [8.0; 3]]),
        terminated: rows([[0.0, 1.0, 0.0], [0.0; 3]]),
        truncated: rows([[0.0, 0.0, 1.0], [0.0; 3]]),
    };
    // The last error is 2 + 4 − 4. The first are 1 + 2 − 3 with a quarter of the last, 1 − 3, and 1 + 5 − 3.
    let advantages = tensor::advantages(&Gae { discount: 0.5, trace_decay: 0.5 }, steps);
    assert_near(&to_vec(advantages), &[0.5, -2.0, 3.0, 2.0, 2.0, 2.0]);
}
