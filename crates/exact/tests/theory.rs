//! The solvers against general ones, and against what the papers prove.

use fdual_exact::{
    EpisodicReps, Estimate, Evaluated, Fisher, Geometry, Mdp, RepsStep, Transition, natural_gradient, natural_step,
    reps,
};
use fdual_objectives::{Constraint, Divergence, DualProblem, Family};
use nalgebra::{DMatrix, DVector};
use rand::prelude::*;

#[derive(serde::Deserialize)]
struct Case {
    /// How often each pair is taken to lead to each next state, in proportion to the probability.
    counts: Vec<Vec<f64>>,
    rewards: Vec<f64>,
    optimum: f64,
    steps: Vec<Step>,
}

#[derive(Debug, serde::Deserialize)]
struct Step {
    alpha: Option<f64>,
    beta: Option<f64>,
    epsilon: f64,
    gain: f64,
}

impl Case {
    fn transitions(&self) -> impl Iterator<Item = Transition> {
        let actions = self.counts.len() / self.counts[0].len();
        self.counts.iter().zip(&self.rewards).enumerate().flat_map(move |(pair, (row, &reward))| {
            row.iter().enumerate().map(move |(next_state, count)| {
                let probability = count / row.iter().sum::<f64>();
                Transition { state: pair / actions, action: pair % actions, next_state, probability, reward }
            })
        })
    }
}

fn cases() -> impl Iterator<Item = (Mdp, Case)> {
    include_str!("mdps.jsonl").lines().map(|line| {
        let case: Case = serde_json::from_str(line).unwrap();
        let states = case.counts[0].len();
        (Mdp::new(states, case.counts.len() / states, case.transitions()).unwrap(), case)
    })
}

