//! A tile of samples in shared memory, as quads of four floats.
//!
//! Each sample has a row: its inputs, then each layer's outputs. Going backward, derivatives replace those outputs in
//! place. In a fit, the row goes on with the derivatives by the extra parameters, and with whatever the hidden layers
//! keep for the way back. A row has an odd number of quads, so that neighbouring samples fall in different banks.

use cubecl::prelude::*;

use crate::gpu::limits::{RESERVED_BYTES, TooWide};
use crate::gpu::quad::{QUAD, Quad};
use crate::keyed::Keyed;
use crate::layer_function::LayerFunction;
use crate::network::{Dense, Network};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    /// The rows of the tile: a multiple of four, and at most `units`.
    pub samples: usize,
    /// The quads of a row.
    pub row: usize,
    pub units: usize,
}

impl TileShape {
    /// The largest tile of at most `most` samples that fits, with so many quads for each.
    pub fn new(quads: usize, most: usize, units: usize, shared_bytes: usize) -> Result<Self, TooWide> {
        let row = quads | 1;
        let room = (shared_bytes - RESERVED_BYTES) / (4 * QUAD);
        match room / row {
            ..QUAD => Err(TooWide { floats: quads * QUAD, limit: (room / QUAD - 1) * QUAD }),
            fitting => Ok(Self { samples: 1 << fitting.min(most).ilog2(), row, units }),
        }
    }
}

/// Where in a row the inputs of `layer` start. One past the last layer gives the outputs, and two past gives their end.
pub(super) fn level(network: &Network, layer: usize) -> usize {
    network.widths().into_iter().take(layer).map(|width| width.div_ceil(QUAD)).sum()
}

/// Where in a row the network's outputs end.
pub fn row_end(network: &Network) -> usize {
    level(network, network.layers.len() + 1)
}

/// Where in a fit's row a layer keeps its values. For the last layer, which keeps none, that is the row's end.
pub(super) fn kept_at(network: &Network, layer: usize) -> usize {
    let earlier = if network.function.keeps_values() { level(network, layer + 1) - level(network, 1) } else { 0 };
    row_end(network) + network.extras.len().div_ceil(QUAD) + earlier
}

/// A layer, with where it lies in a row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TiledLayer {
    pub dense: Dense,
    pub inputs_at: usize,
    pub outputs_at: usize,
    /// Where it keeps values for the way back, if it keeps any.
    pub kept_at: Option<usize>,
    /// Whether it is followed by the network's function.
    pub is_hidden: bool,
    pub function: Keyed<LayerFunction>,
}

impl TiledLayer {
    pub fn new(network: &Network, layer: usize, is_in_fit: bool) -> Self {
        let is_hidden = layer + 1 < network.layers.len();
        Self {
            dense: network.layers[layer],
            inputs_at: level(network, layer),
            outputs_at: level(network, layer + 1),
            kept_at: (is_in_fit && is_hidden && network.function.keeps_values()).then(|| kept_at(network, layer)),
            is_hidden,
            function: network.function.clone(),
        }
    }

    pub fn is_normalised(&self) -> bool {
        self.is_hidden && self.function.normalises()
    }

    /// The quads of its outputs.
    pub fn output_quads(&self) -> usize {
        self.dense.outputs.div_ceil(QUAD)
    }
}

/// Four quads, each `stride` after the one before.
#[cube]
pub(super) fn four_rows(values: &[Quad], first: usize, #[comptime] stride: usize) -> Sequence<Quad> {
    let mut rows = Sequence::new();
    #[unroll]
    for row in 0..QUAD {
        rows.push(values[first + comptime![row * stride]]);
    }
    rows
}
