//! A task of your own, which trains on the CPU or on a GPU.
//!
//!     cargo run --release --example own_task

use fdual_envs::{BoxSpace, Outcome, Task};
use fdual_scalar::{Expr, Random, Scalar};
use fdual_train::{Config, Setup, Trainer};

/// Bring a puck to rest at the origin against a gusty wind. The state is its position and its speed.
struct Dock;

impl Task for Dock {
    fn observation_space(&self) -> BoxSpace {
        BoxSpace::unbounded(2)
    }

    fn action_space(&self) -> BoxSpace {
        BoxSpace::new([[-3.0, 5.0]])
    }

    fn max_episode_steps(&self) -> u32 {
        100
    }

    fn reset(&self, random: &mut Random) -> Vec<Expr> {
        vec![random.uniform(-2.0, 2.0), 0.0.into()]
    }

    fn observe(&self, state: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }

    fn step(&self, state: &[Expr], action: &[Expr], random: &mut Random) -> Outcome {
        let speed = state[1] + (action[0] + random.normal() * 0.5) * 0.05;
        let position = state[0] + speed * 0.05;
        Outcome {
            state: vec![position, speed],
            reward: (-position.square()).exp(),
            terminated: position.abs().above(5.0),
        }
    }
}

fn main() -> anyhow::Result<()> {
    let changes: Vec<String> = ["steps=300k".into()].into_iter().chain(std::env::args().skip(1)).collect();
    let trainer = Trainer::new(Config::for_task("Dock", &changes)?, Setup { task: Some(&Dock), ..Setup::default() })?;
    println!("Training on {} in {}", trainer.device(), trainer.folder().display());
    println!("Return {:.1} of at most 100", trainer.run()?.eval_return);
    Ok(())
}
