//! The behaviour of `Env` and `VectorEnv`.

use fdual_envs::*;
use fdual_scalar::{Expr, Random, Scalar};

/// Counts its steps. An action above ½ terminates it, and the action is the reward.
struct Counter;

impl Task for Counter {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(1)
    }
    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[0.0, 1.0]])
    }
    fn max_episode_steps(&self) -> u32 {
        4
    }
    fn reset(&self, _: &mut Random) -> Vec<Expr> {
        vec![0.0.into()]
    }
    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }
    fn step(&self, state: &[Expr], action: &[Expr], _: &mut Random) -> Outcome {
        Outcome { state: vec![state[0] + 1.0], reward: action[0], terminated: action[0].above(0.5) }
    }
}

#[test]
fn an_ended_episode_gives_its_final_observation_and_restarts_in_the_same_step() {
    let mut envs = VectorEnv::new(&Counter, 2);
    envs.reset(None);
    let steps = [0.0, 1.0, 0.0, 0.0].map(|second| envs.step(&[0.0, second]).unwrap());
    let [_, terminating, _, truncating] = &steps;
    assert_eq!(
        (&terminating.final_observations[..], &terminating.observations[..]),
        (&[2.0, 2.0][..], &[2.0, 0.0][..])
    );
    assert_eq!((&terminating.terminated[..], &terminating.truncated[..]), (&[false, true][..], &[false, false][..]));
    assert_eq!((&truncating.final_observations[..], &truncating.observations[..]), (&[4.0, 2.0][..], &[0.0, 2.0][..]));
    assert_eq!((&truncating.terminated[..], &truncating.truncated[..]), (&[false, false][..], &[true, false][..]));
}

#[test]
fn a_diverged_environment_restarts_and_spares_the_others() {
    let mut envs = VectorEnv::new(make("Hopper-v5").unwrap().as_ref(), 2);
    envs.reset(Some(1));
    let healthy = envs.step(&[0.5; 6]).unwrap();
    envs.reset(Some(1));
    let step = envs.step(&[0.5, 0.5, 0.5, f32::NAN, 0.5, 0.5]).unwrap();
    assert_eq!((&step.diverged[..], &step.truncated[..]), (&[false, true][..], &[false, true][..]));
    assert_eq!(step.observations[..11], healthy.observations[..11]);
    assert!([step.observations, step.final_observations, step.rewards].concat().iter().all(|value| value.is_finite()));
}

#[test]
fn a_seed_fixes_the_starts_whatever_the_number_of_environments() {
    let task = make("HalfCheetah-v5").unwrap();
    let mut one = Env::new(task.as_ref());
    let mut many = VectorEnv::new(task.as_ref(), 70);
    let first = one.reset(Some(1 << 40));
    assert_eq!(first, many.reset(Some(1 << 40))[..17]);
    assert_ne!(first, many.reset(Some(1 << 40))[17..34]);
    assert_ne!(first, one.reset(None));
    assert_ne!(first, one.reset(Some(0)));
    assert_eq!(first, one.reset(Some(1 << 40)));
}

#[test]
fn observations_stay_in_their_space_until_the_time_limit() {
    for name in names() {
        let task = make(name).unwrap();
        let mut env = Env::new(task.as_ref());
        env.reset(Some(0));
        let action: Vec<f32> = env.action_space().bounds.iter().map(|bounds| bounds[1] as f32).collect();
        for count in 1.. {
            let step = env.step(&action).unwrap();
            assert!(env.observation_space().contains(&step.observation), "{name}");
            assert_eq!(step.truncated, count == task.max_episode_steps(), "{name}");
            if step.terminated || step.truncated {
                break;
            }
        }
        assert_eq!(env.step(&action), Err(EnvError::NeedsReset));
    }
}

#[test]
fn misuse_is_an_error() {
    let mut envs = VectorEnv::new(&Counter, 3);
    assert_eq!(envs.step(&[0.0; 3]), Err(EnvError::NeedsReset));
    envs.reset(None);
    assert_eq!(envs.step(&[0.0; 2]), Err(EnvError::Size { what: "action", expected: 3, got: 2 }));
    for (typed, meant) in [("hoper-v5", "Hopper-v5"), ("cheetah", "HalfCheetah-v5"), ("Walker2d-v4", "Walker2d-v5")] {
        assert_eq!(make(typed).err(), Some(EnvError::UnknownTask { name: typed.into(), nearest: meant }));
    }
}

fn with(name: &str, options: &str) -> Result<Box<dyn Task>, EnvError> {
    make_with(name, &mut options.parse().unwrap())
}

#[test]
fn every_episode_draws_a_new_start_and_target() {
    let mut envs = VectorEnv::new(with("Reacher-v5", "max_episode_steps = 1").unwrap().as_ref(), 40);
    envs.reset(None);
    let starts: Vec<f32> = (0..10).flat_map(|_| envs.step(&[0.0; 80]).unwrap().observations).collect();
    // The sine of the first joint, and the target's x.
    for component in [2, 4] {
        let distinct: std::collections::BTreeSet<u32> =
            starts.iter().skip(component).step_by(10).map(|value| value.to_bits()).collect();
        assert_eq!(distinct.len(), 400);
    }
}

