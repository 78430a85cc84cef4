//! The networks and normalisers of an agent, as Burn modules, and their safetensors files.
//!
//! An [`Architecture`] describes a network, and the CPU, the GPU, the Burn module and ONNX all follow it.
//!
//! An [`Actor`] is a policy with all that it needs to act: its normaliser and its action bounds. A [`Critic`] is a
//! value network with the scale of its rewards. Formulas over [`Scalar`](fdual_scalar::Scalar) are shared with the
//! kernels.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use fdual_model::{Actor, GaussianPolicy, Normaliser};
//! use rand::SeedableRng;
//!
//! let (device, mut rng) = (Device::flex(), rand::rngs::StdRng::seed_from_u64(0));
//! let policy = GaussianPolicy::new(3, &[64, 64], 1, -0.5, &mut rng, &device);
//! let actor = Actor { policy, normaliser: Normaliser::new(3), action_bounds: vec![[-2.0, 2.0]] };
//! let actions = actor.act(Tensor::from_floats([[1.0, 0.0, 0.3]], &device));
//! assert_eq!(actions.dims(), [1, 1]);
//! ```

mod activation;
mod agent;
mod architecture;
mod file;
mod gaussian;
mod network;
mod normaliser;
mod onnx;
mod orthogonal;
mod tensor_file;

pub use activation::Activation;
pub use agent::{ActionScale, Actor, Critic, bounded_action};
pub use architecture::{Architecture, Nonlinearity};
pub use gaussian::{GaussianPolicy, entropy, log_density, log_prob};
pub use network::{Layer, Mlp, ValueNetwork};
pub use normaliser::{Moments, Normaliser, OBSERVATION_CLIP, RewardNormaliser, USUAL_FLOOR, discounted_return};
pub use tensor_file::{FileError, TensorFile, replace_file};
