//! A network on its own, for callers that have one observation or a few at a time.

use super::memory::Floats;
use super::tile::Tile;
use super::weights::Weights;
use crate::keyed::Keyed;
use crate::layer_function::LayerFunction;
use crate::memory::{Memory, spread};
use crate::network::Network;

const TILE: usize = 64;

/// A network's forward pass on the calling thread, with the same bits as in a float32 sweep on the CPU.
pub struct HostNetwork {
    network: Keyed<Network>,
    parameters: Floats,
    weights: Weights,
    tile: Tile,
}

impl HostNetwork {
    /// See [`Network::new`] and [`Network::parameters`].
    ///
    /// # Panics
    /// If the number of parameters does not fit the widths.
    pub fn new(widths: &[usize], function: LayerFunction, parameters: &[f32]) -> Self {
        let network = Network::new(&mut Memory::default(), "network", widths, 0, function);
        let mut padded = Floats::zeros(network.size());
        spread(parameters, &network.packing(), &mut padded);
        let mut weights = Weights::new(&network, None, false);
        weights.update(&network, &padded);
        Self { parameters: padded, weights, tile: Tile::new(&network, TILE), network }
    }

    /// The outputs of so many samples, a row for each. `set_inputs` fills the inputs of the sample with that number.
    pub fn forward(&mut self, samples: usize, mut set_inputs: impl FnMut(usize, &mut [f32])) -> Vec<f32> {
        let mut outputs = Vec::with_capacity(samples * self.network.outputs());
        for first in (0..samples).step_by(TILE) {
            let count = TILE.min(samples - first);
            for (sample, row) in self.tile.inputs(count).enumerate() {
                set_inputs(first + sample, &mut row[..self.network.inputs()]);
            }
            self.tile.forward(&self.network, &self.parameters, &self.weights);
            (0..count).for_each(|sample| outputs.extend(&self.tile.outputs(sample)[..self.network.outputs()]));
        }
        outputs
    }
}
