//! Loads a saved policy and acts with it. Acting needs only `fdual-model` and `burn`.
//!
//!     cargo run --release --example embed -- runs/hopper/policy.safetensors Hopper-v5

use anyhow::Context;
use burn::tensor::Device;
use fdual_model::Actor;

fn main() -> anyhow::Result<()> {
    let argument = |index| std::env::args().nth(index).context("give a policy file and its task");
    let actor = Actor::load(argument(1)?.as_ref(), &Device::flex())?;
    let mut env = fdual_envs::Env::new(fdual_envs::make(&argument(2)?)?.as_ref());

    let mut observation = env.reset(Some(0));
    let mut total = 0.0;
    loop {
        let step = env.step(&actor.act_on(&observation))?;
        (observation, total) = (step.observation, total + step.reward);
        if step.terminated || step.truncated {
            println!("Return {total:.1}");
            return Ok(());
        }
    }
}
