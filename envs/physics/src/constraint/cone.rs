//! The rows of one contact, in a pyramidal or an elliptic cone.

use fdual_scalar::{Indexing, Mask, Scalar, State, state};

use super::compliance::Compliance;
use super::ellipse::Ellipse;
use super::pyramid::Pyramid;
use super::{difference, dot};
use crate::algebra::Vec3;
use crate::description::{Cone, Options, Softness};
use crate::model::ContactParameters;
use crate::records::record;
use crate::spatial::{Motion, Wrench};

/// The least factor on the compliance of a pyramid's edges, in units of rounding. That factor falls with the square of
/// the friction, until the bodies' own mass is lost beside the contact's. Float32 meets this floor at a friction of
/// 0.03.
const MIN_SPREAD: f64 = 16_000.0;

/// A pair's [`ContactParameters`], in the form that its rows need.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coefficients<S> {
    pub margin: S,
    compliance: Compliance<S>,
    /// The damping of the friction axes.
    friction_damping: S,
    /// The sliding friction along the first tangent, which is 0 if there is none.
    sliding: S,
    /// The factor on each friction axis. It is 0 for one that the pair does not have.
    scales: [S; 5],
    /// For a pyramid, how much the two edges along each friction axis count.
    shares: [S; 5],
}

record!(Coefficients { margin, compliance, friction_damping, sliding, scales, shares });

impl ContactParameters {
    /// How many flags say which of its rows push, in a pyramid.
    pub(crate) fn rows(&self) -> usize {
        (2 * (self.condim - 1)).max(1)
    }

    pub(super) fn coefficients(&self, options: &Options) -> Coefficients<f64> {
        let is_elliptic = options.cone == Cone::Elliptic;
        let solref = self.friction_solref.filter(|_| is_elliptic).unwrap_or(self.softness.solref);
        let has_axis = |axis: usize| axis + 1 < self.condim;
        let sliding = self.friction[0];
        // An ellipse's axes are scaled so that all its rows have the normal's weight.
        let unit = if is_elliptic { sliding / options.impratio.sqrt() } else { 1.0 };
        Coefficients {
            margin: self.margin,
            compliance: self.softness.compliance(options),
            friction_damping: Softness { solref, ..self.softness }.compliance(options).damping,
            sliding: if has_axis(0) { sliding } else { 0.0 },
            scales: std::array::from_fn(|axis| if has_axis(axis) { self.friction[axis] / unit } else { 0.0 }),
            // Among pairs with friction, one without is two edges that both lie along the normal.
            shares: std::array::from_fn(|axis| if has_axis(axis) { 1.0 } else { 0.5 * f64::from(axis == 0) }),
        }
    }
}

/// The axes of a contact, each a wrench about its point: the normal, and then those of friction.
#[derive(Clone, Debug)]
pub(super) struct Axes<S> {
    /// The normal and the two tangents.
    frame: [Vec3<S>; 3],
    /// The factor on each friction axis.
    scales: Vec<S>,
}

state!(Axes { frame, scales });

impl<S: Scalar> Axes<S> {
    pub fn wrenches(&self) -> Vec<Wrench<S>> {
        let [normal, first, second] = self.frame;
        let torque = |torque| Wrench { torque, force: Vec3::zero() };
        let friction = [Wrench::pure(first), Wrench::pure(second), torque(normal), torque(first), torque(second)];
        let scaled =
            friction.into_iter().zip(&self.scales).map(|(axis, &scale)| Wrench::zero().plus_scaled(axis, scale));
        [Wrench::pure(normal)].into_iter().chain(scaled).collect()
    }

    /// A motion at the contact's point, along each axis.
    pub fn along(&self, motion: Motion<S>) -> Vec<S> {
        let [normal, first, second] = self.frame.map(|axis| axis.dot(motion.linear));
        let [spin, first_roll, second_roll] = self.frame.map(|axis| axis.dot(motion.angular));
        let friction = [first, second, spin, first_roll, second_roll].into_iter().zip(&self.scales);
        [normal].into_iter().chain(friction.map(|(rate, &scale)| rate * scale)).collect()
    }
}

/// What the rows of a contact depend on besides its pair.
pub(super) struct Circumstances<'a, S> {
    pub options: &'a Options,
    pub distance: S,
    pub touching: Mask<S>,
    /// That of the two bodies together.
    pub inverse_weight: S,
    /// See [`Variation::friction`](crate::Variation::friction).
    pub friction_factor: S,
    /// The velocity along each axis.
    pub velocity: &'a [S],
}

