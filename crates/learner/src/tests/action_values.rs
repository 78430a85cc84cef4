//! Learning action values from a buffer.

use burn::tensor::{Tensor, TensorData};
use fdual_envs::{BoxSpace, Outcome};
use fdual_exact::{Fisher, Mdp, Transition, natural_gradient};
use fdual_objectives::{Constraint, Divergence, DualProblem, Family, Gae};
use fdual_scalar::tensor::to_vec;
use fdual_scalar::{Expr, Scalar};

use super::{Toy, assert_changed_alike, assert_close, devices, going_on, gpu, small};
use crate::{ActionValues, Algorithm, Device, Learner, Observations, RecordedStep, Recording, Settings, Source};

const VALUES: ActionValues = ActionValues {
    buffer: 160,
    reuse: 8,
    recency: 1.0,
    lookahead: 3,
    actions: 4,
    pessimism: 0.5,
    follow: 0.05,
    actor_rate: 1.0,
    narrowing: 0.01,
    final_log_std: -2.0,
};

fn problem(family: Family) -> DualProblem {
    DualProblem { divergence: Divergence::of(family, 3.0).unwrap(), constraint: Constraint::Bound(0.05) }
}

fn with_buffer(values: ActionValues) -> Settings {
    Settings { algorithm: Algorithm::FDualQ(problem(Family::Alpha(2.0)), values), epochs: 1, ..small() }
}

/// What each sample of the latest iteration holds.
struct Sample {
    first: f32,
    last: f32,
    is_step: bool,
    reward: f32,
    discount: f32,
}

fn drawn(learner: &mut Learner) -> Vec<Sample> {
    let drawn = learner.plan.action_values.as_ref().unwrap().drawn;
    let places = [
        drawn.first.observation.field(0),
        drawn.last_observation.field(0),
        drawn.is_step,
        drawn.reward,
        drawn.discount,
    ];
    let [first, last, is_step, reward, discount] = places.map(|place| learner.peek(place));
    let sample = |at: usize| Sample {
        first: first[at],
        last: last[at],
        is_step: is_step[at] > 0.0,
        reward: reward[at],
        discount: discount[at],
    };
    (0..first.len()).map(sample).collect()
}

/// The task counts up from a random multiple of 100 and earns its count, so a sample shows which steps it summed.
#[test]
fn a_sample_sums_consecutive_steps_of_one_episode_also_once_the_rings_have_turned() {
    let task = Toy {
        limit: 7,
        reset: |random| vec![random.uniform(0.0, 50.0).floor() * 100.0],
        step: |state, _, _| {
            let count = state[0] + 1.0;
            // Half of the episodes terminate at their fifth step.
            let terminated = (count - (count / 200.0).floor() * 200.0 - 5.0).abs().below(0.5);
            Outcome { terminated, ..going_on(&[count], state[0]) }
        },
        ..Toy::still()
    };
    let settings = Settings { gae: Gae { discount: 0.5, trace_decay: 0.0 }, ..with_buffer(VALUES) };
    for device in devices() {
        let mut learner = Learner::single(&task, &settings, &device);
        let mut lengths = [0; 4];
        let mut terminations = 0;
        for _ in 0..9 {
            learner.iterate(0.0);
            for Sample { first, last, reward, discount, .. } in drawn(&mut learner).iter().filter(|own| own.is_step) {
                let steps = if *discount == 0.0 { 5.0 - first % 200.0 } else { last - first } as i32;
                assert!((1..=3).contains(&steps), "from {first} to {last}");
                assert_eq!(*reward, (0..steps).map(|step| (first + step as f32) * 0.5f32.powi(step)).sum::<f32>());
                let passes_termination = first % 200.0 < 5.0 && first % 200.0 + steps as f32 >= 5.0;
                assert_eq!(*discount, if passes_termination { 0.0 } else { 0.5f32.powi(steps) });
                lengths[steps as usize] += 1;
                terminations += usize::from(passes_termination);
            }
        }
        assert!(lengths[1] > 100 && lengths[2] > 100 && lengths[3] > 1000 && terminations > 100, "{lengths:?}");
    }
}

/// The task counts its steps, so a sample shows its age. A uniform number's cube is below x³ with probability x.
#[test]
fn the_ages_of_samples_follow_the_recency_before_and_after_the_rings_have_turned() {
    const ROWS: f32 = 64.0;
    let task = Toy {
        limit: 1 << 24,
        reset: |_| vec![0.0.into()],
        step: |state, _, _| going_on(&[state[0] + 1.0], state[0]),
        ..Toy::still()
    };
    for (device, recency) in devices().flat_map(|device| [(device.clone(), 1), (device, 3)]) {
        let values = ActionValues { buffer: 2 * ROWS as usize, reuse: 100, recency: recency.into(), ..VALUES };
        let mut learner = Learner::single(&task, &Settings { envs: 2, steps: 31, ..with_buffer(values) }, &device);
        for newest in [31.0, 62.0, 93.0f32] {
            learner.iterate(0.0);
            let ages: Vec<f32> = drawn(&mut learner).iter().map(|sample| newest - sample.first).collect();
            let written = ROWS.min(newest + 1.0);
            assert!(ages.iter().all(|age| (0.0..written).contains(age)));
            for limit in [4.0, 16.0, 28.0] {
                let share = ages.iter().filter(|&&age| age < limit).count() as f32 / ages.len() as f32;
                let expected = (limit / written).powf(1.0 / recency as f32);
                assert!((share - expected).abs() < 0.025, "{share} of the ages are below {limit}, and not {expected}");
            }
        }
    }
}

