//! The behaviour of `Env` and `VectorEnv`.

use fdual_envs::{BoxSpace, Env, EnvError, Outcome, Task, VectorEnv, make, names};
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
    let (mut one, mut many) = (Env::new(task.as_ref()), VectorEnv::new(task.as_ref(), 70));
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
