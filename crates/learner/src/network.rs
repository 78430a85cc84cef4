//! Where a network's parameters lie in memory.

use fdual_model::Layer;

/// Rows of weights are padded with zeros to the widest CPU vector.
pub(crate) const ROW_ALIGN: usize = 16;
/// Inputs are padded with zeros to a GPU vector.
pub(crate) const INPUT_ALIGN: usize = 4;

/// Offsets count from the network's own start. Padding gets no gradient, so it stays zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dense {
    pub inputs: usize,
    pub outputs: usize,
    /// The padded length of a row of `weight`, which is `[inputs][outputs]`, and of `bias`.
    pub row: usize,
    pub weight: usize,
    pub bias: usize,
}

/// Dense layers with tanh between them, and then parameters that only the loss uses.
#[derive(Debug, Hash)]
pub(crate) struct Network {
    pub offset: usize,
    pub layers: Vec<Dense>,
    pub extras: std::ops::Range<usize>,
}

impl Network {
    /// Lays out a network at offset 0. `widths` runs from the input to the output.
    pub fn new(widths: &[usize], extras: usize) -> Self {
        let mut size = 0;
        let mut layers = Vec::new();
        for pair in widths.windows(2) {
            let row = pair[1].next_multiple_of(ROW_ALIGN);
            let bias = size + pair[0].next_multiple_of(INPUT_ALIGN) * row;
            layers.push(Dense { inputs: pair[0], outputs: pair[1], row, weight: size, bias });
            size = bias + row;
        }
        Self { offset: 0, layers, extras: size..size + extras }
    }

    pub fn size(&self) -> usize {
        self.extras.end
    }

    pub fn inputs(&self) -> usize {
        self.layers[0].inputs
    }

    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs
    }

    /// From the input to the output.
    pub fn widths(&self) -> Vec<usize> {
        [self.inputs()].into_iter().chain(self.layers.iter().map(|layer| layer.outputs)).collect()
    }

    /// The offset of every parameter, with no padding: each layer's weights by rows and its bias, then the extras.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let of_layer = |&Dense { inputs, outputs, row, weight, bias }| {
            (0..inputs)
                .map(move |input| weight + input * row)
                .chain([bias])
                .flat_map(move |start| start..start + outputs)
        };
        self.layers.iter().flat_map(of_layer).chain(self.extras.clone())
    }

    pub fn pack(&self, layers: &[Layer], extras: &[f32]) -> Vec<f32> {
        let mut packed = vec![0.0; self.size()];
        let values = layers.iter().flat_map(|layer| layer.weight.iter().chain(&layer.bias)).chain(extras);
        self.offsets().zip(values).for_each(|(offset, &value)| packed[offset] = value);
        packed
    }

    pub fn unpack(&self, packed: &[f32]) -> (Vec<Layer>, Vec<f32>) {
        let mut values = self.offsets().map(|offset| packed[offset]);
        let mut take = |count| values.by_ref().take(count).collect::<Vec<f32>>();
        let layers = self
            .layers
            .iter()
            .map(|dense| Layer { weight: take(dense.inputs * dense.outputs), bias: take(dense.outputs) });
        (layers.collect(), take(self.extras.len()))
    }
}