fn problem(family: Family, constraint: Constraint) -> DualProblem {
    DualProblem { divergence: Divergence::of(family, 1000.0).unwrap(), constraint }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

fn softmax(mdp: &Mdp, parameters: &[f64]) -> Evaluated {
    let rows = parameters.chunks(mdp.actions().len());
    let policy: Vec<f64> = rows
        .flat_map(|row| row.iter().map(|own| 1.0 / row.iter().map(|other| (other - own).exp()).sum::<f64>()))
        .collect();
    mdp.evaluate(&policy).unwrap()
}

/// An MDP with a policy that is not uniform, and that policy's parameters.
fn uneven(seed: u64) -> (Mdp, Evaluated, Vec<f64>) {
    let mdp = Mdp::random(6, 3, seed).unwrap();
    let mut rng = StdRng::seed_from_u64(seed);
    let parameters: Vec<f64> = (0..18).map(|_| rng.random_range(-1.0..1.0)).collect();
    let old = softmax(&mdp, &parameters);
    (mdp, old, parameters)
}

#[test]
fn evaluation_solves_the_bellman_poisson_and_stationarity_equations() {
    for (mdp, case) in cases() {
        let old = softmax(&mdp, &case.rewards);
        let mut errors: Vec<f64> = old.values.iter().map(|value| -value - old.gain).collect();
        let mut flows = vec![0.0; errors.len()];
        for Transition { state, action, next_state, probability, reward } in case.transitions() {
            let pair = state * mdp.actions().len() + action;
            errors[state] += old.policy[pair] * probability * (reward + old.values[next_state]);
            flows[next_state] += old.distribution[pair] * probability;
            flows[state] -= old.distribution[pair] * probability;
        }
        assert!(errors.iter().chain(&flows).all(|error| error.abs() < 1e-11), "{errors:?} {flows:?}");
        assert!((old.distribution.iter().sum::<f64>() - 1.0).abs() < 1e-12);
    }
}

#[test]
fn a_step_has_no_duality_gap_is_stationary_meets_its_bound_and_matches_a_convex_solver() {
    let mut binding = 0;
    let mut slack = 0;
    for (mdp, case) in cases() {
        let old = mdp.evaluate(&mdp.uniform_policy()).unwrap();
        for expected in &case.steps {
            let problem = problem(
                expected.alpha.map_or(Family::TotalVariation, Family::Alpha),
                Constraint::Bound(expected.epsilon),
            );
            let step = reps(&mdp, &old, &problem, expected.beta.map_or(Geometry::Csiszar, Geometry::Bregman)).unwrap();
            let new = mdp.evaluate(&step.policy).unwrap();
            let term = |(new, old): (&f64, &f64)| {
                old.powf(expected.beta.unwrap_or(1.0)) * problem.divergence.generator(new / old)
            };
            let moved: f64 = new.distribution.iter().zip(&old.distribution).map(term).sum();
            let what = format!("{expected:?}: gain {}, moved {moved}, gap {}", new.gain, step.duality_gap);
            assert!(distance(&new.distribution, &step.distribution) < 1e-8, "{what}");
            assert!(step.duality_gap.abs() < 1e-9, "{what}");
            assert!(moved < expected.epsilon + 1e-7 && (new.gain - expected.gain).abs() < 1e-5, "{what}");
            if expected.gain < case.optimum - 1e-4 {
                assert!(moved > expected.epsilon - 1e-7, "{what}");
                binding += 1;
            }
            assert!(
                step.slack.iter().zip(&step.weights).all(|(&slack, &weight)| slack >= 0.0 && slack * weight < 1e-9),
                "{what}"
            );
            slack += step.slack.iter().filter(|&&slack| slack > 1e-9).count();
        }
    }
    assert!(binding > 50 && slack > 20, "{binding} {slack}");
}

#[test]
fn with_its_slack_pearsons_weight_is_equation_four_as_printed() {
    let (mdp, case) = cases().last().unwrap();
    let old = mdp.evaluate(&mdp.uniform_policy()).unwrap();
    let step = reps(&mdp, &old, &problem(Family::Alpha(2.0), Constraint::Bound(0.5)), Geometry::Csiszar).unwrap();
    let mut weights: Vec<f64> =
        step.slack.iter().map(|slack| 1.0 + (slack - step.baseline) / step.temperature).collect();
    for Transition { state, action, next_state, probability, reward } in case.transitions() {
        weights[state * 3 + action] +=
            probability * (reward + step.values[next_state] - step.values[state]) / step.temperature;
    }
    assert!(step.weights.contains(&0.0) && distance(&weights, &step.weights) < 1e-10);
}

#[test]
fn policy_iteration_reaches_the_optimum_of_a_linear_program() {
    for (mdp, case) in cases() {
        let check = |name: String, improve: &dyn Fn(&Evaluated) -> Vec<f64>, monotone: bool| {
            let mut current = mdp.evaluate(&mdp.uniform_policy()).unwrap();
            for _ in 0..60 {
                let next = mdp.evaluate(&improve(&current)).unwrap();
                assert!(!monotone || next.gain > current.gain - 1e-9, "{name}");
                current = next;
            }
            assert!((current.gain - case.optimum).abs() < 1e-7, "{name}: {} against {}", current.gain, case.optimum);
        };
        for alpha in [1.0, 0.5, 0.0, -1.0] {
            let problem = problem(Family::Alpha(alpha), Constraint::Bound(0.1));
            check(format!("α = {alpha}"), &|old| reps(&mdp, old, &problem, Geometry::Csiszar).unwrap().policy, true);
        }
        for fisher in [Fisher::Joint, Fisher::Kakade] {
            check(format!("{fisher:?}"), &|old| natural_step(&mdp, old, fisher, Constraint::Bound(0.02)).0, false);
        }
    }
}

fn at_temperature(mdp: &Mdp, old: &Evaluated, family: Family, temperature: f64) -> RepsStep {
    reps(mdp, old, &problem(family, Constraint::Temperature(temperature)), Geometry::Csiszar).unwrap()
}

/// w = 1 + y + (2 − α)y²/2 + …, so the differences from Pearson's are (2 − α)/η times what all divergences share.
#[test]
fn smooth_divergences_tend_to_pearson_at_taylors_rate_and_total_variation_does_not() {
    for (mdp, old, _) in (0..3).map(uneven) {
        let gaps = |family, temperature: f64| {
            let [own, pearson] =
                [family, Family::Alpha(2.0)].map(|family| at_temperature(&mdp, &old, family, temperature));
            [distance(&own.values, &pearson.values), temperature * distance(&own.weights, &pearson.weights)]
        };
        let shared = gaps(Family::Alpha(1.0), 1000.0).map(|gap| gap * 1000.0);
        assert!(shared.iter().all(|&gap| gap > 1e-3), "{shared:?}");
        for (alpha, temperature) in
            [3.0, 1.0, 0.5, 0.0, -1.0].into_iter().flat_map(|alpha| [(alpha, 100.0), (alpha, 400.0)])
        {
            for (gap, shared) in gaps(Family::Alpha(alpha), temperature).into_iter().zip(shared) {
                let predicted = shared * f64::abs(2.0 - alpha) / temperature;
                assert!(
                    (gap / predicted - 1.0).abs() < 5.0 / temperature,
                    "α = {alpha}, η = {temperature}: {gap} against {predicted}"
                );
            }
        }
        for temperature in [100.0, 400.0] {
            assert!(gaps(Family::TotalVariation, temperature).iter().all(|&gap| gap > 0.01));
            assert!(
                at_temperature(&mdp, &old, Family::TotalVariation, temperature)
                    .weights
                    .iter()
                    .all(|&weight| weight == 1.0)
            );
        }
    }
}

#[test]
fn small_steps_tend_to_the_natural_gradient_under_the_joint_fisher_matrix() {
    for (mdp, old, parameters) in (0..3).map(uneven) {
        let centred = |direction: &[f64]| -> Vec<f64> {
            direction.chunks(3).flat_map(|row| row.iter().map(|part| part - row.iter().sum::<f64>() / 3.0)).collect()
        };
        // The Fisher matrices and the gradient, from their definitions by central differences.
        let nudged = |index: usize| {
            [1e-5, -1e-5].map(|by| {
                softmax(
                    &mdp,
                    &(DVector::from_column_slice(&parameters)
                        + DVector::from_fn(18, |i, _| by * f64::from(i == index)))
                    .data
                    .as_vec()[..],
                )
            })
        };
        let gradient = DVector::from_fn(18, |index, _| (nudged(index)[0].gain - nudged(index)[1].gain) / 2e-5);
        let defined = |of: fn(&Evaluated) -> &Vec<f64>| {
            let scores = DMatrix::from_fn(18, 18, |pair, index| {
                let [up, down] = nudged(index);
                (of(&up)[pair] / of(&down)[pair]).ln() / 2e-5 * old.distribution[pair].sqrt()
            });
            centred((scores.tr_mul(&scores).pseudo_inverse(1e-8).unwrap() * &gradient).as_slice())
        };
        let joint = defined(|at| &at.distribution);
        let kakade = defined(|at| &at.policy);
        assert!(distance(&centred(&natural_gradient(&mdp, &old, Fisher::Joint)), &joint) < 1e-6);
        assert!(distance(&centred(&natural_gradient(&mdp, &old, Fisher::Kakade)), &kakade) < 1e-6);
        assert!(distance(&joint, &kakade) > 1e-2);
        for (alpha, temperature) in [2.0, 1.0, 0.0].into_iter().flat_map(|alpha| [(alpha, 1e2), (alpha, 1e4)]) {
            let new = at_temperature(&mdp, &old, Family::Alpha(alpha), temperature).policy;
            let change: Vec<f64> =
                new.iter().zip(&old.policy).map(|(new, old)| temperature * (new / old).ln()).collect();
            assert!(distance(&centred(&change), &joint) < 1.0 / temperature, "α = {alpha}, η = {temperature}");
        }
    }
}

#[test]
fn the_three_errors_are_ordered_and_double_sampling_estimates_them() {
    let mut rng = StdRng::seed_from_u64(0);
    for (mdp, old, _) in (0..5).map(uneven) {
        let values: Vec<f64> = (0..6).map(|_| rng.random_range(-1.0..1.0)).collect();
        let estimate = Estimate { values: &values, discount: 0.9, gain: 0.0 };
        let [exact, sampled] = [estimate.errors(&mdp, &old), estimate.sampled_errors(&mdp, &old, 400_000, &mut rng)]
            .map(|errors| [errors.bellman_error, errors.advantage, errors.td_error]);
        assert!(exact[0] + 0.02 < exact[1] && exact[1] + 0.02 < exact[2], "{exact:?}");
        assert!(distance(&exact, &sampled) < 0.006, "{exact:?} against {sampled:?}");

        let own = Estimate { values: &old.values, discount: 1.0, gain: old.gain }.errors(&mdp, &old);
        assert!(own.bellman_error < 1e-24 && own.advantage > 1e-3);
    }
}

#[test]
fn under_deterministic_dynamics_msa_is_mstde() {
    let transition = |pair: usize| Transition {
        state: pair / 2,
        action: pair % 2,
        next_state: pair % 2,
        probability: 1.0,
        reward: pair as f64,
    };
    let mdp = Mdp::new(2, 2, (0..4).map(transition)).unwrap();
    let errors =
        Estimate { values: &[0.0, 2.0], discount: 0.5, gain: 0.0 }.errors(&mdp, &mdp.evaluate(&[0.5; 4]).unwrap());
    // The four TD errors are 0, 2, 0 and 2, and each state's mean is 1.
    assert_eq!([errors.bellman_error, errors.advantage, errors.td_error], [1.0, 2.0, 2.0]);
}

#[test]
fn episodic_reps_climbs_a_narrow_ridge_under_every_divergence() {
    let height =
        |x: &Vec<f64>| -(1..x.len()).map(|i| 100.0 * (x[i] - x[i - 1]).powi(2)).sum::<f64>() - (x[0] - 1.0).powi(2);
    for (name, family) in Family::NAMED {
        let problem =
            DualProblem { divergence: Divergence::of(family, 5.0).unwrap(), constraint: Constraint::Bound(0.3) };
        let mut search = EpisodicReps::new(problem, &[0.0; 5], 1.0).unwrap();
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..150 {
            let samples = search.ask(200, &mut rng);
            search.tell(&samples, &samples.iter().map(height).collect::<Vec<_>>()).unwrap();
        }
        assert!(distance(search.mean(), &[1.0; 5]) < 1e-3, "{name}: {:?}", search.mean());
        assert!(search.tell(&[vec![0.0; 5]], &[f64::NAN]).is_err() && search.tell(&[vec![0.0; 4]], &[0.0]).is_err());
    }
}

#[test]
fn a_chain_whose_far_states_are_vanishingly_rare_still_takes_valid_steps() {
    let mdp = Mdp::chain(30).unwrap();
    for alpha in [1.0, 0.0, -1.0] {
        let mut current = mdp.evaluate(&mdp.uniform_policy()).unwrap();
        for _ in 0..40 {
            let step = reps(&mdp, &current, &problem(Family::Alpha(alpha), Constraint::Bound(0.1)), Geometry::Csiszar)
                .unwrap();
            current = mdp.evaluate(&step.policy).unwrap();
            assert!(
                step.divergence < 0.1 + 1e-8 && distance(&step.distribution, &current.distribution) < 1e-6,
                "α = {alpha}"
            );
        }
        // Going back pays 2 nine times in ten, and the far end is too far.
        assert!((current.gain - 1.8).abs() < 1e-6, "α = {alpha}: {}", current.gain);
    }
}

#[test]
fn total_variation_takes_its_whole_step_where_rewards_are_sparse() {
    let mdp = Mdp::grid(12, 12).unwrap();
    let old = mdp.evaluate(&mdp.uniform_policy()).unwrap();
    let step = reps(&mdp, &old, &problem(Family::TotalVariation, Constraint::Bound(0.1)), Geometry::Csiszar).unwrap();
    assert!(
        (step.divergence - 0.1).abs() < 1e-7 && step.duality_gap.abs() < 1e-9,
        "{} {}",
        step.divergence,
        step.duality_gap
    );
    assert!(mdp.evaluate(&step.policy).unwrap().gain > old.gain);
}

/// Its steps soon leave most pairs with no mass, and a long chain's states with masses of all orders.
#[test]
fn total_variation_keeps_to_its_constraints_and_never_loses_gain_over_a_whole_iteration() {
    let chains = [10, 20, 30, 50, 100].map(Mdp::chain);
    let others = [Mdp::grid(5, 5), Mdp::grid(12, 3), Mdp::random(20, 3, 1), Mdp::random(40, 2, 2)];
    let bounds = [1e-5, 0.03, 0.1, 0.9].map(Constraint::Bound);
    let temperatures = [1e-6, 0.05, 1.0].map(Constraint::Temperature);
    for mdp in chains.into_iter().chain(others).map(Result::unwrap) {
        for constraint in bounds.into_iter().chain(temperatures) {
            let mut current = mdp.evaluate(&mdp.uniform_policy()).unwrap();
            for iteration in 0..20 {
                let what = format!("{} states, {constraint:?}, iteration {iteration}", mdp.states().len());
                let step = reps(&mdp, &current, &problem(Family::TotalVariation, constraint), Geometry::Csiszar);
                let step = step.unwrap_or_else(|error| panic!("{what}: {error}"));
                let next = mdp.evaluate(&step.policy).unwrap();
                assert!(next.gain > current.gain - 1e-8 && step.duality_gap.abs() < 1e-7, "{what}");
                assert!(distance(&step.distribution, &next.distribution) < 1e-6, "{what}");
                assert!(!matches!(constraint, Constraint::Bound(bound) if step.divergence > bound + 1e-8), "{what}");
                current = next;
            }
        }
    }
}
