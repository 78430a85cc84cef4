//! Your own Burn module and loop, with fdual's environments and losses. It runs on the first GPU, if there is one.
//!
//!     cargo run --release --example own_loop

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::tensor::{Device, Distribution, Tensor};
use fdual_envs::VectorEnv;
use fdual_objectives::{Constraint, Divergence, DualProblem, Gae, Step, tensor};
use fdual_scalar::tensor::to_vec;

const ENVS: usize = 64;
const STEPS: usize = 16;
const NOISE: f64 = 0.5;

/// One hidden layer that the policy and the value share.
#[derive(Module, Debug)]
struct Agent {
    trunk: Linear,
    heads: Linear,
}

impl Agent {
    /// The mean actions and the values, as columns.
    fn forward(&self, observations: Tensor<2>) -> [Tensor<2>; 2] {
        let outputs = self.heads.forward(self.trunk.forward(observations * 3.0).tanh());
        [outputs.clone().narrow(1, 0, 1), outputs.narrow(1, 1, 1)]
    }
}

/// ln π, up to a constant.
fn log_prob(actions: Tensor<2>, means: Tensor<2>) -> Tensor<2> {
    ((actions - means) / NOISE).square() * -0.5
}

/// Balances the inverted pendulum, and returns how often it fell in each iteration.
pub fn train(device: &Device, iterations: usize) -> anyhow::Result<Vec<f32>> {
    let problem = DualProblem { divergence: Divergence::new(2.0, 2.0)?, constraint: Constraint::Bound(0.1) };
    let gae = Gae { discount: 0.95, trace_decay: 0.9 };
    let device = &device.clone().autodiff();
    device.seed(1);
    let mut agent =
        Agent { trunk: LinearConfig::new(4, 32).init(device), heads: LinearConfig::new(32, 2).init(device) };
    let mut optimiser = AdamConfig::new().init();
    let rows =
        |values: &[f32], width: usize| Tensor::<1>::from_floats(values, device).reshape([values.len() / width, width]);
    let by_steps = |column: Tensor<2>| column.detach().reshape([STEPS, ENVS]);

    let mut envs = VectorEnv::try_new(fdual_envs::make("InvertedPendulum-v5")?.as_ref(), ENVS)?;
    let mut latest = envs.reset(Some(1));
    let mut falls = Vec::new();
    for _ in 0..iterations {
        let [mut seen, mut taken, mut led_to, mut earned, mut fell, mut cut] = [const { Vec::<f32>::new() }; 6];
        for _ in 0..STEPS {
            let [means, _] = agent.forward(rows(&latest, 4));
            let actions = to_vec(means.random_like(Distribution::Normal(0.0, NOISE)) + means);
            let step = envs.step(&actions)?;
            seen.extend(std::mem::replace(&mut latest, step.observations));
            taken.extend(actions);
            led_to.extend(step.final_observations);
            earned.extend(step.rewards.iter().map(|reward| reward * 0.1));
            fell.extend(step.terminated.into_iter().map(f32::from));
            cut.extend(step.truncated.into_iter().map(f32::from));
        }
        falls.push(fell.iter().sum());

        let observations = rows(&seen, 4);
        let actions = rows(&taken, ENVS);
        let [means, value] = agent.forward(observations.clone()).map(by_steps);
        let [_, next_value] = agent.forward(rows(&led_to, 4)).map(by_steps);
        let [reward, terminated, truncated] = [earned, fell, cut].map(|values| rows(&values, ENVS));
        let advantages =
            tensor::advantages(&gae, Step { reward, value: value.clone(), next_value, terminated, truncated });
        let targets = advantages.clone() + value;
        let solution = tensor::solve_dual(&problem, advantages);
        let old_log_probs = log_prob(actions.clone(), means);

        for _ in 0..8 {
            let [means, values] = agent.forward(observations.clone()).map(|column| column.reshape([STEPS, ENVS]));
            let actor =
                tensor::actor_loss(log_prob(actions.clone(), means), old_log_probs.clone(), solution.weights.clone());
            let critic = tensor::critic_loss(&problem.divergence, &solution.dual, values, targets.clone());
            let gradients = GradientsParams::from_grads((actor + critic).backward(), &agent);
            agent = optimiser.step(0.01, agent, gradients);
        }
    }
    Ok(falls)
}

fn main() -> anyhow::Result<()> {
    let gpu = fdual_learner::Gpu::all().into_iter().next().map(fdual_learner::Device::Gpu);
    let device = gpu.unwrap_or(fdual_learner::Device::Cpu);
    println!("Falls in each iteration, on {device}: {:?}", train(&device.for_tensors(), 30)?);
    Ok(())
}
