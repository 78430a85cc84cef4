//! A [`LayerFunction`] on quads, for tiles of either precision.

use cubecl::prelude::*;

use super::quad::{QUAD, Quad};
use super::routine::evaluate;
use crate::keyed::Keyed;
use crate::layer_function::LayerFunction;

/// The formula's values and its slopes.
#[derive(CubeType)]
pub(super) struct Activated {
    pub values: Quad,
    pub slopes: Quad,
}

/// A driver drops whichever of the two results is not used.
#[cube]
pub(super) fn activate(inputs: Quad, #[comptime] function: Keyed<LayerFunction>) -> Activated {
    let mut values = Quad::new(0.0);
    let mut slopes = Quad::new(0.0);
    #[unroll]
    for index in 0..QUAD {
        let mut input = Sequence::new();
        input.push(inputs.extract(index));
        let outputs = evaluate(input, 0u32.runtime(), comptime![function.with_slope.clone()]);
        values.insert(index, outputs[0]);
        slopes.insert(index, outputs[1]);
    }
    Activated { values, slopes }
}

/// The slopes where the formula has these values. It must be one whose slope follows from its value.
#[cube]
pub(super) fn slopes_at_values(values: Quad, #[comptime] function: Keyed<LayerFunction>) -> Quad {
    let mut slopes = Quad::new(0.0);
    #[unroll]
    for index in 0..QUAD {
        let mut value = Sequence::new();
        value.push(values.extract(index));
        let program = comptime![function.slope_at_value.clone().expect("otherwise the slopes are kept")];
        let outputs = evaluate(value, 0u32.runtime(), program);
        slopes.insert(index, outputs[0]);
    }
    slopes
}

#[cube]
fn total(values: Quad) -> f32 {
    (values.extract(0usize) + values.extract(1usize)) + (values.extract(2usize) + values.extract(3usize))
}

/// Quad number `quad` of a row of `width` values, with zeros past the row's end.
#[cube]
fn without_padding(mut values: Quad, quad: usize, #[comptime] width: usize) -> Quad {
    if comptime![!width.is_multiple_of(QUAD)] {
        #[unroll]
        for index in 0..QUAD {
            values.insert(index, select(quad * QUAD + index < width, values.extract(index), 0.0));
        }
    }
    values
}

/// Gives the `width` sums from quad `first` of a tile on a mean of 0 and a variance of 1, in float32. It returns what
/// their centred values were multiplied by. Their padding must be zero, and stays so.
#[cube]
pub(super) fn standardise<E: Float>(
    tile: &mut [Vector<E, Const<QUAD>>],
    first: usize,
    #[comptime] width: usize,
    #[comptime] function: Keyed<LayerFunction>,
) -> f32 {
    let quads = comptime![width.div_ceil(QUAD)];
    let share = comptime![(width as f32).recip()];
    let mut sums = Quad::new(0.0);
    for quad in 0..quads {
        sums += Quad::cast_from(tile[first + quad]);
    }
    let mean = Quad::new(total(sums) * share);
    let mut squares = Quad::new(0.0);
    for quad in 0..quads {
        let centred = without_padding(Quad::cast_from(tile[first + quad]) - mean, quad, width);
        squares += centred * centred;
    }
    let scale = 1.0f32 / (total(squares) * share + comptime![function.epsilon.unwrap_or_default()]).sqrt();
    for quad in 0..quads {
        let centred = without_padding(Quad::cast_from(tile[first + quad]) - mean, quad, width);
        tile[first + quad] = Vector::<E, Const<QUAD>>::cast_from(centred * Quad::new(scale));
    }
    scale
}

/// The sums over a sample's row that its way back through a normalised layer needs.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct RowSums {
    /// The sum of the derivatives by the normalised values.
    pub derivatives: Quad,
    /// The sum of each of those derivatives times its value.
    pub products: Quad,
    /// What [`standardise`] returned.
    pub scale: f32,
}

/// Turns a quad of derivatives by the `normalised` values into those by the sums that [`standardise`] was given.
#[cube]
pub(super) fn go_back_through_norm(
    derivatives: Quad,
    normalised: Quad,
    sums: RowSums,
    quad: usize,
    #[comptime] width: usize,
) -> Quad {
    let share = comptime![(width as f32).recip()];
    let mean = Quad::new(total(sums.derivatives) * share);
    let along = Quad::new(total(sums.products) * share);
    without_padding((derivatives - mean - normalised * along) * Quad::new(sums.scale), quad, width)
}
