//! A policy on the CPU's fast path, for environments that are stepped from the host.

use fdual_model::{Actor, Moments, bounded_action};
use fdual_scalar::Single;
use fdual_scalar::tensor::to_vec;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::cpu::{Floats, Tile};
use crate::network::Network;

const TILE: usize = 64;

/// Acts as an [`Actor`] does, with no tensors. Arrays hold a row for each observation.
pub struct Controller {
    network: Network,
    parameters: Floats,
    moments: Vec<Moments<Single>>,
    deviations: Vec<f32>,
    action_bounds: Vec<[f64; 2]>,
    tile: Tile,
}

impl Controller {
    pub fn new(actor: &Actor) -> Self {
        let network = Network::new(&actor.policy.mean.widths(), 0);
        let mut parameters = Floats::zeros(network.size());
        parameters[..network.size()].copy_from_slice(&network.pack(&actor.policy.mean.to_layers(), &[]));
        let single = |moments: &Moments<f64>| Moments {
            mean: moments.mean.into(),
            variance: moments.variance.into(),
            floor: moments.floor.into(),
        };
        Self {
            parameters,
            moments: actor.normaliser.moments.iter().map(single).collect(),
            deviations: to_vec(actor.policy.log_std.val()).into_iter().map(f32::exp).collect(),
            action_bounds: actor.action_bounds.clone(),
            tile: Tile::new(&network, TILE),
            network,
        }
    }

    /// How many values an observation has, and how many an action.
    pub fn sizes(&self) -> [usize; 2] {
        [self.network.inputs(), self.network.outputs()]
    }

    /// The mean actions in the policy's units, from raw observations.
    pub fn means(&mut self, observations: &[f32]) -> Vec<f32> {
        let [inputs, outputs] = self.sizes();
        let mut means = Vec::with_capacity(observations.len() / inputs * outputs);
        for rows in observations.chunks(TILE * inputs) {
            for (target, row) in self.tile.inputs(rows.len() / inputs).zip(rows.chunks_exact(inputs)) {
                for ((target, &value), moments) in target.iter_mut().zip(row).zip(&self.moments) {
                    *target = moments.normalised(Single(value)).0;
                }
            }
            self.tile.forward(&self.network, &self.parameters);
            (0..rows.len() / inputs).for_each(|sample| means.extend(&self.tile.outputs(sample)[..outputs]));
        }
        means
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
