//! A policy on the CPU's fast path, for environments that are stepped from the host.

use fdual_model::{Actor, Architecture, Moments, Normaliser, bounded_action};
use fdual_runtime::HostNetwork;
use fdual_scalar::Single;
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
        Self::of_parts(architecture, &actor.policy.to_parameters(), &actor.normaliser, &actor.action_bounds)
    }

    /// `parameters` are those of [`GaussianPolicy::to_parameters`](fdual_model::GaussianPolicy::to_parameters).
    pub(crate) fn of_parts(
        architecture: Architecture,
        parameters: &[f32],
        normaliser: &Normaliser,
        action_bounds: &[[f64; 2]],
    ) -> Self {
        let (of_mean, log_stds) = parameters.split_at(parameters.len() - action_bounds.len());
        let single = |&Moments { mean, variance, floor }: &Moments<f64>| Moments {
            mean: mean.into(),
            variance: variance.into(),
            floor: floor.into(),
        };
        Self {
            network: HostNetwork::new(&architecture.widths, layer_function(architecture.nonlinearity), of_mean),
            architecture,
            moments: normaliser.moments.iter().map(single).collect(),
            deviations: log_stds.iter().map(|log_std| log_std.exp()).collect(),
            action_bounds: action_bounds.to_vec(),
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
