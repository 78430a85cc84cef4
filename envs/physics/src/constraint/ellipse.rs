//! The rows of a contact in an elliptic cone.
//!
//! With its friction axes suitably scaled, its cost is half its weight times the squared distance of its excess from a
//! round cone. Inside that cone the geoms part, behind its tip they stick, and beside it they slide.

use fdual_scalar::{Scalar, state};

use super::dot;

#[derive(Clone, Debug)]
pub(super) struct Ellipse<S> {
    pub weight: S,
    /// Along each axis.
    pub reference: Vec<S>,
    /// The geoms part where the normal's excess is at least this times the size of the rest. It is MuJoCo's
    /// `contact.mu`.
    pub slope: S,
}

state!(Ellipse { weight, reference, slope });

impl<S: Scalar> Ellipse<S> {
    /// Its stiffness at some excess, which is the second derivative of its cost, times a vector along the axes.
    pub fn stiffness_times(&self, excess: &[S], vector: &[S]) -> Vec<S> {
        let Self { weight, slope, .. } = *self;
        let (&normal, sideways) = excess.split_first().expect("the normal comes first");
        let slip = dot(sideways, sideways).sqrt();
        let per_slip = slip.max(1e-18).recip();
        let sticks = (normal * slope + slip).below(0.0);
        let slides = !sticks & normal.below(slip * slope);

        let sliding_weight = slides.select(weight / (slope.square() + 1.0), 0.0);
        let along_normal = sticks.select(weight, sliding_weight);
        let across_slip = sticks.select(weight, sliding_weight * slope * (slip * slope - normal).max(0.0) * per_slip);
        let coupling = -sliding_weight * slope;
        let along_slip = slides.select(-coupling * slope - across_slip, 0.0);

        let with_slip = dot(sideways, &vector[1..]) * per_slip;
        let towards_slip = (coupling * vector[0] + along_slip * with_slip) * per_slip;
        let friction = sideways.iter().zip(&vector[1..]).map(|(&own, &part)| across_slip * part + towards_slip * own);
        [along_normal * vector[0] + coupling * with_slip].into_iter().chain(friction).collect()
    }
}