#[test]
fn a_recording_is_joined_to_the_last_only_if_it_continues_that() {
    let action_space = BoxSpace::new(vec![[-1.0, 1.0]]);
    let source =
        Source::Recordings { observations: Observations { policy: 1, critic: None }, action_space: &action_space };
    let settings = Settings { envs: 1, steps: 2, ..with_buffer(ActionValues { reuse: 200, ..VALUES }) };
    for device in devices() {
        let mut learner = Learner::with_agents(source, &[(settings.clone(), 1)], &device).unwrap();
        for (start, is_continuing) in [(10.0, false), (12.0, true), (20.0, false)] {
            let mut recording = Recording::new(2, 1, 1, 1);
            recording.set_continuing(0, is_continuing);
            (0..=2).for_each(|step| recording.set_observation(step, 0, &[start + step as f32]));
            for step in 0..2 {
                let final_observation = &[start + step as f32 + 1.0];
                let (terminated, truncated, diverged) = (false, false, false);
                let taken =
                    RecordedStep { final_observation, action: &[0.0], reward: 1.0, terminated, truncated, diverged };
                recording.set_step(step, 0, taken);
            }
            learner.set_recording(0, &recording);
            learner.iterate(0.0);
        }
        let mut spans: Vec<_> = drawn(&mut learner).iter().map(|own| [own.first as u8, own.last as u8]).collect();
        spans.sort_unstable();
        spans.dedup();
        assert_eq!(spans, [[10, 13], [11, 14], [12, 14], [13, 14], [14, 14], [20, 22], [21, 22], [22, 22]]);
    }
}

const STATES: usize = 3;
const DISCOUNT: f64 = 0.8;
/// The reward of each state's two actions. The first action leads to state 0, and the second to the next state.
const REWARDS: [[f64; 2]; STATES] = [[0.3, 0.0], [1.0, 0.0], [-1.0, 2.0]];

/// That MDP as a task. The state is one-hot, and the action's sign chooses.
fn ring() -> Toy {
    Toy {
        limit: 50,
        reset: |_| vec![1.0.into(), 0.0.into(), 0.0.into()],
        step: |state, action, _| {
            let moves_on = action[0].above(0.0);
            let reward = |own: usize| state[own] * moves_on.select(Expr::from(REWARDS[own][1]), REWARDS[own][0]);
            let next = [moves_on.select(state[2], 1.0), moves_on.select(state[0], 0.0), moves_on.select(state[1], 0.0)];
            going_on(&next, reward(0) + reward(1) + reward(2))
        },
        ..Toy::still()
    }
}

/// Under a restart with probability 1 − γ, the exact solver's advantages are the discounted ones.
fn ring_with_restarts() -> Mdp {
    let outcomes =
        |pair: usize| {
            let (state, action) = (pair / 2, pair % 2);
            [(action * (state + 1) % STATES, DISCOUNT), (0, 1.0 - DISCOUNT)].map(|(next_state, probability)| {
                Transition { state, action, next_state, probability, reward: REWARDS[state][action] }
            })
        };
    Mdp::new(STATES, 2, (0..2 * STATES).flat_map(outcomes)).unwrap()
}