/// A slider of 2 kg with a motor of 10 N, in a world with nothing else.
fn slider(folder: &tempfile::TempDir, options: &str) -> Result<Box<dyn Task>, EnvError> {
    let robot = r#"<mujoco><option timestep="0.01"/><worldbody><body><joint name="x" type="slide" axis="1 0 0"/>
        <geom size="1" mass="2"/></body></worldbody><actuator><motor joint="x" gear="10"/></actuator>
        <keyframe><key name="moving" qvel="3"/></keyframe></mujoco>"#;
    std::fs::write(folder.path().join("slider.xml"), robot).unwrap();
    with(
        "HalfCheetah-v5",
        &format!("xml_file = '{}/slider.xml'\nreset_noise_scale = 0\n{options}", folder.path().display()),
    )
}

#[test]
fn masses_and_gains_are_drawn_at_each_reset_and_then_stay() {
    let folder = tempfile::tempdir().unwrap();
    // At factors of 1, a step adds 0.25 m/s.
    for (ranges, [least, most]) in [("mass_range = [0.5, 2]", [0.125, 0.5]), ("gain_range = [1, 3]", [0.25, 0.75])] {
        let mut envs =
            VectorEnv::new(slider(&folder, &format!("max_episode_steps = 2\n{ranges}")).unwrap().as_ref(), 500);
        envs.reset(None);
        let [first, second, next_episode] = [(); 3].map(|()| envs.step(&[1.0; 500]).unwrap().final_observations);
        assert!(first.iter().all(|gain| (least..=most).contains(gain)));
        assert!(first.iter().any(|&gain| gain < least * 1.05) && first.iter().any(|&gain| gain > most * 0.95));
        assert!((0..500).all(|env| (second[env] - 2.0 * first[env]).abs() < 1e-6 && next_episode[env] != first[env]));
    }
}

#[test]
fn friction_is_drawn_for_each_environment() {
    let spread = |ranges: &str| {
        let mut envs =
            VectorEnv::new(with("HalfCheetah-v5", &format!("reset_noise_scale = 0\n{ranges}")).unwrap().as_ref(), 2);
        envs.reset(None);
        let last = (0..20).map(|_| envs.step(&[0.7; 12]).unwrap().observations).last().unwrap();
        (0..17).map(|component| (last[component] - last[17 + component]).abs()).sum::<f32>()
    };
    assert!(spread("") == 0.0 && spread("friction_range = [0.1, 2]") > 1e-3);
}

#[test]
fn a_keyframe_can_be_the_start() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(Env::new(slider(&folder, "keyframe = 'moving'").unwrap().as_ref()).reset(None), [3.0]);
    assert!(matches!(slider(&folder, "keyframe = 'flying'"), Err(EnvError::Robot(_))));
}

#[test]
fn a_bad_option_gets_the_nearest_name_or_what_it_must_be() {
    for (options, message) in [
        ("forward_reward_wieght = 1", "the nearest is `forward_reward_weight`"),
        ("frame_skip = 0", "a whole number from 1 to 1000"),
        ("healthy_z_range = [2, 1]", "[low, high]"),
        ("mass_range = [0, 1]", "0.01 ≤ low"),
        ("main_body = 'tail'", "the name of a body"),
    ] {
        let error = with("Ant-v5", options).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_terms_of_each_robots_reward_add_up_to_it() {
    for name in names().filter(|name| name.ends_with("-v5")) {
        let mut envs = VectorEnv::new(make(name).unwrap().as_ref(), 1);
        envs.reset(Some(1));
        let step = envs.step(&vec![0.3; envs.action_space().size()]).unwrap();
        let terms = envs.shape().terms.iter().zip(&step.terms).filter(|(term, _)| term.kind == TermKind::Reward);
        // Gymnasium gives this constant no name.
        let unnamed = f32::from(name == "HumanoidStandup-v5");
        let total = terms.map(|(_, value)| value).sum::<f32>() + unnamed;
        assert!((total - step.rewards[0]).abs() < 1e-5, "{name}");
    }
}

/// Pays a slider for its speed, and shows the critic where it is.
struct Rush;

impl Rules for Rush {
    fn start(&self, rest: RobotState<Expr>, _: &mut Random) -> RobotState<Expr> {
        rest
    }

    fn observe_for_critic(&self, state: &RobotState<Expr>, _: &[Expr]) -> Option<Vec<Expr>> {
        Some(state.qpos.clone())
    }

    fn reward(&self, step: &RobotStep) -> Expr {
        metric("push", step.action[0]);
        reward_term("speed", step.after.qvel[0])
    }
}

#[test]
fn a_robot_from_a_file_takes_rules_of_the_users_own() {
    let folder = tempfile::tempdir().unwrap();
    slider(&folder, "").unwrap();
    let task = Robot::from_file(folder.path().join("slider.xml")).unwrap().with_rules(Rush).unwrap();
    let shape = TaskShape::of(task.as_ref()).unwrap();
    assert_eq!((shape.observation, shape.critic_observation), (2, Some(1)));
    assert_eq!(shape.terms.iter().map(TermName::tag).collect::<Vec<_>>(), ["metrics/push", "reward/speed"]);
    let mut env = Env::new(task.as_ref());
    env.reset(None);
    // 10 N on 2 kg for 0.01 s.
    let step = env.step(&[1.0]).unwrap();
    assert!((step.reward - 0.05).abs() < 1e-8 && step.terms == [1.0, step.reward], "{step:?}");
}
