//! Where a network's parameters lie in memory.

use std::ops::Range;
use std::sync::Arc;

use fdual_scalar::lanes::LANES;

use crate::error::PlanError;
use crate::keyed::Keyed;
use crate::layer_function::LayerFunction;
use crate::memory::Memory;
use crate::place::Place;
use crate::product::ROW_ALIGN;

/// Inputs are padded with zeros to a GPU vector.
pub(crate) const INPUT_ALIGN: usize = 4;

/// One layer. Its offsets count from the network's own start. Padding gets no gradient, so it stays zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dense {
    pub inputs: usize,
    pub outputs: usize,
    /// The padded length of a row of `weight`, which is `[inputs][outputs]`, and of `bias`.
    pub row: usize,
    pub weight: usize,
    pub bias: usize,
}

/// Dense layers with a [`LayerFunction`] between them, and then extra parameters that only a loss uses.
#[derive(Debug, Hash)]
pub struct Network {
    pub(crate) name: String,
    /// The host sees each layer's weights by rows and then its biases, and after the last layer the extra parameters.
    pub parameters: Place,
    pub(crate) layers: Vec<Dense>,
    pub(crate) extras: Range<usize>,
    pub(crate) function: Keyed<LayerFunction>,
}

impl Network {
    /// Declares the saved buffer `NAME.parameters`. `widths` runs from the input to the output.
    ///
    /// # Panics
    /// If there are fewer than two widths, or any is zero.
    pub fn new(
        memory: &mut Memory,
        name: &str,
        widths: &[usize],
        extras: usize,
        function: LayerFunction,
    ) -> Keyed<Self> {
        assert!(widths.len() > 1 && !widths.contains(&0), "a network has inputs and outputs");
        let layers = lay_out(widths);
        let size = Self::floats_of(widths);
        let extras = size..size + extras;
        let floats = extras.end.next_multiple_of(LANES);
        let parameters = memory.declare_packed(format!("{name}.parameters"), floats, packing(&layers, &extras));
        Keyed::new(Self { name: name.into(), parameters, layers, extras, function: Keyed::new(function) })
    }

    /// The floats that layers of these widths take, with their padding.
    pub fn floats_of(widths: &[usize]) -> usize {
        lay_out(widths).last().map_or(0, |last| last.bias + last.row)
    }

    /// The fields that a row must have for so many inputs. Those past the inputs must stay zero. In a fit, the inputs
    /// must also start at a multiple of `padded_inputs(1)`, in a row whose length is one too.
    pub fn padded_inputs(inputs: usize) -> usize {
        inputs.next_multiple_of(INPUT_ALIGN)
    }

    /// Each extra parameter, for all lanes to read.
    pub fn extra_parameters(&self) -> impl Iterator<Item = Place> {
        self.extras.clone().map(|lane| self.parameters.in_lane(lane))
    }

    /// Declares a saved buffer that has a value for each parameter.
    pub(crate) fn declare_alike(&self, memory: &mut Memory, part: &str) -> Place {
        memory.declare_packed(format!("{}.{part}", self.name), self.padded_size(), self.packing())
    }

    /// The floats up to its last parameter.
    pub(crate) fn size(&self) -> usize {
        self.extras.end
    }

    /// The lanes of its buffer, which are whole blocks.
    pub fn padded_size(&self) -> usize {
        self.size().next_multiple_of(LANES)
    }

    pub(crate) fn offset(&self) -> usize {
        self.parameters.offset()
    }

    pub(crate) fn inputs(&self) -> usize {
        self.layers[0].inputs
    }

    pub(crate) fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].outputs
    }

    /// The number of inputs, and then each layer's number of outputs.
    pub(crate) fn widths(&self) -> Vec<usize> {
        [self.inputs()].into_iter().chain(self.layers.iter().map(|layer| layer.outputs)).collect()
    }

    /// The ranges of its buffer that hold parameters.
    pub(crate) fn packing(&self) -> Arc<[Range<usize>]> {
        packing(&self.layers, &self.extras)
    }

    /// A place that holds its inputs, with the padding that is read along with them.
    pub(crate) fn input_rows(&self, memory: &Memory, inputs: Place) -> Result<Place, PlanError> {
        check_row(memory, inputs, self.inputs())?;
        let end = inputs.first_field + Self::padded_inputs(self.inputs());
        if end > inputs.buffer.shape.fields {
            return Err(PlanError::Rows(memory.name(inputs).into()));
        }
        Ok(inputs.widened(end - inputs.first_field))
    }

    pub(crate) fn check_outputs(&self, memory: &Memory, outputs: Place) -> Result<(), PlanError> {
        check_row(memory, outputs, self.outputs())
    }
}

fn lay_out(widths: &[usize]) -> Vec<Dense> {
    let mut size = 0;
    let mut layers = Vec::new();
    for &[inputs, outputs] in widths.array_windows() {
        let row = outputs.next_multiple_of(ROW_ALIGN);
        let bias = size + Network::padded_inputs(inputs) * row;
        layers.push(Dense { inputs, outputs, row, weight: size, bias });
        size = bias + row;
    }
    layers
}

/// Checks that a place has so many fields, side by side.
fn check_row(memory: &Memory, place: Place, count: usize) -> Result<(), PlanError> {
    if !memory.has(place) {
        Err(PlanError::Foreign)
    } else if place.field_count() != count {
        Err(PlanError::Size { buffer: memory.name(place).into(), room: place.field_count(), count })
    } else if place.buffer.shape.by_columns {
        Err(PlanError::Rows(memory.name(place).into()))
    } else {
        Ok(())
    }
}

fn packing(layers: &[Dense], extras: &Range<usize>) -> Arc<[Range<usize>]> {
    let of_layer = |&Dense { inputs, outputs, row, weight, bias }| {
        let rows = (0..inputs).map(move |input| weight + input * row);
        rows.chain([bias]).map(move |start| start..start + outputs)
    };
    layers.iter().flat_map(of_layer).chain([extras.clone()]).collect()
}