/// The actor is held still. It is so wide that the task clips nearly every action to one of its two bounds.
#[test]
fn on_a_finite_mdp_values_and_weights_tend_to_the_exact_ones() {
    let mdp = ring_with_restarts();
    let exact = mdp.evaluate(&mdp.uniform_policy()).unwrap();
    let advantages = natural_gradient(&mdp, &exact, Fisher::Kakade);
    // A restart leads to state 0, whose discounted value is therefore the gain over 1 − γ.
    let level = exact.gain / (1.0 - DISCOUNT) - exact.values[0];
    let action_values: Vec<f32> =
        (0..6).map(|pair| (advantages[pair] + exact.values[pair / 2] + level) as f32).collect();
    // The uniform policy is in each state twice as often as in the next.
    let visits = [4, 2, 1];
    let visited: Vec<usize> = (0..6).flat_map(|pair| vec![pair; visits[pair / 2]]).collect();

    for family in [Family::Alpha(2.0), Family::Alpha(1.0), Family::Alpha(0.0)] {
        let values = ActionValues { buffer: 50_000, lookahead: 2, actor_rate: 0.0, narrowing: 0.0, ..VALUES };
        let settings = Settings {
            algorithm: Algorithm::FDualQ(problem(family), values),
            envs: 32,
            minibatches: 8,
            initial_log_std: 5.0,
            gae: Gae { discount: DISCOUNT, trace_decay: 0.0 },
            ..with_buffer(values)
        };
        let mut learner = Learner::single(&ring(), &settings, &Device::Cpu);
        (0..300).for_each(|iteration| learner.iterate(0.01 * (1.0 - f64::from(iteration) / 300.0)));

        let tensors = Device::Cpu.for_tensors();
        let (_, critic) = learner.agents(&tensors).unwrap().swap_remove(0);
        let row =
            |pair: usize| (0..STATES).map(move |state| f32::from(state == pair / 2)).chain([[-1.0, 1.0][pair % 2]]);
        let inputs = Tensor::<2>::from_data(TensorData::new((0..6).flat_map(row).collect(), [6, 4]), &tensors);
        assert_close(&to_vec(critic.evaluate(inputs)), &action_values, 0.02, "the action values");

        let solution = problem(family).solve(&visited.iter().map(|&pair| advantages[pair]).collect::<Vec<_>>());
        let exact_weight = |pair| solution.weights[visited.iter().position(|&own| own == pair).unwrap()] as f32;
        let places = learner.plan.action_values.as_ref().unwrap();
        let [states, actions, weights] =
            [places.drawn.last_observation, places.action, places.weighed.coefficient].map(|place| learner.peek(place));
        let states: Vec<usize> =
            states.chunks(STATES).map(|row| row.iter().position(|&hot| hot > 0.0).unwrap()).collect();
        let mean_weight = |pair: usize| {
            let is_of_pair = |at: &usize| 2 * states[at % states.len()] + usize::from(actions[*at] > 0.0) == pair;
            let own: Vec<f32> = (0..weights.len()).filter(is_of_pair).map(|at| weights[at]).collect();
            own.iter().sum::<f32>() / own.len() as f32
        };
        let [found, expected]: [Vec<f32>; 2] = [(0..6).map(mean_weight).collect(), (0..6).map(exact_weight).collect()];
        assert_close(&found, &expected, 0.03, "the weights");
    }
}

#[test]
fn every_divergence_finds_the_best_action_of_each_state() {
    let task = Toy {
        limit: 1,
        reset: |random| vec![random.uniform(-0.7, 0.7)],
        step: |state, action, _| Outcome {
            terminated: true.into(),
            ..going_on(state, -(action[0] - state[0]).square())
        },
        ..Toy::still()
    };
    for (name, family) in Family::NAMED {
        let values = ActionValues { buffer: 10_000, ..VALUES };
        let algorithm = Algorithm::FDualQ(problem(family), values);
        let settings = Settings { algorithm, envs: 32, minibatches: 8, evaluation_episodes: 64, ..with_buffer(values) };
        let mut learner = Learner::single(&task, &settings, &Device::Cpu);
        (0..150).for_each(|iteration| learner.iterate(0.01 * (1.0 - f64::from(iteration) / 150.0)));
        let earned = learner.evaluate().unwrap()[0].mean_return();
        // Always acting 0 earns −0.16.
        assert!(earned > -0.01, "{name} earns {earned}");
        assert!((learner.latest().mean_std - (-2f64).exp()).abs() < 1e-4);
    }
}

#[test]
fn a_window_and_a_buffer_learn_on_the_gpu_as_on_the_cpu_and_resume_exactly() {
    let task = fdual_envs::make_with("Pendulum-v1", &mut "max_episode_steps = 11".parse().unwrap()).unwrap();
    for settings in [with_buffer(VALUES), Settings { keep: 3, ..small() }] {
        let mut on_cpu = Learner::single(task.as_ref(), &settings, &Device::Cpu);
        let mut resumed = Learner::single(task.as_ref(), &settings, &Device::Cpu);
        let mut on_gpu = gpu().map(|gpu| Learner::single(task.as_ref(), &settings, &gpu));
        for iteration in 0..5 {
            let start = on_cpu.snapshot();
            on_cpu.iterate(1e-2);
            resumed.restore(&[&start], iteration).unwrap();
            resumed.iterate(1e-2);
            assert!(resumed.snapshot() == on_cpu.snapshot());
            // The snapshot of a ring grows until that is full.
            if let Some(on_gpu) = on_gpu.as_mut().filter(|_| iteration > 2) {
                on_gpu.restore(&[&start], iteration).unwrap();
                on_gpu.iterate(1e-2);
                assert_changed_alike(&start, &on_cpu.snapshot(), &on_gpu.snapshot(), 1e-2, "an iteration");
            }
            resumed = Learner::single(task.as_ref(), &settings, &Device::Cpu);
        }
    }
}
