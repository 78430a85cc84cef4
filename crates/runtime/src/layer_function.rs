//! What a network does between two layers, in the forms that the backends need.

use std::fmt;
use std::hash::{Hash, Hasher};

use fdual_scalar::lanes::Vector;
use fdual_scalar::{Elementwise, Expr, Program, Sloped, trace};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::keyed::Keyed;
use crate::product::{load, store};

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
    /// Replaces each of `values` by the formula of it.
    fn apply(&self, values: &mut [f32]);

    /// Replaces each of `values` by the formula of it, and sets `slopes` to the formula's slopes there.
    fn apply_with_slopes(&self, values: &mut [f32], slopes: &mut [f32]);

    /// Sets `slopes` to the formula's slopes at `inputs`.
    fn slopes_at_inputs(&self, inputs: &[f32], slopes: &mut [f32]);

    /// Replaces each of the formula's values by its slope there.
    ///
    /// # Panics
    /// If the slope does not follow from the value.
    fn slopes_at_values(&self, values: &mut [f32]);
}

impl<F: Elementwise> CpuFormula for F {
    fn apply(&self, values: &mut [f32]) {
        dispatch!(Level::new(), simd => apply(simd, *self, values));
    }

    fn apply_with_slopes(&self, values: &mut [f32], slopes: &mut [f32]) {
        dispatch!(Level::new(), simd => apply_with_slopes(simd, *self, values, slopes));
    }

    fn slopes_at_inputs(&self, inputs: &[f32], slopes: &mut [f32]) {
        dispatch!(Level::new(), simd => slopes_at_inputs(simd, *self, inputs, slopes));
    }

    fn slopes_at_values(&self, values: &mut [f32]) {
        dispatch!(Level::new(), simd => slopes_at_values(simd, *self, values));
    }
}

#[inline(always)]
fn apply<S: Simd>(simd: S, formula: impl Elementwise, values: &mut [f32]) {
    for vector in values.chunks_exact_mut(S::f32s::LEN) {
        let value = formula.value(Vector::Lanes(simd, load(simd, vector, 0)));
        store::<S>(value.lanes(simd), vector, 0);
    }
}

#[inline(always)]
fn apply_with_slopes<S: Simd>(simd: S, formula: impl Elementwise, values: &mut [f32], slopes: &mut [f32]) {
    for (vector, slopes) in values.chunks_exact_mut(S::f32s::LEN).zip(slopes.chunks_exact_mut(S::f32s::LEN)) {
        let Sloped { value, slope } = formula.with_slope(Vector::Lanes(simd, load(simd, vector, 0)));
        store::<S>(value.lanes(simd), vector, 0);
        store::<S>(slope.lanes(simd), slopes, 0);
    }
}

#[inline(always)]
fn slopes_at_inputs<S: Simd>(simd: S, formula: impl Elementwise, inputs: &[f32], slopes: &mut [f32]) {
    for (vector, slopes) in inputs.chunks_exact(S::f32s::LEN).zip(slopes.chunks_exact_mut(S::f32s::LEN)) {
        let slope = formula.with_slope(Vector::Lanes(simd, load(simd, vector, 0))).slope;
        store::<S>(slope.lanes(simd), slopes, 0);
    }
}

#[inline(always)]
fn slopes_at_values<S: Simd>(simd: S, formula: impl Elementwise, values: &mut [f32]) {
    for vector in values.chunks_exact_mut(S::f32s::LEN) {
        let slope = formula.slope_at_value(Vector::Lanes(simd, load(simd, vector, 0)));
        store::<S>(slope.expect("the slope follows from the value").lanes(simd), vector, 0);
    }
}
