//! The dual solver, in the host's float64 and in the float32 that the kernels run.

use fdual_objectives::{Constraint, Custom, Divergence, DivergenceError, DualProblem, Family, Generator};
use fdual_scalar::{Scalar, Single};
use rand::prelude::*;

const ALPHAS: [f64; 10] = [2.0, 1.0, 0.5, 0.0, -1.0, 3.0, 1.000001, 1e-6, 1.02, -3.0];

fn bounded(alpha: f64, epsilon: f64, max_weight: f64) -> DualProblem {
    DualProblem { divergence: Divergence::new(alpha, max_weight).unwrap(), constraint: Constraint::Bound(epsilon) }
}

/// The weights, the temperature and the number of rounds.
fn solve_single(problem: &DualProblem, advantages: &[f64]) -> (Vec<f64>, f64, usize) {
    let advantages: Vec<Single> = advantages.iter().map(|&advantage| advantage.into()).collect();
    let mean = |of: &dyn Fn(Single) -> Single| {
        Single::from(advantages.iter().map(|&a| f64::from(of(a).0)).sum::<f64>() / advantages.len() as f64)
    };
    let centre = mean(&|a| a);
    let mut search = problem.start(centre, mean(&|a| (a - centre).abs()), advantages.len());
    for rounds in 1.. {
        let means = std::array::from_fn(|i| mean(&|a| problem.terms(&search, a)[i]));
        if problem.advance(&mut search, means).0 == Single(0.0) {
            let weights = advantages.iter().map(|&a| f64::from(problem.weight(&search, a).0)).collect();
            return (weights, f64::from(search.dual().temperature.0), rounds);
        }
    }
    unreachable!()
}

fn both_precisions(problem: &DualProblem, advantages: &[f64]) -> [(Vec<f64>, f64); 2] {
    let double = problem.solve(advantages);
    let single = solve_single(problem, advantages);
    [(double.weights, double.dual.temperature), (single.0, single.1)]
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn bell_shaped(seed: u64, count: usize) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| (0..4).map(|_| rng.random_range(-1.0..1.0)).sum()).collect()
}

#[test]
fn weights_match_a_convex_solver_on_the_primal() {
    #[derive(serde::Deserialize)]
    struct Case {
        /// The divergence's α. Total variation has none.
        alpha: Option<f64>,
        max_weight: f64,
        epsilon: Option<f64>,
        temperature: Option<f64>,
        advantages: Vec<f64>,
        weights: Vec<f64>,
    }
    let mut worst = [0.0; 2];
    for line in include_str!("primal.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let constraint = case.epsilon.map(Constraint::Bound).or(case.temperature.map(Constraint::Temperature)).unwrap();
        let family = case.alpha.map_or(Family::TotalVariation, Family::Alpha);
        let problem = DualProblem { divergence: Divergence::of(family, case.max_weight).unwrap(), constraint };
        for (worst, (weights, _)) in worst.iter_mut().zip(both_precisions(&problem, &case.advantages)) {
            *worst = distance(&weights, &case.weights).max(*worst);
            assert!(distance(&weights, &case.weights) < 1e-3, "{problem:?}: {weights:?} against {:?}", case.weights);
        }
    }
    println!("worst difference in float64 and float32: {worst:?}");
}

/// Values confirmed by a convex solver.
#[test]
fn temperature_and_baseline_are_in_the_advantages_units() {
    let advantages = [-3.0, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 2.75];
    for [alpha, epsilon, cap, expected @ ..] in [
        [2.0, 0.1, 20.0, 3.45733, 0.0, 0.13228, 1.79541],
        [2.0, 0.5, 20.0, 1.10043, 0.29986, 0.0, 3.22654],
        [1.0, 0.1, 20.0, 3.35487, 0.34553, 0.36890, 2.04768],
        [1.0, 0.5, 3.0, 0.69255, 0.44200, 0.00694, 3.0],
        [0.0, 0.1, 20.0, 3.61793, 0.69943, 0.49443, 2.30829],
    ] {
        let solution = bounded(alpha, epsilon, cap).solve(&advantages);
        let found = [solution.dual.temperature, solution.dual.baseline, solution.weights[0], solution.weights[7]];
        assert!(distance(&found, &expected) < 1e-5, "{found:?} against {expected:?}");
    }
}

#[test]
fn scaling_the_advantages_leaves_the_weights() {
    let advantages = bell_shaped(0, 500);
    for alpha in ALPHAS {
        let problem = bounded(alpha, 0.1, 20.0);
        let expected = problem.solve(&advantages);
        for scale in [1e-8, 1.0, 1e8] {
            let scaled: Vec<f64> = advantages.iter().map(|advantage| advantage * scale).collect();
            for (weights, temperature) in both_precisions(&problem, &scaled) {
                // Below α = −1 the largest weights are too steep in the baseline for float32.
                assert!(alpha < -1.0 || distance(&weights, &expected.weights) < 1e-3, "α = {alpha}, scale {scale}");
                assert!((temperature / (scale * expected.dual.temperature) - 1.0).abs() < 1e-2, "α = {alpha}");
            }
        }
    }
}

