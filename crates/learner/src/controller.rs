//! A policy on the CPU's fast path, for environments that are stepped from the host.

use fdual_model::{Actor, Architecture, Moments, bounded_action};
use fdual_runtime::HostNetwork;
use fdual_scalar::Single;
use fdual_scalar::tensor::to_vec;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::plan::layer_function;

/// Acts as an [`Actor`] does, with no tensors. Arrays hold a row for each observation.
pub struct Controller {
    architecture: Architecture,
    network: HostNetwork,
    moments: Vec<Moments<Single>>,
    deviations: Vec<f32>,
    action_bounds: Vec<[f64; 2]>,
}

impl Controller {
    pub fn new(actor: &Actor) -> Self {
        let architecture = actor.policy.mean.architecture();
        let function = layer_function(architecture.nonlinearity);
        let single = |&Moments { mean, variance, floor }: &Moments<f64>| Moments {
            mean: mean.into(),
            variance: variance.into(),
            floor: floor.into(),
        };
        Self {
            network: HostNetwork::new(&architecture.widths, function, &actor.policy.mean.to_parameters()),
            architecture,
            moments: actor.normaliser.moments.iter().map(single).collect(),
            deviations: to_vec(actor.policy.log_std.val()).into_iter().map(f32::exp).collect(),
            action_bounds: actor.action_bounds.clone(),
        }
    }

    /// The network of the policy's mean.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// The mean actions in the policy's units, from raw observations.
    pub fn means(&mut self, observations: &[f32]) -> Vec<f32> {
        let size = self.moments.len();
        self.network.forward(observations.len() / size, |sample, inputs| {
            for ((input, &value), moments) in inputs.iter_mut().zip(&observations[sample * size..]).zip(&self.moments) {
                *input = moments.normalised(Single(value)).0;
            }
        })
    }

    /// Actions drawn from the policy, in its units.
    pub fn sample(&mut self, observations: &[f32], rng: &mut impl Rng) -> Vec<f32> {
        let noisy = |(mean, deviation): (f32, &f32)| mean + deviation * rng.sample::<f32, _>(StandardNormal);
        self.means(observations).into_iter().zip(self.deviations.iter().cycle()).map(noisy).collect()
    }

    /// Takes actions to the task's units, within its bounds.
    pub fn bounded(&self, actions: &[f32]) -> Vec<f32> {
        let bounded = |(&action, &bounds)| bounded_action(Single(action), bounds).0;
        actions.iter().zip(self.action_bounds.iter().cycle()).map(bounded).collect()
    }
}
