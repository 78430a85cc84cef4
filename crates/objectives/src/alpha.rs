//! The α family: f(x) = (x^α − 1 − α(x − 1)) / (α(α − 1)).

use fdual_scalar::{Scalar, sum};

use crate::limits::TINY;

/// Powers nearer to zero than this go by series, which keeps float32 accurate around α = 0 and 1 and gives the limits.
const SERIES_BELOW: f64 = 0.01;
const SERIES_TERMS: i32 = 8;

pub(crate) fn generator<S: Scalar>(alpha: f64, weight: S) -> S {
    let excess = weight - 1.0;
    match alpha {
        2.0 => excess.square() * 0.5,
        alpha if alpha > 0.5 => (weight * box_cox(weight, alpha - 1.0) - excess) / alpha,
        alpha => (box_cox(weight, alpha) - excess) / (alpha - 1.0),
    }
}

/// (1 + (α − 1)y)^(1/(α − 1)). It is 0 past its root, and `max_weight` past its pole.
pub(crate) fn weight<S: Scalar>(alpha: f64, max_weight: f64, y: S) -> S {
    let power = alpha - 1.0;
    if power.abs() < SERIES_BELOW {
        let y = y.clip(-60.0, 10.0);
        return (y * sum((0..SERIES_TERMS).map(|n| integer_power(y * -power, n) / f64::from(n + 1)))).exp();
    }
    let base = y * power + 1.0;
    let beyond = if power > 0.0 { 0.0 } else { max_weight };
    base.above(0.0).select(base.max(TINY).pow(power.recip()), beyond)
}

pub(crate) fn weight_slope<S: Scalar>(alpha: f64, weight: S, y: S) -> S {
    weight / (y * (alpha - 1.0) + 1.0).max(S::EPSILON)
}

/// (x^power − 1) / power, which is ln x at power 0.
fn box_cox<S: Scalar>(x: S, power: f64) -> S {
    let x = x.max(TINY.powf(1.0 / (-power).max(1.0)));
    if power.abs() >= SERIES_BELOW {
        return (x.pow(power) - 1.0) / power;
    }
    let factorial = |n: i32| (1..=n).map(f64::from).product::<f64>();
    x.ln() * sum((0..SERIES_TERMS).map(|n| integer_power(x.ln() * power, n) / factorial(n + 1)))
}

fn integer_power<S: Scalar>(x: S, power: i32) -> S {
    (0..power).fold(S::from(1.0), |product, _| product * x)
}