impl<S: Indexing> Coefficients<S> {
    /// `count` is the number of axes, which is the greatest `condim` among the pairs that share this code.
    pub fn axes(&self, frame: [Vec3<S>; 3], count: usize, cone: Cone, friction_factor: S) -> Axes<S> {
        let factor = if cone == Cone::Elliptic { S::from(1.0) } else { friction_factor };
        Axes { frame, scales: self.scales[..count - 1].iter().map(|&scale| scale * factor).collect() }
    }

    /// The weight of the normal's row, with its compliance times `spread`, and the reference along each axis.
    fn rows(&self, given: &Circumstances<S>, spread: S) -> (S, Vec<S>) {
        let depth = self.margin - given.distance;
        let spring = self.compliance.at_depth(depth);
        let mut reference: Vec<S> = given.velocity.iter().map(|&velocity| -velocity * self.friction_damping).collect();
        reference[0] = spring.reference(depth, given.velocity[0]);
        (given.touching.0 * spring.weight(given.inverse_weight * spread), reference)
    }

    pub fn pyramid(&self, given: &Circumstances<S>) -> Pyramid<S> {
        let friction = (given.friction_factor * self.sliding).square();
        let spread = (friction * (friction + 1.0) * (2.0 / given.options.impratio)).max(MIN_SPREAD * S::EPSILON);
        let (weight, reference) = self.rows(given, self.sliding.above(0.0).select(spread, 1.0));
        Pyramid { weight, shares: self.shares[..reference.len() - 1].to_vec(), reference }
    }

    pub fn cone(&self, given: &Circumstances<S>) -> ContactCone<S> {
        if given.options.cone == Cone::Pyramidal || given.velocity.len() == 1 {
            return ContactCone::Pyramidal(self.pyramid(given));
        }
        let (weight, reference) = self.rows(given, S::from(1.0));
        let friction = self.sliding.above(0.0).select(given.friction_factor * self.sliding, 1.0);
        ContactCone::Elliptic(Ellipse { weight, reference, slope: friction / given.options.impratio.sqrt() })
    }
}

/// A contact's rows. It has no weight where it does not touch.
#[derive(Clone, Debug)]
pub(super) enum ContactCone<S> {
    Pyramidal(Pyramid<S>),
    Elliptic(Ellipse<S>),
}

impl<S: Scalar> State<S> for ContactCone<S> {
    fn visit(&mut self, action: &mut impl FnMut(&mut S)) {
        match self {
            Self::Pyramidal(pyramid) => pyramid.visit(action),
            Self::Elliptic(ellipse) => ellipse.visit(action),
        }
    }
}

impl<S: Scalar> ContactCone<S> {
    pub fn reference(&self) -> &[S] {
        let (Self::Pyramidal(Pyramid { reference, .. }) | Self::Elliptic(Ellipse { reference, .. })) = self;
        reference
    }

    pub fn weight(&self) -> S {
        let (Self::Pyramidal(Pyramid { weight, .. }) | Self::Elliptic(Ellipse { weight, .. })) = self;
        *weight
    }

    /// Its stiffness at some excess, times a vector along the axes.
    pub fn stiffness_times(&self, excess: &[S], vector: &[S]) -> Vec<S> {
        match self {
            Self::Pyramidal(pyramid) => pyramid.stiffness_times(&pyramid.flags(excess), vector),
            Self::Elliptic(ellipse) => ellipse.stiffness_times(excess, vector),
        }
    }

    /// Its force along each axis, at these accelerations along them.
    pub fn force(&self, acceleration: &[S]) -> Vec<S> {
        let excess = difference(acceleration, self.reference());
        self.stiffness_times(&excess, &excess).into_iter().map(|part| -part).collect()
    }

    /// What it does at some excess along a step.
    pub fn response(&self, excess: &[S], step: &[S]) -> super::Response<S> {
        let resistance = self.stiffness_times(excess, step);
        super::Response { power: -dot(&resistance, excess), curvature: dot(&resistance, step) }
    }
}

/// Forces along some axes, as one wrench.
pub(super) fn total<S: Scalar>(axes: &[Wrench<S>], forces: Vec<S>) -> Wrench<S> {
    axes.iter().zip(forces).fold(Wrench::zero(), |total, (&axis, force)| total.plus_scaled(axis, force))
}