#[test]
fn equal_advantages_give_weights_of_one() {
    for (alpha, value) in ALPHAS.into_iter().flat_map(|alpha| [0.0, 0.1, -1e8, 1e-8].map(|value| (alpha, value))) {
        for count in [1, 65] {
            for (weights, temperature) in both_precisions(&bounded(alpha, 0.1, 20.0), &vec![value; count]) {
                assert!(weights.iter().all(|weight| (weight - 1.0).abs() < 1e-4), "α = {alpha}, {value}: {weights:?}");
                assert_eq!(temperature, 0.0);
            }
        }
    }
}

#[test]
fn a_huge_outlier_leaves_the_conditions_met() {
    for (alpha, outlier) in ALPHAS.into_iter().flat_map(|alpha| [1e4, 1e12, -1e12].map(|outlier| (alpha, outlier))) {
        let problem = bounded(alpha, 0.1, 5.0);
        let mut advantages = bell_shaped(1, 1000);
        advantages[0] = outlier;
        for (weights, _) in both_precisions(&problem, &advantages) {
            let divergence = mean(weights.iter().map(|&weight| problem.divergence.generator(weight)));
            assert!((mean(weights.iter().copied()) - 1.0).abs() < 1e-3, "α = {alpha}, {outlier}");
            assert!((divergence - 0.1).abs() < 1e-3, "α = {alpha}, {outlier}: {divergence}");
        }
    }
}

#[test]
fn a_bound_beyond_the_cap_gives_the_greedy_limit() {
    for (weights, temperature) in both_precisions(&bounded(2.0, 5.0, 2.0), &[0.3, -1.0, 2.0, 1.0, 0.0]) {
        assert!(distance(&weights, &[1.0, 0.0, 2.0, 2.0, 0.0]) < 1e-3, "{weights:?}");
        assert_eq!(temperature, 0.0);
    }
}

#[test]
fn ordinary_batches_take_few_rounds() {
    for (seed, &alpha) in ALPHAS[..5].iter().enumerate() {
        let (.., rounds) = solve_single(&bounded(alpha, 0.1, 20.0), &bell_shaped(seed as u64, 4096));
        assert!(rounds <= 25, "α = {alpha}: {rounds}");
    }
}

#[test]
fn total_variation_gives_ties_one_fractional_weight() {
    let divergence = Divergence::of(Family::TotalVariation, 3.0).unwrap();
    // Of five samples, ε = 0.2 moves one whole weight: from the two lowest to the two highest.
    for (constraint, advantages, expected) in [
        (Constraint::Bound(0.2), [0.0, 0.0, 1.0, 4.0, 4.0], [0.5, 0.5, 1.0, 1.5, 1.5]),
        (Constraint::Bound(0.2), [-1e8, -1e8, 1e-8, 3e-8, 3e-8], [0.5, 0.5, 1.0, 1.5, 1.5]),
        (Constraint::Bound(0.2), [0.7; 5], [1.0; 5]),
        (Constraint::Bound(0.2), [0.0; 5], [1.0; 5]),
        (Constraint::Temperature(3.5), [0.0, 0.0, 1.0, 4.0, 4.0], [0.0, 0.0, 1.0, 2.0, 2.0]),
        (Constraint::Temperature(4.5), [0.0, 0.0, 1.0, 4.0, 4.0], [1.0; 5]),
    ] {
        for (weights, _) in both_precisions(&DualProblem { divergence, constraint }, &advantages) {
            assert!(distance(&weights, &expected) < 1e-5, "{constraint:?}, {advantages:?}: {weights:?}");
        }
    }
}

/// Hellinger's, whose weight has a pole. It is right with a factor of 1.
struct Scaled(f64);

impl Generator for Scaled {
    fn generator<S: Scalar>(&self, x: S) -> S {
        (x.sqrt() - 1.0).square() * (2.0 * self.0)
    }

    fn weight<S: Scalar>(&self, y: S) -> S {
        (y * -0.5 + 1.0).square().recip()
    }
}

#[test]
fn a_custom_divergence_solves_like_the_built_in_one_and_a_wrong_one_is_refused() {
    let of = |generator| Divergence::of(Family::Custom(Custom::new(generator)), 5.0);
    let built_in = bounded(0.5, 0.3, 5.0);
    let mut advantages = bell_shaped(2, 500);
    advantages[0] = 1e4;
    for (weights, _) in both_precisions(&DualProblem { divergence: of(&Scaled(1.0)).unwrap(), ..built_in }, &advantages)
    {
        assert!(distance(&weights, &built_in.solve(&advantages).weights) < 1e-3);
    }
    assert!(matches!(of(&Scaled(2.0)), Err(DivergenceError::NotInverse { .. })));
}
