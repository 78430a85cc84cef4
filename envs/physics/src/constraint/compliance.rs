//! How a constraint yields at each depth: what MuJoCo makes of `solref` and `solimp`.

use fdual_scalar::{Indexing, Scalar};

use crate::description::{Options, Softness};
use crate::records::{lifted, record};

/// A [`Softness`], worked out as far as the depth does not matter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Compliance<S> {
    /// The impedance at no depth, and how much it rises up to the full depth.
    shallow: S,
    rise: S,
    per_depth: S,
    /// The rise is two curves of this power, which meet at the midpoint.
    power: S,
    midpoint: S,
    scales: [S; 2],
    stiffness: S,
    pub damping: S,
}

record!(Compliance { shallow, rise, per_depth, power, midpoint, scales, stiffness, damping });

/// How a constraint at some depth yields.
pub(super) struct Spring<S> {
    pub impedance: S,
    pub stiffness: S,
    pub damping: S,
}

impl Softness {
    pub(super) fn compliance(&self, options: &Options) -> Compliance<f64> {
        let [shallow, deep, midpoint] = [0, 1, 3].map(|i| self.solimp[i].clamp(1e-4, 0.9999));
        let width = self.solimp[2];
        let power = self.solimp[4].max(1.0);
        let (stiffness, damping) = match self.solref {
            [time, ratio] if time > 0.0 => {
                let time = if options.safe_reference { time.max(2.0 * options.timestep) } else { time };
                ((deep * time * ratio).powi(-2), 2.0 / (deep * time))
            }
            [stiffness, damping] => (-stiffness / deep.powi(2), -damping / deep),
        };
        let is_flat = width <= 1e-15;
        Compliance {
            shallow: if is_flat { shallow.midpoint(deep) } else { shallow },
            rise: if is_flat { 0.0 } else { deep - shallow },
            per_depth: if is_flat { 0.0 } else { width.recip() },
            power,
            midpoint,
            scales: [midpoint, 1.0 - midpoint].map(|knee| knee.powf(1.0 - power)),
            stiffness,
            damping,
        }
    }

    pub(super) fn at_depth<S: Indexing>(&self, depth: S, options: &Options) -> Spring<S> {
        lifted::<S, Compliance<S>>(&self.compliance(options)).at_depth(depth)
    }
}

impl<S: Indexing> Compliance<S> {
    pub fn at_depth(&self, depth: S) -> Spring<S> {
        let raised = |x: S| match self.power.known() {
            Some(power) if power.fract() == 0.0 && power <= 3.0 => x.pow(power),
            Some(power) => x.max(1e-30).pow(power),
            None => (x.max(1e-30).ln() * self.power).exp(),
        };
        let x = (depth.abs() * self.per_depth).min(1.0);
        let is_low = x.below(self.midpoint);
        let bend = raised(is_low.select(x, -x + 1.0)) * is_low.select(self.scales[0], self.scales[1]);
        let impedance = is_low.select(bend, -bend + 1.0) * self.rise + self.shallow;
        Spring { impedance, stiffness: self.stiffness, damping: self.damping }
    }
}

impl<S: Scalar> Spring<S> {
    /// The weight of a row whose acceleration under a unit force is `inverse_weight`.
    pub fn weight(&self, inverse_weight: S) -> S {
        self.impedance / (-self.impedance + 1.0) / inverse_weight.max(1e-15)
    }

    /// The reference acceleration of a row that is so deep and has this velocity out of its depth.
    pub fn reference(&self, depth: S, velocity: S) -> S {
        self.impedance * depth * self.stiffness - velocity * self.damping
    }
}
