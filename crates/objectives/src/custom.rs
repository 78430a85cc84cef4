//! A divergence that the user defines.

use std::any::{Any, TypeId, type_name};
use std::fmt;

use fdual_scalar::{Expr, Scalar, Single};

use crate::error::DivergenceError;
use crate::limits::NEGLIGIBLE_WEIGHT;
use crate::recorded::RecordedGenerator;

/// The two formulas of a smooth f-divergence. They run on every device, and the floor and the cap are added for you.
pub trait Generator: Sync + 'static {
    /// f(x) for x > 0: strictly convex, with f(1) = f′(1) = 0.
    fn generator<S: Scalar>(&self, x: S) -> S;

    /// The x at which f′(x) = y. Where y is below f′(0), any value of at most 0.
    fn weight<S: Scalar>(&self, y: S) -> S;
}

/// A [`Generator`] with its type erased, for [`Family::Custom`](crate::Family::Custom).
#[derive(Clone, Copy)]
pub struct Custom {
    formulas: &'static dyn Formulas,
    kind: TypeId,
    name: &'static str,
    recorded: Option<&'static RecordedGenerator>,
}

#[derive(Clone, Copy)]
enum Formula {
    Generator,
    Weight,
}

trait Formulas: Sync {
    /// Replaces a scalar by the formula's result.
    fn apply(&self, formula: Formula, value: &mut dyn Any);
}

impl<G: Generator> Formulas for G {
    fn apply(&self, formula: Formula, value: &mut dyn Any) {
        fn on<S: Scalar>(own: &impl Generator, formula: Formula, value: &mut dyn Any) -> Option<()> {
            value.downcast_mut::<S>().map(|value| {
                *value = match formula {
                    Formula::Generator => own.generator(*value),
                    Formula::Weight => own.weight(*value),
                }
            })
        }
        on::<f64>(self, formula, value)
            .or_else(|| on::<Expr>(self, formula, value))
            .or_else(|| on::<Single>(self, formula, value))
            .expect("a custom divergence runs on the scalars of `fdual_scalar`");
    }
}

impl Custom {
    pub fn new<G: Generator>(generator: &'static G) -> Self {
        Self { formulas: generator, kind: TypeId::of::<G>(), name: type_name::<G>(), recorded: None }
    }

    /// A divergence that a config can hold, so that its run resumes with no code of the user's.
    pub fn recorded(generator: RecordedGenerator) -> Result<Self, DivergenceError> {
        generator.interned().map(|generator| Self { recorded: Some(generator), ..Self::new(generator) })
    }

    /// Its programs, if it was made of those.
    pub fn recording(&self) -> Option<&'static RecordedGenerator> {
        self.recorded
    }

    fn apply<S: Scalar>(&self, formula: Formula, mut value: S) -> S {
        self.formulas.apply(formula, &mut value);
        value
    }

    pub(crate) fn generator<S: Scalar>(&self, weight: S) -> S {
        self.apply(Formula::Generator, weight.max(NEGLIGIBLE_WEIGHT))
    }

    fn derivative(&self, weight: f64) -> f64 {
        let step = weight * f64::EPSILON.cbrt();
        (self.generator(weight + step) - self.generator(weight - step)) / (2.0 * step)
    }

    /// The user's formula never sees what lies past the cap, where it may have a pole.
    pub(crate) fn weight<S: Scalar>(&self, max_weight: f64, y: S) -> S {
        let highest = self.derivative(max_weight);
        y.below(highest).select(self.apply(Formula::Weight, y.min(highest)).clip(0.0, max_weight), max_weight)
    }

    /// The weight's derivative by finite differences, which is enough for a search that keeps brackets.
    pub(crate) fn weight_slope<S: Scalar>(&self, max_weight: f64, y: S) -> S {
        let step = S::EPSILON.cbrt();
        (self.weight(max_weight, y + step) - self.weight(max_weight, y - step)) / (2.0 * step)
    }

    pub(crate) fn check(&self, max_weight: f64) -> Result<(), DivergenceError> {
        let near = |found: f64, expected: f64| (found - expected).abs() <= 1e-4 * expected.max(1e-2);
        if !(near(self.generator(1.0), 0.0) && near(self.derivative(1.0), 0.0)) {
            return Err(DivergenceError::NotCentred);
        }
        [0.1, 0.5, 1.0, max_weight.min(2.0)].into_iter().try_for_each(|expected| {
            let found = self.apply(Formula::Weight, self.derivative(expected));
            if near(found, expected) { Ok(()) } else { Err(DivergenceError::NotInverse { expected, found }) }
        })
    }
}

impl PartialEq for Custom {
    /// Generators with no fields may share an address.
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && std::ptr::addr_eq(self.formulas, other.formulas)
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
