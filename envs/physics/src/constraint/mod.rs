//! Soft constraints: joint limits, dry friction and contacts.
//!
//! A constraint is a few rows. Row `i` with acceleration `aᵢ` pushes with the force `weight · max(0, referenceᵢ − aᵢ)`.
//! In MuJoCo's terms the weight is `efc_D` and the reference `efc_aref`.

mod floor;
mod group;
mod joint;
mod pyramid;

use fdual_scalar::{Mask, Scalar};

pub(crate) use self::floor::FloorContact;
pub(crate) use self::group::Touching;
pub(crate) use self::joint::{DryFriction, Limit};
use crate::collision::Proximity;
use crate::description::{Options, Softness};
use crate::spatial::Wrench;

/// A solved contact, as sensors see it.
pub(crate) struct Touch<S> {
    /// Where this does not hold, there is no contact and the rest is arbitrary.
    pub present: Mask<S>,
    /// For each of its two sides, the colliders that may be there, each with 1 if it is and else 0.
    pub sides: [Vec<(usize, S)>; 2],
    /// Its point is in the world's frame.
    pub near: Proximity<S>,
    /// What the first side exerts on the second, about the point.
    pub wrench: Wrench<S>,
}

/// How a constraint at some depth yields.
struct Spring<S> {
    /// d / (1 − d) for the impedance d. Over the row's inverse weight, it is MuJoCo's `efc_D`.
    impedance_odds: S,
    /// The reference acceleration at rest, which is MuJoCo's `efc_aref` without the damping.
    push: S,
    damping: f64,
}

impl Softness {
    fn at_depth<S: Scalar>(&self, depth: S, options: &Options) -> Spring<S> {
        let [shallow, deep, midpoint] = [0, 1, 3].map(|i| self.solimp[i].clamp(1e-4, 0.9999));
        let width = self.solimp[2];
        let power = self.solimp[4].max(1.0);
        let x = (depth.abs() / width.max(1e-15)).min(1.0);
        let floor = if power.fract() == 0.0 && power <= 3.0 { f64::NEG_INFINITY } else { 1e-30 };
        let rise = |x: S, knee: f64| x.clip(floor, f64::INFINITY).pow(power) * knee.powf(1.0 - power);
        let curve = x.below(midpoint).select(rise(x, midpoint), -rise(-x + 1.0, 1.0 - midpoint) + 1.0);
        let impedance = if width > 1e-15 { curve } else { S::from(0.5) } * (deep - shallow) + shallow;

        let (stiffness, damping) = match self.solref {
            [time, ratio] if time > 0.0 => {
                let time = if options.safe_reference { time.max(2.0 * options.timestep) } else { time };
                ((deep * time * ratio).powi(-2), 2.0 / (deep * time))
            }
            [stiffness, damping] => (-stiffness / deep.powi(2), -damping / deep),
        };
        Spring { impedance_odds: impedance / (-impedance + 1.0), push: impedance * depth * stiffness, damping }
    }
}
