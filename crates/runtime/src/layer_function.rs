//! What a network does between two layers, in the forms that the backends need.

use std::fmt;
use std::hash::{Hash, Hasher};

use fdual_scalar::lanes::Vector;
use fdual_scalar::{Elementwise, Expr, Program, Sloped, trace};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::keyed::Keyed;
use crate::product::{Finish, Product, load, store};

/// A formula that each hidden unit applies to its sum, after the layer's sums have been normalised if they are to be.
///
/// For its way back, a backend keeps at most one value for each unit besides the unit's output. In a normalised layer
/// that is the formula's input. Otherwise it is the formula's slope, unless that follows from the output.
pub struct LayerFunction {
    /// Takes an input to the value and the slope.
    pub(crate) with_slope: Keyed<Program>,
    /// Takes a value to the slope, where the formula allows that.
    pub(crate) slope_at_value: Option<Keyed<Program>>,
    /// What is added to the variance, in a normalised layer.
    pub(crate) epsilon: Option<f32>,
    pub(crate) on_cpu: Box<dyn CpuFormula>,
}

impl LayerFunction {
    /// Records a formula. With an `epsilon`, a sample's sums are first centred, and divided by the root of their
    /// variance plus that.
    pub fn new(formula: impl Elementwise, epsilon: Option<f32>) -> Self {
        let with_slope = trace(|| {
            let Sloped { value, slope } = formula.with_slope(Expr::input(0));
            vec![value, slope]
        });
        let slope_at_value = trace(|| formula.slope_at_value(Expr::input(0)).into_iter().collect());
        Self {
            with_slope: Keyed::new(with_slope),
            slope_at_value: (!slope_at_value.outputs.is_empty()).then(|| Keyed::new(slope_at_value)),
            epsilon,
            on_cpu: Box::new(formula),
        }
    }

    pub(crate) fn normalises(&self) -> bool {
        self.epsilon.is_some()
    }

    /// Whether the way back needs a value for each unit besides its output.
    pub(crate) fn keeps_values(&self) -> bool {
        self.normalises() || self.slope_at_value.is_none()
    }
}

impl Hash for LayerFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.with_slope, &self.slope_at_value, self.epsilon.map(f32::to_bits)).hash(state);
    }
}

impl fmt::Debug for LayerFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LayerFunction").field("epsilon", &self.epsilon).finish_non_exhaustive()
    }
}

/// The CPU's loops, each with one formula inlined into it. All slices hold whole padded rows.
pub(crate) trait CpuFormula: Send + Sync {
    /// Sets `outputs` to the formula of the product plus the bias, and `slopes` to its slopes unless they follow from
    /// that.
    fn forward(&self, product: &Product, bias: &[f32], outputs: &mut [f32], slopes: &mut [f32]);

    /// Replaces each of the formula's outputs by the product times the slope there.
    fn backward(&self, product: &Product, outputs: &mut [f32], slopes: &[f32]);

    /// Sets `outputs` to the formula of `inputs`.
    fn apply(&self, inputs: &[f32], outputs: &mut [f32]);

    /// Multiplies each derivative by the formula's slope at its input.
    fn scale_by_slopes(&self, inputs: &[f32], derivatives: &mut [f32]);
}

impl<F: Elementwise> CpuFormula for F {
    fn forward(&self, product: &Product, bias: &[f32], outputs: &mut [f32], slopes: &mut [f32]) {
        product.finish_with(Activate { formula: *self, bias, outputs, slopes });
    }

    fn backward(&self, product: &Product, outputs: &mut [f32], slopes: &[f32]) {
        product.finish_with(GoBack { formula: *self, outputs, slopes });
    }

    fn apply(&self, inputs: &[f32], outputs: &mut [f32]) {
        dispatch!(Level::new(), simd => apply(simd, *self, inputs, outputs));
    }

    fn scale_by_slopes(&self, inputs: &[f32], derivatives: &mut [f32]) {
        dispatch!(Level::new(), simd => scale_by_slopes(simd, *self, inputs, derivatives));
    }
}

#[inline(always)]
fn apply<S: Simd>(simd: S, formula: impl Elementwise, inputs: &[f32], outputs: &mut [f32]) {
    for index in (0..inputs.len()).step_by(S::f32s::LEN) {
        let value = formula.value(Vector::Lanes(simd, load(simd, inputs, index)));
        store::<S>(value.lanes(simd), outputs, index);
    }
}

#[inline(always)]
fn scale_by_slopes<S: Simd>(simd: S, formula: impl Elementwise, inputs: &[f32], derivatives: &mut [f32]) {
    for index in (0..inputs.len()).step_by(S::f32s::LEN) {
        let slope = formula.with_slope(Vector::Lanes(simd, load(simd, inputs, index))).slope;
        store::<S>(load(simd, derivatives, index) * slope.lanes(simd), derivatives, index);
    }
}

struct Activate<'a, F> {
    formula: F,
    bias: &'a [f32],
    outputs: &'a mut [f32],
    slopes: &'a mut [f32],
}

impl<F: Elementwise> Finish for Activate<'_, F> {
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, sum: S::f32s, column: usize, index: usize) {
        let input = Vector::Lanes(simd, sum + load(simd, self.bias, column));
        if self.formula.slope_at_value(input).is_some() {
            store::<S>(self.formula.value(input).lanes(simd), self.outputs, index);
        } else {
            let Sloped { value, slope } = self.formula.with_slope(input);
            store::<S>(value.lanes(simd), self.outputs, index);
            store::<S>(slope.lanes(simd), self.slopes, index);
        }
    }
}

struct GoBack<'a, F> {
    formula: F,
    outputs: &'a mut [f32],
    slopes: &'a [f32],
}

impl<F: Elementwise> Finish for GoBack<'_, F> {
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, sum: S::f32s, _: usize, index: usize) {
        let slope = match self.formula.slope_at_value(Vector::Lanes(simd, load(simd, self.outputs, index))) {
            Some(slope) => slope.lanes(simd),
            None => load(simd, self.slopes, index),
        };
        store::<S>(sum * slope, self.outputs, index);
    }
}
